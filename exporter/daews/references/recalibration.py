"""Finds how much to widen a baseline's scales, by playing recent windows again."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from math import exp, log

import polars as pl

from daews.config.schema import Model
from daews.episodes.episode import Episode, instant
from daews.episodes.wording import distinct
from daews.ingest.batch import TIME
from daews.monitor.fitting.approved_reference import EVERY, ApprovedReference, widened
from daews.monitor.monitor import Monitor
from daews.references.versions import ReferenceCheck
from daews.windows.grid import WINDOW, Windows, rows_of
from daews.windows.sampling import EXTRA, THINNED

_FACTORS = (1.25, 1.5, 1.75, 2.0, 2.5, 3.0, 4.0)
_UNTRIED = 1.5
_MOST_MARGIN = 1.5
_OWN_LAYERS = ("outcome", "grounding")


@dataclass(frozen=True)
class Recalibration:
    widened: dict[str, float]  # in all, with earlier recalibrations
    checks: list[ReferenceCheck]
    notes: list[str]


def recalibrate(
    model: Model,
    approved: ApprovedReference,
    current: Mapping[str, float],
    kept: pl.DataFrame,
    dismissed: Sequence[Episode],
    confirmed: Sequence[Episode],
) -> Recalibration:
    """A widening under which no dismissed alert returns, with a margin, short of losing a confirmed one.

    `kept` is the sample of recent windows, and `current` the widening in force.
    """
    own = [each for each in dismissed if not _layer(each)]
    names = _blamed(own)
    layers = {f"{_layer(each)}:{EVERY}": _UNTRIED for each in dismissed if _layer(each)}
    tried = None
    if own and not kept.is_empty():
        trial = _Trial(model, approved, kept, current, names)
        tried = _search(trial, own, [each for each in confirmed if not _layer(each)])
    factor, checks = tried or (_UNTRIED, [])
    factors = dict.fromkeys(names, factor) | layers
    notes = [_in_words(name, each) for name, each in factors.items()]
    if layers or not checks:
        notes.append(
            f"The kept windows cannot show every dismissed alert again, so {_UNTRIED} is an untried step."
        )
    return Recalibration(_times(current, factors), checks, notes)


class _Trial:
    """Plays the kept windows with the scales of some features widened further."""

    def __init__(
        self,
        model: Model,
        approved: ApprovedReference,
        kept: pl.DataFrame,
        current: Mapping[str, float],
        names: Sequence[str],
    ) -> None:
        self._current, self._names = current, names
        self._fresh = Monitor.open(model, {}, approved=approved)
        number = pl.col(WINDOW).rank("dense").cast(pl.Int64) - 1
        self._rows = kept.filter(~pl.col(EXTRA)).drop(EXTRA, THINNED).with_columns(number)
        edges = self._rows.group_by(WINDOW).agg(start=pl.min(TIME), end=pl.max(TIME) + 1).sort(WINDOW)
        self.windows = Windows.between(edges["start"].to_numpy(), edges["end"].to_numpy())

    @property
    def periods(self) -> float:
        """Of the budget."""
        return len(self.windows) / self._fresh.baseline.budget

    def alerts(self, factor: float) -> list[Episode]:
        factors = _times(self._current, dict.fromkeys(self._names, factor))
        monitor = deepcopy(self._fresh)
        monitor.baseline = widened(monitor.baseline, factors)
        size = monitor.max_windows
        for first in range(0, len(self.windows), size):
            monitor.advance(self.windows[first : first + size], [rows_of(self._rows, first, first + size)])
        return [each for each in monitor.take_episodes() if each.kind == "drift" and each.level == 2]


def _search(
    trial: _Trial, dismissed: Sequence[Episode], confirmed: Sequence[Episode]
) -> tuple[float, list[ReferenceCheck]] | None:
    """None if the kept windows do not raise any dismissed alert again."""
    before = trial.alerts(1)
    false, true = _found(dismissed, before), _found(confirmed, before)
    if not false:
        return None
    left: dict[float, tuple[int, int]] = {}

    def attempt(factor: float) -> tuple[int, int]:
        after = trial.alerts(factor)
        return left.setdefault(factor, (len(_found(false, after)), len(_found(true, after))))

    for step in _FACTORS:
        if not attempt(step)[0]:
            break
    # One gross excursion may outlast every step, and must not blind the feature.
    enough = next(step for step, (still, _) in left.items() if still <= len(false) // 4 or step == max(left))
    if left[max(left)][0] == 0 and max(left) <= _MOST_MARGIN * enough:
        enough = max(left)
    most = min(_with_margin(enough, len(false) - left[enough][0], trial.periods), _FACTORS[-1])
    attempt(most)
    factor = max(
        (each for each, (_, still) in left.items() if each <= most and still == len(true)),
        default=_FACTORS[0],
    )
    return factor, _checks(len(trial.windows), (len(false), left[factor][0]), (len(true), left[factor][1]))


def _with_margin(enough: float, alerts: int, periods: float) -> float:
    """What just silences a few days still alerts about once in as many, and the budget is longer.

    The rate is taken to fall as a power of the factor, at the pace seen so far. The aim is half the budget.
    """
    power = log(max(alerts, 1) + 1) / log(enough)
    return round(enough * min(exp(log(max(2 / periods, 1)) / power), _MOST_MARGIN), 2)


def _layer(episode: Episode) -> str | None:
    return next((name for name in _OWN_LAYERS if name in episode.layers), None)


def _blamed(dismissed: Sequence[Episode]) -> list[str]:
    """The features that keep coming back; every one, unless those lead most of the alerts."""
    leaders = Counter(each.features[0] for each in dismissed if each.features)
    repeated = sum(count for count in leaders.values() if count > 1)
    if repeated < 0.75 * len(dismissed):
        return [EVERY]
    return distinct(leaders)


def _found(known: Sequence[Episode], alerts: Sequence[Episode]) -> list[Episode]:
    """Those of the known alerts that a trial raises too: at the same time, and of the same feature."""
    never = instant(2**57)

    def same(one: Episode, other: Episode) -> bool:
        together = one.since <= (other.resolved_at or never) and other.raised_at <= (one.resolved_at or never)
        return together and (not one.features or bool({*one.features} & {*other.features}))

    return [each for each in known if any(same(each, alert) for alert in alerts)]


def _times(current: Mapping[str, float], factors: Mapping[str, float]) -> dict[str, float]:
    return {name: current.get(name, 1) * factors.get(name, 1) for name in {**current, **factors}}


def _checks(windows: int, false: tuple[int, int], true: tuple[int, int]) -> list[ReferenceCheck]:
    """They inform the approver, who may well prefer quiet to one marginal find."""
    quiet = f"Played again, {windows:,} windows raise {false[0]} dismissed alerts now, and {false[1]} after."
    safe = f"They raise {true[0]} confirmed alerts now, and {true[1]} after."
    return [
        ReferenceCheck(name="stability", passed=True, detail=quiet),
        ReferenceCheck(
            name="safety",
            passed=True,
            detail=safe if true[0] else "They hold no confirmed alert to test it on.",
        ),
    ]


def _in_words(name: str, factor: float) -> str:
    what = "every feature" if name == EVERY else name
    if name.endswith(f":{EVERY}"):
        what = f"the {name.partition(':')[0]} layer"
    return f"It widens {what} by {factor:g}: a change must be that much larger to be found as soon."
