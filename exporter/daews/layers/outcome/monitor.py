"""The outcome layer of one model. `serve` and `replay` differ only in when they call `score`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from math import isfinite
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from daews.checkpoint import codec
from daews.checkpoint.record import Storable
from daews.config.outcome import ESTIMATED, MEASURES
from daews.config.schema import Model
from daews.drift.tuning import LOCAL_PERIOD
from daews.episodes import disclosure, wording
from daews.episodes.episode import Episode, instant
from daews.ingest.batch import ID
from daews.ingest.reference_file import Reference
from daews.layers.batches import as_batch
from daews.layers.gauges import merged
from daews.layers.outcome import gauges, performance, releases
from daews.layers.outcome.boundaries import SELECTION, OutcomeBoundaries, OutcomeBoundaryState, merge_thin
from daews.layers.outcome.columns import COHORT, LABEL, PREDICTED
from daews.layers.outcome.diagnosis import RecentLabels, summarised
from daews.layers.outcome.estimation.residuals import with_residuals
from daews.layers.outcome.labels.chunked_table import TableChunks
from daews.layers.outcome.labels.join import LabelCounts
from daews.layers.outcome.performance import CELL
from daews.layers.outcome.proxies import ProxyLayer
from daews.layers.outcome.records import OutcomeStateRecord
from daews.metrics import catalog
from daews.metrics.samples import Sample, Snapshot
from daews.monitor.fitting.approved_reference import ApprovedReference
from daews.monitor.monitor import Monitor
from daews.monitor.outputs.timeline import Timeline
from daews.releases.comparison import ReleaseTrials
from daews.windows.cohorts import ALL, CohortIndex
from daews.windows.grid import WINDOW, Windows
from daews.windows.pauses import Exemptions
from daews.windows.retirement import CohortActivity

if TYPE_CHECKING:
    from daews.layers.outcome.layer import OutcomeLayer

# The names of the checkpoint's parts.
STATE, LABELS_PREFIX, _PROXIES_PREFIX = "state", "labels/", "proxies/"
_EARLY, _SCORED = "early", "scored"
_SHUFFLED_EFFECT = 1.5  # times `min_effect`


@dataclass
class OutcomeState(Storable, record=OutcomeStateRecord):
    signature: str
    tally: LabelCounts = field(default_factory=LabelCounts)
    cohort_index: CohortIndex = field(default_factory=CohortIndex)
    splits: tuple[str, ...] = ()
    recent_labels: RecentLabels = field(default_factory=RecentLabels)
    told: list[Episode] = field(default_factory=list)  # the open episodes, with their diagnosis
    standings: list[OutcomeBoundaryState] = field(default_factory=list)
    windows: int = 0  # scored
    foreseen: int = 0
    activity: CohortActivity = field(default_factory=CohortActivity)
    trials: ReleaseTrials = field(default_factory=lambda: ReleaseTrials("outcomes"))


class OutcomeMonitor:
    def __init__(self, layer: "OutcomeLayer", parts: Mapping[str, bytes], table_chunks: TableChunks) -> None:
        self._layer, self.model, self._table_chunks = layer, layer.parent, table_chunks
        self._expectation = layer.fitted.expectation
        self._proxy: ProxyLayer | None = None
        if ProxyLayer.is_configured(self.model):
            self._proxy = replace(ProxyLayer.of(self.model), approved=layer.approved)
        self.state = self._restore(parts)
        late = tuple(
            each
            for each in self.model.outcome_boundaries
            if each.quantity.removeprefix("daews_") in MEASURES.get(self.model.task or "", ())
        )
        early = tuple(each for each in self.model.outcome_boundaries if each not in late)
        stored: list[OutcomeBoundaryState | None] = [*self.state.standings] or [None, None]
        self._guards = {
            name: OutcomeBoundaries(self.model, f"{layer.model.name} {name}", limits, standing)
            for name, limits, standing in zip((_EARLY, _SCORED), (early, late), stored, strict=True)
        }
        self._changed: dict[str, Episode] = {}
        self.proxies: Monitor | None = None
        if proxy := self._proxy:
            self.proxies = self._open(proxy.model, _under(_PROXIES_PREFIX, parts), proxy.reference)
        self.labels = self._open_labels(_under(LABELS_PREFIX, parts)) if self.model.label else None

    def _restore(self, parts: Mapping[str, bytes]) -> OutcomeState:
        fresh = OutcomeState(self._layer.signature, splits=self.model.cohorts)
        state = codec.decode(OutcomeState, parts[STATE]) if STATE in parts else fresh
        if state.signature != fresh.signature:
            state.signature, state.tally, stale = (
                fresh.signature,
                LabelCounts(),
                list(self._table_chunks.frames),
            )
            state.trials = fresh.trials
        elif state.splits != fresh.splits:
            stale = [name for name in self._table_chunks.frames if not name.startswith("ledger/")]
        else:
            return state
        for name in stale:
            self._table_chunks.put(name, None)
        for standing in state.standings:
            standing.settings = ""
        return replace(
            state,
            cohort_index=CohortIndex(),
            splits=fresh.splits,
            recent_labels=RecentLabels(),
            activity=CohortActivity(),
        )

    def _open_labels(self, parts: Mapping[str, bytes]) -> Monitor:
        model = (
            self._layer.model
            if self._expectation
            else self._layer.model.model_copy(update={"reference": None})
        )
        monitor = self._open(model, parts, self._layer.reference if self._expectation else None)
        if model.independent and monitor.baseline.volume is None:  # shuffled rows understate the variation
            monitor.model = model.model_copy(update={"min_effect": _SHUFFLED_EFFECT * model.min_effect})
        return monitor

    def _open(
        self, model: Model, parts: Mapping[str, bytes], read: Callable[[], Reference] | None
    ) -> Monitor:
        if not read:
            return Monitor.open(model, parts)
        approved = self._layer.approved and ApprovedReference(self._layer.approved.key, read)
        return Monitor.open(model, parts, lambda _: read(), approved)

    @property
    def monitors(self) -> list[Monitor]:
        return [each for each in (self.labels, self.proxies) if each]

    @property
    def max_windows(self) -> int:
        return min(each.max_windows for each in self.monitors)

    def score_label_free(self, windows: Windows, rows: pl.DataFrame) -> Timeline | None:
        """Takes windows as they close, before any label counts."""
        long = self._by_cohort(releases.with_known_estimates(rows, self.model, self.labels))
        last = long.filter(pl.col(WINDOW) == len(windows) - 1)
        self._table_chunks.put(_EARLY, performance.label_free(last, self.model))
        timeline = None
        if self.proxies:
            timeline = self.proxies.advance(windows, [as_batch(rows, self.proxies.model.features)])
        if (guard := self._guards[_EARLY]).limits:
            guard.advance(
                windows,
                performance.label_free(self._thick(_EARLY, long, windows), self.model),
                self.state.cohort_index,
            )
        self._keep_cohort_index(windows, long)
        return timeline

    def score_labelled(self, windows: Windows, rows: pl.DataFrame) -> Timeline:
        """Takes windows whose labels have matured, with all their rows."""
        assert self.labels
        rows = self._layer.completed(rows)
        long, labelled = self._by_cohort(rows), pl.all_horizontal(pl.col(PREDICTED, LABEL).is_not_null())
        last = long.filter(pl.col(WINDOW) == len(windows) - 1)
        self._table_chunks.put(
            _SCORED,
            gauges.scored_table(releases.with_known_estimates(last, self.model, self.labels), self.model),
        )
        if (guard := self._guards[_SCORED]).limits:
            table = gauges.scored_table(self._thick(_SCORED, long.filter(labelled), windows), self.model)
            whole = performance.estimated(long, self.model)
            gaps = [
                (pl.col(name) - pl.col(name + "_right")).alias(SELECTION + name.removeprefix(ESTIMATED))
                for name in whole.columns[len(CELL) :]
            ]
            guard.advance(
                windows, table.join(whole, CELL, how="left").with_columns(gaps), self.state.cohort_index
            )
        expectation, chunks = self._expectation, []
        if expectation and expectation.column in rows:
            labelled &= pl.col(expectation.column).is_not_null()
            residuals = with_residuals(rows.filter(labelled), expectation, self.state.windows)
            chunks.append(as_batch(residuals, self.labels.model.features))
        timeline = self.labels.advance(windows, chunks)
        if self.model.version:
            self.state.trials.advance(
                windows, releases.losses(rows, self.model), self.labels.approved_releases
            )
        self._diagnose(windows, long.filter(labelled) if chunks else None)
        self.state.windows += len(windows)
        return timeline

    def performance(self, windows: Windows, rows: pl.DataFrame) -> dict[int, dict[str, dict[str, float]]]:
        """The realised measures of every window, by its end and by cohort. The gauges show only the last."""
        table = performance.realised(self._by_cohort(self._layer.completed(rows)), self.model)
        found: dict[int, dict[str, dict[str, float]]] = {}
        for cell in table.iter_rows(named=True):
            end, cohort = int(windows.ends[cell.pop(WINDOW)]), self.state.cohort_index.names[cell.pop(COHORT)]
            known = {name: value for name, value in cell.items() if value is not None and isfinite(value)}
            found.setdefault(end, {})[cohort] = known
        return found

    def snapshot(self) -> Snapshot:
        samples: list[Sample] = []
        if self.labels:
            raw = self.labels.snapshot()
            samples += self._layer.snapshot(
                replace(raw, episodes=tuple(map(self._tell, raw.episodes)))
            ).samples
        if self._proxy and self.proxies:
            samples += self._proxy.snapshot(self.proxies.snapshot()).samples
        for guard in self._guards.values():
            samples += guard.samples(self.state.cohort_index, self.state.activity.retired)
        samples += [sample for each in self.state.trials.comparisons(self.model) for sample in each.samples()]
        readings = [
            sample
            for name, read in ((_SCORED, gauges.scored_samples), (_EARLY, gauges.label_free_samples))
            if name in self._table_chunks.frames
            for sample in read(self._table_chunks.frames[name], self.model, self.state.cohort_index)
        ]
        room = max(self.model.max_series - len(samples), 0)
        samples += [
            *readings[:room],
            Sample(catalog.SERIES_DROPPED, (self.model.name,), len(readings[room:])),
        ]
        return Snapshot(tuple(merged(samples)), (), pl.DataFrame())

    def take_episodes(self) -> list[Episode]:
        ended = self.labels.take_episodes() if self.labels else []  # by a change of config
        episodes = self._layer.episodes([*self._changed.values(), *map(self._tell, ended)])
        if self._proxy and self.proxies:
            episodes += self._proxy.episodes(self.proxies.take_episodes())
        for guard in self._guards.values():
            episodes, guard.changed = episodes + guard.changed, []
        self._changed = {}
        return list({each.id: each for each in episodes}.values())

    def save(self, *, monitors: bool) -> dict[str, bytes]:
        self.state.standings = [guard.standing for guard in self._guards.values()]
        parts = {STATE: codec.encode(self.state)}
        for prefix, monitor in ((LABELS_PREFIX, self.labels), (_PROXIES_PREFIX, self.proxies)):
            if monitor and monitors:
                parts |= {prefix + name: part for name, part in monitor.save().items()}
        return parts

    def _by_cohort(self, rows: pl.DataFrame) -> pl.DataFrame:
        return performance.by_cohort(rows.drop(ID, strict=False), self.state.cohort_index, self.model)

    def _keep_cohort_index(self, windows: Windows, long: pl.DataFrame) -> None:
        """Retires and vacates the cohorts of the gauges and the boundaries, as a monitor does its own."""
        state, cohort_index = self.state, self.state.cohort_index
        rows = np.zeros((len(windows), len(cohort_index)))
        np.add.at(rows, (long[WINDOW].to_numpy(), long[COHORT].to_numpy()), 1)
        cohort_index.attend(rows)
        rows = rows.clip(max=1)
        state.activity.follow(
            self.model,
            cohort_index,
            rows,
            Exemptions.of((), windows, cohort_index, state.activity.away(rows)),
        )
        state.foreseen += len(windows)
        if state.foreseen % LOCAL_PERIOD < len(windows):
            freed = cohort_index.vacate(
                self.model, state.activity.quiet, state.activity.retired, np.ones(len(cohort_index), bool)
            )
            state.activity.retired |= freed
            state.recent_labels.sums[freed[: len(state.recent_labels.sums)]] = 0
            for name in (
                {_SCORED, f"thin/{_EARLY}", f"thin/{_SCORED}"} & self._table_chunks.frames.keys()
                if freed.any()
                else ()
            ):
                frame = self._table_chunks.frames[name]
                self._table_chunks.put(name, frame.filter(~freed[frame[COHORT].to_numpy()]))
        for guard in self._guards.values():
            guard.retire(state.activity.retired, int(windows.ends[-1]))

    def _thick(self, name: str, rows: pl.DataFrame, windows: Windows) -> pl.DataFrame:
        shape = len(windows), len(self.state.cohort_index)
        ready, thin = merge_thin(rows, self._table_chunks.frames.get(f"thin/{name}"), shape)
        self._table_chunks.put(f"thin/{name}", thin)
        return ready

    def _diagnose(self, windows: Windows, rows: pl.DataFrame | None) -> None:
        """Each episode is judged as of the window that raised it."""
        assert self.labels
        state, expectation, done = self.state, self._expectation, 0
        changed = [each for each in self.labels.take_episodes() if each.kind == "drift"]
        if expectation and rows is not None:
            ends = [instant(end) for end in windows.ends.tolist()]
            for episode in sorted(changed, key=lambda each: each.raised_at):
                if not any((each.id, each.level) == (episode.id, episode.level) for each in state.told):
                    end = max(done, 1, int(np.sum([each <= episode.raised_at for each in ends])))
                    state.recent_labels.add(rows, done, done := end, expectation, len(state.cohort_index))
                    state.told = [
                        *(each for each in state.told if each.id != episode.id),
                        self._judge(episode),
                    ]
            state.recent_labels.add(rows, done, len(windows), expectation, len(state.cohort_index))
        self._changed |= {each.id: self._tell(each) for each in changed}
        ended = {each.id for each in changed if each.resolved_at}
        state.told = [each for each in state.told if each.id not in ended]

    def _judge(self, episode: Episode) -> Episode:
        assert self._expectation and self.model.label and self.labels
        cohort_index, cohorts = self.state.cohort_index, episode.cohorts
        named = [at for at in map(cohort_index.find, cohorts) if at is not None] or [0]
        cohort, peers = (
            named[0],
            [at for at in named if cohort_index.splits[at] == cohort_index.splits[named[0]]],
        )
        # Of a change everywhere, chance decides which cohort is first to raise a level.
        if cohort and self.state.recent_labels.is_broad(peers):
            cohort, cohorts = 0, [ALL, *cohorts]
        verdict = self.state.recent_labels.verdict(cohort, self._expectation, self.model)
        column = self.model.label.column
        facts = {
            "cohort": cohorts[0],
            "text": verdict.text,
            "public_text": verdict.public_text or verdict.text,
            "observed": verdict.observed,
            "expected": verdict.expected,
        }
        finding = episode.evidence[0].model_copy(update={"feature": column, "histogram": None, **facts})
        judged = episode.model_copy(
            update={
                "diagnosis": verdict.diagnosis,
                "cohorts": cohorts,
                "features": [column],
                "evidence": [finding],
                "public_cohorts": disclosure.public_cohorts(self.model, self.labels.cohort_index, cohorts),
                "next_step": wording.NEXT_STEPS[verdict.diagnosis]
                if episode.level > 1
                else episode.next_step,
            }
        )
        return summarised(judged)

    def _tell(self, episode: Episode) -> Episode:
        told = next((each for each in self.state.told if each.id == episode.id), episode)
        return told.model_copy(update=episode.model_dump(include={"resolved_at", "resolution"}))


def retired_state(state: bytes) -> bytes:
    """A stored "state" part without its open episodes, for a model that was removed."""
    return codec.encode(replace(codec.decode(OutcomeState, state), told=[], standings=[]))


def _under(prefix: str, parts: Mapping[str, bytes]) -> dict[str, bytes]:
    return {name.removeprefix(prefix): part for name, part in parts.items() if name.startswith(prefix)}
