"""Runs the forecast of harm on closed windows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np

from daews.arrays import Bools, Floats, Ints, logistic
from daews.config.schema import Derived, Model
from daews.encoders.harm import tuning
from daews.encoders.harm.daily_history import DailyHistory
from daews.encoders.harm.inputs import MEASURED, loss_inputs
from daews.encoders.harm.weights import shipped
from daews.notifications.loss import LossReport


@dataclass(frozen=True)
class UnlabelledWindows:
    """What some windows tell without labels."""

    cohorts: tuple[str, ...]
    ends: Ints
    inputs: Floats  # [window, cohort, input], from `traffic_inputs`
    watched: Bools  # [window, cohort]: it has rows, and is not paused

    def vectors(self, model: Model, reports: Sequence[LossReport], label_delay: int = 0) -> Floats:
        """Returns all the inputs, which are zero for a cohort that is not watched. Training delays labels."""
        of_loss = loss_inputs(model, reports, self.cohorts, self.ends, label_delay)
        return np.concatenate([of_loss, self.inputs], axis=-1) * self.watched[..., None]


_recorded: ContextVar[list[UnlabelledWindows] | None] = ContextVar("recorded", default=None)


@contextmanager
def recording() -> Iterator[list[UnlabelledWindows]]:
    """Records for training what the forecast would be given in the block, and does not run it."""
    recorded: list[UnlabelledWindows] = []
    token = _recorded.set(recorded)
    try:
        yield recorded
    finally:
        _recorded.reset(token)


def is_forecast(model: Model) -> bool:
    """Whether the model is one for which the forecast was found to be calibrated."""
    return (
        model.encoders != "off"
        and model.label is not None
        and not isinstance(model, Derived)
        and tuning.SHORTEST_WINDOW <= model.window.micros <= tuning.LONGEST_WINDOW
    )


def forecast_harm(
    model: Model, history: DailyHistory, windows: UnlabelledWindows, reports: Sequence[LossReport]
) -> Floats:
    """Returns the probability of harm as [window, cohort]. It is NaN where no recent loss is measured."""
    probability = np.full(windows.watched.shape, np.nan, np.float32)
    if (recorded := _recorded.get()) is not None:
        recorded.append(windows)
        return probability
    sequences = history.add(windows.ends, windows.vectors(model, reports))
    measured = sequences.vectors[..., MEASURED] > 0
    if measured.any():
        probability[measured] = logistic(shipped().log_odds(sequences, *np.nonzero(measured)))
    return probability
