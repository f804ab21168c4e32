"""The interface of a drift detector. ARCHITECTURE.md says how to add one.

A detector gives a finite statistic for each window, cohort and signal: 0 for no difference, and larger for
more. Cells do not affect each other, and a window never affects an earlier one. Calibration does the rest.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from daews.arrays import Bools, Floats
from daews.config.schema import DetectorName
from daews.drift.calibration.pace import Pace
from daews.drift.comparison import Comparison
from daews.drift.contrasts import ContrastDesign


class TailShape(NamedTuple):
    """How a statistic's null distribution is extended beyond the values that the reference shows."""

    # The tail is exponential in `statistic ** power`, so a power below 1 makes it heavy.
    power: float
    # Bounds the tail's slope, for a reference that happens to have no large value.
    steepest: float
    # Each unit beyond this adds one of evidence, so that a huge change is found under any budget.
    gross: float


class Detector:
    """A module of this package registers its detectors by listing them in `DETECTORS`.

    The name must also be in `config.schema.DetectorName`. Unless it is among the `DEFAULT_DETECTORS` there,
    the detector runs only in the models whose `detectors` name it.
    """

    name: DetectorName
    tail: ClassVar[TailShape]


@dataclass(frozen=True)
class Distance(Detector):
    """A detector that looks at one window at a time."""

    name: DetectorName
    measure: Callable[[Comparison], Floats]
    squared: bool = False  # its root is used, which shrinks with the sample size as other distances do
    # Set by hand on the streams that drift/tuning.py names.
    tail: ClassVar[TailShape] = TailShape(power=0.5, steepest=9, gross=12)


class SequentialDetector(Detector, ABC):
    """A detector that accumulates evidence over windows.

    Its whole state is `memory_size` numbers for each contrast, which are 0 when it has no evidence. The drift
    stage stores, resizes, resets and remaps them.
    """

    memory_size: ClassVar[int]
    ceiling: ClassVar[float]  # the largest statistic that it can give

    @abstractmethod
    def update(
        self, scores: Floats, known: Bools, memory: Floats, design: ContrastDesign, pace: Pace, cap: float
    ) -> Floats:
        """Takes in standardised contrasts, [window, ..., contrast], and returns the statistic after each.

        `memory` is [memory_size, ..., contrast], and is updated in place, but only where a score is `known`.
        Holding the statistic under `cap` lets an episode end soon after its cause.
        """

    def run(self, scores: Floats, known: Bools, design: ContrastDesign, pace: Pace) -> Floats:
        """Returns the statistic from an empty memory and with no cap, as calibration needs it."""
        memory = np.zeros((self.memory_size, *scores.shape[1:]), np.float32)
        return self.update(scores, known, memory, design, pace, self.ceiling)
