"""Adds the test of the mean for brief references. A stored baseline lacks it until it is fitted anew."""

from typing import Any

import numpy as np


def _add_jumps(summary: dict[str, Any]) -> None:
    summary["jumps"] = np.zeros_like(summary["totals"])
    summary["value_tallies"] = np.pad(summary["value_tallies"], [(0, 0), (0, 0), (0, 0), (0, 1)])


def _add_test(stage: dict[str, Any]) -> None:
    stage["mean_shift"] = {"record": "MeanShiftTest", "jumped": np.zeros_like(stage["shift"])}


CHANGES = {
    "Summary": _add_jumps,
    "Basis": lambda basis: basis.update(jump_limits=None),
    "DriftBaseline": lambda baseline: baseline.update(mean_shift=None),
    "DriftStage": _add_test,
}
