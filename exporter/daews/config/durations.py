"""Durations as Prometheus writes them, and window sizes."""

import re
from dataclasses import dataclass

SECOND = 1_000_000  # times are integer microseconds since the epoch, in UTC
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY

_UNITS = {"w": WEEK, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND}
_LONGEST = 5200 * WEEK


def parse_duration(text: object) -> int:
    """Gives the microseconds in a duration such as `90s` or `1h30m`."""
    if not isinstance(text, str) or not re.fullmatch(r"(\d+[wdhms])+", text.strip()):
        raise ValueError(
            f"{text!r} is not a duration; write a whole number and a unit, such as 30s, 1h or 7d"
        )
    total = sum(int(count) * _UNITS[unit] for count, unit in re.findall(r"(\d+)(\w)", text))
    if total > _LONGEST:
        raise ValueError(f"{text!r} is longer than the limit of 100 years")
    return total


def format_duration(micros: int) -> str:
    """Gives the shortest spelling in one unit, up to days."""
    unit = next((unit for unit in "dhm" if micros and micros % _UNITS[unit] == 0), "s")
    return f"{micros // _UNITS[unit]}{unit}"


@dataclass(frozen=True)
class WindowSize:
    """A length of event time, a number of rows, or whatever comes between two flushes. Only one is set."""

    micros: int = 0
    rows: int = 0
    batch: bool = False

    def __str__(self) -> str:
        if self.batch:
            return "batch"
        return f"{self.rows} rows" if self.rows else format_duration(self.micros)


def parse_window(text: object) -> WindowSize:
    """Reads a size such as `1h`, `2000 rows` or `batch`."""
    if text == "batch":
        return WindowSize(batch=True)
    counted = re.fullmatch(r"(\d+) *rows?", str(text).strip())
    try:
        size = WindowSize(rows=int(counted[1])) if counted else WindowSize(micros=parse_duration(text))
    except ValueError:
        size = WindowSize()
    if not (size.rows or size.micros):
        raise ValueError(
            f"{text!r} is not a window; write a duration from 1s, such as 1h, or `2000 rows`, or `batch`"
        )
    return size


def job_period(expect_every: int | None) -> int:
    """Gives a job's period without the slack in `expect_every`. It is a day for 26h, and by default."""
    every = expect_every or DAY
    for unit in (WEEK, DAY):
        if every >= unit:
            return every // unit * unit
    minutes = (720, 480, 360, 240, 180, 120, 60, 30, 20, 15, 10, 5, 1)
    return next((count * MINUTE for count in minutes if count * MINUTE <= every), every)
