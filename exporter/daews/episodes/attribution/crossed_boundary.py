"""Describes a crossed boundary, in the same words for every layer."""

from typing import Literal

from daews.config.schema import Boundary
from daews.episodes.episode import Finding
from daews.episodes.figures import number
from daews.episodes.measurement import Measurement, Period
from daews.episodes.sentences import rows_in_period


def crossed_limit(boundary: Boundary, value: float) -> tuple[Literal["above", "below"], float]:
    """Returns the side of the range whose limit the value has crossed or is nearest to, and that limit."""
    above, below = boundary.above, boundary.below
    if above is not None and (below is None or value > (above + below) / 2):
        return "above", above
    return "below", below or 0.0


def boundary_finding(
    boundary: Boundary,
    value: float,
    period: Period,
    *,
    cohort: str,
    signal: str,
    name: str,
    feature: str | None = None,
    value_is_public: bool = True,
) -> Finding:
    """Returns a finding such as "accuracy is 0.6, below the boundary of 0.7".

    `name` is the quantity in words. A value that comes from a single row, such as a maximum, is not public.
    """
    side, limit = crossed_limit(boundary, value)
    measurement = Measurement(
        cohorts=[cohort],
        column=feature,
        period=period,
        rows=None,
        statistic="quantity",
        subject=signal,
        value=value,
        comparison="boundary",
        expected=limit,
    )
    is_beyond, resolution = value > limit if side == "above" else value < limit, abs(value - limit) / 2
    crossing = f"{'' if is_beyond else 'no longer '}{side} the boundary of {number(limit, resolution)}"
    crossing += f" ({rows_in_period(measurement)})"
    text = f"{name} is {number(value, resolution)}, {crossing}"
    return Finding(
        cohort=cohort,
        feature=feature,
        signal=signal,
        text=text,
        public_text=text if value_is_public else f"{name} is {crossing}",
        score=1.0,
        expected=limit,
        observed=value,
        measurements=[measurement],
    )
