"""The device grain: which devices are silent or drifting."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, any_along, pick
from daews.checkpoint.component import DEVICE
from daews.config.schema import Model
from daews.levels.false_discoveries import benjamini_hochberg
from daews.quality.devices import DeviceState
from daews.windows.grid import Windows
from daews.windows.late_rows import LateRows
from daews.windows.summaries.basis import Basis
from daews.windows.summaries.device_observations import DeviceObservations
from daews.windows.summaries.summarise import SummariserState

_FALSE_DISCOVERIES = 0.01
_SMALLEST_EFFECT = 0.1


@dataclass(frozen=True)
class DeviceCounts:
    """Counts of devices, as [window, cohort]."""

    tracked: Floats
    silent: Floats
    regular: Floats
    silent_regular: Floats
    drifting: Floats


def count_devices(
    model: Model,
    fleet: DeviceState,
    seen: DeviceObservations,
    windows: Windows,
    summariser: SummariserState,
    *,
    every_window: bool,
    late: LateRows | None = None,
) -> DeviceCounts:
    """Unless `every_window`, the drifting are only counted in the last, which is all that a scrape shows."""
    cohorts = len(summariser.cohort_index)
    counts = np.zeros((5, len(windows), cohorts))
    fleet.grow(DEVICE, len(summariser.devices.names))
    bounds = np.searchsorted(seen.windows, np.arange(len(windows) + 1))
    late = late[late.devices >= 0] if late else LateRows.empty()
    reach = model.window.micros and model.lateness_limit + 2 * model.window.micros
    for window, end in enumerate(windows.ends.tolist() if model.device else []):
        fleet.observe(seen[bounds[window] : bounds[window + 1]], end, late.within(window, window + 1), reach)
        silent, regular = fleet.overdue(end) > 1, fleet.regular(end)
        chosen = [fleet.tracked(end), silent, regular, silent & regular]
        if every_window or window == len(windows) - 1:
            chosen.append(any_along(_drifting(fleet, end)[1], 0))
        counts[: len(chosen), window] = [fleet.by_cohort(each, cohorts) for each in chosen]
    return DeviceCounts(*counts)


def _drifting(fleet: DeviceState, end: int) -> tuple[Floats, Bools]:
    p_values, tested = fleet.p_values(end)
    return p_values, benjamini_hochberg(p_values, tested, _FALSE_DISCOVERIES) & (
        np.abs(fleet.trend) >= _SMALLEST_EFFECT
    )


def device_table(fleet: DeviceState, summariser: SummariserState, basis: Basis, end: int) -> pl.DataFrame:
    """A row per tracked device: the drifting first, then the silent."""
    p_values, drifting = _drifting(fleet, end)
    # A row of no evidence stands in where the model has no numeric column.
    p_values, trend = (
        np.vstack([p_values, np.ones(len(fleet.newest))]),
        np.vstack([fleet.trend, np.zeros(len(fleet.newest))]),
    )
    worst = np.argmin(p_values - 1e-9 * np.abs(trend) * (p_values == 1), axis=0)
    overdue = fleet.overdue(end)
    features = pl.Series([*(basis.names[column] for column in basis.numeric), None], dtype=pl.String)
    cohorts = pl.Series(summariser.cohort_index.names)
    table = pl.DataFrame(
        {
            "device": summariser.devices.names.head(len(worst)),
            "cohort": cohorts.gather(fleet.cohorts[0]),
            "drifting": drifting.any(axis=0),
            "feature": features.gather(worst),
            "effect": pick(trend, worst, 0),
            "p_value": pick(p_values, worst, 0),
            "silent": overdue > 1,
            "overdue": overdue,
            "lateness_seconds": fleet.lateness / 1e6,
            "cadence_seconds": fleet.mean_gap / 1e6,
            "last_row_timestamp_seconds": fleet.newest / 1e6,
        }
    ).filter(fleet.tracked(end))
    evidence = pl.when("drifting").then("p_value").otherwise(1 - pl.col("overdue") * pl.col("silent"))
    return table.sort("drifting", evidence, "p_value", "device", descending=[True, False, False, False])
