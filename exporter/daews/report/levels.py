"""Plots each cohort's level over a replay. Windows share cells, so the plot stays small."""

import numpy as np

from daews.arrays import Bools, Floats
from daews.config.durations import SECOND
from daews.monitor.outputs.timeline import Timeline
from daews.plots.spec import HeatLayer, HeatRow, Plot, Values
from daews.report.replay_result import LEVEL_NAMES

_CELLS = 240
_MOST_COHORTS = 24


def levels_plot(timeline: Timeline, title: str, zone: str | None) -> Plot | None:
    """A cell shows the highest level of its windows, and is grey by the share that was not scored."""
    windows = len(timeline.starts)
    if not windows:
        return None
    firsts = np.unique(np.arange(_CELLS) * windows // _CELLS)
    levels = np.maximum.reduceat(timeline.levels, firsts)
    # Rounded up to quarters, so that one unscored window is never painted green.
    sizes = np.diff(firsts, append=windows)[:, None]
    unscored = np.ceil(4 * np.add.reduceat(~timeline.scored, firsts, dtype=np.int64) / sizes) / 4
    faulty, paused = (np.logical_or.reduceat(each, firsts) for each in (timeline.faulty, timeline.paused))

    def row(cohort: int) -> HeatRow:
        level = levels[:, cohort]
        stable = [1 if share < 1 else None for share in unscored[:, cohort].tolist()]
        conditions = [
            ("partly scored", unscored[:, cohort] % 1, "unknown"),
            ("paused", paused[:, cohort], "paused"),
            (LEVEL_NAMES[1], level == 1, "l1"),
            (LEVEL_NAMES[2], level == 2, "l2"),
            ("data-quality incident", faulty[:, cohort], "quality"),
            (LEVEL_NAMES[4], level == 4, "l4"),
        ]
        layers = [HeatLayer(name, _painted(cells), style) for name, cells, style in conditions if cells.any()]
        return HeatRow(timeline.cohorts[cohort], [HeatLayer("scored", stable, "l0"), *layers])

    cohorts = most_troubled_first(timeline)
    rows = [row(cohort) for cohort in cohorts[:_MOST_COHORTS]]
    legend = {LEVEL_NAMES[0]: "l0"} | {layer.label: layer.style for each in rows for layer in each.layers[1:]}
    left_out = len(cohorts) - len(rows)
    return Plot(
        title,
        kind="heat_map",
        edges=(np.append(timeline.starts[firsts], timeline.ends[-1]) / SECOND).tolist(),
        zone=zone,
        rows=rows,
        extra_legend=legend | {"not scored": "unknown as-hatched"},
        note=f"The {left_out:,} least troubled cohorts are left out." if left_out else "",
    )


def most_troubled_first(timeline: Timeline) -> list[int]:
    """Returns the positions of the cohorts. `all` leads."""
    worst = timeline.levels.max(axis=0, initial=0)
    keys = [np.array(timeline.cohorts), -worst, -timeline.faulty.sum(axis=0), -worst * (worst > 1)]
    return [0, *(cohort for cohort in np.lexsort(keys).tolist() if cohort)]


def _painted(cells: Bools | Floats) -> Values:
    """A zero is written as an integer, which is the shortest."""
    return [value or 0 for value in cells.astype(float).tolist()]
