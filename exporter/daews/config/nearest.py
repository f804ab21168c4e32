"""Suggestions for misspelt names."""

from collections.abc import Iterable
from difflib import get_close_matches

_LISTED = 12


def nearest(name: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    folded = {option.casefold(): option for option in known}
    matches = get_close_matches(name.casefold(), folded, n=1, cutoff=likeness)
    return folded[matches[0]] if matches else None


def suggest(name: str, known: Iterable[str]) -> str:
    """Gives the end of an error message: the nearest valid name, or else the choices."""
    options = list(known)
    if match := nearest(name, options):
        return f"did you mean {match!r}?"
    return f"choose from {listing(options)}" if options else "there is none to choose from"


def listing(names: Iterable[str], most: int = _LISTED) -> str:
    """Joins names for a sentence, and cuts a long list short."""
    every = list(names)
    rest = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(name[:60] for name in every[:most]) + rest
