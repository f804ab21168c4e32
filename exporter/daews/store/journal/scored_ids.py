"""Remembers the rows of closed windows, so that a row that is sent again is not scored as a late one.

Each close stores 8 bytes for each row with an id. They are read only by a close that has late rows.
"""

import numpy as np
import polars as pl
import sqlalchemy as sa

from daews.arrays import Bools, Ints, find_sorted
from daews.ingest.batch import ID, TIME
from daews.store.checkpoints import SCORED_IDS, Commit, read_parts
from daews.store.database import Store
from daews.store.schema.tables import parts

MAX_REMEMBERED = 1_000_000  # rows of one model
MAX_CLOSES = 3000


class ScoredIds:
    """One model's hashes of scored rows. Discard this object if a commit that it added to fails."""

    def __init__(self, store: Store, model: str) -> None:
        self._store = store
        self._model = model
        self._closes: list[tuple[int, int]] | None = None  # the end and the rows of each that is stored
        self._known: Ints | None = None
        self._new: list[Ints] = []

    def repeats(self, batch: pl.DataFrame, closed_until: int) -> Bools:
        """Marks the rows whose id and time an earlier close had, and keeps the others for `save`."""
        repeated = np.zeros(len(batch), bool)
        if ID not in batch:
            return repeated
        hashes = batch.select(ID, TIME).hash_rows().to_numpy()
        has_id = batch[ID].is_not_null().to_numpy()
        late = has_id & (batch[TIME].to_numpy() < closed_until)
        if late.any() and len(self._stored_hashes()):
            _, found = find_sorted(self._stored_hashes(), hashes[late])
            repeated[late] = found
        self._new.append(hashes[has_id & ~repeated])
        while sum(map(len, self._new[1:])) >= MAX_REMEMBERED:
            del self._new[0]
        return repeated

    def save(self, end: int, oldest: int, commit: Commit) -> None:
        """Adds a close's hashes to a commit, and drops those too old to be scored, from before `oldest`."""
        new = self._new
        self._new = []
        self._known = None
        closes = self._stored_closes()
        rows = min(sum(map(len, new)), MAX_REMEMBERED)
        if rows:
            commit.parts[_part_name(end, rows)] = np.concatenate(new)[-rows:].astype("<u8").tobytes()
            closes.append((end, rows))
        remembered = sum(rows for _, rows in closes)
        while closes and (remembered > MAX_REMEMBERED or len(closes) > MAX_CLOSES or closes[0][0] <= oldest):
            dropped_end, dropped_rows = closes.pop(0)
            remembered -= dropped_rows
            commit.dropped.append(_part_name(dropped_end, dropped_rows))

    def _stored_closes(self) -> list[tuple[int, int]]:
        if self._closes is None:
            query = sa.select(parts.c.name).where(
                parts.c.model == self._model, parts.c.name.startswith(SCORED_IDS)
            )
            with self._store.reading() as connection:
                names = [name.split("/") for name in connection.scalars(query)]
            self._closes = sorted((int(end), int(rows)) for _, end, rows in names)
        return self._closes

    def _stored_hashes(self) -> Ints:
        if self._known is None:
            stored = bytearray().join(read_parts(self._store, self._model, SCORED_IDS).values())
            self._known = np.frombuffer(stored, "<u8")
            self._known.sort()
        return self._known


def _part_name(end: int, rows: int) -> str:
    return f"{SCORED_IDS}{end}/{rows}"
