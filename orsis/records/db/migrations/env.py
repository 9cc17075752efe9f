"""Alembic's entry point. `orsis.records.db.database` supplies the connection and owns the transaction."""

from alembic import context

from orsis.records.db.schema import metadata

if context.is_offline_mode():
    context.configure(dialect_name=context.config.attributes["dialect"], literal_binds=True)
else:
    context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
