"""`nearkin items put`, `get` and `delete`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from nearkin.cli.options import Connection, option_groups
from nearkin.cli.output import JsonFlag, print_json, print_table, remark, say
from nearkin.errors import NotFound, listed
from nearkin.options import ReadOptions
from nearkin.plugins import plugin
from nearkin.recommender.attributes import Value
from nearkin.recommender.client import Recommender

Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="The items' ids.")]


@option_groups
def put(
    *,
    file: Annotated[
        Path, typer.Option("--file", help="A table of ids, titles and attributes.", metavar="FILE")
    ],
    title_column: Annotated[str | None, typer.Option(help="The titles.", metavar="COL")] = None,
    reading: ReadOptions,
    as_json: JsonFlag = False,
    connection: Connection,
) -> None:
    """Add items, or change the fields that the file has. An empty cell takes a value away."""
    with connection.open(Recommender) as recommender:
        types = recommender.info().attributes
        items = plugin("recommender").read_items(file, types, reading, title_column)
        receipt = recommender.put_items(items)
    if as_json:
        print_json(receipt)
    else:
        say(f"Items put: {len(items):,}. New among them: {receipt.item_count:,}.")


@option_groups
def get(ids: Ids, *, as_json: JsonFlag = False, connection: Connection) -> None:
    """Show items' titles and attributes as they are now."""
    with connection.open(Recommender) as recommender:
        items = recommender.get_items(ids)
    if as_json:
        print_json(items)
    elif items:
        names = list(dict.fromkeys(name for item in items for name in item.attributes))
        print_table(
            ["id", "title", *names],
            ([i.id, i.title, *(_shown(i.attributes.get(name)) for name in names)] for i in items),
        )
    if unknown := sorted({*ids} - {item.id for item in items}):
        raise NotFound(f"the catalog has no item {listed(unknown)}", reason="UNKNOWN_ITEM")


@option_groups
def delete(ids: Ids, *, as_json: JsonFlag = False, connection: Connection) -> None:
    """Take items out of the catalog. Their events still count in users' histories."""
    with connection.open(Recommender) as recommender:
        receipt = recommender.delete_items(ids)
    if as_json:
        print_json(receipt)
        return
    say(f"Items deleted: {receipt.item_count:,}.")
    if unknown := len({*ids}) - (receipt.item_count or 0):
        remark(f"Ids that the catalog did not have: {unknown:,}")


def _shown(value: Value | None) -> str:
    if isinstance(value, tuple):
        return " | ".join(value)
    if isinstance(value, datetime):
        return value.isoformat()
    return f"{value:.15g}" if isinstance(value, float) else "" if value is None else str(value)
