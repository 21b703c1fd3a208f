"""ClassifierService: reads a request, asks the model, and writes the reply."""

from nearkin import limits
from nearkin.errors import PermissionDenied
from nearkin.v1 import classifier_pb2 as pb
from nearkin_classifier.api.replies import Replies
from nearkin_classifier.api.requests import read_row, read_rows
from nearkin_classifier.monitoring.monitor import Monitor
from nearkin_classifier.storage import load_model
from nearkin_common.registry import Version


class ClassifierServicer:
    """Answers from one model version. With `hide_rows` it reveals no training value."""

    def __init__(self, version: Version, *, hide_rows: bool = False) -> None:
        self.version = version
        self.hide_rows = hide_rows
        self.model = load_model(version)
        self.model.warm_up()
        self.monitor = Monitor(self.model.examples)
        self.replies = Replies(self.model, version, hide_rows=hide_rows)

    def classify(self, request: pb.ClassifyRequest) -> pb.ClassifyResponse:
        explain = request.explain and self._may_explain()
        k = request.k if request.HasField("k") else None
        coverage = request.coverage if request.HasField("coverage") else None
        row = read_row(request, self.model.schema)
        answers = self.model.classify(row, k, explain=explain, coverage=coverage)
        reply = self.replies.one(answers)
        self.monitor.note(row, answers, self.model.examples.classes)
        return reply

    def classify_batch(self, request: pb.ClassifyBatchRequest) -> pb.ClassifyBatchResponse:
        explain = request.explain and self._may_explain()
        k = request.k if request.HasField("k") else None
        coverage = request.coverage if request.HasField("coverage") else None
        most = self.replies.max_batch_rows(k, explain=explain, coverage=coverage)
        limits.check_batch(request.row_count, most)
        rows = read_rows(request, self.model.schema)
        answers = self.model.classify(
            rows, k, explain=explain, coverage=coverage, offset=request.row_offset
        )
        reply = self.replies.batch(answers)
        self.monitor.note(rows, answers, self.model.examples.classes)
        return reply

    def describe_classifier(
        self, request: pb.DescribeClassifierRequest
    ) -> pb.DescribeClassifierResponse:
        return self.replies.description()

    def _may_explain(self) -> bool:
        if self.hide_rows:
            raise PermissionDenied(
                "this server does not reveal its training rows, so it cannot explain an answer",
                reason="ROWS_HIDDEN",
            )
        return True
