"""`nearkin examples`: a classifier's labelled rows, changed while it serves."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from nearkin.classifier.client import Classifier
from nearkin.cli.classify import SHOWN_FEATURES, shown
from nearkin.cli.options import Connection, option_groups
from nearkin.cli.output import JsonFlag, print_json, print_table, remark, say
from nearkin.errors import InvalidInput, NotFound, listed
from nearkin.export import write_csv
from nearkin.options import ReadOptions
from nearkin.plugins import plugin
from nearkin.progress import progress


@option_groups
def add(
    *,
    file: Annotated[
        Path,
        typer.Option(
            help="A table with the training table's columns, or with ids and labels alone.",
            metavar="FILE",
        ),
    ],
    as_json: JsonFlag = False,
    connection: Connection,
    reading: ReadOptions,
) -> None:
    """Add labelled rows, or correct those with the same ids. They vote from the next call on.

    All are checked before any is added.
    """
    with connection.open(Classifier) as classifier:
        with progress("Reading"):
            model = classifier.info()
            examples = plugin("classifier").read_examples(file, model, reading)
        try:
            with progress("Adding"):
                receipt = classifier.add_examples(examples)
        except InvalidInput as error:
            if "index" not in error.metadata:
                raise
            place, cause = (
                examples.place(int(error.metadata["index"])),
                str(error).partition(": ")[2],
            )
            raise InvalidInput(f"{place}: {cause}", reason=error.reason) from None
    if as_json:
        print_json(receipt)
        return
    added, corrected = receipt.added_count, receipt.corrected_count
    unchanged = len(receipt.ids) - added - corrected
    say(f"Examples added: {added:,}; corrected: {corrected:,}; unchanged: {unchanged:,}")
    if receipt.new_classes:
        say(f"New classes: {listed(receipt.new_classes)}")
        sizes = Counter(example[model.label_name].strip() for example in examples)
        if few := [name for name in receipt.new_classes if 2 * sizes[name] < model.k]:
            remark(
                f"{model.k} neighbours vote, and may outvote the few examples of {listed(few)}: "
                "add more, or train with a smaller -k"
            )


@option_groups
def remove(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="As --explain shows them.")],
    *,
    as_json: JsonFlag = False,
    connection: Connection,
) -> None:
    """Remove examples from every version and later training. `purge` then erases them from disk."""
    with connection.open(Classifier) as classifier:
        receipt = classifier.remove_examples(ids)
    if as_json:
        print_json(receipt)
        return
    say(f"Examples removed: {receipt.removed_count:,}")
    if receipt.unknown_ids:
        raise NotFound(f"the model has no example {listed(receipt.unknown_ids)}")


@option_groups
def list_examples(
    *,
    live: Annotated[
        bool, typer.Option("--live", help="Only those that were added or corrected live.")
    ] = False,
    out: Annotated[Path | None, typer.Option(help="Write them as CSV.", metavar="FILE")] = None,
    as_json: JsonFlag = False,
    connection: Connection,
) -> None:
    """List the examples that vote: the training table's rows, with the live changes."""
    with connection.open(Classifier) as classifier:
        model, found = classifier.info(), classifier.list_examples(live_only=live)
    examples = sorted(found, key=lambda example: (not example.row, example.row))
    # Vectors are not listed, and a file with only some features could not be added again.
    names = [feature.name for feature in model.features if feature.kind != "vector"]
    if out:
        suffix = "" if len(names) == len(model.features) else " (value)"
        columns = [model.id_name or "id", model.label_name, *(name + suffix for name in names)]
        rows = ([each.id, each.label, *map(each.features.get, names)] for each in examples)
        write_csv(out, columns, rows, mode=0o600)
        say(f"Wrote {len(examples):,} examples to {out}")
    elif as_json:
        print_json(examples)
    else:
        names = names[:SHOWN_FEATURES]
        print_table(
            ["id", ">row", model.label_name, *names],
            (
                [each.id, each.row or "live", each.label, *(shown(each.features[n]) for n in names)]
                for each in examples
            ),
        )
