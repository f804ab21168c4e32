"""The health dashboard's panels for the age of references, and for the budget as reviews show it."""

from daews.metrics import catalog

from .panels import WHERE, Column, Line, Panel, graph, listing
from .queries import current


def panels() -> list[Panel]:
    dated = current(catalog.REFERENCE_TIME)
    return [
        listing(
            "References",
            "The age is that of the newest row, or without a clock the time in force. Age alone is no fault.",
            "model, layer, version, age, awaiting approval",
            Column("age", f"time() - {dated}", "dtdurations"),
            Column("version", f"0 * {dated} + {current(catalog.REFERENCE_VERSION)}", "none"),
            Column("awaiting approval", f"0 * {dated} + {current(catalog.REFERENCE_AWAITING)}", "none"),
            empty="unknown, or no reference",
        ),
        listing(
            "False-alert budget",
            "Since the calibration came into force. A few more dismissals than allowed can be chance; "
            "`exceeded` is a test that allows for that. Alerts that nobody reviewed are not counted.",
            "model, budget, dismissed, allowed",
            Column(
                "budget",
                current(catalog.BUDGET_EXCEEDED),
                "none",
                {0: ("no excess shown", "text"), 1: ("exceeded", "red")},
            ),
            Column("dismissed", current(catalog.DISMISSED_ALERTS), decimals=0),
            Column("allowed", current(catalog.BUDGETED_ALERTS), decimals=2),
            empty="unknown",
        ),
        graph(
            "Dismissed alerts against the budget",
            "Both start again with each version of the reference.",
            "short",
            Line(current(catalog.DISMISSED_ALERTS), "{{model}} dismissed" + WHERE),
            Line(current(catalog.BUDGETED_ALERTS), "{{model}} allowed" + WHERE),
        ),
    ]
