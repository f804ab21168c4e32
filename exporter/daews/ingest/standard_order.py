"""The order that a replay gives to rows with the same time. It looks random, but follows from their values.

A table in a warehouse or in Spark has no order but that of its times. Yet the check for flat lines compares
neighbouring rows, and the fit draws rows by position. Without this order, two exports could differ in alerts.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from daews.ingest.batch import TIME

_MOST_HELD_BYTES = 32 << 20  # More rows of one instant than this are ordered in pieces.


def in_standard_order(rows: pl.DataFrame, hashes: pl.Series | None = None) -> pl.DataFrame:
    """Sorts by time too. `hashes` are those of the batch's rows, if `rows` were derived from them."""
    times = rows[TIME].to_numpy()
    by_time = np.argsort(times)
    if len(instants := _instants(times[by_time])) and instants[-1] + 1 < len(times):
        draws = (rows.hash_rows() if hashes is None else hashes).to_numpy()
        by_time = by_time[_order(instants, draws[by_time])]
    return rows[by_time]


def with_standard_ties(rows: pl.DataFrame) -> pl.DataFrame:
    """Only moves rows among their neighbours with the same time, so one that came late stays late."""
    instants = _instants(rows[TIME].to_numpy())
    if not len(instants) or instants[-1] + 1 == len(instants):
        return rows
    return rows[_order(instants, rows.hash_rows().to_numpy())]


def stream_with_standard_ties(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Does that to a stream. The last instant of a batch waits for the next, where it may go on."""
    held = pl.DataFrame()
    for batch in batches:
        rows = pl.concat([held, batch])
        times = rows[TIME].to_numpy()
        end = int(np.flatnonzero(times != times[-1]).max(initial=-1)) + 1
        if (len(rows) - end) * rows.estimated_size() > _MOST_HELD_BYTES * len(rows):
            end = len(rows)
        if end:
            yield with_standard_ties(rows[:end])
        held = rows[end:]
    if len(held):
        yield with_standard_ties(held)


def _instants(times: np.ndarray) -> np.ndarray:
    """Numbers the runs of equal times."""
    return np.cumsum(np.diff(times, prepend=times[:1]) != 0, dtype=np.uint64)


def _order(instants: np.ndarray, draws: np.ndarray) -> np.ndarray:
    # One key sorts faster than two: the instant, and then as many bits of the draw as fit.
    bits = np.uint64(max(int(instants[-1]).bit_length(), 1))
    keys = instants << (np.uint64(64) - bits) | draws >> bits
    order = np.argsort(keys)
    positions = np.arange(len(keys))
    is_new = np.diff(keys[order], prepend=~keys[order[:1]]) != 0
    if is_new.all():
        return order
    # Equal rows would end up side by side and look like a flat line, so each repeat draws anew.
    repeats = positions - np.maximum.accumulate(positions * is_new)
    again = pl.DataFrame({"draw": draws[order], "repeat": repeats}).hash_rows().to_numpy()
    return order[np.lexsort((np.where(is_new, draws[order], again), instants[order]))]
