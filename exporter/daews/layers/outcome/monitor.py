"""The statistics and state of one model's outcome layer.

A window is taken in twice: by `score_label_free` when it closes, and by `score_labelled` when its labels have
matured. `serve` and `replay` differ only in when they call the second.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from math import isfinite
from typing import TYPE_CHECKING

import msgspec
import numpy as np
import polars as pl

from daews.arrays import Floats
from daews.checkpoint import codec
from daews.checkpoint.component import Component
from daews.config.outcome import CLASS_MEASURES, ESTIMATED, MEASURES
from daews.config.schema import Model
from daews.drift.tuning import LOCAL_PERIOD
from daews.episodes import disclosure
from daews.episodes.current_reading import CurrentReading
from daews.episodes.episode import Episode, instant
from daews.episodes.tracker import current_readings
from daews.ingest.batch import ID
from daews.ingest.reference_file import Reference
from daews.layers.gauges import merged
from daews.layers.loss_report import LOSS_REPORT, StoredLossReport
from daews.layers.outcome import gauges, performance, releases
from daews.layers.outcome.boundaries import SELECTION, OutcomeBoundaries, OutcomeBoundaryState, merge_thin
from daews.layers.outcome.columns import COHORT
from daews.layers.outcome.diagnosis import OutcomeDiagnosis, RecentLabels, summarised
from daews.layers.outcome.harm.monitor import HarmMonitor, HarmState
from daews.layers.outcome.label_sums import LabelSums, terms_of_a_cohort
from daews.layers.outcome.labels.chunked_table import TableChunks
from daews.layers.outcome.labels.join import LabelCounts
from daews.layers.outcome.performance import CELL
from daews.layers.outcome.proxies import ProxyLayer
from daews.layers.outcome.records import OutcomeStateRecord
from daews.layers.outcome.tuning import SHUFFLED_EFFECT_FACTOR
from daews.layers.outcome.window_inputs import (
    IS_LABELLED,
    OutcomePart,
    OutcomeSums,
    rows_by_cell,
    rows_of_proxies,
    rows_of_residuals,
)
from daews.metrics import catalog
from daews.metrics.samples import Sample, Snapshot
from daews.metrics.status import UNKNOWN_STATUS, MonitorStatus
from daews.monitor.fitting.approved_reference import ApprovedReference
from daews.monitor.monitor import Monitor
from daews.monitor.outputs.timeline import Timeline
from daews.monitor.window_inputs import RowsOrPart
from daews.releases.comparison import ReleaseTrials
from daews.windows.cohorts import ALL, CohortIndex, at_positions
from daews.windows.grid import WINDOW, Windows
from daews.windows.pauses import Exemptions
from daews.windows.retirement import CohortActivity

if TYPE_CHECKING:
    from daews.layers.outcome.layer import OutcomeLayer

# The names of the checkpoint's parts.
STATE, LABELS_PREFIX, _PROXIES_PREFIX = "state", "labels/", "proxies/"
# The names of the stored tables and boundaries of the two steps.
_LABEL_FREE, _LABELLED = "early", "scored"

_TERMS_AT_ONCE = 2_000_000

_RESIDUAL_STEP = "No action is needed: if the model's loss rises and stays up, a warning of harm says so."


@dataclass
class OutcomeState(Component, record=OutcomeStateRecord):
    """What the layer stores beside its two monitors. The fields' names are part of the stored format."""

    signature: str  # of the layer that the counts and the waiting rows belong to
    tally: LabelCounts = field(default_factory=LabelCounts)
    cohort_index: CohortIndex = field(default_factory=CohortIndex)  # of the gauges and the boundaries
    splits: tuple[str, ...] = ()
    recent_labels: RecentLabels = field(default_factory=RecentLabels)
    told: list[Episode] = field(default_factory=list)  # the open episodes, with their diagnosis
    standings: list[OutcomeBoundaryState] = field(default_factory=list)  # label-free, then labelled
    windows: int = 0  # that were scored with their labels
    foreseen: int = 0  # windows that were scored without labels
    activity: CohortActivity = field(default_factory=CohortActivity)
    trials: ReleaseTrials = field(default_factory=lambda: ReleaseTrials("outcomes"))
    harm: HarmState | None = None


class OutcomeMonitor:
    """`harm` monitors the loss, `labels` the labels' residuals, and `proxies` label-free signs of error."""

    def __init__(self, layer: "OutcomeLayer", parts: Mapping[str, bytes], table_chunks: TableChunks) -> None:
        self._layer, self.model, self._table_chunks = layer, layer.parent, table_chunks
        self._expectation = layer.fitted.expectation
        self._proxy: ProxyLayer | None = None
        if ProxyLayer.is_configured(self.model):
            self._proxy = replace(ProxyLayer.of(self.model), approved=layer.approved)
        self.state = self._restore(parts)
        self._boundaries = self._open_boundaries()
        self.harm = HarmMonitor(self.model, layer.fitted.loss, self.state.cohort_index, self.state.harm)
        self.state.harm = self.harm.state
        self._changed: dict[str, Episode] = {}
        self.proxies: Monitor | None = None
        if proxy := self._proxy:
            self.proxies = self._open(proxy.model, _parts_under(_PROXIES_PREFIX, parts), proxy.reference)
        self.labels = self._open_labels(_parts_under(LABELS_PREFIX, parts)) if self.model.label else None

    def _open_boundaries(self) -> dict[str, OutcomeBoundaries]:
        """Each boundary is checked in the step that knows its quantity."""
        model, measures = self.model, (*MEASURES.get(self.model.task or "", ()), *CLASS_MEASURES)
        labelled = tuple(
            limit for limit in model.outcome_boundaries if limit.quantity.removeprefix("daews_") in measures
        )
        label_free = tuple(limit for limit in model.outcome_boundaries if limit not in labelled)
        stored: list[OutcomeBoundaryState | None] = [*self.state.standings] or [None, None]
        opened = {
            step: OutcomeBoundaries(model, f"{self._layer.model.name} {step}", limits, state)
            for step, limits, state in zip(
                (_LABEL_FREE, _LABELLED), (label_free, labelled), stored, strict=True
            )
        }
        self.state.standings = [boundaries.state for boundaries in opened.values()]
        return opened

    def _restore(self, parts: Mapping[str, bytes]) -> OutcomeState:
        """The stored state, less whatever a change of config has made meaningless."""
        fresh = OutcomeState(self._layer.signature, splits=self.model.cohorts)
        state = codec.decode(OutcomeState, parts[STATE]) if STATE in parts else fresh
        if state.signature != fresh.signature:
            state.signature, state.tally, state.trials = fresh.signature, LabelCounts(), fresh.trials
            stale = list(self._table_chunks.frames)
        elif state.splits != fresh.splits:
            stale = [name for name in self._table_chunks.frames if not name.startswith("ledger/")]
        else:
            return state
        for name in stale:
            self._table_chunks.put(name, None)
        for boundary_state in state.standings:
            boundary_state.settings = ""
        if state.harm:
            state.harm.settings = ""
        return replace(
            state,
            cohort_index=CohortIndex(),
            splits=fresh.splits,
            recent_labels=RecentLabels(),
            activity=CohortActivity(),
        )

    def _open_labels(self, parts: Mapping[str, bytes]) -> Monitor:
        if self._expectation:
            model = self._layer.model
            monitor = self._open(model, parts, self._layer.reference)
        else:
            model = self._layer.model.model_copy(update={"reference": None})
            monitor = Monitor.open(model, parts)
        if model.independent and monitor.baseline.volume is None:  # the reference has no times
            monitor.model = model.model_copy(update={"min_effect": SHUFFLED_EFFECT_FACTOR * model.min_effect})
        return monitor

    def _open(self, model: Model, parts: Mapping[str, bytes], read: Callable[[], Reference]) -> Monitor:
        approved = self._layer.approved and ApprovedReference(self._layer.approved.key, read)
        return Monitor.open(model, parts, lambda _: read(), approved)

    @property
    def monitors(self) -> list[Monitor]:
        return [each for each in (self.labels, self.proxies) if each]

    @property
    def max_windows(self) -> int:
        most = min(each.max_windows for each in self.monitors)
        if not (self._expectation and self.labels):
            return most
        terms = terms_of_a_cohort(self._expectation) * len(self.labels.cohort_index)
        return max(min(most, _TERMS_AT_ONCE // terms), 1)

    def score_label_free(self, windows: Windows, rows: pl.DataFrame) -> Timeline | None:
        """Takes windows as they close, before any label counts."""
        by_cohort = self._by_cohort(releases.with_known_estimates(rows, self.model, self.labels))
        last = by_cohort.filter(pl.col(WINDOW) == len(windows) - 1)
        self._table_chunks.put(_LABEL_FREE, performance.label_free(last, self.model))
        if (boundaries := self._boundaries[_LABEL_FREE]).limits:
            boundaries.advance(
                windows,
                performance.label_free(self._pool_thin_cohorts(_LABEL_FREE, by_cohort, windows), self.model),
                self.state.cohort_index,
            )
        sizes = rows_by_cell(by_cohort, len(windows), len(self.state.cohort_index))
        return self._advance_label_free(windows, rows_of_proxies(rows, self.model), sizes)

    def score_labelled(self, windows: Windows, rows: pl.DataFrame) -> Timeline:
        """Takes windows whose labels have matured, with all their rows."""
        assert self.labels
        rows = self._layer.completed(rows)
        by_cohort = self._by_cohort(rows)
        last = by_cohort.filter(pl.col(WINDOW) == len(windows) - 1)
        self._table_chunks.put(
            _LABELLED,
            gauges.scored_table(releases.with_known_estimates(last, self.model, self.labels), self.model),
        )
        if (boundaries := self._boundaries[_LABELLED]).limits:
            table = gauges.scored_table(
                self._pool_thin_cohorts(_LABELLED, by_cohort.filter(IS_LABELLED), windows), self.model
            )
            whole = performance.estimated(by_cohort, self.model)
            gaps = [
                (pl.col(name) - pl.col(name + "_right")).alias(SELECTION + name.removeprefix(ESTIMATED))
                for name in whole.columns[len(CELL) :]
            ]
            boundaries.advance(
                windows, table.join(whole, CELL, how="left").with_columns(gaps), self.state.cohort_index
            )
        residuals, sums = None, None
        if (expectation := self._expectation) and expectation.column in rows:
            residuals = rows_of_residuals(rows, self.model, expectation, self.state.windows)
            sums = OutcomeSums.of(
                rows, by_cohort, self.model, expectation, self.state.cohort_index, len(windows)
            )
        timeline = self._advance_labelled(windows, residuals, sums)
        if self.model.version:
            self.state.trials.advance(
                windows, releases.losses(rows, self.model), self.labels.approved_releases
            )
        return timeline

    def score_part(self, windows: Windows, part: OutcomePart) -> tuple[Timeline | None, Timeline | None]:
        """Takes both steps for windows that were summarised elsewhere. Gauges and boundaries need rows."""
        cohort_index = self.state.cohort_index
        positions = cohort_index.place_cohorts(part.cohort_index, part.rows.sum(axis=0), self.model)
        sizes = at_positions(part.rows, positions, len(cohort_index))
        label_free = self._advance_label_free(windows, part.proxies, sizes)
        sums = part.sums.placed(positions, len(cohort_index)) if part.sums else None
        return label_free, self._advance_labelled(windows, part.residuals, sums) if self.labels else None

    def _advance_label_free(
        self, windows: Windows, proxies: RowsOrPart | None, rows: Floats
    ) -> Timeline | None:
        timeline = self.proxies.advance(windows, [proxies]) if self.proxies and proxies is not None else None
        self._retire_cohorts(windows, rows)
        return timeline

    def _advance_labelled(
        self, windows: Windows, residuals: RowsOrPart | None, sums: OutcomeSums | None
    ) -> Timeline:
        assert self.labels
        timeline = self.labels.advance(windows, [] if residuals is None else [residuals])
        if sums:
            self.harm.apply_past_pauses(self.labels.pauses)
            diagnose = partial(self._diagnosis_at, sums.labels, windows)
            self.harm.advance(windows, sums.losses, self.labels.pauses, diagnose)
        self._diagnose(windows, sums.labels if sums else None)
        self.state.windows += len(windows)
        return timeline

    def performance(self, windows: Windows, rows: pl.DataFrame) -> dict[int, dict[str, dict[str, float]]]:
        """The realised measures of every window, by its end and by cohort. The gauges show only the last."""
        table = performance.realised(self._by_cohort(self._layer.completed(rows)), self.model)
        found: dict[int, dict[str, dict[str, float]]] = {}
        for cell in table.iter_rows(named=True):
            end, cohort = int(windows.ends[cell.pop(WINDOW)]), self.state.cohort_index.names[cell.pop(COHORT)]
            measures = ((name, cell.get(name)) for name in MEASURES[str(self.model.task)])
            known = {name: value for name, value in measures if value is not None and isfinite(value)}
            found.setdefault(end, {})[cohort] = known
        return found

    def snapshot(self) -> Snapshot:
        samples: list[Sample] = []
        status = UNKNOWN_STATUS
        if self.labels:
            raw = self.labels.snapshot()
            diagnosed = tuple(map(self._with_diagnosis, raw.episodes))
            of_labels = self._layer.snapshot(replace(raw, episodes=diagnosed))
            firing = self._stored_as_firing()
            samples += filter(None, (_as_weak_sample(sample, firing) for sample in of_labels.samples))
            status = _with_weak_members(of_labels.status, firing).with_current(self._label_readings(raw))
            self.harm.apply_past_pauses(self.labels.pauses)
        samples += self.harm.samples()
        status = status.with_members(self.harm.members())
        for tracker in (self.harm.state.tracker, *(each.state.tracker for each in self._boundaries.values())):
            status = status.with_current(current_readings(tracker.open))
        if self._proxy and self.proxies:
            of_proxies = self._proxy.snapshot(self.proxies.snapshot())
            samples += of_proxies.samples
            status = status.with_effects_of(of_proxies.status)
        for boundaries in self._boundaries.values():
            status = status.with_members(boundaries.members(self.state.cohort_index))
            samples += boundaries.samples(self.state.cohort_index, self.state.activity.retired)
        samples += [sample for each in self.state.trials.comparisons(self.model) for sample in each.samples()]
        readings = [
            sample
            for name, read in ((_LABELLED, gauges.scored_samples), (_LABEL_FREE, gauges.label_free_samples))
            if name in self._table_chunks.frames
            for sample in read(self._table_chunks.frames[name], self.model, self.state.cohort_index)
        ]
        readings = [*self.harm.loss_samples(), *readings]
        room = max(self.model.max_series - len(samples), 0)
        samples += [
            *readings[:room],
            Sample(catalog.SERIES_DROPPED, (self.model.name,), len(readings[room:])),
        ]
        return Snapshot(tuple(merged(samples)), (), pl.DataFrame(), status)

    def take_episodes(self) -> list[Episode]:
        ended = self.labels.take_episodes() if self.labels else []  # by a change of config
        episodes = self._layer.episodes([*self._changed.values(), *map(self._with_diagnosis, ended)])
        episodes += self.harm.take_episodes()
        if self._proxy and self.proxies:
            episodes += self._proxy.episodes(self.proxies.take_episodes())
        for boundaries in self._boundaries.values():
            episodes += boundaries.changed
            boundaries.changed = []
        self._changed = {}
        return list({each.id: each for each in episodes}.values())

    def save(self, *, monitors: bool) -> dict[str, bytes]:
        """The checkpoint's parts. Those of the two monitors are left out unless `monitors` is set."""
        parts = {STATE: codec.encode(self.state)}
        if self.labels:
            parts[LOSS_REPORT] = codec.encode(StoredLossReport.of(self.harm.report()))
        for prefix, monitor in ((LABELS_PREFIX, self.labels), (_PROXIES_PREFIX, self.proxies)):
            if monitor and monitors:
                parts |= {prefix + name: part for name, part in monitor.save().items()}
        return parts

    def _by_cohort(self, rows: pl.DataFrame) -> pl.DataFrame:
        return performance.by_cohort(rows.drop(ID, strict=False), self.state.cohort_index, self.model)

    def _retire_cohorts(self, windows: Windows, rows: Floats) -> None:
        """Notes which cohorts had rows, [window, cohort], and retires those that have stopped."""
        state, cohort_index = self.state, self.state.cohort_index
        cohort_index.count_windows(rows)
        exemptions = Exemptions.of((), windows, cohort_index, state.activity.still_retired(rows))
        state.activity.add_windows(self.model, cohort_index, rows, exemptions)
        state.foreseen += len(windows)
        if state.foreseen % LOCAL_PERIOD < len(windows):
            self._evict_cohorts()
        for boundaries in self._boundaries.values():
            boundaries.retire(state.activity.retired, int(windows.ends[-1]))

    def _evict_cohorts(self) -> None:
        state = self.state
        evictable = np.ones(len(state.cohort_index), bool)  # no baseline refers to these positions
        evicted = state.cohort_index.evict(
            self.model, state.activity.quiet, state.activity.retired, evictable
        )
        if not evicted.any():
            return
        state.reset(evicted)
        for name in (_LABELLED, f"thin/{_LABEL_FREE}", f"thin/{_LABELLED}"):
            table = self._table_chunks.frames.get(name)
            if table is not None:
                self._table_chunks.put(name, table.filter(~evicted[table[COHORT].to_numpy()]))

    def _pool_thin_cohorts(self, name: str, rows: pl.DataFrame, windows: Windows) -> pl.DataFrame:
        """The rows that are enough to check a boundary on. The others are stored for later windows."""
        shape = len(windows), len(self.state.cohort_index)
        ready, thin = merge_thin(rows, self._table_chunks.frames.get(f"thin/{name}"), shape)
        self._table_chunks.put(f"thin/{name}", thin)
        return ready

    def _diagnosis_at(
        self, labels: LabelSums, windows: Windows, window: int, cohort: int, since: int
    ) -> OutcomeDiagnosis:
        """From the labels up to one of the windows that `recent_labels` has yet to take in."""
        assert self._expectation
        recent = replace(self.state.recent_labels)
        recent.add(labels, windows, 0, window + 1)
        return recent.diagnose(
            cohort, self.state.cohort_index.names[cohort], since, self._expectation, self.model
        )

    def _diagnose(self, windows: Windows, labels: LabelSums | None) -> None:
        """Diagnoses each new or risen episode from the labels up to the window that raised it."""
        assert self.labels
        state = self.state
        changed = [episode for episode in self.labels.take_episodes() if episode.kind == "drift"]
        if labels:
            ends = [instant(end) for end in windows.ends.tolist()]
            added = 0  # the windows that `recent_labels` has taken in
            for episode in sorted(changed, key=lambda episode: episode.raised_at):
                if any((known.id, known.level) == (episode.id, episode.level) for known in state.told):
                    continue
                until = max(added, 1, sum(end <= episode.raised_at for end in ends))
                state.recent_labels.add(labels, windows, added, until)
                added = until
                others = [known for known in state.told if known.id != episode.id]
                state.told = [*others, self._diagnosed(episode)]
            state.recent_labels.add(labels, windows, added, len(windows))
        self._changed |= {each.id: self._with_diagnosis(each) for each in changed}
        ended = {each.id for each in changed if each.resolved_at}
        state.told = [each for each in state.told if each.id not in ended]

    def _diagnosed(self, episode: Episode) -> Episode:
        assert self._expectation and self.model.label and self.labels
        cohort_index, cohorts = self.state.cohort_index, episode.cohorts
        named = [position for position in map(cohort_index.find, cohorts) if position is not None] or [0]
        cohort = named[0]
        peers = [
            position for position in named if cohort_index.splits[position] == cohort_index.splits[cohort]
        ]
        # When all cohorts change, chance decides which of them is the first to raise a level.
        if cohort and self.state.recent_labels.is_broad(peers):
            cohort, cohorts = 0, [ALL, *cohorts]
        first, column = episode.evidence[0], self.model.label.column
        since = first.measurements[0].period.start if first.measurements else episode.since
        found = self.state.recent_labels.diagnose(
            cohort, cohort_index.names[cohort], round(since.timestamp() * 1e6), self._expectation, self.model
        )
        finding = found.in_finding(
            first.model_copy(update={"feature": column, "cohort": cohort_index.names[cohort]})
        )
        diagnosed = episode.model_copy(
            update={
                "diagnosis": found.diagnosis,
                "cohorts": cohorts,
                "features": [column],
                "firing": [],
                "evidence": [finding],
                "public_cohorts": disclosure.public_cohorts(self.model, self.labels.cohort_index, cohorts),
            }
        )
        return summarised(diagnosed)

    def _with_diagnosis(self, episode: Episode) -> Episode:
        """An episode of the labels' monitor, with the diagnosis that it was given when it was raised.

        It is a weak signal however large it is, because only harm says that the model got worse. But one
        that was stored as firing, by an earlier release, has been told and keeps firing until it ends.
        """
        diagnosed = next((known for known in self.state.told if known.id == episode.id), episode)
        update = episode.model_dump(include={"resolved_at", "resolution"})
        if episode.id not in self._stored_as_firing():
            update |= {"level": 1, "firing": [], "fired_because": None, "next_step": _RESIDUAL_STEP}
        elif episode.resolved_at:
            update["firing"] = diagnosed.spans_until(episode.resolved_at)
        return diagnosed.model_copy(update=update)

    def _label_readings(self, raw: Snapshot) -> dict[str, CurrentReading]:
        """The current readings of the labels' monitor, in terms of the labels and not of their residuals."""
        readings = {}
        for episode in raw.episodes:
            if episode.kind == "drift" and (reading := raw.status.current_reading(episode.id)):
                if reading.findings and self.state.recent_labels.plain_sums.sums:
                    reading = reading.reworded(self._diagnosed(reading.as_episode(episode)))
                level = self._with_diagnosis(episode).level
                readings[episode.id] = reading.model_copy(update={"level": level})
        return readings

    def _stored_as_firing(self) -> set[str]:
        return {known.id for known in self.state.told if known.firing}


def _as_weak_sample(sample: Sample, firing: set[str]) -> Sample | None:
    if sample.metric == catalog.EPISODE_MEMBER and sample.labels[1] not in firing:
        return sample._replace(value=min(sample.value, 1))
    return None if sample.metric == catalog.EPISODE_SETTLED else sample


def _with_weak_members(status: MonitorStatus, firing: set[str]) -> MonitorStatus:
    members = tuple(
        each if each.episode in firing else msgspec.structs.replace(each, level=min(each.level, 1))
        for each in status.members
    )
    return msgspec.structs.replace(status, members=members)


def retired_state(state: bytes) -> bytes:
    """A stored "state" part without its open episodes, for a model that was removed."""
    return codec.encode(replace(codec.decode(OutcomeState, state), told=[], standings=[], harm=None))


def _parts_under(prefix: str, parts: Mapping[str, bytes]) -> dict[str, bytes]:
    return {name.removeprefix(prefix): part for name, part in parts.items() if name.startswith(prefix)}
