"""Writes numbers, shares and lengths of time."""

from math import ceil, floor, isfinite, log10

from daews.config.durations import DAY, HOUR, MINUTE, SECOND

_MOST_DIGITS = 15
_MOST_DECIMALS_OF_A_PERCENTAGE = 4
_TIME_UNITS = {"day": DAY, "hour": HOUR, "minute": MINUTE, "second": SECOND}


def number(value: float, resolution: float = 0) -> str:
    """Gives three significant digits, or more if a difference of `resolution` would otherwise not show."""
    digits = 3
    if resolution > 0 and value and isfinite(value):
        digits = min(max(floor(log10(abs(value))) + 1 + ceil(-log10(resolution)), digits), _MOST_DIGITS)
    if 10 ** (digits - 1) <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value + 0.0:,.{digits}g}"


def percent(share: float, resolution: float = 0) -> str:
    """With a `resolution`, it also gives 0% and 100% only for none and for all."""
    decimals = int(share < 0.1)
    if resolution > 0:
        resolution = min(each for each in (resolution, abs(share), abs(1 - share)) if each > 0)
        decimals = min(max(ceil(-log10(100 * resolution)), decimals), _MOST_DECIMALS_OF_A_PERCENTAGE)
        decimals *= share not in (0, 1)
    return f"{share:.{decimals}%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(micros: int) -> str:
    """Gives a length such as "36 hours" or "7 days 6 hours", to the second."""
    words: list[str] = []
    for name, unit in _TIME_UNITS.items():
        if micros >= unit and (words or micros % unit == 0 or micros >= 3 * unit):
            words.append(counted(micros // unit, name))
            micros %= unit
    return " ".join(words) or counted(round(micros / SECOND), "second")
