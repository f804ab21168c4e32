"""The panels for labels, performance and impact."""

from daews.metrics import catalog
from daews.metrics.catalog import Metric

from .panels import WHERE, Column, Line, Panel, graph, listing, model_page, timeline
from .queries import Cohorts, current, per_second

_EMPTY = "unknown, or no labels"
_HEADLINE = 'measure=~"accuracy|mae"'
NO_FORECAST = "needs recent labels, and windows of an hour to a day"


def impact(cohort: Cohorts) -> list[Panel]:
    return [
        graph(
            "Loss against the reference's",
            catalog.LOSS.help,
            "none",
            Line(cohort.current(catalog.LOSS), "recent", "blue"),
            Line(cohort.current(catalog.REFERENCE_LOSS), "reference", "text", dashed=True),
            empty=_EMPTY,
        ),
        timeline(
            "Harm",
            f"{catalog.HARMED.help} A gap is a time without enough labels.",
            cohort.current(catalog.HARMED),
            "{{cohort}}",
            {0: ("no harm shown", "blue"), 1: ("harmed", "red")},
        ),
        graph(
            "Probability of harm in the coming week",
            catalog.HARM_PROBABILITY.help,
            "percentunit",
            Line(cohort.current(catalog.HARM_PROBABILITY), "probability", "orange"),
            empty=NO_FORECAST,
        ).axis_soft_max(1),
        listing(
            "Importance of each feature, in the whole model",
            f"{catalog.FEATURE_IMPORTANCE.help} It ranks a change, but cannot show that one is harmless.",
            "feature, importance",
            Column("importance", current(catalog.FEATURE_IMPORTANCE), "percentunit", decimals=1),
            empty="unknown, or the reference has no predictions",
            hidden="model",
        ),
    ]


def _relative_loss(cohorts: Cohorts) -> str:
    return f"{cohorts.current(catalog.LOSS)}\n/ ({cohorts.current(catalog.REFERENCE_LOSS)} > 0)"


def losses() -> list[Panel]:
    """For the overview: the loss of every chosen model."""
    return [
        graph(
            "Loss of each model, as a multiple of the reference's",
            "The mean loss of recent labelled rows, divided by the reference's. At 1 it is unchanged.",
            "none",
            Line(_relative_loss(Cohorts(('cohort="all"',))), "{{model}}" + WHERE),
            empty=_EMPTY,
        ).data_links([model_page("__field.labels.model")]),
        listing(
            "Harmed cohorts",
            "Cohorts whose loss is above the reference's by more than `loss_tolerance`, and stays so.",
            "model, cohort, times the reference's loss",
            Column(
                "times the reference's loss",
                f"{_relative_loss(Cohorts())}\nand {current(catalog.HARMED)} == 1",
                "none",
                decimals=2,
            ),
            empty="None reported. That says nothing of cohorts without labels.",
        ),
    ]


def performance(cohort: Cohorts) -> list[Panel]:
    def measured(metric: Metric, legend: str, colour: str) -> Line:
        return Line(cohort.current(metric, _HEADLINE), "{{measure}}, " + legend, colour)

    return [
        graph(
            "Outcomes: realised and estimated",
            "Realised and expected are of the newest matured window. If they fall together, the task got "
            "harder; if they part, the labels changed. The estimate is of the last closed window.",
            "none",
            measured(catalog.PERFORMANCE, "realised", "blue"),
            measured(catalog.EXPECTED_PERFORMANCE, "expected of those rows", "orange"),
            measured(catalog.ESTIMATED_PERFORMANCE, "estimated now", "purple"),
            empty=_EMPTY,
            from_zero=False,
        ),
        graph(
            "Outcomes: other measures",
            "Of the newest window whose labels have matured.",
            "none",
            Line(cohort.current(catalog.PERFORMANCE, 'measure!~"accuracy|mae"'), "{{measure}}"),
            empty=_EMPTY,
        ),
        graph(
            "Outcomes: signs that need no label",
            "The model's uncertainty, its distance from a redundant model, and each check's failing share.",
            "none",
            Line(cohort.current(catalog.PREDICTION_UNCERTAINTY), "uncertainty"),
            Line(cohort.current(catalog.DISAGREEMENT), "disagreement"),
            Line(cohort.current(catalog.INCONSISTENT), "fails {{check}}"),
            empty="unknown, or none configured",
        ),
    ]


def labels(cohort: Cohorts) -> list[Panel]:
    return [
        graph(
            "Label coverage",
            catalog.LABEL_COVERAGE.help,
            "percentunit",
            Line(cohort.current(catalog.LABEL_COVERAGE), "coverage", "blue"),
            empty=_EMPTY,
        ),
        graph(
            "Label delay",
            catalog.LABEL_DELAY.help,
            "s",
            Line(cohort.current(catalog.LABEL_DELAY), "percentile {{percentile}}"),
            Line(current(catalog.LABEL_WAIT), "an incomplete window waits", "text", dashed=True),
            empty=_EMPTY,
        ),
        graph(
            "Labels a second, in the whole model",
            catalog.LABELS.help,
            "short",
            Line(per_second(catalog.LABELS), "{{result}}"),
            empty=_EMPTY,
        ),
        listing(
            "Outcomes: undefined measures",
            catalog.UNDEFINED.help,
            "measure, reason",
            Column("state", cohort.current(catalog.UNDEFINED), "none", {1: ("undefined", "text")}),
            empty="None reported",
            hidden="model cohort",
        ),
    ]
