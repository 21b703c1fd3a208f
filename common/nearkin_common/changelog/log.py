"""Reading and appending to a store's log."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from typing import NamedTuple

import sqlalchemy as sa

from nearkin.errors import Unavailable
from nearkin_common.changelog import schema
from nearkin_common.changelog.change import ERASE, Change, keyed_hash
from nearkin_common.changelog.database import Database

_PAGE = 20_000  # changes that one transaction reads
_RETRY_WINDOW = 3_600  # seconds for which a request is remembered
_FAIL_FAST = 2.0  # seconds after a slow failure in which writes fail at once; clients retry sooner

_changes, _requests = schema.changes.c, schema.requests.c
_OWNER = sa.select(schema.owner)
_LOCK = schema.owner.update().values(revision=schema.owner.c.revision)
_ADVANCE = schema.owner.update().values(revision=sa.bindparam("last"))
_BETWEEN = sa.select(schema.changes).where(
    _changes.revision.between(sa.bindparam("first"), sa.bindparam("last"))
)
_SEEN = sa.select(_requests.digest).where(_requests.digest.in_(sa.bindparam("digests")))
_ERASE = sa.text(f"""
DELETE FROM nearkin_log WHERE subject = :erased AND (revision >> {schema.RUN_BITS}) IN (
    WITH RECURSIVE runs (run) AS (
        SELECT CAST(0 AS BIGINT) UNION ALL SELECT run + 1 FROM runs WHERE run < :last_run
    ) SELECT run + 0 FROM runs  -- an expression, as in the index, or SQLite would not use that
)""")
_ERASED = sa.text("SELECT subject, time FROM nearkin_log WHERE kind = 'erase'")
_EXPIRE = schema.requests.delete().where(_requests.time < sa.bindparam("before"))


class Owner(NamedTuple):
    """The row of `schema.owner`."""

    model_id: str
    revision: int
    store_id: str
    hash_key: str
    moved_to: str | None = None


class Page(NamedTuple):
    """The changes after revision `start`, up to revision `end`. Erased ones are missing."""

    start: int
    end: int
    changes: Sequence[Change]


class _Write(NamedTuple):
    changes: Sequence[Change]
    digest: str
    done: Future[tuple[Page, bool]]


class ChangeLog:
    """Every transaction checks that the store is still the one that was opened, and no older."""

    def __init__(self, database: Database, owner: Owner) -> None:
        self.database, self.owner = database, owner
        self.key = bytes.fromhex(owner.hash_key)
        self.revision = owner.revision  # the latest that is known here
        self._waiting: deque[_Write] = deque()
        self._committing = threading.Lock()
        self._failure: tuple[float, Exception] | None = None  # until when to repeat it
        self._expired_at = 0

    def since(self, revision: int) -> Iterator[Page]:
        """The changes after `revision`, up to the latest of this moment."""
        known = self.revision
        with self.database.transaction() as connection:
            last = self._checked(connection, known)
            if revision >= last:
                return
            first = _page(connection, revision, last)
        yield first
        for start in range(first.end, last, _PAGE):
            with self.database.transaction() as connection:
                page = _page(connection, start, last)
            yield page

    def check_reached(self, revision: int) -> None:
        """Refuse a store that is older than a model version, which includes `revision`."""
        check_current(self.database, self.owner, revision)

    def erased(self) -> dict[str, int]:
        """The time of each subject's last erasure, by its keyed hash."""
        with self.database.transaction(short=False) as connection:
            return dict(sorted(map(tuple, connection.execute(_ERASED))))

    def append(self, changes: Sequence[Change], digest: str = "") -> tuple[Page, bool]:
        """Commit all of `changes` or none, unless a request with this `digest` already did.

        Writes that wait are committed together. Returns what that commit added, and whether this
        write was a repeat.
        """
        write = _Write(changes, digest, Future())
        self._waiting.append(write)
        with self._committing:
            if not write.done.done():
                self._commit_waiting()
        return write.done.result()

    def _commit_waiting(self) -> None:
        group = [self._waiting.popleft() for _ in range(len(self._waiting))]
        started = time.monotonic()
        if not self._failure or started > self._failure[0]:
            try:
                page, repeats = self._commit(group)
            except Exception as error:
                now = time.monotonic()
                self._failure = now + _FAIL_FAST * (now - started > _FAIL_FAST), error
            else:
                for write, repeat in zip(group, repeats, strict=True):
                    write.done.set_result((page, repeat))
                return
        for write in group:
            write.done.set_exception(self._failure[1])

    def _commit(self, group: Sequence[_Write]) -> tuple[Page, list[bool]]:
        now, known, database = int(time.time()), self.revision, self.database
        rows: list[Change] = []
        erased: dict[str, int] = {}  # the revision of each subject's last erasure
        repeats, digests = [], []
        with database.transaction() as connection:
            database.limit_locks(connection)
            connection.execute(_LOCK)
            start = end = self._checked(connection, known)
            asked = [write.digest for write in group if write.digest]
            seen = set(connection.scalars(_SEEN, {"digests": asked}) if asked else ())
            for changes, digest, _ in group:
                repeats.append(digest in seen)
                if digest in seen:
                    continue
                if digest:
                    seen.add(digest)
                    digests.append((digest, now))
                for kind, subject, item, value, when, details, _ in changes:
                    end += 1
                    if kind == ERASE:
                        erased[subject], subject = end, keyed_hash(self.key, subject)
                    rows.append(Change(kind, subject, item, value, when, details, end))
            if erased:
                last_run = start >> schema.RUN_BITS
                connection.execute(_ERASE, [{"erased": s, "last_run": last_run} for s in erased])
                rows = [row for row in rows if row.revision > erased.get(row.subject, 0)]
            database.insert(connection, schema.changes, rows)
            database.insert(connection, schema.requests, digests)
            connection.execute(_ADVANCE, {"last": end})
            if now > self._expired_at + 60:
                connection.execute(_EXPIRE, {"before": now - _RETRY_WINDOW})
                self._expired_at = now
        self.revision = max(self.revision, end)
        return Page(start, end, rows), repeats

    def _checked(self, connection: sa.Connection, known: int) -> int:
        """The store's revision, which must have reached `known`."""
        owner = read_owner(connection)
        if owner is None or owner.store_id != self.owner.store_id:
            raise displaced(self.database, "is no longer the one that the model has used")
        check_current(self.database, owner, known)
        self.revision = max(self.revision, owner.revision)
        return owner.revision


def read_owner(connection: sa.Connection) -> Owner | None:
    row = connection.execute(_OWNER).first()
    return Owner(*row) if row else None


def check_current(database: Database, owner: Owner, known: int) -> None:
    if owner.moved_to:
        raise Unavailable(
            f"the store {database} has been moved to {owner.moved_to}; name that with "
            "--store. If the move did not finish, run: nearkin store adopt DIR URL",
            reason="STORE_MOVED",
        )
    if owner.revision < known:
        lack = (
            f"ends at revision {owner.revision:,}, but the model knows it to have reached {known:,}"
        )
        raise displaced(database, lack)


def displaced(database: Database, what: str) -> Unavailable:
    return Unavailable(
        f"the store {database} {what}. Put the right one back, or name it with --store. To "
        "go on with this one, though live changes may be lost and erased data return, run: "
        "nearkin store adopt DIR [URL]",
        reason="STORE_MISMATCH",
    )


def _page(connection: sa.Connection, start: int, last: int) -> Page:
    end = min(start + _PAGE, last)
    rows = connection.execute(_BETWEEN.order_by("revision"), {"first": start + 1, "last": end})
    return Page(start, end, list(map(Change._make, rows.all())))
