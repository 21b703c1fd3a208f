"""ClassifierService: reads a request, asks the model, and writes the reply."""

from collections.abc import Sequence

import numpy as np

from nearkin import limits
from nearkin.errors import PermissionDenied
from nearkin.v1 import classifier_pb2 as pb
from nearkin_classifier.api.replies import Replies
from nearkin_classifier.api.requests import read_row, read_rows
from nearkin_classifier.live.state import LiveState
from nearkin_classifier.model import Model
from nearkin_classifier.monitoring.monitor import Monitor
from nearkin_classifier.storage import load_model
from nearkin_common.changelog.change import Change
from nearkin_common.registry import Version


class ClassifierServicer:
    """Answers from one model version. With `hide_rows` it reveals no training value."""

    def __init__(self, version: Version, *, hide_rows: bool = False) -> None:
        self.version = version
        self.hide_rows = hide_rows
        model = load_model(version)
        self.monitor, self.state = Monitor(model.examples), LiveState(model)
        self.state.model.warm_up()
        self.replies = Replies(self.state.model, version, hide_rows=hide_rows)

    def apply(self, changes: Sequence[Change], key: bytes) -> None:
        """Answer with these live changes from now on. A call keeps the `replies` it began with."""
        before = self.state.model
        self.state.apply(changes, key)
        if (model := self.state.model) is not before:
            if type(model.index) is not type(before.index) and len(model.examples):
                model.warm_up()
            self.replies = Replies(model, self.version, hide_rows=self.hide_rows)

    @property
    def model(self) -> Model:
        return self.replies.model

    def classify(self, request: pb.ClassifyRequest) -> pb.ClassifyResponse:
        explain = request.explain and self.check_rows_shown("explain an answer")
        k = request.k if request.HasField("k") else None
        coverage = request.coverage if request.HasField("coverage") else None
        replies = self.replies
        row = read_row(request, replies.model.schema)
        answers = replies.model.classify(row, k, explain=explain, coverage=coverage)
        (reply,) = replies.each(answers)
        self.monitor.note(row, answers, replies.model.examples.classes)
        return reply

    def classify_joined(self, requests: Sequence[pb.ClassifyRequest]) -> list[pb.ClassifyResponse]:
        """What `classify` gives each, from one search; or nothing, if their options differ."""
        options = {
            (r.k, r.HasField("k"), r.coverage, r.HasField("coverage"), r.explain) for r in requests
        }
        k, has_k, coverage, has_coverage, explain = options.pop()
        if options or explain:
            return []
        replies = self.replies
        rows = np.concatenate([read_row(request, replies.model.schema) for request in requests])
        answers = replies.model.classify(
            rows, k if has_k else None, coverage=coverage if has_coverage else None
        )
        each = replies.each(answers)
        self.monitor.note(rows, answers, replies.model.examples.classes)
        return each

    def classify_batch(self, request: pb.ClassifyBatchRequest) -> pb.ClassifyBatchResponse:
        explain = request.explain and self.check_rows_shown("explain an answer")
        k = request.k if request.HasField("k") else None
        coverage = request.coverage if request.HasField("coverage") else None
        replies = self.replies
        most = replies.max_batch_rows(k, explain=explain, coverage=coverage)
        limits.check_batch(request.row_count, most)
        rows = read_rows(request, replies.model.schema)
        answers = replies.model.classify(
            rows, k, explain=explain, coverage=coverage, offset=request.row_offset
        )
        reply = replies.batch(answers)
        self.monitor.note(rows, answers, replies.model.examples.classes)
        return reply

    def describe_classifier(
        self, request: pb.DescribeClassifierRequest
    ) -> pb.DescribeClassifierResponse:
        return self.replies.description()

    def check_rows_shown(self, to: str) -> bool:
        if self.hide_rows:
            raise PermissionDenied(
                f"this server does not reveal its training rows, so it cannot {to}",
                reason="ROWS_HIDDEN",
            )
        return True
