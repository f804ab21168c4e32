"""Which cohorts are excused from judgement: paused for a while, or retired because they vanished."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import ceil
from typing import Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, widen
from daews.config.durations import WEEK
from daews.config.pauses import Pause
from daews.config.schema import Model
from daews.summaries.roster import Roster
from daews.summaries.windows import Windows

_SLIVER = 0.05  # of a window: a pause that covers less leaves it judged
_FEWEST_QUIET_WINDOWS = 21
_QUIET_RELEASE = 6  # windows; nobody waits for a release to come back


@dataclass(frozen=True)
class Span:
    """A pause, in microseconds."""

    start: int
    until: int
    cohorts: tuple[str, ...]

    def covers(self, starts: Ints, ends: Ints) -> Bools:
        shared = np.minimum(ends, self.until) - np.maximum(starts, self.start)
        return (shared > _SLIVER * (ends - starts)) | ((starts >= self.start) & (ends < self.until))

    def holds(self, other: "Span") -> bool:
        return self.start <= other.start and other.until <= self.until and self.cohorts == other.cohorts

    def named(self, roster: Roster) -> Bools:
        chosen = np.full(len(roster), not self.cohorts or "all" in self.cohorts)
        chosen[[at for name in self.cohorts if (at := roster.find(name)) is not None]] = True
        return chosen


def spans_of(pauses: Iterable[Pause], zone: str) -> list[Span]:
    return [Span(*pause.span(zone), pause.cohorts) for pause in pauses]


def sharing_rows(named: Bools, roster: Roster) -> Bools:
    """The named cohorts along the last axis, with `all` and those of the other splits."""
    sharing, splits = named.copy(), np.array(roster.splits)
    for members in roster.groups():
        sharing |= named[..., members].any(axis=-1, keepdims=True) & (splits != splits[members[0]])
    return sharing


@dataclass(frozen=True)
class Excused:
    """Shaped [window, cohort]."""

    quality: Bools
    drift: Bools
    retired: Bools

    @classmethod
    def of(cls, spans: Iterable[Span], windows: Windows, roster: Roster, retired: Bools) -> Self:
        named = np.zeros(retired.shape, bool)
        for span in spans:
            if (covered := span.covers(windows.starts, windows.ends)).any():
                named[covered] |= span.named(roster)
        quality = sharing_rows(named, roster) if named.any() else named
        drift, first = quality.copy(), np.array(roster.splits) == 0
        # For drift, `all` is summed from the first split, and can do without some of its cohorts.
        drift[:, 0] = named[:, ~first].any(axis=-1)
        return cls(quality, drift, retired)

    def unpaused(self) -> Self:
        return type(self)(np.zeros_like(self.quality), np.zeros_like(self.drift), self.retired)


def retiring_windows(model: Model) -> int:
    """The default leaves a week, and at least 21 windows, to mend a source that fell silent."""
    length = model.window.micros
    if model.retire_after and length:
        return ceil(model.retire_after / length)
    return max(ceil(WEEK / (length or WEEK)), _FEWEST_QUIET_WINDOWS)


def _patience(model: Model, roster: Roster) -> Ints:
    windows = retiring_windows(model)
    return np.where(roster.releases, min(windows, _QUIET_RELEASE), windows)


@dataclass
class Absence:
    """Per cohort. Only windows in which the model had other rows count, so an outage retires nobody."""

    quiet: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # windows in a row without rows
    retired: Bools = field(default_factory=lambda: np.zeros(0, bool))

    def windows_left(self, model: Model, roster: Roster, rows: Floats) -> int:
        """Before the next cohort can be due, given the windows to come."""
        left = _patience(model, roster) - widen(self.quiet, len(roster))
        leaving = (rows == 0).any(axis=0) & ~self.away(rows)[-1]
        returning = widen(self.retired, len(roster))
        return max(
            int(np.where(returning, _patience(model, roster), left)[leaving].min(initial=len(rows))), 1
        )

    def away(self, rows: Floats) -> Bools:
        """[window, cohort]: retired, and not yet back."""
        return widen(self.retired, rows.shape[1]) & ~np.logical_or.accumulate(rows > 0)

    def follow(self, model: Model, roster: Roster, rows: Floats, excused: Excused) -> Bools:
        """Takes in windows, and gives the cohorts that retire after the last."""
        self.quiet = widen(self.quiet, rows.shape[1])
        for empty, counts in zip(rows == 0, (rows[:, :1] > 0) & ~excused.quality, strict=True):
            self.quiet = (self.quiet + counts) * empty
        due: Bools = (self.quiet >= _patience(model, roster)) & ~excused.retired[-1]
        self.retired = excused.retired[-1] | due
        return due
