"""Closed windows on their way through the quality and drift stages, which a paused one passes twice."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from opentelemetry import trace

from daews.arrays import Bools, Floats, ratio
from daews.config.schema import Model
from daews.drift.stage import DriftStage
from daews.levels.boundaries import quantity
from daews.metrics import catalog
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.outputs.gauges import ScoredWindows
from daews.monitor.state import MonitorState
from daews.quality.device_status import DeviceCounts, count_devices
from daews.quality.fault_reach import NO_FAULT
from daews.quality.stage import QualityStage
from daews.releases.stage import ReleaseStage, ReleaseWindows
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import Windows
from daews.windows.late_rows import LateRows
from daews.windows.lateness import Lateness
from daews.windows.pauses import Exemptions
from daews.windows.summaries.summarise import ClosedWindows
from daews.windows.summaries.summary import Summary

span = trace.get_tracer("daews").start_as_current_span  # does nothing until an SDK is set up


@dataclass(frozen=True)
class WindowScorer:
    model: Model
    baseline: Baseline
    cohort_index: CohortIndex
    windows: Windows
    summary: Summary
    whole: Bools
    fleet: DeviceCounts
    late: Lateness
    means: Floats
    served: ReleaseWindows | None

    @classmethod
    def take(
        cls,
        model: Model,
        baseline: Baseline,
        state: MonitorState,
        windows: Windows,
        closed: ClosedWindows,
        whole: Bools,
        exemptions: Exemptions,
        late_rows: LateRows,
    ) -> Self:
        """Does what is done once for each window, paused or not."""
        cohort_index, summary, seen = (
            state.summariser.cohort_index,
            closed.summary,
            closed.device_observations,
        )
        if exemptions.quality.any():
            seen = replace(seen, sizes=seen.sizes * ~exemptions.quality[seen.windows, seen.cohorts[0]])
            state.fleet.discount_silence(exemptions.quality[0], int(windows.starts[0]), int(windows.ends[0]))
        every_window = catalog.DRIFTING_DEVICES.name in map(quantity, model.boundaries)
        with span("daews.fleet"):
            fleet = count_devices(
                model, state.fleet, seen, windows, state.summariser, every_window=every_window, late=late_rows
            )
        late = state.lateness.follow(model, windows, summary.rows, late_rows)
        means = _means(model, baseline, state, summary)
        releases = state.releases
        served = (
            releases.take(model, baseline, cohort_index, windows, closed, state.windows) if releases else None
        )
        return cls(model, baseline, cohort_index, windows, summary, whole, fleet, late, means, served)

    def evaluate(
        self,
        checks: QualityStage,
        stage: DriftStage | None,
        releases: ReleaseStage | None,
        exemptions: Exemptions,
        *,
        despite_faults: bool = False,
    ) -> ScoredWindows:
        model, baseline, cohort_index, windows = self.model, self.baseline, self.cohort_index, self.windows
        with span("daews.quality"):
            quality = checks.run(
                model,
                baseline,
                baseline.volume_shape(len(cohort_index), model.window.micros),
                cohort_index,
                windows,
                self.summary,
                self.fleet,
                self.whole,
                exemptions,
                self.late,
            )
        step = told = None
        if stage and baseline.drift:
            with span("daews.drift"):
                reach = np.where(despite_faults, NO_FAULT, quality.reach)
                if releases and self.served:
                    told = releases.translate(
                        model, baseline, baseline.drift, cohort_index, self.served, reach, exemptions
                    )
                seen, blend = (told.summary, told.blend) if told else (self.summary, None)
                step = stage.run(
                    model,
                    baseline,
                    baseline.drift,
                    cohort_index,
                    windows,
                    seen,
                    reach,
                    exemptions,
                    self.late,
                    blend,
                )
        return ScoredWindows(baseline, self.summary, self.means, self.fleet, quality, step, told)


def _means(model: Model, baseline: Baseline, state: MonitorState, summary: Summary) -> Floats:
    """Faults do not hold these back, so that no fault hides a crossed boundary."""
    sizes = np.zeros((*summary.totals.shape, 1))
    numeric = baseline.basis.numeric
    sizes[:, :, numeric, 0] = summary.counts[:, :, numeric].sum(axis=-1)
    totals = summary.totals[..., None].copy()
    state.means.merge([sizes, totals], model.min_rows)
    return ratio(totals, sizes, np.nan)[..., 0]
