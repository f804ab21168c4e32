"""The stage for a model with `version`. It compares releases, and translates their predictions."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints, any_along, shares
from daews.checkpoint import codec
from daews.checkpoint.component import Component
from daews.config.durations import DAY, MINUTE
from daews.config.nearest import listing
from daews.config.schema import Model
from daews.drift.baseline import ANCHOR, DriftBaseline
from daews.drift.calibration.scale import Scale
from daews.metrics import catalog
from daews.metrics.samples import Sample
from daews.quality.fault_reach import NO_FAULT
from daews.releases import tuning
from daews.releases.comparison import RELEASE, STRATUM, ReleaseComparison, ReleaseTrials
from daews.releases.records import ReleaseStageRecord
from daews.releases.references import ReleaseColumn, ReleaseReferences, Translation
from daews.releases.release_reference import ReferenceVariation
from daews.releases.scale import ReleaseBins
from daews.releases.traffic import ReleaseTraffic
from daews.windows.baseline import WindowBaseline
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import Windows
from daews.windows.pauses import Exemptions
from daews.windows.seasonality import SeasonalProfile
from daews.windows.summaries.summarise import PLACES, ClosedWindows
from daews.windows.summaries.summary import Summary


def learning_windows(model: Model) -> int:
    """Returns for how many windows a release learns. The aim is a day, so that it sees every hour."""
    length = model.window.micros
    per_day = DAY // length if length >= MINUTE else 0
    return int(np.clip(per_day, tuning.MIN_LEARNING_WINDOWS, tuning.MAX_LEARNING_WINDOWS))


@dataclass(frozen=True)
class ReleaseWindows:
    """Closed windows, with their rows sorted by release."""

    windows: Windows
    summary: Summary
    traffic: ReleaseTraffic
    places: Ints  # the cohort of each release; 0 for those beyond the limit
    first: int  # the number of the first window, counted from the model's first


@dataclass
class ReleaseStage(Component, record=ReleaseStageRecord):
    """A monitor calls this stage before the quality checks, before the detectors and after the levels."""

    references: ReleaseReferences
    trials: ReleaseTrials

    @classmethod
    def start(cls, model: Model, from_file: ReleaseReferences | None) -> Self | None:
        if not model.version:
            return None
        return cls(deepcopy(from_file) or ReleaseReferences(), ReleaseTrials("predictions"))

    @property
    def known(self) -> list[str | None]:
        """The releases that the reference file covers."""
        in_file = [name for name, release in self.references.others.items() if release.in_file]
        return [self.references.native, *in_file]

    def split_by_release(
        self,
        model: Model,
        baseline: WindowBaseline,
        cohort_index: CohortIndex,
        windows: Windows,
        closed: ClosedWindows,
        first: int,
    ) -> ReleaseWindows:
        """Splits closed windows by release, and advances the trials. It runs before the quality checks."""
        answers = closed.answered(model)
        places, codes = np.unique(answers[PLACES].to_numpy()[:, -1], return_inverse=True)
        traffic = ReleaseTraffic(answers, codes, (len(windows), len(places), len(cohort_index)))
        columns = baseline.basis.positions(model.per_release)
        if baseline.has_reference:
            self.references.guess_native(answers, cohort_index, baseline.basis, columns)
            self.references.clear_expected_flaws(closed.summary, traffic, places, cohort_index, columns)
        if model.prediction:
            names = pl.Series(
                RELEASE, [cohort_index.names[place].partition("=")[2] for place in places], pl.String
            )
            other_splits = range(len(model.cohorts) - 1)  # the last split holds the releases
            splits = [pl.col(PLACES).arr.get(split).alias(str(split)) for split in other_splits]
            stratum = pl.struct(splits).hash() if splits else pl.lit(0)
            rows = answers.with_columns(names.gather(codes), stratum.alias(STRATUM)).drop(PLACES)
            self.trials.advance(windows, rows.filter(places[codes] > 0), self.known)
        return ReleaseWindows(windows, closed.summary, traffic, places, first)

    def translate(
        self,
        model: Model,
        baseline: WindowBaseline,
        drift: DriftBaseline,
        cohort_index: CohortIndex,
        by_release: ReleaseWindows,
        reach: Floats,
        exemptions: Exemptions,
    ) -> Translation:
        """Returns the windows as the detectors are to see them. Only healthy ones are learned from."""
        healthy = (reach <= NO_FAULT) & ~exemptions.drift[..., None]
        columns = [
            _release_column(baseline, drift, name, by_release.windows, len(cohort_index))
            for name in model.per_release
        ]
        period = learning_windows(model)
        return self.references.translate(
            by_release.summary,
            by_release.traffic,
            by_release.places,
            cohort_index,
            columns,
            healthy,
            by_release.first,
            period,
        )

    def mark_suspect(
        self, model: Model, baseline: WindowBaseline, translation: Translation, levels: Ints, first: int
    ) -> None:
        """Marks what was learned while inputs drifted. `levels` has the signals, then the boundaries."""
        inputs = baseline.basis.positions(
            name for name in baseline.basis.names if name not in model.per_release
        )
        self.references.mark_suspect(translation, any_along(levels[..., inputs] >= 2, -1), first)

    def inherit(
        self, old: Self, model: Model, before: WindowBaseline, after: WindowBaseline, *, same_cohorts: bool
    ) -> None:
        """Takes over the trials after a change of baseline, and the references if they still fit."""

        def columns(baseline: WindowBaseline) -> list[bytes]:
            basis = baseline.basis
            return [codec.encode(basis.bins[position]) for position in basis.positions(model.per_release)]

        self.trials = old.trials
        if same_cohorts and columns(before) == columns(after):
            self.references = old.references

    def notes(self) -> list[str]:
        """Returns sentences that say how the releases that the reference lacks were treated."""
        words = {
            True: "were scored for drift only once daews had learned a reference from their first windows",
            False: "were not scored for drift, as daews was still learning their reference",
        }
        learned = {name: release for name, release in self.references.others.items() if not release.in_file}
        notes = []
        for scored, treatment in words.items():
            names = [name for name, release in learned.items() if release.scored == scored]
            if names:
                notes.append(f"The predictions of release {listing(names, 5)} {treatment}.")
        return notes

    def comparisons(self, model: Model) -> list[ReleaseComparison]:
        return self.trials.comparisons(model, ever=True)

    def samples(
        self, model: Model, baseline: WindowBaseline, cohort_index: CohortIndex, retired: Bools
    ) -> Iterator[Sample]:
        for comparison in self.trials.comparisons(model):
            yield from comparison.samples()
        for cohort, is_release, is_retired in zip(
            cohort_index.names, cohort_index.releases, retired, strict=False
        ):
            if is_release and model.per_release and not is_retired:
                state = self.references.state_of(cohort) if baseline.has_reference else "none"
                yield Sample(catalog.RELEASE_REFERENCE, (model.name, cohort, "observable", state), 1)


def _release_column(
    baseline: WindowBaseline, drift: DriftBaseline, name: str, windows: Windows, cohorts: int
) -> ReleaseColumn:
    """Cuts one column's part out of the drift baseline."""
    position = baseline.basis.names.index(name)
    anchor = drift.anchor
    standardiser = drift.standardisers[ANCHOR]
    sources = anchor.sources(cohorts)
    effects = tuple(effect[:, :, position] for effect in anchor.profile.whole_effects)
    profile = SeasonalProfile(anchor.profile.mean[:, position], effects)
    contrasts = np.flatnonzero(drift.design.signal_of == position)
    return ReleaseColumn(
        name,
        position,
        ReleaseBins(baseline.basis.bins[position], baseline.basis.width),
        shares(profile.at(baseline.calendar.slots(windows), len(windows)))[:, sources],
        drift.mean_bias[sources, position],
        anchor.signals.centres[position],
        ReferenceVariation(
            standardiser.weights[sources, position][..., drift.design.slot_of[contrasts]],
            Scale(*(array[np.ix_(sources, contrasts)] for array in vars(standardiser.contrasts).values())),
        ),
    )
