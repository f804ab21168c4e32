"""Direction and size of a numeric column's change, in words."""

import numpy as np

from daews.arrays import Floats
from daews.episodes.wording import number
from daews.windows.summaries.bins import NumericBins

_CLEAR = 0.3  # a move of the ranks, in standard deviations, that a few windows' noise seldom gives


def describe_shift(
    bins: NumericBins, live: Floats, usual: Floats, means: Floats, effect: float, against: str
) -> tuple[str, float, float, float]:
    """From the histograms, their means and the detector's effect: words, a signed effect, and both values.

    The ranks decide what kind of change it is, since a heavy tail can move a mean either way.
    """
    ranks = bins.ranks()
    raised, widened = (_standardised(weights, live, usual) for weights in (ranks, np.abs(ranks - 0.5)))
    (observed, expected), statistic, deviation = means.tolist(), "mean", bins.deviation or 1
    if bins.deviation and abs(raised) > _CLEAR and (observed - expected) / deviation / raised < 0.25:
        middles = (np.interp(0.5, np.cumsum(part) - part / 2, bins.centres) for part in (live, usual))
        (observed, expected), statistic = map(float, middles), "median"
    moved = (observed - expected) / deviation
    size = f"{statistic} {number(observed)}, against {number(expected)} {against}"
    reshaped = bins.deviation > 0 and abs(moved) < abs(effect) / 3
    if abs(widened) > max(2 * abs(raised), abs(effect) / 2 if reshaped else 1):
        text = f"{'more' if widened > 0 else 'less'} spread out ({abs(widened):.2f} sd): {size}"
        return text, widened, observed, expected
    text = f"{'up' if moved > 0 else 'down'} by {number(abs(observed - expected))}"
    text += f" ({moved:+.2f} sd)" if bins.deviation else ""
    text += f", with a changed shape ({abs(effect):.2f} sd)" if reshaped else ""
    return f"{text}: {size}", float(np.copysign(effect, moved)) if reshaped else moved, observed, expected


def _standardised(weights: Floats, live: Floats, usual: Floats) -> float:
    spread = float(np.sqrt(usual @ (weights - usual @ weights) ** 2))
    return float((live - usual) @ weights) / max(spread, 0.05)
