"""Keeps a bounded random sample of a stream of rows."""

import numpy as np
import polars as pl

from daews.arrays import Floats, Ints

_DRAW = "daews:draw"


class RowSample:
    """Keeps all rows up to `most_rows`, and beyond that a random choice of runs of `run_length` rows.

    The rows stay in order, and the choice does not depend on how the stream is cut into chunks.
    """

    def __init__(self, most_rows: int, run_length: int = 1) -> None:
        self.most_rows, self._run_length = most_rows, run_length
        self._parts: list[pl.DataFrame] = []
        self._rows_seen = 0
        self._share = 1.0

    @property
    def is_whole(self) -> bool:
        return self._share == 1

    def add(self, rows: pl.DataFrame) -> None:
        self._parts.append(rows.with_columns(pl.Series(_DRAW, self._draws(self._rows_seen, rows.height))))
        self._rows_seen += rows.height
        before, self._share = self._share, self._share_of(self._rows_seen)
        first_to_thin = -1 if self._share == before else 0
        if not self.is_whole:
            thinned = [part.filter(part[_DRAW] < self._share) for part in self._parts[first_to_thin:]]
            self._parts[first_to_thin:] = thinned

    def rows(self) -> pl.DataFrame:
        return pl.concat(self._parts, rechunk=len(self._parts) > 1).drop(_DRAW)

    def of_part(self, rows: pl.DataFrame, rows_before: int, rows_in_all: int) -> pl.DataFrame:
        """Returns those of the rows that the sample of a whole stream keeps, without seeing the others."""
        return rows.filter(self._draws(rows_before, rows.height) < self._share_of(rows_in_all))

    def _draws(self, rows_before: int, count: int) -> Floats:
        return _uniform(np.arange(rows_before, rows_before + count) // self._run_length)

    def _share_of(self, rows: int) -> float:
        share = 1.0
        while rows * share > self.most_rows:
            share /= 2
        return share


def _uniform(numbers: Ints) -> Floats:
    """Hashes each number to a value from 0 to 1, by SplitMix64. Polars' own hash changes between versions."""
    state = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
    uniform: Floats = (state >> np.uint64(11)) / 2.0**53
    return uniform
