"""Which store is a model's. The store knows the model's id, and the folder knows the store's.

The folder's record also has a revision that the store has reached. So a store that is missing, new
or older is refused, where it would bring erased data back.
"""

import os
import secrets
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import sqlalchemy as sa
from filelock import FileLock

from nearkin.errors import InvalidInput, NearkinError, Unavailable
from nearkin_common.changelog import schema
from nearkin_common.changelog.database import Database
from nearkin_common.changelog.log import ChangeLog, Owner, check_current, displaced, read_owner
from nearkin_common.changelog.record import Record, own_file, read_record, write_record
from nearkin_common.registry import ModelFolder, disk


@contextmanager
def opened(folder: ModelFolder, url: str | None) -> Iterator[ChangeLog]:
    """The log at `url`, or else the model's present one. A model that has none gets a new one."""
    with closing(_database(folder, url, read_record(folder))) as database:
        with _locked(folder):
            log = _open(folder, database, named=bool(url))
        try:
            yield log
        finally:
            remember(folder, log)


def remember(folder: ModelFolder, log: ChangeLog) -> None:
    """Note how far the log has come, unless the folder is read-only or has another store by now."""
    with suppress(OSError, NearkinError), _locked(folder):
        known = read_record(folder)
        if known and known.store_id == log.owner.store_id and known.revision < log.revision:
            write_record(folder, known._replace(revision=log.revision))


def is_superseded(folder: ModelFolder, log: ChangeLog) -> bool:
    """Whether the folder names another store than that of `log`."""
    known = read_record(folder)
    return not known or known[:2] != _record(folder, log.database, log.owner)[:2]


def check_unused(url: str) -> None:
    """Refuse to train a new model for a store that has one already."""
    with closing(Database(url)) as database:
        if _owner(database):
            raise _foreign(database)


def adopt(folder: ModelFolder, url: str | None) -> ChangeLog:
    """Make the database at `url` the model's store as it stands, whoever's it was, or if empty."""
    with _locked(folder), closing(_database(folder, url, read_record(folder))) as database:
        found = _owner(database) or _new_owner(folder)
        # Under a new id, no version takes this store's revisions for those that it includes.
        owner = found._replace(model_id=folder.id, store_id=uuid.uuid4().hex, moved_to=None)
        with _setting_up(database) as connection:
            connection.execute(schema.owner.delete())
            connection.execute(schema.owner.insert().values(owner._asdict()))
        write_record(folder, _record(folder, database, owner))
    return ChangeLog(database, owner)


def move(folder: ModelFolder, log: ChangeLog, url: str) -> ChangeLog:
    """Copy the log into an unused database, which becomes the store. The old one takes no more."""
    with closing(Database(url)) as target:
        if str(target) == str(log.database):
            raise InvalidInput(f"{target} is the model's store already")
        _mark_moved(log.database, str(target))
        try:
            return copy(log, folder, target)
        except BaseException:
            _mark_moved(log.database, None)
            raise


def copy(log: ChangeLog, folder: ModelFolder, target: Database) -> ChangeLog:
    """Copy `log` into an unused database, and make that the store of `folder`."""
    with (
        _setting_up(target) as new,
        log.database.transaction(short=False) as old,
    ):
        schema.snapshot(old)
        found, owner = read_owner(new), read_owner(old)
        if not owner or (found and (found.revision or found.model_id != owner.model_id)):
            raise InvalidInput(f"the store {target} is already in use")
        owner = owner._replace(moved_to=None)
        new.execute(schema.owner.delete())
        new.execute(schema.owner.insert().values(owner._asdict()))
        for table in schema.changes, schema.requests:
            for rows in old.execute(
                sa.select(table).execution_options(yield_per=20_000)
            ).partitions():
                target.insert(new, table, list(map(tuple, rows)))
    with _locked(folder):
        write_record(folder, _record(folder, target, owner))
    return ChangeLog(target, owner)


def _open(folder: ModelFolder, database: Database, named: bool) -> ChangeLog:
    known = read_record(folder)
    try:
        owner = _owner(database)
    except Unavailable as error:
        hint = "" if named else "; name the model's store, with any password, with --store"
        raise Unavailable(f"{error}{hint}", reason=error.reason) from None
    if owner and owner.model_id != folder.id:
        raise _foreign(database)
    is_known = known and owner and known.store_id in (None, owner.store_id)
    if known and not is_known:
        if (
            known.url
            or database.file == own_file(folder)
            or not _retire_if_unused(folder, database)
        ):
            present = known.url or f"sqlite:///{own_file(folder)}"
            other = f" (the model's store is {present})" * (present != str(database))
            what = "is not the one that the model has used" if owner else "is missing or empty"
            raise displaced(database, what + other)
        known = None
    owner = owner or _create(folder, database)
    check_current(database, owner, known.revision if known else 0)
    if (record := _record(folder, database, owner)) != known and _is_writable(folder):
        write_record(folder, record)
    return ChangeLog(database, owner)


def _owner(database: Database) -> Owner | None:
    """Whose store this is, if it is one. An older format is migrated."""
    if database.file and not database.file.exists():
        return None
    with database.transaction() as connection:
        stored = schema.stored_format(connection)
        if stored in (None, schema.FORMAT):
            return read_owner(connection) if stored else None
    with database.transaction(short=False) as connection:
        schema.lock(connection)
        schema.migrate(connection)
        return read_owner(connection)


def _create(folder: ModelFolder, database: Database) -> Owner:
    if not _is_writable(folder):
        raise InvalidInput(
            f"the store {database} is missing or empty, and {folder.path} is read-only, so "
            "it could not remember a new one. Where it can be written, run once: "
            "nearkin store adopt DIR URL",
            reason="STORE_MISMATCH",
        )
    with _setting_up(database) as connection:
        if not (owner := read_owner(connection)):  # another server may have been quicker
            owner = _new_owner(folder)
            connection.execute(schema.owner.insert().values(owner._asdict()))
    if owner.model_id != folder.id:
        raise _foreign(database)
    return owner


def _retire_if_unused(folder: ModelFolder, successor: Database) -> bool:
    """A store in the folder that never took a write gives way to any that is named."""
    with closing(Database(own_file(folder))) as own:
        if not (_is_writable(folder) and _owner(own)):
            return False
        with own.transaction() as connection:
            unused = schema.owner.update().where(schema.owner.c.revision == 0)
            return bool(connection.execute(unused.values(moved_to=str(successor))).rowcount)


@contextmanager
def _setting_up(database: Database) -> Iterator[sa.Connection]:
    database.create_file()
    with database.transaction(short=False) as connection:
        schema.lock(connection)
        schema.migrate(connection)
        yield connection


def _mark_moved(database: Database, target: str | None) -> None:
    with database.transaction() as connection:
        connection.execute(schema.owner.update().values(moved_to=target))


def _database(folder: ModelFolder, url: str | None, known: Record | None) -> Database:
    return Database(url or (known and known.url) or own_file(folder))


def _record(folder: ModelFolder, database: Database, owner: Owner) -> Record:
    url = None if database.file == own_file(folder) else str(database)
    return Record(url, owner.store_id, owner.revision)


def _new_owner(folder: ModelFolder) -> Owner:
    return Owner(folder.id, 0, uuid.uuid4().hex, secrets.token_hex(32))


def _foreign(database: Database) -> InvalidInput:
    return InvalidInput(
        f"the store {database} belongs to another model. Give each model a database of its "
        "own; or train this one without the store, and hand the changes over with: "
        "nearkin store adopt DIR URL",
        reason="FOREIGN_STORE",
    )


def _is_writable(folder: ModelFolder) -> bool:
    return os.access(folder.path, os.W_OK)


@contextmanager
def _locked(folder: ModelFolder) -> Iterator[None]:
    if not _is_writable(folder):  # as replicas may have it
        yield
        return
    with FileLock(lock := folder.path / ".store.lock", mode=folder.file_mode):
        disk.inherit(lock)
        yield
