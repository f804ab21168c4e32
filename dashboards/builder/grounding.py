"""The drill-down's panels for a language model's answers."""

from daews.config.grounding import COMPOSITE, SIGNALS, TERMS
from daews.metrics import catalog

from .panels import Column, Line, Panel, graph, listing
from .queries import REPLICA, Cohorts, current, select

_EMPTY = "unknown, or no grounding"


def panels(cohort: Cohorts) -> list[Panel]:
    def means(*names: str) -> Line:
        values = cohort.current(catalog.FEATURE_MEAN, f'feature=~"grounding:({"|".join(names)})"')
        return Line(values, "{{feature}}")

    # Each replica counts its own answers.
    answers = f"sum without ({REPLICA}) (rate({select(catalog.GROUNDING_ANSWERS)}[$__rate_interval]))"
    return [
        graph(
            "Grounding score and its terms",
            "The mean in each window, from 0 to 1. High is bad.",
            "none",
            means(COMPOSITE, *TERMS),
            empty=_EMPTY,
        ),
        graph(
            "Grounding's interaction signals",
            "The mean in each window. Latency has its own unit, and is under What moved.",
            "none",
            means(*(name for name in SIGNALS if name != "latency")),
            empty=_EMPTY,
        ),
        listing(
            "Grounding terms missing",
            catalog.GROUNDING_MISSING.help,
            "term",
            Column("state", f"{current(catalog.GROUNDING_MISSING)} > 0", "none", {1: ("missing", "text")}),
            empty="None reported",
            hidden="model",
        ),
        graph(
            "Grounding's answers, in the whole model",
            "Answers a second that were scored, and why others were not.",
            "short",
            Line(answers, "{{outcome}}"),
            empty=_EMPTY,
        ),
    ]
