"""The detectors by name, and the set of them that one baseline was fitted with."""

import pkgutil
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import get_args

import numpy as np

from daews.arrays import Floats
from daews.config.schema import DetectorName
from daews.drift import detectors
from daews.drift.comparison import Comparison
from daews.drift.detectors.interface import Detector, Distance, SequentialDetector


@dataclass(frozen=True)
class DetectorSet:
    """The last axis of evidence arrays: the distances, and then the sequential detectors."""

    distances: tuple[Distance, ...]
    sequential: tuple[SequentialDetector, ...]

    @property
    def each(self) -> tuple[Detector, ...]:
        return *self.distances, *self.sequential

    @property
    def names(self) -> tuple[DetectorName, ...]:
        return tuple(detector.name for detector in self.each)

    def position(self, name: DetectorName) -> int:
        return self.names.index(name)

    def measure(self, comparison: Comparison) -> Floats:
        """Every distance along a last axis, the squared ones as their roots."""
        values = np.stack([distance.measure(comparison) for distance in self.distances], axis=-1)
        squared = [distance.squared for distance in self.distances]
        return np.where(squared, np.sqrt(np.maximum(values, 0)), values)


@cache
def detector_set(names: tuple[str, ...] = get_args(DetectorName)) -> DetectorSet:
    """By default, every detector. A stored baseline keeps its own until it is fitted again."""
    modules = (
        import_module(f"{detectors.__name__}.{each.name}")
        for each in pkgutil.iter_modules(detectors.__path__)
    )
    registered = {
        detector.name: detector for module in modules for detector in getattr(module, "DETECTORS", ())
    }
    chosen = [registered[name] for name in names]
    return DetectorSet(
        tuple(each for each in chosen if isinstance(each, Distance)),
        tuple(each for each in chosen if isinstance(each, SequentialDetector)),
    )
