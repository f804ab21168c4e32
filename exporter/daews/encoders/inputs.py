"""Builds the encoders' input: one vector for each cohort and window, of the same form for every model.

Each contrast is smoothed over time by itself, and only then are the contrasts pooled. Pooling first would
smooth noise, since a different contrast is the largest in each stable window.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, pick, ratio, run_starts, smooth, widen
from daews.checkpoint.component import COHORT, CONTRAST, OTHER, Axes, Component
from daews.encoders import tuning
from daews.encoders.records import InputFiltersRecord


class SignalRole(IntEnum):
    """What a signal describes. Models have different signals, so the inputs pool them by role."""

    FEATURE = 0
    PREDICTION = 1
    LATENT = 2
    JOINT = 3
    MIX = 4
    RESIDUAL = 5
    ERROR = 6
    GROUNDING = 7


LAYERS = ("observable", "outcome", "grounding")
_FAST, _MIDDLE, _STEADY, _SQUARES = 1, 2, 4, 5  # positions in `FILTER_MEMORIES`
_MEMORY = np.array(list(tuning.FILTER_MEMORIES.values()), np.float32)[:, None]
_GAIN = np.sqrt((1 + _MEMORY) / (1 - _MEMORY))  # gives smoothed unit noise a standard deviation of 1
_POOLED = (
    *(f"{pooling} {name}" for pooling in ("top", "mean") for name in tuning.FILTER_MEMORIES),
    "onward",
    "second",
    "others",
)

# The inputs' names in order, in the groups that an ablation leaves out. Files of weights hold these names.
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
LONG, SHORT = 48, 8  # the horizons: how many scored windows the two networks look back


@dataclass(frozen=True)
class InputLayout:
    """The facts about a layer that the inputs need, and that stay the same from window to window."""

    layer: str
    roles: Ints  # [signal]
    signal_of: Ints  # [contrast]: the signal that each contrast belongs to
    spreads: Bools  # [contrast]: the contrast measures a change of spread
    reference_windows: int
    storms: float  # the evidence that the reference reaches by chance, beyond what its cell count explains


@dataclass(frozen=True)
class StageOutputs:
    """What the drift and quality stages found in some windows. Arrays are [window, cohort, ...].

    The axis `reference` holds the comparison with the anchor first, and then that with the peers, if any.
    """

    moments: Floats  # [..., reference, contrast]: the standardised contrasts
    compared: Bools  # [..., reference, signal]: the comparison was made
    cusum: Floats  # [..., reference, signal]: the evidence of the CUSUM
    distances: Floats  # [..., reference, signal]: the mean evidence of the five distances
    rarity: Floats  # [..., signal]: minus the log of the alerts per window that chance gives at this score
    local: Floats  # [..., signal]: how much nearer the local reference is than the anchor, from -1 to 1
    size: Floats  # [..., signal]: the effect
    agreement: Floats  # [..., signal]: how far the detectors agree
    uncertainty: Floats  # [..., signal]
    usable: Floats  # [window, cohort]: the share of usable values
    fault: Bools  # [window, cohort]: a quality check has a level

    @property
    def scored(self) -> Bools:
        """Whether any signal was compared with the anchor, as [window, cohort]."""
        return np.asarray(self.compared[:, :, 0].any(axis=-1))


@dataclass
class InputFilters(Component, record=InputFiltersRecord):
    """Moving averages of each contrast with several memories, from which the input vectors are built."""

    means: Annotated[Floats, Axes(COHORT, OTHER, OTHER, CONTRAST)]  # [cohort, reference, filter, contrast]

    @classmethod
    def empty(cls, references: int, contrasts: int) -> Self:
        return cls(np.zeros((0, references, len(tuning.FILTER_MEMORIES), contrasts), np.float32))

    def clear_evidence(self, contrasts: Bools) -> None:
        """Forgets what these contrasts, [cohort, contrast], have shown."""
        self.resize(len(contrasts))
        self.means = self.means * ~contrasts[:, None, None]

    def read(self, layout: InputLayout, outputs: StageOutputs) -> tuple[Floats, Bools]:
        """Takes in windows. Returns their vectors, as [window, cohort, input], and the leading signals."""
        known = outputs.compared[..., layout.signal_of]
        moments = (
            np.clip(outputs.moments, -tuning.MAX_CONTRAST, tuning.MAX_CONTRAST, dtype=np.float32) * known
        )
        means, previous = self._smooth(moments, known)
        sizes = np.abs(means)
        sizes[..., _SQUARES, :] = np.maximum(means[..., _SQUARES, :], 0)

        # A signal has moved as far as its largest contrast, by the fast filter and by the middle one.
        by_signal = np.maximum.reduceat(sizes[..., _FAST : _MIDDLE + 1, :], run_starts(layout.signal_of), -1)
        strength = by_signal[..., 1, :]
        moves = strength.max(axis=2)
        leader = np.argmax(moves + outputs.compared[:, :, 0], axis=-1)
        onward = pick(moments * np.sign(previous), np.abs(previous).argmax(-1))
        pooled = _pooled(sizes, known, onward, strength)
        prediction_spreads = layout.spreads & (layout.roles[layout.signal_of] == SignalRole.PREDICTION)
        roles = layout.roles == np.arange(len(SignalRole))[:, None]

        # These follow the order of `INPUTS`.
        columns = [
            pooled[:, :, 0],
            sizes[:, :, 0, _MIDDLE, layout.spreads].max(axis=-1, initial=0),
            means[:, :, 0, _MIDDLE, prediction_spreads].sum(axis=-1),
            np.stack([by_signal[:, :, 0][..., role].max(axis=-1, initial=0) for role in roles], axis=-1),
            widen(pooled, 2, axis=2)[:, :, 1],  # against the peers, or zeros without any
            *_detector_inputs(outputs, leader),
            *_context_inputs(layout, outputs),
        ]
        vectors = np.concatenate(
            [column.reshape(*leader.shape, -1) for column in columns], axis=-1, dtype=np.float32
        )
        compressed = 2 * np.arcsinh(vectors / 4)  # linear near zero, and logarithmic far from it
        return compressed, _leading_signals(moves) & outputs.compared[:, :, 0]

    def _smooth(self, moments: Floats, known: Bools) -> tuple[Floats, Floats]:
        """Advances the filters. Returns their standardised values, and the middle one's a window earlier."""
        filter_inputs = np.repeat(moments[..., None, :], len(tuning.FILTER_MEMORIES), axis=-2)
        filter_inputs[..., _STEADY, :] = moments.clip(-tuning.MAX_STEADY_CONTRAST, tuning.MAX_STEADY_CONTRAST)
        # The square of unit noise has a mean of 1, so this is centred on zero.
        filter_inputs[..., _SQUARES, :] = np.minimum(moments**2, tuning.MAX_SQUARED_CONTRAST) / 2 - 0.5
        self.resize(known.shape[1])
        start = self.means
        means = smooth(filter_inputs, known[..., None, :], start, _MEMORY)
        self.means = means[-1].copy()
        previous = np.concatenate([start[None, ..., _MIDDLE, :], means[:-1, ..., _MIDDLE, :]]) * known
        means *= _GAIN * known[..., None, :]
        return means, previous


def _leading_signals(moves: Floats) -> Bools:
    """Marks the signals that moved about as far as any in a cohort. `moves` is [window, cohort, signal]."""
    largest = moves.max(axis=-1, keepdims=True)
    # `all` competes with every cohort, so that a change in one cohort is attributed to that cohort.
    largest[:, 0] = largest.max(axis=1)
    return np.asarray(moves >= tuning.LEADING_SHARE * largest)


def _pooled(sizes: Floats, known: Bools, onward: Floats, strength: Floats) -> Floats:
    """Returns the inputs that `_POOLED` names, as [window, cohort, reference, input].

    `onward` is how far the contrast that led in the window before has moved on in the same direction.
    """
    counts = np.maximum(known.sum(axis=-1, keepdims=True, dtype=np.float32), 1)
    ordered = np.sort(widen(strength, 2, axis=-1), axis=-1)
    # `others` is the strongest signal of any other cohort. `all` repeats the cohorts, so it is left out.
    strongest = ordered[..., -1].copy()
    strongest[:, 0] = 0
    top_two = np.sort(widen(strongest, 2, axis=1), axis=1)[:, -2:]
    second_best, best = top_two[:, :1], top_two[:, 1:]
    others = np.where(strongest < best, best, second_best)
    singles = np.stack([onward, ordered[..., -2], others], axis=-1)
    return np.concatenate([sizes.max(axis=-1), 2 * sizes.sum(axis=-1) / counts, singles], axis=-1)


def _detector_inputs(outputs: StageOutputs, leader: Ints) -> list[Floats]:
    """Returns the inputs from "has peers" to "mean agreement". `leader` is the signal that moved most."""
    scored = outputs.compared[:, :, 0]
    signals = scored.sum(axis=-1)
    cusum, distances = (widen(each.max(axis=-1), 2, axis=2) for each in (outputs.cusum, outputs.distances))
    return [
        np.where(outputs.compared[:, :, 1:].any(axis=(2, 3)), 2.0, 0.0),  # has peers
        4 * pick(outputs.local, leader),
        cusum[..., 0] / 2,
        distances[..., 0] / 2,
        ratio(outputs.distances[:, :, 0].sum(axis=-1), signals),  # mean distance
        4 * np.minimum(pick(outputs.size, leader), 3),
        4 * pick(outputs.uncertainty, leader),
        np.where(scored, outputs.rarity, -10).max(axis=-1).clip(-10, 20) / 2,
        cusum[..., 1] / 2,  # against the peers
        distances[..., 1] / 2,  # against the peers
        4 * pick(outputs.agreement, leader),
        4 * ratio((outputs.agreement * scored).sum(axis=-1), signals),  # mean agreement
    ]


def _context_inputs(layout: InputLayout, outputs: StageOutputs) -> list[Floats]:
    """Returns the inputs of the group "context". Counts are clipped to about the range that training had."""
    ones = np.ones(outputs.usable.shape, np.float32)
    return [
        *(2.0 * (layout.layer == layer) * ones for layer in LAYERS),
        2.0 * (np.arange(len(ones.T)) == 0) * ones,  # whole: the cohort is `all`
        np.log(np.clip(len(layout.signal_of), 4, 160) / 16) * ones,  # contrasts
        np.log(outputs.scored.sum(axis=1, keepdims=True).clip(1, 16)) * ones,  # cohorts
        np.log(np.clip(layout.reference_windows, 48, 720) / 100) * ones,
        np.clip(layout.storms, -4, 4) * ones,
        4 * (1 - outputs.usable.clip(0, 1)),
        2.0 * outputs.fault,
        2 * ones,  # known: tells a real window from the zeros that pad a short history
    ]


def append_scored(past: Floats, vectors: Floats, scored: Bools) -> tuple[Floats, Ints]:
    """Appends each cohort's scored vectors to its `past`. Returns these sequences and each window's step.

    An unscored window leaves no gap, just as it does not count for persistence. `past` and the sequences
    are [cohort, step, input].
    """
    positions = past.shape[1] - 1 + np.cumsum(scored, axis=0)
    sequences = widen(past, past.shape[1] + len(vectors), axis=1)
    sequences[np.nonzero(scored)[1], positions[scored]] = vectors[scored]
    return sequences, positions


def horizons(sequences: Floats, cohorts: Ints, positions: Ints, steps: int = LONG) -> Floats:
    """Returns the `steps` vectors that end at each cohort and position, as [sample, step, input]."""
    return np.asarray(sequences[cohorts[:, None], positions[:, None] + np.arange(1 - steps, 1)])
