"""Works out how new entries, and the ageing of old ones, change one model's or layer's stored history."""

import numpy as np
import sqlalchemy as sa

from daews.config.schema import Model
from daews.history.layout import HistoryLayout
from daews.history.table import HistoryTable
from daews.history.thinning import MAX_BYTES, Thinning
from daews.store.database import Store
from daews.store.history.encoding import EntryKey, StoredEntry, decode_entries, dump_layout, encode_entries
from daews.store.history.rows import HistoryChanges, as_tables, read_layouts, select_entries
from daews.store.schema.history_tables import history
from daews.windows.cohorts import ALL

_ENTRIES_AT_ONCE = 2000  # old ones that a commit rewrites, besides as many as it adds


class HistoryWriter:
    """It only reads the store, outside any transaction. That is safe, because the commit that stores its
    changes fails if another process has moved the model on. After that it must be thrown away.
    """

    def __init__(self, store: Store, model: Model) -> None:
        self._store, self._model = store, model
        self._changes = HistoryChanges()
        self._cohorts = 1
        self._thinning: Thinning | None = None
        with store.reading() as connection:
            self._layouts = read_layouts(connection, model.name)
            of_model = history.c.model == model.name
            newest = sa.select(sa.func.max(history.c.ends_at)).where(
                of_model, history.c.cohort == ALL.encode()
            )
            self._newest: int = connection.scalar(newest) or 0
            self._entries: int = connection.scalar(sa.select(sa.func.count()).where(of_model)) or 0

    def add(self, table: HistoryTable, now: int) -> None:
        """Merges in the entries of windows that have closed, or of rows that came after theirs had."""
        if not len(table):
            return
        # Age is by event time, so a replayed past thins as the present does. No clock can run ahead of `now`.
        self._newest = max(self._newest, min(int(table.ends.max()), now))
        self._cohorts = max(self._cohorts, len(table.cohort_names))
        self._thinning = Thinning.of(self._model, table.layout, self._cohorts)
        self._merge_in(table, self._thinning)

    def take_changes(self) -> HistoryChanges:
        """Thins the history if anything was added, and gives all changes since the last call."""
        if self._thinning and self._changes.added:
            self._thin(self._thinning)
            self._hide_sensitive_values(self._thinning)
            self._keep_within_size(self._thinning)
        changes, self._changes = self._changes, HistoryChanges()
        self._entries += len(changes.added) - len(changes.removed)
        return changes

    def _merge_in(self, table: HistoryTable, thinning: Thinning) -> None:
        table = table.hiding(self._model.hidden)
        digest = self._digest_of(table.layout)
        resolutions, numbers = thinning.place(table.ends, self._newest)
        for resolution in np.unique(resolutions[resolutions > 0]).tolist():
            new, buckets = table[resolutions == resolution], numbers[resolutions == resolution]
            known = self._take_known(_keys(new, resolution, buckets.tolist(), digest), resolution)
            both = HistoryTable.joined([new, decode_entries(table.layout, known)])
            merged = both.merged(thinning.buckets(both.ends, resolution))
            keys = _keys(merged, resolution, thinning.buckets(merged.ends, resolution).tolist(), digest)
            stored = zip(
                keys, merged.starts.tolist(), merged.ends.tolist(), encode_entries(merged), strict=True
            )
            self._changes.added |= {
                key: StoredEntry(*key, start, end, content) for key, start, end, content in stored
            }

    def _digest_of(self, layout: HistoryLayout) -> str:
        digest, body = dump_layout(layout)
        if digest not in self._layouts:
            self._layouts[digest], self._changes.added_layouts[digest] = layout, body
        return digest

    def _take_known(self, keys: list[EntryKey], resolution: int) -> list[StoredEntry]:
        """Takes out the entries that have these keys, whether they are stored yet or not."""
        wanted, added = set(keys), self._changes.added
        known = [added.pop(key) for key in wanted & added.keys()]
        if buckets := {bucket for _, _, bucket, _ in wanted - {entry.key for entry in known}}:
            stored = self._read(history.c.resolution == resolution, history.c.bucket.in_(buckets))
            known += self._take_out([entry for entry in stored if entry.key in wanted])
        return known

    def _thin(self, thinning: Thinning) -> None:
        """Moves the entries that have outlived their resolution to a coarser one."""
        oldest = thinning.oldest_buckets(self._newest)
        limit = _ENTRIES_AT_ONCE + len(self._changes.added)
        for resolution, bucket in oldest.items():
            aged = self._read(history.c.resolution == resolution, history.c.bucket < bucket, limit=limit)
            self._rewrite(aged, thinning)
        # These are from before `window` was made longer.
        self._rewrite(self._read(history.c.resolution < min(oldest), limit=limit), thinning)

    def _hide_sensitive_values(self, thinning: Thinning) -> None:
        """Rewrites the entries from before a column was marked as sensitive."""
        for digest, layout in list(self._layouts.items()):
            if layout != layout.hiding(self._model.hidden):
                entries = self._read(history.c.layout == digest, limit=_ENTRIES_AT_ONCE)
                self._rewrite(entries, thinning)
                if len(entries) < _ENTRIES_AT_ONCE:
                    del self._layouts[digest]
                    self._changes.removed_layouts.append(digest)

    def _keep_within_size(self, thinning: Thinning) -> None:
        """Thinning allows for today's cohorts. If many more have come and gone, the oldest entries go."""
        entries = self._entries + len(self._changes.added) - len(self._changes.removed)
        excess = min(entries - MAX_BYTES // thinning.entry_bytes, _ENTRIES_AT_ONCE + len(self._changes.added))
        if excess > 0:
            self._take_out(self._read(history.c.cohort != ALL.encode(), limit=excess))

    def _rewrite(self, entries: list[StoredEntry], thinning: Thinning) -> None:
        entries = self._take_out(entries)
        for first in range(0, len(entries), _ENTRIES_AT_ONCE):
            for table in list(as_tables(entries[first : first + _ENTRIES_AT_ONCE], self._layouts)):
                self._merge_in(table, thinning)

    def _take_out(self, stored: list[StoredEntry]) -> list[StoredEntry]:
        """Removes stored entries, and gives those that had not been removed before."""
        taken = [entry for entry in stored if entry.key not in self._changes.removed]
        self._changes.removed.update(entry.key for entry in taken)
        return taken

    def _read(self, *conditions: sa.ColumnElement[bool], limit: int | None = None) -> list[StoredEntry]:
        """Gives the oldest first."""
        query = select_entries(self._model.name, *conditions).limit(limit)
        with self._store.reading() as connection:
            rows = connection.execute(query.order_by(history.c.resolution.desc(), history.c.bucket))
            return [StoredEntry(*row) for row in rows]


def _keys(table: HistoryTable, resolution: int, buckets: list[int], layout: str) -> list[EntryKey]:
    names = [name.encode() for name in table.cohort_names]
    cells = zip(table.cohorts.tolist(), buckets, strict=True)
    return [(names[cohort], resolution, bucket, layout) for cohort, bucket in cells]
