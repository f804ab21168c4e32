"""Alembic's entry point. The store hands over a connection that is already in a transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="daews_revision")
context.run_migrations()
