"""The answers to a batch, kept as arrays until one of them is asked for."""

import bisect
import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import NDArray

from nearkin.classifier.results import Classification, Neighbor, largest_first, warning_text
from nearkin.results import Results, frame
from nearkin.v1 import classifier_pb2 as pb

if TYPE_CHECKING:
    from pandas import DataFrame


class Classifications(Sequence[Classification]):
    """One `Classification` a row, and the same facts for all rows at once.

    A split batch can span a change of model, so each reply keeps its own classes and version.
    """

    def __init__(self, replies: Sequence[pb.ClassifyBatchResponse]) -> None:
        self._replies = replies
        self._starts = [0, *itertools.accumulate(len(reply.labels) for reply in replies)]

    @cached_property
    def labels(self) -> list[str]:
        labels: list[str] = []
        for reply in self._replies:
            labels += np.array(list(reply.classes), object)[np.asarray(reply.labels)].tolist()
        return labels

    @cached_property
    def classes(self) -> list[str]:
        return list(dict.fromkeys(label for reply in self._replies for label in reply.classes))

    @cached_property
    def probabilities(self) -> NDArray[np.float64]:
        """Rows x `classes`: each class's probability."""
        column = {label: index for index, label in enumerate(self.classes)}
        shares = np.zeros((len(self), len(column)))
        for start, reply in zip(self._starts, self._replies, strict=False):
            block = np.asarray(reply.probabilities).reshape(len(reply.labels), -1)
            shares[start : start + len(block), [column[label] for label in reply.classes]] = block
        return shares

    @cached_property
    def outliers(self) -> NDArray[np.bool_]:
        """For each row, whether it lies far outside the training data."""
        flags = np.zeros(len(self), bool)
        for start, reply in zip(self._starts, self._replies, strict=False):
            flags[start + np.asarray(reply.outliers, dtype=np.intp)] = True
        return flags

    @cached_property
    def plausible(self) -> list[list[str]]:
        """With `coverage`, each row's labels that cannot be ruled out, likeliest first."""
        plausible: list[list[str]] = [[] for _ in range(len(self))]
        for start, reply in zip(self._starts, self._replies, strict=False):
            classes, cells = list(reply.classes), np.asarray(reply.plausible, dtype=np.intp)
            rows, labels = np.divmod(cells, len(classes))
            is_other = labels != np.asarray(reply.labels)[rows]
            order = np.lexsort((-np.asarray(reply.probabilities)[cells], is_other))
            for row, label in zip(rows[order].tolist(), labels[order].tolist(), strict=True):
                plausible[start + row].append(classes[label])
        return plausible

    @cached_property
    def warnings(self) -> list[list[str]]:
        """For each row, why it is an outlier, and which of its values were filled in."""
        warnings: list[list[str]] = [[] for _ in range(len(self))]
        for start, reply in zip(self._starts, self._replies, strict=False):
            for warning in reply.warnings:
                text = warning_text(warning)
                for row in warning.rows:
                    warnings[start + row].append(text)
        return warnings

    def to_frame(self) -> "DataFrame":
        """The columns `label`, `outlier`, `p(CLASS)` for each class, and `plausible` if asked."""
        shares = zip(self.classes, self.probabilities.T, strict=True)
        columns: dict[str, Any] = {f"p({label})": share for label, share in shares}
        if any(reply.plausible for reply in self._replies):
            columns["plausible"] = self.plausible
        return frame({"label": self.labels, "outlier": self.outliers} | columns)

    def __len__(self) -> int:
        return self._starts[-1]

    @overload
    def __getitem__(self, index: int) -> Classification: ...
    @overload
    def __getitem__(self, index: slice) -> Results[Classification]: ...
    def __getitem__(self, index: int | slice) -> Classification | Results[Classification]:
        if isinstance(index, slice):
            return Results(self[each] for each in range(len(self))[index])
        index = range(len(self))[index]
        part = bisect.bisect_right(self._starts, index) - 1
        reply, row = self._replies[part], index - self._starts[part]
        classes, table = list(reply.classes), reply.neighbors

        def by_class(shares: Sequence[float]) -> dict[str, float]:
            own = shares[row * len(classes) : (row + 1) * len(classes)]
            return largest_first(dict(zip(classes, own, strict=True))) if own else {}

        neighbors = (
            Neighbor(
                table.rows[i],
                classes[table.labels[i]],
                table.distances[i],
                table.weights[i],
                id=table.ids[i] if table.ids else "",
            )
            for i in range(row * table.k, (row + 1) * table.k)
        )
        return Classification(
            classes[reply.labels[row]],
            by_class(reply.probabilities),
            Results(neighbors, reply.model_version),
            bool(self.outliers[index]),
            reply.model_version,
            by_class(table.votes),
            {label: share for label, share in by_class(table.unlisted_votes).items() if share},
            self.plausible[index] if reply.plausible else [],
            self.warnings[index] if reply.warnings else [],
        )

    def __repr__(self) -> str:
        shown = ", ".join(map(repr, self.labels[:5])) + (", …" if len(self) > 5 else "")
        return f"Classifications({len(self):,} rows: {shown})"
