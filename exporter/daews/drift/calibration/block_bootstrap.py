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
    mean_errors: Floats  # [path, ...]: is added to the scores
    spread_factors: Floats  # [path, ...]: multiplies the scores


def draw_paths(
    scores: Floats, known: Bools, blocks: Ints, steps: int, paths: int, rng: np.random.Generator
) -> BootstrapPaths:
    """Draws paths from `scores`, [window, ...]. `blocks` holds the first window of each block."""
    scores = scores.clip(-tuning.BOOTSTRAP_SCORE_CLIP, tuning.BOOTSTRAP_SCORE_CLIP)
    window_count, original_blocks = len(scores), len(blocks)
    autocorrelation = 0.0
    has_scores = known.any(axis=0)
    if has_scores.any():
        blocks, autocorrelation = _merge_correlated_blocks(
            scores[:, has_scores], known[:, has_scores], blocks
        )
    block_length = max(round(window_count / len(blocks)), 1)

    def draw_windows(length: int) -> Ints:
        starts = rng.choice(blocks, (paths, math.ceil(length / block_length), 1))
        windows = (starts + np.arange(block_length)) % window_count
        return cast(Ints, windows.reshape(paths, -1)[:, :length])

    shape = (paths, *scores.shape[1:])
    mean_errors = _errors_of_the_mean(scores, known, draw_windows(window_count))
    # Drawing blocks independently loses the variance that their autocorrelation adds to a sum.
    inflation = np.sqrt((1 + autocorrelation) / (1 - autocorrelation))
    # Blocks were merged because of slow swings, which the reference shows too seldom to hold their extremes.
    log_spread_error = tuning.SPREAD_UNCERTAINTY * np.sqrt(1 / len(blocks) - 1 / original_blocks)
    spread_factors = inflation * np.exp(rng.normal(0, log_spread_error, shape))
    return BootstrapPaths(
        windows=draw_windows(steps).T,
        mean_errors=mean_errors.astype(np.float32).reshape(shape),
        spread_factors=spread_factors.astype(np.float32),
    )


def _merge_correlated_blocks(scores: Floats, known: Bools, blocks: Ints) -> tuple[Ints, float]:
    """Merges adjacent blocks while their means are autocorrelated, so that resampling keeps slow trends.

    The arrays are [window, series]. Returns the blocks, and the mean lag-1 autocorrelation that remains.
    """
    while True:
        sizes = np.add.reduceat(known, blocks, dtype=np.float32)
        means = ratio(np.add.reduceat(scores * known, blocks), sizes)
        means -= means.mean(axis=0)
        autocorrelations = ratio((means[1:] * means[:-1]).sum(axis=0), (means**2).sum(axis=0))
        # The most persistent series set the threshold, so they decide. The limit allows for that selection.
        sampling_error = tuning.AUTOCORRELATION_STANDARD_ERRORS / np.sqrt(len(blocks))
        limit = tuning.AUTOCORRELATION_TOLERANCE + sampling_error
        correlated = np.quantile(autocorrelations, tuning.AUTOCORRELATION_QUANTILE) > limit
        if not correlated or len(blocks) < 2 * tuning.MIN_BLOCKS:
            unbiased = autocorrelations.mean() + 1 / len(blocks)  # the estimate's bias is -1 / n
            return blocks, float(np.clip(unbiased, 0, tuning.MAX_AUTOCORRELATION))
        blocks = blocks[::2]


def _errors_of_the_mean(scores: Floats, known: Bools, resamples: Ints) -> Floats:
    """Returns each resample's mean less the reference's mean, as [resample, series]."""
    window_count = len(scores)
    times_drawn = np.array([np.bincount(drawn, minlength=window_count) for drawn in resamples], np.float32)
    values = (scores * known).reshape(window_count, -1)
    present = known.reshape(window_count, -1).astype(np.float32)
    return ratio(times_drawn @ values, times_drawn @ present) - ratio(values.sum(axis=0), present.sum(axis=0))
