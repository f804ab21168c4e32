"""Version 2 had no pace and no closest peers, and thin windows did not take their peers' movement along."""

from typing import Any

import numpy as np


def _add_pace(standardiser: dict[str, Any]) -> None:
    ones = np.ones(standardiser["contrasts"]["unit"].shape, np.float32)
    standardiser["pace"] = {"record": "Pace", "steps": ones, "gains": ones}


def _add_closest_peers(baseline: dict[str, Any]) -> None:
    cells = baseline["following"].shape
    cohorts, weights = np.zeros(cells, np.int32), np.zeros(cells, np.float32)
    baseline["closest_peers"] = {"record": "ClosestPeers", "cohorts": cohorts, "weights": weights}


def _add_waiting_peers(stage: dict[str, Any]) -> None:
    parts = stage["thin_windows"]["parts"]
    if parts:
        observed, _, totals = parts
        parts += [np.zeros_like(observed), np.zeros_like(totals, np.float32)]


CHANGES = {
    "Standardiser": _add_pace,
    "DriftBaseline": _add_closest_peers,
    "DriftStage": _add_waiting_peers,
}
