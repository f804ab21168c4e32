"""The cohorts of a model. Each keeps its position until it is vacated, and position 0 is `all`."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints
from daews.checkpoint.component import (
    COHORT,
    Axes,
    Component,
)
from daews.config.schema import Model
from daews.ingest.batch import NO_COHORT, cohort_column
from daews.ingest.values.categories import without_decimal_zero
from daews.windows.records import CohortIndexRecord

ALL = "all"
MOST_RELEASES = 48  # at a time, and besides `max_cohorts`
_RETIRED_RELEASES = 4  # that keep their place
_RESERVE = 0.1  # of the places: for values that bring `min_rows` rows at once
_PASSING, _PASSED = 2, 8  # windows: a value that came in no more, and has been gone so long, was no cohort


@dataclass
class CohortIndex(Component, record=CohortIndexRecord):
    names: list[str] = field(default_factory=lambda: [ALL])
    splits: list[int] = field(default_factory=lambda: [-1])  # the column of `cohorts` behind each
    release_split: int | None = None
    most_releases: int = MOST_RELEASES
    vacant: list[int] = field(default_factory=list)  # places that keep their old name until they are taken
    attended: Annotated[Ints, Axes(COHORT)] = field(
        default_factory=lambda: np.zeros(0, np.int64)
    )  # windows with rows
    rows: Annotated[Floats, Axes(COHORT)] = field(
        default_factory=lambda: np.zeros(0)
    )  # of the reference and of closed windows

    def __len__(self) -> int:
        return len(self.names)

    @property
    def releases(self) -> Bools:
        return np.array([split == self.release_split for split in self.splits])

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

    def sizes(self) -> dict[str, float]:
        """At least so many rows has each cohort had."""
        self.grow(COHORT, len(self))
        rows = np.maximum(self.rows, self.attended)
        return dict(zip(self.names, rows.tolist(), strict=True))

    def append(self, name: str, split: int) -> None:
        """Adds a cohort that was known under an earlier config, whatever the limit."""
        self.names.append(name)
        self.splits.append(split)

    def find_release_split(self, model: Model) -> None:
        """Notes which split holds the releases. It is the last, if the model has a `version`."""
        self.release_split = len(model.cohorts) - 1 if model.version else None

    def admit_largest(self, rows: pl.DataFrame, model: Model) -> None:
        """Takes in a reference's cohorts by size, so that the limit leaves out the smallest."""
        sizes = [
            (-size, split, value)
            for split, column in enumerate(model.cohorts)
            for value, size in rows[cohort_column(column)].value_counts(name="rows").iter_rows()
        ]
        self._admit([(split, value, model.min_rows) for _, split, value in sorted(sizes)], model)
        counted = {f"{model.cohorts[split]}={value}": -size for size, split, value in sizes}
        self.rows = np.array([counted.get(name, 0) for name in self.names], float)

    def place(self, rows: pl.DataFrame, model: Model) -> Ints:
        """Each row's cohort, shaped [split, row], taking in new ones; 0 for those past the limit."""
        placed = np.zeros((max(len(model.cohorts), 1), rows.height), np.int64)
        for split, column in enumerate(model.cohorts):
            values = rows[cohort_column(column)]
            distinct = values.unique(maintain_order=True)
            positions = self._find_all(column, distinct)
            if 0 in positions or not set(self.vacant).isdisjoint(positions):
                sizes = pl.DataFrame({"value": distinct, "rows": values.unique_counts()})
                if positions.count(0) > (1 - _RESERVE) * self._room(model)[column == model.version]:
                    # In a flood, the values with the most rows go first, and few of the rest need asking.
                    sizes = sizes.sort("rows", descending=True, maintain_order=True).head(
                        2 * model.max_cohorts + MOST_RELEASES
                    )
                known = [(split, value, 0) for value, at in zip(distinct, positions, strict=True) if at]
                self._admit([*known, *((split, value, size) for value, size in sizes.iter_rows())], model)
                positions = self._find_all(column, distinct)
            placed[split] = values.replace_strict(distinct, positions, return_dtype=pl.Int64).to_numpy()
        return placed

    def attend(self, rows: Floats) -> None:
        """Takes in closed windows."""
        self.grow(COHORT, len(self))
        self.attended = self.attended + (rows > 0).sum(axis=0)
        self.rows = self.rows + rows.sum(axis=0)

    def take_counts(self, old: "CohortIndex") -> None:
        """Takes over the counts of windows and rows from an index that was remapped to these positions."""
        self.grow(COHORT, len(self))
        self.attended = old.attended
        self.rows = np.maximum(self.rows, old.rows)

    def vacate(self, model: Model, quiet: Ints, retired: Bools, movable: Bools) -> Bools:
        """Frees the places of old releases and, once few are left, of cohorts that are gone or never were.

        `quiet` counts each one's windows without rows. The caller must forget all about those that it gets.
        """
        releases, room = self.releases, self._room(model)
        crowded = np.where(
            releases, room[1] <= self.most_releases // 2, room[0] <= _RESERVE * model.max_cohorts
        )
        gone = retired | ((self.attended <= _PASSING) & (quiet >= _PASSED))
        gone[[0, *self.vacant]] = False
        freed: Bools = gone & movable & crowded
        old = np.flatnonzero(gone & releases & retired)
        freed[old[np.argsort(quiet[old], kind="stable")[_RETIRED_RELEASES:]]] = True
        self.vacant += np.flatnonzero(freed).tolist()
        self.reset(freed)
        return freed

    def _find_all(self, column: str, values: pl.Series) -> list[int]:
        positions = self._positions()
        return [positions.get(_key(f"{column}={value}"), 0) for value in values]

    def _positions(self) -> dict[str, int]:
        return {_key(name): position for position, name in enumerate(self.names)}

    def _room(self, model: Model) -> list[int]:
        """For other cohorts, and for releases."""
        taken = np.delete(self.releases, [0, *self.vacant])
        return [model.max_cohorts - int((~taken).sum()), self.most_releases - int(taken.sum())]

    def _admit(self, cohorts: list[tuple[int, str, int]], model: Model) -> None:
        """Takes a split, a value and its rows each."""
        self.find_release_split(model)
        positions, room, most = self._positions(), self._room(model), (model.max_cohorts, self.most_releases)
        for split, value, size in cohorts:
            name, of_release = f"{model.cohorts[split]}={value}", split == self.release_split
            if value == NO_COHORT:
                continue
            if (at := positions.get(_key(name))) in self.vacant:
                self.vacant.remove(at)
            elif at is None and room[of_release] > (size < model.min_rows) * int(_RESERVE * most[of_release]):
                at = self.vacant.pop(0) if self.vacant else len(self)
                positions.pop(_key(self.names[at]) if at < len(self) else "", None)
                self.names[at : at + 1], self.splits[at : at + 1] = [name], [split]
                positions[_key(name)] = at
            else:
                continue
            room[of_release] -= 1


@lru_cache(maxsize=20_000)
def _key(name: str) -> str:
    column, _, value = name.partition("=")
    return f"{column}={without_decimal_zero(value)}"
