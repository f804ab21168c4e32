"""The monitored signal vector: one per cohort and window, of the same width and meaning for every model.

Each contrast is filtered over time by itself, and only then pooled, since the largest of many contrasts
is another one in each quiet window.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, pick, ratio, run_starts, smooth, widen
from daews.checkpoint.component import (
    COHORT,
    CONTRAST,
    OTHER,
    Axes,
    Component,
)
from daews.encoders.records import InputFiltersRecord


class SignalRole(IntEnum):
    FEATURE = 0
    PREDICTION = 1
    LATENT = 2
    JOINT = 3
    MIX = 4
    RESIDUAL = 5
    ERROR = 6
    GROUNDING = 7


LAYERS = ("observable", "outcome", "grounding")
_MEMORIES = {"now": 0.0, "fast": 0.6, "middle": 0.85, "slow": 0.95, "steady": 0.92, "squares": 0.85}
_FAST, _MIDDLE, _STEADY, _SQUARES = 1, 2, 4, 5
_MEMORY = np.array(list(_MEMORIES.values()), np.float32)[:, None]
_GAIN = np.sqrt((1 + _MEMORY) / (1 - _MEMORY))  # gives a filtered unit noise a unit deviation
_FARTHEST, _ORDINARY = 8.0, 1.5
_POOLED = (*(f"{how} {name}" for how in ("top", "mean") for name in _MEMORIES), "onward", "second", "others")

# By what an ablation leaves out.
GROUPS = {
    "moments": (
        *_POOLED,
        "spread",
        "prediction spread",
        *(f"{role.name.lower()} {name}" for name in ("fast", "middle") for role in SignalRole),
    ),
    "references": (*(f"peers {name}" for name in _POOLED), "has peers", "local"),
    "detectors": ("cusum", "distances", "mean distance", "size", "uncertainty"),
    "detectors of references": ("rarity", "peers cusum", "peers distances"),
    "agreement": ("agreement", "mean agreement"),
    "context": (*LAYERS, "whole", "contrasts", "cohorts", "reference", "storms", "usable", "fault", "known"),
}
INPUTS = tuple(name for group in GROUPS.values() for name in group)
_NEARLY = 0.75  # of the strongest signal; noise reorders those within it
LONG, SHORT = 48, 8  # the horizons, in scored windows


@dataclass(frozen=True)
class InputLayout:
    """What stays the same from window to window."""

    layer: str
    roles: Ints  # [signal]
    signal_of: Ints  # [contrast]
    spreads: Bools  # [contrast]
    reference_windows: int
    storms: float  # the evidence that the reference reaches by chance, beyond what its size explains


@dataclass(frozen=True)
class StageOutputs:
    """What the statistical stages made of some windows. Arrays are [window, cohort, ...]."""

    moments: Floats  # [..., reference, contrast], standardised
    compared: Bools  # [..., reference, signal]
    cusum: Floats  # likewise: calibrated evidence
    distances: Floats  # likewise: the mean over the five
    rarity: Floats  # [..., signal]: minus the log of the alerts per window that chance gives at this score
    local: Floats  # likewise: the share of the distance from the anchor that the local reference removes
    size: Floats
    agreement: Floats
    uncertainty: Floats
    usable: Floats  # [window, cohort]
    fault: Bools

    @property
    def scored(self) -> Bools:
        return np.asarray(self.compared[:, :, 0].any(axis=-1))


@dataclass
class InputFilters(Component, record=InputFiltersRecord):
    means: Annotated[Floats, Axes(COHORT, OTHER, OTHER, CONTRAST)]  # [cohort, reference, filter, contrast]

    @classmethod
    def empty(cls, references: int, contrasts: int) -> Self:
        return cls(np.zeros((0, references, len(_MEMORIES), contrasts), np.float32))

    def clear_evidence(self, contrasts: Bools) -> None:
        """Forgets what these contrasts, [cohort, contrast], have shown."""
        self.resize(len(contrasts))
        self.means = self.means * ~contrasts[:, None, None]

    def read(self, layout: InputLayout, seen: StageOutputs) -> tuple[Floats, Bools]:
        """The vectors, as [window, cohort, input], and which signals have moved most in each."""
        known = seen.compared[..., layout.signal_of]
        moments = np.clip(seen.moments, -_FARTHEST, _FARTHEST, dtype=np.float32) * known
        fed = np.repeat(moments[..., None, :], len(_MEMORIES), axis=-2)
        fed[..., _STEADY, :] = moments.clip(-_ORDINARY, _ORDINARY)
        fed[..., _SQUARES, :] = np.minimum(moments**2, 9) / 2 - 0.5
        self.resize(known.shape[1])
        start = self.means
        means = smooth(fed, known[..., None, :], start, _MEMORY)
        self.means = means[-1].copy()
        before = np.concatenate([start[None, ..., _MIDDLE, :], means[:-1, ..., _MIDDLE, :]]) * known
        means *= _GAIN * known[..., None, :]
        sizes = np.abs(means)
        sizes[..., _SQUARES, :] = np.maximum(means[..., _SQUARES, :], 0)

        by_signal = np.maximum.reduceat(sizes[..., _FAST : _MIDDLE + 1, :], run_starts(layout.signal_of), -1)
        strength = by_signal[..., 1, :]
        moves = strength.max(axis=2)
        leader = np.argmax(moves + seen.compared[:, :, 0], axis=-1)
        pooled = _pooled(sizes, known, pick(moments * np.sign(before), np.abs(before).argmax(-1)), strength)
        predicted = layout.spreads & (layout.roles[layout.signal_of] == SignalRole.PREDICTION)
        roles = layout.roles == np.arange(len(SignalRole))[:, None]
        moved = [
            pooled[:, :, 0],
            sizes[:, :, 0, _MIDDLE, layout.spreads].max(axis=-1, initial=0),
            means[:, :, 0, _MIDDLE, predicted].sum(axis=-1),
            np.stack([by_signal[:, :, 0][..., role].max(axis=-1, initial=0) for role in roles], axis=-1),
            widen(pooled, 2, axis=2)[:, :, 1],
        ]
        columns = [*moved, *_evidence(seen, leader)]
        vectors = np.concatenate(
            [each.reshape(*leader.shape, -1) for each in [*columns, *_context(layout, seen)]],
            axis=-1,
            dtype=np.float32,
        )
        most = moves.max(axis=-1, keepdims=True)
        most[:, 0] = most.max(axis=1)  # what `all` shows of a change in one cohort is that cohort's to tell
        return 2 * np.arcsinh(vectors / 4), (moves >= _NEARLY * most) & seen.compared[:, :, 0]


def _pooled(sizes: Floats, known: Bools, onward: Floats, strength: Floats) -> Floats:
    """[window, cohort, reference, input]. `onward` is how far the last window's leading contrast went on."""
    counts = np.maximum(known.sum(axis=-1, keepdims=True, dtype=np.float32), 1)
    ordered = np.sort(widen(strength, 2, axis=-1), axis=-1)
    # The strongest of the other cohorts; `all` repeats them, so it is left out.
    own = ordered[..., -1].copy()
    own[:, 0] = 0
    best = np.sort(widen(own, 2, axis=1), axis=1)[:, -2:]
    others = np.where(own < best[:, 1:], best[:, 1:], best[:, :1])
    singles = np.stack([onward, ordered[..., -2], others], axis=-1)
    return np.concatenate([sizes.max(axis=-1), 2 * sizes.sum(axis=-1) / counts, singles], axis=-1)


def _evidence(seen: StageOutputs, leader: Ints) -> list[Floats]:
    scored = seen.compared[:, :, 0]
    signals = scored.sum(axis=-1)
    cusum, distances = (widen(each.max(axis=-1), 2, axis=2) for each in (seen.cusum, seen.distances))
    return [
        np.where(seen.compared[:, :, 1:].any(axis=(2, 3)), 2.0, 0.0),
        4 * pick(seen.local, leader),
        cusum[..., 0] / 2,
        distances[..., 0] / 2,
        ratio(seen.distances[:, :, 0].sum(axis=-1), signals),
        4 * np.minimum(pick(seen.size, leader), 3),
        4 * pick(seen.uncertainty, leader),
        np.where(scored, seen.rarity, -10).max(axis=-1).clip(-10, 20) / 2,
        cusum[..., 1] / 2,
        distances[..., 1] / 2,
        4 * pick(seen.agreement, leader),
        4 * ratio((seen.agreement * scored).sum(axis=-1), signals),
    ]


def _context(layout: InputLayout, seen: StageOutputs) -> list[Floats]:
    """Sizes are clipped to about those that training had."""
    ones = np.ones(seen.usable.shape, np.float32)
    return [
        *(2.0 * (layout.layer == layer) * ones for layer in LAYERS),
        2.0 * (np.arange(len(ones.T)) == 0) * ones,
        np.log(np.clip(len(layout.signal_of), 4, 160) / 16) * ones,
        np.log(seen.scored.sum(axis=1, keepdims=True).clip(1, 16)) * ones,
        np.log(np.clip(layout.reference_windows, 48, 720) / 100) * ones,
        np.clip(layout.storms, -4, 4) * ones,
        4 * (1 - seen.usable.clip(0, 1)),
        2.0 * seen.fault,
        2 * ones,
    ]


def line_up(past: Floats, vectors: Floats, scored: Bools) -> tuple[Floats, Ints]:
    """Each cohort's scored vectors after its `past`, with no gaps, and where each window's vector is.

    So an unscored window shifts nothing, as in the policy. `past` and the result are [cohort, step, input].
    """
    positions = past.shape[1] - 1 + np.cumsum(scored, axis=0)
    lines = widen(past, past.shape[1] + len(vectors), axis=1)
    lines[np.nonzero(scored)[1], positions[scored]] = vectors[scored]
    return lines, positions


def horizons(lines: Floats, cohorts: Ints, positions: Ints, steps: int = LONG) -> Floats:
    """[sample, step, input]: the horizon that ends at each position."""
    return np.asarray(lines[cohorts[:, None], positions[:, None] + np.arange(1 - steps, 1)])
