"""A service without any transport.

A `Service` loads a model version into servicers, which have one method for each RPC. `InProcess`
calls them directly, and the `serving` package puts a gRPC server in front of them.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, ClassVar, Self

from google.protobuf.descriptor import ServiceDescriptor
from google.protobuf.message import Message

from nearkin.errors import Unavailable
from nearkin.transport.rpcs import Rpc, rpcs_of
from nearkin_common.monitoring.ledger import Ledger
from nearkin_common.monitoring.overview import Monitor, Overview
from nearkin_common.registry import ModelFolder, Version

if TYPE_CHECKING:
    from nearkin_common.changelog.replica import Replica

Method = Callable[[Any], Message]
# Gives several requests of one type the replies that each would get alone, or none if it cannot.
Joined = Callable[[Sequence[Any]], Sequence[Message]]


class Loaded:
    """A model version that answers, with the replica that brings it the live changes, if any."""

    def __init__(
        self,
        methods: Mapping[type[Message], Method],
        replica: "Replica | None" = None,
        opened: ExitStack | None = None,
        overview: Overview | None = None,
        joined: Mapping[type[Message], Joined] | None = None,
    ) -> None:
        self._methods, self.replica, self.joined = methods, replica, joined or {}
        self._describing = {kind for kind in methods if kind.__name__.startswith("Describe")}
        self.sum_up = overview.sum_up if overview else lambda: None
        self.close = (opened or ExitStack()).close

    def answer(self, request: Message) -> Message:
        if not self.replica:
            return self._methods[type(request)](request)
        self.replica.catch_up()
        reply: Any = self._methods[type(request)](request)
        if type(request) in self._describing and (state := self.replica.state()):
            reply.model.store.CopyFrom(state)
        return reply  # type: ignore[no-any-return]

    def answer_joined(self, requests: Sequence[Message]) -> Sequence[Message]:
        if self.replica:
            self.replica.catch_up()
        return self.joined[type(requests[0])](requests)


class Service(ABC):
    """Each worker process gets a pickled copy, so a service opens nothing until `load`."""

    kind: ClassVar[str]
    descriptors: ClassVar[Sequence[ServiceDescriptor]]
    batch_methods: ClassVar[frozenset[str]]  # those whose calls can run long
    health_methods: ClassVar[frozenset[str]] = frozenset()  # need no token, and skip load shedding

    def __init__(self, folder: ModelFolder) -> None:
        self.folder = folder
        self.ledger = Ledger()

    @abstractmethod
    def load(self, version: Version) -> Loaded:
        """Ready to answer, with its kernels compiled."""

    @contextmanager
    def for_worker(self) -> Iterator[Self]:
        """The copy for a worker process, which must be started within the block."""
        own = copy.copy(self)
        with self.ledger.line() as own.ledger:
            yield own

    def overview(
        self, version: Version, monitor: Monitor, live_changes: Callable[[], Mapping[str, int]]
    ) -> Overview:
        """The servicer of GetOverview."""
        reply_type = next(rpc.response for rpc in self.rpcs() if rpc.name == "get_overview")
        return Overview(reply_type, self.folder, self.ledger, version, monitor, live_changes)

    def rpcs(self) -> list[Rpc]:
        return [rpc for descriptor in self.descriptors for rpc in rpcs_of(descriptor)]

    def methods_of(self, *servicers: object) -> dict[type[Message], Method]:
        """For each type of request, the method that one of `servicers` has for its RPC."""
        return {
            rpc.request: next(getattr(s, rpc.name) for s in servicers if hasattr(s, rpc.name))
            for rpc in self.rpcs()
        }


class InProcess:
    """A client's transport that calls the servicers directly."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._loaded: Loaded | None = service.load(service.folder.current())

    def send(self, request: Message) -> Message:
        if not self._loaded:
            raise Unavailable(f"the {self._service.kind} is closed")
        return self._loaded.answer(request)

    def close(self) -> None:
        loaded, self._loaded = self._loaded, None
        if loaded:
            loaded.close()

    def __str__(self) -> str:
        return str(self._service.folder.path)
