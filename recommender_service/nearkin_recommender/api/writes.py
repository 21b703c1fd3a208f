"""The write RPCs of RecommenderService."""

import hashlib
from typing import Any

from nearkin import limits
from nearkin.errors import InvalidInput, quoted
from nearkin.v1 import recommender_pb2 as pb
from nearkin_recommender.api.requests import read_time
from nearkin_recommender.api.servicer import RecommenderServicer
from nearkin_recommender.live.changes import Change
from nearkin_recommender.live.mirror import Mirror

_MAX_REQUEST_ID_LENGTH = 64
_MAX_HIDDEN_AT_ONCE = 10_000


class WriteServicer:
    def __init__(self, reads: RecommenderServicer, mirror: Mirror, version: str) -> None:
        self._reads, self._mirror, self._version = reads, mirror, version

    def rate(self, request: pb.RateRequest) -> pb.RateResponse:
        user_id, item_id = _id("user", request.user_id), _id("item", request.item_id)
        scale = self._reads.scale
        if scale.is_rated and not request.HasField("rating"):
            raise InvalidInput(
                f"give a rating from {scale.low:g} to {scale.high:g}", reason="MISSING_VALUE"
            )
        value = scale.checked(request.rating if request.HasField("rating") else 1.0)
        written = self._write(
            request, [Change(user_id, item_id, value, read_time(request, "time"))]
        )
        return pb.RateResponse(item_known=self._reads.knows_item(item_id), **written)

    def unrate(self, request: pb.UnrateRequest) -> pb.UnrateResponse:
        change = Change(_id("user", request.user_id), _id("item", request.item_id))
        return pb.UnrateResponse(**self._write(request, [change]))

    def forget(self, request: pb.ForgetRequest) -> pb.ForgetResponse:
        return pb.ForgetResponse(**self._write(request, [Change(_id("user", request.user_id), "")]))

    def set_hidden(self, request: pb.SetHiddenRequest) -> pb.SetHiddenResponse:
        limits.check_range("the number of items", len(request.item_ids), 1, _MAX_HIDDEN_AT_ONCE)
        if not request.HasField("hidden"):
            raise InvalidInput("say whether the items are hidden", reason="MISSING_VALUE")
        changes = [
            Change("", _id("item", item_id), float(request.hidden))
            for item_id in dict.fromkeys(request.item_ids)
        ]
        return pb.SetHiddenResponse(**self._write(request, changes))

    def _write(self, request: Any, changes: list[Change]) -> dict[str, Any]:
        """The fields that every write's reply has."""
        limits.check_range(
            "the request id's length", len(request.request_id), 0, _MAX_REQUEST_ID_LENGTH
        )
        digest = ""
        if request.request_id:  # of the whole request, so that a reused id loses no other write
            content = request.DESCRIPTOR.name.encode() + request.SerializeToString(
                deterministic=True
            )
            digest = hashlib.sha256(content).hexdigest()
        return {"revision": self._mirror.write(changes, digest), "model_version": self._version}


def _id(what: str, text: str) -> str:
    limits.check_range(f"the {what} id's length", len(text), 1, limits.MAX_ID_LENGTH)
    if "\0" in text:
        raise InvalidInput(f"the {what} id {quoted(text)} has a NUL character")
    return text
