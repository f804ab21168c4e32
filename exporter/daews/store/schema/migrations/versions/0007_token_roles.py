"""One name can have a token for each role, and Kafka's offsets are stored beside the journal."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    # SQLite cannot change a primary key, so the table is made anew.
    rows = op.get_bind().execute(sa.text("SELECT * FROM daews_tokens")).mappings().all()
    op.drop_table("daews_tokens")
    tokens = op.create_table(
        "daews_tokens",
        sa.Column("name", sa.String(100), primary_key=True),
        sa.Column("role", sa.String(20), primary_key=True),
        sa.Column("digest", sa.String(64), nullable=False, unique=True),
        sa.Column("created_at", sa.BigInteger, nullable=False),
    )
    op.bulk_insert(tokens, [dict(row) for row in rows])
    op.create_table(
        "daews_kafka_partitions",
        sa.Column("model", sa.String(100), primary_key=True),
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
