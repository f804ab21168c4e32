"""Counts only rises as drift, for a layer whose columns are scores of which less is better.

The thresholds stay those of the two-sided tests, so the false-alert budget still holds.
"""

from dataclasses import replace

import numpy as np

from daews.arrays import Bools, Floats
from daews.config.schema import Derived, Model
from daews.drift import tuning
from daews.drift.comparison import Comparison, cumulate
from daews.drift.contrasts import ContrastDesign
from daews.drift.signals import Signals

# Their weights grow with the value, so no fall of the values can raise them. It can raise the others.
_MONOTONE_CONTRASTS = ("rank", "mean")


def with_sides_for(model: Model, design: ContrastDesign) -> ContrastDesign:
    """Where less is better, returns contrasts whose sequential detectors add up only rises."""
    if not (isinstance(model, Derived) and model.lower_is_better):
        return design
    up = np.isin(design.names, _MONOTONE_CONTRASTS)
    return replace(design, sides=np.array([up, np.zeros_like(up)]))


def is_one_sided(model: Model, design: ContrastDesign) -> bool:
    """A stored baseline keeps the sides with which it was fitted."""
    return isinstance(model, Derived) and model.lower_is_better and not design.sides[1].any()


def has_risen(comparison: Comparison) -> Bools:
    """Returns the cells in which a fair part of the distance from the reference is a move to higher bins."""
    gaps = cumulate(comparison.residual)
    risen: Bools = -gaps.min(axis=-1) >= tuning.MIN_RISE_BESIDE_FALL * gaps.max(axis=-1)
    return risen


def traded_off(model: Model, rises: Floats, signals: Signals) -> Bools:
    """Returns the cells whose rise is the price of a larger fall. `rises` are in standard deviations."""
    assert isinstance(model, Derived)
    position = {signal.column: at for at, signal in enumerate(signals.each)}
    cells = np.zeros(rises.shape, bool)
    for price, gain in model.trade_offs:
        if price in position and gain in position:
            cells[..., position[price]] |= -rises[..., position[gain]] > np.abs(rises[..., position[price]])
    return cells


def largest_rise(by_contrast: Floats, design: ContrastDesign) -> Floats:
    """Returns each signal's largest value among the contrasts that count. It is negative after a fall."""
    return design.strongest(np.where(design.sides[0], by_contrast, -np.inf))
