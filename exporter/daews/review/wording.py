"""Says how a warning stands now, for the pages and the terminal."""

from daews.episodes.current_reading import ChangeState, CurrentReading
from daews.episodes.wording import number, percent

_STATES: dict[ChangeState, str] = {
    "ongoing": "Still going on",
    "subsiding": "Back to normal",
    "unknown": "Cannot be judged now",
}


def describe_state(reading: CurrentReading) -> str:
    return _STATES[reading.state]


def describe_size(reading: CurrentReading) -> str | None:
    if reading.size is None:
        return None
    if reading.unit == "share":
        return f"{percent(reading.size)} affected"
    if reading.unit == "ratio":
        return f"{number(reading.size)} times the usual loss"
    return f"{reading.size:,.1f} sd" if reading.size >= 1 else f"{reading.size:.2f} sd"
