"""Episodes gain their current readings, and the sums that their figures are taken from. All start empty."""

from typing import Any

import numpy as np


def _no_sums() -> dict[str, Any]:
    return {"record": "RecentSums", "sums": []}


def _no_boundary_periods() -> dict[str, Any]:
    times = np.zeros((0, 0), np.int64)
    return {"record": "BoundaryPeriods", "starts": times, "windows": times, "ended": times > 0}


def _add_current_reading(opened: dict[str, Any]) -> None:
    opened["current"] = None


def _drop_fading_figures(recent: dict[str, Any]) -> None:
    del recent["means"], recent["histograms"]


def _add_drift_sums(drift: dict[str, Any]) -> None:
    drift["sums"] = _no_sums()
    drift["earliest_onsets"] = np.zeros(drift["level_state"]["level"].shape, np.int64)


def _add_boundary_periods(state: dict[str, Any]) -> None:
    state["boundary_periods"] = _no_boundary_periods()


def _add_to_monitor(state: dict[str, Any]) -> None:
    _add_boundary_periods(state)
    state["failure_sums"] = _no_sums()


def _add_sums(state: dict[str, Any]) -> None:
    state["sums"] = _no_sums()


def _add_label_sums(labels: dict[str, Any]) -> None:
    labels["plain_sums"] = _no_sums()


CHANGES = {
    "OpenEpisode": _add_current_reading,
    "RecentWindows": _drop_fading_figures,
    "DriftState": _add_drift_sums,
    "MonitorState": _add_to_monitor,
    "OutcomeBoundaryState": _add_boundary_periods,
    "SegmentBreaks": _add_sums,
    "HarmState": _add_sums,
    "RecentLabels": _add_label_sums,
}
