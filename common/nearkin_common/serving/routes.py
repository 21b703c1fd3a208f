"""From an RPC's serialised requests to its serialised replies, singly or in bundles."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from time import thread_time
from typing import Any

from google.protobuf.message import DecodeError, Message

from nearkin import limits
from nearkin.errors import InvalidInput, NearkinError, quoted
from nearkin.transport.rpcs import Rpc
from nearkin.v1.bundle_pb2 import AnswerBundleRequest, AnswerBundleResponse
from nearkin_common.service import Loaded
from nearkin_common.serving import public
from nearkin_common.serving.access import Role
from nearkin_common.serving.metrics import Recorder
from nearkin_common.serving.pools import Pool

_BUNDLE_SECONDS = 0.005  # of work, so that no call waits long for the others in its bundle
_BUNDLE_BYTES = 2**20  # of replies, after which the rest wait for another
_AT_ONCE = 128  # requests that a model answers together
_MEMORY = 16  # roughly how many answers make the average of their time


def parse(kind: type[Message], payload: bytes) -> Any:
    try:
        return kind.FromString(payload)
    except DecodeError as error:
        raise InvalidInput(
            f"the request is not a well-formed {kind.DESCRIPTOR.full_name}", reason="MALFORMED"
        ) from error


@dataclass(slots=True)
class Route:
    rpc: Rpc
    pool: Pool
    least_role: Role
    record: Recorder
    seconds: float = 0.0005  # a moving average of the CPU time that an answer takes

    def answer(self, loaded: Loaded, payload: bytes, role: Role) -> bytes:
        start = thread_time()
        reply = self._write(loaded.answer(self._read(payload, role)), role)
        self.seconds += (thread_time() - start - self.seconds) / _MEMORY
        return reply

    def answer_each(
        self, loaded: Loaded, payloads: Sequence[bytes], role: Role
    ) -> Iterator[Sequence[bytes | None]]:
        """The replies in order, several at a time where the model can answer them together.

        None stands for an error, which the caller gets by sending that request alone.
        """
        while payloads:
            count = min(_AT_ONCE, self.best_size)
            some, payloads = payloads[:count], payloads[count:]
            if replies := self._answer_joined(loaded, some, role):
                yield replies
                continue
            for payload in some:
                try:
                    yield [self.answer(loaded, payload, role)]
                except Exception:
                    yield [None]

    @property
    def best_size(self) -> int:
        """How many requests fill a bundle's time."""
        return max(1, min(limits.MAX_BUNDLE_CALLS, int(_BUNDLE_SECONDS / (self.seconds + 1e-9))))

    def _answer_joined(self, loaded: Loaded, payloads: Sequence[bytes], role: Role) -> list[bytes]:
        if self.rpc.request not in loaded.joined:
            return []
        start = thread_time()
        try:
            requests = [self._read(payload, role) for payload in payloads]
            replies = [self._write(reply, role) for reply in loaded.answer_joined(requests)]
        except NearkinError:
            return []
        if count := len(replies):
            self.seconds += (thread_time() - start - count * self.seconds) / max(count, _MEMORY)
        return replies

    def _read(self, payload: bytes, role: Role) -> Any:
        request = parse(self.rpc.request, payload)
        if role is Role.PUBLIC:
            public.check_request(request)
        return request

    @staticmethod
    def _write(reply: Message, role: Role) -> bytes:
        if role is Role.PUBLIC:
            public.redact(reply)
        return reply.SerializeToString()


def answer_bundle(
    routes: Mapping[str, Route], loaded: Loaded, payload: bytes, role: Role
) -> tuple[bytes, Route, int]:
    """The reply, the route of the calls in it, and how many of those it answers."""
    bundle = parse(AnswerBundleRequest, payload)
    route = routes.get(bundle.method)
    if not (route and route.rpc.may_bundle and role >= route.least_role):
        raise InvalidInput(f"{quoted(bundle.method)} cannot be called in a bundle")
    limits.check_range("a bundle's size", len(bundle.requests), 1, limits.MAX_BUNDLE_CALLS)
    payloads = bundle.requests[:]
    limits.check_range("a request's bytes", max(map(len, payloads)), 0, limits.MAX_BUNDLED_BYTES)

    replies: list[bytes | None] = []
    end, size = thread_time() + _BUNDLE_SECONDS, 0
    for some in route.answer_each(loaded, payloads, role):
        replies += some
        size += sum(map(len, filter(None, some)))
        if thread_time() > end or size > _BUNDLE_BYTES:
            break
    reply = AnswerBundleResponse(
        replies=[each or b"" for each in replies],
        failed=[place for place, each in enumerate(replies) if each is None],
        best_size=route.best_size,
    )
    return reply.SerializeToString(), route, len(replies) - len(reply.failed)
