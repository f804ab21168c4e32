"""The flags of `daews init`, each of which overrides a guess."""

from dataclasses import dataclass

from daews.config.durations import WindowSize, parse_window
from daews.errors import InputError
from daews.ingest.columns import JOINER, find_columns, no_such_column
from daews.ingest.input_table import InputTable

NONE = "none"  # A flag with this value leaves its role empty.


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
    positive: str | None = None
    cohorts: tuple[str, ...] = ()
    features: tuple[str, ...] = ()  # COLUMN or COLUMN:TYPE
    exclude: tuple[str, ...] = ()
    window: str | None = None
    false_alert_every: str | None = None
    reference_until: str | None = None

    @property
    def window_size(self) -> WindowSize | None:
        try:
            return parse_window(self.window) if self.window else None
        except ValueError as error:
            raise InputError(f"--window: {error}") from None


def flag_column(flag: str, name: str, parsed: InputTable) -> str | None:
    """Returns the column that a flag names, or None if its value is `none`."""
    if name == NONE and name not in parsed.table.columns:
        return None
    column = find_columns(parsed, [name]).get(name)
    if column is None:
        raise InputError(f"{flag}: the data {no_such_column(name, parsed)}")
    return name if JOINER in name else column.name


def flag_column_and_kind(
    flag: str, text: str, kinds: tuple[str, ...], parsed: InputTable
) -> tuple[str | None, str | None]:
    """Returns the column and the kind that a flag names as `COLUMN` or `COLUMN:KIND`."""
    name, colon, kind = text.rpartition(":")
    if not colon or text in parsed.table.columns:
        return flag_column(flag, text, parsed), None
    if kind not in kinds:
        raise InputError(f"{flag}: {kind!r} after the colon must be one of {', '.join(kinds)}")
    return flag_column(flag, name, parsed), kind
