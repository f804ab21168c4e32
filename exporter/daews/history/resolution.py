"""The resolutions at which history is kept and shown, and the buckets of time that each of them gives."""

from daews.arrays import Ints
from daews.config.durations import DAY, HOUR, MINUTE, SECOND, WEEK
from daews.windows.grid import FIRST_MONDAY
from daews.windows.time_zones import wall_clock

# The lengths of buckets. Each is a multiple of the one before, so buckets merge whole.
RESOLUTIONS = (SECOND, 10 * SECOND, MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, WEEK, 4 * WEEK)
# A plot may also use lengths between those, to fill its width.
_PLOTTED = sorted(
    {*RESOLUTIONS, 30 * SECOND, 5 * MINUTE, 30 * MINUTE, 3 * HOUR, 12 * HOUR, 2 * DAY, 2 * WEEK}
)


def buckets(ends: Ints, resolution: int, zone: str) -> Ints:
    """Numbers the bucket in which each span ends. Days start at local midnight, and weeks on Monday."""
    return (wall_clock(ends - 1, zone if resolution > HOUR else "UTC") - FIRST_MONDAY) // resolution


def resolution_of_window(length: int) -> int:
    """Returns the coarsest resolution at which windows of this length stay apart."""
    return max(resolution for resolution in RESOLUTIONS if resolution <= max(length, SECOND))


def resolution_to_plot(span: int, points: int) -> int:
    """Returns the finest resolution that gives at most about so many points over a span of time."""
    return next((each for each in _PLOTTED if span <= points * each), _PLOTTED[-1])
