"""Data quality: did the rows arrive, and can their values be used?"""

from grafana_foundation_sdk.models.dashboard import Dashboard

from daews.metrics import catalog

from .board import board, model_variables, variable
from .incidents import open_incidents
from .overview import models_unwatched, quality_incidents
from .panels import (
    STATES,
    WHERE,
    Column,
    Line,
    Panel,
    drill_down,
    graph,
    listing,
    number,
    timeline,
)
from .queries import (
    BLIP,
    FAULT,
    PAUSED,
    UNKNOWN,
    Cohorts,
    chosen,
    current,
    highest,
    lowest,
    once,
    per_second,
    select,
)

_COHORTS = Cohorts((chosen("cohort"),))
_COHORT = "{{model}} {{cohort}}"
_MOST = 10


def _headline() -> list[Panel]:
    rejected = once(f"increase({select(catalog.ROWS_REJECTED)}[$__range])")
    return [
        quality_incidents(),
        number(
            "Usable values, worst cohort",
            catalog.USABLE.help,
            f"min({_COHORTS.current(catalog.USABLE)})",
            "percentunit",
        ).decimals(0),
        number(
            "Rows rejected in this range",
            "Rows that the chosen models refused; a rejected row belongs to no cohort.",
            f"round(sum({rejected}))",
            alarm="purple",
        ),
        models_unwatched(),
    ]


def _checks() -> list[Panel]:
    share, limit = _COHORTS.current(catalog.QUALITY_RATIO), _COHORTS.current(catalog.QUALITY_LIMIT)
    worst = highest(_MOST, catalog.QUALITY_RATIO, *_COHORTS.matchers)
    return [
        listing(
            "Checks over their limit",
            "In the last window. A check without a feature is of whole rows. A single bad window is no "
            "incident, unless windows are 12 hours or longer.",
            "model, cohort, check, feature, failing, limit",
            Column("failing", f"{share}\n> {limit}", "percentunit", decimals=0),
            Column("limit", f"{limit}\n< {share}", "percentunit", decimals=0),
            empty="None reported",
        ),
        graph(
            "Share that fails a check",
            f"The {_MOST} checks whose share peaked highest in this range.",
            "percentunit",
            Line(f"{share}\nand {worst} > 0", _COHORT + " {{check}} {{feature}}"),
            empty="None reported",
        ),
    ]


def _arrival() -> list[Panel]:
    rows, expected = _COHORTS.current(catalog.WINDOW_ROWS), _COHORTS.current(catalog.EXPECTED_ROWS)
    worst = lowest(_MOST, catalog.USABLE, *_COHORTS.matchers)
    which = f" Shows the {_MOST} cohorts whose usable share fell lowest, of those chosen above."
    return [
        graph(
            "Rows, against those expected",
            "Each window's rows as a share of its usual number. Absent until daews has learnt that number, "
            "and for windows of a fixed count of rows." + which,
            "percentunit",
            Line(f"{rows}\n/ {expected}\nand {worst}", _COHORT),
        ).axis_soft_max(1),
        graph(
            "Usable values",
            catalog.USABLE.help + which,
            "percentunit",
            Line(f"{_COHORTS.current(catalog.USABLE)}\nand {worst}", _COHORT),
        ).axis_soft_max(1),
    ]


def _devices() -> list[Panel]:
    worst = highest(_MOST, catalog.SILENT_DEVICES, *_COHORTS.matchers)
    return [
        graph(
            "Silent devices",
            f"{catalog.SILENT_DEVICES.help} Shows up to {_MOST} cohorts that had any.",
            "short",
            Line(f"{_COHORTS.current(catalog.SILENT_DEVICES)}\nand {worst} > 0", _COHORT),
            empty="None reported",
        ).decimals(0),
        listing(
            "Most overdue devices, in the whole model",
            "Silent devices, and the event time of their newest row.",
            "model, device, last row",
            Column("last row", f"1000 * {current(catalog.DEVICE_LAST_ROW)}", "dateTimeAsIso"),
            empty="None reported",
        ),
    ]


def _journal_writer() -> list[Panel]:
    unscored = {"late": catalog.ROWS_LATE, "future": catalog.ROWS_FUTURE, "retried": catalog.ROWS_DUPLICATE}
    return [
        graph(
            "Rows rejected",
            "Rows refused at the door, by reason. The answer to each request has examples.",
            "rowsps",
            Line(f"{per_second(catalog.ROWS_REJECTED)} > 0", "{{model}} {{reason}}"),
            empty="None reported",
        ),
        graph(
            "Rows late, in the future or retried",
            "Late and future rows are counted, and not scored. A retried batch is taken once.",
            "rowsps",
            *(Line(per_second(metric), "{{model}} " + name) for name, metric in unscored.items()),
        ),
    ]


def build() -> Dashboard:
    states = timeline(
        "Data quality of each cohort",
        "Grey means that there were no rows to check, or that the model is not watched.",
        _COHORTS.quality_over_time(),
        _COHORT + WHERE,
        {state: STATES[state] for state in (UNKNOWN, PAUSED, 0, BLIP, FAULT)} | {0: ("sound", "green")},
    )
    return board(
        "quality",
        "Data quality",
        "Pipeline faults: missing, late and malformed rows and values, and silent devices.",
        [*model_variables(), variable("cohort", select(catalog.UNSCORED_WINDOWS))],
        (3, _headline()),
        (5, [open_incidents("Open pipeline faults, in any cohort", 'kind="quality"')]),
        (12, [states.data_links([drill_down("__field.labels")])]),
        (9, _checks()),
        "Volume and devices",
        (8, _arrival()),
        (8, _devices()),
        "At the door, in the whole model",
        (8, _journal_writer()),
    )
