"""Whether the forecast would warn of harm sooner than daews does, on the deployments of results/field.py."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

import numpy as np

import daews
from benchmarks.results import field
from daews.arrays import Floats
from daews.config.schema import Model
from daews.encoders.harm import stage
from daews.episodes.episode import instant
from daews.offline.training.harm.deployment import Deployment
from daews.offline.training.harm.recording import HarmRecording, record

_DAY = timedelta(days=1)
Limits = tuple[float, float]  # an alert fires above the first, and ends below the second


@dataclass(frozen=True)
class FieldCase:
    recording: HarmRecording
    weekly_loss: dict[datetime, float]
    sent: list[dict]  # daews's own notifications of drift, of which some are of harm

    @classmethod
    def of(cls, stream: field.Stream, seed: int) -> Self:
        deployed = field.Deployment(stream, seed)
        live, keys = deployed.predicted(deployed.live), field.model_keys(stream)
        with stage.recording():  # so that no weights are needed
            alerts = daews.replay(live, deployed.reference, **keys).alerts
        sent = [each for each in field.notifications(alerts, deployed.end) if each["kind"] == "drift"]
        recording = record(Deployment(Model.model_validate(keys), deployed.reference, live))
        return cls(recording, deployed.weekly_loss(), sent)

    @property
    def stream(self) -> str:
        return self.recording.model.name

    def alerts_on(self, values: Floats, on: float, off: float) -> list[dict]:
        """Returns the notifications of an alert on the whole model's values, with hysteresis."""
        spans: list[dict] = []
        firing = False
        for end, value in zip(map(instant, self.recording.windows.ends.tolist()), values, strict=True):
            if firing:
                spans[-1]["until"] = end
                firing = not value < off
            elif firing := value > on:
                spans.append({"kind": "drift", "from": end, "until": end})
        return spans


@dataclass(frozen=True)
class Outcome:
    weeks: Counter
    delays: Floats  # in days, for each run of harmed weeks
    sent: int

    @classmethod
    def of(cls, cases: Sequence[FieldCase], sent: Sequence[list[dict]]) -> Self:
        pairs = list(zip(cases, sent, strict=True))
        weeks = sum((field.judge_weeks(case.weekly_loss, own, "") for case, own in pairs), Counter())
        delays = [delay for case, own in pairs for delay in _delays(case.weekly_loss, own)]
        return cls(weeks, np.array(delays), sum(map(len, sent)))

    @property
    def fine_red(self) -> int:
        return self.weeks[" fine red"]

    def against(self, usual: Self) -> str:
        """The interval resamples the runs of harm. Seeds share them, so it is too narrow."""
        drawn = np.random.default_rng(0).integers(len(self.delays), size=(1000, len(self.delays)))
        low, high = np.quantile(1 - self.delays[drawn].sum(1) / usual.delays[drawn].sum(1), [0.025, 0.975])
        return (
            f"fine weeks red {self.fine_red}/{self.weeks[' fine']},"
            f" harmed {self.weeks[' harmed red']}/{self.weeks[' harmed']}, {self.sent} notifications,"
            f" mean delay {self.delays.mean():.2f} days in {len(self.delays)} runs,"
            f" {1 - self.delays.sum() / usual.delays.sum():.0%} sooner ({low:.0%} to {high:.0%})"
        )


def _delays(loss: dict[datetime, float], sent: list[dict]) -> list[float]:
    """From the start of each run of harmed weeks until an alert fires; the whole run if none does."""
    harmed, delays = field.harmed_weeks(loss), []
    for first in sorted(week for week in harmed if week - field.WEEK not in harmed):
        after = first
        while after in harmed:
            after += field.WEEK
        fired = min((max(each["from"], first) for each in sent if each["until"] > first), default=after)
        delays.append((min(fired, after) - first) / _DAY)
    return delays


def with_alert(cases: Sequence[FieldCase], values: Sequence[Floats], limits: Limits) -> list[list[dict]]:
    """Returns each case's notifications, with an alert on `values` in the place of the warning of harm."""
    return [
        [each for each in case.sent if "outcome" not in each["layers"]] + case.alerts_on(own, *limits)
        for case, own in zip(cases, values, strict=True)
    ]


def best_limits(cases: Sequence[FieldCase], values: Sequence[Floats], choices: Sequence[Limits]) -> Limits:
    """Returns the limits that warn soonest, of those that cost these cases least beyond what daews does.

    The cost is in fine weeks red and in notifications. A week is red only if an alert fires on most of its
    days, so brief alerts would otherwise be free.
    """
    usual = Outcome.of(cases, [case.sent for case in cases])

    def rank(limits: Limits) -> tuple[int, float]:
        found = Outcome.of(cases, with_alert(cases, values, limits))
        return max(found.fine_red - usual.fine_red, 0) + max(found.sent - usual.sent, 0), found.delays.sum()

    return min(choices, key=rank)


def in_hindsight(cases: Sequence[FieldCase], values: Sequence[Floats], choices: Sequence[Limits]) -> Outcome:
    return Outcome.of(cases, with_alert(cases, values, best_limits(cases, values, choices)))


def held_out(cases: Sequence[FieldCase], values: Sequence[Floats], choices: Sequence[Limits]) -> Outcome:
    """Each stream gets the limits that were best on the other streams, as a user's stream would."""
    limits = {}
    for stream in {case.stream for case in cases}:
        others = [pair for pair in zip(cases, values, strict=True) if pair[0].stream != stream]
        limits[stream] = best_limits(*zip(*others, strict=True), choices)
    pairs = zip(cases, values, strict=True)
    return Outcome.of(cases, [with_alert([case], [own], limits[case.stream])[0] for case, own in pairs])
