"""`nearkin classify`."""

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
_SHOWN_FEATURES = 8
_SHOWN_CHARACTERS = 70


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

            classify_file(classifier, file, reading, out, k, explain, as_json)
        else:
            answer = classifier.classify(row, k=k, explain=explain)
            (print_json if as_json else print_classification)(answer)


def print_classification(answer: Classification) -> None:
    shares = [(label, share) for label, share in answer.probabilities.items() if share]
    vote = ", ".join(f"{label} {share:.0%}" for label, share in shares[:_SHOWN_CLASSES])
    say(f"{answer.label}  (vote: {vote}{', …' * (len(shares) > _SHOWN_CLASSES)})")
    if answer.outlier:
        say("This row lies far outside the training data. Are its units the same?")
    if answer.neighbors:
        names = list(answer.neighbors[0].features)[:_SHOWN_FEATURES]
        first = answer.neighbors[0].features
        headings = [name if isinstance(first[name], str) else f">{name}" for name in names]
        say()
        print_table(
            [">row", "label", ">distance", ">vote", *headings],
            (
                [
                    *(near.row, near.label, f"{near.distance:.4g}", f"{near.weight:.0%}"),
                    *(_shown(near.features[name]) for name in names),
                ]
                for near in answer.neighbors
            ),
        )


def _shown(value: float | str | None) -> str:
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
