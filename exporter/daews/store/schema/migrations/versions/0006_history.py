"""The history of windows."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "daews_history",
        sa.Column("model", sa.String(100), primary_key=True),
        sa.Column("cohort", sa.LargeBinary, primary_key=True),
        sa.Column("resolution", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("bucket", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("layout", sa.String(16), primary_key=True),
        sa.Column("starts_at", sa.BigInteger, nullable=False),
        sa.Column("ends_at", sa.BigInteger, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_index("ix_daews_history_bucket", "daews_history", ["model", "resolution", "bucket"])
    op.create_table(
        "daews_history_layouts",
        sa.Column("model", sa.String(100), primary_key=True),
        sa.Column("digest", sa.String(16), primary_key=True),
        sa.Column("body", sa.Text, nullable=False),
    )
