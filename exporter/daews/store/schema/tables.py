"""The store's tables. A change here needs a revision in migrations/versions. Times are in microseconds."""

import zlib
from typing import Any

import sqlalchemy as sa

REVISION = "0007"

metadata = sa.MetaData()


def _model_key() -> sa.Column[str]:
    return sa.Column("model", sa.String(100), primary_key=True)


def _count(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, nullable=False, default=0)


def _checksum(statement: Any) -> int:
    return zlib.crc32(statement.get_current_parameters()["content"])


identity = sa.Table("daews_store", metadata, sa.Column("id", sa.String(32), primary_key=True))

# Every writer locks the model's row, so its journal is numbered in commit order and without gaps.
models = sa.Table(
    "daews_models",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("name", sa.String(100), nullable=False, unique=True),
    _count("appends"),
    _count("last_entry"),
    _count("journal_bytes"),
    _count("accepted"),
    _count("duplicates"),
    _count("future"),
    _count("orphan_requests"),
    _count("orphan_responses"),
    _count("lost_answers"),
    sa.Column("rejected", sa.JSON, nullable=False, default={}),
    sa.Column("first_row_at", sa.BigInteger),
    _count("version"),  # Rises with each commit. A window processor names the version that it built on.
    _count("published"),  # The version of the newest snapshot.
    _count("late"),
    _count("corrupt"),
    sa.Column("closed_until", sa.BigInteger),
    sa.Column("last_close_at", sa.BigInteger),
    sa.Column("healthy", sa.Boolean, nullable=False, default=True),
)

journal = sa.Table(
    "daews_journal",
    metadata,
    _model_key(),
    sa.Column("number", sa.BigInteger, primary_key=True),
    sa.Column("arrived_at", sa.BigInteger, nullable=False),
    _count("future"),
    _count("size"),
    sa.Column("times", sa.LargeBinary, nullable=False),  # Kept apart, so that planning reads no rows.
    sa.Column("batch", sa.LargeBinary, nullable=False),
)

# The idempotency keys of recent batches.
batch_keys = sa.Table(
    "daews_batch_keys",
    metadata,
    _model_key(),
    sa.Column("key", sa.LargeBinary, primary_key=True),
    sa.Column("digest", sa.LargeBinary),
    sa.Column("arrived_at", sa.BigInteger, nullable=False, index=True),
    sqlite_with_rowid=False,
)

# KServe's requests and responses, until they are paired.
pairs = sa.Table(
    "daews_pairs",
    metadata,
    _model_key(),
    sa.Column("key", sa.LargeBinary, primary_key=True),
    _count("stage"),
    _count("arrived_at"),  # The arrival of the first half.
    _count("cells"),
    sa.Column("batch", sa.String(32)),
    sa.Column("request", sa.LargeBinary),
    sa.Column("response", sa.LargeBinary),
    sa.Index("ix_daews_pairs_stage", "model", "stage", "arrived_at"),
)

# How far each Kafka partition has been read into the journal.
kafka_partitions = sa.Table(
    "daews_kafka_partitions",
    metadata,
    _model_key(),
    sa.Column("topic", sa.String(249), primary_key=True),
    sa.Column("topic_id", sa.String(32), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("next_offset", sa.BigInteger, nullable=False),
    sa.Column("end_offset", sa.BigInteger, nullable=False),
    sa.Column("found_at", sa.BigInteger, nullable=False),
    sa.Column("checked_at", sa.BigInteger, nullable=False),
    sa.Column("caught_up_at", sa.BigInteger),
    sa.Column("read_at", sa.BigInteger),
    sa.Column("reached", sa.BigInteger),
    sa.Column("lost", sa.BigInteger, nullable=False),
    sa.Column("lost_at", sa.BigInteger),
)

# The number of LLM answers that each process holds in memory and has yet to score.
waiting_text = sa.Table(
    "daews_waiting_text",
    metadata,
    _model_key(),
    sa.Column("process", sa.String(32), primary_key=True),
    _count("answers"),
    _count("noted_at"),
)

# A part is one named piece of a model's state, such as its baseline or the position of its schedule.
parts = sa.Table(
    "daews_parts",
    metadata,
    _model_key(),
    sa.Column("name", sa.String(200), primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
    sa.Column("checksum", sa.BigInteger, nullable=False, default=_checksum, onupdate=_checksum),
)

episodes = sa.Table(
    "daews_episodes",
    metadata,
    _model_key(),
    sa.Column("id", sa.String(200), primary_key=True, index=True),
    sa.Column("kind", sa.String(20), nullable=False),
    sa.Column("level", sa.Integer, nullable=False),
    sa.Column("open", sa.Boolean, nullable=False),
    sa.Column("raised_at", sa.BigInteger, nullable=False, index=True),
    sa.Column("written_at", sa.BigInteger, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
)

tokens = sa.Table(
    "daews_tokens",
    metadata,
    sa.Column("name", sa.String(100), primary_key=True),
    sa.Column("role", sa.String(20), primary_key=True),
    sa.Column("digest", sa.String(64), nullable=False, unique=True),
    sa.Column("created_at", sa.BigInteger, nullable=False),
)

sessions = sa.Table(
    "daews_sessions",
    metadata,
    sa.Column("digest", sa.String(64), primary_key=True),
    sa.Column("token", sa.String(64), nullable=False),  # The digest of the token that signed in.
    sa.Column("ends_at", sa.BigInteger, nullable=False),
)
