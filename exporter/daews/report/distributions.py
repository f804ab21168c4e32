"""Draws a finding's evidence, as the reference's distribution beside the live one."""

import math
from dataclasses import dataclass

import numpy as np

from daews.arrays import Floats
from daews.episodes.episode import Finding, Histogram

_SLOTS = 24  # the bins of equal width in an outline
_MOST_BARS = 8
_LEFT, _RIGHT, _FLOOR, _TOP = 30, 290, 100, 16  # in a 320 by 132 drawing, with a tail bar at either side
_TAIL = 18  # the width of a tail bar


@dataclass(frozen=True)
class BarPair:
    """Two horizontal bars, with lengths in percent."""

    label: str
    reference: str
    live: str
    reference_length: float
    live_length: float


@dataclass(frozen=True)
class Outline:
    """Two histograms on one axis, as SVG paths."""

    reference: str
    live: str
    ticks: list[tuple[float, str]]
    peak: str


def number(value: float) -> str:
    """Formats a value to three significant figures, or in full from 1,000 up."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"


def outline(histogram: Histogram | None) -> Outline | None:
    """Draws a histogram, or returns None where labelled bars would be clearer.

    The bins hold equal shares of the reference, which would look flat if they were drawn side by side. They
    are therefore regrouped to equal widths. The two outer bins have no known extent, and are drawn apart.
    """
    if histogram is None or len(histogram.labels) <= _MOST_BARS:
        return None
    inner = np.array(histogram.edges[1:-1])
    if len(inner) != len(histogram.labels) - 1 or not np.isfinite(inner).all() or inner[0] >= inner[-1]:
        return None
    grid = np.linspace(inner[0], inner[-1], _SLOTS + 1)
    reference, live = (
        np.array([shares[0], *np.diff(np.interp(grid, inner, np.cumsum(shares)[:-1])), shares[-1]])
        for shares in (np.nan_to_num(histogram.reference), np.nan_to_num(histogram.live))
    )
    peak = max(reference.max(), live.max(), 1e-9)
    return Outline(_path(reference / peak), _path(live / peak), _ticks(inner[0], inner[-1]), f"{peak:.0%}")


def _path(heights: Floats) -> str:
    low, *middle, high = np.round(_FLOOR - heights * (_FLOOR - _TOP)).astype(int).tolist()
    rights = np.round(np.linspace(_LEFT, _RIGHT, _SLOTS + 1)[1:]).astype(int).tolist()
    steps = "".join(f"V{y}H{x}" for y, x in zip(middle, rights, strict=True))
    return (
        f"M4 {_FLOOR}V{low}h{_TAIL}V{_FLOOR}M{_LEFT} {_FLOOR}{steps}V{_FLOOR}"
        f"M{_RIGHT + 8} {_FLOOR}V{high}h{_TAIL}V{_FLOOR}"
    )


def _ticks(low: float, high: float) -> list[tuple[float, str]]:
    unit = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if (high - low) / (unit * factor) <= 5)
    values = np.arange(math.ceil(low / step), math.floor(high / step) + 1) * step
    return [
        (round(_LEFT + (value - low) / (high - low) * (_RIGHT - _LEFT)), f"{value:,.9g}") for value in values
    ]


def pairs(finding: Finding) -> list[BarPair]:
    """Returns bars for the bins that changed most, or else for the expected and the observed value."""
    if histogram := finding.histogram:
        reference, live = np.nan_to_num(histogram.reference), np.nan_to_num(histogram.live)
        used = np.flatnonzero(reference + live > 0)
        shown = used[np.argsort(-np.abs(live - reference)[used], kind="stable")[:_MOST_BARS]]
        shown = np.sort(shown) if histogram.kind == "numeric" else shown
        rows = [(histogram.labels[index], reference[index], live[index]) for index in shown]
        if len(rest := np.setdiff1d(used, shown)):
            rows.append((f"{len(rest)} more", reference[rest].sum(), live[rest].sum()))
        peak = max((max(row[1:]) for row in rows), default=1)
        return [
            BarPair(
                label,
                f"{expected_share:.1%}",
                f"{live_share:.1%}",
                _length(expected_share, peak),
                _length(live_share, peak),
            )
            for label, expected_share, live_share in rows
        ]
    expected, observed = finding.expected, finding.observed
    if expected is None or observed is None or not math.isfinite(expected + observed):
        return []
    peak = max(abs(expected), abs(observed))
    label = finding.signal.removeprefix("daews_").replace("_", " ")
    return [
        BarPair(label, number(expected), number(observed), _length(expected, peak), _length(observed, peak))
    ]


def _length(value: float, peak: float) -> float:
    return round(100 * abs(float(value)) / float(peak), 1) if peak else 0
