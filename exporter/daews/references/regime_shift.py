"""Moves a reference's rows to a new regime.

A few live windows show where a feature now lies, but not how it varies. So the old rows keep their ranks,
times and windows, and only take new values. Fitting them gives new bins with the old cycles and variation.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints, ratio, shares
from daews.config.schema import Model
from daews.drift.baseline import ANCHOR
from daews.ingest.batch import TIME, value_column
from daews.monitor.fitting.approved_reference import Move
from daews.monitor.fitting.baseline import Baseline
from daews.windows.cohorts import ALL, CohortIndex
from daews.windows.grid import WINDOW, Windows
from daews.windows.sampling import EXTRA, in_cohorts
from daews.windows.seasonality import Calendar

_FEWEST_VALUES = 50
_FOLLOWS = 0.3  # a cohort that shares less of its peers' movement is placed by itself
_TAIL = 0.01  # beyond these ranks, live rows say too little, and values move as the last rank does


def slots_of(rows: pl.DataFrame, calendar: Calendar) -> Ints:
    """Each row's place in the longest cycle."""
    times = rows[TIME].to_numpy()
    return (
        calendar.slots(Windows.between(times, times))[-1][0] if calendar.cycles else np.zeros(len(times), int)
    )


@dataclass(frozen=True)
class _Pair:
    """A cohort's values. The weights give the old ones the live rows' times of day and week."""

    old: Floats
    weights: Floats
    live: Floats  # in order

    @property
    def noise(self) -> float:
        """A gap that independent rows seldom exceed."""
        return 1.5 * float(np.sqrt(1 / len(self.live) + self.weights @ self.weights))

    def gap(self, moved: Floats) -> float:
        """The Kolmogorov-Smirnov distance of the moved old values from the live ones."""
        order = np.argsort(moved)
        points = self.live[:: max(len(self.live) // 200, 1)]
        below = np.append(0, np.cumsum(self.weights[order]))[np.searchsorted(moved[order], points, "right")]
        return float(np.abs(below - np.searchsorted(self.live, points, "right") / len(self.live)).max())

    def moments(self) -> list[tuple[float, float]]:
        """The mean and deviation of the old values and of the live ones, with their tails pulled in."""
        found = []
        for values, weights in ((self.old, self.weights), (self.live, np.ones(len(self.live)))):
            inner = values.clip(*np.quantile(values, [0.02, 0.98], weights=weights, method="inverted_cdf"))
            mean = float(np.average(inner, weights=weights))
            found.append((mean, float(np.sqrt(np.average((inner - mean) ** 2, weights=weights)))))
        return found


@dataclass(frozen=True)
class _Weather:
    """The part of a cohort's move that its peers made too. It will pass, so it is left out."""

    offset: float = 0.0
    gain: float = 1.0
    known: bool = False


@dataclass
class RegimeShifter:
    model: Model
    baseline: Baseline
    cohort_index: CohortIndex
    old: pl.DataFrame
    live: pl.DataFrame

    def __post_init__(self) -> None:
        self._slots = [slots_of(rows, self.baseline.calendar) for rows in (self.old, self.live)]
        self._random = np.random.default_rng(0)

    def moved(self, cohorts: dict[str, list[str]]) -> tuple[pl.DataFrame, list[Move]]:
        """`cohorts` gives, for each feature, `all` or cohorts of one split."""
        rows, windows = self.old, self.live[WINDOW].n_unique()
        for feature, names in cohorts.items():
            rows = rows.with_columns(self._column(feature, names))
        return rows, [Move(feature=name, cohorts=each, windows=windows) for name, each in cohorts.items()]

    def _column(self, feature: str, names: list[str]) -> pl.Series:
        column, numeric = value_column(feature), self.model.columns[feature].type == "numeric"
        both = pl.concat([self.old[column], self.live[column]])
        kinds = both.drop_nulls().unique().sort()
        coded = both if numeric else both.replace_strict(kinds, np.arange(len(kinds)), default=None)
        old, live = np.split(coded.cast(pl.Float64).to_numpy(), [self.old.height])
        new = old.copy()
        broad = names == [ALL]
        for name in (
            [ALL, *(self.cohort_index.names[at] for at in self.cohort_index.members(0))] if broad else names
        ):
            own, pair = self._pair(name, old, live, extra=not broad)
            if pair is None:
                continue
            if not numeric:
                new[own] = self._relabelled(pair, len(kinds))
                continue
            noise = self._noise(feature, name, pair)
            # A cohort that moved with all the others is placed better by their rows than by its own alone.
            if not (broad and name != ALL and pair.gap(new[own]) < noise):
                weather = _Weather() if broad else self._weather(feature, name, names, old, live)
                new[own] = self._simplest(pair, weather, noise)
        result = pl.Series(column, new, nan_to_null=True)
        limits = self.model.columns[feature]
        if not numeric:
            return kinds.gather(result.cast(pl.Int64)).alias(column)
        return result if (limits.min, limits.max) == (None, None) else result.clip(limits.min, limits.max)

    def _pair(self, cohort: str, old: Floats, live: Floats, *, extra: bool) -> tuple[Bools, _Pair | None]:
        inside = in_cohorts([cohort], self.model)
        own = self.old.select(inside).to_series().to_numpy() & ~np.isnan(old)
        seen = self.live.select(inside & (~pl.col(EXTRA) | extra)).to_series().to_numpy() & ~np.isnan(live)
        if min(own.sum(), seen.sum()) < _FEWEST_VALUES:
            return own, None
        then, now = self._slots[0][own], self._slots[1][seen]
        size = max(then.max(), now.max()) + 1
        weights = ratio(np.bincount(now, minlength=size), np.bincount(then, minlength=size))[then]
        if np.count_nonzero(weights) < _FEWEST_VALUES:
            weights = np.ones(len(then))
        return own, _Pair(old[own], weights / weights.sum(), np.sort(live[seen]))

    def _weather(self, feature: str, cohort: str, moved: list[str], old: Floats, live: Floats) -> _Weather:
        at, drift = self.cohort_index.find(cohort), self.baseline.drift
        assert at is not None and drift
        following = float(drift.following[at, self.baseline.basis.names.index(feature)])
        peers = [
            self.cohort_index.names[each]
            for each in self.cohort_index.members(self.cohort_index.splits[at])[:20]
        ]
        pairs = [self._pair(name, old, live, extra=False)[1] for name in peers if name not in moved]
        changes = [
            (after - before, np.log(wide / narrow) if wide and narrow else 0)
            for (before, narrow), (after, wide) in map(_Pair.moments, filter(None, pairs))
        ]
        if not changes or following < _FOLLOWS:
            return _Weather()
        offset, spread = np.mean(changes, axis=0)
        return _Weather(following * offset, float(np.exp(min(following, 1) * spread)), known=True)

    def _noise(self, feature: str, cohort: str, pair: _Pair) -> float:
        """A gap that chance seldom exceeds, by the number of rows and by the reference's own windows."""
        drift = self.baseline.drift
        assert drift
        at = self.cohort_index.find(cohort) or 0, self.baseline.basis.names.index(feature)
        source = drift.anchor.sources(len(self.cohort_index))[at[0]]
        usual = drift.standardisers[ANCHOR].distances.centre[source, at[1], drift.detectors.position("ks")]
        return float(max(pair.noise, 2 * usual / np.sqrt(self.live[WINDOW].n_unique())))

    def _simplest(self, pair: _Pair, weather: _Weather, noise: float) -> Floats:
        """An offset, or a gain too, if that fits. More detail from so few windows would be lasting noise."""
        (before, narrow), (after, wide) = pair.moments()
        gain = wide / narrow / weather.gain if narrow and wide else 1.0
        if narrow and wide and len(np.unique(pair.live)) > self.model.bins:
            gain = gain if abs(np.log(gain)) > (pair.noise if weather.known else noise) else 1.0
            whole = bool((pair.live == np.round(pair.live)).all())
            centred = pair.old - before + whole * (self._random.random(len(pair.old)) - 0.5)
            now, usually = after + gain * weather.gain * centred, after + gain * (centred - weather.offset)
            if pair.gap(np.round(now) if whole else now) < noise:
                return cast(Floats, np.round(usually) if whole else usually)
        return self._transported(pair, gain * weather.offset)

    def _transported(self, pair: _Pair, shared: float) -> Floats:
        """Each old value becomes the live value of the same rank. Ties are split at random."""
        distinct, which = np.unique(pair.old, return_inverse=True)
        mass = np.bincount(which, pair.weights)
        upto = np.cumsum(mass)
        ranks = upto[which] - mass[which] * self._random.random(len(which))
        live = pair.live
        if len(np.unique(live)) <= self.model.bins:
            return cast(Floats, live[np.clip(ranks * len(live), 0, len(live) - 1).astype(int)])
        inner = ranks.clip(_TAIL, 1 - _TAIL)
        beyond = (pair.old - distinct[np.searchsorted(upto, inner)]) * (inner != ranks)
        stretch = np.ptp(np.quantile(live, [0.1, 0.9])) / (
            np.ptp(distinct[np.searchsorted(upto, [0.1, 0.9])]) or 1
        )
        values: Floats = live[(inner * len(live)).astype(int)]
        # A value that many rows share, such as a zero, is not moved by the weather.
        unique, counts = np.unique(live, return_counts=True)
        values = values - shared * ~np.isin(values, unique[counts > len(live) / 10]) + beyond * stretch
        return cast(Floats, np.round(values) if (live == np.round(live)).all() else values)

    def _relabelled(self, pair: _Pair, kinds: int) -> Floats:
        """As few rows as possible change their category."""
        codes = pair.old.astype(int)
        before = np.bincount(codes, pair.weights, kinds)
        seen = np.bincount(pair.live.astype(int), minlength=kinds) / len(pair.live)
        # A category too rare for the live rows to show has not gone.
        after = shares(np.where((seen == 0) & (before * len(pair.live) < 3), before, seen))
        leaving = self._random.random(len(codes)) >= ratio(after, before, 1.0)[codes]
        gained = np.maximum(after - before, 0)
        if gained.any():
            codes[leaving] = self._random.choice(kinds, leaving.sum(), p=gained / gained.sum())
        return codes.astype(float)
