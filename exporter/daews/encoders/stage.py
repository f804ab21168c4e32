"""Runs the encoders on closed windows, and lets them add to the detectors' scores if the config says so."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, any_along, logistic
from daews.checkpoint.component import COHORT, Axes, Component
from daews.config.schema import Model
from daews.drift.baseline import DriftBaseline
from daews.drift.step import DriftStep
from daews.encoders.classes import from_logits
from daews.encoders.forecast import Forecast
from daews.encoders.inputs import INPUTS, LONG, InputFilters, append_scored, horizons
from daews.encoders.observations import RecordedWindows, layout_of, observe
from daews.encoders.onnx_loading import SAMPLES_AT_ONCE
from daews.encoders.records import EncoderStageRecord
from daews.encoders.score_override import ScoreOverride
from daews.encoders.weights import Weights, shipped
from daews.quality.stage import QualityStep
from daews.windows.baseline import WindowBaseline
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import Windows

_weights: ContextVar[Callable[[], Weights]] = ContextVar("weights", default=shipped)
_recorded: ContextVar[list[RecordedWindows] | None] = ContextVar("recorded", default=None)


@contextmanager
def using(weights: Callable[[], Weights]) -> Iterator[None]:
    """Sets the encoders for every layer that closes windows in the block. `weights` is called on demand."""
    token = _weights.set(weights)
    try:
        yield
    finally:
        _weights.reset(token)


@contextmanager
def recording() -> Iterator[list[RecordedWindows]]:
    """Records for training what the encoders would be given in the block, and does not run them."""
    recorded: list[RecordedWindows] = []
    token = _recorded.set(recorded)
    try:
        yield recorded
    finally:
        _recorded.reset(token)


def watches_drift(model: Model) -> bool:
    """The probability of drift is not calibrated on real traffic, so a config must ask for it."""
    return model.encoders in ("inform", "warn")


@dataclass
class EncoderStage(Component, record=EncoderStageRecord):
    """The encoders' state. Nothing in it depends on the weights, so they can change between two windows."""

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
        """Returns the step with the scores that the levels follow, and the encoders' forecast.

        A provisional calibration does not know how windows vary, so it gives no inputs and no probability.
        """
        forecast = Forecast.empty(step.scores.shape[:2])
        recorded = _recorded.get()
        if recorded is not None:
            recorded.append(RecordedWindows.of(model, baseline, drift, cohort_index, windows, step, quality))
            return step, forecast
        if not watches_drift(model) or baseline.calibration == "provisional":
            return step, forecast

        outputs = observe(baseline, drift, step, quality)
        load_weights = _weights.get()
        weights = load_weights()
        vectors, leading = self.filters.read(layout_of(model, baseline, drift), outputs)
        odds = self._infer(weights, vectors, outputs.scored, forecast)
        forecast = replace(forecast, digest=weights.digest)
        if model.encoders == "warn":
            rarity = weights.card.chance.rarity(odds, outputs.scored)
            step, early = self.override.apply(model, baseline.budget, step, rarity, leading)
            forecast = replace(forecast, early=early)
        return step, forecast

    def clear_evidence(self, cells: Bools, drift: DriftBaseline) -> None:
        """Forgets what these cells, [cohort, signal], have shown, and the past vectors of their cohorts."""
        self.resize(len(cells))
        self.filters.clear_evidence(cells[:, drift.design.signal_of])
        self.past = self.past * ~any_along(cells, 1)[:, None, None]
        self.override.clear_evidence(cells)

    def _infer(self, weights: Weights, vectors: Floats, scored: Bools, forecast: Forecast) -> Floats:
        """Runs the networks and fills in `forecast`. Returns the log odds of drift, as [window, cohort]."""
        self.grow(COHORT, scored.shape[1])
        sequences, positions = append_scored(self.past, vectors, scored)
        self.past = horizons(sequences, np.arange(len(sequences)), positions[-1], LONG - 1)
        odds = np.zeros(scored.shape)
        samples = np.argwhere(scored)
        for first in range(0, len(samples), SAMPLES_AT_ONCE):
            windows, cohorts = samples[first : first + SAMPLES_AT_ONCE].T
            odds[windows, cohorts], logits = weights(
                horizons(sequences, cohorts, positions[windows, cohorts])
            )
            forecast.classes[windows, cohorts] = from_logits(logits)
        forecast.probability[scored] = logistic(odds[scored])
        return odds
