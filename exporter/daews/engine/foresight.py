"""Runs the encoders on closed windows, and lets them add to the detectors' scores if the config says so."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, any_along, logistic, ratio, smooth, widen
from daews.calibration.budget import OFF_RATE, score_at
from daews.config.schema import Model
from daews.encoders.classes import from_logits
from daews.encoders.inputs import INPUTS, LONG, Filters, horizons, line_up
from daews.encoders.weights import Weights, shipped
from daews.engine.baseline import Baseline, DriftBaseline, drift_thresholds
from daews.engine.drift import DriftStep
from daews.engine.forecast import Forecast
from daews.engine.observing import Take, layout_of, observe
from daews.engine.quality import QualityStep
from daews.summaries.roster import Roster
from daews.summaries.windows import Windows

SHARE = 0.5  # of the false-alert budget, under `encoders: warn`
_AT_ONCE = 128  # samples, for flat memory

_weights: ContextVar[Callable[[], Weights]] = ContextVar("weights", default=shipped)
_takes: ContextVar[list[Take] | None] = ContextVar("takes", default=None)


@contextmanager
def using(weights: Callable[[], Weights]) -> Iterator[None]:
    """Every layer that closes windows in the block asks for its encoders here, when it needs them."""
    token = _weights.set(weights)
    try:
        yield
    finally:
        _weights.reset(token)


@contextmanager
def recording() -> Iterator[list[Take]]:
    """Collects what the encoders would be given in the block, by every layer, and does not run them."""
    takes: list[Take] = []
    token = _takes.set(takes)
    try:
        yield takes
    finally:
        _takes.reset(token)


@dataclass
class Foresight:
    """Nothing here depends on the weights, so they can change between any two windows."""

    filters: Filters
    past: Floats  # [cohort, step, input]: the vectors of the last scored windows
    smoothed: Floats  # [cohort, signal]: the encoders' scores
    breaches: Ints  # likewise: a bit for each of the detectors' last k

    @classmethod
    def start(cls, drift: DriftBaseline) -> Self:
        return cls(
            Filters.none(len(drift.lenses), len(drift.design.names)),
            np.zeros((0, LONG - 1, len(INPUTS)), np.float32),
            np.zeros((0, len(drift.anchor.signals))),
            np.zeros((0, len(drift.anchor.signals)), np.int32),
        )

    def run(
        self,
        model: Model,
        baseline: Baseline,
        roster: Roster,
        windows: Windows,
        step: DriftStep,
        quality: QualityStep,
    ) -> tuple[DriftStep, Forecast]:
        """Gives the step with the scores that levels are to follow.

        A provisional calibration does not know how windows vary, so it gives no inputs, and no probability.
        """
        forecast = Forecast.none(step.scores.shape[:2])
        if (takes := _takes.get()) is not None:
            takes.append(Take.of(model, baseline, roster, windows, step, quality))
        elif model.encoders != "off" and baseline.calibration != "provisional":
            seen, weights = observe(baseline, step, quality), _weights.get()()
            vectors, leading = self.filters.read(layout_of(model, baseline), seen)
            odds = self._infer(weights, vectors, seen.scored, forecast)
            forecast = replace(forecast, digest=weights.digest)
            if model.encoders == "warn":
                rarity = weights.card.chance.rarity(odds, seen.scored) - np.log(baseline.budget)
                step, early = self._lift(model, step, rarity, leading)
                forecast = replace(forecast, early=early)
        return step, forecast

    def drop(self, cells: Bools, drift: DriftBaseline) -> None:
        """Forgets what these cells, as [cohort, signal], have shown. Their cohorts' vectors hold it too."""
        cohorts = len(cells)
        kept = ~cells[:, None, None, drift.design.signal_of]
        self.filters.means = widen(self.filters.means, cohorts) * kept
        self.past = widen(self.past, cohorts) * ~any_along(cells, 1)[:, None, None]
        self.smoothed = widen(self.smoothed, cohorts) * ~cells
        self.breaches = widen(self.breaches, cohorts) * ~cells

    def _infer(self, weights: Weights, vectors: Floats, scored: Bools, forecast: Forecast) -> Floats:
        """Fills the forecast in, and gives the log odds of a warning."""
        lines, positions = line_up(widen(self.past, scored.shape[1]), vectors, scored)
        self.past = horizons(lines, np.arange(len(lines)), positions[-1], LONG - 1)
        odds, cells = np.zeros(scored.shape), np.argwhere(scored)
        for first in range(0, len(cells), _AT_ONCE):
            at = tuple(cells[first : first + _AT_ONCE].T)
            odds[at], logits = weights(horizons(lines, at[1], positions[at]))
            forecast.classes[at] = from_logits(logits)
        forecast.probability[scored] = logistic(odds[scored])
        return odds

    def _lift(self, model: Model, step: DriftStep, rarity: Floats, leading: Bools) -> tuple[DriftStep, Bools]:
        """The signals that have moved most in a cohort get the higher of their own score and the encoders'.

        So persistence, hysteresis, episodes and the rules treat a pre-emergent warning as any other. Also
        gives the cells whose own scores would not pass the rule of persistence.
        """
        policy, cohorts = drift_thresholds(model), leading.shape[1]
        own = _within(step.scores, 1 - SHARE)
        foreseen = _within(logistic(rarity.clip(-12, 12)), SHARE)[..., None] * leading
        foreseen *= foreseen > score_at(OFF_RATE)  # a faint doubt must not keep a level from ending
        smoothed = smooth(foreseen, step.scored, widen(self.smoothed, cohorts), model.persistence.smoothing)
        self.smoothed, self.breaches = smoothed[-1].copy(), widen(self.breaches, cohorts)
        early = np.empty(own.shape, bool)
        for window, (breach, scored) in enumerate(zip(own > policy.breach[1], step.scored, strict=True)):
            self.breaches = np.where(scored, (self.breaches << 1 | breach) % 2**policy.k, self.breaches)
            early[window] = np.bitwise_count(self.breaches) < policy.q
        lifted = replace(
            step,
            scores=np.maximum(own, foreseen),
            smoothed=np.maximum(_within(step.smoothed, 1 - SHARE), smoothed),
            agreed=step.agreed | (smoothed > policy.on[1]),
        )
        return lifted, early


def _within(scores: Floats, share: float) -> Floats:
    """The scores of one who has only a share of the budget: their odds shrink by it."""
    return ratio(share * scores, 1 - (1 - share) * scores)
