"""The recommender's changes as a table."""

from collections.abc import Iterable, Iterator, Sequence

from nearkin_common.changelog.change import ERASE, Change
from nearkin_recommender.live.changes import EVENT
from nearkin_recommender.live.items import ITEM_KINDS


def exported(changes: Iterable[Change]) -> Iterator[Sequence[object]]:
    """The names of the columns, and then a row for each change."""
    yield ["revision", "time", "change", "user", "item", "event", "value", "order", "details"]
    for change in changes:
        kind, subject, item, value, _, details, revision = change
        event, order, details = ("", details, "") if subject else ("", "", details)
        if kind == ERASE:
            kind, subject = "forget", ""
        elif kind.startswith(EVENT):
            kind, event = "record", kind.removeprefix(EVENT)
        elif kind in ITEM_KINDS:
            value = None
        elif not subject:
            kind, value = "hide" if value else "show", None
        yield [revision, change.moment, kind, subject, item, event, value, order, details]
