"""Run by Alembic, on the connection that `store.migrate` gives it."""

from alembic import context

from crawltune.tuning.store import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
with context.begin_transaction():
    context.run_migrations()
