"""Fleet overview: is anything wrong, where, and what can daews not see?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from daews.metrics import catalog

from . import outcome, releases
from .board import board, model_variables
from .incidents import open_incidents
from .panels import (
    GREY,
    WHERE,
    Column,
    Line,
    Panel,
    drill_down,
    graph,
    listing,
    model_page,
    number,
    threshold,
    timeline,
)
from .queries import MODELS, PAUSED, UNKNOWN, WATCHED, Cohorts, counted, current, episodes, per_second, select

_EVERY = Cohorts()


def models_unwatched() -> Panel:
    return number(
        "Models not watched",
        "Models whose sidecar is down, behind, stalled, failing, or cut off from its store or from Kafka. "
        "The monitor health dashboard says which.",
        f"count({MODELS} unless {WATCHED}) or 0 * count({MODELS})",
        alarm="red",
    )


def quality_incidents() -> Panel:
    return number(
        "Pipeline faults",
        "Open data-quality incidents, in any cohort of the chosen models.",
        counted(episodes('kind="quality"')),
        alarm="purple",
    )


def _needs_someone() -> list[Panel]:
    drift = episodes('kind="drift"')
    harmed = f"max without (cohort) ({current(catalog.HARMED)})"
    due = select("action:daews_rollback_due:max")
    return [
        number(
            "Critical", "Open episodes with a boundary crossed.", counted(f"{episodes()} == 4"), alarm="red"
        ),
        number(
            "Rollbacks due",
            "Adaptations after which performance fell, or a boundary was crossed.",
            counted(f"{due} == 1"),
            alarm="red",
        ),
        number(
            "Models harmed",
            "Models in which labels show that some cohort's loss is up. It is unknown without labels.",
            f"sum({harmed})",
            alarm="red",
        ),
        number(
            "Drifting",
            "Open drift episodes of level 2 or 3. One that has settled is at level 1.",
            counted(f"{drift} >= 2 < 4"),
            alarm="orange",
        ),
        quality_incidents(),
        models_unwatched(),
    ]


def _cohort_counts() -> list[Panel]:
    return [
        number(
            "Cohorts stable",
            "Cohorts that were scored in the last window, and have neither a level nor a fault.",
            counted(f"{_EVERY.state()} == 0"),
        ),
        number(
            "Cohorts unknown",
            "Cohorts without a current score: too few rows, no reference, or a model that is not watched.",
            f"sum({_EVERY.state()} == bool {UNKNOWN})",
            alarm=GREY,
        ),
        number(
            "Cohorts paused",
            "Cohorts whose last window fell in a holiday or a maintenance. They raise only level 4.",
            counted(f"{_EVERY.state()} == {PAUSED}"),
            alarm="blue",
        ),
        number("Cohorts retired", catalog.RETIRED_COHORTS.help, f"sum({current(catalog.RETIRED_COHORTS)})"),
    ]


def _levels() -> Panel:
    return timeline(
        "Level of each cohort",
        "The worst state in each step. Grey means that daews could not look, and blue that it was paused. "
        "A level above 0 is held through such a time, as its alert is. "
        "Drift that has settled, or has never fired, shows as level 1.",
        _EVERY.state(over_time=True),
        "{{model}} {{cohort}}" + WHERE,
    ).data_links([drill_down("__field.labels"), model_page("__field.labels.model")])


def _worst() -> Panel:
    scores = current(catalog.FEATURE_SCORE)
    # A large shift takes joint signals, such as `(dependence)`, to 1 as well. The column's name says more.
    columns = current(catalog.FEATURE_SCORE, 'feature!~"[(].*[)]"')
    worst = f"topk(10, {scores}\nand topk without (feature) (1, {columns} + 0.001 or {scores}))"
    return listing(
        "Worst cohorts",
        "The ten highest scores of the last window, each with the cohort's top feature. In a whole stable "
        "model, 0.5 is reached once per false-alert budget. A cohort without a score is not listed.",
        "model, cohort, feature, score",
        Column("score", worst, "none", decimals=3),
        empty="unknown: no cohort has a score",
    )


def _scores() -> Panel:
    smoothed = _EVERY.current(catalog.SMOOTHED_SCORE, 'layer!="quality"', 'lag="0"')
    on = current(catalog.ON_THRESHOLD, 'layer!="quality"', 'level="2"')
    return graph(
        "Highest score in each model",
        "The smoothed drift score of the model's worst scored cohort. Level 2 also needs persistence, "
        "and detectors that agree on an effect that matters.",
        "none",
        Line(
            f"max without (cohort, layer, lag) ({smoothed}\n  and ignoring (layer, lag) {_EVERY.scored})",
            "{{model}}" + WHERE,
        ),
        threshold(f"min({on})", "raises level 2", "orange"),
    ).axis_soft_max(1)


def _probabilities() -> Panel:
    return graph(
        "Probability of harm in the coming week",
        f"{catalog.HARM_PROBABILITY.help} This is of all the model's traffic.",
        "percentunit",
        Line(current(catalog.HARM_PROBABILITY, 'cohort="all"'), "{{model}}" + WHERE),
        empty=outcome.NO_FORECAST,
    ).axis_soft_max(1)


def rows_accepted() -> Panel:
    return graph(
        "Rows accepted",
        "Rows a second that each model took, counted once whatever the number of replicas.",
        "rowsps",
        Line(per_second(catalog.ROWS_ACCEPTED), "{{model}}" + WHERE),
    )


def build() -> Dashboard:
    return board(
        "overview",
        "Fleet overview",
        "Open incidents, and the level of every cohort of every model.",
        model_variables(),
        (3, _needs_someone()),
        (7, [open_incidents("Open incidents")]),
        (8, outcome.losses()),
        (3, _cohort_counts()),
        (12, [_levels()]),
        (11, [_worst(), _scores()]),
        (7, [rows_accepted(), _probabilities()]),
        "Releases",
        (8, releases.panels()),
    )
