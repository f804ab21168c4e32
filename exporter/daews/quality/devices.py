"""Compares each device with its own past: how often it reports, and how far it is from the fleet."""

from dataclasses import dataclass, field
from typing import Annotated, Self

import numpy as np
import scipy

from daews.arrays import Bools, Floats, Ints, quantile_where, ratio
from daews.checkpoint.component import (
    COHORT,
    DEVICE,
    NUMERIC_COLUMN,
    OTHER,
    SPLIT,
    Axes,
    Component,
    Remapping,
    renumbering,
)
from daews.quality import tuning
from daews.quality.records import DeviceStateRecord, FleetMovesRecord
from daews.windows.late_rows import LateRows
from daews.windows.summaries.device_observations import DeviceObservations

_KEPT_MOVES = 3000  # windows
# Four in five standard normal scores are smaller than this in size.
_BULK_SHARE, _BULK_SCORE = 0.8, 1.28


@dataclass
class FleetMoves(Component, record=FleetMovesRecord):
    """How the whole fleet moved in recent windows. Late rows are compared with the move of their time."""

    ends: Annotated[Ints, Axes(OTHER)] = field(default_factory=lambda: np.zeros(0, np.int64))
    sizes: Annotated[Floats, Axes(OTHER, NUMERIC_COLUMN)] = field(
        default_factory=lambda: np.zeros((0, 0), np.float32)
    )

    def remap(self, remapping: Remapping) -> None:
        """A new column has no past moves, so the record starts again."""
        columns = remapping.get(NUMERIC_COLUMN)
        if columns is not None and (not len(columns) or (columns < 0).any()):
            self.ends, self.sizes = self.ends[:0], self.sizes[:0]
        super().remap(remapping)

    def add(self, end: int, move: Floats, max_age: int) -> None:
        """Adds one window's move, and drops those that no late row can need any more."""
        if self.sizes.shape[1] != len(move) or (len(self.ends) and end <= self.ends[-1]):
            self.ends, self.sizes = self.ends[:0], np.zeros((0, len(move)), np.float32)
        first = max(int(self.ends.searchsorted(end - max_age)), len(self.ends) - _KEPT_MOVES)
        self.ends = np.append(self.ends[first:], end)
        self.sizes = np.vstack([self.sizes[first:], move])

    def at(self, ends: Ints) -> Floats:
        """Returns the moves as [numeric column, window]. An unknown window gets the next known move."""
        return self.sizes.take(self.ends.searchsorted(ends), axis=0, mode="clip").T


@dataclass
class DeviceState(Component, record=DeviceStateRecord):
    """The cadence and the values of every device. Times are in microseconds, and values are normal scores."""

    newest: Annotated[Ints, Axes(DEVICE)]  # the time of the last row
    # The end of the last window with a row. It is 0 for a device that is not expected to send.
    seen_until: Annotated[Ints, Axes(DEVICE)]
    reports: Annotated[Floats, Axes(DEVICE)]  # the number of gaps that have been measured
    mean_gap: Annotated[Floats, Axes(DEVICE)]
    longest_gap: Annotated[Floats, Axes(DEVICE)]  # it fades with each report
    cohorts: Annotated[Ints, Axes(SPLIT, DEVICE)]  # of the last row
    # The device's first windows give its baseline: their number, their mean, and their squared deviations.
    windows: Annotated[Floats, Axes(NUMERIC_COLUMN, DEVICE)]
    mean: Annotated[Floats, Axes(NUMERIC_COLUMN, DEVICE)]
    squares: Annotated[Floats, Axes(NUMERIC_COLUMN, DEVICE)]
    # The recent deviation from that mean, without the fleet's movement and with it.
    trend: Annotated[Floats, Axes(NUMERIC_COLUMN, DEVICE)]
    own_trend: Annotated[Floats, Axes(NUMERIC_COLUMN, DEVICE)]
    lateness: Annotated[Floats, Axes(DEVICE)]  # how old the device's oldest rows have lately been
    past: FleetMoves = field(default_factory=FleetMoves)

    @classmethod
    def empty(cls, splits: int, columns: int) -> Self:
        by_column = np.zeros((columns, 0), np.float32)
        return cls(
            newest=np.zeros(0, np.int64),
            seen_until=np.zeros(0, np.int64),
            reports=np.zeros(0),
            mean_gap=np.zeros(0),
            longest_gap=np.zeros(0),
            cohorts=np.zeros((splits, 0), np.int64),
            windows=by_column,
            mean=by_column,
            squares=by_column,
            trend=by_column,
            own_trend=by_column,
            lateness=np.zeros(0),
        )

    def reset(self, cohorts: Bools) -> None:
        """The devices of these cohorts keep their past, and belong only to `all` until they report again."""
        super().reset(cohorts)
        self.cohorts = np.where(cohorts[self.cohorts], 0, self.cohorts)

    def remap(self, remapping: Remapping) -> None:
        """Cohorts are values here and not an axis. A device whose cohort is gone belongs only to `all`."""
        super().remap(remapping)
        if COHORT in remapping:
            kept = renumbering(remapping[COHORT])
            old_cohorts = range(int(self.cohorts.max(initial=0)) + 1)
            self.cohorts = np.array([kept.get(cohort, 0) for cohort in old_cohorts])[self.cohorts]

    def end_reference(self) -> None:
        """Live rows do not continue the reference's, so only a device that is seen live can fall silent."""
        self.seen_until[:] = 0
        self.trend[:] = 0
        self.own_trend[:] = 0

    def expected_devices(self) -> Ints:
        """Returns the positions of the devices that have sent live rows, and whose cohort has not retired."""
        return np.flatnonzero(self.seen_until > 0)

    def stop_expecting(self, cohorts: Bools) -> None:
        """The devices of these cohorts no longer count as silent."""
        self.seen_until[cohorts[self.cohorts].any(axis=0)] = 0

    def take_cadence(self, old: Self, positions: Ints, window_micros: int) -> None:
        """Takes over when each device of `old` reports, and its cohorts. `positions` are theirs here."""
        self.newest[positions] = old.newest
        self.seen_until[positions] = old.seen_until
        self.reports[positions] = old.reports
        self.lateness[positions] = old.lateness
        self.cohorts[:, positions] = old.cohorts
        # Gaps are measured in whole windows, and the windows may have become longer.
        self.mean_gap[positions] = np.maximum(old.mean_gap, window_micros * (old.mean_gap > 0))
        self.longest_gap[positions] = np.maximum(old.longest_gap, window_micros * (old.longest_gap > 0))

    def observe(self, seen: DeviceObservations, end: int, late: LateRows, max_age: int) -> None:
        """Takes in the window that ends at `end`. Its late rows can be up to `max_age` older than that."""
        self._observe_cadence(seen, end, late)
        self._observe_values(seen, end, late, max_age)

    def _observe_cadence(self, seen: DeviceObservations, end: int, late: LateRows) -> None:
        devices = seen.devices
        self.lateness[devices] *= tuning.LATENESS_FADING
        np.maximum.at(self.lateness, late.devices, end - late.starts)

        # The gap is 0 at a first report and in a pause. Such a gap is not learned from.
        gap = (end - self.seen_until[devices]) * (self.seen_until[devices] > 0)
        # An outage that was reported must not become the device's cadence in one step.
        capped = np.minimum(gap, tuning.SILENT_GAPS * self.longest_gap[devices])
        gap = np.where(self.reports[devices] >= tuning.MIN_DEVICE_WINDOWS, capped, gap)
        measured = gap > 0
        self.reports[devices] += measured
        memory = self.reports[devices].clip(1, tuning.MEAN_GAP_MEMORY)
        self.mean_gap[devices] += measured * (gap - self.mean_gap[devices]) / memory
        fading = np.where(measured, tuning.LONGEST_GAP_FADING, 1)
        self.longest_gap[devices] = np.maximum(gap, fading * self.longest_gap[devices])

        self.newest[devices] = seen.newest
        self.seen_until[devices] = end
        self.cohorts[:, devices] = seen.cohorts

    def _observe_values(self, seen: DeviceObservations, end: int, late: LateRows, max_age: int) -> None:
        devices = seen.devices
        present = seen.sizes > 0
        windows, mean = self.windows[:, devices], self.mean[:, devices]
        deviation = (seen.totals / np.maximum(seen.sizes, 1) - mean) * present
        # What moves the whole fleet is drift of its cohorts, and not of any device.
        relative = deviation
        if len(devices) >= tuning.MIN_FLEET_DEVICES:
            fleet_move = self._fleet_move(seen, deviation, present & (windows > 0), end, late, max_age)
            relative = (deviation - fleet_move) * present

        gain = (1 - tuning.DEVICE_TREND_MEMORY) * (present & (windows >= 2))
        self.trend[:, devices] += gain * (relative - self.trend[:, devices])
        self.own_trend[:, devices] += gain * (deviation - self.own_trend[:, devices])

        # This is Welford's update of a mean and a sum of squares.
        learning = present & (windows < tuning.DEVICE_BASELINE_WINDOWS)
        step = relative * learning / (windows + 1)
        self.windows[:, devices] = windows + learning
        self.mean[:, devices] = mean + step
        self.squares[:, devices] += relative * (relative - step) * learning

    def _fleet_move(
        self,
        seen: DeviceObservations,
        deviation: Floats,
        known: Bools,
        end: int,
        late: LateRows,
        max_age: int,
    ) -> Floats:
        """Returns the fleet's median deviation at the time of each device's rows."""
        senders = seen.devices.searchsorted(late.devices)
        late_rows = np.bincount(senders, late.rows, len(seen.devices))
        rows = np.maximum(seen.sizes.max(axis=0, initial=1), late_rows)
        punctual = known & (late_rows <= rows / 2)
        separate_late = len(late) > 0 and punctual.sum(axis=1).max(initial=0) >= tuning.MIN_FLEET_DEVICES
        move = quantile_where(deviation, punctual if separate_late else known, 0.5, axis=1)
        if max_age:
            self.past.add(end, move[:, 0], max_age)
        if not separate_late:
            return move
        moves = np.repeat(move, len(late_rows), axis=1)
        corrections = (self.past.at(late.ends) - move) * late.rows / rows[senders]
        np.add.at(moves.T, senders, corrections.T)
        return moves

    def discount_silence(self, cohorts: Bools, start: int, end: int) -> None:
        """The time from `start` to `end` is not counted as silence of these cohorts' devices."""
        paused = cohorts[self.cohorts].all(axis=0) & (self.seen_until > 0)
        silence_in_span = np.maximum(end - np.maximum(start, self.seen_until), 0)
        self.seen_until = self.seen_until + paused * silence_in_span

    def tracked(self, end: int) -> Bools:
        """Returns the devices that are expected to send, and have not been silent for very long."""
        limit = np.maximum(tuning.DEVICE_RETIREMENT, tuning.DEVICE_RETIREMENT_GAPS * self.longest_gap)
        return (self.seen_until > 0) & (end - self.seen_until <= limit)

    def gone(self, end: int) -> Bools:
        """Returns the devices that count towards no check, and have sent no row for a long time."""
        return ~self.tracked(end) & (end - self.newest > tuning.DEVICE_RETIREMENT)

    def overdue(self, end: int) -> Floats:
        """Returns each device's silence as a multiple of its limit, or 0 if its cadence is unknown."""
        limit = np.maximum(tuning.SILENT_GAPS * self.longest_gap, tuning.SILENT_LATENESSES * self.lateness)
        return ratio((end - self.seen_until) * self._cadence_is_known(end), limit)

    def regular(self, end: int) -> Bools:
        """Returns the devices whose silence means something, as no recent gap was far above their mean."""
        steady = self.longest_gap <= tuning.REGULAR_GAP_RATIO * np.maximum(self.mean_gap, self.lateness)
        return self._cadence_is_known(end) & steady

    def _cadence_is_known(self, end: int) -> Bools:
        return self.tracked(end) & (self.reports >= tuning.MIN_DEVICE_WINDOWS)

    def count_by_cohort(self, devices: Bools, cohorts: int) -> Floats:
        counts = np.bincount(self.cohorts[:, devices].ravel(), minlength=cohorts).astype(float)
        counts[0] = np.count_nonzero(devices)
        return counts

    def p_values(self, end: int) -> tuple[Floats, Bools]:
        """Returns the p-value of each trend, as [numeric column, device], and which trends were tested."""
        tested = (self.windows >= tuning.MIN_DEVICE_WINDOWS) & self.tracked(end)
        p_values = np.ones(tested.shape)
        if not tested.any():
            return p_values, tested
        own_freedom = np.maximum(self.windows - 1, 0) * tested
        fleet_variance = ratio((self.squares * tested).sum(axis=1), own_freedom.sum(axis=1))[:, None]
        freedom = own_freedom + tuning.BORROWED_FREEDOM
        variance = (self.squares + tuning.BORROWED_FREEDOM * fleet_variance) / freedom
        # A trend varies as a fading mean does, and the baseline that it is measured from has an error too.
        memory = tuning.DEVICE_TREND_MEMORY
        variance_share = (1 - memory) / (1 + memory) + 1 / np.maximum(self.windows, 1)
        scores = np.abs(ratio(self.trend, np.sqrt(variance * variance_share)))
        spreads = [_spread(column[known]) for column, known in zip(scores, tested, strict=True)]
        scores /= np.maximum(spreads, 1)[:, None]
        # A device that stands still while the rest of the fleet moves is not drifting.
        moved_itself = self.own_trend * np.sign(self.trend) > np.abs(self.trend) / 2
        large = (scores > tuning.MIN_DEVICE_SCORE) & moved_itself
        p_values[large] = 2 * scipy.special.stdtr(freedom[large], -scores[large])
        return p_values, tested


def _spread(scores: Floats) -> float:
    """Windows are correlated, so theory understates the scores' spread. The bulk of the fleet shows it."""
    if len(scores) < tuning.MIN_DEVICES_FOR_SPREAD:
        return 1
    return float(np.quantile(scores, _BULK_SHARE) / _BULK_SCORE)
