"""Follows each flaw from its first breach to its end, and measures it in time, not in windows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints
from daews.checkpoint.component import CHECK, COHORT, OTHER, Axes, Component
from daews.checkpoint.record import Storable
from daews.quality import tuning
from daews.quality.checks import Checklist
from daews.quality.flaw_patterns import CheckedWindows, Pattern
from daews.quality.records import OpenFlawsRecord, PastFlawRecord


class FlawKind(NamedTuple):
    """Flaws of one kind are alike, whichever cohort has them."""

    check: str
    column: str | None
    of_all: bool  # it shows in the cohort `all`
    pattern: int

    @classmethod
    def of(cls, checklist: Checklist, pattern: int, cohort: int, check: int) -> Self:
        return cls(checklist.checks[check].name, checklist.feature(check), cohort == 0, pattern)


@dataclass(frozen=True)
class PastFlaw(Storable, record=PastFlawRecord):
    check: str
    column: str | None
    of_all: bool
    pattern: int
    start: int
    size: float

    @cached_property
    def kind(self) -> FlawKind:
        return FlawKind(self.check, self.column, self.of_all, self.pattern)


class EndedFlaws(NamedTuple):
    routine: Bools  # [cohort, check]: the flaws that were never unusual
    brief: list[PastFlaw]  # those that did not last, and so may be learned from


@dataclass
class OpenFlaws(Component, record=OpenFlawsRecord):
    """The flaws that are under way, one at most in each cell. Sizes and durations are in microseconds.

    A flaw's size is the time for which a total failure would spoil as many values. It shrinks slowly while
    the data is sound, so breaches that come close together add up to one flaw.
    """

    size: Annotated[Floats, Axes(OTHER, COHORT, CHECK)]  # the first axis is the pattern
    peak: Annotated[Floats, Axes(OTHER, COHORT, CHECK)]
    start: Annotated[Ints, Axes(COHORT, CHECK)]  # the event time of the first breach's window
    duration: Annotated[Floats, Axes(COHORT, CHECK)]  # from the first breach to the newest
    sound_for: Annotated[Floats, Axes(COHORT, CHECK)]  # since the newest breach
    unusual: Annotated[Bools, Axes(COHORT, CHECK)]  # it has been found to be no routine flaw

    @classmethod
    def empty(cls, checklist: Checklist) -> Self:
        shape = (0, len(checklist.checks))
        return cls(
            size=np.zeros((len(Pattern), *shape), np.float32),
            peak=np.zeros((len(Pattern), *shape), np.float32),
            start=np.zeros(shape, np.int64),
            duration=np.zeros(shape, np.float32),
            sound_for=np.zeros(shape, np.float32),
            unusual=np.zeros(shape, bool),
        )

    @property
    def is_open(self) -> Bools:
        is_open: Bools = self.duration > 0
        return is_open

    def advance(self, checked: CheckedWindows, window: int, length: int) -> EndedFlaws | None:
        """Takes in one of the windows. Returns the flaws that have ended, if there are any."""
        results, start = checked.results, checked.starts[window]
        breached, was_open = checked.flawed[window], self.is_open
        if not (breached.any() or was_open.any()):
            return None
        # Where failures are common, flaws must shrink faster, or they would never end.
        shrinking = tuning.FLAW_SHRINKING + tuning.FLAW_SHRINKING_PER_USUAL_SHARE * results.usual[window]
        change: Floats = np.where(breached, 0, -shrinking * results.judged[window]).astype(np.float32)
        if breached.any():
            change = change + checked.excess_shares(window)
        self.size = np.maximum(self.size + change * np.float32(length), 0)
        # Any change of the value ends a frozen line.
        self.size[Pattern.FROZEN] *= (results.share[window] >= 1) | ~results.judged[window]
        self.peak = np.maximum(self.peak, self.size)
        self.start = np.where(breached & ~was_open, start, self.start)
        elapsed = (self.sound_for + np.float32(length)) * (was_open | breached)
        self.duration = self.duration + elapsed * breached
        self.sound_for = elapsed * ~breached

        ended = (
            was_open
            & ~breached
            & ((self.size[Pattern.ANY] == 0) | (self.sound_for >= tuning.FLAW_ENDS_AFTER))
        )
        return self.end(ended, length, checked.checklist) if ended.any() else None

    def end(self, cells: Bools, length: int, checklist: Checklist) -> EndedFlaws:
        brief = cells & (self.duration <= max(tuning.LONGEST_LEARNED_FLAW, length))
        ended = EndedFlaws(cells & ~self.unusual, list(self._past_flaws(brief, checklist)))
        self.clear(cells)
        return ended

    def clear(self, cells: Bools) -> None:
        self.resize(len(cells))
        for name in ("size", "peak", "start", "duration", "sound_for", "unusual"):
            setattr(self, name, getattr(self, name) * ~cells)

    def _past_flaws(self, cells: Bools, checklist: Checklist) -> Iterator[PastFlaw]:
        for pattern, cohort, check in np.argwhere(self.peak * cells).tolist():
            kind = FlawKind.of(checklist, pattern, cohort, check)
            yield PastFlaw(*kind, int(self.start[cohort, check]), float(self.peak[pattern, cohort, check]))
