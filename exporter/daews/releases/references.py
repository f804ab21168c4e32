"""Keeps a reference for each release's predictions, and translates them all to the anchor's scale.

The anchor holds the predictions of one release, which is called native. Any other release first learns a
reference from its own windows. From then on its histograms are translated into those that the native release
would have given, so that one calibration serves every release.
"""

from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints, any_along, ratio, shares, widen
from daews.checkpoint.component import COHORT, COLUMN_CONTRAST, Axes, Component
from daews.drift.references.anchor import ReleaseMix, explained_by_devices
from daews.ingest.batch import value_column
from daews.ingest.values.categories import without_decimal_zero
from daews.releases import tuning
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
_MAX_LEARNED_RELEASES = 12  # the longest unseen is forgotten, and learns again after a rollback


@dataclass(frozen=True)
class ReleaseColumn:
    """A column that depends on the release, with what the baseline expects of it in some windows."""

    name: str
    position: int  # among the model's columns
    scale: ReleaseBins
    usual: Floats  # [window, cohort, bin]: the anchor's shares
    bias: Floats  # [cohort]: the true mean less the one that the bins imply
    centres: Floats  # [bin]
    variation: ReferenceVariation

    def without_device_effect(
        self, counts: Floats, totals: Floats, unevenness: Floats
    ) -> tuple[Floats, Floats]:
        """Removes the difference that may arise because a release serves only some of the devices."""
        if not unevenness.any():
            return counts, totals
        ordered = np.array(isinstance(self.scale.bins, NumericBins))
        adjusted = np.maximum(counts - explained_by_devices(counts, self.usual, unevenness, ordered), 0)
        adjusted = shares(adjusted) * counts.sum(axis=-1, keepdims=True)
        return adjusted, totals + (adjusted - counts) @ self.centres


@dataclass
class Release(Component, record=ReleaseRecord):
    """The state of one release that is not the native one."""

    # Its reference for each column.
    own: list[ReleaseReference] = field(default_factory=list)
    # Whether those references came from the reference file. Otherwise they are learned from live windows.
    in_file: bool = False
    # Whether most of its rows were scored when it was last seen.
    scored: bool = False
    last_window: int = -1
    # Its share of the traffic when it last began to learn.
    share: float = 0.0
    # For each cohort, the last window that it learned from, counted from 1. It is 0 before the first.
    last_learned: Annotated[Ints, Axes(COHORT)] = field(default_factory=lambda: np.zeros(0, np.int64))
    # The cohorts that learned while the inputs drifted. They start again when the period ends.
    unsound: Annotated[Bools, Axes(COHORT)] = field(default_factory=lambda: np.zeros(0, bool))

    def track_promotions(self, rows: Floats, all_rows: Floats) -> Bools:
        """Marks the windows in which its share of the traffic grew so much that it must learn again.

        A canary sees few rows, and perhaps not the usual ones.
        """
        promoted = np.zeros(len(rows), bool)
        if self.in_file:
            return promoted
        for window in np.flatnonzero(rows).tolist():
            usual = self.share * all_rows[window]
            noise = tuning.PROMOTION_STANDARD_ERRORS * np.sqrt(usual * (1 - self.share))
            if rows[window] > tuning.PROMOTION_FACTOR * usual + noise:
                promoted[window] = True
                self.share = float(rows[window] / all_rows[window])
        return promoted

    def record_windows(self, rows: Floats, scored_rows: Floats, learned: Bools, first_window: int) -> Ints:
        """Notes what was scored and learned. Returns `last_learned`, as [window, cohort]."""
        last = int(np.flatnonzero(rows)[-1])
        self.scored = bool(2 * scored_rows[last] >= rows[last])
        self.last_window = first_window + last
        numbers = (first_window + 1 + np.arange(len(rows)))[:, None] * learned
        last_learned: Ints = np.maximum(np.maximum.accumulate(numbers), self.last_learned)
        self.last_learned = last_learned[-1]
        return last_learned


@dataclass(frozen=True)
class Translation:
    """Some windows with every release's predictions on the anchor's scale."""

    summary: Summary
    blend: ReleaseMix
    withheld: Bools  # [window, cohort, column]: some values were left out, as they have no reference yet
    # Each entry is a release, its cohort, and `Release.last_learned` as of each window.
    learning: list[tuple[str, int, Ints]]


@dataclass
class ReleaseReferences(Component, record=ReleaseReferencesRecord):
    """The references of all releases of a model."""

    # The release whose predictions the anchor holds. It is None until one is seen, and empty for a blend.
    native: str | None = None
    # Whether `native` is a guess, because the reference file names no release.
    assumed: bool = False
    others: dict[str, Release] = field(default_factory=dict)

    def state_of(self, cohort: str) -> ReleaseReferenceState:
        """Says what kind of reference the release of this cohort has."""
        name = name_of(cohort)
        if name == self.native:
            return "assumed" if self.assumed else "approved"
        release = self.others.get(name, Release())
        if not release.scored:
            return "learning"
        return "approved" if release.in_file else "learned"

    def guess_native(
        self, answers: pl.DataFrame, cohort_index: CohortIndex, basis: Basis, columns: Ints
    ) -> None:
        """If the reference names no release, takes the one in the first window that resembles it most."""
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
            nearest = min(gaps, key=gaps.__getitem__)
            self.native = name_of(cohort_index.names[nearest])
            self.assumed = True

    def clear_expected_flaws(
        self,
        summary: Summary,
        traffic: ReleaseTraffic,
        places: Ints,
        cohort_index: CohortIndex,
        columns: Ints,
    ) -> None:
        """Clears in `summary` the unseen and repeated values of cohorts that another release serves.

        Another release may have other classes or coarser scores. A release that is stuck still shows.
        """
        not_native = np.array([name_of(cohort_index.names[place]) != self.native for place in places], bool)
        mixed = any_along(traffic.rows[:, not_native] > 0, 1)
        mixed[:, 0] = mixed.any(axis=-1)
        mixed[:, places] = not_native
        for position in columns:
            tallies = summary.value_tallies[:, :, position]
            tallies[..., ValueCount.UNSEEN] *= ~mixed
            stuck = tallies[..., ValueCount.FLAT] > tuning.STUCK_SHARE * tallies[..., ValueCount.STEPS]
            tallies[..., ValueCount.FLAT] *= ~mixed | stuck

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
        """Translates each release's histograms, or learns from them while it has no reference.

        `places` are the releases' cohorts. `healthy` is [window, cohort, column of the model], and marks
        what may be learned from. `period` is the number of windows for which a release learns.
        """
        disjoint = first_split(cohort_index)
        positions = np.array([column.position for column in columns], int)
        translated = replace(summary, counts=summary.counts.copy(), totals=summary.totals.copy())
        translated.counts[:, :, positions] = 0
        translated.totals[:, :, positions] = 0
        fair = ~traffic.confounded(cohort_index)
        share = ratio(traffic.rows, traffic.rows.sum(axis=1, keepdims=True))
        scored_values = np.zeros((*traffic.shape, len(columns)))  # [window, release, cohort, column]
        learning = []
        for code in np.flatnonzero(places).tolist() if columns else ():
            place = int(places[code])
            name = name_of(cohort_index.names[place])
            release = None if name == self.native else self._release(name, columns, len(cohort_index))
            learned = np.zeros(summary.rows.shape, bool)
            promoted = np.zeros(len(summary.rows), bool)
            if release:
                promoted = release.track_promotions(summary.rows[:, place], summary.rows[:, 0])
            for index, column in enumerate(columns):
                fine, totals = traffic.histograms(column.name, column.scale, code)
                fine *= fair[:, code, :, None]
                if release:
                    learnable = healthy[:, :, column.position] & healthy[:, [place], column.position]
                    counts = _learn_or_translate(
                        release.own[index], column, fine, share[:, code], learnable, promoted, period, learned
                    )
                    totals = counts @ column.centres + column.bias * counts.sum(axis=-1)
                else:
                    counts = column.scale.coarse(fine)
                    totals = totals * fair[:, code]
                counts, totals = column.without_device_effect(counts, totals, traffic.unevenness[:, code])
                scored_values[:, code, :, index] = counts.sum(axis=-1)
                # `all` and the release's own cohort get the sum over the cells that hold each row once.
                for whole, part in ((translated.counts, counts), (translated.totals, totals)):
                    whole[:, 1:, column.position] += part[:, 1:]
                    whole[:, [0, place], column.position] += part[:, disjoint].sum(axis=1)[:, None]
            if release:
                scored_rows = scored_values[:, code, disjoint].sum(axis=1).max(axis=-1)
                last_learned = release.record_windows(
                    summary.rows[:, place], scored_rows, learned, first_window
                )
                learning.append((name, place, last_learned))

        sizes = translated.counts[:, :, positions].sum(axis=-1)
        rows = traffic.rows * disjoint
        has_cohort = places > 0
        blend = ReleaseMix(
            places[has_cohort],
            ratio(rows, summary.rows[:, None])[:, has_cohort],
            positions,
            ratio(scored_values * disjoint[:, None], sizes[:, None])[:, has_cohort],
            np.linalg.norm(shares(rows) * traffic.unevenness, axis=-1)[:, has_cohort],
        )
        withheld = np.zeros(summary.totals.shape, bool)
        # Translated counts are fractions, so half a row allows for rounding.
        withheld[..., positions] = summary.counts[:, :, positions].sum(axis=-1) > sizes + 0.5
        return Translation(translated, blend, withheld, learning)

    def mark_suspect(self, translation: Translation, drifting: Bools, first_window: int) -> None:
        """Marks what was learned shortly before or while the inputs were `drifting`, [window, cohort]."""
        numbers = (first_window + 1 + np.arange(len(drifting)))[:, None]
        for name, place, last_learned in translation.learning:
            lately = (last_learned > 0) & (numbers - last_learned <= tuning.DETECTION_DELAY_WINDOWS)
            self.others[name].unsound |= ((drifting | drifting[:, [place]]) & lately).any(axis=0)

    def end_period(self) -> None:
        """Discards the suspect references, and forgets the learned releases that are longest unseen."""
        for release in self.others.values():
            if not release.in_file:
                for reference in release.own:
                    reference.reset(release.unsound)
            release.unsound[:] = False
        # A release from the reference file is never forgotten, since it may be yet to come.
        learned = [name for name, release in self.others.items() if not release.in_file]
        learned.sort(key=lambda name: self.others[name].last_window)
        for name in learned[:-_MAX_LEARNED_RELEASES]:
            del self.others[name]

    def _release(self, name: str, columns: list[ReleaseColumn], cohorts: int) -> Release:
        """Returns the state of a release, which is created or grown as needed."""
        release = self.others.setdefault(name, Release())
        release.own = release.own or [ReleaseReference.empty(column.scale) for column in columns]
        release.resize(cohorts)
        for reference, column in zip(release.own, columns, strict=True):
            reference.grow(COLUMN_CONTRAST, column.variation.weights.shape[-1])
        return release


def name_of(cohort: str) -> str:
    """Returns the release that a cohort such as `version=2.0` stands for."""
    return without_decimal_zero(cohort.partition("=")[2])


def _learn_or_translate(
    reference: ReleaseReference,
    column: ReleaseColumn,
    fine: Floats,
    share: Floats,
    learnable: Bools,
    promoted: Bools,
    period: int,
    learned: Bools,
) -> Floats:
    """Returns the translated histograms of one release and column, as [window, cohort, bin].

    A cohort's window is either learned from or translated, never both. The former are marked in `learned`.
    """
    counts = np.zeros(column.usual.shape)
    for window, (seen, usual) in enumerate(zip(fine, column.usual, strict=True)):
        if promoted[window]:
            reference.reset(np.ones(len(seen), bool))
        present = seen.any(axis=-1) & usual.any(axis=-1)
        ready = reference.ready(share[window], period)
        cohorts = np.flatnonzero(present & ready)
        if len(cohorts):
            counts[window, cohorts] = reference.translate(
                cohorts, seen[cohorts], usual[cohorts], column.scale
            )
        cohorts = np.flatnonzero(present & ~ready & learnable[window])
        if len(cohorts):
            reference.learn(
                cohorts, seen[cohorts], usual[cohorts], share[window, cohorts], column.scale, column.variation
            )
            learned[window, cohorts] = True
    return counts
