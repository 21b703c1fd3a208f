"""Alembic's entry point. `schema.migrate` hands it an open transaction."""

from alembic import context

from nearkin_common.changelog.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
