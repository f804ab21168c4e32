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
from daews.monitor.outputs.gauges import Evaluated
from daews.monitor.state import State
from daews.quality.device_status import FleetWatch, watch_fleet
from daews.quality.fault_reach import NO_FAULT
from daews.quality.stage import QualityStage
from daews.releases.stage import ReleaseStage, Served
from daews.windows.cohorts import Roster
from daews.windows.grid import Windows
from daews.windows.late_rows import Stragglers
from daews.windows.lateness import Lateness
from daews.windows.pauses import Excused
from daews.windows.summaries.summarise import Closed
from daews.windows.summaries.summary import Summary

span = trace.get_tracer("daews").start_as_current_span  # does nothing until an SDK is set up


@dataclass(frozen=True)
class Arrived:
    model: Model
    baseline: Baseline
    roster: Roster
    windows: Windows
    summary: Summary
    whole: Bools
    fleet: FleetWatch
    late: Lateness
    means: Floats
    served: Served | None

    @classmethod
    def take(
        cls,
        model: Model,
        baseline: Baseline,
        state: State,
        windows: Windows,
        closed: Closed,
        whole: Bools,
        excused: Excused,
        stragglers: Stragglers,
    ) -> Self:
        """Does what is done once for each window, paused or not."""
        roster, summary, seen = state.register.roster, closed.summary, closed.sightings
        if excused.quality.any():
            seen = replace(seen, sizes=seen.sizes * ~excused.quality[seen.windows, seen.cohorts[0]])
            state.fleet.excuse(excused.quality[0], int(windows.starts[0]), int(windows.ends[0]))
        every_window = catalog.DRIFTING_DEVICES.name in map(quantity, model.boundaries)
        with span("daews.fleet"):
            fleet = watch_fleet(
                model, state.fleet, seen, windows, state.register, every_window=every_window, late=stragglers
            )
        late = state.habits.follow(model, windows, summary.rows, stragglers)
        means = _means(model, baseline, state, summary)
        releases = state.releases
        served = releases.take(model, baseline, roster, windows, closed, state.windows) if releases else None
        return cls(model, baseline, roster, windows, summary, whole, fleet, late, means, served)

    def evaluate(
        self,
        checks: QualityStage,
        stage: DriftStage | None,
        releases: ReleaseStage | None,
        excused: Excused,
        *,
        despite_faults: bool = False,
    ) -> Evaluated:
        model, baseline, roster, windows = self.model, self.baseline, self.roster, self.windows
        with span("daews.quality"):
            quality = checks.run(
                model, baseline, roster, windows, self.summary, self.fleet, self.whole, excused, self.late
            )
        step = told = None
        if stage and baseline.drift:
            with span("daews.drift"):
                reach = np.where(despite_faults, NO_FAULT, quality.reach)
                if releases and self.served:
                    told = releases.translate(model, baseline, roster, self.served, reach, excused)
                seen, blend = (told.summary, told.blend) if told else (self.summary, None)
                step = stage.run(
                    model, baseline, baseline.drift, roster, windows, seen, reach, excused, self.late, blend
                )
        return Evaluated(baseline, self.summary, self.means, self.fleet, quality, step, told)


def _means(model: Model, baseline: Baseline, state: State, summary: Summary) -> Floats:
    """Faults do not hold these back, so that no fault hides a crossed boundary."""
    sizes = np.zeros((*summary.totals.shape, 1))
    numeric = baseline.basis.numeric
    sizes[:, :, numeric, 0] = summary.counts[:, :, numeric].sum(axis=-1)
    totals = summary.totals[..., None].copy()
    state.means.merge([sizes, totals], model.min_rows)
    return ratio(totals, sizes, np.nan)[..., 0]
