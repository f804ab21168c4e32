"""The filters with which templates write times, figures and sentences."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from markupsafe import Markup

from daews.episodes.episode import instant
from daews.episodes.wording import number

_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60))


def moment(when: datetime | int | str, zone: str = "UTC") -> Markup:
    """Returns a `time` element that names its zone."""
    local = _as_time(when).astimezone(ZoneInfo(zone))
    text = local.strftime("%Y-%m-%d %H:%M:%S %Z" if local.second else "%Y-%m-%d %H:%M %Z")
    return Markup('<time datetime="{}">{}</time>').format(local.isoformat(), text)


def local_time(when: datetime, zone: str) -> str:
    """Returns the time as the value of a `datetime-local` field."""
    return when.astimezone(ZoneInfo(zone)).strftime("%Y-%m-%dT%H:%M")


def duration(length: timedelta) -> str:
    seconds = abs(length.total_seconds())
    for unit, unit_seconds in _UNITS:
        if seconds >= 2 * unit_seconds:
            return f"{seconds // unit_seconds:,.0f} {unit}"
    return "a moment"


def ago(when: datetime | int) -> str:
    elapsed = datetime.now(UTC) - _as_time(when)
    if abs(elapsed) < timedelta(minutes=2):
        return "just now"
    return duration(elapsed) + (" ago" if elapsed > timedelta() else " from now")


def figure(value: object) -> str:
    """Formats a value of any type for a table's cell."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return number(value)
    return "unknown" if value is None else str(value)


def words(name: str) -> str:
    return name.replace("_", " ")


def sentence(text: str) -> str:
    """Gives the text a capital and a full stop. A leading name such as `on-call` keeps its spelling."""
    first = text.partition(" ")[0].rstrip(":")
    text = text[0].upper() + text[1:] if first.isalpha() else text
    return text if text.endswith((".", "?")) else f"{text}."


def _as_time(when: datetime | int | str) -> datetime:
    """An integer is microseconds since the epoch, and a text is in ISO 8601."""
    if isinstance(when, str):
        return datetime.fromisoformat(when)
    return instant(when) if isinstance(when, int) else when


FILTERS = {each.__name__: each for each in (moment, local_time, duration, ago, figure, words, sentence)}
