"""The write RPCs of RecommenderService."""

import time
from typing import Any

from nearkin import limits
from nearkin.errors import InvalidInput
from nearkin.v1 import recommender_pb2 as pb
from nearkin_common.changelog.change import ERASE, Change, digest_of
from nearkin_common.changelog.replica import Replica
from nearkin_recommender.api.events import checked_id, checked_time, new_among, read_events
from nearkin_recommender.live.changes import HIDE, RATE, UNRATE
from nearkin_recommender.live.state import LiveState
from nearkin_recommender.model import Model
from nearkin_recommender.monitoring.monitor import Monitor

_MAX_HIDDEN_AT_ONCE = 10_000


class WriteServicer:
    def __init__(
        self, model: Model, version: str, state: LiveState, replica: Replica, monitor: Monitor
    ) -> None:
        self._model, self._version, self._state, self._replica = model, version, state, replica
        self._monitor = monitor

    def record(self, request: pb.RecordRequest) -> pb.RecordResponse:
        limits.check_batch(len(request.events), limits.MAX_BATCH_EVENTS)
        changes, skipped, from_lists = read_events(request.events, self._model, self._state)
        revision = 0
        if not request.validate_only:
            to_credit = [*new_among(from_lists, self._model, self._state)] if from_lists else []
            revision, is_retry = self.write(request, changes)
            if to_credit and not is_retry:
                self._monitor.note_events(to_credit)
        return pb.RecordResponse(
            revision=revision, model_version=self._version, skipped_count=skipped
        )

    def rate(self, request: pb.RateRequest) -> pb.RateResponse:
        user_id, item_id = checked_id("user", request.user_id), checked_id("item", request.item_id)
        scale = self._model.scale
        if scale.is_rated and not request.HasField("rating"):
            raise InvalidInput(
                f"give a rating from {scale.low:g} to {scale.high:g}", reason="MISSING_VALUE"
            )
        value = scale.checked(request.rating if request.HasField("rating") else 1.0)
        when = checked_time(request) if request.HasField("time") else self._now(user_id, item_id)
        revision, _ = self.write(request, [Change(RATE, user_id, item_id, value, when)])
        known = self._state.catalog.find(item_id) is not None
        return pb.RateResponse(item_known=known, revision=revision, model_version=self._version)

    def unrate(self, request: pb.UnrateRequest) -> pb.UnrateResponse:
        user_id, item_id = checked_id("user", request.user_id), checked_id("item", request.item_id)
        change = Change(UNRATE, user_id, item_id, time=self._now(user_id, item_id))
        revision, _ = self.write(request, [change])
        return pb.UnrateResponse(revision=revision, model_version=self._version)

    def forget(self, request: pb.ForgetRequest) -> pb.ForgetResponse:
        user_id = checked_id("user", request.user_id)
        self._replica.refresh()  # to find what other servers took just now
        count = len(self._state.ratings(user_id).items)
        found = len(self._state.events(user_id).items) > 0
        revision, retry = self.write(request, [Change(ERASE, user_id, time=self._now(user_id))])
        return pb.ForgetResponse(
            found=found or retry, rating_count=count, revision=revision, model_version=self._version
        )

    def set_hidden(self, request: pb.SetHiddenRequest) -> pb.SetHiddenResponse:
        limits.check_range("the number of items", len(request.item_ids), 1, _MAX_HIDDEN_AT_ONCE)
        if not request.HasField("hidden"):
            raise InvalidInput("say whether the items are hidden", reason="MISSING_VALUE")
        changes = [
            Change(HIDE, "", checked_id("item", item_id), float(request.hidden), int(time.time()))
            for item_id in dict.fromkeys(request.item_ids)
        ]
        revision, _ = self.write(request, changes)
        return pb.SetHiddenResponse(revision=revision, model_version=self._version)

    def _now(self, user_id: str, item_id: str | None = None) -> int:
        """The time of a change that must act on all that is known, whatever the clocks said."""
        return max(int(time.time()), self._state.last_time(user_id, item_id))

    def write(self, request: Any, changes: list[Change]) -> tuple[int, bool]:
        return self._replica.write(changes, digest_of(request))
