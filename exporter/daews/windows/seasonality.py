"""Daily and weekly cycles of any quantity, and the blocks of time that repeat them."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from daews.arrays import Floats, Ints, ratio, run_starts
from daews.checkpoint.record import Storable
from daews.config.durations import DAY, HOUR, MINUTE, WEEK
from daews.windows.grid import FIRST_MONDAY, Windows
from daews.windows.records import CalendarRecord, SeasonalProfileRecord
from daews.windows.time_zones import wall_clock

_CYCLES_NEEDED = 2.9
_FOLDS = 12


@dataclass(frozen=True)
class Calendar(Storable, record=CalendarRecord):
    """The cycles that a reference is long enough to show."""

    zone: str = "UTC"
    cycles: tuple[tuple[int, int], ...] = ()  # length of a slot, and of the cycle
    weekends: bool = False  # too short for each weekday, but long enough to tell weekends apart

    @classmethod
    def of(cls, windows: Windows, length: int, zone: str) -> Self:
        span = int(windows.ends[-1] - windows.starts[0])
        daily = 0 < length < DAY and span >= _CYCLES_NEEDED * DAY
        weekly = 0 < length < WEEK and span >= _CYCLES_NEEDED * WEEK
        cycles = [(max(length, HOUR), DAY)] * daily
        cycles += [(max(length, 15 * MINUTE), DAY)] * (daily and length < HOUR)
        cycles += [(DAY, WEEK)] * weekly + [(max(length, HOUR), WEEK)] * (daily and weekly)
        return cls(zone, tuple(cycles), daily and not weekly and span >= 0.97 * WEEK)

    def clock(self, windows: Windows) -> Ints:
        # The middle of a window stays in its slot when summer time moves the clock.
        return wall_clock((windows.starts + windows.ends) // 2, self.zone) - FIRST_MONDAY

    def slots(self, windows: Windows) -> list[tuple[Ints, int]]:
        """For each cycle, every window's slot and the number of slots."""
        clock = self.clock(windows)
        slots = [(clock % cycle // slot, -(-cycle // slot)) for slot, cycle in self.cycles]
        if self.weekends:
            weekend, (hours, count) = (clock % WEEK >= 5 * DAY).astype(np.int64), slots[0]
            slots += [(weekend, 2), (2 * hours + weekend, 2 * count)]
        return slots

    def blocks(self, windows: Windows) -> Ints:
        """Where each block of windows begins: a whole cycle, or without one a twelfth of them."""
        if not self.cycles:
            return np.arange(0, len(windows), max(len(windows) // 12, 1))
        return run_starts(self.clock(windows) // self.cycles[-1][1])


def folds(blocks: Ints, count: int) -> list[slice]:
    """Stretches of whole blocks, to be held out in turn."""
    edges = [*(int(part[0]) for part in np.array_split(blocks, min(_FOLDS, len(blocks)))), count]
    return [slice(first, end) for first, end in pairwise(edges)]


@dataclass(frozen=True)
class SeasonalProfile(Storable, record=SeasonalProfileRecord):
    """A rate as its mean plus an effect for each cycle's slot."""

    mean: Floats
    effects: tuple[Floats, ...]

    def at(self, slots: list[tuple[Ints, int]], count: int) -> Floats:
        rates = np.repeat(self.mean[None], count, axis=0)
        for effect, (slot, _) in zip(self.effects, slots, strict=True):
            rates += effect[slot]
        return np.maximum(rates, 0, out=rates)


def fit_profile(amounts: Floats, exposure: Floats, slots: list[tuple[Ints, int]]) -> SeasonalProfile:
    """Of `amounts / exposure`, both [window, ..., k]; the last axis of `exposure` has length 1.

    Each effect is shrunk by the share of its variation that noise accounts for (empirical Bayes),
    so a cycle that is not there costs no power.
    """
    mean = ratio(amounts.sum(axis=0), exposure.sum(axis=0)).astype(np.float32)
    effects = []
    left = amounts - exposure * mean if slots else amounts
    inverse = ratio(1, exposure).astype(np.float32)
    for slot, size in slots:
        member = (slot == np.arange(size)[:, None]).astype(np.float32)
        weight, seen, sums = (np.tensordot(member, each, 1) for each in (exposure, exposure > 0, left))
        effect = sums / np.maximum(weight, 1e-9)
        between = (effect * sums).sum(axis=(0, -1))[..., None]
        total = (np.einsum("w...k,w...k->w...", left, left)[..., None] * inverse).sum(axis=0)
        used = (seen > 0).sum(axis=0)
        noise = ratio(np.maximum(total - between, 0), seen.sum(axis=0) - used, np.inf)
        noise = np.where(np.isfinite(noise), noise, total)
        real = ratio(np.maximum(between - noise * (used - 1), 0), weight.sum(axis=0))
        effect *= ratio(real * weight, real * weight + noise).astype(np.float32)
        effects.append(effect)
        left = left - exposure * effect[slot]
    return SeasonalProfile(mean, tuple(effects))


def cross_fit(
    amounts: Floats, exposure: Floats, slots: list[tuple[Ints, int]], held_out: list[slice]
) -> Floats:
    """Each window's rate by a profile that was fitted without its fold."""
    rates = np.empty(amounts.shape, np.float32)
    for fold in held_out:
        kept = np.delete(np.arange(len(amounts)), fold)
        profile = fit_profile(amounts[kept], exposure[kept], [(slot[kept], size) for slot, size in slots])
        rates[fold] = profile.at([(slot[fold], size) for slot, size in slots], fold.stop - fold.start)
    return rates
