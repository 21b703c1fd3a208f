"""Connections to SQLite or PostgreSQL, set up for durability. No password gets out of here."""

import os
import re
import socket
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import psutil
import sqlalchemy as sa

from nearkin import extras
from nearkin.errors import InvalidInput, Unavailable
from nearkin_common.registry import disk

_PATIENCE = 5  # seconds to wait for a connection or a lock
_DEADLINE = _PATIENCE + 1  # seconds that a short transaction may take on PostgreSQL
_TIMEOUTS = sa.text(
    f"SELECT set_config('lock_timeout', '{_PATIENCE}s', true), "
    f"set_config('idle_in_transaction_session_timeout', '{2 * _PATIENCE}s', true)"
)
_NETWORK_FILE_SYSTEM = re.compile(
    r"nfs\d?|cifs|smb\w*|afpfs|afs|ceph|lustre|gpfs|beegfs|ocfs2|gfs2|9p|virtiofs|vboxsf|webdav"
    r"|(mac|osx)?fuse(\.(?!fuse-overlayfs).*)?"
)
_NO_LOCKS = {"nolock", "nolocks", "locallocks", "nobrl", "local_lock=all", "local_lock=posix"}


class Database:
    """`str` gives its URL without the password.

    SQLite is opened anew for each transaction. So a file that was deleted or replaced is noticed at
    once, and between writes the file alone holds the whole store. PostgreSQL's sessions keep no
    settings or prepared statements, so a pooler may share them.
    """

    def __init__(self, url: str | Path) -> None:
        self._url = _parse(url)
        self.file = Path(self._url.database or "") if self._url.drivername == "sqlite" else None
        if self.file:
            self._journal = _journal_mode(self.file)
            self._engine = sa.create_engine(
                "sqlite://", creator=self._open_sqlite, poolclass=sa.NullPool, hide_parameters=True
            )
        else:
            extras.require("psycopg", "postgres")
            patience = (
                {} if "connect_timeout" in self._url.query else {"connect_timeout": _PATIENCE}
            )
            self._engine = sa.create_engine(
                self._url.set(drivername="postgresql+psycopg"),
                connect_args={"client_encoding": "utf8", "prepare_threshold": None, **patience},
                isolation_level="READ COMMITTED",
                hide_parameters=True,
            )

    def __str__(self) -> str:
        secrets = [key for key in self._url.query if "password" in key.lower()]
        url = self._url.difference_update_query(secrets)._replace(password=None)
        return f"sqlite:///{self.file}" if self.file else url.render_as_string()

    def create_file(self) -> None:
        """Nothing else creates SQLite's file, so one that goes missing is never replaced unseen."""
        if self.file and not self.file.exists():
            with self._unavailable_on_failure():
                self.file.touch(0o600)
                disk.inherit(self.file)

    @contextmanager
    def transaction(self, *, short: bool = True) -> Iterator[sa.Connection]:
        """Commits at the end. Whatever fails in the database is raised as Unavailable."""
        with self._unavailable_on_failure(), ExitStack() as stack:
            connection = stack.enter_context(self._engine.connect())
            if short and not self.file:
                stack.enter_context(_deadline(connection))
            with connection.begin():
                yield connection

    def limit_locks(self, connection: sa.Connection) -> None:
        """Bound this transaction's wait for a lock, and how long a frozen server can hold it."""
        if not self.file:
            connection.execute(_TIMEOUTS)

    def insert(self, connection: sa.Connection, table: sa.Table, rows: Sequence[Any]) -> None:
        """Add tuples of all its columns, by the driver's quickest way."""
        names = ", ".join(f'"{column.name}"' for column in table.columns)
        if not self.file:
            cursor: Any = connection.connection.cursor()
            with cursor.copy(f"COPY {table.name} ({names}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
            return
        # Many rows a statement: after each one, this thread would have to wait for Python's lock.
        driver: Any = connection.connection.driver_connection
        size = min(driver.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER), 10_000) // len(
            table.columns
        )
        marks = f"({','.join('?' * len(table.columns))})"
        for start in range(0, len(rows), size):
            some = rows[start : start + size]
            statement = f"INSERT INTO {table.name} ({names}) VALUES {','.join([marks] * len(some))}"
            driver.execute(statement, [*chain.from_iterable(some)])

    def checkpoint(self) -> bool:
        """Empty SQLite's write-ahead log, which may hold erased rows. A reader can prevent it."""
        with suppress(FileNotFoundError):
            if self.file and Path(f"{self.file}-wal").stat().st_size:
                with self._unavailable_on_failure(), closing(self._open_sqlite()) as connection:
                    connection.execute("PRAGMA busy_timeout = 0")
                    return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        return True

    def vacuum(self, table: sa.Table) -> None:
        """Rewrite the table's files, so that they hold nothing of its deleted rows."""
        with self._unavailable_on_failure(), self._engine.connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            connection.exec_driver_sql("VACUUM" if self.file else f"VACUUM FULL {table.name}")
            deadline = time.monotonic() + _PATIENCE
            while not self.checkpoint():  # a server's own may be under way
                if time.monotonic() > deadline:
                    raise TimeoutError("another program is reading it")
                time.sleep(0.01)

    def close(self) -> None:
        self._engine.dispose()

    def _open_sqlite(self) -> sqlite3.Connection:
        assert self.file
        connection = sqlite3.connect(f"{self.file.as_uri()}?mode=rw", _PATIENCE, uri=True)
        for pragma in (
            f"journal_mode = {self._journal}",
            "synchronous = EXTRA",
            "secure_delete = ON",
        ):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    @contextmanager
    def _unavailable_on_failure(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.SQLAlchemyError, self._engine.dialect.loaded_dbapi.Error, OSError) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise Unavailable(
                f"the store {self} cannot be used: {cause}", reason="STORE_UNAVAILABLE"
            ) from None


@contextmanager
def _deadline(connection: sa.Connection) -> Iterator[None]:
    """Cut the connection if the block takes too long. A frozen server would never answer."""
    late = threading.Event()

    def cut() -> None:
        late.set()
        with suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)

    driver: Any = connection.connection.driver_connection
    with socket.socket(fileno=os.dup(driver.fileno())) as line:
        timer = threading.Timer(_DEADLINE, cut)
        timer.daemon = True
        timer.start()
        try:
            yield
        except Exception:
            if late.is_set():
                raise TimeoutError(f"it did not answer within {_DEADLINE} s") from None
            raise
        finally:
            timer.cancel()


def _journal_mode(file: Path) -> str:
    """WAL needs memory that all its users share, which a network file system cannot give."""
    mounts = [m for m in psutil.disk_partitions(all=True) if file.is_relative_to(m.mountpoint)]
    mount = max(reversed(mounts), key=lambda m: len(m.mountpoint), default=None)
    if not (mount and _NETWORK_FILE_SYSTEM.fullmatch(mount.fstype)):
        return "WAL"
    if _NO_LOCKS & set(mount.opts.split(",")):
        raise InvalidInput(
            f"{file} is on a network file system ({mount.fstype}) that is mounted without locks, "
            "where SQLite can lose writes; use --store with a local file or PostgreSQL",
            reason="BAD_STORE",
        )
    return "DELETE"


def _parse(text: str | Path) -> sa.URL:
    """An error must not repeat `text`, which may hold a password."""
    wrong = InvalidInput(
        "a store is sqlite:///FILE or postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with any "
        "'@', '/' or ':' in the password percent-encoded",
        reason="BAD_STORE",
    )
    try:
        url = (
            sa.URL.create("sqlite", database=str(text))
            if isinstance(text, Path)
            else sa.make_url(text)
        )
    except (sa.exc.ArgumentError, ValueError):
        raise wrong from None
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return sa.URL.create("sqlite", database=str(Path(url.database or "").resolve()))
    if (
        url.get_backend_name() in ("postgresql", "postgres")
        and "@" not in f"{url.host}{url.database}"
    ):
        return url.set(drivername="postgresql")
    raise wrong
