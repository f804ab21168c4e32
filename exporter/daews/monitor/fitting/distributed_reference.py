"""A large reference whose rows are spread over other processes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from daews.arrays import Ints
from daews.config.schema import Model
from daews.ingest.reference_file import Reference
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import Windows
from daews.windows.schedules.recorded import DistributedWindows
from daews.windows.summaries.basis import Basis
from daews.windows.summaries.blocks import window_blocks
from daews.windows.summaries.partial import PartialSummariser, PartialSummary
from daews.windows.summaries.summary import Summary


@dataclass(frozen=True)
class DistributedReference(Reference):
    """`batch` is a sample. The calibration takes summaries of all the rows, which are made where they lie."""

    recorded: DistributedWindows = field(kw_only=True)

    def summaries(
        self, model: Model, basis: Basis, cohort_index: CohortIndex, windows: Windows, positions: Ints
    ) -> Iterator[tuple[int, int, Iterable[PartialSummary]]]:
        """`positions` are those of the recorded groups in `windows`, and -1 for a group that is left out."""
        kept = positions >= 0
        groups = self.recorded.groups.filter(kept)
        recorded = replace(self.recorded, windows=windows, groups=groups, group_windows=positions[kept])
        like = Summary.empty(0, len(cohort_index), basis).counts.shape
        return recorded.reduce(
            lambda _, count, rows: PartialSummariser.summarise(model, basis, cohort_index, count, rows),
            window_blocks((len(windows), *like[1:]))[0].stop,
        )
