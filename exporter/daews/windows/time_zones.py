"""Converts between UTC and a zone's clock. The zone's changes of offset are looked up once, and cached."""

from functools import lru_cache
from typing import cast

import numpy as np
import polars as pl

from daews.arrays import Ints, run_starts
from daews.config.durations import DAY, MINUTE

_STEP = 15 * MINUTE  # clocks are changed on a quarter of an hour
_BLOCK = 360 * DAY  # offsets are looked up for this much time at once


def wall_clock(times: Ints, zone: str) -> Ints:
    """Returns what a clock in `zone` shows at each time."""
    if zone == "UTC" or not len(times):
        return times
    since, offsets = _offsets_around(times, zone)
    return times + offsets[since.searchsorted(times, "right") - 1]


def first_showing(shown: Ints, zone: str) -> Ints:
    """Returns when a clock in `zone` first shows each time or, if summer time skips it, a later one."""
    if zone == "UTC" or not len(shown):
        return shown
    since, offsets = _offsets_around(shown, zone)
    period = (since[1:] + offsets[:-1]).searchsorted(shown, "right")
    return cast(Ints, np.maximum(shown - offsets[period], since[period]))


def _offsets_around(times: Ints, zone: str) -> tuple[Ints, Ints]:
    return _offsets_in_blocks(zone, (int(times.min()) - DAY) // _BLOCK, (int(times.max()) + DAY) // _BLOCK)


@lru_cache(maxsize=4096)
def _offsets_in_blocks(zone: str, first: int, last: int) -> tuple[Ints, Ints]:
    """Returns when each offset from UTC begins in these blocks of time, and the offsets."""
    if first < last:
        since, offsets = np.hstack(
            [_offsets_in_blocks(zone, block, block) for block in range(first, last + 1)]
        )
    else:
        since = np.arange(first * _BLOCK, (first + 1) * _BLOCK, _STEP)
        local = pl.Series(since).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)
        offsets = local.dt.replace_time_zone(None).cast(pl.Int64).to_numpy() - since
    changes = run_starts(offsets)
    return since[changes], offsets[changes]
