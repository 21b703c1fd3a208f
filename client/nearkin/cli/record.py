"""`nearkin record`: reads a table of events as training does, and has a server take them."""

from dataclasses import replace
from typing import Annotated

import typer

from nearkin.cli.options import Connection, option_groups
from nearkin.cli.output import JsonFlag, print_json, say
from nearkin.errors import InvalidInput
from nearkin.plugins import plugin
from nearkin.progress import progress
from nearkin.recommender.client import Recommender
from nearkin.recommender.events import placed
from nearkin.recommender.options import ColumnOptions


@option_groups
def record(
    *,
    file: Annotated[
        str,
        typer.Option(
            "--file", metavar="DATA", help="A table of events, a folder, or - for standard input."
        ),
    ],
    columns: ColumnOptions,
    as_json: JsonFlag = False,
    connection: Connection,
) -> None:
    """Record views, carts, purchases and other events. They count from each user's next answer on.

    All are checked before any is recorded.
    """
    with connection.open(Recommender) as recommender:
        model = recommender.info()
        if columns.unrated is None and model.min_rating is not None and model.min_rating <= 0:
            columns = replace(columns, unrated="none")  # here zeros are ratings, however many
        with progress("Reading"):
            events = plugin("recommender").read_events(file, model, columns)
        try:
            with progress("Recording"):
                receipt = recommender.record(events)
        except InvalidInput as error:
            if "index" not in error.metadata:
                raise
            raise placed(error, events.place(int(error.metadata["index"]))) from None
    if as_json:
        print_json(receipt)
        return
    say(f"Events recorded: {receipt.event_count:,}")
    if receipt.skipped_count:
        say(f"Left out, as their users have since been forgotten: {receipt.skipped_count:,}")
