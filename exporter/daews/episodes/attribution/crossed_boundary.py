"""Describes a crossed boundary, in the same words for every layer."""

from typing import Literal

from daews.config.schema import Boundary
from daews.episodes.episode import Finding
from daews.episodes.wording import number


def crossed_limit(boundary: Boundary, value: float) -> tuple[Literal["above", "below"], float]:
    """Returns the side of the range whose limit the value has crossed or is nearest to, and that limit."""
    above, below = boundary.above, boundary.below
    if above is not None and (below is None or value > (above + below) / 2):
        return "above", above
    return "below", below or 0.0


def boundary_finding(
    boundary: Boundary,
    value: float,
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
    is_beyond = value > limit if side == "above" else value < limit
    crossing = f"{side if is_beyond else f'no longer {side}'} the boundary of {number(limit)}"
    text = f"{name} is {number(value)}, {crossing}"
    return Finding(
        cohort=cohort,
        feature=feature,
        signal=signal,
        text=text,
        public_text=text if value_is_public else f"{name} is {crossing}",
        score=1.0,
        expected=limit,
        observed=value,
    )
