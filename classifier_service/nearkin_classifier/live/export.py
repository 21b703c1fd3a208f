"""The classifier's changes as a table."""

import json
from collections.abc import Iterable, Iterator, Sequence

from nearkin_common.changelog.change import ERASE, Change


def exported(changes: Iterable[Change]) -> Iterator[Sequence[object]]:
    """The names of the columns, and then a row for each change. A removal has no id left."""
    taught = [(change, json.loads(change.details or "{}")) for change in changes]
    names = [*dict.fromkeys(name for _, details in taught for name in details.get("values", ()))]
    yield ["revision", "time", "change", "id", "label", *names]
    for change, details in taught:
        what = ["remove", ""] if change.kind == ERASE else [change.kind, change.subject]
        values = map(details.get("values", {}).get, names)
        yield [change.revision, change.moment, *what, details.get("label"), *values]
