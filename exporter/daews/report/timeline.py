"""Draws the timeline of levels as SVG paths. Windows share columns, so a long history does not enlarge it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from daews.arrays import Bools, Ints
from daews.config.durations import DAY, SECOND
from daews.episodes.episode import Episode
from daews.monitor.outputs.timeline import Timeline
from daews.report.replay_result import LEVEL_NAMES, ReplayResult, firing_spans, plural

COLUMNS = 360
_HEIGHT = 12.0  # of the level band; the quality band lies under it
_MOST_TICKS = 6
_TICK_STEPS = {
    "%H:%M:%S": ("5s", "15s", "30s"),
    "%H:%M": ("1m", "5m", "15m", "30m", "1h", "3h", "6h"),
    "%d %b": ("1d", "2d", "1w", "2w"),
    "%b %Y": ("1mo", "2mo", "3mo", "6mo"),
    "%Y": ("1y", "2y", "5y", "20y", "100y"),
}


@dataclass(frozen=True)
class Stroke:
    style: str
    path: str
    width: float


@dataclass(frozen=True)
class Strip:
    cohort: str
    description: str
    strokes: list[Stroke]


@dataclass(frozen=True)
class EpisodeMark:
    """The span of one notification."""

    number: int  # of its alert, from 1
    alert: Episode
    left: float  # in percent, as is the width
    width: float


@dataclass(frozen=True)
class Chart:
    columns: int
    windows_per_column: int
    strips: list[Strip]  # the whole model, then the most troubled first
    ticks: list[tuple[float, str]]  # percent from the left, and label
    marks: list[EpisodeMark]


def timeline_chart(result: ReplayResult) -> Chart | None:
    timeline = result.history.timeline
    windows = len(timeline.starts)
    if not windows or not timeline.cohorts:
        return None
    columns = min(windows, COLUMNS)
    first_windows = np.arange(columns) * windows // columns
    sizes = np.diff(first_windows, append=windows)[:, None]
    levels = np.maximum.reduceat(timeline.levels, first_windows)
    faulty = np.logical_or.reduceat(timeline.faulty, first_windows)
    paused = np.logical_or.reduceat(timeline.paused, first_windows)
    # Rounded up, so that one unscored window is never painted green.
    unscored_quarters = np.ceil(
        4 * np.add.reduceat(~timeline.scored, first_windows, dtype=np.int64) / sizes
    ).astype(np.int64)
    # A level outlasts unscored windows, and must stay in sight.
    unscored_quarters = np.where(levels > 0, np.minimum(unscored_quarters, 2), unscored_quarters)
    worst = timeline.levels.max(axis=0)
    order = np.lexsort(
        [np.array(timeline.cohorts), -worst, -timeline.faulty.sum(axis=0), -worst * (worst > 1)]
    )
    strips = [
        Strip(
            timeline.cohorts[cohort],
            _describe(timeline, cohort),
            _strokes(levels[:, cohort], unscored_quarters[:, cohort], faulty[:, cohort], paused[:, cohort]),
        )
        for cohort in [0, *order[order != 0].tolist()]
    ]
    return Chart(columns, int(sizes.max()), strips, _ticks(result), _marks(result))


def _describe(timeline: Timeline, cohort: int) -> str:
    scored, level = timeline.scored[:, cohort], timeline.levels[:, cohort].max()
    highest = f"highest: {LEVEL_NAMES[level]}" if scored.any() or level else "unknown throughout"
    return (
        f"{highest}; {scored.sum():,} of {plural(len(scored), 'window')} scored; "
        f"{timeline.faulty[:, cohort].sum():,} in a data-quality incident"
    )


def _strokes(levels: Ints, unscored_quarters: Ints, faulty: Bools, paused: Bools) -> list[Stroke]:
    bands = [
        (f"l{level}", (levels == level) & (unscored_quarters < 4), _HEIGHT / 2, _HEIGHT) for level in range(5)
    ]
    bands += [
        ("unknown", unscored_quarters == part, _HEIGHT * part / 8, _HEIGHT * part / 4) for part in range(1, 5)
    ]
    bands += [("paused", paused & (levels == 0), _HEIGHT / 2, _HEIGHT), ("quality", faulty, _HEIGHT + 3, 4)]
    return [Stroke(style, _runs(mask, y), round(width)) for style, mask, y, width in bands if mask.any()]


def _runs(mask: Bools, y: float) -> str:
    """Returns an SVG path with a horizontal line wherever the mask is true."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    steps = np.diff(edges, prepend=0).reshape(-1, 2).tolist()
    return f"M0 {y:g}" + "".join(f"m{gap} 0h{length}" for gap, length in steps)


def _marks(result: ReplayResult) -> list[EpisodeMark]:
    ends = result.history.timeline.ends
    marks = []
    for number, alert in enumerate(result.alerts, 1):
        for start, end in firing_spans(alert):
            first = min(int(np.searchsorted(ends, start)), len(ends) - 1)
            last = len(ends) if end is None else int(np.searchsorted(ends, end))
            left, width = 100 * first / len(ends), 100 * max(last - first, 1) / len(ends)
            marks.append(EpisodeMark(number, alert, round(left, 2), round(width, 2)))
    return marks


def _ticks(result: ReplayResult) -> list[tuple[float, str]]:
    model, starts = result.history.model, result.history.timeline.starts

    def placed(windows: list[int], labels: list[str]) -> list[tuple[float, str]]:
        return [
            (round(100 * index / len(starts), 2), label) for index, label in zip(windows, labels, strict=True)
        ]

    if model.timestamp is None:
        windows = np.unique(np.arange(4) * len(starts) // 4).tolist()
        return placed(windows, [f"row {starts[index] // SECOND:,}" for index in windows])
    local = pl.Series(starts).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(model.timezone)
    local = local.dt.replace_time_zone(None)
    for pattern, steps in _TICK_STEPS.items():
        if "H" in pattern and (starts[-1] - starts[0] > 2 * DAY or model.window.micros >= DAY):
            continue
        for step in steps:
            rounded = local.dt.truncate(step)
            is_tick = (rounded != rounded.shift()).fill_null(rounded[0] == local[0])
            if is_tick.sum() <= _MOST_TICKS:
                return placed(
                    is_tick.arg_true().to_list(), local.filter(is_tick).dt.strftime(pattern).to_list()
                )
    return []
