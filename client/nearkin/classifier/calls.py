"""The classifier's calls. Batches import numpy when first used: it would double a query's time."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from nearkin.classifier.cells import Cell, plain
from nearkin.classifier.results import Classification, ClassifierInfo
from nearkin.errors import InvalidInput
from nearkin.overview import ClassifierTraffic, Overview
from nearkin.transport.calls import Call, in_chunks
from nearkin.v1 import classifier_pb2 as pb

if TYPE_CHECKING:
    from nearkin.classifier.batch import Classifications


def classify(
    row: Iterable[Cell] | Mapping[str, Cell],
    *,
    k: int | None = None,
    explain: bool = False,
    coverage: float | None = None,
) -> Call[Classification]:
    """Label one row: values in the model's order, or a mapping of feature name to value.

    `k` overrides how many neighbours vote, and `explain` returns them. With `coverage`, such as
    0.95, the answer's `plausible` labels hold the true one for that share of rows.
    """
    if isinstance(row, str | bytes):
        raise InvalidInput("a row is a list of values or a mapping of names to values, not a text")
    request = pb.ClassifyRequest(k=k, explain=explain)
    if coverage is not None:
        request.coverage = coverage
    keys = list(row.keys()) if hasattr(row, "keys") else []  # a mapping, or a pandas Series
    names = keys if all(isinstance(key, str) for key in keys) else []
    cells = [plain(cell) for cell in (row.values() if isinstance(row, Mapping) else row)]
    if not names and all(isinstance(cell, float) for cell in cells):
        request.values.extend(cells)  # type: ignore[arg-type]
    else:
        for name, cell in zip(names or [""] * len(cells), cells, strict=True):
            if isinstance(cell, str):
                request.features.add(name=name, text=cell)
            elif isinstance(cell, list):
                request.features.add(name=name, vector=pb.Vector(values=cell))
            else:
                request.features.add(name=name, number=cell)
    return Classification.of((yield request))


def classify_batch(
    rows: Any, *, k: int | None = None, explain: bool = False, coverage: float | None = None
) -> "Call[Classifications]":
    """Label any number of rows; large batches are split to fit.

    `rows` is an array, a DataFrame, a list of rows as `classify` takes them, or a mapping of
    feature name to column.
    """
    from nearkin.classifier.batch import Classifications
    from nearkin.classifier.rows import RowBatch

    batch = RowBatch.of(rows)
    replies = yield from in_chunks(
        len(batch), batch.chunk_size(), lambda part: batch.request(part, k, explain, coverage)
    )
    return Classifications(replies)


def overview() -> Call[Overview[ClassifierTraffic]]:
    """One server's model versions and live changes, what it has answered, and the drift."""
    reply = yield pb.ClassifierServiceGetOverviewRequest()
    return Overview.of(reply.model, ClassifierTraffic.of(reply.traffic))


def info() -> Call[ClassifierInfo]:
    """The model's features, classes and settings."""
    return ClassifierInfo.of((yield pb.DescribeClassifierRequest()))
