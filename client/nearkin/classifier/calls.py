"""The classifier's calls. Batches import numpy when first used: it would double a query's time."""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from nearkin.classifier.cells import Cell, add_cells, plain
from nearkin.classifier.examples import Examples, Id, id_texts, messages_of, sent
from nearkin.classifier.results import Classification, ClassifierInfo, Example, Receipt
from nearkin.errors import InvalidInput
from nearkin.limits import MAX_BATCH_EXAMPLES, MAX_PAGE_SIZE
from nearkin.overview import ClassifierTraffic, Overview
from nearkin.results import Results
from nearkin.transport.calls import Call, in_chunks, in_pages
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
        add_cells(request, names or [""] * len(cells), cells)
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


def add_examples(examples: Examples) -> Call[Receipt]:
    """Add labelled rows, or correct those with the same ids. They are durable once this returns.

    Each is a dict with the training table's columns, or they are a DataFrame. One with no "id" is
    given one, and one with only an id and a label is relabelled. If one is bad, none is added.
    """
    replies = yield from sent(messages_of(examples))
    last = replies[-1] if replies else pb.AddExamplesResponse()
    ids = [each for reply in replies for each in reply.ids]
    added = sum(reply.added_count for reply in replies)
    corrected = sum(reply.corrected_count for reply in replies)
    new = [label for reply in replies for label in reply.new_classes]
    return Receipt(last.revision, last.model_version, ids, added, corrected, new_classes=new)


def remove_examples(ids: Id | Iterable[Id]) -> Call[Receipt]:
    """Remove examples, also rows of the training table, from every version and later training."""
    texts = id_texts(ids)
    replies = yield from in_chunks(
        len(texts),
        MAX_BATCH_EXAMPLES,
        lambda part: pb.RemoveExamplesRequest(ids=texts[part], request_id=os.urandom(16).hex()),
    )
    last = replies[-1] if replies else pb.RemoveExamplesResponse()
    unknown = [each for reply in replies for each in reply.unknown_ids]
    removed = len(texts) - len(unknown)
    return Receipt(
        last.revision, last.model_version, texts, removed_count=removed, unknown_ids=unknown
    )


def list_examples(*, live_only: bool = False) -> Call[Results[Example]]:
    """The examples that vote, in the order of their ids; or only those added or corrected live."""
    request = pb.ListExamplesRequest(page_size=MAX_PAGE_SIZE, live_only=live_only)
    replies = yield from in_pages(request)
    found = (Example.of(example) for reply in replies for example in reply.examples)
    return Results(found, replies[-1].model_version)


def overview() -> Call[Overview[ClassifierTraffic]]:
    """One server's model versions and live changes, what it has answered, and the drift."""
    reply = yield pb.ClassifierServiceGetOverviewRequest()
    return Overview.of(reply.model, ClassifierTraffic.of(reply.traffic))


def info() -> Call[ClassifierInfo]:
    """The model's features, classes and settings."""
    return ClassifierInfo.of((yield pb.DescribeClassifierRequest()))
