"""Which windows and cohorts a pause exempts from judgement."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from daews.arrays import Bools, Ints
from daews.config.pauses import Pause
from daews.windows.cohorts import Roster
from daews.windows.grid import Windows

_SLIVER = 0.05  # of a window: a pause that covers less leaves it judged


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
