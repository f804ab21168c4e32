"""Renders templates, with their filters, under a policy that allows one style sheet and the plots' script."""

from functools import cache
from typing import get_args

from jinja2 import Environment
from markupsafe import Markup

from daews.config.review import ActionName
from daews.plots.assets import content_policy
from daews.report.episode_facts import impact_text, importance_text
from daews.report.page import style_sheet, templates
from daews.review import permissions
from daews.review.actions.wording import describe_hand_off
from daews.review.entry_wording import entry_title
from daews.review.episode_kinds import is_harm, is_weak_signal, may_be_intended
from daews.review.forms import MAX_NAME, MAX_REASON
from daews.review.wording import describe_size, describe_state
from daews.web.pages.filters import FILTERS


@cache
def _environment() -> Environment:
    environment = templates("daews.web.pages")
    environment.filters |= FILTERS
    helpers = (
        describe_hand_off,
        describe_size,
        describe_state,
        entry_title,
        impact_text,
        importance_text,
        is_harm,
        is_weak_signal,
        may_be_intended,
    )
    environment.globals |= {helper.__name__: helper for helper in helpers}
    environment.globals |= {"permissions": permissions, "MAX_NAME": MAX_NAME, "MAX_REASON": MAX_REASON}
    environment.globals["action_names"] = get_args(ActionName)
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
