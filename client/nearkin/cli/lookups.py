"""`nearkin similar`, `predict`, `history` and `search`."""

from collections.abc import Sequence
from typing import Annotated

import typer

from nearkin.cli.items import (
    Count,
    Explain,
    ManyItems,
    OneItem,
    Time,
    User,
    display_name,
    find_item,
    reasons,
)
from nearkin.cli.options import Connection, option_groups
from nearkin.cli.output import JsonFlag, print_json, print_table, say
from nearkin.cli.where import Conditions, parse_where
from nearkin.errors import quoted
from nearkin.recommender.client import Recommender
from nearkin.recommender.results import FoundItem, Item


@option_groups
def similar(
    item: OneItem,
    *,
    n: Count = 10,
    where: Conditions = None,
    as_json: JsonFlag = False,
    connection: Connection,
) -> None:
    """List the items most like one item."""
    with connection.open(Recommender) as recommender:
        found = find_item(recommender, item)
        items = recommender.similar(found.id, n, where=parse_where(recommender, where))
    if as_json:
        print_json(items)
    elif where and not items:
        say("No other item passes the tests.")
    else:
        print_similar(found, items)


def print_similar(found: FoundItem, items: Sequence[Item]) -> None:
    if not items:
        say(f"No item shares enough raters with {display_name(found)}.")
        return
    print_table(
        ["id", "title", ">similarity"],
        ([item.id, item.title, f"{item.score:.6f}"] for item in items),
        f"Like {display_name(found)}",
    )


@option_groups
def predict(
    user: User,
    items: ManyItems,
    *,
    explain: Explain = False,
    at: Time = None,
    as_json: JsonFlag = False,
    connection: Connection,
) -> None:
    """Predict what a user would give some items."""
    with connection.open(Recommender) as recommender:
        ids = [find_item(recommender, text).id for text in items]
        predictions = recommender.predict(user, ids, at=at, explain=explain)
        is_textbook = recommender.info().model.parameters.get("method") == "cosine"
    if as_json:
        print_json(predictions)
        return
    if predictions[0].strategy != "personal":
        say(f"These are the items' usual ratings: nothing is known of the user {quoted(user)}.")
    print_table(
        ["id", "title", ">score" if is_textbook else ">rating"] + ["because"] * explain,
        (
            [each.id, each.title, f"{each.rating:.2f}"] + [reasons(each.because, 2)] * explain
            for each in predictions
        ),
    )


@option_groups
def history(
    user: User,
    *,
    n: Annotated[
        int | None, typer.Option("-n", help="Only the best N.", metavar="N", min=1)
    ] = None,
    as_json: JsonFlag = False,
    connection: Connection,
) -> None:
    """List a user's ratings, best first."""
    with connection.open(Recommender) as recommender:
        ratings = recommender.history(user)[:n]
    if as_json:
        print_json(ratings)
        return
    print_table(
        ["id", "title", ">rating", "date"],
        ([r.id, r.title, f"{r.rating:.10g}", r.time.date() if r.time else ""] for r in ratings),
    )


@option_groups
def search(
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="A title, or part of one.")],
    *,
    n: Count = 10,
    as_json: JsonFlag = False,
    connection: Connection,
) -> None:
    """Find items by title or its beginning, despite case, accents, word order and typing errors."""
    text = " ".join(words)
    with connection.open(Recommender) as recommender:
        found = recommender.search(text, n)
    if as_json:
        print_json(found)
        return
    if not found:
        say(f"No title is like {quoted(text)}.")
        return
    print_table(
        ["id", "title", ">ratings", "genres"],
        ([item.id, item.title, item.rating_count, ", ".join(item.genres)] for item in found),
    )
