"""Turns a model's answers into replies that fit the size limit."""

from functools import cached_property

import numpy as np

from nearkin import limits
from nearkin.errors import InvalidInput, quoted
from nearkin.v1 import classifier_pb2 as pb
from nearkin.wire import put_arrays
from nearkin_classifier.data.examples import Examples
from nearkin_classifier.encoders.category import CategoricalFeature
from nearkin_classifier.model import Answers, Model
from nearkin_classifier.spaces.guided import without_guide
from nearkin_classifier.trust.outliers import Concern
from nearkin_classifier.vote import NeighborRows
from nearkin_common.arrays import Doubles
from nearkin_common.registry import Version

_KINDS = {
    "number": pb.FEATURE_KIND_NUMBER,
    "category": pb.FEATURE_KIND_TEXT,
    "date": pb.FEATURE_KIND_DATE,
    "time": pb.FEATURE_KIND_TIME,
    "free text": pb.FEATURE_KIND_FREE_TEXT,
    "vector": pb.FEATURE_KIND_VECTOR,
}
_LISTED_CATEGORIES = 100
_SAMPLED_ROWS = 20
_REPLY_ALLOWANCE = 1024  # bytes for a reply's version, tags and lengths
_WARNINGS = {
    "range": "{} is far outside its range",
    "category": "{} has a value that training never saw",
    "far": "no training row is near this one, which differs most in {}",
    "missing": "{} is missing, and was filled in",
}


class Replies:
    def __init__(self, model: Model, version: Version, *, hide_rows: bool) -> None:
        self.model, self._version, self._hide_rows = model, version, hide_rows
        self._name, self._classes = version.name, model.examples.classes
        self._base = without_guide(model.space)
        class_bytes = sum(len(name.encode()) + 20 for name in self._classes)
        self._room = limits.MAX_REPLY_BYTES - class_bytes - _REPLY_ALLOWANCE

    def max_batch_rows(
        self, k: int | None, *, explain: bool = False, coverage: float | None = None
    ) -> int:
        """The most rows whose answers fit in one reply, unless many have warnings."""
        class_bytes = 8 + 16 * explain + 4 * (coverage is not None)
        neighbor_bytes = (
            (27 + self.model.examples.longest_id) * self.model.resolve_k(k) + 4
        ) * explain
        row_bytes = 8 + class_bytes * len(self._classes) + neighbor_bytes
        return min(self.model.schema.max_batch_rows, self._room // row_bytes)

    def each(self, answers: Answers) -> list[pb.ClassifyResponse]:
        """A reply for each row. Only a lone row may have neighbours."""
        labels, shares, calibrated, concerns, neighbors, plausible = answers
        classes, replies = self._classes, []
        for label, own in zip(labels.tolist(), calibrated.tolist(), strict=False):
            replies.append(
                reply := pb.ClassifyResponse(label=classes[label], model_version=self._name)
            )
            probabilities = reply.probabilities
            for index, name in enumerate(classes):
                probabilities[name] = own[index]
        if shares is not calibrated:
            for reply, own in zip(replies, shares.tolist(), strict=False):
                votes = reply.votes
                for index, name in enumerate(classes):
                    votes[name] = own[index]
        for concern in concerns:
            warning = self._warning(concern)
            for row in concern.rows.tolist():
                replies[row].warnings.append(warning)
                replies[row].outlier |= concern.kind != "missing"
        if plausible is not None:
            for row, reply in enumerate(replies):
                others = (c for c in (-calibrated[row]).argsort(kind="stable") if c != labels[row])
                reply.plausible.append(reply.label)
                reply.plausible.extend(classes[c] for c in others if plausible[row, c])
        if neighbors:
            unlisted = zip(classes, self._unlisted(shares, neighbors).tolist()[0], strict=True)
            replies[0].unlisted_votes.update({name: share for name, share in unlisted if share})
            self._add_neighbors(replies[0], neighbors)
        return replies

    def batch(self, answers: Answers) -> pb.ClassifyBatchResponse:
        reply = pb.ClassifyBatchResponse(classes=self._classes, model_version=self._name)
        put_arrays(reply, labels=answers.labels, probabilities=answers.probabilities)
        if answers.plausible is not None:
            put_arrays(reply, plausible=np.flatnonzero(answers.plausible))
        if neighbors := answers.neighbors:
            reply.neighbors.k = neighbors.rows.shape[1]
            reply.neighbors.ids.extend(self.model.examples.ids_of(neighbors.rows.ravel()))
            put_arrays(
                reply.neighbors,
                rows=self.model.examples.numbers[neighbors.rows],
                labels=self.model.examples.labels[neighbors.rows],
                distances=neighbors.distances,
                weights=neighbors.weights,
                votes=answers.shares,
                unlisted_votes=self._unlisted(answers.shares, neighbors),
            )
        if answers.concerns:
            put_arrays(reply, outliers=np.flatnonzero(answers.outliers))
            for concern in answers.concerns:
                reply.warnings.append(self._warning(concern))
                put_arrays(reply.warnings[-1], rows=concern.rows)
            # Warnings are too rare to keep room for in every batch.
            size = len(answers.labels) * limits.MAX_REPLY_BYTES // reply.ByteSize()
            limits.check_batch(len(answers.labels), size)
        return reply

    def description(self) -> pb.DescribeClassifierResponse:
        examples = self.model.examples
        return pb.DescribeClassifierResponse(
            model=self._version.info(),
            features=self._features,
            classes=self._classes,
            label_name=examples.label_name,
            row_count=len(examples),
            k=self.model.settings.k,
            rows_hidden=self._hide_rows,
            id_name=examples.ids.column,
        )

    @cached_property
    def _features(self) -> list[pb.Feature]:
        features = self.model.examples.features
        room = limits.MAX_REPLY_BYTES // 4 // len(features)  # for one feature's categories
        described, samples = [], self._samples()
        for index, feature in enumerate(features):
            message = pb.Feature(
                name=feature.name,
                kind=_KINDS[feature.kind],
                dimensions=feature.width if feature.kind == "vector" else None,
                may_be_missing=feature.may_be_missing,
            )
            described.append(message)
            if self._hide_rows:
                continue
            if feature.is_numeric:
                message.minimum, message.median, message.maximum = self._base.summary(index)
            elif isinstance(feature, CategoricalFeature):
                common = feature.categories[:_LISTED_CATEGORIES]
                sizes = np.cumsum([len(text.encode()) + 4 for text in common])
                message.categories.extend(common[: int((sizes <= room).sum())])
            elif (text := samples[index]) and len(text.encode()) <= room:
                message.example = text
        return described

    def _samples(self) -> list[str]:
        """The values of one row that votes, as texts. Of the first few, it is the most complete."""
        examples, rows = self.model.examples, self.model.examples.first_rows(_SAMPLED_ROWS)
        if self._hide_rows or not len(rows):
            return [""] * len(examples.features)
        cells = examples.rows_at(rows)
        best = int(np.isnan(cells).sum(axis=1).argmin())
        texts, end = [], len(examples.features)
        for feature, value in zip(examples.features, examples.values_of(rows[best]), strict=True):
            start, end = end, end + feature.width
            if feature.kind == "vector":
                value = f"[{', '.join(f'{x:.5g}' for x in cells[best, start:end])}]"
            texts.append(str(value or ""))
        return texts

    def _warning(self, concern: Concern) -> pb.FeatureWarning:
        feature = self.model.examples.features[concern.feature]
        is_category = isinstance(feature, CategoricalFeature)
        text = _WARNINGS["category" if is_category and concern.kind == "range" else concern.kind]
        warning = pb.FeatureWarning(text=text.format(quoted(feature.name)), feature=feature.name)
        if feature.is_numeric and concern.kind != "missing" and not self._hide_rows:
            warning.minimum, _, warning.maximum = self._base.summary(concern.feature)
        return warning

    def _unlisted(self, shares: Doubles, neighbors: NeighborRows) -> Doubles:
        """What is left of each class's share, after those of the listed rows."""
        left, labels = shares.copy(), self.model.examples.labels[neighbors.rows]
        np.subtract.at(left, (np.arange(len(left))[:, None], labels), neighbors.weights)
        return np.where(left > 1e-12, left, 0)

    def _add_neighbors(self, reply: pb.ClassifyResponse, neighbors: NeighborRows) -> None:
        examples, size = self.model.examples, reply.ByteSize()
        fields = examples.ids_of(neighbors.rows[0]), *(field[0].tolist() for field in neighbors)
        for example_id, row, distance, weight in zip(*fields, strict=True):
            neighbor = reply.neighbors.add(
                id=example_id,
                row=examples.numbers.item(row),
                label=self._classes[examples.labels.item(row)],
                distance=distance,
                weight=weight,
            )
            add_values(neighbor, examples, row)
            size += neighbor.ByteSize() + 8
            if size > limits.MAX_REPLY_BYTES:
                raise InvalidInput(
                    f"the values of {neighbors.rows.size:,} neighbours do not fit in one reply; "
                    f"ask for k={len(reply.neighbors) - 1} or less, or explain the row as a batch",
                    reason="REPLY_TOO_LARGE",
                )


def add_values(message: pb.Neighbor | pb.Example, examples: Examples, row: int) -> None:
    for feature, value in zip(examples.features, examples.values_of(row), strict=True):
        if isinstance(value, str):
            message.features.add(name=feature.name, text=value)
        else:
            message.features.add(name=feature.name, number=value)
