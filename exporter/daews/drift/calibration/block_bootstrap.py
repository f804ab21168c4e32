"""Stable streams, made of reference windows drawn in blocks."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from daews.arrays import Bools, Floats, Ints, ratio

_FEWEST_BLOCKS = 5
_DOUBT = 2.0
_ORDINARY = 4


@dataclass(frozen=True)
class BootstrapPaths:
    windows: Ints  # [step, path]
    errors: Floats  # [path, ...]: how far off the reference's own mean might be
    stretches: Floats  # [path, ...]: and its spread


def _independent_blocks(scores: Floats, known: Bools, blocks: Ints) -> tuple[Ints, float]:
    """Joins neighbouring blocks while the means of one foretell the next's. Arrays are [window, series].

    Also gives the mean correlation that is left between neighbours.
    """
    while True:
        sizes = np.add.reduceat(known, blocks, dtype=np.float32)
        means = ratio(np.add.reduceat(scores * known, blocks), sizes)
        means -= means.mean(axis=0)
        correlations = ratio((means[1:] * means[:-1]).sum(axis=0), (means**2).sum(axis=0))
        # The most persistent series set the threshold, so they decide; the bound allows for choosing them.
        alike = np.quantile(correlations, 0.9) > 0.1 + 1.5 / np.sqrt(len(blocks))
        if not alike or len(blocks) < 2 * _FEWEST_BLOCKS:
            return blocks, float(np.clip(correlations.mean() + 1 / len(blocks), 0, 0.6))
        blocks = blocks[::2]


def draw_paths(
    scores: Floats, known: Bools, blocks: Ints, steps: int, paths: int, rng: np.random.Generator
) -> BootstrapPaths:
    """Blocks keep the cycles, and the correlation between windows, cohorts and signals."""
    # One event in a column of rare ones scores in the hundreds, but moves the CUSUM no more than any other.
    scores = scores.clip(-_ORDINARY, _ORDINARY)
    count, natural, lost = len(scores), len(blocks), 0.0
    if (series := known.any(axis=0)).any():
        blocks, lost = _independent_blocks(scores[:, series], known[:, series], blocks)
    length = max(round(count / len(blocks)), 1)

    def draw(size: int) -> Ints:
        firsts = rng.choice(blocks, (paths, -(-size // length), 1))
        return cast(Ints, ((firsts + np.arange(length)) % count).reshape(paths, -1)[:, :size])

    uses = np.array([np.bincount(path, minlength=count) for path in draw(count)], np.float32)
    flat, present = (scores * known).reshape(count, -1), known.reshape(count, -1).astype(np.float32)
    errors = ratio(uses @ flat, uses @ present) - ratio(flat.sum(axis=0), present.sum(axis=0))
    shape = (paths, *scores.shape[1:])
    # Slow swings are seen too few times for the reference to hold their extremes.
    doubt = _DOUBT * np.sqrt(1 / len(blocks) - 1 / natural)
    # Drawing blocks apart loses the variance that their correlation adds to a sum.
    stretches = (np.sqrt((1 + lost) / (1 - lost)) * np.exp(rng.normal(0, doubt, shape))).astype(np.float32)
    return BootstrapPaths(draw(steps).T, errors.astype(np.float32).reshape(shape), stretches)
