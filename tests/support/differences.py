"""Compares recorded outputs with today's, allowing for the arithmetic of another CPU."""

import math
import re
from collections.abc import Iterator

RELATIVE, ABSOLUTE = 1e-3, 1.5e-4  # the engine uses single precision, and rounds to four decimals
_DECIMAL = re.compile(r"(?<![\w.=-])(-?\d+\.\d+)(?![\w.]\d)")


def same_number(found: float, expected: float) -> bool:
    if float(expected).is_integer() and float(found).is_integer():  # counts, levels and times
        return found == expected
    if math.isnan(expected):
        return math.isnan(found)
    return math.isclose(found, expected, rel_tol=RELATIVE if abs(expected) < 1e9 else 0, abs_tol=ABSOLUTE)


def same_text(found: str, expected: str) -> bool:
    """The words are equal. A decimal may be rounded the other way."""
    ours, theirs = _DECIMAL.split(found), _DECIMAL.split(expected)
    return ours[::2] == theirs[::2] and all(
        abs(float(one) - float(other)) < 1.5 * 10 ** -len(other.partition(".")[2])
        for one, other in zip(ours[1::2], theirs[1::2], strict=True)
    )


def differences(found: object, expected: object, place: str = "", *, more: bool = False) -> Iterator[str]:
    """A line for each difference between two JSON values. With `more`, objects may have gained keys."""
    if isinstance(found, dict) and isinstance(expected, dict):
        for key, each in expected.items():
            if key in found:
                yield from differences(found[key], each, f"{place}/{key}", more=more)
            else:
                yield f"{place}/{key}: is gone, and was {each!r:.200}"
        if not more:
            yield from (f"{place}/{key}: is new: {found[key]!r:.200}" for key in found if key not in expected)
    elif isinstance(found, list) and isinstance(expected, list):
        if len(found) != len(expected):
            yield f"{place}: has {len(found)} entries, and had {len(expected)}"
        for number, (ours, theirs) in enumerate(zip(found, expected, strict=False)):
            name = theirs.get("id", number) if isinstance(theirs, dict) else number
            yield from differences(ours, theirs, f"{place}/{name}", more=more)
    elif not _same(found, expected):
        yield f"{place}: is {found!r:.300}, and was {expected!r:.300}"


def _same(found: object, expected: object) -> bool:
    if {type(found), type(expected)} <= {int, float}:
        return same_number(found, expected)
    if isinstance(found, str) and isinstance(expected, str):
        return same_text(found, expected)
    return type(found) is type(expected) and found == expected


def listed(lines: list[str], most: int = 40) -> str:
    return "\n".join([*lines[:most], *([f"and {len(lines) - most} more"] if len(lines) > most else [])])
