"""How many rows a window should have, and when having none means that a source is silent."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, ratio
from daews.checkpoint.component import (
    COHORT,
    SLOT,
    Axes,
    Component,
)
from daews.checkpoint.record import Storable
from daews.config.durations import DAY, HOUR, MINUTE, WEEK
from daews.quality.gaps import GapModel
from daews.quality.records import VolumeModelRecord, VolumeShapeRecord
from daews.quality.rerouting import Rerouting
from daews.windows.grid import Windows
from daews.windows.seasonality import Calendar, SeasonalProfile

_MEMORY = 50
_ODD_WEIGHT = 0.02
_STEADIEST, _FEW = 0.1, 5  # counts of a few rows cannot show that they are steadier than chance
_DOUBT = 10  # added to a dispersion that has yet to be measured
_SURGE_HASTE = 7
_FINEST_CYCLE = 15 * MINUTE
_OWED = 12.0  # chance leaves a silence with this much surprise about once in 160,000 times


@dataclass(frozen=True)
class VolumeShape(Storable, record=VolumeShapeRecord):
    """How a reference's volume varies with the time."""

    calendar: Calendar
    profile: SeasonalProfile | None
    sources: Ints  # [cohort]: the reference's cohort that stands for it
    window_micros: int

    def with_cohorts(self, old_positions: Ints) -> Self:
        """Returns the shape for cohorts at new positions. A new cohort has the shape of `all`."""
        return replace(self, sources=Axes(COHORT).remapped(self.sources, {COHORT: old_positions}))

    def at(self, windows: Windows) -> Floats:
        """[window, cohort]"""
        if not self.profile:
            return np.ones((len(windows), len(self.sources)))
        return self.profile.at(self.calendar.slots(windows), len(windows))[:, self.sources, 0]

    def slots(self, windows: Windows) -> Ints:
        """Where the reference shows no cycle, each hour of weekdays and weekends learns its own volume."""
        if self.calendar.cycles or not MINUTE <= self.window_micros < WEEK:
            return np.zeros(len(windows), np.int64)
        clock = self.calendar.clock(windows)
        return clock % DAY // max(self.window_micros, HOUR) * 2 + (clock % WEEK >= 5 * DAY)


@dataclass(frozen=True)
class ExpectedVolume:
    """Shaped [window, cohort]."""

    rows: Floats  # 0 while unknown
    silence: Floats  # as a multiple of its limit
    dispersion: Floats
    rerouted: Bools  # its rows went to other cohorts, or came from them


@dataclass(frozen=True)
class RowDelivery:
    """How the rows came, and how long none may. Shaped [window, cohort]."""

    late: Floats  # rows, among the window's
    habit: Floats  # their usual share
    patience: Floats  # empty windows in a row that are no fault
    gaps: Floats  # the share of empty windows in the reference
    watched: Bools
    deadline: int = 0  # with this many empty windows in a row, the whole model is silent


@dataclass
class VolumeModel(Component, record=VolumeModelRecord):
    """A reference is often a sample, so it gives only the cycle's shape. Live traffic gives the level."""

    rows: Annotated[
        Floats, Axes(SLOT, COHORT)
    ]  # [slot, cohort]: fading sums of rows, and of the shape that they stood for
    shape: Annotated[Floats, Axes(SLOT, COHORT)]
    windows: Annotated[Floats, Axes(SLOT, COHORT)]
    owed: Annotated[
        Floats, Axes(COHORT)
    ]  # [cohort]: the surprise of the silence so far; for independent rows, those expected
    dispersion: Annotated[
        Floats, Axes(COHORT, empty=1)
    ]  # [cohort]: variance of the rows over their mean; 1 for Poisson arrivals
    compared: Annotated[Floats, Axes(COHORT)]  # [cohort]: windows behind it
    unrest: Annotated[Floats, Axes(COHORT)]  # [cohort]: odd windows in a row
    rerouting: Rerouting
    gaps: GapModel = field(default_factory=GapModel)
    late: Annotated[Floats, Axes(COHORT)] = field(
        default_factory=lambda: np.zeros(0)
    )  # [cohort]: usual late rows in a window
    # [cohort]: rows for each unit of shape, by which silence is judged while the sums are empty
    prior: Annotated[Floats, Axes(COHORT)] = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def empty(cls) -> Self:
        by_slot, by_cohort = np.zeros((0, 0)), np.zeros(0)
        return cls(by_slot, by_slot, by_slot, by_cohort, by_cohort, by_cohort, by_cohort, Rerouting.empty())

    def convert(self, before: VolumeShape, after: VolumeShape, now: int, stretch: float = 1) -> None:
        """Restates the sums for another shape, so that the same rows are expected at each time of the week.

        The new windows are `stretch` times as long as the old.
        """
        starts = np.arange(now, now + WEEK, _FINEST_CYCLE)
        week, cohorts = Windows.between(starts, starts + _FINEST_CYCLE), len(after.sources)
        old_slots, new_slots = before.slots(week), after.slots(week)
        old_shape, new_shape = before.at(week), after.at(week)
        self.grow(SLOT, int(old_slots.max()) + 1)
        self.resize(cohorts)
        due = stretch * old_shape * ratio(self.rows, self.shape)[old_slots]
        ages = (self.windows * (self.shape > 0))[old_slots]
        evidence = ages / np.bincount(old_slots)[old_slots, None]
        in_slot = (new_slots == np.arange(new_slots.max() + 1)[:, None]).astype(float)
        windows, rows, shape = (in_slot @ (evidence * each) for each in (1, due, new_shape))

        former_prior = stretch * self.prior * ratio(old_shape.sum(axis=0), new_shape.sum(axis=0))
        self.prior = np.where(rows.any(axis=0), ratio(rows.sum(axis=0), shape.sum(axis=0)), former_prior)
        # Slots that merge pool their windows. The parts of one that splits are each as well known as it was.
        self.windows = np.maximum(windows, ratio(in_slot @ ages, in_slot @ (ages > 0))).round()
        faded = ratio(_MEMORY * (1 - (1 - 1 / _MEMORY) ** self.windows), windows)
        self.rows, self.shape = rows * faded, shape * faded
        self.late = self.late * stretch
        self.gaps.stretch_windows(stretch)
        self.dispersion = self.dispersion * max(stretch, 1)

    def relearn(self, cohorts: Bools) -> None:
        """Their volume and its variation are learned anew. A silence goes on counting, by the prior."""
        for learned in (self.rows, self.shape, self.windows, self.compared, self.unrest):
            learned[..., cohorts] = 0
        self.dispersion[cohorts] = 1
        self.gaps.relearn(cohorts)

    def forget_shortfall(self, cohorts: Bools, *, relearn: bool) -> None:
        """Forgets the rows that these cohorts have missed; with `relearn`, the volume of those that send."""
        self.resize(len(cohorts))
        if relearn:
            for learned in (self.rows, self.shape, self.windows):
                learned[:, cohorts & (self.owed == 0)] = 0
        self.owed[cohorts] = 0
        self.unrest[cohorts] = 0

    def expect_reference_volume(self, cohorts: int) -> None:
        """Judges silence by the reference's own volume, until live rows give a level."""
        self.prior = np.ones(cohorts)

    def expect(
        self,
        rows: Floats,
        shape: Floats,
        slots: Ints,
        margin: Floats,
        length: int,
        groups: list[Ints],
        how: RowDelivery,
    ) -> ExpectedVolume:
        """`margin` is the shortfall, as a share, that the reference shows to be ordinary.

        Odd windows teach nothing, but a lower volume is the norm after a week, and a higher after a day.
        The level is that of the punctual rows. Late ones make up for a shortfall, and are never a surge.
        """
        patience = max(WEEK / (length or WEEK), 21)
        self.grow(SLOT, int(slots.max()) + 1)
        self.resize(rows.shape[1])
        sums = np.zeros((3, *rows.shape))
        found = ExpectedVolume(sums[0], sums[1], sums[2], np.zeros(rows.shape, bool))
        for window, (came, usual, slot) in enumerate(zip(rows, shape, slots, strict=True)):
            late = np.minimum(how.late[window], came)
            seen = came - late
            begun, age = self.rows.sum(axis=0), self.windows[slot]
            known = (age >= 3) & (self.compared >= 3) & ((self.rows[slot] >= 100) | (age >= 12))
            # A slot that has never been seen may be a quiet one, so little is expected of it.
            unseen = ratio(begun, self.shape.sum(axis=0)) / 20
            due = usual * np.where(self.shape[slot] > 0, ratio(self.rows[slot], self.shape[slot]), unseen)
            silence = self._silence(came, np.where(begun > 0, due, usual * self.prior), how, window)
            self.prior = self.prior * ~known
            excused = np.clip(due - seen, 0, np.maximum(late, how.habit[window] * due))
            dispersion = np.maximum(
                self.dispersion * (1 + 6 / np.maximum(self.compared, 1)), np.where(due < _FEW, 1, _STEADIEST)
            )
            noise = np.sqrt(dispersion * due)
            odd = known & (np.abs(seen + excused - due) > np.maximum(margin * due, 4 * noise))
            rerouted, forget = self.rerouting.follow(
                seen + excused - due, odd, noise[0], groups if odd.any() else []
            )
            self.owed[rerouted] = 0
            found.rows[window] = (due + late - excused) * (known & ~rerouted)
            found.silence[window] = silence = silence * ~rerouted
            found.dispersion[window], found.rerouted[window] = dispersion, rerouted

            comparable = (age >= 2) & (due >= 1) & (seen > 0)
            self.compared = self.compared + comparable
            gain = comparable * np.where(odd, _ODD_WEIGHT, 1) / np.clip(self.compared, 1, _MEMORY)
            square = np.where(odd, 4 * dispersion, (seen - due) ** 2 / np.maximum(due, 1))
            self.dispersion = self.dispersion + gain * (square - self.dispersion)
            counts = (begun + seen > 0) & ((silence < 1) | (age == 0))
            self._learn(slot, seen, usual, counts & ~odd)
            self.unrest = np.where(
                odd, self.unrest + np.where(seen > due, _SURGE_HASTE, 1) * (seen > 0), self.unrest * ~known
            )
            if (forget := forget | (self.unrest >= patience)).any():
                for learned in (self.rows, self.shape, self.windows, self.unrest):
                    learned[..., forget] = 0
        return found

    def _silence(self, came: Floats, due: Floats, how: RowDelivery, window: int) -> Floats:
        """As a multiple of its limit."""
        gaps, watched = self.gaps, how.watched[window]
        due = due + self.late * watched
        gaps.follow(came > 0, due, watched, (self.owed >= _OWED) & (gaps.quiet > how.patience[window]))
        self.owed = (
            self.owed
            + gaps.surprise(due, self.dispersion + _DOUBT / (1 + self.compared**2), how.gaps[window])
            * (due > 0)
        ) * (came == 0)
        silence: Floats = self.owed / _OWED * (gaps.quiet > how.patience[window])
        if how.deadline:
            silence[0] = gaps.quiet[0] / how.deadline
        usual = how.late[window] * (how.habit[window] > 0.25)
        self.late = self.late + (usual - self.late) * (watched & (silence < 1)) / _MEMORY
        return silence

    def _learn(self, slot: int, seen: Floats, usual: Floats, counts: Bools) -> None:
        # The first window is seldom whole, so the second replaces it.
        kept = 1 - counts / np.where(self.windows[slot] == 1, 1, _MEMORY)
        self.rows[slot] = self.rows[slot] * kept + counts * seen
        self.shape[slot] = self.shape[slot] * kept + counts * usual
        self.windows[slot] += counts
