"""Reads the result of a SQL query. No password gets out of here.

Servers and recipes import it, so its libraries are imported when they are used.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

from nearkin import extras
from nearkin.errors import InvalidInput, Unavailable
from nearkin_common.tables import limits

if TYPE_CHECKING:
    import pyarrow as pa
    import sqlalchemy as sa

_URL = re.compile(r"(?!https?:|s3:|gs:|file:)[a-z][\w+]+://", re.IGNORECASE)
_SECRET = re.compile(r"pass|pwd|secret|token|credential|odbc_connect", re.IGNORECASE)
_PASSWORD = "NEARKIN_DATA_PASSWORD"
_CHUNK_ROWS = 50_000


def is_database(data: object) -> TypeGuard[str]:
    return isinstance(data, str) and bool(_URL.match(data))


def without_password(text: str) -> str:
    url = _parse(text)
    secrets = [key for key in url.query if _SECRET.search(key)]
    return url.difference_update_query(secrets)._replace(password=None).render_as_string()


def read_query(text: str, query: str | None) -> tuple[str, list[str], list["pa.ChunkedArray"]]:
    """What to call the result, its columns' names, and the columns. Nothing is committed."""
    import sqlalchemy as sa

    url, shown = _parse(text), without_password(text)
    if not query or not query.strip():
        raise InvalidInput(f"{shown} is a database; say what to read with --query SQL")
    source, password = f"the query on {Path(url.database or '').name or url.host}", url.password
    if url.get_backend_name() == "sqlite":  # which would create a file that is missing
        url = url.set(database=Path(url.database or "").as_uri(), query={"mode": "ro", "uri": "1"})
    else:
        url = url.set(password=(password := password or os.environ.get(_PASSWORD)))
    if url.drivername == "postgresql":
        extras.require("psycopg", "postgres")
        url = url.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query})
    is_connected = False
    try:
        with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
            is_connected = True
            connection.execution_options(no_parameters=True, stream_results=True)
            result = connection.exec_driver_sql(query.strip().removesuffix(";"))
            names, chunks, count = [*result.keys()], [], 0
            for rows in result.partitions(_CHUNK_ROWS):
                limits.check_shape(source, count := count + len(rows), len(names))
                chunks.append([*map(_array, zip(*rows, strict=True))])
    except (sa.exc.SQLAlchemyError, ImportError) as error:
        cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
        if is_connected:
            raise InvalidInput(f"{source} failed: {cause}", reason="BAD_QUERY") from None
        secrets = [password, *(url.query[key] for key in url.query if _SECRET.search(key))]
        for secret in filter(None, secrets):
            cause = cause.replace(str(secret), "***")
        hint = f"; a password goes in {_PASSWORD}" * bool(url.username and not any(secrets))
        raise Unavailable(f"cannot open {shown}: {cause}{hint}", reason="NO_DATABASE") from None
    return source, names, [*map(_joined, zip(*chunks, strict=True))]


def _parse(text: str) -> "sa.URL":
    """An error must not repeat `text`."""
    import sqlalchemy as sa

    with suppress(sa.exc.ArgumentError, ValueError):
        url = sa.make_url(re.sub("^postgres:", "postgresql:", text))
        if url.get_backend_name() == "sqlite":
            return url.set(database=str(Path(url.database or "").absolute()))
        if "@" not in f"{url.host}{url.database}{url.query}":
            return url
    raise InvalidInput(
        "a database is sqlite:///FILE or DIALECT://USER:PASSWORD@HOST:PORT/NAME, with any '@', "
        "'/' or ':' in the password percent-encoded"
    )


def _array(cells: Sequence[Any]) -> "pa.Array":
    import pyarrow as pa

    try:
        return pa.array(cells)
    except (pa.ArrowException, OverflowError):  # values of several types, as SQLite allows
        return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())


def _joined(chunks: Sequence["pa.Array"]) -> "pa.ChunkedArray":
    import pyarrow as pa

    try:
        tables = [pa.table({"cells": chunk}) for chunk in chunks]
        return pa.concat_tables(tables, promote_options="permissive")["cells"]
    except pa.ArrowException:
        return pa.chunked_array([chunk.cast(pa.string()) for chunk in chunks])
