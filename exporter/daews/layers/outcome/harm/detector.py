"""Decides in which cohorts the loss is up and stays up.

A CUSUM gathers the loss beyond the tolerance, up to a threshold that keeps the false-alert budget. Harm
begins when that is passed and the recent mean is beyond the tolerance too. It ends when that mean is down,
or sooner where a second CUSUM shows that the loss is.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

import numpy as np

from daews.arrays import Bools, Floats, Ints, ratio
from daews.checkpoint.component import COHORT, Axes, Component
from daews.config.durations import MINUTE
from daews.config.schema import Model
from daews.layers.outcome import tuning
from daews.layers.outcome.harm.losses import LOSS_NAMES, WindowLosses
from daews.layers.outcome.harm.reference import ReferenceLoss
from daews.layers.outcome.records import HarmDetectorRecord
from daews.notifications.loss import CohortLoss, LossReport
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import Windows
from daews.windows.pauses import Exemptions, PauseSpan
from daews.windows.retirement import CohortActivity

_OVERSHOOT = 1.166  # Siegmund's correction for steps that pass the threshold, in standard deviations


class DetectorStep(NamedTuple):
    """What one window has shown. The arrays are by cohort."""

    window: int  # its place among the windows that were given
    alarmed: Bools  # all conditions for harm to begin hold in this window
    retired: Bools


def _floats() -> Floats:
    return np.zeros(0)


@dataclass
class HarmDetector(Component, record=HarmDetectorRecord):
    """The excess is the loss as a multiple of the reference's, less 1."""

    harmed: Annotated[Bools, Axes(COHORT)] = field(default_factory=lambda: np.zeros(0, bool))
    cusum: Annotated[Floats, Axes(COHORT)] = field(default_factory=_floats)  # of the rows' excess
    recovery: Annotated[Floats, Axes(COHORT)] = field(default_factory=_floats)  # the CUSUM of its fall
    # The present rise, which is the windows since the CUSUM was last at zero.
    rise_start: Annotated[Ints, Axes(COHORT)] = field(default_factory=lambda: np.zeros(0, np.int64))
    rise_windows: Annotated[Floats, Axes(COHORT)] = field(default_factory=_floats)
    rise_rows: Annotated[Floats, Axes(COHORT)] = field(default_factory=_floats)
    rise_loss: Annotated[Floats, Axes(COHORT)] = field(default_factory=_floats)
    # Sums over windows with labels, in which the older ones fade.
    windows: Annotated[Floats, Axes(COHORT)] = field(default_factory=_floats)
    rows: Annotated[Floats, Axes(COHORT)] = field(default_factory=_floats)
    squared_rows: Annotated[Floats, Axes(COHORT)] = field(default_factory=_floats)
    loss: Annotated[Floats, Axes(COHORT)] = field(default_factory=_floats)
    excess: Annotated[Floats, Axes(COHORT)] = field(default_factory=_floats)  # clipped
    activity: CohortActivity = field(default_factory=CohortActivity)
    end: int = 0  # of the newest window with labels

    def advance(
        self,
        model: Model,
        reference: ReferenceLoss,
        cohort_index: CohortIndex,
        windows: Windows,
        losses: WindowLosses,
        pauses: Sequence[PauseSpan],
    ) -> Iterator[DetectorStep]:
        """Takes in the windows one by one, and yields after each."""
        self.resize(len(cohort_index))
        usual = reference.of(cohort_index)
        exempt = Exemptions.of(pauses, windows, cohort_index, np.zeros(losses.rows.shape, bool))
        labelled, total = (_unpaused(sums, exempt, cohort_index) for sums in (losses.labelled, losses.total))
        budget, memory = model.budget_windows(reference.window_length), memory_windows(model)
        for index in range(len(windows)):
            alarmed = self._add_window(
                model, usual, labelled[index], total[index], int(windows.starts[index]), budget, memory
            )
            if labelled[index].any():
                self.end = int(windows.ends[index])
            rows, paused = losses.rows[index : index + 1], exempt.quality[index : index + 1]
            exemptions = Exemptions(paused, paused, self.activity.still_retired(rows))
            retired = self.activity.add_windows(model, cohort_index, rows, exemptions)
            if retired.any():
                self.clear(retired)
            yield DetectorStep(index, alarmed, retired)

    def clear(self, cohorts: Bools) -> None:
        """Forgets these cohorts' losses, but not whether they send rows."""
        for name, axes in self._arrays().items():
            setattr(self, name, axes.reset(getattr(self, name), cohorts))

    @property
    def recent_loss(self) -> Floats:
        return ratio(self.loss, self.rows)

    @property
    def risen_loss(self) -> Floats:
        """The recent mean lags behind a rise, so this is the rise's own mean where that is higher."""
        return np.maximum(self.recent_loss, ratio(self.rise_loss, self.rise_rows))

    def report(self, model: Model, reference: ReferenceLoss, cohort_index: CohortIndex) -> LossReport:
        """A mean of few rows would tell of single labels, so their cohorts are left out."""
        self.resize(len(cohort_index))
        recent = np.where(self.harmed, self.risen_loss, self.recent_loss).tolist()
        usual = reference.of(cohort_index)[0].tolist()
        cohorts = {
            cohort_index.names[cohort]: CohortLoss(recent[cohort], usual[cohort], bool(self.harmed[cohort]))
            for cohort in np.flatnonzero(self.harmed | (self.rows >= model.min_rows)).tolist()
        }
        return LossReport(self.end, LOSS_NAMES[model.loss], cohorts)

    def _add_window(
        self,
        model: Model,
        usual: Floats,
        rows: Floats,
        loss: Floats,
        start: int,
        budget: float,
        memory: float,
    ) -> Bools:
        mean, row_variance, window_variance, standard_error = usual
        # A rise must also stand out from what is unknown of the reference's own mean.
        seen = rows > 0
        tolerance = model.loss_tolerance * _tolerance_factors(seen | (self.rows > 0))
        tolerance = np.maximum(tolerance, tuning.REFERENCE_ERRORS * standard_error)

        # A thin cohort forgets more slowly, so that its mean is steady enough to compare with the tolerance.
        kept = 1 - np.minimum(1 / memory, rows * (tuning.RECENT_MEAN_ERROR * tolerance) ** 2 / row_variance)
        self.windows = kept * self.windows + seen
        self.rows = kept * self.rows + rows
        self.squared_rows = kept * self.squared_rows + rows**2
        self.loss = kept * self.loss + loss

        # The variance that one row adds to the CUSUM follows from how many labels the windows now have.
        variance = row_variance + window_variance * ratio(self.squared_rows, self.rows)
        usual_rows = ratio(self.rows, self.windows, 1)
        deviation = np.sqrt(variance * usual_rows)  # of one window's sum
        excess = loss / mean - rows
        outlier = tolerance * rows + tuning.LOSS_CLIP * deviation
        self.excess = kept * self.excess + np.minimum(excess, np.maximum(outlier, tuning.SURE_EXCESS * rows))
        self.excess = np.minimum(self.excess, tuning.RECENT_EXCESS_CAP * tolerance * self.rows)
        recent = ratio(self.excess, self.rows)

        run_length = budget / _budget_shares(self.rows > 0)
        threshold = deviation * _threshold(tolerance * usual_rows / deviation, run_length)
        cusum = np.maximum(self.cusum + np.minimum(excess, outlier) - tolerance * rows, 0)
        self.rise_start = np.where((self.cusum > 0) | self.harmed, self.rise_start, start)
        self.rise_windows = (self.rise_windows + seen) * (cusum > 0)
        self.rise_rows = (kept * self.rise_rows + rows) * (cusum > 0)
        self.rise_loss = (kept * self.rise_loss + loss) * (cusum > 0)
        self.cusum = np.minimum(cusum, tuning.CUSUM_CAP * threshold)

        lasting = (self.rise_windows >= tuning.FEWEST_HARM_WINDOWS) & (self.rise_rows >= model.min_rows)
        alarmed: Bools = seen & lasting & (cusum > threshold) & (recent > tolerance)

        release = tuning.RELEASE_SHARE * tolerance
        self.recovery = np.maximum(self.recovery + release * rows - excess, 0) * self.harmed
        enough = deviation * _threshold((tolerance - release) * usual_rows / deviation, run_length)
        recovered = (self.recovery > enough) & (cusum == 0)
        self.harmed = alarmed | (self.harmed & (recent > release) & ~recovered)
        # What has passed no longer counts as recent.
        self.excess = np.where(recovered, 0, self.excess)
        self.loss = np.where(recovered & seen, ratio(loss, rows) * self.rows, self.loss)
        return alarmed


def memory_windows(model: Model) -> float:
    """The number of windows over which the recent mean fades. Windows under a minute have no daily cycle."""
    if model.window.micros < MINUTE:
        return tuning.FEWEST_MEMORY_WINDOWS
    windows = tuning.LOSS_MEMORY / model.window.micros
    return min(max(windows, tuning.FEWEST_MEMORY_WINDOWS), tuning.MOST_MEMORY_WINDOWS)


def _unpaused(sums: Floats, exempt: Exemptions, cohort_index: CohortIndex) -> Floats:
    """Leaves out the paused cohorts. As for drift, `all` can do without some of the first split's."""
    first_split = cohort_index.members(0)
    kept: Floats = sums * ~exempt.drift
    kept[:, 0] -= (sums * exempt.drift)[:, first_split].sum(axis=1)
    return np.maximum(kept, 0)


def _tolerance_factors(watched: Bools) -> Floats:
    """Among many cohorts, some are always worse than in the reference while the model as a whole is not."""
    factors = np.full(
        len(watched), np.clip(watched[1:].sum() / tuning.FEW_COHORTS, 1, tuning.LARGEST_COHORT_FACTOR)
    )
    factors[0] = 1
    return factors


def _budget_shares(watched: Bools) -> Floats:
    """Half of the budget goes to `all`, and the cohorts share the rest."""
    cohorts = int(watched[1:].sum())
    shares = np.full(len(watched), 0.5 / max(cohorts, 1))
    shares[0] = 0.5 if cohorts else 1
    return shares


def _threshold(slack: Floats, run_length: Floats) -> Floats:
    """Solves Siegmund's approximation of a CUSUM's mean run length. Both are in standard deviations.

    With x = 2 slack (threshold + 1.166), the run length is (exp(x) - x - 1) / (2 slack²).
    """
    target = 2 * slack**2 * run_length
    x = np.log1p(target + np.sqrt(2 * target))
    for _ in range(3):  # Newton's method
        x -= (np.expm1(x) - x - target) / np.expm1(x)
    return np.maximum(x / (2 * slack) - _OVERSHOOT, 1)
