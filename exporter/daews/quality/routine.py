"""Tells routine flaws, which are only counted, from the unusual and lasting ones that raise incidents."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Annotated, NamedTuple, Self

import numpy as np

from daews.arrays import Bools, Ints
from daews.checkpoint.component import CHECK, COHORT, Axes, Component
from daews.checkpoint.record import Storable
from daews.config.durations import HOUR
from daews.config.schema import Model
from daews.quality import tuning
from daews.quality.checks import FRESHNESS, SURGE, VOLUME, Checklist
from daews.quality.flaw_patterns import CheckedWindows, Pattern
from daews.quality.flaws import FlawKind, OpenFlaws, PastFlaw
from daews.quality.records import ReferenceFlawsRecord, RoutineFlawsRecord
from daews.quality.tolerances import allowed_incidents, budget_size, tolerance, worth_keeping

_MOST_IN_NOTE = 5


def window_length(model: Model) -> int:
    """A window of rows has no length, so its flaws are measured as if it took an hour."""
    return model.window.micros or HOUR


@dataclass(frozen=True)
class ReferenceFlaws(Storable, record=ReferenceFlawsRecord):
    """The flaws that a reference has, apart from lasting ones."""

    flaws: tuple[PastFlaw, ...] = ()
    span: int = 0  # the time that the reference covers

    @classmethod
    def fit(cls, runs: Iterable[CheckedWindows], checklist: Checklist, length: int) -> Self:
        """`runs` are the reference's windows, some at a time."""
        under_way, flaws, windows = OpenFlaws.empty(checklist), [], 0
        for checked in runs:
            under_way.resize(checked.results.share.shape[1])
            windows += len(checked.starts)
            for window in range(len(checked.starts)):
                if ended := under_way.advance(checked, window, length):
                    flaws += ended.brief
        flaws += under_way.end(under_way.is_open, length, checklist).brief
        return cls(tuple(worth_keeping(flaws)), windows * length)

    @cached_property
    def largest_routine_size(self) -> float:
        """No tolerance exceeds this, so a reference without flaws lets none be routine."""
        size = budget_size(self.flaws, allowed_incidents(self.span))
        return min(tuning.LEARNED_SIZE_FACTOR * size, tuning.LASTING_SIZE)


class JudgedFlaws(NamedTuple):
    """Arrays are [window, cohort, check]."""

    routine: Bools  # the window's breach belongs to a routine flaw
    since: Ints  # the start of the first window in the present run of breaches


@dataclass
class RoutineFlaws(Component, record=RoutineFlawsRecord):
    """The flaws of live traffic: those under way, those learned from, and a count of routine ones."""

    under_way: OpenFlaws
    counts: Annotated[Ints, Axes(CHECK)]  # of the routine flaws that have ended
    since: Annotated[Ints, Axes(COHORT, CHECK, empty=-1)]  # as in JudgedFlaws; -1 after a window that passed
    learned: list[PastFlaw]
    span: int = 0  # the time that has been watched

    @classmethod
    def empty(cls, checklist: Checklist) -> Self:
        checks = len(checklist.checks)
        return cls(
            OpenFlaws.empty(checklist), np.zeros(checks, np.int64), np.zeros((0, checks), np.int64), []
        )

    def advance(self, model: Model, reference: ReferenceFlaws, checked: CheckedWindows) -> JudgedFlaws:
        results, checklist = checked.results, checked.checklist
        length, under_way = window_length(model), self.under_way
        judged = JudgedFlaws(np.zeros(results.share.shape, bool), np.empty(results.share.shape, np.int64))
        for window, start in enumerate(checked.starts.tolist()):
            breached = results.breached[window]
            self.span += length
            passed = results.judged[window] & ~breached
            self.since = np.where(breached & (self.since < 0), start, np.where(passed, -1, self.since))
            judged.since[window] = np.where(self.since < 0, start, self.since)
            if ended := under_way.advance(checked, window, length):
                self.counts = self.counts + self._distinct(ended.routine, under_way.is_open)
                self._learn(ended.brief, reference, start)
            if (undecided := checked.flawed[window] & ~under_way.unusual).any():
                unusual = self._are_unusual(undecided, model, reference, checklist)
                under_way.unusual = under_way.unusual | unusual
                judged.routine[window] = undecided & ~unusual
            if checked.echoes[window].any():
                firing = (breached & ~judged.routine[window])[1:].any(axis=0)
                firing[VOLUME] |= firing[FRESHNESS]
                judged.routine[window, 0] |= checked.echoes[window] & ~firing
        return judged

    def counts_so_far(self) -> Ints:
        """Returns the number of routine flaws of each check, with those that are still under way."""
        routine = self.under_way.is_open & ~self.under_way.unusual
        return self.counts + self._distinct(routine, self.under_way.is_open & ~routine)

    def forget(self, cells: Bools) -> None:
        """Drops the flaws that are under way in these cells, [cohort, check], without learning from them."""
        self.resize(len(cells))
        self.under_way.clear(cells)
        self.since = np.where(cells, -1, self.since)

    def notes(self, checklist: Checklist) -> list[str]:
        """Returns a sentence on the routine flaws so far, if there were any."""
        counts = self.counts_so_far()
        largest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_IN_NOTE)].tolist()
        listed = ", ".join(f"{counts[check]:,} of {checklist.label(check)}" for check in largest)
        if others := counts.sum() - counts[largest].sum():
            listed += f", and {others:,} more"
        return [f"Routine flaws, which raised no incident: {listed}."] if largest else []

    @staticmethod
    def _distinct(flaws: Bools, others: Bools) -> Ints:
        """Counts flaws by check. One in `all` only echoes those of the cohorts, if they have any."""
        counts: Ints = flaws[1:].sum(axis=0) + flaws[:1].any(axis=0) * ~(flaws | others)[1:].any(axis=0)
        return counts

    def _are_unusual(
        self, cells: Bools, model: Model, reference: ReferenceFlaws, checklist: Checklist
    ) -> Bools:
        """Returns those of the breached cells, [cohort, check], whose flaw is not routine."""
        flaws, length = self.under_way, window_length(model)
        unusual = cells & (flaws.duration >= max(tuning.LASTING_DURATION, tuning.LASTING_WINDOWS * length))
        if model.expect_every:  # the config says how long a silence may be
            unusual[:, FRESHNESS] = cells[:, FRESHNESS]
        if tuning.SELF_SUFFICIENT_WINDOW <= length < tuning.LONG_WINDOW:
            is_large = flaws.size[Pattern.ANY] >= tuning.SMALLEST_SINGLE_BREACH
            is_large[:, [VOLUME, SURGE]] = False  # a holiday moves the volume of one evening as much
            cells = cells & ((flaws.duration > length) | is_large)
        largest = reference.largest_routine_size
        if not largest:
            return unusual | cells

        span = reference.span + min(self.span, tuning.FLAW_MEMORY)
        past = [*reference.flaws, *self.learned]
        budget = budget_size(past, allowed_incidents(span))
        of_kind = cache(partial(tolerance, past, budget=budget))
        for pattern, cohort, check in np.argwhere(flaws.size * cells).tolist():
            allowed = of_kind(FlawKind.of(checklist, pattern, cohort, check))
            unusual[cohort, check] |= flaws.size[pattern, cohort, check] > min(allowed, largest)
        return unusual

    def _learn(self, flaws: list[PastFlaw], reference: ReferenceFlaws, now: int) -> None:
        largest = reference.largest_routine_size
        if new := [flaw for flaw in flaws if flaw.size <= largest]:
            recent = [flaw for flaw in self.learned if now - flaw.start < tuning.FLAW_MEMORY]
            kinds = {flaw.kind for flaw in new}
            kept = worth_keeping([*(flaw for flaw in recent if flaw.kind in kinds), *new])
            self.learned = [*(flaw for flaw in recent if flaw.kind not in kinds), *kept]
