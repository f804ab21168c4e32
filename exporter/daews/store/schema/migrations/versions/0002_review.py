"""The audit log, warnings' versions, actions, and the performance that follow-up compares."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def _key(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, primary_key=True, autoincrement=False)


def _strings(**lengths: int) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.String(length), nullable=False) for name, length in lengths.items()]


def _text(name: str) -> sa.Column[str]:
    return sa.Column(name, sa.Text, nullable=False)


def _indexed(name: str) -> sa.Column[str]:
    return sa.Column(name, sa.String(200), nullable=False, index=True)


def upgrade() -> None:
    op.create_table(
        "daews_audit",
        _key("number"),
        *_strings(at=40, actor=200, role=20, event=50, model=100),
        _indexed("subject"),
        _text("detail"),
        *_strings(previous=64, hash=64),
    )
    head = op.create_table("daews_audit_head", _key("number"), *_strings(hash=64))
    op.bulk_insert(head, [{"number": 0, "hash": "0" * 64}])
    op.create_table("daews_episode_versions", _key("entry"), _indexed("id"), _text("body"))
    op.create_table(
        "daews_actions",
        sa.Column("id", sa.String(40), primary_key=True),
        *_strings(model=100),
        _indexed("warning"),
        sa.Column("entry", sa.BigInteger, nullable=False),
        sa.Column("live", sa.Boolean, nullable=False, index=True),
        _text("body"),
    )
    op.create_table(
        "daews_performance",
        sa.Column("model", sa.String(100), primary_key=True),
        sa.Column("window_end", sa.BigInteger, primary_key=True),
        _text("body"),
    )
    op.create_table(
        "daews_sessions",
        sa.Column("digest", sa.String(64), primary_key=True),
        *_strings(token=64),
        sa.Column("ends_at", sa.BigInteger, nullable=False),
    )
