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
    drift: DriftBaseline | None
    notes: tuple[str, ...]
    releases: ReleaseReferences | None = None  # what the reference says of each; the state starts from it

    def volume_shape(self, cohorts: int, window_micros: int) -> VolumeShape:
        """Returns how the volume of this many cohorts varies with the time."""
        sources = self.drift.anchor.sources(cohorts) if self.drift else np.zeros(cohorts, int)
        return VolumeShape(self.calendar, self.volume, sources, window_micros)
