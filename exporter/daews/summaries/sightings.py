"""Which devices reported in which windows, and their mean normal scores."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Floats, Ints, run_starts


@dataclass
class DeviceNames:
    """Each device keeps its position for good."""

    names: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))

    def place(self, devices: pl.Series, limit: int) -> Ints:
        """Each row's device, taking in new ones; -1 if it has none or is past the limit."""
        distinct = devices.drop_nulls().unique(maintain_order=True)
        new = distinct.filter(~distinct.is_in(self.names.implode())).head(limit - len(self.names))
        self.names = pl.concat([self.names, new.rename("")], rechunk=True)
        positions = np.arange(len(self.names))
        return devices.replace_strict(self.names, positions, default=-1, return_dtype=pl.Int64).to_numpy()


@dataclass(frozen=True)
class Sightings:
    """One entry for each window and device, ordered by both. Entries run along the last axis."""

    windows: Ints
    devices: Ints
    newest: Ints
    cohorts: Ints  # [split, entry], of the last row
    totals: Floats  # [numeric column, entry]
    sizes: Floats

    @classmethod
    def none(cls, splits: int, columns: int) -> Self:
        index, sums = np.empty(0, np.int64), np.empty((columns, 0), np.float32)
        return cls(index, index, index, np.empty((splits, 0), np.int64), sums, sums)

    def merged(self, other: Self) -> Self:
        """`other` may have many entries for a window and device, in any order."""
        windows, devices, newest, cohorts, totals, sizes = (
            np.concatenate([mine, theirs], axis=-1)
            for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)
        )
        if not len(windows):
            return self
        keys = windows << 32 | devices
        order = np.argsort(keys, kind="stable")
        starts = run_starts(keys[order])
        last = order[np.append(starts[1:], len(order)) - 1]
        return type(self)(
            windows[last],
            devices[last],
            np.maximum.reduceat(newest[order], starts),
            cohorts[:, last],
            np.add.reduceat(totals[:, order], starts, axis=1),
            np.add.reduceat(sizes[:, order], starts, axis=1),
        )

    def __getitem__(self, entries: slice | Ints) -> Self:
        return type(self)(*(array[..., entries] for array in vars(self).values()))
