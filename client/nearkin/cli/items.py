"""Items as people type them, and as the terminal shows them."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

import typer

from nearkin.cli.output import remark
from nearkin.errors import InvalidInput, NotFound, quoted
from nearkin.limits import MAX_QUERY_LENGTH
from nearkin.recommender.client import Recommender
from nearkin.recommender.results import FoundItem, Reason

User = Annotated[str, typer.Argument(metavar="USER", help="A user's id.")]
OneItem = Annotated[str, typer.Argument(metavar="ITEM", help="An item's id or title.")]
ManyItems = Annotated[list[str], typer.Argument(metavar="ITEM...", help="Ids or titles.")]
Count = Annotated[int, typer.Option("-n", help="How many items.", metavar="N")]
Explain = Annotated[bool, typer.Option("--explain", help="Show the ratings behind each.")]
Time = Annotated[
    datetime | None,
    typer.Option(
        help="The time, as in 2024-05-01T20:00. Default: now.",
        metavar="TIME",
        parser=datetime.fromisoformat,
    ),
]

_CANDIDATES = 8
_SHOWN_REASONS = 3
_LIKE_AN_ID = re.compile(r"\S*\d\S*")  # one word with a digit in it


def find_item(recommender: Recommender, text: str) -> FoundItem:
    """The one item that `text` names. Where it could be several, the error lists them."""
    best = _best_matches(recommender, text)
    exact = bool(best) and best[0].match in ("id", "title")
    if not best or (not exact and _LIKE_AN_ID.fullmatch(text)):
        raise NotFound(f"no item has the id or title {quoted(text)}", reason="UNKNOWN_ITEM")
    if len(best) > 1:
        raise InvalidInput(_choices(text, best), reason="AMBIGUOUS_TITLE")
    if not exact:
        remark(f"Taking {quoted(text)} to mean {display_name(best[0])}")
    return best[0]


def item_to_write(recommender: Recommender, text: str, as_id: bool) -> tuple[str, str]:
    """The id and name of the item that a write is for. It may be new, and is never guessed."""
    best = _best_matches(recommender, text)
    if best and best[0].match == "id":
        return text, display_name(best[0])
    best = [item for item in best if item.title]  # an id that is much like another may be new
    if as_id or _LIKE_AN_ID.fullmatch(text) or not (best or " " in text):
        return text, text
    if len(best) == 1 and best[0].match == "title":
        return best[0].id, display_name(best[0])
    problem = _choices(text, best) if best else f"no item has the title {quoted(text)}"
    raise InvalidInput(f"{problem}\nIf it is a new item's id, add --id.", reason="AMBIGUOUS_TITLE")


def display_name(item: FoundItem) -> str:
    return f"{item.title} [{item.id}]" if item.title else item.id


def reasons(because: Sequence[Reason], digits: int) -> str:
    shown = because[:_SHOWN_REASONS]
    return "; ".join(f"{_cause(r)} {r.contribution:+.{digits}f}" for r in shown)


def _cause(reason: Reason) -> str:
    name = reason.title or reason.id
    return {"repeat": "bought before", "interest": f"looked at {name}"}.get(reason.cause, name)


def _best_matches(recommender: Recommender, text: str) -> list[FoundItem]:
    """Unlike in a search, an id comes before a title, so that every item can be named."""
    found = recommender.search(text[:MAX_QUERY_LENGTH], _CANDIDATES + 1)
    by_id = [item for item in found if item.match == "id"]
    return by_id or [item for item in found if item.match == found[0].match]


def _choices(text: str, items: Sequence[FoundItem]) -> str:
    lines = [f"  {item.id}  {item.title}" for item in items[:_CANDIDATES]]
    lines += ["  … (nearkin search lists more)"] * (len(items) > _CANDIDATES)
    return "\n".join([f"which item is {quoted(text)}? Give its id or its whole title:", *lines])
