"""One model's engine. `serve` and `replay` differ only in who calls `advance`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Bools, any_along
from daews.config.durations import MINUTE, WEEK
from daews.config.schema import Model
from daews.detectors.references import LOCAL_PERIOD
from daews.engine import codec, pipeline
from daews.engine.baseline import Baseline
from daews.engine.fit import Older, Past, fit
from daews.engine.history import Timeline
from daews.engine.provisional import Lessons
from daews.engine.publish import LastWindow, publish
from daews.engine.readings import check_boundaries
from daews.engine.record import Provenance
from daews.engine.reference import learn
from daews.engine.state import State, no_crossings
from daews.engine.versions import Approved, doubting
from daews.ingest.reference import Reference, read_reference, reference_digest
from daews.ingest.sensitive import key_mark
from daews.policy.boundaries import unknown_cohorts
from daews.policy.episode import Episode
from daews.policy.tracker import Cell, Open, Tracker
from daews.quality.volume import Traffic
from daews.snapshot.samples import Snapshot
from daews.summaries.roster import Roster
from daews.summaries.sample import Sampler
from daews.summaries.summarise import Closed, summarise
from daews.summaries.windows import WINDOW, Windows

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
    "review",
}
_VALUES_AT_ONCE = 2_000_000
_SAMPLE_BYTES = 32_000_000  # of all the windows that are kept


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
        self.version: int | None = None  # of the reference, for the records; set by whoever numbers them
        self._config_hash = sha256(model.model_dump_json(exclude={"reference"}).encode()).hexdigest()[:16]
        self._sampler, self._sampled_from = Sampler(model, 0, []), 0

    @classmethod
    def start(cls, model: Model, reference: Reference | None, fingerprint: str = "") -> Self:
        check_boundaries(model)
        baseline, register, fleet = learn(model, reference)
        return cls(model, baseline, State.start(model, baseline, register, fleet), fingerprint)

    @classmethod
    def open(
        cls,
        model: Model,
        parts: Mapping[str, bytes],
        read: Callable[[Model], Reference] = read_reference,
        approved: Approved | None = None,
    ) -> Self:
        """Carries on from stored parts, as far as they fit the config and the `approved` reference."""
        check_boundaries(model)
        fingerprint = _fingerprint(model, approved)
        stored = codec.decode(_Stored, parts["state"]) if "state" in parts else None
        if stored and stored.fingerprint == fingerprint:
            monitor = cls(model, codec.decode(Baseline, parts["baseline"]), stored.state, fingerprint)
            monitor._resume(stored, parts)
            return monitor
        reference = approved.read() if approved else read(model) if model.reference else None
        monitor = cls.start(model, reference, fingerprint)
        if approved:
            monitor.baseline = doubting(monitor.baseline, monitor.roster, approved.moves)
        if stored:
            if approved and stored.fingerprint.startswith(_settings(model)):
                monitor._keep_watching_quality(stored.state, codec.decode(Baseline, parts["baseline"]))
            monitor._state.windows, monitor._state.end = stored.state.windows, stored.state.end
            monitor._abandon(stored.state.drift_episodes)
            monitor._abandon(stored.state.quality_episodes)
        return monitor

    @staticmethod
    def would_reset(model: Model, parts: Mapping[str, bytes], approved: Approved | None = None) -> bool:
        if "state" not in parts:
            return False
        return codec.decode(_Stored, parts["state"]).fingerprint != _fingerprint(model, approved)

    @staticmethod
    def at_stake(parts: Mapping[str, bytes]) -> tuple[int, list[Episode]]:
        """The windows that a stored monitor has seen, and its open episodes."""
        state = codec.decode(_Stored, parts["state"]).state
        return state.windows, [
            each.episode for each in (*state.drift_episodes.open, *state.quality_episodes.open)
        ]

    @property
    def roster(self) -> Roster:
        return self._state.register.roster

    @property
    def end(self) -> int:
        """Of the newest closed window; 0 before the first."""
        return self._state.end

    @property
    def windows(self) -> int:
        return self._state.windows

    def level(self, cell: Cell) -> int:
        return int(self._state.drift.track.level[cell]) if self._state.drift else 0

    def open_episodes(self) -> list[Episode]:
        return [
            each.episode for each in (*self._state.drift_episodes.open, *self._state.quality_episodes.open)
        ]

    def open_drift(self, episode_id: str | None) -> Open | None:
        return next((each for each in self._state.drift_episodes.open if each.episode.id == episode_id), None)

    def take_sample(self) -> pl.DataFrame:
        """Of the windows of the last `advance`, which are numbered from the model's first."""
        rows, self._sampler = self._sampler.sample(), Sampler(self.model, 0, [])
        return rows if rows.is_empty() else rows.with_columns(pl.col(WINDOW) + self._sampled_from)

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
        levels = np.flatnonzero(state.drift.track.level.any(axis=1)).tolist() if state.drift else []
        raised = [self.roster.names[cohort] for cohort in levels if cohort or len(levels) == 1]
        self._sampler = Sampler(self.model, _SAMPLE_BYTES // kept_windows(self.model), raised)
        self._sampled_from, chunks = state.windows, self._sampler.tap(chunks, len(windows))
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

    def notes(self) -> list[str]:
        """What went unwatched so far."""
        register = self._state.register
        return unknown_cohorts(self.model, register.roster) + [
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
        provenance = Provenance(
            self._config_hash, self.version, self._sampler, state.windows - self._sampled_from
        )
        self._result = result = pipeline.run(
            self.model, self.baseline, state, windows, closed, whole, provenance
        )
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
                older=Older(drift.anchor, any_along(state.drift.track.level > 0, 0)),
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

    def _keep_watching_quality(self, old: State, before: Baseline) -> None:
        """A reference with the same cohorts and cycles must not make a silent source look well."""
        state, names = self._state, self.roster.names
        same_cycles = before.calendar == self.baseline.calendar and (before.volume is None) == (
            self.baseline.volume is None
        )
        if not (same_cycles and old.register.roster.names[: len(names)] == names):
            return
        if (
            before.volume
            and self.baseline.volume
            and not np.array_equal(before.volume.mean, self.baseline.volume.mean)
        ):
            return
        state.register.roster, state.quality = old.register.roster, old.quality
        state.newest, state.blind, state.starts = old.newest, old.blind, old.starts
        state.quality_episodes, old.quality_episodes = old.quality_episodes, Tracker()

    def _abandon(self, tracker: Tracker) -> None:
        self._changed |= {episode.id: episode for episode in tracker.forget(0, self._state.end)}


def kept_windows(model: Model) -> int:
    """How many recent windows keep a sample of their rows: three weeks, or at least a day."""
    length = model.window.micros
    return int(np.clip(3 * WEEK // length + 1, 96, 1500)) if length >= MINUTE else 192


def _settings(model: Model) -> str:
    return sha256((model.model_dump_json(exclude=_LIVE_SETTINGS) + key_mark(model)).encode()).hexdigest()


def _fingerprint(model: Model, approved: Approved | None) -> str:
    return f"{_settings(model)} {approved.key if approved else reference_digest(model)}"


def _boundaries(model: Model) -> str:
    return model.model_dump_json(include={"boundaries"})
