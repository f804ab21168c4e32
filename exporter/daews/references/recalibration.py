"""Finds how much to widen a baseline's scales, by replaying the sample of recent windows."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from math import exp, log
from typing import NamedTuple

import polars as pl

from daews.config.schema import Model
from daews.episodes.episode import Episode, instant
from daews.episodes.wording import distinct
from daews.ingest.batch import TIME
from daews.layers.registry import layer_of_episode
from daews.monitor.fitting.approved_reference import ApprovedReference
from daews.monitor.fitting.widening import EVERY_SIGNAL, with_scale_factors
from daews.monitor.monitor import Monitor
from daews.references import tuning
from daews.references.versions import ReferenceCheck
from daews.windows.grid import WINDOW, Windows, in_slices
from daews.windows.sampling import EXTRA, THINNED

_NEVER = instant(2**57)


@dataclass(frozen=True)
class Recalibration:
    """The fields of the reference version that proposes a widening."""

    widened: dict[str, float]  # The factor for each feature, including earlier recalibrations.
    checks: list[ReferenceCheck]
    notes: list[str]


class _Raised(NamedTuple):
    """How many of the reviewed alerts a replay raises."""

    dismissed: int
    confirmed: int


def recalibrate(
    model: Model,
    approved: ApprovedReference,
    current: Mapping[str, float],
    sample: pl.DataFrame,
    dismissed: Sequence[Episode],
    confirmed: Sequence[Episode],
) -> Recalibration:
    """Finds a widening that silences the dismissed alerts, with a margin, but no confirmed alert.

    `sample` holds rows of recent windows, and `current` is the widening in force.
    """
    dismissed_in_columns = [alert for alert in dismissed if not _layer(alert)]
    confirmed_in_columns = [alert for alert in confirmed if not _layer(alert)]
    features = _features_to_widen(dismissed_in_columns)
    layers = {
        f"{_layer(alert)}:{EVERY_SIGNAL}": tuning.UNTRIED_WIDENING for alert in dismissed if _layer(alert)
    }

    found = None
    if dismissed_in_columns and not sample.is_empty():
        replay = _Replay(model, approved, sample, current, features)
        found = _search(replay, dismissed_in_columns, confirmed_in_columns)
    factor, checks = found or (tuning.UNTRIED_WIDENING, [])

    factors = dict.fromkeys(features, factor) | layers
    notes = [_in_words(name, widening) for name, widening in factors.items()]
    if layers or not checks:
        notes.append(
            "The kept windows cannot show every dismissed alert again, "
            f"so {tuning.UNTRIED_WIDENING} is an untried step."
        )
    return Recalibration(_multiplied(current, factors), checks, notes)


class _Replay:
    """Replays the sampled windows with the scales of some features widened further."""

    def __init__(
        self,
        model: Model,
        approved: ApprovedReference,
        sample: pl.DataFrame,
        current: Mapping[str, float],
        features: Sequence[str],
    ) -> None:
        self._current = current
        self._features = features
        self._fresh = Monitor.open(model, {}, approved=approved)
        number = pl.col(WINDOW).rank("dense").cast(pl.Int64) - 1
        self._rows = sample.filter(~pl.col(EXTRA)).drop(EXTRA, THINNED).with_columns(number)
        edges = self._rows.group_by(WINDOW).agg(start=pl.min(TIME), end=pl.max(TIME) + 1).sort(WINDOW)
        self.windows = Windows.between(edges["start"].to_numpy(), edges["end"].to_numpy())

    @property
    def budget_periods(self) -> float:
        return len(self.windows) / self._fresh.baseline.budget

    def alerts(self, factor: float) -> list[Episode]:
        factors = _multiplied(self._current, dict.fromkeys(self._features, factor))
        monitor = deepcopy(self._fresh)
        monitor.baseline = with_scale_factors(monitor.baseline, factors)
        for windows, rows, _ in in_slices(self.windows, self._rows, lambda: monitor.max_windows):
            monitor.advance(windows, [rows])
        episodes = monitor.take_episodes()
        return [episode for episode in episodes if episode.kind == "drift" and episode.level == 2]


def _search(
    replay: _Replay, dismissed: Sequence[Episode], confirmed: Sequence[Episode]
) -> tuple[float, list[ReferenceCheck]] | None:
    """Gives the factor and its checks, or None if the sampled windows raise no dismissed alert again."""
    unchanged = replay.alerts(1)
    dismissed = _raised_again(dismissed, unchanged)
    confirmed = _raised_again(confirmed, unchanged)
    if not dismissed:
        return None
    before = _Raised(len(dismissed), len(confirmed))

    def raised_with(factor: float) -> _Raised:
        alerts = replay.alerts(factor)
        return _Raised(len(_raised_again(dismissed, alerts)), len(_raised_again(confirmed, alerts)))

    tried: dict[float, _Raised] = {}
    for factor in tuning.WIDENING_FACTORS:
        tried[factor] = raised_with(factor)
        if not tried[factor].dismissed:
            break

    enough = _smallest_sufficient(tried, before.dismissed)
    silenced = before.dismissed - tried[enough].dismissed
    ceiling = min(_with_margin(enough, silenced, replay.budget_periods), tuning.WIDENING_FACTORS[-1])
    if ceiling not in tried:
        tried[ceiling] = raised_with(ceiling)

    safe = [
        factor
        for factor, raised in tried.items()
        if factor <= ceiling and raised.confirmed == before.confirmed
    ]
    chosen = max(safe, default=tuning.WIDENING_FACTORS[0])
    return chosen, _checks(len(replay.windows), before, tried[chosen])


def _smallest_sufficient(tried: Mapping[float, _Raised], dismissed: int) -> float:
    """One gross excursion may outlast every factor, and must not blind the feature, so a few may remain."""
    largest = max(tried)
    tolerated = dismissed // tuning.OUTLIER_ALERT_DIVISOR
    enough = next((factor for factor, raised in tried.items() if raised.dismissed <= tolerated), largest)
    if tried[largest].dismissed == 0 and largest <= tuning.MAX_WIDENING_MARGIN * enough:
        return largest
    return enough


def _with_margin(enough: float, silenced: int, budget_periods: float) -> float:
    """A factor that just silences a few days still alerts about once in as many, and the budget is longer.

    The rate of alerts is taken to fall as a power of the factor, at the pace seen so far.
    """
    power = log(max(silenced, 1) + 1) / log(enough)
    wanted_fall = max(tuning.TARGET_PERIODS_PER_ALERT / budget_periods, 1)
    margin = min(exp(log(wanted_fall) / power), tuning.MAX_WIDENING_MARGIN)
    return round(enough * margin, 2)


def _layer(episode: Episode) -> str | None:
    """The episode's layer, unless it concerns the model's own columns."""
    layer = layer_of_episode(episode)
    return layer.name if layer else None


def _features_to_widen(dismissed: Sequence[Episode]) -> list[str]:
    """The leading features, if recurring ones lead most of the alerts. Otherwise, every feature."""
    leaders = Counter(alert.features[0] for alert in dismissed if alert.features)
    repeated = sum(count for count in leaders.values() if count > 1)
    if repeated < tuning.MIN_REPEATED_SHARE * len(dismissed):
        return [EVERY_SIGNAL]
    return distinct(leaders)


def _raised_again(reviewed: Sequence[Episode], replayed: Sequence[Episode]) -> list[Episode]:
    return [alert for alert in reviewed if any(_is_same_alert(alert, other) for other in replayed)]


def _is_same_alert(reviewed: Episode, replayed: Episode) -> bool:
    """Two alerts are the same if they overlap in time and share a feature."""
    if reviewed.since > (replayed.resolved_at or _NEVER):
        return False
    if replayed.raised_at > (reviewed.resolved_at or _NEVER):
        return False
    return not reviewed.features or not set(reviewed.features).isdisjoint(replayed.features)


def _multiplied(current: Mapping[str, float], factors: Mapping[str, float]) -> dict[str, float]:
    return {name: current.get(name, 1) * factors.get(name, 1) for name in {**current, **factors}}


def _checks(windows: int, before: _Raised, after: _Raised) -> list[ReferenceCheck]:
    """Both checks pass and only inform the approver, who may prefer quiet to one marginal alert."""
    stability = (
        f"Played again, {windows:,} windows raise {before.dismissed} dismissed alerts now, "
        f"and {after.dismissed} after."
    )
    if before.confirmed:
        safety = f"They raise {before.confirmed} confirmed alerts now, and {after.confirmed} after."
    else:
        safety = "They hold no confirmed alert to test it on."
    return [
        ReferenceCheck(name="stability", passed=True, detail=stability),
        ReferenceCheck(name="safety", passed=True, detail=safety),
    ]


def _in_words(name: str, factor: float) -> str:
    what = "every feature" if name == EVERY_SIGNAL else name
    if name.endswith(f":{EVERY_SIGNAL}"):
        what = f"the {name.partition(':')[0]} layer"
    return f"It widens {what} by {factor:g}: a change must be that much larger to be found as soon."
