"""`nearkin rate`, `unrate`, `forget`, `hide` and `show`."""

from typing import Annotated

import typer

from nearkin.cli.items import ManyItems, OneItem, Time, User, item_to_write
from nearkin.cli.options import Connection, option_groups
from nearkin.cli.output import JsonFlag, print_json, say
from nearkin.errors import InvalidInput, quoted
from nearkin.recommender.client import Recommender
from nearkin.recommender.results import Receipt

AsId = Annotated[bool, typer.Option("--id", help="Take ITEM as an id, even a new one.")]


@option_groups
def rate(
    user: User,
    item: OneItem,
    rating: Annotated[
        float | None, typer.Argument(metavar="[RATING]", help="The rating, or the count.")
    ] = None,
    *,
    at: Time = None,
    as_id: AsId = False,
    as_json: JsonFlag = False,
    connection: Connection,
) -> None:
    """Set a user's rating of an item. It counts from their next answer on."""
    for text in (user, item):
        if text.startswith("--"):  # options are let through here, for negative ratings
            raise InvalidInput(f"there is no option {quoted(text)}")
    with connection.open(Recommender) as recommender:
        item_id, name = item_to_write(recommender, item, as_id)
        receipt = recommender.rate(user, item_id, rating, at=at)
    done = f"{user} chose {name}." if rating is None else f"{user} gave {name} {rating:g}."
    if not receipt.item_known:
        done += " The model does not know that item yet; the next training takes it in."
    _confirm(receipt, done, as_json)


@option_groups
def unrate(
    user: User,
    item: OneItem,
    *,
    as_id: AsId = False,
    as_json: JsonFlag = False,
    connection: Connection,
) -> None:
    """Take back a user's rating of an item, whether live or from the training file."""
    with connection.open(Recommender) as recommender:
        item_id, name = item_to_write(recommender, item, as_id)
        _confirm(recommender.unrate(user, item_id), f"{user} has no rating of {name} now.", as_json)


@option_groups
def forget(user: User, *, as_json: JsonFlag = False, connection: Connection) -> None:
    """Remove a user from answers at once, and from every later training."""
    with connection.open(Recommender) as recommender:
        receipt = recommender.forget(user)
    if receipt.found:
        done = f"{user} is forgotten. Ratings removed: {receipt.rating_count:,}. "
        done += "To erase them from the model's files too, run: nearkin purge DIR"
    else:
        done = f"Nothing was found of the user {quoted(user)}. Is the id spelt as in the data?"
    _confirm(receipt, done, as_json)


@option_groups
def hide(
    items: ManyItems, *, as_id: AsId = False, as_json: JsonFlag = False, connection: Connection
) -> None:
    """Keep items out of everyone's recommendations and similar items, as when out of stock."""
    with connection.open(Recommender) as recommender:
        names = dict(item_to_write(recommender, text, as_id) for text in items)
        _confirm(recommender.hide(names), f"Hidden: {', '.join(names.values())}", as_json)


@option_groups
def show(
    items: ManyItems, *, as_id: AsId = False, as_json: JsonFlag = False, connection: Connection
) -> None:
    """Show hidden items again."""
    with connection.open(Recommender) as recommender:
        names = dict(item_to_write(recommender, text, as_id) for text in items)
        _confirm(recommender.show(names), f"Shown again: {', '.join(names.values())}", as_json)


def _confirm(receipt: Receipt, done: str, as_json: bool) -> None:
    if as_json:
        print_json(receipt)
    else:
        say(done)
