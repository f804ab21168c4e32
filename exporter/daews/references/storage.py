"""The versions of each model's reference, and the sample of recent windows that new ones are made from."""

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
    """Newest first."""
    query = (
        sa.select(references.c.body).where(references.c.model == model).order_by(references.c.version.desc())
    )
    bodies = connection.scalars(query.where(references.c.state.in_(states)) if states else query)
    return [REFERENCE_VERSION.load(ReferenceVersion, body) for body in bodies]


def read_version(connection: sa.Connection, model: str, number: int) -> ReferenceVersion | None:
    body = connection.scalar(sa.select(references.c.body).where(_is(model, number)))
    return REFERENCE_VERSION.load(ReferenceVersion, body) if body else None


def read_packed(connection: sa.Connection, version: ReferenceVersion) -> bytes | None:
    rows: bytes | None = connection.scalar(
        sa.select(references.c.rows).where(_is(version.model, version.version))
    )
    return rows


def read_rows(store: Store, version: ReferenceVersion) -> Reference | None:
    """None for a version that has none yet, or no longer."""
    with store.reading() as connection:
        stored = read_packed(connection, version)
    return Reference(pl.read_ipc_stream(stored), version.timed, []) if stored else None


def add_version(
    connection: sa.Connection, version: ReferenceVersion, rows: bytes | None = None
) -> ReferenceVersion:
    """Gives it the next number. The caller holds the audit log's lock."""
    last = connection.scalar(
        sa.select(sa.func.max(references.c.version)).where(references.c.model == version.model)
    )
    number = (last or 0) + 1
    version = version.model_copy(update={"version": number, "anchor": version.anchor or number})
    row = version.model_dump(include={"model", "version", "state"})
    # As parameters: the cache of statements would keep the rows alive if they were part of one.
    connection.execute(references.insert(), row | {"body": REFERENCE_VERSION.dump(version), "rows": rows})
    return version


def change_version(connection: sa.Connection, version: ReferenceVersion, rows: bytes | None = None) -> None:
    values: dict[str, object] = {"state": version.state, "body": REFERENCE_VERSION.dump(version)}
    if rows or version.state == "withdrawn":
        values["rows"] = rows
    connection.execute(references.update().where(_is(version.model, version.version)), values)


def forget_old_rows(connection: sa.Connection, model: str) -> None:
    """Keeps the rows of the latest retired versions, and of the files that they rest on."""
    active, retired = (
        read_versions(connection, model, ["active"]),
        read_versions(connection, model, ["retired"]),
    )
    needed = {each.anchor for each in active} | {
        each.outcomes_from for each in active + retired[:_RETIRED_WITH_ROWS]
    }
    old = {each.version for each in retired[_RETIRED_WITH_ROWS:]} - needed
    chosen = references.update().where(references.c.model == model, references.c.version.in_(old))
    connection.execute(chosen.values(rows=None))


def sample_parts(rows: pl.DataFrame, kept: int, mark: str) -> dict[str, bytes]:
    """Each window takes the place of the one `kept` before it. `mark` names the config that read the rows."""
    windows = [] if rows.is_empty() else rows.partition_by(WINDOW)
    return {f"{KEPT_ROWS}{each[WINDOW][0] % kept}": mark.encode() + packed(each) for each in windows[-kept:]}


def read_sample(store: Store, name: str, mark: str) -> pl.DataFrame:
    parts = [
        part[len(mark) :]
        for part in read_parts(store, name, KEPT_ROWS).values()
        if part.startswith(mark.encode())
    ]
    if not parts:
        return pl.DataFrame()
    return pl.concat(map(pl.read_ipc_stream, parts), how="diagonal_relaxed").sort(WINDOW, maintain_order=True)


def _is(model: str, number: int) -> sa.ColumnElement[bool]:
    return (references.c.model == model) & (references.c.version == number)
