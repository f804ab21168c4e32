"""The SQL tables, and the Alembic revisions that upgrade them."""
