"""Runs the encoders on closed windows, and lets them add to the detectors' scores if the config says so."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, any_along, logistic
from daews.checkpoint.component import (
    COHORT,
    Axes,
    Component,
)
from daews.config.schema import Model
from daews.drift.baseline import DriftBaseline
from daews.drift.stage import DriftStep
from daews.encoders.classes import from_logits
from daews.encoders.forecast import Forecast
from daews.encoders.inputs import INPUTS, LONG, InputFilters, horizons, line_up
from daews.encoders.observations import RecordedWindows, layout_of, observe
from daews.encoders.records import EncoderStageRecord
from daews.encoders.score_override import ScoreOverride
from daews.encoders.weights import Weights, shipped
from daews.quality.stage import QualityStep
from daews.windows.baseline import WindowBaseline
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import Windows

_AT_ONCE = 128  # samples, for flat memory

_weights: ContextVar[Callable[[], Weights]] = ContextVar("weights", default=shipped)
_takes: ContextVar[list[RecordedWindows] | None] = ContextVar("takes", default=None)


@contextmanager
def using(weights: Callable[[], Weights]) -> Iterator[None]:
    """Every layer that closes windows in the block asks for its encoders here, when it needs them."""
    token = _weights.set(weights)
    try:
        yield
    finally:
        _weights.reset(token)


@contextmanager
def recording() -> Iterator[list[RecordedWindows]]:
    """Collects what the encoders would be given in the block, by every layer, and does not run them."""
    takes: list[RecordedWindows] = []
    token = _takes.set(takes)
    try:
        yield takes
    finally:
        _takes.reset(token)


@dataclass
class EncoderStage(Component, record=EncoderStageRecord):
    """Nothing here depends on the weights, so they can change between any two windows."""

    filters: InputFilters
    past: Annotated[Floats, Axes(COHORT)]  # [cohort, step, input]: the vectors of the last scored windows
    override: ScoreOverride

    @classmethod
    def start(cls, drift: DriftBaseline) -> Self:
        return cls(
            InputFilters.empty(len(drift.standardisers), len(drift.design.names)),
            np.zeros((0, LONG - 1, len(INPUTS)), np.float32),
            ScoreOverride.empty(len(drift.anchor.signals)),
        )

    def run(
        self,
        model: Model,
        baseline: WindowBaseline,
        drift: DriftBaseline,
        cohort_index: CohortIndex,
        windows: Windows,
        step: DriftStep,
        quality: QualityStep,
    ) -> tuple[DriftStep, Forecast]:
        """Gives the step with the scores that levels are to follow.

        A provisional calibration does not know how windows vary, so it gives no inputs, and no probability.
        """
        forecast = Forecast.empty(step.scores.shape[:2])
        if (takes := _takes.get()) is not None:
            takes.append(RecordedWindows.of(model, baseline, drift, cohort_index, windows, step, quality))
        elif model.encoders != "off" and baseline.calibration != "provisional":
            seen, weights = observe(baseline, drift, step, quality), _weights.get()()
            vectors, leading = self.filters.read(layout_of(model, baseline, drift), seen)
            odds = self._infer(weights, vectors, seen.scored, forecast)
            forecast = replace(forecast, digest=weights.digest)
            if model.encoders == "warn":
                rarity = weights.card.chance.rarity(odds, seen.scored)
                step, early = self.override.apply(model, baseline.budget, step, rarity, leading)
                forecast = replace(forecast, early=early)
        return step, forecast

    def clear_evidence(self, cells: Bools, drift: DriftBaseline) -> None:
        """Forgets what these cells, as [cohort, signal], have shown. Their cohorts' vectors hold it too."""
        self.resize(len(cells))
        self.filters.clear_evidence(cells[:, drift.design.signal_of])
        self.past = self.past * ~any_along(cells, 1)[:, None, None]
        self.override.clear_evidence(cells)

    def _infer(self, weights: Weights, vectors: Floats, scored: Bools, forecast: Forecast) -> Floats:
        """Fills the forecast in, and gives the log odds of a warning."""
        self.grow(COHORT, scored.shape[1])
        lines, positions = line_up(self.past, vectors, scored)
        self.past = horizons(lines, np.arange(len(lines)), positions[-1], LONG - 1)
        odds, cells = np.zeros(scored.shape), np.argwhere(scored)
        for first in range(0, len(cells), _AT_ONCE):
            at = tuple(cells[first : first + _AT_ONCE].T)
            odds[at], logits = weights(horizons(lines, at[1], positions[at]))
            forecast.classes[at] = from_logits(logits)
        forecast.probability[scored] = logistic(odds[scored])
        return odds
