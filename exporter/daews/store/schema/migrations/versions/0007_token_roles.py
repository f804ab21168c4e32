"""One name can have a token for each role."""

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
