"""Which devices reported in which windows, and their mean normal scores."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Floats, Ints, find_sorted, run_starts
from daews.checkpoint.component import DEVICE, Component, Remapping
from daews.windows.records import DeviceIndexRecord


@dataclass
class DeviceIndex(Component, record=DeviceIndexRecord):
    """Gives each device a position, which it keeps until some devices are evicted."""

    names: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))

    @cached_property
    def _index(self) -> tuple[Ints, Ints]:
        """The names' sorted hashes and their positions. They are not stored, as hashes change with Polars."""
        hashes = self.names.hash().to_numpy()
        positions = np.argsort(hashes)
        return hashes[positions], positions

    def remap(self, remapping: Remapping) -> None:
        if DEVICE in remapping:
            self.names = self.names.gather(remapping[DEVICE])
            self.__dict__.pop("_index", None)  # the cached hashes

    def place(self, devices: pl.Series, limit: int) -> Ints:
        """Returns each row's device, and adds new devices. It is -1 for none, or past the limit."""
        hashes, positions = self._index
        matches, known = find_sorted(hashes, devices.hash().to_numpy())
        room = limit - len(self.names)
        if room > 0:
            new = devices.filter(~known).drop_nulls().unique(maintain_order=True)
            if len(new):
                self.names = pl.concat([self.names, new.head(room).rename("")], rechunk=True)
                del self._index
                return self.place(devices, limit)
        placed = np.full(len(devices), -1)
        placed[known] = positions[matches[known]]
        return placed


@dataclass(frozen=True)
class DeviceObservations:
    """One entry for each window and device, ordered by both. Entries run along the last axis."""

    windows: Ints
    devices: Ints
    newest: Ints  # the event time of the newest row
    cohorts: Ints  # [split, entry]: the cohorts of the last row
    totals: Floats  # [numeric column, entry]: the sum of the normal scores
    sizes: Floats  # [numeric column, entry]: the number of values in that sum

    @classmethod
    def empty(cls, splits: int, columns: int) -> Self:
        index, sums = np.empty(0, np.int64), np.empty((columns, 0), np.float32)
        return cls(index, index, index, np.empty((splits, 0), np.int64), sums, sums)

    @classmethod
    def merged(cls, parts: list[Self]) -> Self:
        """Merges parts that may have many entries for a window and device, in any order."""
        windows, devices, newest, cohorts, totals, sizes = (
            np.concatenate(arrays, axis=-1)
            for arrays in zip(*(vars(part).values() for part in parts), strict=True)
        )
        if not len(windows):
            return parts[0]
        keys = windows << 32 | devices
        order = np.argsort(keys, kind="stable")
        starts = run_starts(keys[order])
        last = order[np.append(starts[1:], len(order)) - 1]
        return cls(
            windows[last],
            devices[last],
            np.maximum.reduceat(newest[order], starts),
            cohorts[:, last],
            np.add.reduceat(totals.take(order, axis=1), starts, axis=1),
            np.add.reduceat(sizes.take(order, axis=1), starts, axis=1),
        )

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, entries: slice | Ints) -> Self:
        return type(self)(*(array[..., entries] for array in vars(self).values()))
