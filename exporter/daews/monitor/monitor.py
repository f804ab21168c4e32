"""One model's engine. `serve` and `replay` differ only in who calls `advance`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from hashlib import sha256
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, any_along
from daews.checkpoint import codec
from daews.config.durations import MINUTE, WEEK
from daews.config.pauses import Pause
from daews.config.schema import Derived, Model
from daews.drift.fit import PreviousAnchor
from daews.drift.tuning import LOCAL_PERIOD
from daews.episodes.episode import Episode
from daews.episodes.tracker import Cell, OpenEpisode
from daews.ingest.reference_file import Reference, read_reference
from daews.levels.boundaries import unknown_cohorts
from daews.metrics.samples import Snapshot
from daews.monitor import pipeline, resets
from daews.monitor.arrivals import Arrivals
from daews.monitor.checkpoint import (
    ARRIVALS,
    BASELINE,
    LESSONS,
    STATE,
    Checkpoint,
    StoredMonitor,
    WarmUpPeriods,
    boundaries_of,
)
from daews.monitor.fitting.approved_reference import ApprovedReference, widen_moved_features
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.fitting.budget_change import rebudgeted
from daews.monitor.fitting.fit import ReferenceWindows, fit
from daews.monitor.fitting.reference_windows import learn
from daews.monitor.outputs.batch_verdict import BatchVerdict, judge_batch
from daews.monitor.outputs.evidence import Provenance
from daews.monitor.outputs.gauges import check_boundaries
from daews.monitor.outputs.snapshot import LastWindow, publish
from daews.monitor.outputs.timeline import Timeline
from daews.monitor.scoring import span
from daews.monitor.settings import BUDGET, Grouping, settings_of
from daews.monitor.state import MonitorState
from daews.monitor.warm_up import WarmUp
from daews.releases.comparison import ReleaseComparison
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import WINDOW, Windows
from daews.windows.late_rows import LateRowCounter, LateRows
from daews.windows.pauses import Exemptions, spans_of
from daews.windows.sampling import Sampler
from daews.windows.summaries.summarise import ClosedWindows, summarise

_VALUES_AT_ONCE = 2_000_000
_SAMPLE_BYTES = 32_000_000  # of all the windows that are kept


class Monitor:
    def __init__(
        self, model: Model, baseline: Baseline, state: MonitorState, settings: dict[str, str] | None = None
    ) -> None:
        self.model, self.baseline, self._state, self._settings = model, baseline, state, settings or {}
        self._result: pipeline.PipelineResult | None = None
        self._last: LastWindow | None = None
        self._changed: dict[str, Episode] = {}
        self._saved_baseline: Baseline | None = None
        self._saved_periods = 0
        self.verdicts: list[BatchVerdict] = []  # on the batches of the last `advance`
        self.version: int | None = None  # of the reference, for the records; set by whoever numbers them
        self._config_hash = sha256(model.model_dump_json(exclude={"reference"}).encode()).hexdigest()[:16]
        self._sampler, self._sampled_from = Sampler(model, 0, []), 0
        self._spans = spans_of(model.pauses, model.timezone)

    @classmethod
    def start(cls, model: Model, reference: Reference | None, settings: dict[str, str] | None = None) -> Self:
        check_boundaries(model)
        baseline, summariser, fleet = learn(model, reference)
        return cls(model, baseline, MonitorState.start(model, baseline, summariser, fleet), settings)

    @classmethod
    def open(
        cls,
        model: Model,
        parts: Mapping[str, bytes],
        read: Callable[[Model], Reference] = read_reference,
        approved: ApprovedReference | None = None,
    ) -> Self:
        """Carries on from stored parts, as far as they fit the config and the `approved` reference."""
        check_boundaries(model)
        settings = settings_of(model, approved)
        stored = StoredMonitor.read(model, parts, settings)
        if stored and stored.stands:
            baseline = (
                rebudgeted(stored.baseline, model) if BUDGET in stored.changes.keys else stored.baseline
            )
            monitor = cls(model, baseline, stored.saved.state, settings)
            monitor._note(stored.resume(parts))
            monitor._last, monitor._saved_baseline = stored.saved.last, stored.baseline
            monitor._saved_periods = len(stored.saved.state.warm_up.periods)
            return monitor
        reference = approved.read() if approved else read(model) if model.reference else None
        monitor = cls.start(model, reference, settings)
        if approved:
            monitor.baseline = widen_moved_features(monitor.baseline, monitor.cohort_index, approved.moves)
        grouping = Grouping.of(settings)
        if stored:
            monitor._note(stored.bequeath(monitor._state, monitor.baseline, grouping))
        elif ARRIVALS in parts:  # a repair has removed the rest
            arrivals = codec.decode(Arrivals, parts[ARRIVALS])
            monitor._note(arrivals.restore(monitor._state, model, monitor.baseline, grouping))
        return monitor

    @property
    def cohort_index(self) -> CohortIndex:
        return self._state.summariser.cohort_index

    @property
    def end(self) -> int:
        """Of the newest closed window; 0 before the first."""
        return self._state.end

    @property
    def windows(self) -> int:
        return self._state.windows

    def level(self, cell: Cell) -> int:
        return int(self._state.drift.level_state.level[cell]) if self._state.drift else 0

    def open_episodes(self) -> list[Episode]:
        return self._state.open_episodes()

    def open_drift(self, episode_id: str | None) -> OpenEpisode | None:
        return next((each for each in self._state.drift_episodes.open if each.episode.id == episode_id), None)

    def take_sample(self) -> pl.DataFrame:
        """Of the windows of the last `advance`, which are numbered from the model's first."""
        rows, self._sampler = self._sampler.sample(), Sampler(self.model, 0, [])
        return rows if rows.is_empty() else rows.with_columns(pl.col(WINDOW) + self._sampled_from)

    @property
    def max_windows(self) -> int:
        """How many windows to close at once, for flat memory."""
        values = (
            (len(self._state.summariser.cohort_index) + 8)
            * (len(self.baseline.basis.names) + 3)
            * self.baseline.basis.width
        )
        # The places of old releases are freed between periods.
        most = LOCAL_PERIOD - self.windows % LOCAL_PERIOD if self.model.version else 512
        return int(np.clip(_VALUES_AT_ONCE // values, 1, most))

    def advance(
        self, windows: Windows, chunks: Iterable[pl.DataFrame], *, cut_short: bool = False
    ) -> Timeline:
        """Closes windows. The result does not depend on how many are closed at once.

        `cut_short` says that the data ends inside the last of them, so its volume means nothing.
        """
        state = self._state
        self._pardon()
        levels = np.flatnonzero(state.drift.level_state.level.any(axis=1)).tolist() if state.drift else []
        raised = [self.cohort_index.names[cohort] for cohort in levels if cohort or len(levels) == 1]
        self._sampler = Sampler(self.model, _SAMPLE_BYTES // kept_windows(self.model), raised)
        self._sampled_from, chunks = state.windows, self._sampler.tap(chunks, len(windows))
        count, self.verdicts = LateRowCounter(self.model, windows), []
        chunks = count.tap(chunks)
        with span("daews.summarise"):
            closed = summarise(self.model, self.baseline.basis, state.summariser, len(windows), chunks)
        whole = np.arange(len(windows)) < len(windows) - cut_short
        timelines, first, late = [], 0, count.found(state.summariser)
        while first < len(windows):
            ahead = slice(first, first + LOCAL_PERIOD)
            part = slice(first, first + self._together(windows[ahead], closed.summary.rows[ahead]))
            timelines.append(
                self._run(windows[part], closed[part], whole[part], late.within(first, part.stop))
            )
            first = part.stop
        if state.windows % LOCAL_PERIOD < len(windows):
            self._note(resets.evict_cohorts(self.model, self.baseline, state))
            resets.evict_devices(self.model, state)
        return Timeline.chain(timelines)

    @property
    def approved_releases(self) -> list[str | None]:
        return self._state.releases.known if self._state.releases else []

    def comparisons(self) -> list[ReleaseComparison]:
        return self._state.releases.comparisons(self.model) if self._state.releases else []

    def pause(self, pauses: Iterable[Pause]) -> bool:
        """Sets all the pauses beside the config's. Says whether that changed what should be published."""
        self._spans = spans_of([*self.model.pauses, *pauses], self.model.timezone)
        return self._pardon()

    def expect_reference_volume(self) -> None:
        """Until live rows say otherwise. For a model that has had rows, but has lost all record of them."""
        self._state.quality.volume.expect_reference_volume(len(self.cohort_index))

    def snapshot(self) -> Snapshot:
        return publish(self.model, self.baseline, self._state, self._last_window())

    def take_episodes(self) -> list[Episode]:
        """Those that began, rose or ended since the last call."""
        episodes, self._changed = list(self._changed.values()), {}
        return episodes

    def notes(self) -> list[str]:
        """What went unwatched so far."""
        summariser = self._state.summariser
        notes = unknown_cohorts(self.model, summariser.cohort_index)
        notes += self._state.releases.notes() if self._state.releases else []
        return notes + [
            f"{rows:,} rows belong to {what} beyond `max_{what}`, and were only watched as part of `all`."
            for what, rows in (
                ("cohorts", summariser.cohort_overflow),
                ("devices", summariser.device_overflow),
            )
            if rows
        ]

    def save(self) -> dict[str, bytes]:
        """The parts that changed since the last call."""
        state = self._state
        if state.drift:
            state.drift.recent = state.drift.recent.trimmed()
        lean = replace(state, warm_up=replace(state.warm_up, periods=[]))
        parts = {
            STATE: codec.encode(
                Checkpoint(self._settings, boundaries_of(self.model), lean, self._last_window())
            )
        }
        if not isinstance(self.model, Derived):
            arrivals, _ = Arrivals.of(state, self.baseline, Grouping.of(self._settings)).with_columns(())
            parts[ARRIVALS] = codec.encode(arrivals)
        if self._saved_baseline is not self.baseline:
            parts[BASELINE] = codec.encode(self.baseline)
        if BASELINE in parts or self._saved_periods != len(state.warm_up.periods):
            parts[LESSONS] = codec.encode(WarmUpPeriods(state.warm_up.periods))
        self._saved_baseline, self._saved_periods = self.baseline, len(state.warm_up.periods)
        return parts

    def _last_window(self) -> LastWindow | None:
        """Worked out on demand, since a replay never asks."""
        if self._result:
            self._last, self._result = LastWindow.of(self._result), None
        return self._last

    def _pardon(self) -> bool:
        """Clears the state of the pauses that were entered after their windows had closed."""
        state = self._state
        if self._spans == state.pauses:
            return False
        for each in self._spans:
            closed_part = replace(each, until=min(each.until, state.end))
            if not any(known.holds(closed_part) for known in state.pauses):
                self._note(resets.apply_past_pause(state, self.baseline, each))
        state.pauses = self._spans
        return True

    def _together(self, windows: Windows, rows: Floats) -> int:
        """How many of these go through the stages at once. A paused window goes alone, as does a batch."""
        if self.model.window.batch:
            return 1
        state = self._state
        count = min(len(windows), LOCAL_PERIOD - state.windows % LOCAL_PERIOD)
        for each in self._spans:
            count = int(np.flatnonzero(each.covers(windows.starts, windows.ends)).min(initial=count))
        return max(min(count, state.activity.windows_left(self.model, self.cohort_index, rows)), 1)

    def _run(self, windows: Windows, closed: ClosedWindows, whole: Bools, late: LateRows) -> Timeline:
        state = self._state
        provenance = Provenance(
            self._config_hash, self.version, self._sampler, state.windows - self._sampled_from
        )
        exemptions = Exemptions.of(
            self._spans, windows, self.cohort_index, state.activity.away(closed.summary.rows)
        )
        self._result = result = pipeline.run(
            self.model, self.baseline, state, windows, closed, whole, exemptions, late, provenance
        )
        self._note(result.episodes)
        if self.model.window.batch:
            self.verdicts.append(judge_batch(result, state, exemptions.quality[0]))
        self.cohort_index.attend(closed.summary.rows)
        if (
            due := state.activity.follow(self.model, self.cohort_index, closed.summary.rows, exemptions)
        ).any():
            self._note(resets.retire(state, self.baseline, due))
        if self.baseline.calibration == "provisional":
            fleet, told = result.evaluated.fleet, result.evaluated.translation
            past = ReferenceWindows(
                windows, told.summary if told else closed.summary, fleet.silent_regular, fleet.regular
            )
            failed = any(each.state == "drift" for each in self.verdicts[-1:])
            state.warm_up.attend(
                past, unsound=bool(failed or (result.timeline.levels == 2).any() or exemptions.quality.any())
            )
        if state.windows % LOCAL_PERIOD == 0:
            self._end_period()
        return result.timeline

    def _end_period(self) -> None:
        state, drift = self._state, self.baseline.drift
        if not (state.drift and drift):
            return
        if state.releases:
            state.releases.references.end_period()
        state.drift.stage.local.decide(self.model.local_limit, drift.anchor.signals)
        if self.baseline.calibration == "provisional" and (past := state.warm_up.end_period(self.model)):
            cohort_index, length = state.summariser.cohort_index, self.model.window.micros
            before = self.baseline.volume_shape(len(cohort_index), length)
            self.baseline = fit(
                self.model,
                self.baseline.basis,
                cohort_index,
                past.widened(len(cohort_index)),
                real=True,
                older=PreviousAnchor(drift.anchor, any_along(state.drift.level_state.level > 0, 0)),
            )
            self.baseline = replace(self.baseline, learned_live=True)
            assert self.baseline.drift
            state.warm_up, state.drift = WarmUp(), state.drift.recalibrated(self.model, self.baseline.drift)
            state.quality.volume.convert(
                before, self.baseline.volume_shape(len(cohort_index), length), state.end
            )

    def _note(self, episodes: Iterable[Episode]) -> None:
        self._changed |= {episode.id: episode for episode in episodes}


def kept_windows(model: Model) -> int:
    """How many recent windows keep a sample of their rows: three weeks, or at least a day."""
    length = model.window.micros
    return int(np.clip(3 * WEEK // length + 1, 96, 1500)) if length >= MINUTE else 192
