"""The monitor of one model or layer. `serve` and `replay` differ only in who calls its `advance`."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, any_along
from daews.breaks.looks import SampledRows, look_length, thinned
from daews.breaks.stage import BreakStage
from daews.checkpoint import codec
from daews.config.digest import config_hash
from daews.config.durations import MINUTE, WEEK
from daews.config.pauses import Pause
from daews.config.schema import Derived, Model
from daews.drift.fit import PreviousAnchor
from daews.drift.tuning import LOCAL_PERIOD
from daews.episodes.episode import Episode, instant
from daews.episodes.tracker import Cell, OpenEpisode
from daews.history.table import HistoryTable
from daews.ingest.reference_file import Reference, read_reference
from daews.ingest.validation import add_missing_columns
from daews.isolation import isolated
from daews.levels.boundaries import unknown_cohorts
from daews.metrics.samples import Snapshot
from daews.monitor import resets
from daews.monitor.arrivals import Arrivals
from daews.monitor.checkpoint import (
    ARRIVALS,
    BASELINE,
    STATE,
    WARM_UP,
    Checkpoint,
    StoredMonitor,
    WarmUpPeriods,
    boundaries_of,
)
from daews.monitor.firing import FiringUpdater, OutsideEvidence
from daews.monitor.fitting.approved_reference import ApprovedReference
from daews.monitor.fitting.baseline import Baseline
from daews.monitor.fitting.budget_change import rebudgeted
from daews.monitor.fitting.fit import ReferenceWindows, fit
from daews.monitor.fitting.from_reference import learn_baseline
from daews.monitor.fitting.widening import widen_moved_features
from daews.monitor.outputs.batch_verdict import BatchVerdict, judge_batch
from daews.monitor.outputs.boundary_check import check_boundaries
from daews.monitor.outputs.evidence import Provenance
from daews.monitor.outputs.history import HistoryTabulator
from daews.monitor.outputs.snapshot import LastWindow, build_snapshot
from daews.monitor.outputs.timeline import Timeline
from daews.monitor.pipeline import BreakWindows, Pipeline, PipelineResult, span
from daews.monitor.settings import BUDGET, REFERENCE, Grouping, settings_of
from daews.monitor.state import MonitorState
from daews.monitor.warm_up import WarmUp
from daews.monitor.window_inputs import RowsOrPart, SummarySpec, WindowInputs
from daews.notifications.importance import feature_importance
from daews.notifications.policy import as_shown
from daews.quality.checks import Checklist
from daews.releases.comparison import ReleaseComparison
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import WINDOW, Windows
from daews.windows.late_rows import LateRowCounter, LateRows
from daews.windows.pauses import Exemptions, PauseSpan, spans_of
from daews.windows.sampling import Sampler
from daews.windows.summaries.summarise import ClosedWindows

_VALUES_AT_ONCE = 2_000_000  # bin counts in the summary of one call to `advance`
_SMALL_VALUES_AT_ONCE = 400_000
_MAX_WINDOWS_AT_ONCE = 512
_ROOM_FOR_NEW_COHORTS = 8
_EXTRA_HISTOGRAMS = 3  # about as many as a summary has besides those of the columns

_SAMPLE_BYTES = 32_000_000  # of all the windows that keep a sample
_SAMPLED_TIME = 3 * WEEK
_MIN_SAMPLED_WINDOWS, _MAX_SAMPLED_WINDOWS = 96, 1500
_SAMPLED_WINDOWS_WITHOUT_CYCLE = 192


class Monitor:
    """Takes in closed windows, and gives episodes and gauges. It does no I/O, and reads no clock.

    `start` learns from a reference, and `open` continues from a checkpoint. `advance` closes windows, after
    which `take_episodes`, `snapshot` and `save` give the results.
    """

    def __init__(
        self, model: Model, baseline: Baseline, state: MonitorState, settings: dict[str, str] | None = None
    ) -> None:
        self.model = model
        self.baseline = baseline
        self._state = state
        self._settings = settings or {}
        self._result: PipelineResult | None = None
        self._last_shown: LastWindow | None = None
        self._changed_episodes: dict[str, Episode] = {}
        self._saved_baseline: Baseline | None = None
        self._saved_periods = 0
        self.verdicts: list[BatchVerdict] = []  # on the batches of the last `advance`
        self.version: int | None = None  # of the reference, for the records; set by whoever numbers them
        self._config_hash = config_hash(model)
        self.outside = OutsideEvidence()
        self.record_history: Callable[[HistoryTable], None] | None = None  # is given every closed window
        self._sampler = Sampler(model, 0, [])
        self._sampled_from = 0  # the number of the sampler's first window
        self._pauses = spans_of(model.pauses, model.timezone)

    @classmethod
    def start(cls, model: Model, reference: Reference | None, settings: dict[str, str] | None = None) -> Self:
        """Learns a baseline from the reference, and starts with no live windows."""
        check_boundaries(model)
        baseline, state = isolated(model.name, _learn, model, reference) if reference else _learn(model, None)
        return cls(model, baseline, state, settings)

    @classmethod
    def open(
        cls,
        model: Model,
        parts: Mapping[str, bytes],
        read: Callable[[Model], Reference] = read_reference,
        approved: ApprovedReference | None = None,
    ) -> Self:
        """Continues from stored parts, as far as they fit the config and the `approved` reference."""
        check_boundaries(model)
        settings = settings_of(model, approved)
        stored = StoredMonitor.read(model, parts, settings)

        def reference() -> Reference | None:
            return approved.read() if approved else read(model) if model.reference else None

        if stored and stored.baseline_holds:
            monitor = cls._resume(stored, parts, settings)
            # An earlier release of daews may have written the state.
            if _lacks_break_detectors(model, monitor.baseline, monitor._state) and (rows := reference()):
                monitor._state = isolated(
                    model.name, _with_break_detectors, model, monitor.baseline, monitor._state, rows
                )
            return monitor
        monitor = cls.start(model, reference(), settings)
        if approved:
            monitor.baseline = widen_moved_features(monitor.baseline, monitor.cohort_index, approved.moves)
        grouping = Grouping.of(settings)
        if stored:
            unexplained = approved.keeps if approved else ()
            monitor._note_changed(stored.carry_over(monitor._state, monitor.baseline, grouping, unexplained))
        elif ARRIVALS in parts:  # a repair has removed the rest
            arrivals = codec.decode(Arrivals, parts[ARRIVALS])
            monitor._note_changed(arrivals.restore(monitor._state, model, monitor.baseline, grouping))
        return monitor

    @classmethod
    def as_stored(cls, model: Model, parts: Mapping[str, bytes]) -> Self | None:
        """Returns a copy with whichever reference it has, or None if it is not fitted to this config yet."""
        any_reference = ApprovedReference("", partial(read_reference, model))
        stored = StoredMonitor.read(model, parts, settings_of(model, any_reference))
        if not stored or stored.changes.keys - {REFERENCE}:
            return None
        return cls._resume(stored, parts, stored.saved.settings)

    @classmethod
    def _resume(cls, stored: StoredMonitor, parts: Mapping[str, bytes], settings: dict[str, str]) -> Self:
        """Continues with the stored baseline and the whole stored state."""
        baseline = stored.baseline
        if BUDGET in stored.changes.keys:
            baseline = rebudgeted(baseline, stored.model)
        monitor = cls(stored.model, baseline, stored.saved.state, settings)
        monitor._note_changed(stored.resume(parts))
        monitor._last_shown = stored.saved.last
        monitor._saved_baseline = stored.baseline
        monitor._saved_periods = len(stored.saved.state.warm_up.periods)
        return monitor

    @property
    def cohort_index(self) -> CohortIndex:
        return self._state.cohort_index

    @cached_property
    def history_tabulator(self) -> HistoryTabulator:
        return HistoryTabulator(self.model, self.baseline, self._state.notifications.importance)

    @property
    def end(self) -> int:
        """The end of the newest closed window, or 0 before the first."""
        return self._state.end

    @property
    def windows(self) -> int:
        """The number of closed windows."""
        return self._state.windows

    def level(self, cell: Cell) -> int:
        return int(self._state.drift.level_state.level[cell]) if self._state.drift else 0

    def open_episodes(self) -> list[Episode]:
        return list(map(as_shown, self._state.open_episodes()))

    def open_drift(self, episode_id: str | None) -> OpenEpisode | None:
        """Returns the open episode of drift that has this id, with its cells."""
        open_episodes = self._state.drift_episodes.open
        return next((opened for opened in open_episodes if opened.episode.id == episode_id), None)

    def take_sample(self) -> pl.DataFrame:
        """Returns a sample of the last `advance`'s rows, with windows numbered from the model's first."""
        rows = self._sampler.sample()
        self._sampler = Sampler(self.model, 0, [])
        return rows if rows.is_empty() else rows.with_columns(pl.col(WINDOW) + self._sampled_from)

    @property
    def max_windows(self) -> int:
        """The number of windows to close at once, so that memory stays flat."""
        basis = self.baseline.basis
        cohorts = len(self.cohort_index) + _ROOM_FOR_NEW_COHORTS
        values_per_window = cohorts * (len(basis.names) + _EXTRA_HISTOGRAMS) * basis.width
        # Old releases are evicted between periods, so a model with releases stops at the end of each.
        limit = self._windows_left_in_period if self.model.version else _MAX_WINDOWS_AT_ONCE
        # The pipeline takes a period at a time, so more windows than that pay only if they are small.
        limit = min(limit, max(_SMALL_VALUES_AT_ONCE // values_per_window, LOCAL_PERIOD))
        return int(np.clip(_VALUES_AT_ONCE // values_per_window, 1, limit))

    def summary_spec(self) -> SummarySpec:
        """Returns what another process needs to summarise rows for `advance`."""
        breaks = self._state.breaks
        return SummarySpec(
            self.model,
            self.baseline.basis,
            self.cohort_index,
            breaks.gross.columns if breaks and breaks.gross else (),
            breaks.segments.detector if breaks and breaks.segments else None,
            _SAMPLE_BYTES // kept_windows(self.model),
            self._cohorts_with_drift(),
        )

    def advance(self, windows: Windows, chunks: Iterable[RowsOrPart], *, cut_short: bool = False) -> Timeline:
        """Closes windows. The result does not depend on how many are closed at once.

        `cut_short` says that the data ends inside the last of them, so its volume means nothing.
        """
        state = self._state
        self._apply_past_pauses()
        self.verdicts = []
        closed, late_rows, of_breaks = self._read(windows, chunks)
        whole = np.ones(len(windows), bool)
        if cut_short:
            whole[-1:] = False

        timelines = []
        first = 0
        while first < len(windows):
            ahead = slice(first, first + LOCAL_PERIOD)
            end = first + self._windows_at_once(windows[ahead], closed.summary.rows[ahead])
            part = slice(first, end)
            timelines.append(
                self._run_pipeline(
                    windows[part],
                    closed[part],
                    whole[part],
                    late_rows.within(first, end),
                    of_breaks[part],
                    is_newest=end == len(windows),
                )
            )
            first = end

        period_ended = state.windows % LOCAL_PERIOD < len(windows)
        if period_ended:
            self._note_changed(resets.evict_cohorts(self.model, self.baseline, state))
            resets.evict_devices(self.model, state)
        return Timeline.chain(timelines)

    @property
    def look_length(self) -> int | None:
        """The span of one look at the open window, in microseconds; None if this monitor takes no looks."""
        return look_length(self.model) if self._state.breaks and self._state.breaks.gross else None

    @property
    def looked_until(self) -> int:
        return self._state.breaks.gross.looked_until if self._state.breaks and self._state.breaks.gross else 0

    @property
    def pauses(self) -> list[PauseSpan]:
        return self._pauses

    def confirm(self, episode_ids: Collection[str]) -> bool:
        """Sets the episodes that reviewers have confirmed. Says whether one that did not fire now does."""
        self.outside.confirmed = episode_ids
        silent = [
            opened
            for opened in self._state.open_with_cells()
            if opened.episode.id in episode_ids and not opened.episode.is_firing
        ]
        for opened in silent:
            opened.episode = opened.episode.fired(instant(self.end), "raised", opened.episode.impact)
        self._note_changed(opened.episode for opened in silent)
        return bool(silent)

    def look_sample(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Returns the few of these rows that looks take. Only for a monitor that has a `look_length`."""
        assert self._state.breaks
        assert self._state.breaks.gross
        return thinned(add_missing_columns(rows, self.model), self.model, self._state.breaks.gross.columns)

    def shows_break(self, samples: Sequence[pl.DataFrame], until: int) -> bool:
        """Says whether a `look` at these results of `look_sample` would raise anything. Changes nothing."""
        assert self._state.breaks
        assert self._state.breaks.gross
        trial = deepcopy(self._state.breaks.gross)
        rows = SampledRows.of(samples, self.model, trial.columns, self.cohort_index)
        return bool(trial.look(self.model, self.cohort_index, rows, until, self._pauses))

    def look(self, chunks: Iterable[pl.DataFrame], until: int) -> bool:
        """Looks for gross breaks in the oldest open windows. Says whether an incident began or spread.

        `until` is the end of a look in one of the first two. The chunks must hold all the rows from
        `looked_until` up to then, and may hold others. The incident is the one that closing would give.
        """
        gross = self._state.breaks.gross if self._state.breaks else None
        if not gross:
            return False
        parts = [
            thinned(add_missing_columns(chunk, self.model), self.model, gross.columns) for chunk in chunks
        ]
        rows = SampledRows.of(parts, self.model, gross.columns, self.cohort_index).between(self.end, until)
        episodes = gross.look(self.model, self.cohort_index, rows, until, self._pauses)
        if episodes:
            firing = FiringUpdater(self.model, self.baseline, self._state, self.outside, self.windows, until)
            firing.update_gross_breaks()
            self._note_changed([*episodes, *firing.changed.values()])
        return bool(episodes)

    @property
    def approved_releases(self) -> list[str | None]:
        """The releases that the reference speaks for."""
        return self._state.releases.known if self._state.releases else []

    def comparisons(self) -> list[ReleaseComparison]:
        return self._state.releases.comparisons(self.model) if self._state.releases else []

    def pause(self, pauses: Iterable[Pause]) -> bool:
        """Sets all the pauses other than the config's. Says whether the snapshot may have changed."""
        self._pauses = spans_of([*self.model.pauses, *pauses], self.model.timezone)
        return self._apply_past_pauses()

    def expect_reference_volume(self) -> None:
        """Lets a model that has had rows, but has lost all record of them, be found silent."""
        self._state.quality.volume.expect_reference_volume(len(self.cohort_index))

    def snapshot(self) -> Snapshot:
        return build_snapshot(self.model, self.baseline, self._state, self._last_window())

    def take_episodes(self) -> list[Episode]:
        """Returns the episodes that began, rose or ended since the last call."""
        episodes = list(map(as_shown, self._changed_episodes.values()))
        self._changed_episodes = {}
        return episodes

    def notes(self) -> list[str]:
        """Returns a sentence on each thing that has gone unmonitored or untold so far."""
        summariser = self._state.summariser
        notes = unknown_cohorts(self.model, summariser.cohort_index)
        notes += self._state.releases.notes() if self._state.releases else []
        notes += self._state.quality.flaws.notes(Checklist(self.baseline.basis.names))
        overflows = {"cohorts": summariser.cohort_overflow, "devices": summariser.device_overflow}
        return notes + [
            f"{rows:,} rows belong to {what} beyond `max_{what}`, and were only watched as part of `all`."
            for what, rows in overflows.items()
            if rows
        ]

    def save(self) -> dict[str, bytes]:
        """Returns the stored form of the parts that changed since the last call."""
        state = self._state
        if state.drift:
            state.drift.recent = state.drift.recent.trimmed()
        without_periods = replace(state, warm_up=replace(state.warm_up, periods=[]))
        checkpoint = Checkpoint(
            self._settings, boundaries_of(self.model), without_periods, self._last_window()
        )
        parts = {STATE: codec.encode(checkpoint)}
        if not isinstance(self.model, Derived):
            arrivals, _ = Arrivals.of(state, self.baseline, Grouping.of(self._settings)).with_columns(())
            parts[ARRIVALS] = codec.encode(arrivals)
        if self._saved_baseline is not self.baseline:
            parts[BASELINE] = codec.encode(self.baseline)
        if BASELINE in parts or self._saved_periods != len(state.warm_up.periods):
            parts[WARM_UP] = codec.encode(WarmUpPeriods(state.warm_up.periods))
        self._saved_baseline = self.baseline
        self._saved_periods = len(state.warm_up.periods)
        return parts

    @property
    def _windows_left_in_period(self) -> int:
        return LOCAL_PERIOD - self.windows % LOCAL_PERIOD

    def _last_window(self) -> LastWindow | None:
        """The last window's gauges are computed on demand, because a replay never asks for them."""
        if self._result:
            self._last_shown = LastWindow.of(self._result)
            self._result = None
        return self._last_shown

    def _apply_past_pauses(self) -> bool:
        """Applies the pauses that were entered after their windows had closed. Says whether any changed."""
        state = self._state
        if self._pauses == state.pauses:
            return False
        for pause in self._pauses:
            closed_part = replace(pause, until=min(pause.until, state.end))
            if not any(applied.contains(closed_part) for applied in state.pauses):
                self._note_changed(resets.apply_past_pause(state, self.baseline, pause))
        state.pauses = self._pauses
        return True

    def _read(
        self, windows: Windows, chunks: Iterable[RowsOrPart]
    ) -> tuple[ClosedWindows, LateRows, BreakWindows]:
        """Reads the rows once. On the way, it samples them and counts the late ones."""
        summariser, late = self._state.summariser, LateRowCounter(self.model, windows)
        self._sampler = Sampler(self.model, 0, [])  # frees the last windows' rows
        with span("daews.summarise"):
            inputs = WindowInputs(self.summary_spec(), summariser, len(windows), chunks, late.add)
        self._sampler, self._sampled_from = inputs.sampler, self.windows
        of_breaks = BreakWindows(inputs.breaks.sampled_rows(), inputs.breaks.segment_sums)
        return inputs.closed, late.late_rows(summariser), of_breaks

    def _cohorts_with_drift(self) -> list[str]:
        """Returns the cohorts that have a level of drift. `all` counts only if no other cohort has one."""
        if not self._state.drift:
            return []
        cohorts = np.flatnonzero(self._state.drift.level_state.level.any(axis=1)).tolist()
        return [self.cohort_index.names[cohort] for cohort in cohorts if cohort > 0 or len(cohorts) == 1]

    def _windows_at_once(self, windows: Windows, rows: Floats) -> int:
        """Returns how many of these windows can go through the pipeline together.

        A batch and a paused window go alone. The others stop where a period ends or a cohort may retire.
        """
        if self.model.window.batch:
            return 1
        count = min(len(windows), self._windows_left_in_period)
        for pause in self._pauses:
            count = int(np.flatnonzero(pause.covers(windows.starts, windows.ends)).min(initial=count))
        until_retirement = self._state.activity.windows_left(self.model, self.cohort_index, rows)
        return max(min(count, until_retirement), 1)

    def _run_pipeline(
        self,
        windows: Windows,
        closed: ClosedWindows,
        whole: Bools,
        late_rows: LateRows,
        of_breaks: BreakWindows,
        *,
        is_newest: bool,
    ) -> Timeline:
        """Scores the windows, and then does what is due after them: retirement, warm-up, a period's end."""
        state, rows = self._state, closed.summary.rows
        provenance = Provenance(
            self._config_hash, self.version, self._sampler, state.windows - self._sampled_from
        )
        exemptions = Exemptions.of(
            self._pauses, windows, self.cohort_index, state.activity.still_retired(rows)
        )
        self._result = None  # it is as large as the next one
        self._result = result = Pipeline(
            self.model,
            self.baseline,
            state,
            windows,
            closed,
            whole,
            exemptions,
            late_rows,
            provenance,
            of_breaks,
            self.outside,
            is_newest,
        ).run()
        self._note_changed(result.episodes)
        if self.record_history:
            cohorts, expected_rows = self.cohort_index.names, result.evaluated.quality.expected_rows
            self.record_history(
                self.history_tabulator.table(self.baseline, cohorts, windows, closed.summary, expected_rows)
            )
        if self.model.window.batch:
            self.verdicts.append(judge_batch(result, state, exemptions.quality[0]))

        self.cohort_index.count_windows(rows)
        retiring = state.activity.add_windows(self.model, self.cohort_index, rows, exemptions)
        if retiring.any():
            self._note_changed(resets.retire(state, self.baseline, retiring))
        if self.baseline.calibration == "provisional":
            self._add_to_warm_up(windows, result, exemptions)
        if state.windows % LOCAL_PERIOD == 0:
            self._end_period()
        return result.timeline

    def _add_to_warm_up(self, windows: Windows, result: PipelineResult, exemptions: Exemptions) -> None:
        scored = result.evaluated
        summary = scored.translation.summary if scored.translation else scored.summary
        failed_batch = bool(self.verdicts) and self.verdicts[-1].state == "drift"
        unsound = failed_batch or (result.timeline.levels == 2).any() or exemptions.quality.any()
        self._state.warm_up.add(
            ReferenceWindows(windows, summary, scored.fleet.silent_regular, scored.fleet.regular),
            unsound=bool(unsound),
        )

    def _end_period(self) -> None:
        """Updates what learns once in a period: releases' references, the local reference and the warm-up."""
        state, drift = self._state, self.baseline.drift
        if not (state.drift and drift):
            return
        if state.releases:
            state.releases.references.end_period()
        state.drift.stage.local.end_period(self.model.local_limit, drift.anchor.signals)
        if self.baseline.calibration == "provisional":
            warm_up_windows = state.warm_up.end_period(self.model)
            if warm_up_windows:
                self._calibrate(warm_up_windows)

    def _calibrate(self, warm_up_windows: ReferenceWindows) -> None:
        """Replaces the provisional baseline by one that is calibrated on live windows."""
        state, provisional = self._state, self.baseline
        assert state.drift
        assert provisional.drift
        cohorts, length = len(self.cohort_index), self.model.window.micros
        drifting = any_along(state.drift.level_state.level > 0, 0)
        calibrated = isolated(
            self.model.name,
            fit,
            self.model,
            provisional.basis,
            self.cohort_index,
            warm_up_windows.widened(cohorts),
            real=True,
            older=PreviousAnchor(provisional.drift.anchor, drifting),
        )
        assert calibrated.drift
        self.baseline = replace(calibrated, learned_live=True)
        state.warm_up = WarmUp()
        state.drift = state.drift.recalibrated(self.model, calibrated.drift)
        state.quality.volume.convert(
            provisional.volume_shape(cohorts, length), calibrated.volume_shape(cohorts, length), state.end
        )

    def _note_changed(self, episodes: Iterable[Episode]) -> None:
        self._changed_episodes |= {episode.id: episode for episode in episodes}


def _learn(model: Model, reference: Reference | None) -> tuple[Baseline, MonitorState]:
    baseline, summariser, fleet, step_threshold = learn_baseline(model, reference)
    state = MonitorState.start(model, baseline, summariser, fleet)
    if reference and _lacks_break_detectors(model, baseline, state):
        state = _with_break_detectors(model, baseline, state, reference, step_threshold)
    return baseline, state


def _lacks_break_detectors(model: Model, baseline: Baseline, state: MonitorState) -> bool:
    return bool(baseline.drift and not state.breaks and not isinstance(model, Derived))


def _with_break_detectors(
    model: Model,
    baseline: Baseline,
    state: MonitorState,
    reference: Reference,
    step_threshold: float | None = None,
) -> MonitorState:
    step_threshold = step_threshold or learn_baseline(model, reference).step_threshold
    rows = add_missing_columns(reference.batch, model)
    state.breaks = BreakStage.start(model, baseline.basis, rows, state.cohort_index, step_threshold)
    state.notifications.importance = feature_importance(model, baseline.basis, rows)
    return state


def kept_windows(model: Model) -> int:
    """Returns how many recent windows keep a sample of their rows: three weeks' worth, within limits."""
    length = model.window.micros
    if length < MINUTE:
        return _SAMPLED_WINDOWS_WITHOUT_CYCLE
    return int(np.clip(_SAMPLED_TIME // length + 1, _MIN_SAMPLED_WINDOWS, _MAX_SAMPLED_WINDOWS))
