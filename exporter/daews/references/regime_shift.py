"""Moves a reference's rows to a new regime, for an `accept` review.

A few live windows show where a feature now lies, but not how it varies. So the old rows keep their ranks,
times and windows, and only take new values. Fitting them gives new bins with the old cycles and variation.
"""

from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints, ratio, shares
from daews.config.schema import Model
from daews.drift.baseline import ANCHOR
from daews.ingest.batch import TIME, value_column
from daews.monitor.fitting.approved_reference import Move
from daews.monitor.fitting.baseline import Baseline
from daews.references import tuning
from daews.windows.cohorts import ALL, CohortIndex
from daews.windows.grid import WINDOW, Windows
from daews.windows.sampling import EXTRA, in_cohorts
from daews.windows.seasonality import Calendar

_DISTANCE_POINTS = 200  # Two distributions are compared at about this many of the live values.


def slots_of(rows: pl.DataFrame, calendar: Calendar) -> Ints:
    """Gives each row's position in the cycles, such as its hour of the week and, if it matters, its month."""
    times = rows[TIME].to_numpy()
    return calendar.comparable_times(Windows.between(times, times))


class _Moments(NamedTuple):
    mean: float
    deviation: float

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> "_Moments":
        """The tails are clipped first, so that a few outliers decide neither."""
        limits = np.quantile(values, tuning.MOMENT_CLIP, weights=weights, method="inverted_cdf")
        clipped = values.clip(*limits)
        mean = float(np.average(clipped, weights=weights))
        return cls(mean, float(np.sqrt(np.average((clipped - mean) ** 2, weights=weights))))


@dataclass(frozen=True)
class _CohortValues:
    """One feature's values in one cohort, in the old reference and in the live windows."""

    old: Floats
    weights: Floats  # These give the old values the live rows' mix of times of day and week.
    live: Floats  # Sorted.

    @property
    def chance_distance(self) -> float:
        """A distance that independent rows seldom exceed."""
        return tuning.CHANCE_DISTANCE * float(np.sqrt(1 / len(self.live) + self.weights @ self.weights))

    @property
    def are_integers(self) -> bool:
        return bool((self.live == np.round(self.live)).all())

    def distance(self, moved: Floats) -> float:
        """The Kolmogorov-Smirnov distance of the moved old values from the live ones."""
        order = np.argsort(moved)
        points = self.live[:: max(len(self.live) // _DISTANCE_POINTS, 1)]
        cumulative_weights = np.append(0, np.cumsum(self.weights[order]))
        moved_cdf = cumulative_weights[np.searchsorted(moved[order], points, "right")]
        live_cdf = np.searchsorted(self.live, points, "right") / len(self.live)
        return float(np.abs(moved_cdf - live_cdf).max())

    def moments(self) -> tuple[_Moments, _Moments]:
        """Gives those of the old values and those of the live ones."""
        return _Moments.of(self.old, self.weights), _Moments.of(self.live, np.ones(len(self.live)))


@dataclass(frozen=True)
class _PeerMovement:
    """The part of a cohort's movement that its peers made too. It will pass, so it is left out."""

    offset: float = 0.0
    gain: float = 1.0
    known: bool = False


@dataclass
class RegimeShifter:
    """Gives the `old` rows the values of the regime that the `live` rows show."""

    model: Model
    baseline: Baseline
    cohort_index: CohortIndex
    old: pl.DataFrame
    live: pl.DataFrame

    def __post_init__(self) -> None:
        self._old_slots = slots_of(self.old, self.baseline.calendar)
        self._live_slots = slots_of(self.live, self.baseline.calendar)
        self._random = np.random.default_rng(0)

    def moved(self, cohorts: dict[str, list[str]]) -> tuple[pl.DataFrame, list[Move]]:
        """For each feature, `cohorts` lists either `all` or cohorts of one split."""
        rows, moves = self.old, []
        windows = self.live[WINDOW].n_unique()
        for feature, names in cohorts.items():
            rows = rows.with_columns(self._moved_column(feature, names))
            moves.append(Move(feature=feature, cohorts=names, windows=windows))
        return rows, moves

    def _moved_column(self, feature: str, cohorts: list[str]) -> pl.Series:
        column, settings = value_column(feature), self.model.columns[feature]
        numeric = settings.type == "numeric"
        both = pl.concat([self.old[column], self.live[column]])
        categories = both.drop_nulls().unique().sort()
        if not numeric:
            both = both.replace_strict(categories, np.arange(len(categories)), default=None)
        old, live = np.split(both.cast(pl.Float64).to_numpy(), [self.old.height])

        new = old.copy()
        all_moved = cohorts == [ALL]
        first_split = [self.cohort_index.names[member] for member in self.cohort_index.members(0)]
        for cohort in [ALL, *first_split] if all_moved else cohorts:
            members, values = self._values_of(cohort, old, live, with_extra_rows=not all_moved)
            if values is None:
                continue
            if not numeric:
                new[members] = self._relabelled(values, len(categories))
                continue
            tolerance = self._tolerance(feature, cohort, values)
            # A cohort that moved with all the others is placed better by their rows than by its own alone.
            if all_moved and cohort != ALL and values.distance(new[members]) < tolerance:
                continue
            peers = _PeerMovement() if all_moved else self._peer_movement(feature, cohort, cohorts, old, live)
            new[members] = self._by_simplest_map(values, peers, tolerance)

        result = pl.Series(column, new, nan_to_null=True)
        if not numeric:
            return categories.gather(result.cast(pl.Int64)).alias(column)
        if settings.min is None and settings.max is None:
            return result
        return result.clip(settings.min, settings.max)

    def _values_of(
        self, cohort: str, old: Floats, live: Floats, *, with_extra_rows: bool
    ) -> tuple[Bools, _CohortValues | None]:
        """Gives the cohort's usable old rows, and its values unless there are too few."""
        in_cohort = in_cohorts([cohort], self.model)
        old_rows = self.old.select(in_cohort).to_series().to_numpy() & ~np.isnan(old)
        sampled = in_cohort & (~pl.col(EXTRA) | with_extra_rows)
        live_rows = self.live.select(sampled).to_series().to_numpy() & ~np.isnan(live)
        if min(old_rows.sum(), live_rows.sum()) < tuning.MIN_VALUES_TO_MOVE:
            return old_rows, None

        old_slots, live_slots = self._old_slots[old_rows], self._live_slots[live_rows]
        size = max(old_slots.max(), live_slots.max()) + 1
        slot_weights = ratio(np.bincount(live_slots, minlength=size), np.bincount(old_slots, minlength=size))
        weights = slot_weights[old_slots]
        if np.count_nonzero(weights) < tuning.MIN_VALUES_TO_MOVE:
            weights = np.ones(len(old_slots))
        return old_rows, _CohortValues(old[old_rows], weights / weights.sum(), np.sort(live[live_rows]))

    def _peer_movement(
        self, feature: str, cohort: str, moved: list[str], old: Floats, live: Floats
    ) -> _PeerMovement:
        position, drift = self.cohort_index.find(cohort), self.baseline.drift
        assert position is not None and drift
        following = float(drift.following[position, self.baseline.basis.names.index(feature)])
        changes = []
        for peer in self.cohort_index.members(self.cohort_index.splits[position])[: tuning.MAX_PEERS]:
            name = self.cohort_index.names[peer]
            if name in moved:
                continue
            _, values = self._values_of(name, old, live, with_extra_rows=False)
            if values is None:
                continue
            before, after = values.moments()
            both_vary = before.deviation and after.deviation
            log_gain = np.log(after.deviation / before.deviation) if both_vary else 0
            changes.append((after.mean - before.mean, log_gain))
        if not changes or following < tuning.MIN_PEER_FOLLOWING:
            return _PeerMovement()
        mean_offset, mean_log_gain = np.mean(changes, axis=0)
        gain = float(np.exp(min(following, 1) * mean_log_gain))
        return _PeerMovement(following * mean_offset, gain, known=True)

    def _tolerance(self, feature: str, cohort: str, values: _CohortValues) -> float:
        """A distance that chance seldom exceeds, by the number of rows and by the reference's own windows."""
        drift = self.baseline.drift
        assert drift
        source = drift.anchor.sources(len(self.cohort_index))[self.cohort_index.find(cohort) or 0]
        signal = self.baseline.basis.names.index(feature)
        usual = drift.standardisers[ANCHOR].distances.centre[source, signal, drift.detectors.position("ks")]
        of_windows = tuning.CHANCE_WINDOW_DISTANCE * usual / np.sqrt(self.live[WINDOW].n_unique())
        return float(max(values.chance_distance, of_windows))

    def _by_simplest_map(self, values: _CohortValues, peers: _PeerMovement, tolerance: float) -> Floats:
        """Applies an offset, and perhaps a gain, if that fits. More detail would be lasting noise."""
        before, after = values.moments()
        both_vary = before.deviation and after.deviation
        gain = after.deviation / before.deviation / peers.gain if both_vary else 1.0
        if both_vary and not self._is_discrete(values):
            if abs(np.log(gain)) <= (values.chance_distance if peers.known else tolerance):
                gain = 1.0
            integers = values.are_integers
            jitter = self._random.random(len(values.old)) - 0.5
            centred = values.old - before.mean + (jitter if integers else 0)
            with_peers = after.mean + gain * peers.gain * centred
            without_peers = after.mean + gain * (centred - peers.offset)
            if values.distance(np.round(with_peers) if integers else with_peers) < tolerance:
                return cast(Floats, np.round(without_peers) if integers else without_peers)
        return self._by_quantiles(values, gain * peers.offset)

    def _by_quantiles(self, values: _CohortValues, peer_offset: float) -> Floats:
        """Gives each old value the live value of the same rank. Ties are split at random."""
        live = values.live
        distinct, which = np.unique(values.old, return_inverse=True)
        mass = np.bincount(which, values.weights)
        old_cdf = np.cumsum(mass)
        ranks = old_cdf[which] - mass[which] * self._random.random(len(which))
        if self._is_discrete(values):
            return cast(Floats, live[np.clip(ranks * len(live), 0, len(live) - 1).astype(int)])

        inner_ranks = ranks.clip(tuning.TAIL_SHARE, 1 - tuning.TAIL_SHARE)
        in_tail = inner_ranks != ranks
        tail_excess = (values.old - distinct[np.searchsorted(old_cdf, inner_ranks)]) * in_tail
        live_range = np.ptp(np.quantile(live, tuning.TAIL_STRETCH_QUANTILES))
        old_range = np.ptp(distinct[np.searchsorted(old_cdf, tuning.TAIL_STRETCH_QUANTILES)])
        stretch = live_range / (old_range or 1)

        moved: Floats = live[(inner_ranks * len(live)).astype(int)]
        # A value that many rows share, such as a zero, does not move with the peers.
        unique, counts = np.unique(live, return_counts=True)
        point_masses = unique[counts > len(live) / tuning.POINT_MASS_DIVISOR]
        moved = moved - peer_offset * ~np.isin(moved, point_masses) + tail_excess * stretch
        return cast(Floats, np.round(moved) if values.are_integers else moved)

    def _is_discrete(self, values: _CohortValues) -> bool:
        return len(np.unique(values.live)) <= self.model.bins

    def _relabelled(self, values: _CohortValues, categories: int) -> Floats:
        """Gives the categories their live shares, by changing as few rows as possible."""
        codes = values.old.astype(int)
        before = np.bincount(codes, values.weights, categories)
        seen = np.bincount(values.live.astype(int), minlength=categories) / len(values.live)
        too_rare_to_show = (seen == 0) & (before * len(values.live) < tuning.MIN_EXPECTED_COUNT)
        after = shares(np.where(too_rare_to_show, before, seen))
        leaving = self._random.random(len(codes)) >= ratio(after, before, 1.0)[codes]
        gained = np.maximum(after - before, 0)
        if gained.any():
            codes[leaving] = self._random.choice(categories, leaving.sum(), p=gained / gained.sum())
        return codes.astype(float)
