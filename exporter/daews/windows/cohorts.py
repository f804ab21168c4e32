"""The cohorts of a model. Each keeps its position until it is evicted, and position 0 is `all`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints
from daews.checkpoint.component import COHORT, Axes, Component
from daews.config.schema import Model
from daews.ingest.batch import NO_COHORT, cohort_column
from daews.ingest.values.categories import without_decimal_zero
from daews.windows import tuning
from daews.windows.records import CohortIndexRecord

ALL = "all"
MOST_RELEASES = 48  # at a time, and besides `max_cohorts`
_KEPT_RETIRED_RELEASES = 4  # the most recently retired releases keep their positions


@dataclass
class CohortIndex(Component, record=CohortIndexRecord):
    """Gives each cohort its position along the cohort axis of every array."""

    names: list[str] = field(default_factory=lambda: [ALL])
    # For each cohort, the position of its column in the config's `cohorts`. `all` has -1.
    splits: list[int] = field(default_factory=lambda: [-1])
    # The split that holds the releases, if the model has a `version`.
    release_split: int | None = None
    most_releases: int = MOST_RELEASES
    # The positions of evicted cohorts. Each keeps its old name until another cohort takes it.
    vacant: list[int] = field(default_factory=list)
    # The number of closed windows in which each cohort had rows.
    windows_with_rows: Annotated[Ints, Axes(COHORT)] = field(default_factory=lambda: np.zeros(0, np.int64))
    # The number of each cohort's rows in the reference and in closed windows.
    rows: Annotated[Floats, Axes(COHORT)] = field(default_factory=lambda: np.zeros(0))

    def __len__(self) -> int:
        return len(self.names)

    @property
    def releases(self) -> Bools:
        """Marks the cohorts that are releases."""
        return np.array([split == self.release_split for split in self.splits])

    def members(self, split: int) -> Ints:
        return np.flatnonzero(np.array(self.splits) == split)

    def groups(self) -> list[Ints]:
        """Returns the cohorts of each split that has any."""
        return [self.members(split) for split in sorted(set(self.splits[1:]))]

    def overlap(self, one: int, other: int) -> bool:
        """Whether two cohorts can share rows."""
        return one == other or self.splits[one] != self.splits[other]

    def names_to_report(self, ranked: list[int]) -> list[str]:
        """Returns the cohorts that an episode names: the first, and the others of the best-ranked split.

        Cohorts of other splits are left out, since they may show the change only because they share rows.
        """
        split = next((self.splits[cohort] for cohort in ranked if cohort), -1)
        kept = [ranked[0], *(cohort for cohort in ranked if self.splits[cohort] == split)]
        return [self.names[cohort] for cohort in dict.fromkeys(kept)]

    def find(self, name: str) -> int | None:
        """Returns the position of a cohort such as `firmware=2.0`, which `firmware=2` names too."""
        return self._positions().get(_key(name))

    def sizes(self) -> dict[str, float]:
        """Returns a lower bound on the number of rows that each cohort has had."""
        self.grow(COHORT, len(self))
        rows = np.maximum(self.rows, self.windows_with_rows)
        return dict(zip(self.names, rows.tolist(), strict=True))

    def append(self, name: str, split: int) -> None:
        """Adds a cohort that was known under an earlier config, whatever the limit."""
        self.names.append(name)
        self.splits.append(split)

    def find_release_split(self, model: Model) -> None:
        """Notes which split holds the releases. It is the last, if the model has a `version`."""
        self.release_split = len(model.cohorts) - 1 if model.version else None

    def positions_of(self, rows: pl.DataFrame, split: str | None) -> Ints:
        """Returns each row's cohort in a split, or -1 if that has no position; with no split, `all`."""
        if split is None:
            return np.zeros(rows.height, np.int64)
        values = rows[cohort_column(split)]
        distinct = values.unique()
        positions = [position or -1 for position in self._find_all(split, distinct)]
        return _replaced(values, distinct, positions)

    def admit_largest(self, rows: pl.DataFrame, model: Model) -> None:
        """Adds a reference's cohorts in order of size, so that the limit leaves out the smallest."""
        sizes = [
            (split, value, size)
            for split, column in enumerate(model.cohorts)
            for value, size in rows[cohort_column(column)].value_counts(name="rows").iter_rows()
        ]
        largest_first = sorted(sizes, key=lambda entry: (-entry[2], entry[0], entry[1]))
        self._admit([(split, value, model.min_rows) for split, value, _ in largest_first], model)
        counted = {f"{model.cohorts[split]}={value}": size for split, value, size in sizes}
        self.rows = np.array([counted.get(name, 0) for name in self.names], float)

    def place(self, rows: pl.DataFrame, model: Model) -> Ints:
        """Returns each row's cohort as [split, row], and adds new cohorts. Those past the limit get 0."""
        placed = np.zeros((max(len(model.cohorts), 1), rows.height), np.int64)
        for split, column in enumerate(model.cohorts):
            values = rows[cohort_column(column)]
            distinct = values.unique(maintain_order=True)
            positions = self._place_values(split, distinct, values.unique_counts, model)
            placed[split] = _replaced(values, distinct, positions)
        return placed

    def place_cohorts(self, other: "CohortIndex", rows: Floats, model: Model) -> Ints:
        """Does what `place` does, for the cohorts of another index that have these numbers of rows."""
        placed = np.zeros(len(other), np.int64)
        for split, column in enumerate(model.cohorts):
            members = [cohort for cohort in other.members(split).tolist() if rows[cohort]]
            values = pl.Series(
                [other.names[each].removeprefix(f"{column}=") for each in members], dtype=pl.String
            )
            placed[members] = self._place_values(split, values, pl.Series(rows[members]).clone, model)
        return placed

    def _place_values(
        self, split: int, distinct: pl.Series, count_rows: Callable[[], pl.Series], model: Model
    ) -> list[int]:
        """Returns the positions of a split's distinct values. Their rows are only counted if some are new."""
        column = model.cohorts[split]
        positions = self._find_all(column, distinct)
        if 0 not in positions and set(self.vacant).isdisjoint(positions):
            return positions
        sizes = pl.DataFrame({"value": distinct, "rows": count_rows()})
        room = self._room(model, for_releases=column == model.version)
        if positions.count(0) > (1 - tuning.RESERVED_SHARE) * room:
            # When new values exceed the room, the largest go first, and few of the rest are tried.
            tried = 2 * model.max_cohorts + MOST_RELEASES
            sizes = sizes.sort("rows", descending=True, maintain_order=True).head(tried)
        # Known values come first, so that an evicted cohort that is back gets its old position.
        known = [(split, value, 0) for value, position in zip(distinct, positions, strict=True) if position]
        candidates = [(split, value, size) for value, size in sizes.iter_rows()]
        self._admit([*known, *candidates], model)
        return self._find_all(column, distinct)

    def count_windows(self, rows: Floats) -> None:
        """Counts the rows of closed windows, which are given as [window, cohort]."""
        self.grow(COHORT, len(self))
        self.windows_with_rows = self.windows_with_rows + (rows > 0).sum(axis=0)
        self.rows = self.rows + rows.sum(axis=0)

    def take_counts(self, old: "CohortIndex") -> None:
        """Takes over the counts of windows and rows from an index that was remapped to these positions."""
        self.grow(COHORT, len(self))
        self.windows_with_rows = old.windows_with_rows
        self.rows = np.maximum(self.rows, old.rows)

    def evict(self, model: Model, quiet: Ints, retired: Bools, movable: Bools) -> Bools:
        """Evicts old releases and, once few positions are left, retired and transient cohorts.

        `quiet` counts each cohort's windows without rows. The caller must reset all state of the cohorts
        that are returned.
        """
        releases = self.releases
        crowded = np.where(
            releases,
            self._room(model, for_releases=True) <= self.most_releases // 2,
            self._room(model, for_releases=False) <= tuning.RESERVED_SHARE * model.max_cohorts,
        )
        transient = (self.windows_with_rows <= tuning.TRANSIENT_MAX_WINDOWS) & (
            quiet >= tuning.TRANSIENT_QUIET_WINDOWS
        )
        gone = retired | transient
        gone[[0, *self.vacant]] = False
        freed: Bools = gone & movable & crowded
        old_releases = np.flatnonzero(gone & releases & retired)
        most_recent_first = old_releases[np.argsort(quiet[old_releases], kind="stable")]
        freed[most_recent_first[_KEPT_RETIRED_RELEASES:]] = True
        self.vacant += np.flatnonzero(freed).tolist()
        self.reset(freed)
        return freed

    def _find_all(self, column: str, values: pl.Series) -> list[int]:
        positions = self._positions()
        return [positions.get(_key(f"{column}={value}"), 0) for value in values.to_list()]

    def _positions(self) -> dict[str, int]:
        return {_key(name): position for position, name in enumerate(self.names)}

    def _limit(self, model: Model, *, for_releases: bool) -> int:
        return self.most_releases if for_releases else model.max_cohorts

    def _room(self, model: Model, *, for_releases: bool) -> int:
        """Returns how many more releases, or how many more other cohorts, the limit allows."""
        is_release = np.delete(self.releases, [0, *self.vacant])
        return self._limit(model, for_releases=for_releases) - int((is_release == for_releases).sum())

    def _admit(self, cohorts: list[tuple[int, str, int]], model: Model) -> None:
        """Adds cohorts while there is room. Each is given as its split, its value and its number of rows."""
        self.find_release_split(model)
        positions = self._positions()
        room = {kind: self._room(model, for_releases=kind) for kind in (False, True)}
        for split, value, size in cohorts:
            if value == NO_COHORT:
                continue
            name = f"{model.cohorts[split]}={value}"
            is_release = split == self.release_split
            reserved = 0
            if size < model.min_rows:
                reserved = int(tuning.RESERVED_SHARE * self._limit(model, for_releases=is_release))
            position = positions.get(_key(name))
            if position in self.vacant:
                self.vacant.remove(position)
                room[is_release] -= 1
            elif position is None and room[is_release] > reserved:
                self._insert(name, split, positions)
                room[is_release] -= 1

    def _insert(self, name: str, split: int, positions: dict[str, int]) -> None:
        """Puts a new cohort in the first vacant position, or else at the end, and updates `positions`."""
        if self.vacant:
            position = self.vacant.pop(0)
            positions.pop(_key(self.names[position]), None)
            self.names[position] = name
            self.splits[position] = split
        else:
            position = len(self)
            self.append(name, split)
        positions[_key(name)] = position


def at_positions(array: Floats, positions: Ints, cohorts: int) -> Floats:
    """Moves [window, cohort, ...] to the `positions` that `place_cohorts` gave, among so many cohorts."""
    kept = np.append(0, np.flatnonzero(positions))
    moved = np.zeros((len(array), cohorts, *array.shape[2:]), array.dtype)
    moved[:, positions[kept]] = array[:, kept]
    return moved


def _replaced(values: pl.Series, distinct: pl.Series, positions: list[int]) -> Ints:
    """Returns the position of each value, given those of the distinct values."""
    return np.array(positions, np.int64).take(values.cast(pl.Enum(distinct)).to_physical().to_numpy())


@lru_cache(maxsize=20_000)
def _key(name: str) -> str:
    """Returns the spelling by which a cohort is looked up, which is the same for `2` and `2.0`."""
    column, _, value = name.partition("=")
    return f"{column}={without_decimal_zero(value)}"
