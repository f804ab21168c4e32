"""Renders the report of `daews.compare`, which is one file without outside assets."""

from collections.abc import Sequence
from functools import cache

from jinja2 import Template

from daews.comparison.differences import FALSE_ALARM_RATE, ColumnDifference, DifferenceState
from daews.comparison.wording import describe, histogram_of
from daews.config.nearest import listing
from daews.report.page import templates

_MOST_DRAWN = 200


def headline(state: DifferenceState, differences: Sequence[ColumnDifference]) -> str:
    columns = {each.signal.column for each in differences if each.state != "unjudged"} - {None}
    changed = list(
        dict.fromkeys(each.signal.column for each in differences if each.differs and each.signal.column)
    )
    if state == "unjudged":
        return "Unjudged: there are too few values to compare."
    if state == "fine":
        return f"Fine: no difference was found in {len(columns):,} column{'s' if len(columns) > 1 else ''}."
    if not changed:
        return "Drift: the columns no longer fit each other as they did."
    verdict = "Data fault" if state == "fault" else "Drift"
    return f"{verdict}: {len(changed):,} of {len(columns):,} columns changed: {listing(changed, 5)}."


def render_comparison(
    state: DifferenceState,
    differences: Sequence[ColumnDifference],
    rows: tuple[int, int],
    notes: Sequence[str],
) -> str:
    """Draws each column once: in the cohort that changed most, or else over all rows."""
    by_column: dict[str, list[ColumnDifference]] = {}
    for each in differences:
        if each.differs or (each.cohort == "all" and each.signal.column):
            by_column.setdefault(each.signal.name, []).append(each)
    return _template().render(
        state=state,
        headline=headline(state, differences),
        columns=list(by_column.values()),
        rows=rows,
        notes=notes,
        most_drawn=_MOST_DRAWN,
        false_alarm_rate=FALSE_ALARM_RATE,
        describe=describe,
        histogram_of=histogram_of,
    )


@cache
def _template() -> Template:
    return templates().get_template("comparison.html")
