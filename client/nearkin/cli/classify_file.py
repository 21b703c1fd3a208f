"""`nearkin classify --file`: reads a table, has a server label it, and writes the result."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nearkin.classifier.batch import Classifications
from nearkin.classifier.client import Classifier
from nearkin.cli.output import print_json, print_table, remark, say
from nearkin.errors import InvalidInput
from nearkin.export import write_csv
from nearkin.options import ReadOptions
from nearkin.plugins import plugin
from nearkin.progress import progress

_STEP = 50_000  # rows between two moves of the progress bar


def classify_file(
    classifier: Classifier,
    file: Path,
    reading: ReadOptions,
    out: Path | None,
    k: int | None,
    explain: bool,
    coverage: float | None,
    as_json: bool,
) -> None:
    if out and out.exists() and file.exists() and out.samefile(file):
        raise InvalidInput(f"--out would overwrite {file}; name another file")
    with progress("Reading"):
        table = plugin("classifier").read_rows(file, classifier.info(), reading)

    outliers = 0

    def batches() -> Iterator[Classifications]:
        nonlocal outliers
        with progress("Classifying", len(table)) as advance:
            for start in range(0, len(table), _STEP):
                part = {
                    name: column[start : start + _STEP] for name, column in table.features.items()
                }
                answers = classifier.classify_batch(part, k=k, explain=explain, coverage=coverage)
                outliers += int(answers.outliers.sum())
                advance(len(answers))
                yield answers

    if as_json and not out:
        print_json([answer for answers in batches() for answer in answers])
        return
    rows = (row for answers in batches() for row in _cells(answers, explain, coverage))
    added = ["predicted", "probability", "outlier"] + ["neighbors"] * explain
    added += ["plausible"] * (coverage is not None) + ["warnings"]
    if not out:
        print_table([">row", *added], ([n, *row] for n, row in enumerate(rows, 1)))
        return
    write_csv(
        out,
        [*table.names, *(_unused(name, table.names) for name in added)],
        (given + row for given, row in zip(table.cells(), rows, strict=True)),
    )
    if as_json:
        print_json({"rows": len(table), "outliers": outliers, "file": out})
        return
    say(f"Wrote {len(table):,} rows with their labels to {out}")
    if outliers:
        remark(f"Rows unlike any in training: {outliers:,}. The column 'warnings' says why.")


def _cells(
    answers: Classifications, explain: bool, coverage: float | None
) -> Iterator[tuple[Any, ...]]:
    """For each row its label, that label's probability, whether it is an outlier, and the rest."""
    columns = [
        answers.labels,
        [f"{share:.3f}" for share in answers.probabilities.max(axis=1).tolist()],
        np.where(answers.outliers, "yes", "no").tolist(),
    ]
    if explain:
        columns.append(
            [" ".join(str(n.row or n.id) for n in answer.neighbors) for answer in answers]
        )
    if coverage is not None:
        columns.append(["|".join(labels) for labels in answers.plausible])
    return zip(*columns, map("; ".join, answers.warnings), strict=True)


def _unused(name: str, taken: Sequence[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name
