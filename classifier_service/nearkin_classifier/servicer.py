"""ClassifierService: converts requests for the model, and its answers into replies."""

from functools import cached_property

import numpy as np

from nearkin import limits
from nearkin.errors import InvalidInput, PermissionDenied
from nearkin.v1 import classifier_pb2 as pb
from nearkin.wire import put_arrays
from nearkin_classifier.features import Rows, Value
from nearkin_classifier.model import Model, Voted
from nearkin_common.registry import Version

_LISTED_CATEGORIES = 100


class ClassifierServicer:
    """Answers from one model version. With `hide_rows` it reveals no training value."""

    def __init__(self, version: Version, *, hide_rows: bool = False) -> None:
        self.version = version
        self.hide_rows = hide_rows
        self.model = Model.load(version.load())
        self.model.warm_up()
        self._name = version.name
        self._classes = self.model.examples.classes

    def classify(self, request: pb.ClassifyRequest) -> pb.ClassifyResponse:
        explain = request.explain and self._may_explain()
        k = request.k if request.HasField("k") else None
        answers = self.model.classify(self._row(request), k, explain=explain)
        reply = pb.ClassifyResponse(
            label=self._classes[answers.labels.item()],
            outlier=answers.outliers.item(),
            model_version=self._name,
        )
        probabilities = reply.probabilities
        for name, share in zip(self._classes, answers.shares.tolist()[0], strict=True):
            probabilities[name] = share
        if answers.voted:
            self._add_neighbors(reply, answers.voted)
        return reply

    def classify_batch(self, request: pb.ClassifyBatchRequest) -> pb.ClassifyBatchResponse:
        explain = request.explain and self._may_explain()
        k = request.k if request.HasField("k") else None
        limits.check_batch(request.row_count, self.model.max_batch_rows(k, explain=explain))
        answers = self.model.classify(
            self._rows(request), k, explain=explain, offset=request.row_offset
        )
        reply = pb.ClassifyBatchResponse(classes=self._classes, model_version=self._name)
        put_arrays(
            reply,
            labels=answers.labels,
            probabilities=answers.shares,
            outliers=np.flatnonzero(answers.outliers),
        )
        if voted := answers.voted:
            reply.neighbors.k = voted.rows.shape[1]
            put_arrays(
                reply.neighbors,
                rows=self.model.examples.numbers[voted.rows],
                labels=self.model.examples.labels[voted.rows],
                distances=voted.distances,
                weights=voted.weights,
            )
        return reply

    def describe_classifier(
        self, request: pb.DescribeClassifierRequest
    ) -> pb.DescribeClassifierResponse:
        examples = self.model.examples
        return pb.DescribeClassifierResponse(
            model=self.version.info(),
            features=self._features,
            classes=self._classes,
            label_name=examples.label_name,
            row_count=len(examples),
            k=self.model.settings.k,
            rows_hidden=self.hide_rows,
        )

    @cached_property
    def _features(self) -> list[pb.Feature]:
        features = self.model.examples.features
        room = limits.MAX_REPLY_BYTES // 4 // len(features)  # for one feature's categories
        described = []
        for place, feature in enumerate(features):
            message = pb.Feature(
                name=feature.name,
                kind=pb.FEATURE_KIND_NUMBER if feature.categories is None else pb.FEATURE_KIND_TEXT,
                may_be_missing=feature.may_be_missing,
            )
            described.append(message)
            if self.hide_rows:
                continue
            if feature.categories is None:
                message.minimum, message.median, message.maximum = self.model.space.summary(place)
            else:
                common = feature.categories[:_LISTED_CATEGORIES]
                sizes = np.cumsum([len(text.encode()) + 4 for text in common])
                message.categories.extend(common[: int((sizes <= room).sum())])
        return described

    def _may_explain(self) -> bool:
        if self.hide_rows:
            raise PermissionDenied(
                "this server does not reveal its training rows, so it cannot explain an answer",
                reason="ROWS_HIDDEN",
            )
        return True

    def _row(self, request: pb.ClassifyRequest) -> Rows:
        schema, numbers, features = self.model.schema, request.values, request.features
        if not features:
            if schema.all_numeric and len(numbers) == len(schema.features):
                return np.array(numbers, ndmin=2)
            return schema.row(numbers)
        if numbers:
            raise InvalidInput("give either values or features, not both", reason="WRONG_SHAPE")
        values: list[Value] = [f.number if f.HasField("number") else f.text for f in features]
        return schema.row(values, [f.name for f in features])

    def _rows(self, request: pb.ClassifyBatchRequest) -> Rows:
        count, numbers = request.row_count, np.asarray(request.numbers, np.float64)
        texts = {column.position: column.values for column in request.text_columns}
        if len(numbers) % count:
            raise InvalidInput(
                f"{len(numbers):,} numbers do not make {count:,} rows of one width",
                reason="WRONG_SHAPE",
            )
        if len(texts) < len(request.text_columns):
            raise InvalidInput("two text columns have the same position", reason="WRONG_SHAPE")
        return self.model.schema.rows(
            numbers.reshape(count, -1), texts, request.feature_names, request.row_offset
        )

    def _add_neighbors(self, reply: pb.ClassifyResponse, voted: Voted) -> None:
        examples, size = self.model.examples, reply.ByteSize()
        for row, distance, weight in zip(*(field[0].tolist() for field in voted), strict=True):
            neighbor = reply.neighbors.add(
                row=examples.numbers.item(row),
                label=self._classes[examples.labels.item(row)],
                distance=distance,
                weight=weight,
            )
            for feature, number in zip(examples.features, examples.rows[row].tolist(), strict=True):
                value = feature.decode(number)
                if isinstance(value, str):
                    neighbor.features.add(name=feature.name, text=value)
                else:
                    neighbor.features.add(name=feature.name, number=value)
            size += neighbor.ByteSize() + 8
            if size > limits.MAX_REPLY_BYTES:
                raise InvalidInput(
                    f"the values of {voted.rows.size:,} neighbours do not fit in one reply; ask "
                    f"for k={len(reply.neighbors) - 1} or less, or explain the row as a batch",
                    reason="REPLY_TOO_LARGE",
                )
