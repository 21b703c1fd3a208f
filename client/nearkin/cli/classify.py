"""`nearkin classify`."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Annotated

import typer

from nearkin.classifier.client import Classifier
from nearkin.classifier.results import Classification
from nearkin.cli.options import Connection, option_groups
from nearkin.cli.output import JsonFlag, print_json, print_table, say
from nearkin.errors import InvalidInput, quoted
from nearkin.options import ReadOptions

_SHOWN_CLASSES = 5
SHOWN_FEATURES = 8
_SHOWN_CHARACTERS = 70
_SHOWN_NEIGHBORS = 15


@option_groups
def classify(
    values: Annotated[
        list[str] | None,
        typer.Argument(metavar="[VALUE... | NAME=VALUE...]", help="One row.", show_default=False),
    ] = None,
    *,
    file: Annotated[Path | None, typer.Option(help="A table of rows.", metavar="FILE")] = None,
    out: Annotated[
        Path | None, typer.Option(help="Write the table and its labels as CSV.", metavar="FILE")
    ] = None,
    k: Annotated[int | None, typer.Option("-k", help="How many vote.", metavar="N")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Show the neighbours.")] = False,
    coverage: Annotated[
        float | None,
        typer.Option(
            help="List the plausible labels, which hold the true one this often, such as 0.95.",
            metavar="SHARE",
        ),
    ] = None,
    as_json: JsonFlag = False,
    connection: Connection,
    reading: ReadOptions,
) -> None:
    """Label a row by the vote of its nearest neighbours, or every row of a file."""
    row = _row(values or [])
    if bool(row) == bool(file):
        raise InvalidInput("give either a row's values, as in 5.1 3.5 1.4 0.2, or --file")
    if out and not file:
        raise InvalidInput("--out goes with --file")
    with connection.open(Classifier) as classifier:
        if file:
            from nearkin.cli.classify_file import classify_file  # imports numpy

            classify_file(classifier, file, reading, out, k, explain, coverage, as_json)
        else:
            answer = classifier.classify(row, k=k, explain=explain, coverage=coverage)
            if as_json:
                print_json(answer)
            else:
                print_classification(answer, k or _SHOWN_NEIGHBORS)


def print_classification(answer: Classification, most_neighbors: int = _SHOWN_NEIGHBORS) -> None:
    say(f"{answer.label}  (vote: {_shares(answer.votes)})")
    if answer.probabilities != answer.votes:
        say(f"Probabilities: {_shares(answer.probabilities)}")
    if answer.plausible:
        say(f"Plausible: {', '.join(answer.plausible)}")
    if answer.outlier:
        has_range = any(warning.endswith("in training)") for warning in answer.warnings)
        say("This row lies far outside the training data." + " Are its units the same?" * has_range)
    for warning in answer.warnings:
        say(f"Warning: {warning}")
    if answer.neighbors:
        say()
        _print_neighbors(answer, most_neighbors)


def _print_neighbors(answer: Classification, most: int) -> None:
    """The nearest rows, and then the votes of all the others, summed up by class."""
    first = answer.neighbors[0].features
    names = list(first)[:SHOWN_FEATURES]
    headings = [name if isinstance(first[name], str) else f">{name}" for name in names]
    rows = [
        [
            *(near.row or "live", near.label, f"{near.distance:.4g}", _percent(near.weight)),
            *(shown(near.features[name]) for name in names),
            near.id,
        ]
        for near in answer.neighbors[:most]
    ]
    further, counts = defaultdict[str, float](float), Counter[str]()
    for near in answer.neighbors[most:]:
        further[near.label] += near.weight
        counts[near.label] += 1
    sums = [(f"{counts[label]} more", label, share) for label, share in further.items()]
    sums += [("tied", label, share) for label, share in answer.unlisted_votes.items()]
    rows += [
        [what, label, "", _percent(share), *[""] * (len(names) + 1)] for what, label, share in sums
    ]
    print_table([">row", "label", ">distance", ">vote", *headings, "id"], rows)
    if answer.unlisted_votes:
        say("The tied rows are as near as the last neighbour, and share its place.")


def _shares(by_class: dict[str, float]) -> str:
    shares = [f"{label} {_percent(share)}" for label, share in by_class.items() if share]
    return ", ".join(shares[:_SHOWN_CLASSES]) + ", …" * (len(shares) > _SHOWN_CLASSES)


def _percent(share: float) -> str:
    """Whole points, but finer near the ends, so that what is unsure does not look certain."""
    if 0.05 <= share <= 0.95 or round(share, 12) in (0, 1):
        return f"{share:.0%}"
    return "<0.1%" if share < 0.001 else ">99.9%" if share > 0.999 else f"{share:.1%}"


def shown(value: float | str | None) -> str:
    if isinstance(value, float):
        return f"{value:.10g}"
    text = value or ""
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[: _SHOWN_CHARACTERS - 1]}…"


def _row(values: list[str]) -> list[str] | dict[str, str]:
    """The values stay text, as only the server knows which features are numbers."""
    for value in values:
        if value.startswith("--"):
            raise InvalidInput(f"there is no option {quoted(value)}")
    if not all("=" in value for value in values):
        return values
    row: dict[str, str] = {}
    for name, _, value in (pair.partition("=") for pair in values):
        if name in row:
            raise InvalidInput(f"the feature {quoted(name)} is given twice")
        row[name] = value
    return row
