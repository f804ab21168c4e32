"""Learns how many rows a window should have, and decides when having none means that a source is silent."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Self

import numpy as np

from daews.arrays import Bools, Floats, Ints, ratio
from daews.checkpoint.component import COHORT, SLOT, Axes, Component
from daews.checkpoint.record import Storable
from daews.config.durations import DAY, HOUR, MINUTE, WEEK
from daews.quality import tuning
from daews.quality.gaps import GapModel
from daews.quality.records import VolumeModelRecord, VolumeShapeRecord
from daews.quality.rerouting import Rerouting
from daews.quality.shortfall import Shortfall, ShortfallCusum
from daews.windows.grid import Windows
from daews.windows.seasonality import Calendar, SeasonalProfile

_FINEST_CYCLE = 15 * MINUTE  # the step at which two shapes are compared over a week


@dataclass(frozen=True)
class VolumeShape(Storable, record=VolumeShapeRecord):
    """How a reference's volume varies with the time."""

    calendar: Calendar
    profile: SeasonalProfile | None
    sources: Ints  # [cohort]: the reference's cohort that stands for each
    window_micros: int

    def with_cohorts(self, old_positions: Ints) -> Self:
        """Returns the shape for cohorts at new positions. A new cohort has the shape of `all`."""
        return replace(self, sources=Axes(COHORT).remapped(self.sources, {COHORT: old_positions}))

    def at(self, windows: Windows) -> Floats:
        """Returns the reference's rows at the times of these windows, as [window, cohort]."""
        if not self.profile:
            return np.ones((len(windows), len(self.sources)))
        return self.profile.at(self.calendar.slots(windows), len(windows))[:, self.sources, 0]

    def slots(self, windows: Windows) -> Ints:
        """Returns each window's slot. The windows of one slot share a learned volume.

        If the reference shows no cycle, each hour of weekdays and of weekends is a slot. Otherwise one
        slot serves all windows.
        """
        if self.calendar.cycles or not MINUTE <= self.window_micros < WEEK:
            return np.zeros(len(windows), np.int64)
        clock = self.calendar.clock(windows)
        time_of_day = clock % DAY // max(self.window_micros, HOUR)
        weekend = clock % WEEK >= 5 * DAY
        return time_of_day * 2 + weekend


@dataclass(frozen=True)
class ExpectedVolume:
    """What the volume model expected of some windows. Arrays are [window, cohort]."""

    rows: Floats  # 0 while the volume is unknown
    silence: Floats  # as a multiple of its limit
    dispersion: Floats
    rerouted: Bools  # the cohort's rows went to other cohorts, or came from them
    shortfall: Shortfall


@dataclass(frozen=True)
class RowDelivery:
    """How the rows arrived, and for how long none may. Arrays are [window, cohort]."""

    late_rows: Floats
    usual_late_share: Floats
    allowed_empty_windows: Floats  # so many in a row are no fault
    reference_gap_share: Floats  # the share of the reference's windows that were empty
    judged: Bools  # the cohort is neither paused nor retired
    deadline: int = 0  # after this many empty windows in a row, the whole model is silent


@dataclass
class VolumeModel(Component, record=VolumeModelRecord):
    """The volume of each cohort.

    A reference is often a sample, so it gives only the shape of the cycles. Live traffic gives the rate,
    which is the number of rows for each unit of that shape.
    """

    rows: Annotated[Floats, Axes(SLOT, COHORT)]  # a fading sum of punctual rows
    shape: Annotated[Floats, Axes(SLOT, COHORT)]  # a fading sum of the shape in the same windows
    windows: Annotated[Floats, Axes(SLOT, COHORT)]  # the number of those windows
    # Minus the log of the chance of the gap so far. For independent rows, it is the number of rows missed.
    gap_surprise: Annotated[Floats, Axes(COHORT)]
    # The variance of a window's rows over their mean, which is 1 for Poisson arrivals.
    dispersion: Annotated[Floats, Axes(COHORT, empty=1)]
    compared: Annotated[Floats, Axes(COHORT)]  # the number of windows behind the dispersion
    outliers: Annotated[Floats, Axes(COHORT)]  # windows in a row; a surge counts as several
    rerouting: Rerouting
    gaps: GapModel = field(default_factory=GapModel)
    # The usual number of late rows in a window.
    late: Annotated[Floats, Axes(COHORT)] = field(default_factory=lambda: np.zeros(0))
    # The rate by which silence is judged while the sums are empty.
    prior: Annotated[Floats, Axes(COHORT)] = field(default_factory=lambda: np.zeros(0))
    shortfall: ShortfallCusum = field(default_factory=ShortfallCusum)

    @classmethod
    def empty(cls) -> Self:
        return cls(
            rows=np.zeros((0, 0)),
            shape=np.zeros((0, 0)),
            windows=np.zeros((0, 0)),
            gap_surprise=np.zeros(0),
            dispersion=np.zeros(0),
            compared=np.zeros(0),
            outliers=np.zeros(0),
            rerouting=Rerouting.empty(),
        )

    def advance(
        self,
        rows: Floats,
        shape: Floats,
        slots: Ints,
        margin: Floats,
        window_micros: int,
        splits: list[Ints],
        delivery: RowDelivery,
    ) -> ExpectedVolume:
        """Takes in windows, and returns what was expected of each before it was seen.

        `margin` is the shortfall, as a share, that the reference shows to be ordinary. An outlier does not
        move the rate, but a lower volume is the norm after a week, and a higher one after a day. The rate
        is that of the punctual rows. Late rows make up for a shortfall, and are never a surge.
        """
        outlier_limit = max(WEEK / (window_micros or WEEK), tuning.MIN_WINDOWS_FOR_NEW_VOLUME)
        self.grow(SLOT, int(slots.max()) + 1)
        self.resize(rows.shape[1])
        expected = ExpectedVolume(
            rows=np.zeros(rows.shape),
            silence=np.zeros(rows.shape),
            dispersion=np.zeros(rows.shape),
            rerouted=np.zeros(rows.shape, bool),
            shortfall=Shortfall(np.zeros(rows.shape), np.zeros(rows.shape)),
        )
        for window, (arrived, usual, slot) in enumerate(zip(rows, shape, slots, strict=True)):
            late = np.minimum(delivery.late_rows[window], arrived)
            punctual = arrived - late
            started = self.rows.sum(axis=0) > 0
            known = self._rate_is_known(slot)
            due = usual * self._rate(slot)

            silence = self._silence(arrived, np.where(started, due, usual * self.prior), delivery, window)
            self.prior = self.prior * ~known

            # These rows are not counted as missing, because they came late or usually do.
            delayed = np.clip(due - punctual, 0, np.maximum(late, delivery.usual_late_share[window] * due))
            surplus = punctual + delayed - due
            dispersion = self._cautious_dispersion(due)
            noise = np.sqrt(dispersion * due)
            outlier = known & (np.abs(surplus) > np.maximum(margin * due, tuning.OUTLIER_DEVIATIONS * noise))

            rerouted, moved_for_good = self.rerouting.advance(
                surplus, outlier, noise[0], splits if outlier.any() else []
            )
            self.gap_surprise[rerouted] = 0
            silence = silence * ~rerouted
            expected.rows[window] = (due + late - delayed) * (known & ~rerouted)
            expected.silence[window] = silence
            expected.dispersion[window] = dispersion
            expected.rerouted[window] = rerouted
            shortfall, losing = self.shortfall.advance(arrived, expected.rows[window], dispersion)
            expected.shortfall.share[window], expected.shortfall.limit[window] = shortfall
            outlier |= losing & known

            self._learn_dispersion(slot, punctual, due, dispersion, outlier)
            sending = (started | (punctual > 0)) & ((silence < 1) | (self.windows[slot] == 0))
            self._learn_rate(slot, punctual, usual, sending & ~outlier)
            outlier_weight = np.where(punctual > due, tuning.SURGE_SPEEDUP, 1) * (punctual > 0)
            self.outliers = np.where(outlier, self.outliers + outlier_weight, self.outliers * ~known)
            changed = moved_for_good | (self.outliers >= outlier_limit)
            if changed.any():
                self._forget_rate(changed)
                self.outliers[changed] = 0
        return expected

    def convert(self, before: VolumeShape, after: VolumeShape, now: int, stretch: float = 1) -> None:
        """Restates the sums for another shape, so that the same rows are expected at each time of the week.

        The new windows are `stretch` times as long as the old.
        """
        starts = np.arange(now, now + WEEK, _FINEST_CYCLE)
        week = Windows.between(starts, starts + _FINEST_CYCLE)
        old_slots, new_slots = before.slots(week), after.slots(week)
        old_shape, new_shape = before.at(week), after.at(week)
        self.grow(SLOT, int(old_slots.max()) + 1)
        self.resize(len(after.sources))

        # These are [time of the week, cohort]. A slot's windows are spread evenly over its times.
        due = stretch * old_shape * ratio(self.rows, self.shape)[old_slots]
        slot_windows = (self.windows * (self.shape > 0))[old_slots]
        weight = slot_windows / np.bincount(old_slots)[old_slots, None]

        # These are [new slot, cohort].
        in_slot = (new_slots == np.arange(new_slots.max() + 1)[:, None]).astype(float)
        windows = in_slot @ weight
        rows = in_slot @ (weight * due)
        shape = in_slot @ (weight * new_shape)

        former_prior = stretch * self.prior * ratio(old_shape.sum(axis=0), new_shape.sum(axis=0))
        self.prior = np.where(rows.any(axis=0), ratio(rows.sum(axis=0), shape.sum(axis=0)), former_prior)
        # Slots that merge pool their windows. The parts of one that splits are each as well known as it was.
        self.windows = np.maximum(
            windows, ratio(in_slot @ slot_windows, in_slot @ (slot_windows > 0))
        ).round()
        memory = tuning.VOLUME_MEMORY
        fading = ratio(memory * (1 - (1 - 1 / memory) ** self.windows), windows)
        self.rows = rows * fading
        self.shape = shape * fading
        self.late = self.late * stretch
        self.gaps.stretch_windows(stretch)
        self.dispersion = self.dispersion * max(stretch, 1)

    def relearn(self, cohorts: Bools) -> None:
        """Forgets the rate and the dispersion of these cohorts. A silence goes on counting, by the prior."""
        self._forget_rate(cohorts)
        self.compared[cohorts] = 0
        self.outliers[cohorts] = 0
        self.dispersion[cohorts] = 1
        self.gaps.relearn(cohorts)

    def forget_shortfall(self, cohorts: Bools, *, relearn: bool) -> None:
        """Forgets the rows that these cohorts have missed; with `relearn`, also the rate of the senders."""
        self.resize(len(cohorts))
        if relearn:
            self._forget_rate(cohorts & (self.gap_surprise == 0))
        self.gap_surprise[cohorts] = 0
        self.outliers[cohorts] = 0
        self.shortfall.reset(cohorts)

    def expect_reference_volume(self, cohorts: int) -> None:
        """Judges silence by the reference's own volume, until live rows give a rate."""
        self.prior = np.ones(cohorts)

    def _rate(self, slot: int) -> Floats:
        if_unseen = ratio(self.rows.sum(axis=0), self.shape.sum(axis=0)) / tuning.UNSEEN_SLOT_DIVISOR
        return np.where(self.shape[slot] > 0, ratio(self.rows[slot], self.shape[slot]), if_unseen)

    def _rate_is_known(self, slot: int) -> Bools:
        windows = self.windows[slot]
        enough_windows = np.minimum(windows, self.compared) >= tuning.MIN_VOLUME_WINDOWS
        enough_rows = self.rows[slot] >= tuning.MIN_VOLUME_ROWS
        known: Bools = enough_windows & (enough_rows | (windows >= tuning.MIN_SPARSE_VOLUME_WINDOWS))
        return known

    def _cautious_dispersion(self, due: Floats) -> Floats:
        """Returns the dispersion, raised where few windows or few rows have shown it."""
        caution = 1 + tuning.DISPERSION_CAUTION / np.maximum(self.compared, 1)
        lowest = np.where(due < tuning.MIN_ROWS_FOR_STEADINESS, 1, tuning.MIN_DISPERSION)
        return np.maximum(self.dispersion * caution, lowest)

    def _silence(self, arrived: Floats, due: Floats, delivery: RowDelivery, window: int) -> Floats:
        """Takes in one window, and returns each cohort's silence as a multiple of its limit."""
        judged = delivery.judged[window]
        allowed = delivery.allowed_empty_windows[window]
        due = due + self.late * judged

        was_reported = (self.gap_surprise >= tuning.SILENCE_SURPRISE) & (self.gaps.quiet > allowed)
        self.gaps.advance(arrived > 0, due, judged, was_reported)
        dispersion = self.dispersion + tuning.UNMEASURED_DISPERSION / (1 + self.compared**2)
        surprise = self.gaps.surprise(due, dispersion, delivery.reference_gap_share[window])
        self.gap_surprise = (self.gap_surprise + surprise * (due > 0)) * (arrived == 0)

        silence: Floats = self.gap_surprise / tuning.SILENCE_SURPRISE * (self.gaps.quiet > allowed)
        if delivery.deadline:
            silence[0] = self.gaps.quiet[0] / delivery.deadline

        habitual = delivery.usual_late_share[window] > tuning.HABITUAL_LATE_SHARE
        late = delivery.late_rows[window] * habitual
        self.late = self.late + (late - self.late) * (judged & (silence < 1)) / tuning.VOLUME_MEMORY
        return silence

    def _learn_dispersion(
        self, slot: int, punctual: Floats, due: Floats, cautious_dispersion: Floats, outlier: Bools
    ) -> None:
        comparable = (self.windows[slot] >= 2) & (due >= 1) & (punctual > 0)
        self.compared = self.compared + comparable
        weight = comparable * np.where(outlier, tuning.OUTLIER_WEIGHT, 1)
        gain = weight / np.clip(self.compared, 1, tuning.VOLUME_MEMORY)
        measured = (punctual - due) ** 2 / np.maximum(due, 1)
        measured = np.where(outlier, tuning.OUTLIER_DISPERSION * cautious_dispersion, measured)
        self.dispersion = self.dispersion + gain * (measured - self.dispersion)

    def _learn_rate(self, slot: int, punctual: Floats, shape: Floats, learning: Bools) -> None:
        # A small stream is remembered for longer, or a loss of rows would be learned before it could show.
        mean_rows = ratio(self.rows[slot], self.shape[slot]) * shape
        memory = np.maximum(tuning.VOLUME_MEMORY_ROWS / np.maximum(mean_rows, 1), tuning.VOLUME_MEMORY)
        # The first window is seldom whole, so the second replaces it.
        kept = 1 - learning / np.where(self.windows[slot] == 1, 1, memory)
        self.rows[slot] = self.rows[slot] * kept + learning * punctual
        self.shape[slot] = self.shape[slot] * kept + learning * shape
        self.windows[slot] += learning

    def _forget_rate(self, cohorts: Bools) -> None:
        for sums in (self.rows, self.shape, self.windows):
            sums[:, cohorts] = 0
        self.shortfall.reset(cohorts)
