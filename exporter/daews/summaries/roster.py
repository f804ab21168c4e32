"""The cohorts of a model. Each keeps its position for good, and position 0 is `all`."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import polars as pl

from daews.arrays import Ints
from daews.config.schema import Model
from daews.ingest.batch import cohort_column
from daews.ingest.spelling import without_decimal_zero

ALL = "all"


@dataclass
class Roster:
    names: list[str] = field(default_factory=lambda: [ALL])
    splits: list[int] = field(default_factory=lambda: [-1])  # the column of `cohorts` behind each

    def __len__(self) -> int:
        return len(self.names)

    def members(self, split: int) -> Ints:
        return np.flatnonzero(np.array(self.splits) == split)

    def groups(self) -> list[Ints]:
        """The cohorts of each split that has any."""
        return [self.members(split) for split in sorted(set(self.splits[1:]))]

    def overlap(self, one: int, other: int) -> bool:
        """Whether two cohorts can share rows."""
        return one == other or self.splits[one] != self.splits[other]

    def blamed(self, ranked: list[int]) -> list[str]:
        """The names for an alert: the first, and the others of one split. The rest only share rows."""
        split = next((self.splits[cohort] for cohort in ranked if cohort), -1)
        kept = [ranked[0], *(cohort for cohort in ranked if self.splits[cohort] == split)]
        return [self.names[cohort] for cohort in dict.fromkeys(kept)]

    def find(self, name: str) -> int | None:
        """The position of a cohort such as `firmware=2.0`, which `firmware=2` names too."""
        return self._positions().get(_key(name))

    def admit_largest(self, rows: pl.DataFrame, model: Model) -> None:
        """Takes in a reference's cohorts by size, so that the limit leaves out the smallest."""
        sizes = [
            (-size, split, value)
            for split, column in enumerate(model.cohorts)
            for value, size in rows[cohort_column(column)].value_counts(name="rows").iter_rows()
        ]
        self._admit([(split, value) for _, split, value in sorted(sizes)], model)

    def place(self, rows: pl.DataFrame, model: Model) -> Ints:
        """Each row's cohort, shaped [split, row], taking in new ones; 0 for those past the limit."""
        placed = np.zeros((max(len(model.cohorts), 1), rows.height), np.int64)
        for split, column in enumerate(model.cohorts):
            values = rows[cohort_column(column)]
            distinct = values.unique(maintain_order=True)
            positions = self._admit([(split, value) for value in distinct], model)
            placed[split] = values.replace_strict(distinct, positions, return_dtype=pl.Int64).to_numpy()
        return placed

    def _positions(self) -> dict[str, int]:
        return {_key(name): position for position, name in enumerate(self.names)}

    def _admit(self, cohorts: list[tuple[int, str]], model: Model) -> list[int]:
        positions, placed = self._positions(), []
        for split, value in cohorts:
            name = f"{model.cohorts[split]}={value}"
            if _key(name) not in positions and len(self) <= model.max_cohorts:
                positions[_key(name)] = len(self)
                self.names.append(name)
                self.splits.append(split)
            placed.append(positions.get(_key(name), 0))
        return placed


@lru_cache(maxsize=20_000)
def _key(name: str) -> str:
    column, _, value = name.partition("=")
    return f"{column}={without_decimal_zero(value)}"
