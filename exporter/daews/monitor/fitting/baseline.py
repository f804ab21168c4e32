"""Everything that is learned from a reference. It changes only when the reference or the config does."""

from dataclasses import dataclass

import numpy as np

from daews.checkpoint.record import Storable
from daews.drift.baseline import DriftBaseline
from daews.monitor.records import BaselineRecord
from daews.quality.baseline import QualityBaseline
from daews.quality.volume import VolumeShape
from daews.releases.references import ReleaseReferences


@dataclass(frozen=True, kw_only=True)
class Baseline(QualityBaseline, Storable, record=BaselineRecord):
    """The baselines of all the stages. The base classes hold those of the windows and of quality."""

    drift: DriftBaseline | None  # None without a reference
    notes: tuple[str, ...]  # sentences for the user on what the reference lacks
    releases: ReleaseReferences | None = None  # the state of the releases starts from these

    def volume_shape(self, cohorts: int, window_micros: int) -> VolumeShape:
        """Returns how the volume of this many cohorts varies with the time."""
        sources = self.drift.anchor.sources(cohorts) if self.drift else np.zeros(cohorts, int)
        return VolumeShape(self.calendar, self.volume, sources, window_micros)
