"""The detectors by name, and the set of them that one baseline was fitted with."""

import pkgutil
from collections.abc import Iterator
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

    def __iter__(self) -> Iterator[Detector]:
        return iter((*self.distances, *self.sequential))

    @property
    def names(self) -> tuple[DetectorName, ...]:
        return tuple(detector.name for detector in self)

    def position(self, name: DetectorName) -> int:
        return self.names.index(name)

    def measure(self, comparison: Comparison) -> Floats:
        """Returns every distance along a last axis, with the squared ones as their roots."""
        values = np.stack([distance.measure(comparison) for distance in self.distances], axis=-1)
        squared = [distance.squared for distance in self.distances]
        return np.where(squared, np.sqrt(np.maximum(values, 0)), values)

    def unrooted(self, measured: Floats) -> Floats:
        """Returns the distances as they are usually reported, from what `measure` gave."""
        powers = np.array([2 if distance.squared else 1 for distance in self.distances])
        reported: Floats = measured**powers
        return reported


@cache
def detector_set(names: tuple[str, ...] = get_args(DetectorName)) -> DetectorSet:
    """Returns the named detectors, or all. A stored baseline keeps its own until it is fitted again."""
    registered = _registered()
    chosen = [registered[name] for name in names]
    return DetectorSet(
        distances=tuple(detector for detector in chosen if isinstance(detector, Distance)),
        sequential=tuple(detector for detector in chosen if isinstance(detector, SequentialDetector)),
    )


def _registered() -> dict[str, Detector]:
    """Collects the `DETECTORS` of every module in this package."""
    by_name: dict[str, Detector] = {}
    for module_info in pkgutil.iter_modules(detectors.__path__):
        module = import_module(f"{detectors.__name__}.{module_info.name}")
        by_name |= {detector.name: detector for detector in getattr(module, "DETECTORS", ())}
    return by_name
