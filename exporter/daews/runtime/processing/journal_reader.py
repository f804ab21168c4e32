"""Keeps track of the entries that wait in a journal, and takes out the rows of closing windows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import polars as pl

from daews.arrays import Ints
from daews.ingest.batch import TIME
from daews.store.checkpoints import Commit
from daews.store.database import Store
from daews.store.journal import log
from daews.store.journal.entries import JournalEntry
from daews.store.journal.scored_ids import ScoredIds
from daews.windows.grid import WINDOW
from daews.windows.schedules.position import DueWindows

# An entry of one row is mostly Arrow's schema, so small entries are merged while they wait.
_SMALL_BYTES = 128 * 1024
_MERGE_AT = 200
_PAGE_BYTES = 7 * 1024 * 1024  # about what a monitor takes at a time; smaller pages cost more CPU
_PAGE_ENTRIES = 500


class _WaitingEntry(NamedTuple):
    rows: int
    earliest: int
    latest: int
    size: int
    arrived_at: int

    @property
    def may_merge(self) -> bool:
        """An entry without rows is a flush, which no row may pass."""
        return bool(self.rows) and self.size < _SMALL_BYTES


class JournalReader:
    """Changes go into a `Commit`. If that is not stored, the reader must be thrown away."""

    def __init__(self, store: Store, model: str, backfill: Callable[[pl.DataFrame], None]) -> None:
        """`backfill` is given the rows that leave the journal without being scored."""
        self._store, self._model, self._backfill = store, model, backfill
        self._waiting: dict[int, _WaitingEntry] = {}  # in journal order
        self._small_since_merge = 0
        self._scored_ids = ScoredIds(store, model)

    def add(self, number: int, times: Ints, size: int, arrived_at: int) -> None:
        earliest, latest = (int(times.min()), int(times.max())) if len(times) else (0, 0)
        self._waiting[number] = _WaitingEntry(len(times), earliest, latest, size, arrived_at)
        self._small_since_merge += size < _SMALL_BYTES

    def drop(self, numbers: Iterable[int], commit: Commit) -> None:
        for number in numbers:
            commit.removed.append(number)
            commit.freed_bytes += self._waiting.pop(number).size

    def take_for_backfill(self, numbers: Sequence[int], commit: Commit) -> None:
        """Takes out entries of which no row will be scored."""
        for _, batch in self._read([number for number in numbers if self._waiting[number].rows]):
            self._backfill(batch)
        self.drop(numbers, commit)

    def take(self, due: DueWindows, commit: Commit) -> Iterator[pl.DataFrame]:
        """The rows of the closing windows, in arrival order. Later rows stay in the journal."""
        touched: dict[int, int] = {}  # by entry, the number of rows ahead of it in the journal
        rows_before = 0
        for number, entry in self._waiting.items():
            if entry.rows and due.touches(entry.earliest, rows_before):
                touched[number] = rows_before
            rows_before += entry.rows
        count = len(due.windows)
        is_timed = due.rows_each is None
        for numbers, batch in self._read(list(touched)):
            positions = due.place(batch[TIME].to_numpy(), touched[numbers[0]])
            later, inside = positions >= count, (positions >= 0) & (positions < count)
            self._replace(numbers, batch.filter(later), commit)
            if (too_late := positions < 0).any():
                self._backfill(batch.filter(too_late))
            placed = batch.with_columns(pl.Series(WINDOW, positions, pl.Int64))
            placed = placed if inside.all() else placed.filter(inside)
            if is_timed and (repeated := self._scored_ids.repeats(placed, int(due.windows.starts[0]))).any():
                placed = placed.filter(~repeated)
                commit.duplicates += int(repeated.sum())
            if len(placed):
                yield placed
        if is_timed:
            self._scored_ids.save(int(due.windows.ends[-1]), due.oldest, commit)
        used_up = [number for number in touched if number in self._waiting and number not in commit.rewritten]
        self.drop(used_up, commit)

    def peek(self, start: int, end: int, about_rows: int | None = None) -> Iterator[pl.DataFrame]:
        """The waiting rows of a span of time, which stay in the journal.

        With `about_rows`, it reads only so many evenly spaced entries as hold about that many rows.
        """
        numbers = [
            number
            for number, entry in self._waiting.items()
            if entry.rows and entry.latest >= start and entry.earliest < end
        ]
        if about_rows:
            numbers = numbers[:: 1 + sum(self._waiting[number].rows for number in numbers) // about_rows]
        for _, batch in self._read(numbers):
            if len(rows := batch.filter(pl.col(TIME).is_between(start, end, closed="left"))):
                yield rows

    def merge_small(self, commit: Commit) -> None:
        """Joins neighbouring small entries, once enough of them have gathered."""
        if self._small_since_merge < _MERGE_AT:
            return
        runs = groupby(self._waiting, key=lambda number: self._waiting[number].may_merge)
        for run in [list(numbers) for is_small, numbers in runs if is_small]:
            if len(run) > 1:
                for numbers, batch in self._read(run):
                    self._replace(numbers, batch, commit)
        self._small_since_merge = 0

    def _replace(self, numbers: Sequence[int], batch: pl.DataFrame, commit: Commit) -> None:
        """Puts `batch` in the place of these entries, under the first one's number."""
        if batch.is_empty():
            self.drop(numbers, commit)
            return
        first, old = numbers[0], self._waiting[numbers[0]]
        entry = commit.rewritten[first] = JournalEntry.of(batch, old.arrived_at)
        self.drop(numbers[1:], commit)
        commit.removed.append(first)
        commit.freed_bytes += old.size - entry.size
        self.add(first, batch[TIME].to_numpy(), entry.size, entry.arrived_at)

    def _read(self, numbers: Sequence[int]) -> Iterator[tuple[list[int], pl.DataFrame]]:
        for page in self._pages(numbers):
            yield from _joined(log.batches(self._store, self._model, page))

    def _pages(self, numbers: Sequence[int]) -> list[list[int]]:
        pages: list[list[int]] = []
        used = 0
        for number in numbers:
            size = self._waiting[number].size
            used += size
            if not pages or used > _PAGE_BYTES or len(pages[-1]) == _PAGE_ENTRIES:
                pages.append([])
                used = size
            pages[-1].append(number)
        return pages


def _joined(found: dict[int, pl.DataFrame]) -> list[tuple[list[int], pl.DataFrame]]:
    """Joins neighbouring entries, unless a change of config gave them different columns."""
    runs = (dict(run) for _, run in groupby(found.items(), lambda item: (item[1].columns, item[1].dtypes)))
    return [(list(run), pl.concat(run.values(), rechunk=True)) for run in runs]
