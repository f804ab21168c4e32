"""Version 4 adds the recent days that the forecast of harm reads. They start empty."""

from typing import Any

import numpy as np

_DAYS, _INPUTS = 48, 18


def migrate(node: Any) -> Any:
    if isinstance(node, list):
        return [migrate(child) for child in node]
    if not isinstance(node, dict):
        return node
    fields = {field: migrate(value) for field, value in node.items()}
    if fields.get("record") == "DriftState":
        days = np.zeros((0, _DAYS, _INPUTS), np.float32)
        fields["harm_history"] = {"record": "DailyHistory", "days": days, "newest_day": 0}
    return fields
