"""Groups rows by a key, so that each group's sums take one array operation."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, cast

import numpy as np

from daews.arrays import Array, Bools, Floats, Ints, marked_cells, run_starts, stable_order

_LONGEST_BLOCK = 1024  # rows


@dataclass(frozen=True)
class Runs:
    """Rows in the order of their keys. The rows that share a key are a run."""

    order: Ints
    starts: Ints  # where each run begins in `order`

    @classmethod
    def of(cls, keys: Ints) -> Self:
        order = stable_order(keys)
        return cls(order, run_starts(keys[order]))

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.starts, append=len(self.order))

    @property
    def first_rows(self) -> Ints:
        return self.order[self.starts]

    @cached_property
    def numbers(self) -> Ints:
        """Each row's run, in the rows' own order."""
        numbers = np.empty(len(self.order), np.intp)
        numbers[self.order] = np.repeat(np.arange(len(self)), self.sizes)
        return numbers

    def ordered(self, values: Array) -> Array:
        """Puts an array whose last axis is the rows into the runs' order."""
        return cast(Array, values.take(self.order, axis=-1))

    def count(self, marks: Bools) -> Floats:
        """Takes [column, row], and counts each run's marked rows as [run, column]."""
        # Nearly all values are marked or nearly none, so only the exceptions are visited.
        mostly_marked = np.count_nonzero(marks) > marks.size // 2
        columns, rows = marked_cells(~marks if mostly_marked else marks)
        counts = np.bincount(self.numbers[rows] * len(marks) + columns, minlength=len(self) * len(marks))
        counts = counts.reshape(len(self), len(marks))
        return (self.sizes[:, None] - counts if mostly_marked else counts).astype(np.float32)

    def blocks(self) -> "RunBlocks":
        length = min(int(self.sizes.max()), int(1.25 * self.sizes.mean()) + 1, _LONGEST_BLOCK)
        counts = -(-self.sizes // length)
        firsts = np.cumsum(counts) - counts
        rows = np.full(counts.sum() * length, -1)
        rows[np.arange(len(self.order)) + np.repeat(firsts * length - self.starts, self.sizes)] = self.order
        return RunBlocks(rows.reshape(-1, length), np.repeat(np.arange(len(self)), counts))


@dataclass(frozen=True)
class RunBlocks:
    """Runs cut into blocks of one length, so that many blocks go through one matrix product."""

    rows: Ints  # [block, place]; -1 pads a run's last block
    runs: Ints  # [block]
