"""A table of history. Each entry summarises one cohort over one span of time, and entries can be merged."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, run_starts
from daews.history.layout import HistoryLayout

# How each array merges.
_MERGING: dict[str, np.ufunc] = {
    "cohorts": np.minimum,
    "starts": np.minimum,
    "ends": np.maximum,
    "rows": np.add,
    "expected_rows": np.add,
    "counts": np.add,
    "expected_counts": np.add,
    "totals": np.add,
    "expected_totals": np.add,
    "low": np.fmin,
    "high": np.fmax,
}


@dataclass(frozen=True)
class HistoryTable:
    """Entries run along the first axis of every array."""

    layout: HistoryLayout
    cohort_names: tuple[str, ...]
    cohorts: Ints  # positions in `cohort_names`
    starts: Ints
    ends: Ints
    rows: Floats
    expected_rows: Floats  # 0 if unknown
    counts: Floats  # [entry, column, bin]: of the usable values
    expected_counts: Floats  # as the reference would spread so many values; 0 without a reference
    totals: Floats  # [entry, column]: the sum of the values
    expected_totals: Floats
    low: Floats  # [entry, column]: no value is below this; NaN if unknown
    high: Floats

    @classmethod
    def of_windows(
        cls, layout: HistoryLayout, cohort_names: Sequence[str], starts: Ints, ends: Ints, **arrays: Floats
    ) -> Self:
        """Takes arrays of [window, cohort, ...]. Cohorts that neither had nor owed rows get no entry."""
        kept = (arrays["rows"] > 0) | (arrays["expected_rows"] > 0)
        kept[:, 0] = True
        windows, cohorts = np.nonzero(kept)
        # A window that is filled in order of arrival may end with an older row than it began with.
        starts, ends = np.minimum(starts, ends)[windows], np.maximum(starts, ends)[windows]
        entries = {name: array[kept] for name, array in arrays.items()}
        return cls(layout, tuple(cohort_names), cohorts, starts, ends, **entries)

    @classmethod
    def joined(cls, tables: Sequence[Self]) -> Self:
        """Puts the entries of tables with one layout after each other."""
        if len(tables) == 1:
            return tables[0]
        names = tuple(dict.fromkeys(name for table in tables for name in table.cohort_names))
        positions = {name: position for position, name in enumerate(names)}
        arrays = {name: np.concatenate([getattr(table, name) for table in tables]) for name in _MERGING}
        arrays["cohorts"] = np.concatenate(
            [
                np.array([positions[name] for name in table.cohort_names], np.int64)[table.cohorts]
                for table in tables
            ]
        )
        return cls(tables[0].layout, names, **arrays)

    def __len__(self) -> int:
        return len(self.cohorts)

    def __getitem__(self, entries: Bools | Ints | slice) -> Self:
        return replace(self, **{name: getattr(self, name)[entries] for name in _MERGING})

    @property
    def nbytes(self) -> int:
        return sum(getattr(self, name).nbytes for name in _MERGING)

    def merged(self, *keys: Ints) -> Self:
        """Merges the entries that have the same cohort and keys. They are ordered by cohort, then by keys."""
        if not len(self):
            return self
        _, groups = np.unique(np.stack([self.cohorts, *keys]), axis=1, return_inverse=True)
        order = np.argsort(groups, kind="stable")
        firsts, ordered = run_starts(groups[order]), self[order]
        if len(firsts) == len(self):
            return ordered
        arrays: dict[str, Any] = {
            name: merge.reduceat(getattr(ordered, name), firsts) for name, merge in _MERGING.items()
        }
        return replace(self, **arrays)

    def negated(self) -> Self:
        """Returns entries that take these rows out of others, when they are merged with them.

        The others keep their extremes, and the shape of what they expect.
        """
        return replace(
            self,
            rows=-self.rows,
            counts=-self.counts,
            totals=-self.totals,
            expected_counts=np.zeros_like(self.expected_counts),
            expected_totals=np.zeros_like(self.expected_totals),
        )

    def moved_to(self, start: int, end: int) -> Self:
        return replace(self, starts=np.full(len(self), start), ends=np.full(len(self), end))

    def only_column(self, position: int) -> Self:
        part = slice(position, position + 1)
        arrays = {name: array[:, part] for name in _MERGING if (array := getattr(self, name)).ndim > 1}
        return replace(self, layout=replace(self.layout, columns=self.layout.columns[part]), **arrays)

    def hiding(self, sensitive: Collection[str]) -> Self:
        """Removes all that tells of these columns' values. How far they moved can still be measured."""
        hidden = np.array([column.name in sensitive for column in self.layout.columns])
        if not hidden.any():
            return self
        return replace(
            self,
            layout=self.layout.hiding(sensitive),
            totals=np.where(hidden, 0, self.totals),
            expected_totals=np.where(hidden, 0, self.expected_totals),
            low=np.where(hidden, np.nan, self.low),
            high=np.where(hidden, np.nan, self.high),
        )


def by_layout(tables: Sequence[HistoryTable]) -> list[HistoryTable]:
    """Joins the tables that have the same layout."""
    groups: dict[HistoryLayout, list[HistoryTable]] = {}
    for table in tables:
        groups.setdefault(table.layout, []).append(table)
    return [HistoryTable.joined(group) for group in groups.values()]
