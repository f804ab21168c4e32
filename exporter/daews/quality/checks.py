"""The data-quality checks. Each check counts failures out of a total."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from daews.arrays import Bools, Floats, Ints
from daews.quality import tuning
from daews.windows.grid import Windows
from daews.windows.summaries.summary import RowCount, Summary, ValueCount

Cause = Literal["ingestion", "schema", "data_quality"]


@dataclass(frozen=True)
class QualityCheck:
    """One test of data quality. The floors in the tables below were set by judgement."""

    name: str
    cause: Cause
    wording: str  # follows a percentage in a message
    floor: float = 0.05  # the smallest rise in the share of failures that is a breach
    fewest: int = 3  # the fewest failures that are a breach
    distorts: bool = True  # whether the failures can look like drift


# The order matters for the diagnosis: of several faults, the first explains the rest.
ROW_CHECKS = (
    QualityCheck("freshness", "ingestion", "no rows arrive"),
    QualityCheck("volume", "ingestion", "of the expected rows did not arrive", floor=0.2),
    QualityCheck(
        "surge", "ingestion", "of the rows are above the expected volume", floor=0.6, distorts=False
    ),
    QualityCheck("silent_devices", "ingestion", "of the devices that report regularly are silent", fewest=1),
    QualityCheck("lateness", "ingestion", "of the rows came too late to be scored"),
    QualityCheck("clock", "ingestion", "of the rows are dated in the future"),
    QualityCheck("duplicates", "ingestion", "of the rows are duplicates", distorts=False),
    QualityCheck("reordering", "ingestion", "of the rows are out of order", floor=0.3, distorts=False),
)
VALUE_CHECKS = (
    QualityCheck("schema", "schema", "of the rows came without the column"),
    QualityCheck("type", "schema", "of the values have the wrong type", floor=0.02),
    QualityCheck("range", "schema", "of the values are out of range", floor=0.02),
    QualityCheck("unseen", "schema", "of the values are new categories that have replaced known ones"),
    QualityCheck("missing", "data_quality", "of the values are missing"),
    QualityCheck("flat_line", "data_quality", "of the values repeat the one before", floor=0.2),
    QualityCheck("slew", "data_quality", "of the values change faster than max_slew", floor=0.02),
)
FRESHNESS, VOLUME, SURGE = range(3)
_OF_WHOLE_WINDOWS = ("freshness", "volume", "surge", "silent_devices")


@dataclass(frozen=True)
class Checklist:
    """A model's checks in the order of the arrays: those of rows, and then each column's checks of values."""

    columns: tuple[str, ...]

    @cached_property
    def checks(self) -> tuple[QualityCheck, ...]:
        return ROW_CHECKS + VALUE_CHECKS * len(self.columns)

    @cached_property
    def column_of(self) -> Ints:
        """The column of each check; -1 for those of rows."""
        of_values = np.repeat(np.arange(len(self.columns)), len(VALUE_CHECKS))
        return np.append(np.full(len(ROW_CHECKS), -1), of_values)

    @cached_property
    def floors(self) -> Floats:
        return np.array([check.floor for check in self.checks], np.float32)

    @cached_property
    def fewest(self) -> Floats:
        return np.array([check.fewest for check in self.checks], np.float32)

    @cached_property
    def distorting(self) -> Bools:
        return np.array([check.distorts for check in self.checks])

    @cached_property
    def accumulating(self) -> Bools:
        """The checks whose failures are rows that arrived, and so add up from one window to the next."""
        return np.array([check.name not in _OF_WHOLE_WINDOWS for check in self.checks])

    @cached_property
    def _names(self) -> NDArray[np.str_]:
        return np.array([check.name for check in self.checks])

    def named(self, name: str) -> Bools:
        """Returns a mask of the checks with this name. A check of values has one entry for each column."""
        named: Bools = self._names == name
        return named

    def label(self, check: int) -> str:
        """Names a check and its column for a person."""
        column = self.feature(check)
        return f"`{self.checks[check].name}`" + (f" in {column}" if column else "")

    def feature(self, check: int) -> str | None:
        """Returns the column that a check looks at, or None for a check of rows."""
        column = int(self.column_of[check])
        return self.columns[column] if column >= 0 else None


@dataclass(frozen=True)
class FailureCounts:
    """Arrays are [window, cohort, check]. A total of 0 says that the check had nothing to test."""

    failed: Floats
    total: Floats


def count_failures(
    summary: Summary, windows: Windows, expected_rows: Floats, silent_devices: Floats, regular_devices: Floats
) -> FailureCounts:
    """Counts every check's failures. Freshness only counts empty windows here; the volume model judges it."""
    of_rows = _count_row_failures(summary, windows, expected_rows, silent_devices, regular_devices)
    of_values = _count_value_failures(summary)

    def in_checklist_order(part: int) -> Floats:
        by_row = np.stack([of_rows[check.name][part] for check in ROW_CHECKS], axis=-1)
        by_value = np.stack([of_values[check.name][part] for check in VALUE_CHECKS], axis=-1)
        by_value = by_value.reshape(*summary.rows.shape, -1)
        return np.concatenate([by_row, by_value], axis=-1, dtype=np.float32)

    return FailureCounts(failed=in_checklist_order(0), total=in_checklist_order(1))


def _count_row_failures(
    summary: Summary, windows: Windows, expected_rows: Floats, silent_devices: Floats, regular_devices: Floats
) -> dict[str, tuple[Floats | Bools, Floats | Bools]]:
    """Returns the failures and the total of each check of rows, as [window, cohort]."""
    rows = summary.rows
    duplicates = summary.row_tallies[..., RowCount.DUPLICATE]
    # Rows that were too late or too early for any window are counted only for `all`.
    too_late, future = np.zeros((2, *rows.shape))
    too_late[:, 0] = windows.late
    future[:, 0] = windows.future
    comparable = (rows > 0) & (expected_rows > 0)
    return {
        "freshness": ((rows == 0) & (expected_rows > 0), expected_rows > 0),
        "volume": (np.maximum(expected_rows - rows, 0) * comparable, expected_rows * comparable),
        "surge": (np.maximum(rows - expected_rows, 0) * comparable, rows * comparable),
        "silent_devices": (silent_devices, regular_devices),
        "lateness": (too_late, rows + too_late),
        "clock": (future, rows + future),
        "duplicates": (duplicates, rows + duplicates),
        "reordering": (summary.row_tallies[..., RowCount.REORDERED], rows),
    }


def _count_value_failures(summary: Summary) -> dict[str, tuple[Floats, Floats]]:
    """Returns the failures and the total of each check of values, as [window, cohort, column]."""
    counted = dict(zip(ValueCount, np.moveaxis(summary.value_tallies, -1, 0), strict=True))
    rows = np.broadcast_to(summary.rows[..., None], summary.totals.shape)
    usable = summary.counts[:, :, : rows.shape[-1]].sum(axis=-1)
    # A whole cohort that is stuck on one value shows at once, even if no device reports twice.
    constant = (summary.low == summary.high) & (usable >= tuning.MIN_CONSTANT_VALUES)
    stuck = constant & (counted[ValueCount.RESTING] == 0)
    return {
        "schema": (counted[ValueCount.ABSENT], rows),
        "type": (counted[ValueCount.TYPE], rows),
        "range": (counted[ValueCount.RANGE], rows),
        "unseen": (counted[ValueCount.UNSEEN], usable),
        "missing": (counted[ValueCount.MISSING], rows),
        "flat_line": (
            np.where(stuck, usable, counted[ValueCount.FLAT]),
            np.where(stuck, usable, counted[ValueCount.STEPS]),
        ),
        "slew": (counted[ValueCount.STEEP], counted[ValueCount.STEPS]),
    }
