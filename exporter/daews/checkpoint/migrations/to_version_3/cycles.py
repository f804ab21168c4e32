"""Adds monthly and yearly cycles. A stored baseline lacks them until it is fitted anew."""

from typing import Any

import numpy as np


def _add_slow_trend(stage: dict[str, Any]) -> None:
    means = {name: np.zeros_like(stage["shift"]) for name in ("of_months", "of_last_month")}
    stage["slow_trend"] = {"record": "SlowTrend"} | means


CHANGES = {
    "Calendar": lambda calendar: calendar.update(month_days=[], monthly=False, yearly=False),
    "DriftBaseline": lambda baseline: baseline.update(slow_trend=None),
    "DriftStage": _add_slow_trend,
}
