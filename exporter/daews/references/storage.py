"""Stores reference versions, and the sample of recent windows that new ones are made from."""

import io
from collections.abc import Collection

import polars as pl
import sqlalchemy as sa

from daews.ingest.reference_file import Reference
from daews.references.versions import ReferenceVersion, VersionState
from daews.store.checkpoints import KEPT_ROWS, read_parts
from daews.store.database import Store
from daews.store.schema.documents import REFERENCE_VERSION
from daews.store.schema.review_tables import references
from daews.windows.grid import WINDOW

PENDING: tuple[VersionState, ...] = ("gathering", "proposed")
_RETIRED_WITH_ROWS = 10


def packed(rows: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    rows.rechunk().write_ipc_stream(buffer, compression="zstd")
    return buffer.getvalue()


def read_versions(
    connection: sa.Connection, model: str, states: Collection[VersionState] = ()
) -> list[ReferenceVersion]:
    """Gives a model's versions in any of these states, or in all, newest first."""
    query = (
        sa.select(references.c.body).where(references.c.model == model).order_by(references.c.version.desc())
    )
    bodies = connection.scalars(query.where(references.c.state.in_(states)) if states else query)
    return [REFERENCE_VERSION.load(ReferenceVersion, body) for body in bodies]


def read_version(connection: sa.Connection, model: str, number: int) -> ReferenceVersion | None:
    body = connection.scalar(sa.select(references.c.body).where(_is_version(model, number)))
    return REFERENCE_VERSION.load(ReferenceVersion, body) if body else None


def read_packed(connection: sa.Connection, version: ReferenceVersion) -> bytes | None:
    rows: bytes | None = connection.scalar(
        sa.select(references.c.rows).where(_is_version(version.model, version.version))
    )
    return rows


def read_rows(store: Store, version: ReferenceVersion) -> Reference | None:
    """Gives None for a version that has no rows yet, or no longer has them."""
    with store.reading() as connection:
        stored = read_packed(connection, version)
    return Reference(pl.read_ipc_stream(stored), version.timed, []) if stored else None


def add_version(
    connection: sa.Connection, version: ReferenceVersion, rows: bytes | None = None
) -> ReferenceVersion:
    """Stores a version under the next number. The caller holds the audit log's lock."""
    last = connection.scalar(
        sa.select(sa.func.max(references.c.version)).where(references.c.model == version.model)
    )
    number = (last or 0) + 1
    version = version.model_copy(update={"version": number, "anchor": version.anchor or number})
    row = version.model_dump(include={"model", "version", "state"})
    # The rows go as parameters. As part of the statement, SQLAlchemy's cache would keep them in memory.
    connection.execute(references.insert(), row | {"body": REFERENCE_VERSION.dump(version), "rows": rows})
    return version


def change_version(connection: sa.Connection, version: ReferenceVersion, rows: bytes | None = None) -> None:
    values: dict[str, object] = {"state": version.state, "body": REFERENCE_VERSION.dump(version)}
    if rows or version.state == "withdrawn":
        values["rows"] = rows
    connection.execute(references.update().where(_is_version(version.model, version.version)), values)


def forget_old_rows(connection: sa.Connection, model: str) -> None:
    """Keeps the rows of the latest retired versions, and of the files that they rest on."""
    active = read_versions(connection, model, ["active"])
    retired = read_versions(connection, model, ["retired"])
    recent, older = retired[:_RETIRED_WITH_ROWS], retired[_RETIRED_WITH_ROWS:]
    needed = {version.anchor for version in active} | {version.outcomes_from for version in active + recent}
    old = {version.version for version in older} - needed
    chosen = references.update().where(references.c.model == model, references.c.version.in_(old))
    connection.execute(chosen.values(rows=None))


def sample_parts(rows: pl.DataFrame, kept: int, reading: str) -> dict[str, bytes]:
    """Gives one part for each window, which replaces that of `kept` windows earlier.

    A part starts with `reading`, the hash of the settings that its rows were read with.
    """
    windows = [] if rows.is_empty() else rows.partition_by(WINDOW)
    return {
        f"{KEPT_ROWS}{window[WINDOW][0] % kept}": reading.encode() + packed(window)
        for window in windows[-kept:]
    }


def read_sample(store: Store, name: str, reading: str) -> pl.DataFrame:
    """Gives the sampled rows that were read with these settings, in the order of their windows."""
    parts = [
        part[len(reading) :]
        for part in read_parts(store, name, KEPT_ROWS).values()
        if part.startswith(reading.encode())
    ]
    if not parts:
        return pl.DataFrame()
    return pl.concat(map(pl.read_ipc_stream, parts), how="diagonal_relaxed").sort(WINDOW, maintain_order=True)


def _is_version(model: str, number: int) -> sa.ColumnElement[bool]:
    return (references.c.model == model) & (references.c.version == number)
