"""Alembic revisions, which the store applies when it opens."""
