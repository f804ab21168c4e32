"""Renders templates, with their filters, under a policy that allows one style sheet and the plots' script."""

from datetime import UTC, datetime
from functools import cache

from jinja2 import Environment
from markupsafe import Markup

from daews.episodes.episode import instant
from daews.episodes.wording import number
from daews.plots.assets import content_policy
from daews.report.page import style_sheet, templates
from daews.report.replay_result import plural
from daews.review import permissions
from daews.review.episode_kinds import is_weak_signal, may_be_intended

_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60))


def moment(when: datetime | int) -> Markup:
    """Returns a `time` element in UTC. Here and below, an integer is microseconds since the epoch."""
    utc = _as_time(when).astimezone(UTC)
    return Markup('<time datetime="{}">{:%Y-%m-%d %H:%M:%S}</time>').format(utc.isoformat(), utc)


def ago(when: datetime | int) -> str:
    seconds = (datetime.now(UTC) - _as_time(when)).total_seconds()
    for unit, length in _UNITS:
        if abs(seconds) >= 2 * length:
            return plural(int(abs(seconds) // length), unit) + (" ago" if seconds > 0 else " from now")
    return "just now"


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
    return (text[0].upper() + text[1:] if first.isalpha() else text).rstrip(".") + "."


def _as_time(when: datetime | int) -> datetime:
    return instant(when) if isinstance(when, int) else when


@cache
def _environment() -> Environment:
    environment = templates("daews.web.pages")
    environment.filters |= {
        function.__name__: function for function in (moment, ago, figure, words, sentence)
    }
    environment.globals |= {
        "permissions": permissions,
        "is_weak_signal": is_weak_signal,
        "may_be_intended": may_be_intended,
    }
    return environment


@cache
def _style() -> Markup:
    """Returns the style sheet. It is put inside each page, so that a page takes a single request."""
    return style_sheet(_environment(), "report.css", "pages.css", "models.css")


@cache
def headers() -> dict[str, str]:
    return {
        "Content-Security-Policy": f"{content_policy(_style())}; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
        "Cache-Control": "no-store",
        "Referrer-Policy": "same-origin",  # under `no-referrer`, forms would not name their origin
        "X-Content-Type-Options": "nosniff",
    }


def render(template: str, **context: object) -> str:
    return _environment().get_template(template).render(context, style=_style())
