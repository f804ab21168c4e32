"""What late rows mean for the windows that take them, and which cohorts are late by habit."""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from daews.arrays import Bools, Floats, Ints, quantile_where, ratio
from daews.checkpoint.component import (
    COHORT,
    Axes,
    Component,
)
from daews.config.schema import Model
from daews.windows.baseline import WindowBaseline
from daews.windows.grid import Windows
from daews.windows.late_rows import LateRows
from daews.windows.records import LatenessModelRecord
from daews.windows.seasonality import SeasonalProfile

_MEMORY = 8  # windows with rows
_HABITUAL = 0.25  # a usual share of late rows from which a cohort's punctual ones may pause
_NOTABLE = 0.1
_BLURRING = 0.03  # of a window's rows
_FIRST_UPLOAD = 26  # windows


@dataclass(frozen=True)
class Lateness:
    """Arrays are [window, cohort]."""

    late_rows: LateRows
    rows: Floats  # late ones
    share: Floats
    habit: Floats  # the usual share
    patience: Floats  # windows without a row that the habit explains
    recurring: Bools  # it has had late rows lately, before this window
    mixed: Bools  # [window]: it is too soon to tell missing devices from late ones, so the mix is not scored
    blurred: Bools  # [window]: rows come late, so the cohorts' shares of those that came are no evidence

    def season(
        self, profile: SeasonalProfile, baseline: WindowBaseline, windows: Windows, sources: Ints
    ) -> Floats:
        """What to add to a profile's rates, [window, cohort, ...], for each row to count at its own time."""
        change = np.zeros((*self.rows.shape, *profile.mean.shape[1:]), np.float32)
        # Cycles that were learned from live windows have the usual lateness in them already.
        weight = ratio(self.share, self.rows) * ~(self.recurring & baseline.learned_live)
        taking = baseline.calendar.slots(windows)
        for window in np.flatnonzero(self.rows[:, 0]).tolist():
            late = self.late_rows.within(window, window + 1)
            own = baseline.calendar.slots(Windows.between(late.starts, late.ends))
            for effect, (slots, _), (now, _) in zip(profile.effects, own, taking, strict=False):
                used, keys = np.unique(np.append(slots, now[window]), return_inverse=True)
                rows = late.by_cohort(keys[:-1], (len(used), len(sources)), late.rows)
                rows[keys[-1]] -= self.rows[window]
                change[window] += np.einsum(
                    "uc,uc...->c...", rows * weight[window], effect[used[:, None], sources]
                )
        return change

    def concurrent(self, scored: Bools) -> Bools:
        """Whether each cohort's rows are from the same time as those of the `scored` ones."""
        usual = quantile_where(self.share, scored, 0.25, axis=1)
        return (self.share <= usual + _NOTABLE) & (self.share <= 0.5)


def _none() -> Floats:
    return np.zeros(0)


@dataclass
class LatenessModel(Component, record=LatenessModelRecord):
    """How late each cohort's rows usually are."""

    windows: Annotated[Floats, Axes(COHORT)] = field(default_factory=_none)  # with rows
    share: Annotated[Floats, Axes(COHORT)] = field(default_factory=_none)
    lag: Annotated[Floats, Axes(COHORT)] = field(default_factory=_none)  # in windows, of the oldest rows
    late_until: Annotated[Floats, Axes(COHORT)] = field(default_factory=_none)
    blurred_until: int = 0
    closed: int = 0

    def stretch_windows(self, stretch: float) -> None:
        """Restates the lags for windows that are `stretch` times as long."""
        self.lag = self.lag / stretch

    def follow(self, model: Model, windows: Windows, rows: Floats, late_rows: LateRows) -> Lateness:
        shape = len(windows), rows.shape[1]
        self.resize(shape[1])
        late = late_rows.by_cohort(late_rows.windows, shape, late_rows.rows)
        settling = (
            min(model.lateness_limit // model.window.micros, _FIRST_UPLOAD)
            if model.device and model.window.micros
            else 0
        )
        mixed, self.closed = self.closed + np.arange(len(windows)) < settling, self.closed + len(windows)
        habit, patience = np.zeros((2, *shape))
        found = Lateness(
            late_rows,
            late,
            ratio(late, rows),
            habit,
            patience,
            np.zeros(shape, bool),
            mixed,
            np.zeros_like(mixed),
        )
        if not (len(late_rows) or self.lag.any()):
            self.windows += (rows > 0).sum(axis=0)
            return found
        ages = (windows.ends[late_rows.windows] - late_rows.starts) / model.window.micros
        lags = late_rows.by_cohort(late_rows.windows, shape, ages, np.maximum)
        for window, end in enumerate(windows.ends.tolist()):
            seen, share = rows[window] > 0, found.share[window]
            self.windows += seen
            self.share += seen * (share - self.share) / np.clip(self.windows, 1, _MEMORY)
            self.lag = np.where(share > _NOTABLE, np.maximum(lags[window], 0.9 * self.lag), self.lag)
            found.habit[window], found.patience[window] = self.share, 2 * self.lag * (self.share > _HABITUAL)
            found.recurring[window] = (self.late_until > 0) & (end <= self.late_until)
            # The next upload is about as far off as this one's oldest rows are.
            until = end + 2 * self.lag * model.window.micros
            self.late_until = np.where(share > _NOTABLE, until, self.late_until)
            if share[0] > _BLURRING:
                self.blurred_until = max(
                    self.blurred_until, int(end + 2 * lags[window, 0] * model.window.micros)
                )
            found.blurred[window] = self.blurred_until > 0 and end <= self.blurred_until
            self.lag = np.maximum(self.lag, late[window] > 0)
        return found
