"""What closed windows held, so that a row that is sent again afterwards is not scored as a late one.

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
    """Like the backlog, it must be thrown away if a step is not committed."""

    def __init__(self, store: Store, model: str) -> None:
        self._store, self._model = store, model
        self._closes: list[tuple[int, int]] | None = None  # the end and the rows of each that is stored
        self._known: Ints | None = None
        self._new: list[Ints] = []

    def repeats(self, batch: pl.DataFrame, closed_until: int) -> Bools:
        """The rows whose id and time an earlier close had. The others are noted for `save`."""
        repeated = np.zeros(len(batch), bool)
        if ID not in batch:
            return repeated
        hashes, named = batch.select(ID, TIME).hash_rows().to_numpy(), batch[ID].is_not_null().to_numpy()
        late = named & (batch[TIME].to_numpy() < closed_until)
        if late.any() and len(known := self._read()):
            repeated[late] = find_sorted(known, hashes[late])[1]
        self._new.append(hashes[named & ~repeated])
        while sum(map(len, self._new[1:])) >= MAX_REMEMBERED:
            del self._new[0]
        return repeated

    def save(self, end: int, oldest: int, step: Commit) -> None:
        """Ends a close. Rows from before `oldest` are too late to be scored, and so need no memory."""
        new, self._new, self._known = self._new, [], None
        closes = self._stored()
        if rows := min(sum(map(len, new)), MAX_REMEMBERED):
            step.parts[_name(end, rows)] = np.concatenate(new)[-rows:].astype("<u8").tobytes()
            closes.append((end, rows))
        held = sum(rows for _, rows in closes)
        while closes and (held > MAX_REMEMBERED or len(closes) > MAX_CLOSES or closes[0][0] <= oldest):
            held -= closes[0][1]
            step.dropped.append(_name(*closes.pop(0)))

    def _stored(self) -> list[tuple[int, int]]:
        if self._closes is None:
            query = sa.select(parts.c.name).where(
                parts.c.model == self._model, parts.c.name.startswith(SCORED_IDS)
            )
            with self._store.reading() as connection:
                names = [name.split("/") for name in connection.scalars(query)]
            self._closes = sorted((int(end), int(rows)) for _, end, rows in names)
        return self._closes

    def _read(self) -> Ints:
        if self._known is None:
            stored = bytearray().join(read_parts(self._store, self._model, SCORED_IDS).values())
            self._known = np.frombuffer(stored, "<u8")
            self._known.sort()
        return self._known


def _name(end: int, rows: int) -> str:
    return f"{SCORED_IDS}{end}/{rows}"
