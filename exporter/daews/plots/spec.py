"""What a plot shows, as the plain data that the scripts draw. Times are in seconds since the epoch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic_core import to_json

_DIGITS = 4  # of a series' range; finer differences cannot be seen

Values = Sequence[float | None]


@dataclass(frozen=True)
class Series:
    """`style` is a class of plots.css, which gives the colour."""

    label: str
    values: Values
    style: str
    shape: Literal["line", "bars", "points", "band"] = "line"
    dashed: bool = False
    lower: Values | None = None  # a band reaches from these up to `values`
    in_legend: bool = True


@dataclass(frozen=True)
class Mark:
    """A moment or a span on the x axis."""

    label: str
    style: str
    start: float
    end: float | None = None  # a moment has none
    tag: str = ""  # a word or two that is written beside a moment
    shaded: bool = False  # a span covers the plot's height, and not only a strip along its top
    link: str | None = None


@dataclass(frozen=True)
class HeatLayer:
    """One value for each cell of a heat map's row. A later layer is painted over an earlier one."""

    label: str
    values: Values  # from 0 to 1; at 0 nothing is painted
    style: str
    is_share: bool = False


@dataclass(frozen=True)
class HeatRow:
    label: str
    layers: Sequence[HeatLayer]  # a cell is unknown where the first layer has no value
    marks: Sequence[Mark] = ()
    detail: str = ""
    link: str | None = None
    chosen: bool = False


@dataclass(frozen=True)
class Plot:
    title: str
    series: Sequence[Series] = ()
    kind: Literal["lines", "categories", "heat_map"] = "lines"
    x: Values = ()
    x_labels: Sequence[str] = ()  # a name for each x, or each category
    # A plot over time has the edges of its spans in place of `x`.
    edges: Sequence[float] = ()
    zone: str | None = None  # without one, the times are numbers of rows
    rows: Sequence[HeatRow] = ()
    marks: Sequence[Mark] = ()
    zoomable: bool = True
    percent: bool = False
    from_zero: bool = False
    y_limit: float | None = None
    x_title: str = ""
    height: int = 190  # in pixels
    note: str = ""
    extra_legend: dict[str, str] = field(default_factory=dict)  # styles by label

    def json(self) -> str:
        return to_json(self, exclude={"note", "extra_legend"}).decode()


def rounded(values: ArrayLike) -> list[float | None]:
    """Returns the values with no more digits than a plot can show, and with None for NaN."""
    numbers = np.asarray(values, float)
    known = numbers[np.isfinite(numbers)]
    if not len(known):
        return [None] * len(numbers)
    # One break must not cost the usual values their digits, so the scale is the lesser of size and range.
    scale = min(filter(None, (np.ptp(known), np.median(np.abs(known)))), default=1)
    numbers = numbers.round(max(_DIGITS - 1 - math.floor(math.log10(max(scale, 1e-30))), 0))
    return [value if math.isfinite(value) else None for value in numbers.tolist()]
