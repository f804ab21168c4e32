"""Draws realised performance beside its label-free estimate, as SVG paths."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from daews.config.outcome import ESTIMATED
from daews.episodes.wording import number
from daews.report.replay_result import ReplayResult

_POINTS = 180
_HEIGHT = 100


@dataclass(frozen=True)
class PerformanceChart:
    measure: str
    low: str
    high: str
    realised: str  # paths
    estimated: str
    points: int
    coverage: float


def performance_chart(result: ReplayResult) -> PerformanceChart | None:
    """Returns a chart on the timeline's axis. Windows that share a point are weighted by their rows."""
    table, ends = result.history.performance, result.history.timeline.ends
    if table is None:
        return None
    measure = "mae" if result.history.model.task == "regression" else "accuracy"
    points = min(len(ends), _POINTS)
    at = np.searchsorted(ends, table["end"].to_numpy()).clip(0, len(ends) - 1) * points // len(ends)
    lines = np.full((2, points), np.nan)
    for line, name, weight in zip(lines, (measure, ESTIMATED + measure), ("labels", "rows"), strict=True):
        if name in table:
            known = table.with_columns(at=at).drop_nulls(name).group_by("at")
            means = known.agg(mean=(pl.col(name) * pl.col(weight)).sum() / pl.col(weight).sum())
            line[means["at"].to_numpy()] = means["mean"].to_numpy()
    if not np.isfinite(lines).any():
        return None
    low, high = (float(edge(lines[np.isfinite(lines)])) for edge in (np.min, np.max))
    realised, estimated = (_steps(_HEIGHT * (high - line) / ((high - low) or 1)) for line in lines)
    coverage = float(table["labels"].to_numpy().sum() / table["rows"].to_numpy().sum())
    name = measure.replace("mae", "MAE")
    return PerformanceChart(name, number(low), number(high), realised, estimated, points, coverage)


def _steps(heights: np.typing.NDArray[np.float64]) -> str:
    """Returns a stepped SVG path, with a gap wherever a value is missing."""
    known = np.isfinite(heights)
    joined = np.append(False, known[:-1])
    return "".join(
        f"V{heights[x]:.1f}h1" if joined[x] else f"M{x} {heights[x]:.1f}h1" for x in np.flatnonzero(known)
    )
