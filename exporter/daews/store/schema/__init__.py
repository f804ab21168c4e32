"""The SQL tables, the Alembic revisions that upgrade them, and the schemas of the documents in them."""
