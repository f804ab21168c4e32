"""Stores the ONNX files of fine-tuned encoders, by model and hash."""

import sqlalchemy as sa

from daews.store.schema.tables import metadata

files = sa.Table(
    "daews_encoders",
    metadata,
    sa.Column("model", sa.String(100), primary_key=True),
    sa.Column("digest", sa.String(64), primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)


def add(connection: sa.Connection, model: str, digest: str, content: bytes) -> None:
    connection.execute(files.insert().values(model=model, digest=digest, content=content))


def read(connection: sa.Connection, model: str, digest: str) -> bytes | None:
    query = sa.select(files.c.content).where(files.c.model == model, files.c.digest == digest)
    content: bytes | None = connection.scalar(query)
    return content
