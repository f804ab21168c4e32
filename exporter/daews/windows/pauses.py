"""Which windows and cohorts a pause exempts from judgement."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from daews.arrays import Bools, Ints
from daews.checkpoint.record import Storable
from daews.config.pauses import Pause
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import Windows
from daews.windows.records import PauseSpanRecord

_SLIVER = 0.05  # of a window: a pause that covers less leaves it judged


@dataclass(frozen=True)
class PauseSpan(Storable, record=PauseSpanRecord):
    """A pause, in microseconds."""

    start: int
    until: int
    cohorts: tuple[str, ...]

    def covers(self, starts: Ints, ends: Ints) -> Bools:
        shared = np.minimum(ends, self.until) - np.maximum(starts, self.start)
        return (shared > _SLIVER * (ends - starts)) | ((starts >= self.start) & (ends < self.until))

    def holds(self, other: "PauseSpan") -> bool:
        return self.start <= other.start and other.until <= self.until and self.cohorts == other.cohorts

    def named(self, cohort_index: CohortIndex) -> Bools:
        chosen = np.full(len(cohort_index), not self.cohorts or "all" in self.cohorts)
        chosen[[at for name in self.cohorts if (at := cohort_index.find(name)) is not None]] = True
        return chosen


def spans_of(pauses: Iterable[Pause], zone: str) -> list[PauseSpan]:
    return [PauseSpan(*pause.span(zone), pause.cohorts) for pause in pauses]


def sharing_rows(named: Bools, cohort_index: CohortIndex) -> Bools:
    """The named cohorts along the last axis, with `all` and those of the other splits."""
    sharing, splits = named.copy(), np.array(cohort_index.splits)
    for members in cohort_index.groups():
        sharing |= named[..., members].any(axis=-1, keepdims=True) & (splits != splits[members[0]])
    return sharing


@dataclass(frozen=True)
class Exemptions:
    """Shaped [window, cohort]."""

    quality: Bools
    drift: Bools
    retired: Bools

    @classmethod
    def of(
        cls, spans: Iterable[PauseSpan], windows: Windows, cohort_index: CohortIndex, retired: Bools
    ) -> Self:
        named = np.zeros(retired.shape, bool)
        for span in spans:
            if (covered := span.covers(windows.starts, windows.ends)).any():
                named[covered] |= span.named(cohort_index)
        quality = sharing_rows(named, cohort_index) if named.any() else named
        drift, first = quality.copy(), np.array(cohort_index.splits) == 0
        # For drift, `all` is summed from the first split, and can do without some of its cohorts.
        drift[:, 0] = named[:, ~first].any(axis=-1)
        return cls(quality, drift, retired)

    def unpaused(self) -> Self:
        return type(self)(np.zeros_like(self.quality), np.zeros_like(self.drift), self.retired)
