"""The held-out scores of a block of signals, and what the detectors make of them on resampled paths."""

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from daews.arrays import Array, Bools, Floats, Ints, any_along, run_starts
from daews.drift.baseline import ANCHOR
from daews.drift.calibration.block_bootstrap import BootstrapPaths
from daews.drift.calibration.pace import Pace
from daews.drift.calibration.standardiser import HeldOut
from daews.drift.calibration.tail import Tail
from daews.drift.contrasts import ContrastDesign
from daews.drift.detectors.registry import DetectorSet
from daews.drift.fusion import FusionWeights, inverse_p_values
from daews.ingest.array_spool import ArraySpool

_UNKNOWN_DISTANCE = -10  # a z-score below those of known cells
_SCORES_AT_ONCE = 16_000  # in one step of the simulation, so that its arrays stay in the processor's cache
_STEPS_AT_ONCE = 8
_TABLE_STEPS = 16  # for each unit of a sequential statistic


@dataclass(frozen=True)
class StableBlock:
    """Some signals' held-out windows, against all references together. The arrays may be spooled."""

    design: ContrastDesign
    pace: Pace  # [reference, cohort, contrast]
    contrasts: Floats  # [window, reference, cohort, contrast]
    known_by_reference: Bools  # [window, reference, cohort, signal]
    # [window, cohort, signal, detector]: the highest against any reference, with the windows in their order
    statistics: Floats

    @classmethod
    def of(
        cls,
        held_out: list[HeldOut],
        paces: list[Pace],
        design: ContrastDesign,
        detectors: DetectorSet,
        spool: ArraySpool,
    ) -> Self:
        """The lists have an entry for each reference."""
        contrasts = np.stack([scores.contrasts for scores in held_out], axis=1)
        known, pace = np.stack([scores.known for scores in held_out], axis=1), Pace.stacked(paces)
        distances = np.max(
            [np.where(each.known[..., None], each.distances, _UNKNOWN_DISTANCE) for each in held_out], axis=0
        )
        sequential = [
            design.strongest(detector.run(contrasts, known[..., design.signal_of], design, pace).max(axis=1))
            for detector in detectors.sequential
        ]
        statistics = np.concatenate([distances, *(each[..., None] for each in sequential)], axis=-1)
        return cls(design, pace, spool.keep(contrasts), spool.keep(known), spool.keep(statistics))

    @property
    def known(self) -> Bools:
        """The cells that have scores, [window, cohort, signal]."""
        return self.known_by_reference[:, ANCHOR]

    def scores(self, references: int) -> tuple[Floats, Bools]:
        """Returns the contrasts against the first so many references, and which of them are known."""
        known = self.known_by_reference[:, :references][..., self.design.signal_of]
        return self.contrasts[:, :references], known

    def evidence(self, tails: tuple[Tail, ...]) -> Floats:
        """Returns the evidence as [known cell, detector]."""
        statistics = self.statistics[:][self.known].T
        return np.stack([tail(values) for tail, values in zip(tails, statistics, strict=True)], axis=-1)


class Simulation:
    """Runs the detectors and the fusion of one block over the paths.

    A series is one cohort on one path. Its steps without scores change nothing, so they are skipped.
    Series run along the last axis of every array, because that is the axis that NumPy is fast on.
    """

    def __init__(
        self,
        block: StableBlock,
        paths: BootstrapPaths,
        spread_factors: Floats,
        detectors: DetectorSet,
        tails: tuple[Tail, ...],
        fusion_weights: FusionWeights,
    ) -> None:
        """`spread_factors` are those of the block, [path, reference, cohort, contrast]."""
        self._design, self._windows, self._detectors = block.design, paths.windows, detectors
        distances, references = len(detectors.distances), spread_factors.shape[1]
        self._tails, self._weights = tails[distances:], fusion_weights.weights[distances:]
        self._upper_bounds = [
            weight * inverse_p_values(tail(np.arange(1, each.ceiling * _TABLE_STEPS + 2) / _TABLE_STEPS))
            for each, tail, weight in zip(detectors.sequential, self._tails, self._weights, strict=True)
        ]
        contrasts, contrast_known = block.scores(references)
        known = block.known
        self._known_by_reference = _by_cell(block.known_by_reference[:, :references])
        self._known = _by_contrast(known[:, None])[0]
        self._scored = any_along(known, -1)
        self._contrasts = _by_cell(contrasts)
        self._spread_factors = _by_contrast(spread_factors)
        self._mean_errors = _by_contrast(paths.mean_errors(contrasts, contrast_known))
        self._pace = [_by_contrast(part[None, :references]) for part in (block.pace.steps, block.pace.gains)]
        # A distance belongs to its window, but a sequential detector must run again in the drawn order.
        of_distances = np.zeros(known.shape, np.float32)
        evidence = block.evidence(tails)[:, :distances]
        of_distances[known] = inverse_p_values(evidence) @ fusion_weights.weights[:distances]
        self._of_distances = _by_contrast(of_distances[:, None])[0]

    def fused_evidence(self) -> Floats:
        """Returns the highest fused evidence among the cohorts, as [step, path, signal]."""
        (steps, path_count), signals = self._windows.shape, len(self._of_distances)
        highest = np.ones((signals, steps * path_count), np.float32)
        paths, cohorts = np.indices((path_count, self._scored.shape[1])).reshape(2, -1)
        lengths = self._scored[self._windows].sum(axis=0).ravel()
        # Series of about the same length go together, so that few steps are only padding.
        order = np.argsort(lengths, kind="stable")[np.count_nonzero(lengths == 0) :]
        size = max(_SCORES_AT_ONCE // self._contrasts[0].size, 1)
        for chunk in np.array_split(order, range(size, len(order), size)) if len(order) else ():
            self._run(paths[chunk], cohorts[chunk], int(lengths[chunk[-1]]), highest)
        fused: Floats = np.log(highest).T.reshape(steps, path_count, signals)
        return fused

    def _run(self, paths: Ints, cohorts: Ints, length: int, highest: Floats) -> None:
        """Raises `highest`, the fused inverse p-values as [signal, step and path], by some series."""
        cohort_count, path_count = self._scored.shape[1], self._windows.shape[1]
        cells = self._windows[:, paths] * cohort_count + cohorts
        steps = np.argsort(~self._scored.ravel()[cells], axis=0, kind="stable")[:length]
        cells = np.take_along_axis(cells, steps, axis=0)
        series = paths * cohort_count + cohorts
        spread, errors = self._spread_factors.take(series, axis=-1), self._mean_errors.take(series, axis=-1)
        pace = Pace(*(part.take(cohorts, axis=-1).ravel() for part in self._pace))
        sides = np.broadcast_to(self._design.sides[:, None, :, None], (2, *spread.shape)).reshape(2, -1)
        design = replace(self._design, sides=sides)
        memories = [
            np.zeros((each.memory_size, spread.size), np.float32) for each in self._detectors.sequential
        ]
        strongest = np.empty((len(memories), len(highest), *cells.shape), np.float32)
        firsts = run_starts(self._design.signal_of).tolist()
        of_signals = list(map(slice, firsts, [*firsts[1:], None]))
        for first in range(0, length, _STEPS_AT_ONCE):
            part = slice(first, first + _STEPS_AT_ONCE)
            scores = _by_step(self._contrasts, cells[part])
            scores *= spread
            scores += errors
            known = _by_step(self._known_by_reference, cells[part]).take(self._design.signal_of, axis=2)
            flat = scores.reshape(len(scores), -1), known.reshape(len(scores), -1)
            for detector, memory, out in zip(self._detectors.sequential, memories, strongest, strict=True):
                statistics = detector.update(*flat, memory, design, pace, detector.ceiling)
                statistics = statistics.reshape(scores.shape).max(axis=1)
                for signal, contrasts in enumerate(of_signals):
                    statistics[:, contrasts].max(axis=1, out=out[signal, part])

        fused = self._of_distances.take(cells, axis=-1)
        positions = (steps * path_count + paths) + highest.shape[1] * np.arange(len(highest))[:, None, None]
        # Tails are slow to evaluate, so a table of upper bounds first finds the few cells that may matter.
        bounds = fused.copy()
        for statistics, table in zip(strongest, self._upper_bounds, strict=True):
            bounds += table.take((statistics * _TABLE_STEPS).astype(np.intp), mode="clip")
        matter = (bounds > highest.take(positions)) & self._known.take(cells, axis=-1)
        fused = fused[matter]
        for statistics, tail, weight in zip(strongest, self._tails, self._weights, strict=True):
            fused += weight * inverse_p_values(tail(statistics[matter]))
        np.maximum.at(highest.reshape(-1), positions[matter], fused)


def _by_cell(array: Array) -> Array:
    """From [window, reference, cohort, contrast] to [window and cohort, reference, contrast]."""
    return cast(Array, array.swapaxes(1, 2).reshape(-1, array.shape[1], array.shape[3]))


def _by_step(by_cell: Array, cells: Ints) -> Array:
    """Looks up `cells`, [step, series], and returns [step, reference, contrast, series]."""
    return cast(Array, np.ascontiguousarray(np.moveaxis(by_cell.take(cells, axis=0), 1, -1)))


def _by_contrast(array: Array) -> Array:
    """From [window or path, reference, cohort, contrast] to [reference, contrast, the other two as one]."""
    return cast(Array, array.transpose(1, 3, 0, 2).reshape(array.shape[1], array.shape[3], -1))
