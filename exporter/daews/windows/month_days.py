"""The days of the month that may differ from the others, such as the day of a billing run."""

import numpy as np

from daews.arrays import Bools, Ints
from daews.config.durations import DAY

# These names are stored. Of two that fit equally well, the earlier is chosen.
MONTH_DAYS = (
    "last",
    *map(str, range(1, 32)),
    "second last",
    "third last",
    "first working",
    "last working",
)


def dates_of(local_times: Ints) -> Ints:
    """Returns the days since 1970 of times on a local clock."""
    return local_times // DAY


def day_of_month(dates: Ints) -> Ints:
    """Returns 0 for the first of a month."""
    return dates - _month_start(dates, 0)


def is_month_day(name: str, dates: Ints) -> Bools:
    """Marks the dates that are one of MONTH_DAYS. Working days are Monday to Friday."""
    first, last = _month_start(dates, 0), _month_start(dates, 1) - 1
    wanted: Ints
    if name == "first working":
        wanted = np.busday_offset(first.astype("datetime64[D]"), 0, "forward").astype(np.int64)
    elif name == "last working":
        wanted = np.busday_offset(last.astype("datetime64[D]"), 0, "backward").astype(np.int64)
    elif name.isdigit():
        wanted = first + int(name) - 1
    else:
        wanted = last - ("last", "second last", "third last").index(name)
    marked: Bools = dates == wanted
    return marked


def _month_start(dates: Ints, months_later: int) -> Ints:
    months = dates.astype("datetime64[D]").astype("datetime64[M]") + months_later
    starts: Ints = months.astype("datetime64[D]").astype(np.int64)
    return starts
