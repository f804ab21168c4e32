"""The flags of `daews init`, each of which overrides a guess."""

from dataclasses import dataclass

from daews.errors import InputError
from daews.ingest.columns import find_columns, no_such_column
from daews.ingest.parsed import Parsed

NONE = "none"  # as a flag's value: leave this role empty


@dataclass(frozen=True)
class Overrides:
    name: str | None = None
    timestamp: str | None = None
    timestamp_format: str | None = None
    timezone: str | None = None
    id: str | None = None
    device: str | None = None
    prediction: str | None = None  # COLUMN or COLUMN:TASK
    label: str | None = None
    cohorts: tuple[str, ...] = ()
    features: tuple[str, ...] = ()  # COLUMN or COLUMN:TYPE
    exclude: tuple[str, ...] = ()
    window: str | None = None
    false_alert_every: str | None = None
    reference_until: str | None = None


def wished_column(flag: str, name: str, parsed: Parsed) -> str | None:
    """The column that a flag names, or None for `none`."""
    if name == NONE and name not in parsed.table.columns:
        return None
    column = find_columns(parsed, [name]).get(name)
    if column is None:
        raise InputError(f"{flag}: the data {no_such_column(name, parsed)}")
    return name if " + " in name else column.name


def wished_pair(
    flag: str, text: str, kinds: tuple[str, ...], parsed: Parsed
) -> tuple[str | None, str | None]:
    """The column and the kind in `COLUMN` or `COLUMN:KIND`."""
    name, colon, kind = text.rpartition(":")
    if not colon or text in parsed.table.columns:
        return wished_column(flag, text, parsed), None
    if kind not in kinds:
        raise InputError(f"{flag}: {kind!r} after the colon must be one of {', '.join(kinds)}")
    return wished_column(flag, name, parsed), kind
