"""Format 1: the owner, the changes and the recent requests."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "nearkin_owner",
        sa.Column("model_id", sa.Text, primary_key=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "nearkin_changes",
        sa.Column("user_id", sa.Text, primary_key=True),
        sa.Column("item_id", sa.Text, primary_key=True),
        sa.Column("value", sa.Double),
        sa.Column("time", sa.BigInteger, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False, index=True),
    )
    op.create_table(
        "nearkin_requests",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("time", sa.BigInteger, nullable=False, index=True),
    )
