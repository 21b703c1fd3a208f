"""The tables of a store. A change here needs a migration in `migrations/versions`."""

from pathlib import Path

import sqlalchemy as sa

from nearkin.errors import Unsupported

FORMAT = "2"  # the newest migration

metadata = sa.MetaData()

# One row. Every write starts by locking it, and holds the lock until it commits. So writes commit
# in the order of their revisions, and a reader can skip none.
owner = sa.Table(
    "nearkin_owner",
    metadata,
    sa.Column("model_id", sa.Text, primary_key=True),
    sa.Column("revision", sa.BigInteger, nullable=False),  # of the last change
    sa.Column("store_id", sa.Text),  # a copy has the same, as its revisions mean the same
    sa.Column("hash_key", sa.Text),
    sa.Column("moved_to", sa.Text),
)

# The fields of a Change. Rows are only ever added, or erased with their subject.
changes = sa.Table(
    "nearkin_log",
    metadata,
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("item", sa.Text, nullable=False),
    sa.Column("value", sa.Double),
    sa.Column("time", sa.BigInteger, nullable=False),
    sa.Column("details", sa.Text, nullable=False),
    sa.Column(
        "revision",
        sa.BigInteger().with_variant(sa.Integer, "sqlite"),  # which makes it SQLite's row id
        primary_key=True,
        autoincrement=False,
    ),
)

# Subjects are indexed within each run of 4,096 revisions. So a batch writes a few pages, and not
# one for each subject; and erasing one looks into each run.
RUN_BITS = 12
sa.Index("nearkin_log_subjects", sa.text(f"(revision >> {RUN_BITS})"), changes.c.subject)
_IS_ERASURE = sa.text("kind = 'erase'")
sa.Index(
    "nearkin_log_erasures",
    changes.c.revision,
    sqlite_where=_IS_ERASURE,
    postgresql_where=_IS_ERASURE,
)

# Digests of recent requests, so that a retry is not applied twice.
requests = sa.Table(
    "nearkin_requests",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("time", sa.BigInteger, nullable=False, index=True),
)

VERSION_TABLE = "nearkin_format"
_MIGRATION_LOCK = 0x6E6561726B696E  # "nearkin"


def lock(connection: sa.Connection) -> None:
    """Keep other servers from setting up the store until this transaction ends."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))


def stored_format(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.scalar(sa.select(sa.table(VERSION_TABLE, sa.column("version_num"))))


def migrate(connection: sa.Connection) -> None:
    """Create the tables, or bring them to today's format. Call `lock` first."""
    stored = stored_format(connection)
    if stored == FORMAT:
        return
    if stored and int(stored) > int(FORMAT):
        raise Unsupported(
            f"the store has format {stored}, and this Nearkin reads up to format {FORMAT}; "
            "upgrade Nearkin",
            reason="NEWER_FORMAT",
        )
    from alembic import command  # slow to import, and seldom needed
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    scripts = str(Path(__file__).with_name("migrations"))
    config.set_main_option("script_location", scripts.replace("%", "%%"))
    command.upgrade(config, "head")


def snapshot(connection: sa.Connection) -> None:
    """Let all reads of this transaction see the store as it is now."""
    sqlite = connection.dialect.name == "sqlite"
    connection.exec_driver_sql(
        "BEGIN" if sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
    )
