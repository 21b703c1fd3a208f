"""Format 2: a log of every change, in place of the latest change to each thing."""

import secrets
import time
import uuid
from typing import Any

import sqlalchemy as sa
from alembic import op

from nearkin_common.changelog.change import keyed_hash
from nearkin_common.ids import plain_id

revision = "2"
down_revision = "1"

# Format 1 gave no time to forgetting or taking back, so they act on all that is older than now.
_COPY = """
INSERT INTO nearkin_log (kind, subject, item, value, time, details, revision)
SELECT
    CASE WHEN user_id = '' THEN 'hide' WHEN item_id = '' THEN 'erase'
        WHEN value IS NULL THEN 'unrate' ELSE 'rate' END,
    user_id, item_id, value,
    CASE WHEN user_id = '' OR value IS NULL THEN :now ELSE time END, '',
    row_number() OVER (ORDER BY revision, item_id)
FROM nearkin_changes
"""
_MAY_BE_RESPELLED = """
SELECT revision, subject, item FROM nearkin_log
WHERE subject || item LIKE '%.0%' OR subject || item LIKE '%e+%'
    OR subject || item LIKE '%E-%' OR subject || item LIKE '% %' OR subject || item LIKE '%''%'
    OR subject || item LIKE '%="%'
"""
_RESPELL = "UPDATE nearkin_log SET subject = :subject, item = :item WHERE revision = :n"
_ERASE = """
DELETE FROM nearkin_log WHERE revision IN (
    SELECT earlier.revision FROM nearkin_log earlier JOIN nearkin_log erasure USING (subject)
    WHERE erasure.kind = 'erase' AND earlier.revision < erasure.revision
)
"""


def upgrade() -> None:
    for name in "store_id", "hash_key", "moved_to":
        op.add_column("nearkin_owner", sa.Column(name, sa.Text))
    row_id = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "nearkin_log",
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
        sa.Column("item", sa.Text, nullable=False),
        sa.Column("value", sa.Double),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("details", sa.Text, nullable=False),
        sa.Column("revision", row_id, primary_key=True, autoincrement=False),
    )
    connection, key = op.get_bind(), secrets.token_bytes(32)
    if connection.dialect.name == "postgresql":  # its statistics would keep samples of ids
        op.execute("ALTER TABLE nearkin_log ALTER subject SET STATISTICS 0")
        op.execute("ALTER TABLE nearkin_log ALTER item SET STATISTICS 0")

    def run(statement: str, **values: object) -> Any:
        return connection.execute(sa.text(statement), values)

    copied = run(_COPY, now=int(time.time())).rowcount
    # An id such as 17850.0 is 17850 from now on. It must be respelled before it is hashed.
    rows = run(_MAY_BE_RESPELLED).all()
    if respelled := [{"n": n, "subject": plain_id(s), "item": plain_id(i)} for n, s, i in rows]:
        connection.execute(sa.text(_RESPELL), respelled)
        run(_ERASE)
    run("CREATE INDEX nearkin_log_subjects ON nearkin_log ((revision >> 12), subject)")
    run("CREATE INDEX nearkin_log_erasures ON nearkin_log (revision) WHERE kind = 'erase'")
    op.drop_table("nearkin_changes")
    for number, user_id in run(
        "SELECT revision, subject FROM nearkin_log WHERE kind = 'erase'"
    ).all():
        hashed = keyed_hash(key, user_id)
        run("UPDATE nearkin_log SET subject = :hashed WHERE revision = :n", hashed=hashed, n=number)
    run("UPDATE nearkin_owner SET revision = :n WHERE revision < :n", n=copied)
    run(
        "UPDATE nearkin_owner SET store_id = :id, hash_key = :key",
        id=uuid.uuid4().hex,
        key=key.hex(),
    )
