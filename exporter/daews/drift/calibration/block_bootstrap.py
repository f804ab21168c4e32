"""Simulates stable traffic by a circular block bootstrap of the reference's windows.

Drawing whole blocks keeps the cycles, and the correlation between windows, cohorts and signals.
"""

import math
from dataclasses import dataclass
from typing import cast

import numpy as np

from daews.arrays import Bools, Floats, Ints, ratio
from daews.drift import tuning


@dataclass(frozen=True)
class BootstrapPaths:
    """Simulated series of windows, each with its own guess at how wrong the reference is."""

    windows: Ints  # [step, path]: the reference window that each step uses
    resamples: Ints  # [path, window]: another reference that chance could have given
    spread_factors: Floats  # [path, ...]: multiplies the scores; it may be spooled

    def mean_errors(self, scores: Floats, known: Bools) -> Floats:
        """Returns what each path adds to the `scores`, [window, ...], as [path, ...]."""
        errors = _errors_of_the_mean(_clipped(scores), known, self.resamples)
        return errors.astype(np.float32).reshape(len(errors), *scores.shape[1:])


def block_autocorrelations(scores: Floats, known: Bools, blocks: Ints) -> Floats:
    """Returns the lag-1 autocorrelation of the blocks' means, as [times merged, series that has scores].

    `scores` is [window, ...], and `blocks` holds the first window of each block.
    """
    has_scores = known.any(axis=0)
    scores, known = _clipped(scores)[:, has_scores], known[:, has_scores]
    by_length = []
    while True:
        sizes = np.add.reduceat(known, blocks, dtype=np.float32)
        means = ratio(np.add.reduceat(scores * known, blocks), sizes)
        means -= means.mean(axis=0)
        by_length.append(ratio((means[1:] * means[:-1]).sum(axis=0), (means**2).sum(axis=0)))
        if len(blocks) < 2 * tuning.MIN_BLOCKS:
            return np.array(by_length)
        blocks = blocks[::2]


def draw_paths(
    autocorrelations: Floats, blocks: Ints, window_count: int, steps: int, spread_factors: Floats
) -> BootstrapPaths:
    """Draws a path for each entry of `spread_factors`, and fills those in."""
    rng, paths, original_blocks = np.random.default_rng(0), spread_factors.shape[0], len(blocks)
    blocks, autocorrelation = _merge_correlated_blocks(autocorrelations, blocks)
    block_length = max(round(window_count / len(blocks)), 1)

    def draw_windows(length: int) -> Ints:
        starts = rng.choice(blocks, (paths, math.ceil(length / block_length), 1))
        windows = (starts + np.arange(block_length)) % window_count
        return cast(Ints, windows.reshape(paths, -1)[:, :length])

    resamples = draw_windows(window_count)
    # Drawing blocks independently loses the variance that their autocorrelation adds to a sum.
    inflation = np.sqrt((1 + autocorrelation) / (1 - autocorrelation))
    # Blocks were merged because of slow swings, which the reference shows too seldom to hold their extremes.
    log_spread_error = tuning.SPREAD_UNCERTAINTY * np.sqrt(1 / len(blocks) - 1 / original_blocks)
    for path in range(paths):
        spread_factors[path] = inflation * np.exp(rng.normal(0, log_spread_error, spread_factors.shape[1:]))
    return BootstrapPaths(draw_windows(steps).T, resamples, spread_factors)


def _clipped(scores: Floats) -> Floats:
    return scores.clip(-tuning.BOOTSTRAP_SCORE_CLIP, tuning.BOOTSTRAP_SCORE_CLIP)


def _merge_correlated_blocks(autocorrelations: Floats, blocks: Ints) -> tuple[Ints, float]:
    """Merges adjacent blocks while their means are autocorrelated, so that resampling keeps slow trends.

    Returns the blocks, and the mean lag-1 autocorrelation that remains.
    """
    for of_series in autocorrelations if autocorrelations.size else ():
        # The most persistent series set the threshold, so they decide. The limit allows for that selection.
        sampling_error = tuning.AUTOCORRELATION_STANDARD_ERRORS / np.sqrt(len(blocks))
        limit = tuning.AUTOCORRELATION_TOLERANCE + sampling_error
        correlated = np.quantile(of_series, tuning.AUTOCORRELATION_QUANTILE) > limit
        if not correlated or len(blocks) < 2 * tuning.MIN_BLOCKS:
            unbiased = of_series.mean() + 1 / len(blocks)  # the estimate's bias is -1 / n
            return blocks, float(np.clip(unbiased, 0, tuning.MAX_AUTOCORRELATION))
        blocks = blocks[::2]
    return blocks, 0.0


def _errors_of_the_mean(scores: Floats, known: Bools, resamples: Ints) -> Floats:
    """Returns each resample's mean less the reference's mean, as [resample, series]."""
    window_count = len(scores)
    times_drawn = np.array([np.bincount(drawn, minlength=window_count) for drawn in resamples], np.float32)
    values = (scores * known).reshape(window_count, -1)
    present = known.reshape(window_count, -1).astype(np.float32)
    return ratio(times_drawn @ values, times_drawn @ present) - ratio(values.sum(axis=0), present.sum(axis=0))
