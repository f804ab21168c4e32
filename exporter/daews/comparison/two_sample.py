"""Tests whether two histograms of independent rows come from one distribution.

Arrays are [..., bin], and the bins must have been fitted on both samples together. All tests are
likelihood-ratio tests, whose p-values stay accurate for rare values and for samples of very unequal size.
"""

import numpy as np
from scipy.special import chdtrc, ndtri, xlogy

from daews.arrays import Bools, Floats, ratio, shares

# The mean of a nearly empty bin's term in the G statistic exceeds 1 by at most this much.
_MOST_EXCESS_OF_A_BIN = 0.4
_TESTS_OF_NUMBERS = 3
_LEAST_VARIANCE = 1e-12  # Equal scores differ by rounding, which must not count as a contrast.


def p_values(first: Floats, second: Floats, ordered: Bools) -> Floats:
    """Returns the chance of so large a difference. For `ordered` bins, it also tests location and spread."""
    of_shape = g_test(first, second)
    scores = normal_scores(first + second)
    of_location, of_spread = _trend_test(first, second, scores), _trend_test(first, second, scores**2)
    of_numbers = _TESTS_OF_NUMBERS * np.minimum(of_shape, np.minimum(of_location, of_spread))
    return np.minimum(np.where(ordered, of_numbers, of_shape), 1)


def effect_sizes(first: Floats, second: Floats, ordered: Bools) -> Floats:
    """Returns the size of the difference in standard deviations.

    That is the root of the PSI less its sampling noise, which for a shifted normal column is the shift. With
    few rows the noise hides much, so `ordered` bins get at least the change of their location or spread.
    """
    both = first + second
    used = both > 0
    past, now = (shares(counts + 0.5 * used) + ~used for counts in (first, second))
    noise = (used.sum(axis=-1) - 1) * (ratio(1, first.sum(axis=-1)) + ratio(1, second.sum(axis=-1)))
    of_shape = np.sqrt(np.maximum(((now - past) * np.log(now / past)).sum(axis=-1) - noise, 0))
    scores = normal_scores(both)
    of_numbers = np.maximum(_contrast(first, second, scores), _contrast(first, second, scores**2))
    effects: Floats = np.maximum(of_shape, of_numbers * ordered)
    return effects


def _contrast(first: Floats, second: Floats, scores: Floats) -> Floats:
    weights = shares(first + second)
    centred = scores - (weights * scores).sum(axis=-1, keepdims=True)
    gap = ((shares(second) - shares(first)) * centred).sum(axis=-1)
    return ratio(np.abs(gap), np.sqrt((weights * centred**2).sum(axis=-1) + _LEAST_VARIANCE))


def g_test(first: Floats, second: Floats) -> Floats:
    """Returns the p-value of any difference, with Williams' correction for small counts."""
    both = first + second
    share = _share_of_second(first, second)
    statistic = xlogy(second, ratio(second, both * share, 1.0))
    statistic += xlogy(first, ratio(first, both * (1 - share), 1.0))
    excess = np.minimum(ratio(ratio(1, share * (1 - share)) - 1, 6 * both), _MOST_EXCESS_OF_A_BIN)
    bins = np.count_nonzero(both, axis=-1)
    correction = 1 + ratio((excess * (both > 0)).sum(axis=-1), np.maximum(bins - 1, 1))
    found: Floats = chdtrc(np.maximum(bins - 1, 1), np.maximum(2 * statistic.sum(axis=-1), 0) / correction)
    return found


def normal_scores(counts: Floats) -> Floats:
    """Returns the value that each bin would have if the rows were standard normal."""
    weights = shares(counts)
    ranks = np.where(weights > 0, np.cumsum(weights, axis=-1) - weights / 2, 0.5)
    scores: Floats = ndtri(ranks.clip(1e-9, 1 - 1e-9))
    return scores


def _trend_test(first: Floats, second: Floats, scores: Floats) -> Floats:
    """Tests the slope of a logistic regression of a row's sample on its bin's score.

    One Newton step stands for the fit. Its likelihood is at most the best one, so the test stays valid.
    """
    both = first + second
    share = _share_of_second(first, second)
    centred = scores - (shares(both) * scores).sum(axis=-1, keepdims=True)
    information = share * (1 - share) * (both * (centred**2 + _LEAST_VARIANCE)).sum(axis=-1, keepdims=True)
    log_odds = centred * ratio((second * centred).sum(axis=-1, keepdims=True), information)
    gain = second * log_odds - both * np.log1p(share * np.expm1(log_odds.clip(-30, 30)))
    gain = np.where(np.abs(log_odds).max(axis=-1) < 30, gain.sum(axis=-1), 0)
    found: Floats = chdtrc(1, 2 * np.maximum(gain, 0))
    return found


def _share_of_second(first: Floats, second: Floats) -> Floats:
    return ratio(second.sum(axis=-1, keepdims=True), (first + second).sum(axis=-1, keepdims=True))
