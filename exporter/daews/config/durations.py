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
    """Microseconds in a duration such as `90s` or `1h30m`."""
    if not isinstance(text, str) or not re.fullmatch(r"(\d+[wdhms])+", text.strip()):
        raise ValueError(
            f"{text!r} is not a duration; write a whole number and a unit, such as 30s, 1h or 7d"
        )
    total = sum(int(count) * _UNITS[unit] for count, unit in re.findall(r"(\d+)(\w)", text))
    if total > _LONGEST:
        raise ValueError(f"{text!r} is longer than the limit of 100 years")
    return total


def format_duration(micros: int) -> str:
    """The shortest spelling in one unit, up to days."""
    unit = next((unit for unit in "dhm" if micros and micros % _UNITS[unit] == 0), "s")
    return f"{micros // _UNITS[unit]}{unit}"


@dataclass(frozen=True)
class WindowSize:
    """A length of event time or a number of rows; the other is zero."""

    micros: int = 0
    rows: int = 0

    def __str__(self) -> str:
        return f"{self.rows} rows" if self.rows else format_duration(self.micros)


def parse_window(text: object) -> WindowSize:
    """A size such as `1h` or `2000 rows`."""
    counted = re.fullmatch(r"(\d+) *rows?", str(text).strip())
    try:
        size = WindowSize(rows=int(counted[1])) if counted else WindowSize(micros=parse_duration(text))
    except ValueError:
        size = WindowSize()
    if not (size.rows or size.micros):
        raise ValueError(f"{text!r} is not a window; write a duration from 1s, such as 1h, or `2000 rows`")
    return size
