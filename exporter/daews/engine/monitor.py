"""One model's engine. `serve` and `replay` differ only in who calls `advance`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Bools
from daews.config.schema import Model
from daews.detectors.references import LOCAL_PERIOD
from daews.engine import codec, pipeline
from daews.engine.baseline import Baseline
from daews.engine.fit import Past, fit
from daews.engine.history import Timeline
from daews.engine.provisional import Lessons
from daews.engine.publish import LastWindow, publish
from daews.engine.readings import check_boundaries
from daews.engine.reference import learn
from daews.engine.state import State, no_crossings
from daews.ingest.reference import Reference, read_reference, reference_digest
from daews.policy.episode import Episode
from daews.policy.tracker import Tracker
from daews.quality.volume import Traffic
from daews.snapshot.samples import Snapshot
from daews.summaries.summarise import Closed, summarise
from daews.summaries.windows import Windows

# A change to any other setting, or to the reference file, means a new baseline.
_LIVE_SETTINGS = {
    "reference",
    "grace",
    "boundaries",
    "risk",
    "reversible",
    "min_effect",
    "local_limit",
    "max_series",
    "kserve",
}
_VALUES_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class _Stored:
    """What changes with every window."""

    fingerprint: str
    boundaries: str
    state: State
    last: LastWindow | None


@dataclass(frozen=True)
class _Periods:
    periods: list[Past]


class Monitor:
    def __init__(self, model: Model, baseline: Baseline, state: State, fingerprint: str = "") -> None:
        self.model, self.baseline, self._state, self._fingerprint = model, baseline, state, fingerprint
        self._result: pipeline.Result | None = None
        self._last: LastWindow | None = None
        self._changed: dict[str, Episode] = {}
        self._saved_baseline: Baseline | None = None
        self._saved_periods = 0

    @classmethod
    def start(cls, model: Model, reference: Reference | None, fingerprint: str = "") -> Self:
        check_boundaries(model)
        baseline, register, fleet = learn(model, reference)
        return cls(model, baseline, State.start(model, baseline, register, fleet), fingerprint)

    @classmethod
    def open(
        cls, model: Model, parts: Mapping[str, bytes], read: Callable[[Model], Reference] = read_reference
    ) -> Self:
        """Carries on from stored parts, as far as they fit the config."""
        check_boundaries(model)
        fingerprint = _fingerprint(model)
        stored = codec.decode(_Stored, parts["state"]) if "state" in parts else None
        if stored and stored.fingerprint == fingerprint:
            monitor = cls(model, codec.decode(Baseline, parts["baseline"]), stored.state, fingerprint)
            monitor._resume(stored, parts)
            return monitor
        monitor = cls.start(model, read(model) if model.reference else None, fingerprint)
        if stored:
            monitor._state.windows, monitor._state.end = stored.state.windows, stored.state.end
            monitor._abandon(stored.state.drift_episodes)
            monitor._abandon(stored.state.quality_episodes)
        return monitor

    @staticmethod
    def would_reset(model: Model, parts: Mapping[str, bytes]) -> bool:
        return "state" in parts and codec.decode(_Stored, parts["state"]).fingerprint != _fingerprint(model)

    @property
    def max_windows(self) -> int:
        """How many windows to close at once, for flat memory."""
        values = (
            (len(self._state.register.roster) + 8)
            * (len(self.baseline.basis.names) + 3)
            * self.baseline.basis.width
        )
        return int(np.clip(_VALUES_AT_ONCE // values, 1, 512))

    def advance(
        self, windows: Windows, chunks: Iterable[pl.DataFrame], *, cut_short: bool = False
    ) -> Timeline:
        """Closes windows. The result does not depend on how many are closed at once.

        `cut_short` says that the data ends inside the last of them, so its volume means nothing.
        """
        state = self._state
        with pipeline.span("daews.summarise"):
            closed = summarise(self.model, self.baseline.basis, state.register, len(windows), chunks)
        whole = np.arange(len(windows)) < len(windows) - cut_short
        timelines, first = [], 0
        while first < len(windows):
            part = slice(first, min(first + LOCAL_PERIOD - state.windows % LOCAL_PERIOD, len(windows)))
            timelines.append(self._run(windows[part], closed[part], whole[part]))
            first = part.stop
        return Timeline.chain(timelines)

    def snapshot(self) -> Snapshot:
        return publish(self.model, self.baseline, self._state, self._last_window())

    def take_episodes(self) -> list[Episode]:
        """Those that began, rose or ended since the last call."""
        episodes, self._changed = list(self._changed.values()), {}
        return episodes

    def overflow_notes(self) -> list[str]:
        register = self._state.register
        return [
            f"{rows:,} rows belong to {what} beyond `max_{what}`, and were only watched as part of `all`."
            for what, rows in (("cohorts", register.cohort_overflow), ("devices", register.device_overflow))
            if rows
        ]

    def save(self) -> dict[str, bytes]:
        """The parts that changed since the last call."""
        state = self._state
        if state.drift:
            state.drift.recent = state.drift.recent.trimmed()
        lean = replace(state, lessons=replace(state.lessons, periods=[]))
        stored = _Stored(self._fingerprint, _boundaries(self.model), lean, self._last_window())
        parts = {"state": codec.encode(stored)}
        if self._saved_baseline is not self.baseline:
            parts["baseline"] = codec.encode(self.baseline)
        if "baseline" in parts or self._saved_periods != len(state.lessons.periods):
            parts["lessons"] = codec.encode(_Periods(state.lessons.periods))
        self._saved_baseline, self._saved_periods = self.baseline, len(state.lessons.periods)
        return parts

    def _last_window(self) -> LastWindow | None:
        """Worked out on demand, since a replay never asks."""
        if self._result:
            self._last, self._result = LastWindow.of(self._result), None
        return self._last

    def _run(self, windows: Windows, closed: Closed, whole: Bools) -> Timeline:
        state = self._state
        self._result = result = pipeline.run(self.model, self.baseline, state, windows, closed, whole)
        self._changed |= {episode.id: episode for episode in result.episodes}
        if self.baseline.calibration == "provisional":
            fleet = result.evaluated.fleet
            past = Past(windows, closed.summary, fleet.silent_regular, fleet.regular)
            state.lessons.attend(past, warned=bool((result.timeline.levels == 2).any()))
        if state.windows % LOCAL_PERIOD == 0:
            self._end_period()
        return result.timeline

    def _end_period(self) -> None:
        state, drift = self._state, self.baseline.drift
        if not (state.drift and drift):
            return
        state.drift.stage.local.decide(self.model.local_limit, drift.anchor.signals)
        if self.baseline.calibration == "provisional" and (past := state.lessons.end_period(self.model)):
            roster = state.register.roster
            self.baseline = fit(
                self.model,
                self.baseline.basis,
                roster,
                past.widened(len(roster)),
                real=True,
                anchor=drift.anchor,
            )
            assert self.baseline.drift
            state.lessons, state.drift = Lessons(), state.drift.recalibrated(self.model, self.baseline.drift)
            state.quality.traffic = Traffic.none()

    def _resume(self, stored: _Stored, parts: Mapping[str, bytes]) -> None:
        state = self._state
        state.lessons.periods = codec.decode(_Periods, parts["lessons"]).periods
        self._saved_baseline, self._saved_periods = self.baseline, len(state.lessons.periods)
        self._last = stored.last
        if stored.boundaries != _boundaries(self.model):
            signals = state.drift.track.level.shape[1] if state.drift else 0
            state.boundaries = no_crossings(self.model)
            for episode in state.drift_episodes.forget(signals, state.end):
                self._changed[episode.id] = episode

    def _abandon(self, tracker: Tracker) -> None:
        self._changed |= {episode.id: episode for episode in tracker.forget(0, self._state.end)}


def _fingerprint(model: Model) -> str:
    return sha256(
        (model.model_dump_json(exclude=_LIVE_SETTINGS) + reference_digest(model)).encode()
    ).hexdigest()


def _boundaries(model: Model) -> str:
    return model.model_dump_json(include={"boundaries"})
