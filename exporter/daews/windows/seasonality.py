"""Fits daily and weekly cycles to any quantity, and cuts a reference into blocks of whole cycles."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from daews.arrays import Floats, Ints, ratio, run_starts
from daews.checkpoint.record import Storable
from daews.config.durations import DAY, HOUR, MINUTE, WEEK
from daews.windows import tuning
from daews.windows.grid import FIRST_MONDAY, Windows
from daews.windows.records import CalendarRecord, SeasonalProfileRecord
from daews.windows.time_zones import wall_clock


@dataclass(frozen=True)
class Calendar(Storable, record=CalendarRecord):
    """The cycles that a reference is long enough to show."""

    zone: str = "UTC"
    cycles: tuple[tuple[int, int], ...] = ()  # the length of a slot and of its cycle, in microseconds
    weekends: bool = False  # too short for each weekday, but long enough to tell weekends apart

    @classmethod
    def of(cls, windows: Windows, length: int, zone: str) -> Self:
        """Chooses the cycles for a reference with these windows, each of this `length`."""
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

    def slots(self, windows: Windows) -> list[tuple[Ints, int]]:
        """Returns for each cycle every window's slot, and the number of slots."""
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

    def at(self, slots: list[tuple[Ints, int]], count: int) -> Floats:
        """Returns the rates of `count` windows that lie in these slots."""
        rates = np.repeat(self.mean[None], count, axis=0)
        for effect, (slot, _) in zip(self.effects, slots, strict=True):
            rates += effect[slot]
        return np.maximum(rates, 0, out=rates)


def fit_profile(amounts: Floats, exposure: Floats, slots: list[tuple[Ints, int]]) -> SeasonalProfile:
    """Fits the rate `amounts / exposure`. Both are [window, ..., k], with k of 1 for `exposure`.

    Each effect is shrunk by the share of its variation that noise accounts for (empirical Bayes),
    so a cycle that is not there costs no power.
    """
    mean = ratio(amounts.sum(axis=0), exposure.sum(axis=0)).astype(np.float32)
    effects = []
    residual = amounts - exposure * mean if slots else amounts
    inverse = ratio(1, exposure).astype(np.float32)
    for slot, size in slots:
        member = (slot == np.arange(size)[:, None]).astype(np.float32)
        weight = np.tensordot(member, exposure, 1)
        windows_in_slot = np.tensordot(member, exposure > 0, 1)
        sums = np.tensordot(member, residual, 1)
        effect = sums / np.maximum(weight, 1e-9)
        # An analysis of variance tells the variation between slots from the noise within them.
        between = (effect * sums).sum(axis=(0, -1))[..., None]
        total = (np.einsum("w...k,w...k->w...", residual, residual)[..., None] * inverse).sum(axis=0)
        used_slots = (windows_in_slot > 0).sum(axis=0)
        noise = ratio(np.maximum(total - between, 0), windows_in_slot.sum(axis=0) - used_slots, np.inf)
        noise = np.where(np.isfinite(noise), noise, total)
        true_variance = ratio(np.maximum(between - noise * (used_slots - 1), 0), weight.sum(axis=0))
        effect *= ratio(true_variance * weight, true_variance * weight + noise).astype(np.float32)
        effects.append(effect)
        residual = residual - exposure * effect[slot]
    return SeasonalProfile(mean, tuple(effects))


def cross_fit(
    amounts: Floats, exposure: Floats, slots: list[tuple[Ints, int]], held_out: list[slice]
) -> Floats:
    """Returns each window's rate by a profile that was fitted without that window's fold."""
    rates = np.empty(amounts.shape, np.float32)
    for fold in held_out:
        kept = np.delete(np.arange(len(amounts)), fold)
        profile = fit_profile(amounts[kept], exposure[kept], [(slot[kept], size) for slot, size in slots])
        rates[fold] = profile.at([(slot[fold], size) for slot, size in slots], fold.stop - fold.start)
    return rates
