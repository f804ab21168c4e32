"""Learns how late each cohort's rows usually are, and what late rows mean for the windows that take them."""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from daews.arrays import Bools, Floats, Ints, quantile_where, ratio
from daews.checkpoint.component import COHORT, Axes, Component
from daews.config.schema import Model
from daews.windows import tuning
from daews.windows.baseline import WindowBaseline
from daews.windows.grid import Windows
from daews.windows.late_rows import LateRows
from daews.windows.records import LatenessModelRecord
from daews.windows.seasonality import SeasonalProfile


@dataclass(frozen=True)
class Lateness:
    """The late rows of some windows, and what follows from them. Arrays are [window, cohort]."""

    late_rows: LateRows
    rows: Floats  # the number of late rows
    share: Floats  # their share of the window's rows
    usual_share: Floats  # the cohort's usual share
    allowed_empty_windows: Floats  # how many windows without rows its usual lateness explains
    recurring: Bools  # the cohort has had late rows lately, before this window
    mix_unknown: (
        Bools  # [window]: it is too soon to tell missing devices from late ones, so the mix is not scored
    )
    mix_distorted: Bools  # [window]: so many rows come late that the mix of the others is no evidence

    def seasonal_correction(
        self, profile: SeasonalProfile, baseline: WindowBaseline, windows: Windows, sources: Ints
    ) -> Floats:
        """Returns the change to a profile's rates, [window, cohort, ...], that late rows' times imply."""
        change = np.zeros((*self.rows.shape, *profile.mean.shape[1:]), np.float32)
        # Cycles that were learned from live windows have the usual lateness in them already.
        weight = ratio(self.share, self.rows) * ~(self.recurring & baseline.learned_live)
        scoring_slots = baseline.calendar.slots(windows)
        for window in np.flatnonzero(self.rows[:, 0]).tolist():
            late = self.late_rows.within(window, window + 1)
            event_slots = baseline.calendar.slots(Windows.between(late.starts, late.ends))
            for effect, (slots, _), (now, _) in zip(
                profile.whole_effects, event_slots, scoring_slots, strict=False
            ):
                # The late rows move from the slot of the window that takes them to the slots of their times.
                used, keys = np.unique(np.append(slots, now[window]), return_inverse=True)
                rows = late.by_cohort(keys[:-1], (len(used), len(sources)), late.rows)
                rows[keys[-1]] -= self.rows[window]
                change[window] += np.einsum(
                    "uc,uc...->c...", rows * weight[window], effect[used[:, None], sources]
                )
        return change

    def concurrent(self, scored: Bools) -> Bools:
        """Marks the cohorts whose rows are from about the same time as those of the `scored` ones."""
        usual = quantile_where(self.share, scored, tuning.PEER_LATE_QUANTILE, axis=1)
        return (self.share <= usual + tuning.NOTABLE_LATE_SHARE) & (self.share <= tuning.MAX_PEER_LATE_SHARE)


def _no_cohorts() -> Floats:
    return np.zeros(0)


@dataclass
class LatenessModel(Component, record=LatenessModelRecord):
    """How late each cohort's rows usually are."""

    # The number of windows in which the cohort had rows.
    windows: Annotated[Floats, Axes(COHORT)] = field(default_factory=_no_cohorts)
    # Its usual share of late rows.
    share: Annotated[Floats, Axes(COHORT)] = field(default_factory=_no_cohorts)
    # The age, in windows, of the oldest rows in its recent uploads.
    lag: Annotated[Floats, Axes(COHORT)] = field(default_factory=_no_cohorts)
    # The event time until which more late rows are expected of it, or 0.
    late_until: Annotated[Floats, Axes(COHORT)] = field(default_factory=_no_cohorts)
    # The event time until which late rows distort the model's mix of cohorts, or 0.
    blurred_until: int = 0
    # The number of windows that the model has closed.
    closed: int = 0

    def stretch_windows(self, stretch: float) -> None:
        """Restates the lags for windows that are `stretch` times as long."""
        self.lag = self.lag / stretch

    def add_windows(self, model: Model, windows: Windows, rows: Floats, late_rows: LateRows) -> Lateness:
        """Takes in closed windows and their `rows`, as [window, cohort]. Returns their lateness."""
        shape = len(windows), rows.shape[1]
        self.resize(shape[1])
        late = late_rows.by_cohort(late_rows.windows, shape, late_rows.rows)
        lateness = Lateness(
            late_rows=late_rows,
            rows=late,
            share=ratio(late, rows),
            usual_share=np.zeros(shape),
            allowed_empty_windows=np.zeros(shape),
            recurring=np.zeros(shape, bool),
            mix_unknown=self.closed + np.arange(len(windows)) < _first_upload_windows(model),
            mix_distorted=np.zeros(len(windows), bool),
        )
        self.closed += len(windows)
        if not (len(late_rows) or self.lag.any()):
            self.windows += (rows > 0).sum(axis=0)
            return lateness

        length = model.window.micros
        ages = (windows.ends[late_rows.windows] - late_rows.starts) / length
        lags = late_rows.by_cohort(late_rows.windows, shape, ages, np.maximum)
        for window, end in enumerate(windows.ends.tolist()):
            has_rows = rows[window] > 0
            share = lateness.share[window]
            uploaded = share > tuning.NOTABLE_LATE_SHARE
            self.windows += has_rows
            self.share += (
                has_rows * (share - self.share) / np.clip(self.windows, 1, tuning.LATE_SHARE_WINDOWS)
            )
            self.lag = np.where(uploaded, np.maximum(lags[window], tuning.LAG_DECAY * self.lag), self.lag)
            # The next upload is about as far off as this one's oldest rows are.
            wait = tuning.LAG_MARGIN * self.lag
            lateness.usual_share[window] = self.share
            lateness.allowed_empty_windows[window] = wait * (self.share > tuning.HABITUAL_LATE_SHARE)
            lateness.recurring[window] = (self.late_until > 0) & (end <= self.late_until)
            self.late_until = np.where(uploaded, end + wait * length, self.late_until)
            if share[0] > tuning.DISTORTING_LATE_SHARE:
                until = int(end + tuning.LAG_MARGIN * lags[window, 0] * length)
                self.blurred_until = max(self.blurred_until, until)
            lateness.mix_distorted[window] = self.blurred_until > 0 and end <= self.blurred_until
            self.lag = np.maximum(self.lag, late[window] > 0)  # any late row means a lag of a window or more
        return lateness


def _first_upload_windows(model: Model) -> int:
    """Returns for how many of a fleet's first windows some devices may be yet to upload."""
    if not (model.device and model.window.micros):
        return 0
    return min(model.lateness_limit // model.window.micros, tuning.MAX_FIRST_UPLOAD_WINDOWS)
