"""Cohort drill-down: why does this cohort have its level, and what moved?"""

from grafana_foundation_sdk.builders import timeseries
from grafana_foundation_sdk.models.dashboard import Dashboard, VariableOption

from daews.metrics import catalog
from daews.metrics.catalog import Metric

from . import grounding, outcome
from .board import board, model_variables, variable
from .incidents import open_incidents
from .panels import STATES, Column, Line, Panel, graph, listing, model_page, number, threshold, timeline
from .queries import Cohorts, chosen, current, highest, select

_COHORT = Cohorts((chosen("cohort"),))
_DRIFT = 'layer!="quality"'
_FEATURES = 8
_TOP = f" Shows the {_FEATURES} features whose score peaked highest, of those chosen above."
_HIGHEST = highest(_FEATURES, catalog.FEATURE_SCORE, *_COHORT.matchers, chosen("feature"))
_REFERENCES = {
    "anchor": "the approved reference, which never moves by itself",
    "local": "recent accepted windows. Near 0 here and far from the anchor is a slow creep",
    "peers": "the other cohorts of its split in the same window. Near 0 here, the cohort moves with the rest",
}


def _headline() -> list[Panel]:
    def calibration(state: str, value: int) -> str:
        return f"{value} * " + current(catalog.CALIBRATION, f'state="{state}"')

    states = ("no_reference", "provisional", "short", "calibrated")
    return [
        number("State", "The cohort's level now.", _COHORT.state(), "none", names=STATES),
        number("Rows in the last window", catalog.WINDOW_ROWS.help, _COHORT.current(catalog.WINDOW_ROWS)),
        number(
            "Detector agreement", catalog.AGREEMENT.help, _COHORT.current(catalog.AGREEMENT), "percentunit"
        ).decimals(0),
        number("Confidence", catalog.CONFIDENCE.help, _COHORT.current(catalog.CONFIDENCE), "none").decimals(
            2
        ),
        number(
            "Anchor reference",
            "A cohort that the reference lacks is compared with all of the reference's rows.",
            f"{_COHORT.current(catalog.POOLED)} and {_COHORT.scored}",
            "none",
            names={0: ("its own", "text"), 1: ("pooled", "yellow")},
        ),
        number(
            "Calibration",
            "`short`: the reference has few windows. `provisional`: it has no timestamps, so only large "
            "effects pass level 1. `no reference`: drift is not scored.",
            "\nor ".join(calibration(state, value) for value, state in enumerate(states)),
            "none",
            names={
                value: (state.replace("_", " "), "text" if state == "calibrated" else "yellow")
                for value, state in enumerate(states)
            },
        ),
    ]


def _episodes() -> Panel:
    # Members are not recorded, so a held episode is found by its leading cohort.
    members = _COHORT.current(catalog.EPISODE_MEMBER)
    led = select("episode:daews_level:max", *_COHORT.matchers)
    return open_incidents(
        "Incidents that include this cohort", only=f"(max without (layer) ({members}) or {led})"
    )


def _policy() -> list[Panel]:
    def newest(metric: Metric) -> Line:
        scores = _COHORT.current(metric, _DRIFT, 'lag="0"')
        return Line(
            f"max without (layer) ({scores}\n  and ignoring (layer, lag) {_COHORT.scored})", "score", "blue"
        )

    def limit(metric: Metric, legend: str, colour: str, *matchers: str) -> Line:
        return threshold(f"min without (layer) ({current(metric, _DRIFT, *matchers)})", legend, colour)

    def per_level(metric: Metric, verb: str) -> list[Line]:
        return [limit(metric, f"{verb} level {n}", STATES[n][1], f'level="{n}"') for n in (1, 2)]

    def breaches(level: int) -> Line:
        above = current(catalog.BREACH_THRESHOLD, f'level="{level}"')
        return Line(
            f"max without (layer) (sum without (lag) ({_COHORT.current(catalog.WINDOW_SCORE, _DRIFT)}\n"
            f"  > bool ignoring (cohort, lag, level) group_left () {above}))",
            f"breaches of level {level}",
            STATES[level][1],
        )

    return [
        graph(
            "1. Each window is scored",
            "The score of the cohort's leading signal. In a whole stable model, 0.5 is reached once per "
            "false-alert budget. A gap is a window without a score.",
            "none",
            newest(catalog.WINDOW_SCORE),
            *per_level(catalog.BREACH_THRESHOLD, "breaches"),
        ).axis_soft_max(1),
        graph(
            "2. q of the last k must breach",
            "How many of the last k scored windows breach each level. An unscored window changes nothing.",
            "none",
            breaches(1),
            breaches(2),
            limit(catalog.BREACHES_REQUIRED, "q", "text"),
        ).decimals(0),
        graph(
            "3. The smoothed score raises and holds",
            "Above a level's line, and with q breaches, it raises the level; level 2 also needs detectors "
            "that agree on an effect that matters. The level ends after a stabilisation interval below the "
            "lowest line.",
            "none",
            newest(catalog.SMOOTHED_SCORE),
            *per_level(catalog.ON_THRESHOLD, "raises"),
            limit(catalog.OFF_THRESHOLD, "holds", "text"),
        ).axis_soft_max(1),
    ]


def _by_feature(
    title: str, about: str, metric: Metric, *matchers: str, empty: str = "unknown"
) -> timeseries.Panel:
    values = _COHORT.current(metric, chosen("feature"), *matchers)
    line = Line(f"{values}\nand ignoring (reference) {_HIGHEST}", "{{feature}}")
    return graph(title, about + _TOP, "none", line, empty=empty)


def _features() -> list[Panel]:
    means = _COHORT.current(catalog.FEATURE_MEAN, chosen("feature"))
    return [
        _by_feature("Score of each feature", catalog.FEATURE_SCORE.help, catalog.FEATURE_SCORE),
        _by_feature(
            "Effect, in standard deviations",
            "Signed, and averaged over recent windows: after a step it takes many windows to level off.",
            catalog.FEATURE_EFFECT,
        ),
        graph(
            "Mean, in the feature's own units",
            "Each numeric feature's mean in each window. Choose one to see it on its own scale." + _TOP,
            "short",
            # Without a reference there are no scores to choose by.
            Line(f"{means} and {_HIGHEST}\nor {means} unless on () {_HIGHEST}", "{{feature}}"),
            from_zero=False,
        ),
    ]


def _references() -> list[timeseries.Panel]:
    return [
        _by_feature(
            f"Distance from {name}",
            f"Kolmogorov-Smirnov distance from {meaning}.",
            catalog.FEATURE_DEVIATION,
            f'reference="{name}"',
            empty="unknown, or no such reference",
        )
        for name, meaning in _REFERENCES.items()
    ]


def _details() -> list[Panel]:
    detectors = _COHORT.current(catalog.DETECTOR_SCORE)
    reasons = f"{_COHORT.current(catalog.FEATURE_UNSCORED)}\nor {_COHORT.current(catalog.UNSCORED)}"
    return [
        listing(
            "Detectors, on the leading feature",
            "In the last window. Each is the share of stable windows that score lower, so 0.9 is common: "
            "this is not the scale of the drift score.",
            "detector, score",
            Column("score", detectors, "none", decimals=3),
            empty="unknown",
            hidden="model cohort",
        ),
        listing(
            "Not scored",
            "Why a feature, or in a row without one the whole cohort, got no score in the last window.",
            "feature, reason",
            Column("unscored", reasons, "none", {1: ("not scored", "text")}),
            empty="None reported",
            hidden="model cohort",
        ),
        listing(
            "Drifting devices, in the whole model",
            catalog.DEVICE_EFFECT.help,
            "device, feature, effect",
            Column("effect", current(catalog.DEVICE_EFFECT), "none", decimals=2),
            empty="None reported",
            hidden="model",
        ),
    ]


def build() -> Dashboard:
    cohort = variable("cohort", select(catalog.UNSCORED_WINDOWS), several=False)
    layers = timeline(
        "Level in each layer",
        "`observable` is drift, `quality` the pipeline, and `boundary` the configured limits. "
        "`break`, `step` and `segment` appear while open. A layer keeps its level when drift settles.",
        _COHORT.layers_over_time(),
        "{{layer}}",
    )
    return board(
        "cohort",
        "Cohort drill-down",
        "One cohort: its level, how the rules reached it, and which features moved against which reference.",
        [
            *model_variables(several=False),
            cohort.current(VariableOption(text="all", value="all")),
            variable("feature", select(catalog.FEATURE_SCORE, *_COHORT.matchers)),
        ],
        (3, _headline()),
        (5, [_episodes()]),
        (5, [layers]),
        "Impact",
        (8, outcome.impact(_COHORT)),
        "From scores to a level",
        (8, _policy()),
        "What moved",
        (8, _features()),
        "Against the three references",
        (8, [panel.axis_soft_max(0.5) for panel in _references()]),
        "Outcomes",
        (8, outcome.performance(_COHORT)),
        (8, outcome.labels(_COHORT)),
        "Grounding",
        (8, grounding.panels(_COHORT)),
        "Details",
        (8, _details()),
        pages=model_page("model"),
    )
