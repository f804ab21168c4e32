"""Counts and lists the devices that are silent or drifting."""

from dataclasses import dataclass, fields

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, any_along, pick
from daews.checkpoint.component import DEVICE
from daews.config.schema import Model
from daews.levels.false_discoveries import benjamini_hochberg
from daews.quality import tuning
from daews.quality.devices import DeviceState
from daews.windows.grid import Windows
from daews.windows.late_rows import LateRows
from daews.windows.summaries.basis import Basis
from daews.windows.summaries.device_observations import DeviceObservations
from daews.windows.summaries.summarise import SummariserState

_MICROS_PER_SECOND = 1e6


@dataclass(frozen=True)
class DeviceCounts:
    """Counts of devices, as [window, cohort]."""

    tracked: Floats
    silent: Floats
    regular: Floats  # report at a steady cadence
    silent_regular: Floats  # are both silent and regular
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
    """Passes the windows to the state of the devices, and counts the devices after each.

    Unless `every_window`, drifting devices are counted only in the last window, which a scrape shows.
    """
    cohorts = len(summariser.cohort_index)
    counts = DeviceCounts(*np.zeros((len(fields(DeviceCounts)), len(windows), cohorts)))
    fleet.grow(DEVICE, len(summariser.devices.names))
    if not model.device:
        return counts
    bounds = np.searchsorted(seen.windows, np.arange(len(windows) + 1))
    late = late[late.devices >= 0] if late else LateRows.empty()
    max_age = model.lateness_limit + 2 * model.window.micros if model.window.micros else 0
    for window, end in enumerate(windows.ends.tolist()):
        fleet.observe(
            seen[bounds[window] : bounds[window + 1]], end, late.within(window, window + 1), max_age
        )
        silent = fleet.overdue(end) > 1
        regular = fleet.regular(end)
        counts.tracked[window] = fleet.count_by_cohort(fleet.tracked(end), cohorts)
        counts.silent[window] = fleet.count_by_cohort(silent, cohorts)
        counts.regular[window] = fleet.count_by_cohort(regular, cohorts)
        counts.silent_regular[window] = fleet.count_by_cohort(silent & regular, cohorts)
        if every_window or window == len(windows) - 1:
            _, drifting = _test_drift(fleet, end)
            counts.drifting[window] = fleet.count_by_cohort(any_along(drifting, 0), cohorts)
    return counts


def _test_drift(fleet: DeviceState, end: int) -> tuple[Floats, Bools]:
    """Returns the p-values and which trends count as drift, both as [numeric column, device]."""
    p_values, tested = fleet.p_values(end)
    significant = benjamini_hochberg(p_values, tested, tuning.DEVICE_FALSE_DISCOVERY_RATE)
    return p_values, significant & (np.abs(fleet.trend) >= tuning.MIN_DEVICE_EFFECT)


def device_table(fleet: DeviceState, summariser: SummariserState, basis: Basis, end: int) -> pl.DataFrame:
    """Returns a row for each tracked device. The drifting devices come first, and then the silent ones."""
    p_values, drifting = _test_drift(fleet, end)
    # A row of no evidence stands in where the model has no numeric column.
    p_values = np.vstack([p_values, np.ones(len(fleet.newest))])
    trend = np.vstack([fleet.trend, np.zeros(len(fleet.newest))])
    # Among columns without evidence, the largest trend breaks the tie.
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
            "lateness_seconds": fleet.lateness / _MICROS_PER_SECOND,
            "cadence_seconds": fleet.mean_gap / _MICROS_PER_SECOND,
            "last_row_timestamp_seconds": fleet.newest / _MICROS_PER_SECOND,
        }
    ).filter(fleet.tracked(end))
    evidence = pl.when("drifting").then("p_value").otherwise(1 - pl.col("overdue") * pl.col("silent"))
    return table.sort("drifting", evidence, "p_value", "device", descending=[True, False, False, False])
