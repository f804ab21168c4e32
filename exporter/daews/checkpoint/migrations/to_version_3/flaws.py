"""The quality stage gains what judges flaws and new categories. An older baseline knows no routine flaw."""

from typing import Any

import numpy as np

_PATTERNS = 4


def _add_reference_flaws(limits: dict[str, Any]) -> None:
    limits["flaws"] = {"record": "ReferenceFlaws", "flaws": [], "span": 0}
    limits["categories"] = None


def _add_shortfall(volume: dict[str, Any]) -> None:
    volume["shortfall"] = {"record": "ShortfallCusum"} | {
        name: np.zeros(0) for name in ("sums", "due", "arrived")
    }


def _add_live_flaws(stage: dict[str, Any]) -> None:
    checks, columns = stage["varied"].shape[1], stage["recurrence"]["days"].shape[2]
    cells = (0, checks)
    stage["cusum"] = {"record": "FailureCusum", "sums": np.zeros(cells, np.float32)}
    stage["flaws"] = {
        "record": "RoutineFlaws",
        "under_way": {
            "record": "OpenFlaws",
            "size": np.zeros((_PATTERNS, *cells), np.float32),
            "peak": np.zeros((_PATTERNS, *cells), np.float32),
            "start": np.zeros(cells, np.int64),
            "duration": np.zeros(cells, np.float32),
            "sound_for": np.zeros(cells, np.float32),
            "unusual": np.zeros(cells, bool),
        },
        "counts": np.zeros(checks, np.int64),
        "since": np.zeros(cells, np.int64),
        "learned": [],
        "span": 0,
    }
    stage["categories"] = {
        "record": "CategoryTurnover",
        "values": np.zeros((0, columns)),
        "unseen": np.zeros((0, columns)),
        "since": np.zeros((0, columns), np.int64),
        "are_new": np.zeros((0, columns), bool),
        "absent": np.zeros((0, 0, 0)),
    }


def _add_new_categories(state: dict[str, Any]) -> None:
    episodes = {"record": "EpisodeTracker", "open": []}
    state["new_categories"] = {
        "record": "NewCategories",
        "episodes": episodes,
        "told": [],
        "returned": [],
        "windows_without": [],
    }


CHANGES = {
    "MonitorState": _add_new_categories,
    "QualityLimits": _add_reference_flaws,
    "VolumeModel": _add_shortfall,
    "QualityStage": _add_live_flaws,
}
