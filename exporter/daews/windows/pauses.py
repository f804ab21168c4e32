"""Decides which windows and cohorts a pause exempts from being judged."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from daews.arrays import Bools, Ints
from daews.checkpoint.record import Storable
from daews.config.pauses import Pause
from daews.windows import tuning
from daews.windows.cohorts import ALL, CohortIndex
from daews.windows.grid import Windows
from daews.windows.records import PauseSpanRecord


@dataclass(frozen=True)
class PauseSpan(Storable, record=PauseSpanRecord):
    """A pause with its times in microseconds. Without `cohorts`, it covers every cohort."""

    start: int
    until: int
    cohorts: tuple[str, ...]

    def covers(self, starts: Ints, ends: Ints) -> Bools:
        """Marks the windows that lie inside the pause, or that it overlaps by more than a small share."""
        overlap = np.minimum(ends, self.until) - np.maximum(starts, self.start)
        inside = (starts >= self.start) & (ends < self.until)
        return (overlap > tuning.MIN_PAUSED_SHARE * (ends - starts)) | inside

    def contains(self, other: "PauseSpan") -> bool:
        """Whether the other pause lies within this one, and is for the same cohorts."""
        return self.start <= other.start and other.until <= self.until and self.cohorts == other.cohorts

    def named(self, cohort_index: CohortIndex) -> Bools:
        """Marks the cohorts that the pause names."""
        chosen = np.full(len(cohort_index), not self.cohorts or ALL in self.cohorts)
        for name in self.cohorts:
            position = cohort_index.find(name)
            if position is not None:
                chosen[position] = True
        return chosen


def spans_of(pauses: Iterable[Pause], zone: str) -> list[PauseSpan]:
    return [PauseSpan(*pause.span(zone), pause.cohorts) for pause in pauses]


def sharing_rows(named: Bools, cohort_index: CohortIndex) -> Bools:
    """Marks the `named` cohorts and those that may share rows with them: `all`, and other splits' cohorts."""
    sharing = named.copy()
    splits = np.array(cohort_index.splits)
    for members in cohort_index.groups():
        sharing |= named[..., members].any(axis=-1, keepdims=True) & (splits != splits[members[0]])
    return sharing


@dataclass(frozen=True)
class Exemptions:
    """Which cohorts are not judged in some windows. Arrays are [window, cohort]."""

    quality: Bools  # paused for the quality checks
    drift: Bools  # paused for the drift detectors
    retired: Bools

    @classmethod
    def of(
        cls, spans: Iterable[PauseSpan], windows: Windows, cohort_index: CohortIndex, retired: Bools
    ) -> Self:
        named = np.zeros(retired.shape, bool)
        for span in spans:
            covered = span.covers(windows.starts, windows.ends)
            if covered.any():
                named[covered] |= span.named(cohort_index)
        quality = sharing_rows(named, cohort_index) if named.any() else named
        drift = quality.copy()
        in_first_split = np.array(cohort_index.splits) == 0
        # For drift, `all` is summed from the first split, and can do without some of its cohorts.
        drift[:, 0] = named[:, ~in_first_split].any(axis=-1)
        return cls(quality, drift, retired)

    def unpaused(self) -> Self:
        return type(self)(np.zeros_like(self.quality), np.zeros_like(self.drift), self.retired)
