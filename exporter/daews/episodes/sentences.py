"""Puts measurements into words. A finding stores the measurements that its text was made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from math import isclose

import numpy as np

from daews.episodes import tuning
from daews.episodes.figures import counted, duration, number, percent
from daews.episodes.measurement import ComparedWith, Measurement, MeasurementRole, Period

_AGAINST: dict[ComparedWith | None, str] = {
    "reference": "usually",
    "whole_reference": "in the whole reference, which has too few windows of this cohort",
    "served_cohorts": "usually in the cohorts that it served",
    "reference_loss": "in the reference",
    "usual_volume": "expected",
    "predictions": "expected from the predictions and inputs",
    "inputs": "expected from the inputs",
}


@dataclass(frozen=True)
class ColumnChange:
    """One statistic of a column, with the same statistic of an earlier period and of other rows."""

    measurements: Sequence[Measurement]
    is_ordinary: bool = False  # the move is no more than noise, so it is given no direction

    def of(self, role: MeasurementRole) -> Measurement | None:
        return next((each for each in self.measurements if each.role == role), None)

    @property
    def change(self) -> Measurement:
        return self.measurements[0]

    @property
    def own_move(self) -> float:
        return self._move("change", "before")

    @property
    def move_of_peers(self) -> float:
        return self._move("peers", "peers_before")

    @property
    def is_relative(self) -> bool:
        """Whether the news is how far the cohort is from its peers, and not how far it has moved."""
        own_move, move_of_peers = self.own_move, self.move_of_peers
        if self.change.statistic != "mean" and (peers := self.of("peers")):
            own_move, move_of_peers = _cohens_h(self.change, own_move), _cohens_h(peers, move_of_peers)
        own, relative = abs(own_move), abs(own_move - move_of_peers)
        is_shared = move_of_peers * np.sign(own_move) > tuning.OWN_MOVE_SHARE * own
        if own < tuning.OWN_MOVE_SHARE * relative:
            return True
        return bool(is_shared and relative > tuning.SMALLEST_RELATIVE_MOVE * own)

    @property
    def move(self) -> float:
        """The signed size with which the sentence begins."""
        return self.own_move - self.move_of_peers if self.is_relative else self.own_move

    @property
    def effect_size(self) -> float:
        """The move in standard deviations of single rows, which for a share is Cohen's h."""
        if self.change.statistic == "mean":
            return self.move / (self.change.deviation or 1)
        return _cohens_h(self.change, self.move)

    def in_words(self, label: str = "") -> str:
        """`label` names a category."""
        change, before = self.change, self.of("before")
        text = f"{self._headline(label)}{self._statement()} ({rows_in_period(change)})"
        if before:
            usual = "" if before.expected is None else f" against {self._figure(before.expected)}"
            text += (
                f", after {self._figure(before.value)}{usual} in the {length(before.period)} before the step"
            )
        if peers := self.of("peers"):
            text += f", while {self._move_of_peers_in_words(peers)}"
        return text

    def direction_in_words(self) -> str:
        """Says no more than which way the values went, for when the figures may not be given."""
        if self.change.statistic in ("category_share", "cohort_share"):
            return "changed"
        return f"{self._direction()}{self._relation}"

    def _move(self, role: MeasurementRole, earlier_role: MeasurementRole) -> float:
        later, earlier = self.of(role), self.of(earlier_role)
        return (later.excess if later else 0) - (earlier.excess if earlier else 0)

    @property
    def _peers(self) -> str:
        return "the other rows" if self.change.segment else "its peers"

    @property
    def _relation(self) -> str:
        return f" relative to {self._peers}" if self.is_relative else ""

    def _headline(self, label: str) -> str:
        change = self.change
        if self.is_ordinary:
            return f"back near normal: {label} is " if label else "back near normal: "
        if change.statistic in ("category_share", "cohort_share"):
            verb = "rose" if self.move > 0 else "fell"
            return f"{label} {verb}{self._relation}, at " if self.is_relative else f"{label} {verb} to "
        if self.is_relative and abs(self.own_move) < tuning.SMALLEST_RELATIVE_MOVE * abs(self.move_of_peers):
            return f"did not move with {self._peers}: "
        text = self._direction()
        if change.statistic == "mean":
            text += f" by {number(abs(self.move))}"
            text += f" ({self.move / change.deviation:+.2f} sd)" if change.deviation else ""
        return f"{text}{self._relation}: "

    def _direction(self) -> str:
        statistic, is_up = self.change.statistic, self.move > 0
        if statistic == "share_outside":
            return "more spread out" if is_up else "less spread out"
        if statistic == "share_between":
            return "changed in shape"
        is_up = is_up != (statistic == "share_below")
        if self.of("before"):
            return "stepped up" if is_up else "stepped down"
        if statistic == "mean":
            return "up" if is_up else "down"
        return "higher" if is_up else "lower"

    def _statement(self) -> str:
        change = self.change
        value = self._figure(change.value)
        low, high, *_ = *map(self._bound, change.bounds), "", ""
        text = {
            "mean": f"mean {value}",
            "share_above": f"{value} of values are above {low}",
            "share_below": f"{value} of values are {low} or less",
            "share_between": f"{value} of values are between {low} and {high}",
            "share_outside": f"{value} of values are outside {low} to {high}",
            "category_share": f"{value} of values",
            "cohort_share": f"{value} of rows",
        }[change.statistic]
        if change.expected is not None:
            text += f", against {self._figure(change.expected)} {_AGAINST[change.comparison]}"
        return text

    def _bound(self, bound: float) -> str:
        """A bound between two round values is given whole, so that it is not rounded onto one of them."""
        whole = f"{bound:,.{tuning.DIGITS_OF_A_ROUND_BOUND}g}"
        is_round = isclose(float(whole.replace(",", "")), bound)
        return whole if is_round else number(bound, (self.change.deviation or 0) * tuning.BOUND_DEVIATIONS)

    def _figure(self, value: float) -> str:
        if self.change.statistic != "mean":
            return percent(value, max(abs(self.move) / 4, tuning.FINEST_SHARE))
        return number(
            value, max(abs(self.move) / 10, (self.change.deviation or 0) * tuning.FINEST_DEVIATIONS)
        )

    def _move_of_peers_in_words(self, peers: Measurement) -> str:
        if peers.statistic == "mean":
            direction = "down" if self.move_of_peers < 0 else "up"
            return f"{self._peers} are {direction} by {number(abs(self.move_of_peers))}"
        share, earlier = self._figure(peers.value), self.of("peers_before")
        if earlier:
            return f"in {self._peers} it went from {self._figure(earlier.value)} to {share}"
        return f"in {self._peers} it is {share}, against {self._figure(peers.expected or 0)}"


def _cohens_h(share: Measurement, move: float) -> float:
    """Returns the size of a move that led to this share. The same move counts for more in a rare share."""
    earlier, later = np.arcsin(np.sqrt(np.clip([share.value - move, share.value], 0, 1)))
    return float(2 * (later - earlier))


def against(measurement: Measurement, *, is_share: bool = False) -> tuple[str, str]:
    """Returns the value and the words for what was expected, with enough digits to tell the two apart."""
    assert measurement.expected is not None
    write = percent if is_share else number
    scale = tuning.FINEST_SHARE * (1 if is_share else abs(measurement.expected))
    resolution = max(abs(measurement.excess) / 4, scale)
    expected = f"{write(measurement.expected, resolution)} {_AGAINST[measurement.comparison]}"
    return write(measurement.value, resolution), f"against {expected}"


def rows_in_period(measurement: Measurement, noun: str = "value") -> str:
    """Gives such words as "90 values in the last 3 hours"."""
    if measurement.rows is None:
        return f"in {last(measurement.period)}"
    noun = "row" if measurement.statistic == "cohort_share" else noun
    return f"{counted(measurement.rows, noun)} in {last(measurement.period)}"


def last(period: Period) -> str:
    return f"the last {length(period)}"


def length(period: Period) -> str:
    """Gives such words as "hour" or "3 windows", to follow "the"."""
    if period.timezone:
        words = duration((period.end - period.start) // timedelta(microseconds=1))
    else:
        words = counted(period.windows, "window")
    return words.removeprefix("1 ") if words.count(" ") == 1 else words
