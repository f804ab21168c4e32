"""Fits the cycles of the calendar to any quantity, and cuts a reference into blocks of whole cycles."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, concatenated, ratio, run_starts
from daews.checkpoint.record import Storable
from daews.config.durations import DAY, HOUR, MINUTE, WEEK
from daews.windows import tuning
from daews.windows.cycle_tests import DAYS_IN_A_YEAR
from daews.windows.grid import FIRST_MONDAY, Windows
from daews.windows.month_days import dates_of, day_of_month, is_month_day
from daews.windows.records import CalendarRecord, SeasonalProfileRecord
from daews.windows.time_zones import wall_clock

_DAYS_OF_A_MONTH = 31
_MONTHS = 12
_MAX_PROFILE_VALUES = 40_000_000  # in the effects of one profile, which stays in memory


@dataclass(frozen=True)
class Calendar(Storable, record=CalendarRecord):
    """The cycles that a reference is long enough to show."""

    zone: str = "UTC"
    cycles: tuple[tuple[int, int], ...] = ()  # the length of a slot and of its cycle, in microseconds
    weekends: bool = False  # too short for each weekday, but long enough to tell weekends apart
    # These three are set only if a test finds them in the reference; see cycle_tests.py.
    month_days: tuple[str, ...] = ()  # the days of the month that stand out, from MONTH_DAYS
    monthly: bool = False  # every day of the month has its own effect
    yearly: bool = False

    @classmethod
    def of(cls, windows: Windows, length: int, zone: str) -> Self:
        """Chooses the daily and weekly cycles for a reference with these windows, each of this `length`."""
        span = int(windows.ends[-1] - windows.starts[0])
        daily = 0 < length < DAY and span >= tuning.MIN_CYCLES * DAY
        weekly = 0 < length < WEEK and span >= tuning.MIN_CYCLES * WEEK
        # Coarse slots come before fine ones, since each effect is fitted to what the earlier ones leave.
        cycles = []
        if daily:
            cycles.append((max(length, HOUR), DAY))
        if daily and length < HOUR:
            cycles.append((max(length, 15 * MINUTE), DAY))
        if weekly:
            cycles.append((DAY, WEEK))
        if daily and weekly:
            cycles.append((max(length, HOUR), WEEK))
        weekends = daily and not weekly and span >= tuning.MIN_WEEKS_FOR_WEEKENDS * WEEK
        return cls(zone, tuple(cycles), weekends)

    def clock(self, windows: Windows) -> Ints:
        """Returns the local time of each window's middle, counted from the start of a Monday."""
        # The middle of a window stays in its slot when summer time moves the clock.
        return wall_clock((windows.starts + windows.ends) // 2, self.zone) - FIRST_MONDAY

    def dates(self, windows: Windows) -> Ints:
        """Returns the local date of each window's middle, in days since 1970."""
        return dates_of(self.clock(windows) + FIRST_MONDAY)

    def slots(self, windows: Windows) -> list[tuple[Ints, int]]:
        """Returns for each cycle every window's slot, and the number of slots. The year comes last."""
        slots = self.slots_within_month(windows)
        return [*slots, (self.time_of_year(windows), tuning.SLOTS_IN_A_YEAR)] if self.yearly else slots

    def slots_within_month(self, windows: Windows) -> list[tuple[Ints, int]]:
        """Returns the slots of every cycle but the year."""
        slots = self._slots_within_week(windows)
        if self.month_days:
            days, kinds = self._month_day(windows), len(self.month_days) + 1
            hours, count = slots[0] if self.cycles[0][1] == DAY else (np.zeros_like(days), 1)
            # Such days come first, so that no weekday is blamed for them, and again last, hour by hour.
            slots = [(days, kinds), *slots, (kinds * hours + days, kinds * count)]
        if self.monthly:
            slots.append((day_of_month(self.dates(windows)), _DAYS_OF_A_MONTH))
        return slots

    def time_of_year(self, windows: Windows, slots: int = tuning.SLOTS_IN_A_YEAR) -> Ints:
        """Returns each window's slot in a year that has so many."""
        return (self.dates(windows) / DAYS_IN_A_YEAR % 1 * slots).astype(np.int64)

    def comparable_times(self, windows: Windows) -> Ints:
        """Returns a number that windows share if they lie at about the same place in every cycle."""
        numbers = self._slots_within_week(windows)[-1][0] if self.cycles else np.zeros(len(windows), np.int64)
        numbers = numbers * (len(self.month_days) + 1) + self._month_day(windows)
        return numbers * _MONTHS + self.time_of_year(windows, _MONTHS) if self.yearly else numbers

    def _month_day(self, windows: Windows) -> Ints:
        """Returns 0 for an ordinary day, and else 1 more than the day's position in `month_days`."""
        dates, numbers = self.dates(windows), np.zeros(len(windows), np.int64)
        for number, name in enumerate(self.month_days, 1):
            numbers[(numbers == 0) & is_month_day(name, dates)] = number
        return numbers

    def _slots_within_week(self, windows: Windows) -> list[tuple[Ints, int]]:
        clock = self.clock(windows)
        slots = [(clock % cycle // slot, -(-cycle // slot)) for slot, cycle in self.cycles]
        if self.weekends:
            weekend = (clock % WEEK >= 5 * DAY).astype(np.int64)
            hours, count = slots[0]
            slots += [(weekend, 2), (2 * hours + weekend, 2 * count)]
        return slots

    def blocks(self, windows: Windows) -> Ints:
        """Returns the first window of each block. A block is a whole cycle, if there is one."""
        if not self.cycles:
            return np.arange(0, len(windows), max(len(windows) // tuning.BLOCKS_WITHOUT_CYCLES, 1))
        return run_starts(self.clock(windows) // self.cycles[-1][1])


def folds(blocks: Ints, count: int) -> list[slice]:
    """Cuts `count` windows into runs of whole blocks, which are held out in turn."""
    parts = np.array_split(blocks, min(tuning.MAX_FOLDS, len(blocks)))
    edges = [*(int(part[0]) for part in parts), count]
    return [slice(first, end) for first, end in pairwise(edges)]


@dataclass(frozen=True)
class SeasonalProfile(Storable, record=SeasonalProfileRecord):
    """A rate as its mean plus an effect for each cycle's slot."""

    mean: Floats
    effects: tuple[Floats, ...]

    @classmethod
    def of_blocks(cls, parts: list[Self]) -> Self:
        """Joins the profiles of blocks of columns."""
        mean = concatenated([part.mean for part in parts], axis=1)
        return cls(mean, concatenated([part.effects for part in parts], axis=2))

    @property
    def whole_effects(self) -> list[Floats]:
        """The effects as [slot, cohort, ...]. A cycle that was left out is stored as [slot, 1, ...]."""
        return [np.broadcast_to(effect, (len(effect), *self.mean.shape)) for effect in self.effects]

    def with_cycles(self, slots: list[tuple[Ints, int]], fitted: list[bool]) -> Self:
        """Adds an effect of 0 for each cycle that `cycles_within_limit` has left out."""
        effects = iter(self.effects)
        within_month = [
            next(effects) if is_fitted else np.zeros((size, *[1] * self.mean.ndim), np.float32)
            for (_, size), is_fitted in zip(slots, fitted, strict=True)
        ]
        return type(self)(self.mean, (*within_month, *effects))

    def at(self, slots: list[tuple[Ints, int]], count: int) -> Floats:
        """Returns the rates of `count` windows in these slots. The profile may lack the last cycle."""
        rates = np.repeat(self.mean[None], count, axis=0)
        for effect, (slot, _) in zip(self.effects, slots, strict=False):
            rates += effect[slot]
        return np.maximum(rates, 0, out=rates)


def cycles_within_limit(slots: list[tuple[Ints, int]], values_per_slot: int) -> list[bool]:
    """Marks the cycles that a profile has room for. Coarse cycles come first, so fine ones are left out."""
    room, fitted = _MAX_PROFILE_VALUES // values_per_slot, []
    for _, size in slots:
        fitted.append(size <= room)
        room -= size * fitted[-1]
    return fitted


class YearlyCycle(NamedTuple):
    """The time of year of some windows, and the quantities that depend on it."""

    slots: Ints
    applies: Bools  # is broadcast against one window's amounts in one cohort
    windows_in_a_month: float

    def of(self, windows: Ints | slice) -> "YearlyCycle":
        return self._replace(slots=self.slots[windows])


def fit_profile(
    amounts: Floats, exposure: Floats, slots: list[tuple[Ints, int]], yearly: YearlyCycle | None = None
) -> SeasonalProfile:
    """Fits the rate `amounts / exposure`. Both are [window, ..., k], with k of 1 for `exposure`.

    Each effect is fitted to what the others leave. The yearly one is fitted first, and is listed last.
    """
    mean = ratio(amounts.sum(axis=0), exposure.sum(axis=0)).astype(np.float32)
    residual = amounts - exposure * mean if slots or yearly else amounts
    of_year = []
    if yearly:
        of_year = [_smoothed_effect(residual, exposure, yearly)]
        residual = residual - exposure * of_year[0][yearly.slots]
    effects = []
    for slot, size in slots:
        effects.append(_shrunk_effect(residual, exposure, slot, size))
        residual = residual - exposure * effects[-1][slot]
    return SeasonalProfile(mean, (*effects, *of_year))


def _shrunk_effect(residual: Floats, exposure: Floats, slot: Ints, size: int) -> Floats:
    """Returns each slot's mean, shrunk by the share of its variation that noise explains (empirical Bayes).

    So a cycle that is not there costs no power.
    """
    member = (slot == np.arange(size)[:, None]).astype(np.float32)
    weight = np.tensordot(member, exposure, 1)
    windows_in_slot = np.tensordot(member, exposure > 0, 1)
    sums = np.tensordot(member, residual, 1)
    effect: Floats = sums / np.maximum(weight, 1e-9)
    # An analysis of variance tells the variation between slots from the noise within them.
    between = (effect * sums).sum(axis=(0, -1))[..., None]
    inverse = ratio(1, exposure).astype(np.float32)
    total = (np.einsum("w...k,w...k->w...", residual, residual)[..., None] * inverse).sum(axis=0)
    used_slots = (windows_in_slot > 0).sum(axis=0)
    noise = ratio(np.maximum(total - between, 0), windows_in_slot.sum(axis=0) - used_slots, np.inf)
    noise = np.where(np.isfinite(noise), noise, total)
    true_variance = ratio(np.maximum(between - noise * (used_slots - 1), 0), weight.sum(axis=0))
    effect *= ratio(true_variance * weight, true_variance * weight + noise).astype(np.float32)
    return effect


def _smoothed_effect(residual: Floats, exposure: Floats, yearly: YearlyCycle) -> Floats:
    """Returns a kernel regression on the time of year. Arrays are [window, cohort, ..., k].

    One year has no repeats, so neighbouring weeks stand in for them. A cohort gets a multiple of the effect
    of `all`, since a curve of its own would take its sensor's slow wandering for a season.
    """
    size = tuning.SLOTS_IN_A_YEAR
    distances = (yearly.slots - np.arange(size)[:, None] + size // 2) % size - size // 2
    kernel = np.exp(-0.5 * (distances / tuning.YEARLY_KERNEL_SLOTS) ** 2).astype(np.float32)
    weight = np.tensordot(kernel, exposure[:, 0], 1)
    weight += tuning.YEARLY_PRIOR_SHARE * weight.mean(axis=0)
    of_all = (ratio(np.tensordot(kernel, residual[:, 0], 1), weight) * yearly.applies).astype(np.float32)

    by_window = of_all[yearly.slots]
    products = np.einsum("wc...k,w...k->c...", residual, by_window)
    squares = np.einsum("wc...,w...->c...", exposure[..., 0], (by_window**2).sum(axis=-1))
    multiples = ratio(products, squares).clip(0, tuning.MAX_YEARLY_MULTIPLE)
    # Smoothing flattens the peaks, which gives even `all` a slope above 1 on its own effect.
    effect: Floats = of_all[:, None] * ratio(multiples, multiples[0]).astype(np.float32)[..., None]
    return effect


def cross_fit(
    amounts: Floats,
    exposure: Floats,
    slots: list[tuple[Ints, int]],
    held_out: list[slice],
    yearly: YearlyCycle | None = None,
) -> Floats:
    """Returns each window's rate by a profile that was fitted without that window's fold."""
    rates = np.empty(amounts.shape, np.float32)
    every_cycle = [*slots, (yearly.slots, tuning.SLOTS_IN_A_YEAR)] if yearly else slots
    for fold in held_out:
        kept = np.delete(np.arange(len(amounts)), fold)
        kept_slots = [(slot[kept], size) for slot, size in slots]
        profile = fit_profile(amounts[kept], exposure[kept], kept_slots, yearly.of(kept) if yearly else None)
        rates[fold] = profile.at([(slot[fold], size) for slot, size in every_cycle], fold.stop - fold.start)
    return rates
