"""Each device against its own past: its cadence, and its distance from the rest of the fleet."""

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
from daews.config.durations import DAY
from daews.quality.records import DeviceStateRecord, FleetMovesRecord
from daews.windows.late_rows import LateRows
from daews.windows.summaries.device_observations import DeviceObservations

_SETTLED = 8  # windows in which a device must have reported before it is judged
_BASELINE = 24  # and after which its baseline is fixed
_MEMORY, _LATENESS_MEMORY = 0.7, 0.9
_OVERDUE = 3  # times its longest recent gap
_RETIRED = 30 * DAY
_KEPT_MOVES = 3000  # windows
_BORROWED = 12  # degrees of freedom that a device's variance takes from the fleet's


@dataclass
class FleetMoves(Component, record=FleetMovesRecord):
    """How the whole fleet moved in recent windows, for the rows that come late for them."""

    ends: Annotated[Ints, Axes(OTHER)] = field(default_factory=lambda: np.zeros(0, np.int64))
    sizes: Annotated[Floats, Axes(OTHER, NUMERIC_COLUMN)] = field(
        default_factory=lambda: np.zeros((0, 0), np.float32)
    )  # [window, numeric column]

    def remap(self, remapping: Remapping) -> None:
        """A new column has no past moves, so the record starts again."""
        columns = remapping.get(NUMERIC_COLUMN)
        if columns is not None and (not len(columns) or (columns < 0).any()):
            self.ends, self.sizes = self.ends[:0], self.sizes[:0]
        super().remap(remapping)

    def add(self, end: int, move: Floats, reach: int) -> None:
        if self.sizes.shape[1] != len(move) or (len(self.ends) and end <= self.ends[-1]):
            self.ends, self.sizes = self.ends[:0], np.zeros((0, len(move)), np.float32)
        first = max(int(self.ends.searchsorted(end - reach)), len(self.ends) - _KEPT_MOVES)
        self.ends, self.sizes = np.append(self.ends[first:], end), np.vstack([self.sizes[first:], move])

    def at(self, ends: Ints) -> Floats:
        """[numeric column, window]; where one is not known, the next that is."""
        return self.sizes.take(self.ends.searchsorted(ends), axis=0, mode="clip").T


@dataclass
class DeviceState(Component, record=DeviceStateRecord):
    """Devices run along the last axis."""

    newest: Annotated[Ints, Axes(DEVICE)]
    seen_until: Annotated[
        Ints, Axes(DEVICE)
    ]  # end of the last window with a row; 0 if there has been none since the reference
    reports: Annotated[Floats, Axes(DEVICE)]
    mean_gap: Annotated[Floats, Axes(DEVICE)]
    longest_gap: Annotated[Floats, Axes(DEVICE)]
    cohorts: Annotated[Ints, Axes(SPLIT, DEVICE)]  # [split, device]
    windows: Annotated[Floats, Axes(NUMERIC_COLUMN, DEVICE)]  # [numeric column, device], as are the rest
    mean: Annotated[Floats, Axes(NUMERIC_COLUMN, DEVICE)]
    squares: Annotated[Floats, Axes(NUMERIC_COLUMN, DEVICE)]
    trend: Annotated[Floats, Axes(NUMERIC_COLUMN, DEVICE)]
    own_trend: Annotated[Floats, Axes(NUMERIC_COLUMN, DEVICE)]  # with the fleet's movement left in
    lateness: Annotated[Floats, Axes(DEVICE)]  # [device]: how old its oldest rows have lately been
    past: FleetMoves = field(default_factory=FleetMoves)

    @classmethod
    def empty(cls, splits: int, columns: int) -> Self:
        times, counts = np.zeros(0, np.int64), np.zeros(0)
        cohorts, sums = np.zeros((splits, 0), np.int64), np.zeros((columns, 0), np.float32)
        return cls(times, times, counts, counts, counts, cohorts, sums, sums, sums, sums, sums, counts)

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

    def observe(self, seen: DeviceObservations, end: int, late: LateRows, reach: int) -> None:
        """Takes in one window. Late rows can be up to `reach` older than it."""
        at = seen.devices
        self.lateness[at] *= _LATENESS_MEMORY
        np.maximum.at(self.lateness, late.devices, end - late.starts)
        gap = (end - self.seen_until[at]) * (self.seen_until[at] > 0)  # 0 in a pause, which teaches nothing
        # An outage that was reported must not become the device's cadence in one go.
        gap = np.where(self.reports[at] >= _SETTLED, np.minimum(gap, _OVERDUE * self.longest_gap[at]), gap)
        self.reports[at] += gap > 0
        self.mean_gap[at] += (gap > 0) * (gap - self.mean_gap[at]) / self.reports[at].clip(1, 50)
        self.longest_gap[at] = np.maximum(gap, np.where(gap > 0, 0.98, 1) * self.longest_gap[at])
        self.newest[at], self.seen_until[at], self.cohorts[:, at] = seen.newest, end, seen.cohorts

        present = seen.sizes > 0
        windows, mean = self.windows[:, at], self.mean[:, at]
        gaps = own = (seen.totals / np.maximum(seen.sizes, 1) - mean) * present
        if len(at) >= 3:  # what moves the whole fleet belongs to its cohorts
            gaps = (own - self._fleet_move(seen, own, present & (windows > 0), end, late, reach)) * present
        gain = (1 - _MEMORY) * (present & (windows >= 2))
        self.trend[:, at] += gain * (gaps - self.trend[:, at])
        self.own_trend[:, at] += gain * (own - self.own_trend[:, at])
        learning = present & (windows < _BASELINE)
        step = gaps * learning / (windows + 1)
        self.windows[:, at], self.mean[:, at] = windows + learning, mean + step
        self.squares[:, at] += gaps * (gaps - step) * learning

    def _fleet_move(
        self, seen: DeviceObservations, own: Floats, known: Bools, end: int, late: LateRows, reach: int
    ) -> Floats:
        """What the fleet did at the time of each device's rows."""
        owners = seen.devices.searchsorted(late.devices)
        rows = np.bincount(owners, late.rows, len(seen.devices))
        total = np.maximum(seen.sizes.max(axis=0, initial=1), rows)
        punctual = known & (rows <= total / 2)
        if not len(late) or punctual.sum(axis=1).max(initial=0) < 3:
            punctual = known
        move = quantile_where(own, punctual, 0.5, axis=1)
        if reach:
            self.past.add(end, move[:, 0], reach)
        if punctual is known:
            return move
        moves = np.repeat(move, len(rows), axis=1)
        np.add.at(moves.T, owners, ((self.past.at(late.ends) - move) * late.rows / total[owners]).T)
        return moves

    def discount_silence(self, cohorts: Bools, start: int, end: int) -> None:
        """The time from `start` to `end` is not counted as silence of these cohorts' devices."""
        chosen = cohorts[self.cohorts].all(axis=0) & (self.seen_until > 0)
        self.seen_until = self.seen_until + chosen * np.maximum(end - np.maximum(start, self.seen_until), 0)

    def tracked(self, end: int) -> Bools:
        return (self.seen_until > 0) & (end - self.seen_until <= np.maximum(_RETIRED, 30 * self.longest_gap))

    def gone(self, end: int) -> Bools:
        """Devices that count towards no check, and have sent no row for a long time."""
        return ~self.tracked(end) & (end - self.newest > _RETIRED)

    def overdue(self, end: int) -> Floats:
        """Silence as a multiple of each device's limit; 0 if its cadence is unknown."""
        judged = self.tracked(end) & (self.reports >= _SETTLED)
        return ratio(
            (end - self.seen_until) * judged, np.maximum(_OVERDUE * self.longest_gap, 2 * self.lateness)
        )

    def regular(self, end: int) -> Bools:
        """Devices whose silence means something: no recent gap of theirs was far above the mean."""
        steady = self.longest_gap <= 3.5 * np.maximum(self.mean_gap, self.lateness)
        return self.tracked(end) & (self.reports >= _SETTLED) & steady

    def by_cohort(self, chosen: Bools, cohorts: int) -> Floats:
        counts = np.bincount(self.cohorts[:, chosen].ravel(), minlength=cohorts).astype(float)
        counts[0] = np.count_nonzero(chosen)
        return counts

    def p_values(self, end: int) -> tuple[Floats, Bools]:
        """Of each device's trend in each column, and where there is one."""
        tested = (self.windows >= _SETTLED) & self.tracked(end)
        if not tested.any():
            return np.ones(tested.shape), tested
        freedom = np.maximum(self.windows - 1, 0) * tested
        fleet = ratio((self.squares * tested).sum(axis=1), freedom.sum(axis=1))[:, None]
        variance = (self.squares + _BORROWED * fleet) / (freedom + _BORROWED)
        share = (1 - _MEMORY) / (1 + _MEMORY) + 1 / np.maximum(self.windows, 1)
        scores = np.abs(ratio(self.trend, np.sqrt(variance * share)))
        # Windows are correlated, so theory understates the spread. The bulk of the fleet shows the real one.
        bulk = [
            np.quantile(row[known], 0.8) / 1.28 if known.sum() >= 20 else 1
            for row, known in zip(scores, tested, strict=True)
        ]
        scores /= np.maximum(bulk, 1)[:, None]
        p_values = np.ones(scores.shape)
        # Standing still while the rest of the fleet moves is not drift.
        large = (scores > 2) & (self.own_trend * np.sign(self.trend) > np.abs(self.trend) / 2)
        p_values[large] = 2 * scipy.special.stdtr((freedom + _BORROWED)[large], -scores[large])
        return p_values, tested
