"""Keeps a reference for each release's predictions, and puts them all on the anchor's scale."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints, any_along, ratio, shares, widen
from daews.checkpoint.component import (
    COHORT,
    COLUMN_CONTRAST,
    Axes,
    Component,
)
from daews.drift.anchor import ReleaseMix, owed_to_devices
from daews.ingest.batch import value_column
from daews.ingest.values.categories import without_decimal_zero
from daews.releases.records import ReleaseRecord, ReleaseReferencesRecord
from daews.releases.release_reference import ReferenceVariation, ReleaseReference
from daews.releases.scale import ReleaseBins
from daews.releases.traffic import ReleaseTraffic, first_split
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import WINDOW
from daews.windows.summaries.basis import Basis
from daews.windows.summaries.bins import NumericBins
from daews.windows.summaries.summarise import PLACES
from daews.windows.summaries.summary import Summary, ValueCount

ReleaseReferenceState = Literal["approved", "assumed", "learned", "learning"]
_REMEMBERED = 12  # releases; the longest unseen is forgotten, and learns again after a rollback
_ECHO = 6  # windows that a warning may come after its change began
_STUCK = 0.9
_PROMOTION = 1.5  # times the share of the traffic at which a release began to learn


@dataclass(frozen=True)
class ReleaseColumn:
    """A column that is per release, with what the baseline says of it in some windows."""

    name: str
    position: int
    scale: ReleaseBins
    usual: Floats  # [window, cohort, bin]
    bias: Floats  # [cohort]: the true mean less the one that the bins imply
    centres: Floats
    yardstick: ReferenceVariation

    def evened(self, counts: Floats, totals: Floats, unevenness: Floats) -> tuple[Floats, Floats]:
        """Less what may come of a release having only some of the devices."""
        if not unevenness.any():
            return counts, totals
        ordered = np.array(isinstance(self.scale.bins, NumericBins))
        even = np.maximum(counts - owed_to_devices(counts, self.usual, unevenness, ordered), 0)
        even = shares(even) * counts.sum(axis=-1, keepdims=True)
        return even, totals + (even - counts) @ self.centres


@dataclass
class Release(Component, record=ReleaseRecord):
    own: list[ReleaseReference] = field(default_factory=list)  # by column
    in_file: bool = False
    scored: bool = False  # most of its rows, when it was last seen
    last_window: int = -1
    share: float = 0.0  # of the traffic, when it last began to learn
    taught: Annotated[Ints, Axes(COHORT)] = field(
        default_factory=lambda: np.zeros(0, np.int64)
    )  # [cohort]: 1 + the last such window
    spoilt: Annotated[Bools, Axes(COHORT)] = field(default_factory=lambda: np.zeros(0, bool))

    def promotions(self, rows: Floats, whole: Floats) -> Bools:
        """The windows in which it begins again: a canary saw few rows, and perhaps not the usual ones."""
        found = np.zeros(len(rows), bool)
        for window in np.flatnonzero(rows).tolist() if not self.in_file else ():
            usual = self.share * whole[window]
            if rows[window] > _PROMOTION * usual + 3 * np.sqrt(usual * (1 - self.share)):
                found[window], self.share = True, float(rows[window] / whole[window])
        return found

    def note(self, rows: Floats, scored: Floats, taught: Bools, first_window: int) -> Ints:
        """From its rows in each window, and those that were scored. Gives `taught` as of each."""
        last = int(np.flatnonzero(rows)[-1])
        self.scored, self.last_window = bool(2 * scored[last] >= rows[last]), first_window + last
        numbers = (first_window + 1 + np.arange(len(rows)))[:, None] * taught
        so_far: Ints = np.maximum(np.maximum.accumulate(numbers), self.taught)
        self.taught = so_far[-1]
        return so_far


@dataclass(frozen=True)
class Translation:
    summary: Summary
    blend: ReleaseMix
    withheld: Bools  # [window, cohort, column]: it has values that no reference speaks for yet
    lessons: list[tuple[str, int, Ints]]  # a release, its cohort, and `taught` as of each window


@dataclass
class ReleaseReferences(Component, record=ReleaseReferencesRecord):
    native: str | None = (
        None  # the release whose predictions the anchor holds; None until one is seen, and empty for a blend
    )
    assumed: bool = False
    others: dict[str, Release] = field(default_factory=dict)

    def standing(self, cohort: str) -> ReleaseReferenceState:
        name = name_of(cohort)
        if name == self.native:
            return "assumed" if self.assumed else "approved"
        release = self.others.get(name, Release())
        return "learning" if not release.scored else "approved" if release.in_file else "learned"

    def adopt(self, answers: pl.DataFrame, cohort_index: CohortIndex, basis: Basis, columns: Ints) -> None:
        """A file without versions is taken to be of the likest release in the first window."""
        if self.native is not None:
            return
        answers = answers.filter(pl.col(PLACES).arr.last() > 0)
        first = answers.filter(pl.col(WINDOW) == pl.min(WINDOW))
        gaps = {}
        for (place,), rows in first.group_by(pl.col(PLACES).arr.last(), maintain_order=True):
            gaps[place] = 1 / np.sqrt(rows.height)  # a few rows can look like anything
            for position in columns:
                scale = ReleaseBins(basis.bins[position], basis.width)
                placed = scale.place(rows[value_column(basis.names[position])].drop_nulls())
                seen = shares(scale.coarse(np.bincount(placed, minlength=scale.size).astype(float)))
                gaps[place] += np.abs(np.cumsum(seen - widen(scale.bins.shares, basis.width))).max()
        if gaps:
            self.native, self.assumed = name_of(cohort_index.names[min(gaps, key=gaps.__getitem__)]), True

    def excuse_novelty(
        self,
        summary: Summary,
        traffic: ReleaseTraffic,
        places: Ints,
        cohort_index: CohortIndex,
        columns: Ints,
    ) -> None:
        """In place. Another release may have other classes or coarser scores; a stuck one still shows."""
        foreign = np.array([name_of(cohort_index.names[place]) != self.native for place in places], bool)
        mixed = any_along(traffic.rows[:, foreign] > 0, 1)
        mixed[:, 0] = mixed.any(axis=-1)
        mixed[:, places] = foreign
        for position in columns:
            tallies = summary.value_tallies[:, :, position]
            tallies[..., ValueCount.UNSEEN] *= ~mixed
            tallies[..., ValueCount.FLAT] *= ~mixed | (
                tallies[..., ValueCount.FLAT] > _STUCK * tallies[..., ValueCount.STEPS]
            )

    def translate(
        self,
        summary: Summary,
        traffic: ReleaseTraffic,
        places: Ints,
        cohort_index: CohortIndex,
        columns: list[ReleaseColumn],
        healthy: Bools,
        first_window: int,
        period: int,
    ) -> Translation:
        """`places` are the releases' cohorts. `healthy` is [window, cohort, column of the model]."""
        first, positions = first_split(cohort_index), np.array([column.position for column in columns], int)
        kept, lessons = np.zeros((*traffic.shape, len(columns))), []
        out = replace(summary, counts=summary.counts.copy(), totals=summary.totals.copy())
        out.counts[:, :, positions] = out.totals[:, :, positions] = 0
        fair, share = (
            ~traffic.confounded(cohort_index),
            ratio(traffic.rows, traffic.rows.sum(axis=1, keepdims=True)),
        )
        for code in np.flatnonzero(places).tolist() if columns else ():
            place, taught = int(places[code]), np.zeros(summary.rows.shape, bool)
            name = name_of(cohort_index.names[place])
            release = None if name == self.native else self._release(name, columns, len(cohort_index))
            anew = release.promotions(summary.rows[:, place], summary.rows[:, 0]) if release else taught[:, 0]
            for at, column in enumerate(columns):
                fine, totals = traffic.histograms(column.name, column.scale, code)
                fine *= fair[:, code, :, None]
                if release:
                    sound = healthy[:, :, column.position] & healthy[:, [place], column.position]
                    counts = _follow(
                        release.own[at], column, fine, share[:, code], sound, anew, period, taught
                    )
                    totals = counts @ column.centres + column.bias * counts.sum(axis=-1)
                else:
                    counts, totals = column.scale.coarse(fine), totals * fair[:, code]
                counts, totals = column.evened(counts, totals, traffic.unevenness[:, code])
                kept[:, code, :, at] = counts.sum(axis=-1)
                for whole, part in ((out.counts, counts), (out.totals, totals)):
                    whole[:, 1:, column.position] += part[:, 1:]
                    whole[:, [0, place], column.position] += part[:, first].sum(axis=1)[:, None]
            if release:
                scored = kept[:, code, first].sum(axis=1).max(axis=-1)
                lessons.append(
                    (name, place, release.note(summary.rows[:, place], scored, taught, first_window))
                )
        sizes, rows = out.counts[:, :, positions].sum(axis=-1), traffic.rows * first
        blend = ReleaseMix(
            places[places > 0],
            ratio(rows, summary.rows[:, None])[:, places > 0],
            positions,
            ratio(kept * first[:, None], sizes[:, None])[:, places > 0],
            np.linalg.norm(shares(rows) * traffic.unevenness, axis=-1)[:, places > 0],
        )
        withheld = np.zeros(summary.totals.shape, bool)
        withheld[..., positions] = summary.counts[:, :, positions].sum(axis=-1) > sizes + 0.5
        return Translation(out, blend, withheld, lessons)

    def review(self, translation: Translation, warned: Bools, first_window: int) -> None:
        """`warned` is [window, cohort]: the inputs have a warning, so what was just learned is suspect."""
        numbers = (first_window + 1 + np.arange(len(warned)))[:, None]
        for name, place, taught in translation.lessons:
            lately = (taught > 0) & (numbers - taught <= _ECHO)
            self.others[name].spoilt |= ((warned | warned[:, [place]]) & lately).any(axis=0)

    def end_period(self) -> None:
        for release in self.others.values():
            for own in release.own if not release.in_file else ():
                own.reset(release.spoilt)
            release.spoilt[:] = False
        recent = sorted(
            self.others, key=lambda name: (self.others[name].last_window, self.others[name].in_file)
        )
        # What the file says of a release that has yet to come is kept for it.
        for name in [each for each in recent if not self.others[each].in_file][:-_REMEMBERED]:
            del self.others[name]

    def _release(self, name: str, columns: list[ReleaseColumn], cohorts: int) -> Release:
        release = self.others.setdefault(name, Release())
        release.own = release.own or [ReleaseReference.empty(column.scale) for column in columns]
        release.resize(cohorts)
        for own, column in zip(release.own, columns, strict=True):
            own.grow(COLUMN_CONTRAST, column.yardstick.weights.shape[-1])
        return release


def name_of(cohort: str) -> str:
    return without_decimal_zero(cohort.partition("=")[2])


def _follow(
    own: ReleaseReference,
    column: ReleaseColumn,
    fine: Floats,
    share: Floats,
    sound: Bools,
    anew: Bools,
    period: int,
    taught: Bools,
) -> Floats:
    """Each window is either learned from or scored, never both. Marks the former in `taught`."""
    counts = np.zeros(column.usual.shape)
    for window, (seen, usual) in enumerate(zip(fine, column.usual, strict=True)):
        if anew[window]:
            own.reset(np.ones(len(seen), bool))
        present, ready = seen.any(axis=-1) & usual.any(axis=-1), own.ready(share[window], period)
        if len(cells := np.flatnonzero(present & ready)):
            counts[window, cells] = own.translate(cells, seen[cells], usual[cells], column.scale)
        if len(cells := np.flatnonzero(present & ~ready & sound[window])):
            own.learn(cells, seen[cells], usual[cells], share[window, cells], column.scale, column.yardstick)
            taught[window, cells] = True
    return counts
