"""A service without any transport.

A `Service` loads a model version into servicers, which have one method for each RPC. `InProcess`
calls them directly, and the `serving` package puts a gRPC server in front of them.
"""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from google.protobuf.descriptor import ServiceDescriptor
from google.protobuf.message import Message

from nearkin.errors import Unavailable
from nearkin.transport.rpcs import Rpc, rpcs_of
from nearkin_common.registry import ModelFolder, Version

Method = Callable[[Any], Message]


class Service(ABC):
    """Each worker process gets a pickled copy, so a service opens nothing until `load`."""

    kind: ClassVar[str]
    descriptors: ClassVar[Sequence[ServiceDescriptor]]
    batch_methods: ClassVar[frozenset[str]]  # those whose calls can run long
    health_methods: ClassVar[frozenset[str]] = frozenset()  # need no token, and skip load shedding

    def __init__(self, folder: ModelFolder) -> None:
        self.folder = folder

    @abstractmethod
    def servicers(self, version: Version) -> Sequence[object]:
        """Objects, with their kernels compiled, that together have a method for every RPC."""

    def catch_up(self, revision: int) -> None:  # noqa: B027
        """Called before each read, with the revision of the caller's last write, or 0."""

    def close(self) -> None:  # noqa: B027
        """Release what `servicers` opened."""

    def rpcs(self) -> list[Rpc]:
        return [rpc for descriptor in self.descriptors for rpc in rpcs_of(descriptor)]

    def load(self, version: Version) -> dict[type[Message], Method]:
        """The method that answers each type of request from `version`."""
        servicers = self.servicers(version)
        return {
            rpc.request: next(getattr(s, rpc.name) for s in servicers if hasattr(s, rpc.name))
            for rpc in self.rpcs()
        }


class InProcess:
    """A client's transport that calls the servicers directly."""

    def __init__(self, service: Service) -> None:
        self._service = service
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(service.close)
            self._methods = service.load(service.folder.current())
            on_failure.pop_all()

    def send(self, request: Message) -> Message:
        if not self._methods:
            raise Unavailable(f"the {self._service.kind} is closed")
        self._service.catch_up(0)
        return self._methods[type(request)](request)

    def close(self) -> None:
        self._methods = {}
        self._service.close()

    def __str__(self) -> str:
        return str(self._service.folder.path)
