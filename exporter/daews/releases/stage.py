"""The stage of a model with `version`: between the quality checks and the detectors."""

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
from daews.drift.calibration.scale import Scale as Variation
from daews.metrics import catalog
from daews.metrics.samples import Sample
from daews.quality.fault_reach import NO_FAULT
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

_FEWEST_TO_LEARN, _MOST_TO_LEARN = 24, 288


def learning_windows(model: Model) -> int:
    """A day, so that a release's reference has seen every hour; within bounds."""
    length = model.window.micros
    return int(np.clip(DAY // length if length >= MINUTE else 0, _FEWEST_TO_LEARN, _MOST_TO_LEARN))


@dataclass(frozen=True)
class ReleaseWindows:
    """Closed windows, by release."""

    windows: Windows
    summary: Summary
    traffic: ReleaseTraffic
    places: Ints  # the cohort of each release; 0 for those beyond the limit
    first: int  # counted from the model's first window


@dataclass
class ReleaseStage(Component, record=ReleaseStageRecord):
    references: ReleaseReferences
    trials: ReleaseTrials

    @classmethod
    def start(cls, model: Model, from_file: ReleaseReferences | None) -> Self | None:
        if not model.version:
            return None
        return cls(deepcopy(from_file) or ReleaseReferences(), ReleaseTrials("predictions"))

    @property
    def known(self) -> list[str | None]:
        """The releases that the reference file speaks for."""
        return [
            self.references.native,
            *(name for name, each in self.references.others.items() if each.in_file),
        ]

    def take(
        self,
        model: Model,
        baseline: WindowBaseline,
        cohort_index: CohortIndex,
        windows: Windows,
        closed: ClosedWindows,
        first: int,
    ) -> ReleaseWindows:
        """Before the quality checks."""
        answers = closed.answered(model)
        places, codes = np.unique(answers[PLACES].to_numpy()[:, -1], return_inverse=True)
        traffic = ReleaseTraffic(answers, codes, (len(windows), len(places), len(cohort_index)))
        columns = baseline.basis.positions(model.per_release)
        if baseline.has_reference:
            self.references.adopt(answers, cohort_index, baseline.basis, columns)
            self.references.excuse_novelty(closed.summary, traffic, places, cohort_index, columns)
        if model.prediction:
            names = pl.Series(
                RELEASE, [cohort_index.names[place].partition("=")[2] for place in places], pl.String
            )
            splits = [pl.col(PLACES).arr.get(at).alias(str(at)) for at in range(len(model.cohorts) - 1)]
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
        served: ReleaseWindows,
        reach: Floats,
        exemptions: Exemptions,
    ) -> Translation:
        """What the detectors are to see."""
        healthy = (reach <= NO_FAULT) & ~exemptions.drift[..., None]
        columns = [
            _column(baseline, drift, name, served.windows, len(cohort_index)) for name in model.per_release
        ]
        period = learning_windows(model)
        return self.references.translate(
            served.summary,
            served.traffic,
            served.places,
            cohort_index,
            columns,
            healthy,
            served.first,
            period,
        )

    def review(
        self, model: Model, baseline: WindowBaseline, translation: Translation, levels: Ints, first: int
    ) -> None:
        """`levels` are those of the drift signals, and then of the boundaries."""
        inputs = baseline.basis.positions(
            name for name in baseline.basis.names if name not in model.per_release
        )
        self.references.review(translation, any_along(levels[..., inputs] >= 2, -1), first)

    def inherit(
        self, old: Self, model: Model, before: WindowBaseline, after: WindowBaseline, *, same_cohorts: bool
    ) -> None:
        """A new reference does not interrupt a comparison."""

        def columns(baseline: WindowBaseline) -> list[bytes]:
            basis = baseline.basis
            return [codec.encode(basis.bins[at]) for at in basis.positions(model.per_release)]

        self.trials = old.trials
        if same_cohorts and columns(before) == columns(after):
            self.references = old.references

    def notes(self) -> list[str]:
        """Of the releases that the reference lacks."""
        words = {
            True: "were scored for drift only once daews had learned a reference from their first windows",
            False: "were not scored for drift, as daews was still learning their reference",
        }
        others = [(name, each.scored) for name, each in self.references.others.items() if not each.in_file]
        return [
            f"The predictions of release {listing(names, 5)} {said}."
            for scored, said in words.items()
            if (names := [name for name, own in others if own == scored])
        ]

    def comparisons(self, model: Model) -> list[ReleaseComparison]:
        return self.trials.comparisons(model, ever=True)

    def samples(
        self, model: Model, baseline: WindowBaseline, cohort_index: CohortIndex, retired: Bools
    ) -> Iterator[Sample]:
        for comparison in self.trials.comparisons(model):
            yield from comparison.samples()
        for cohort, is_release, gone in zip(cohort_index.names, cohort_index.releases, retired, strict=False):
            if is_release and model.per_release and not gone:
                standing = self.references.standing(cohort) if baseline.has_reference else "none"
                yield Sample(catalog.RELEASE_REFERENCE, (model.name, cohort, "observable", standing), 1)


def _column(
    baseline: WindowBaseline, drift: DriftBaseline, name: str, windows: Windows, cohorts: int
) -> ReleaseColumn:
    position = baseline.basis.names.index(name)
    anchor, standardiser, sources = drift.anchor, drift.standardisers[ANCHOR], drift.anchor.sources(cohorts)
    profile = SeasonalProfile(
        anchor.profile.mean[:, position], tuple(each[:, :, position] for each in anchor.profile.effects)
    )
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
            Variation(*(each[np.ix_(sources, contrasts)] for each in vars(standardiser.contrasts).values())),
        ),
    )
