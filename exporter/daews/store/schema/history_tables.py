"""The tables of the models' and layers' histories. Times and lengths are in microseconds."""

import sqlalchemy as sa

from daews.store.schema.tables import metadata

# An entry is one cohort in one bucket of time. A page reads one cohort, so that leads the key.
history = sa.Table(
    "daews_history",
    metadata,
    sa.Column("model", sa.String(100), primary_key=True),
    sa.Column("cohort", sa.LargeBinary, primary_key=True),  # UTF-8; PostgreSQL's text refuses a NUL.
    sa.Column("resolution", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("bucket", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("layout", sa.String(16), primary_key=True),
    sa.Column("starts_at", sa.BigInteger, nullable=False),
    sa.Column("ends_at", sa.BigInteger, nullable=False),
    sa.Column("content", sa.LargeBinary, nullable=False),
    sa.Index("ix_daews_history_bucket", "model", "resolution", "bucket"),
)

history_layouts = sa.Table(
    "daews_history_layouts",
    metadata,
    sa.Column("model", sa.String(100), primary_key=True),
    sa.Column("digest", sa.String(16), primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)
