"""The data-quality checks. Each is a count of failures out of a total."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from daews.arrays import Bools, Floats, Ints
from daews.windows.grid import Windows
from daews.windows.summaries.summary import RowTally, Summary, ValueTally

Cause = Literal["ingestion", "schema", "data_quality"]


@dataclass(frozen=True)
class Check:
    name: str
    cause: Cause
    wording: str  # follows a percentage
    floor: float = 0.05  # the smallest rise in the share that counts
    fewest: int = 3  # and the fewest failures
    distorts: bool = True  # whether the failures can pass for drift


# In the order of the diagnostic hierarchy: of several faults, the first explains the rest.
ROW_CHECKS = (
    Check("freshness", "ingestion", "no rows arrive"),
    Check("volume", "ingestion", "of the expected rows did not arrive", floor=0.2),
    Check("surge", "ingestion", "of the rows are above the expected volume", floor=0.6, distorts=False),
    Check("silent_devices", "ingestion", "of the devices that report regularly are silent", fewest=1),
    Check("lateness", "ingestion", "of the rows came too late to be scored"),
    Check("clock", "ingestion", "of the rows are dated in the future"),
    Check("duplicates", "ingestion", "of the rows are duplicates", distorts=False),
    Check("reordering", "ingestion", "of the rows are out of order", floor=0.3, distorts=False),
)
VALUE_CHECKS = (
    Check("schema", "schema", "of the rows came without the column"),
    Check("type", "schema", "of the values have the wrong type", floor=0.02),
    Check("range", "schema", "of the values are out of range", floor=0.02),
    Check("unseen", "schema", "of the values are categories that the reference lacks", distorts=False),
    Check("missing", "data_quality", "of the values are missing"),
    Check("flat_line", "data_quality", "of the values repeat the one before", floor=0.2),
    Check("slew", "data_quality", "of the values change faster than max_slew", floor=0.02),
)
FRESHNESS, VOLUME, SURGE = range(3)


@dataclass(frozen=True)
class Checklist:
    """The last axis of quality arrays: the checks of rows, then each column's checks of values."""

    columns: tuple[str, ...]

    @cached_property
    def checks(self) -> tuple[Check, ...]:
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
class Tally:
    """Shaped [window, cohort, check]. A check with a total of 0 could not look."""

    failed: Floats
    total: Floats


def tally(
    summary: Summary, windows: Windows, expected_rows: Floats, silent: Floats, regular: Floats
) -> Tally:
    """Freshness only counts empty windows here: a verdict on it needs the windows before."""
    rows = summary.rows
    repeated = summary.row_tallies[..., RowTally.DUPLICATE]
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
        (summary.row_tallies[..., RowTally.REORDERED], rows),
    ]
    counted = dict(zip(ValueTally, np.moveaxis(summary.value_tallies, -1, 0), strict=True))
    each = np.broadcast_to(rows[..., None], summary.totals.shape)
    usable = summary.counts[:, :, : each.shape[-1]].sum(axis=-1)
    # A whole cohort stuck on one value shows at once, even if no device reports twice.
    constant = (summary.low == summary.high) & (usable >= 5) & (counted[ValueTally.RESTING] == 0)
    of_values = [
        (counted[ValueTally.ABSENT], each),
        (counted[ValueTally.TYPE], each),
        (counted[ValueTally.RANGE], each),
        (counted[ValueTally.UNSEEN], usable),
        (counted[ValueTally.MISSING], each),
        (
            np.where(constant, usable, counted[ValueTally.FLAT]),
            np.where(constant, usable, counted[ValueTally.STEPS]),
        ),
        (counted[ValueTally.STEEP], counted[ValueTally.STEPS]),
    ]
    failed, total = (
        np.concatenate(
            [np.stack(by_row, axis=-1), np.stack(by_value, axis=-1).reshape(*rows.shape, -1)],
            axis=-1,
            dtype=np.float32,
        )
        for by_row, by_value in zip(zip(*of_rows, strict=True), zip(*of_values, strict=True), strict=True)
    )
    return Tally(failed, total)
