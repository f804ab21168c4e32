"""The table of open episodes, which three dashboards show."""

from grafana_foundation_sdk.builders import table

from .panels import STATES, Column, listing
from .queries import EPISODE_WORDS, FAULT, episodes, select

NONE_OPEN = "None reported. That says nothing of cohorts that are unknown."


def open_incidents(title: str, *matchers: str, only: str = "") -> table.Panel:
    """`only` narrows them to the episodes that this expression has."""

    def narrowed(*more: str) -> str:
        found = episodes(*matchers, *more)
        return f"({found}\n  and ignoring ({EPISODE_WORDS}) {only})" if only else found

    faults = narrowed('kind="quality"')
    since = select("episode:daews_since_timestamp_seconds:floor")
    return listing(
        title,
        "One row for each open episode, in the words of its alert, with its leading cohort. "
        "`episode` links to its warning's page, which says how it stands now. "
        "`impact` is the verdict when it last fired. One that has `settled` stays open at level 1. "
        "`held` appears while Prometheus cannot see the sidecar, and repeats what it last saw.",
        "level, episode, impact, settled, held, model, cohort, since, diagnosis, summary, next_step",
        Column("level", f"0 * ({faults} == 2) + {FAULT}\nor {narrowed()}", "none", STATES),
        Column(
            "since",
            f"0 * {narrowed()}\n+ ignoring ({EPISODE_WORDS}) group_left () 1000 * {since}",
            "dateTimeFromNow",
        ),
        empty=NONE_OPEN,
        hidden="kind",
        wrapped={"summary": 420, "next_step": 300},
    )
