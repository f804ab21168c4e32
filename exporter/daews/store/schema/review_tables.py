"""The tables of the audit log, warnings' versions, actions, pauses and references.

Times are in microseconds.
"""

import sqlalchemy as sa

from daews.store.schema.tables import metadata

audit = sa.Table(
    "daews_audit",
    metadata,
    sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("at", sa.String(40), nullable=False),
    sa.Column("actor", sa.String(200), nullable=False),
    sa.Column("role", sa.String(20), nullable=False),
    sa.Column("event", sa.String(50), nullable=False),
    sa.Column("model", sa.String(100), nullable=False),
    sa.Column("subject", sa.String(200), nullable=False, index=True),
    sa.Column("detail", sa.Text, nullable=False),
    sa.Column("previous", sa.String(64), nullable=False),
    sa.Column("hash", sa.String(64), nullable=False),
)

# One row. Every writer of the log locks it, so entries are numbered in commit order and without gaps.
audit_head = sa.Table(
    "daews_audit_head",
    metadata,
    sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("hash", sa.String(64), nullable=False),
)

# The evidence stays out of the log, which holds its hash, so that retention can remove it.
episode_versions = sa.Table(
    "daews_episode_versions",
    metadata,
    sa.Column("entry", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("id", sa.String(200), nullable=False, index=True),
    sa.Column("body", sa.Text, nullable=False),
)

actions = sa.Table(
    "daews_actions",
    metadata,
    sa.Column("id", sa.String(40), primary_key=True),
    sa.Column("model", sa.String(100), nullable=False),
    sa.Column("warning", sa.String(200), nullable=False, index=True),
    sa.Column("entry", sa.BigInteger, nullable=False),
    sa.Column("live", sa.Boolean, nullable=False, index=True),
    sa.Column("body", sa.Text, nullable=False),
)

performance = sa.Table(
    "daews_performance",
    metadata,
    sa.Column("model", sa.String(100), primary_key=True),
    sa.Column("window_end", sa.BigInteger, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)

pauses = sa.Table(
    "daews_pauses",
    metadata,
    sa.Column("model", sa.String(100), primary_key=True),
    sa.Column("entry", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("body", sa.Text, nullable=False),
)

references = sa.Table(
    "daews_references",
    metadata,
    sa.Column("model", sa.String(100), primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("state", sa.String(20), nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("rows", sa.LargeBinary),
)
