"""The first tables, and the store's random id."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _numbers(names: str, *, nullable: bool = False) -> list[sa.Column[int]]:
    return [sa.Column(name, sa.BigInteger, nullable=nullable) for name in names.split()]


def _blobs(names: str) -> list[sa.Column[bytes]]:
    return [sa.Column(name, sa.LargeBinary, nullable=False) for name in names.split()]


def _model() -> sa.Column[str]:
    return sa.Column("model", sa.String(100), primary_key=True)


def upgrade() -> None:
    identity = op.create_table("daews_store", sa.Column("id", sa.String(32), primary_key=True))
    op.bulk_insert(identity, [{"id": secrets.token_hex(8)}])
    op.create_table(
        "daews_models",
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("name", sa.String(100), nullable=False, unique=True),
        *_numbers(
            "appends last_entry journal_bytes accepted duplicates future version published late corrupt"
        ),
        *_numbers("orphan_requests orphan_responses lost_answers"),
        *_numbers("first_row_at closed_until last_close_at", nullable=True),
        sa.Column("rejected", sa.JSON, nullable=False),
        sa.Column("healthy", sa.Boolean, nullable=False),
    )
    op.create_table(
        "daews_journal",
        _model(),
        sa.Column("number", sa.BigInteger, primary_key=True),
        *_numbers("arrived_at future size"),
        *_blobs("times batch"),
    )
    op.create_table(
        "daews_batch_keys",
        _model(),
        sa.Column("key", sa.LargeBinary, primary_key=True),
        sa.Column("digest", sa.LargeBinary),
        sa.Column("arrived_at", sa.BigInteger, nullable=False, index=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "daews_pairs",
        _model(),
        sa.Column("key", sa.LargeBinary, primary_key=True),
        *_numbers("stage arrived_at cells"),
        sa.Column("batch", sa.String(32)),
        sa.Column("request", sa.LargeBinary),
        sa.Column("response", sa.LargeBinary),
        sa.Index("ix_daews_pairs_stage", "model", "stage", "arrived_at"),
    )
    op.create_table(
        "daews_waiting_text",
        sa.Column("model", sa.String(100), primary_key=True),
        sa.Column("process", sa.String(32), primary_key=True),
        *_numbers("answers noted_at"),
    )
    op.create_table(
        "daews_parts",
        _model(),
        sa.Column("name", sa.String(200), primary_key=True),
        *_blobs("content"),
        *_numbers("checksum"),
    )
    op.create_table(
        "daews_episodes",
        _model(),
        sa.Column("id", sa.String(200), primary_key=True, index=True),
        sa.Column("kind", sa.String(20), nullable=False),
        sa.Column("level", sa.Integer, nullable=False),
        sa.Column("open", sa.Boolean, nullable=False),
        sa.Column("raised_at", sa.BigInteger, nullable=False, index=True),
        *_numbers("written_at"),
        sa.Column("body", sa.Text, nullable=False),
    )
    op.create_table(
        "daews_tokens",
        sa.Column("name", sa.String(100), primary_key=True),
        sa.Column("role", sa.String(20), nullable=False),
        sa.Column("digest", sa.String(64), nullable=False, unique=True),
        *_numbers("created_at"),
    )
