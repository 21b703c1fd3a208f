"""What the clients of both services share: connecting, closing, training, and running calls."""

import functools
import inspect
from collections.abc import Callable, Coroutine, Sequence
from pathlib import Path
from typing import Any, ClassVar, Concatenate, Generic, ParamSpec, Protocol, Self, TypeVar

from google.protobuf.descriptor import ServiceDescriptor

from nearkin.extras import needing
from nearkin.options import documented, from_keywords
from nearkin.plugins import Data, Transport, plugin
from nearkin.transport.calls import Call, Result, as_coroutine, run
from nearkin.transport.remote import AsyncRemote, Remote
from nearkin.transport.tls import Tls

Arguments = ParamSpec("Arguments")
Sender = TypeVar("Sender")
AnyClient = TypeVar("AnyClient", bound="Client", covariant=True)


class _Client(Generic[Sender]):
    service: ClassVar[str]
    descriptor: ClassVar[ServiceDescriptor]
    _remote: ClassVar[Callable[..., Any]]

    def __init__(
        self,
        address: str | Sequence[str] | None = None,
        *,
        timeout: float = 30.0,
        token: str | None = None,
        tls: Tls | bool | None = None,
    ) -> None:
        """Prepare to call a server. The first call connects.

        `address` is HOST:PORT, or several of them for replicas. `timeout` is the deadline of each
        call in seconds, retries included; each part of a split batch has its own. What is not
        given comes from the NEARKIN_* variables.
        """
        self._transport: Sender = self._remote(
            self.service, self.descriptor, address, timeout=timeout, token=token, tls=tls
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self._transport)!r})"


class Client(_Client[Transport]):
    """A blocking client. One object may serve many threads."""

    _remote = Remote

    @classmethod
    def _in_process(cls, transport: Transport) -> Self:
        client = cls.__new__(cls)
        client._transport = transport
        return client

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class AsyncClient(_Client[AsyncRemote]):
    """An asyncio client. It belongs to the event loop of its first call."""

    _remote = AsyncRemote

    async def close(self) -> None:
        await self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


class _Train(Protocol[Arguments, AnyClient]):
    def __call__(
        self, data: Data, out: str | Path, *args: Arguments.args, **options: Arguments.kwargs
    ) -> AnyClient: ...


class Trainer(Generic[Arguments]):
    """The class method `train`, whose keywords are the fields of a dataclass of options.

    `options` returns that dataclass, so that it is imported only when `train` is used.
    """

    def __init__(self, options: Callable[[], Callable[Arguments, object]]) -> None:
        self._options: Any = options

    def __get__(self, client: object, kind: type[AnyClient]) -> _Train[Arguments, AnyClient]:
        @needing("server")
        def train(data: Data, out: str | Path, **options: Any) -> AnyClient:
            """Train on a DataFrame, file or named data set into the folder `out`, and `load` that.

            It needs the 'server' extra. The keywords are the options of `nearkin train`:
            """
            checked = from_keywords(self._options(), options)
            return kind._in_process(plugin(kind.service).train(data, Path(out), checked))

        return documented(train, self._options())  # type: ignore[no-any-return]


def blocking(
    call: Callable[Arguments, Call[Result]],
) -> Callable[Concatenate[Client, Arguments], Result]:
    """The method of a blocking client that runs `call`."""

    def method(self: Client, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return run(call(*args, **kwargs), self._transport.send)

    _document(method, call)
    return method


def awaitable(
    call: Callable[Arguments, Call[Result]],
) -> Callable[Concatenate[AsyncClient, Arguments], Coroutine[Any, Any, Result]]:
    """The method of an asyncio client that runs `call`."""
    method = as_coroutine(call)
    _document(method, call)
    return method


def _document(method: Any, call: Callable[..., Any]) -> None:
    """Let `help` show the call's name, docstring and arguments."""
    functools.update_wrapper(method, call)
    receiver = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    method.__signature__ = inspect.Signature(
        [receiver, *inspect.signature(call).parameters.values()]
    )
