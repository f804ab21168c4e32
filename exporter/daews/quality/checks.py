"""The data-quality checks. Each is a count of failures out of a total."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from daews.arrays import Bools, Floats, Ints
from daews.windows.grid import Windows
from daews.windows.summaries.summary import RowCount, Summary, ValueCount

Cause = Literal["ingestion", "schema", "data_quality"]


@dataclass(frozen=True)
class QualityCheck:
    name: str
    cause: Cause
    wording: str  # follows a percentage
    floor: float = 0.05  # the smallest rise in the share that counts
    fewest: int = 3  # and the fewest failures
    distorts: bool = True  # whether the failures can pass for drift


# In the order of the diagnostic hierarchy: of several faults, the first explains the rest.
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
    QualityCheck("unseen", "schema", "of the values are categories that the reference lacks", distorts=False),
    QualityCheck("missing", "data_quality", "of the values are missing"),
    QualityCheck("flat_line", "data_quality", "of the values repeat the one before", floor=0.2),
    QualityCheck("slew", "data_quality", "of the values change faster than max_slew", floor=0.02),
)
FRESHNESS, VOLUME, SURGE = range(3)


@dataclass(frozen=True)
class Checklist:
    """The last axis of quality arrays: the checks of rows, then each column's checks of values."""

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

    def named(self, name: str) -> Bools:
        return np.array([check.name == name for check in self.checks])

    def feature(self, check: int) -> str | None:
        return self.columns[self.column_of[check]] if self.column_of[check] >= 0 else None


@dataclass(frozen=True)
class FailureCounts:
    """Shaped [window, cohort, check]. A check with a total of 0 could not look."""

    failed: Floats
    total: Floats


def tally(
    summary: Summary, windows: Windows, expected_rows: Floats, silent: Floats, regular: Floats
) -> FailureCounts:
    """Freshness only counts empty windows here: a verdict on it needs the windows before."""
    rows = summary.rows
    repeated = summary.row_tallies[..., RowCount.DUPLICATE]
    late, future = np.zeros((2, *rows.shape))
    late[:, 0], future[:, 0] = windows.late, windows.future
    judged = (rows > 0) & (expected_rows > 0)
    of_rows = [
        ((rows == 0) & (expected_rows > 0), expected_rows > 0),
        (np.maximum(expected_rows - rows, 0) * judged, expected_rows * judged),
        (np.maximum(rows - expected_rows, 0) * judged, rows * judged),
        (silent, regular),
        (late, rows + late),
        (future, rows + future),
        (repeated, rows + repeated),
        (summary.row_tallies[..., RowCount.REORDERED], rows),
    ]
    counted = dict(zip(ValueCount, np.moveaxis(summary.value_tallies, -1, 0), strict=True))
    each = np.broadcast_to(rows[..., None], summary.totals.shape)
    usable = summary.counts[:, :, : each.shape[-1]].sum(axis=-1)
    # A whole cohort stuck on one value shows at once, even if no device reports twice.
    constant = (summary.low == summary.high) & (usable >= 5) & (counted[ValueCount.RESTING] == 0)
    of_values = [
        (counted[ValueCount.ABSENT], each),
        (counted[ValueCount.TYPE], each),
        (counted[ValueCount.RANGE], each),
        (counted[ValueCount.UNSEEN], usable),
        (counted[ValueCount.MISSING], each),
        (
            np.where(constant, usable, counted[ValueCount.FLAT]),
            np.where(constant, usable, counted[ValueCount.STEPS]),
        ),
        (counted[ValueCount.STEEP], counted[ValueCount.STEPS]),
    ]
    failed, total = (
        np.concatenate(
            [np.stack(by_row, axis=-1), np.stack(by_value, axis=-1).reshape(*rows.shape, -1)],
            axis=-1,
            dtype=np.float32,
        )
        for by_row, by_value in zip(zip(*of_rows, strict=True), zip(*of_values, strict=True), strict=True)
    )
    return FailureCounts(failed, total)
