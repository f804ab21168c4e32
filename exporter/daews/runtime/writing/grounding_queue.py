"""Scores live answers, and writes the scores to the grounding layer's journal. Text waits in memory only."""

import asyncio
import hashlib
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

import polars as pl
from polars.exceptions import PanicException

from daews.config.durations import SECOND
from daews.errors import InputError
from daews.ingest.formats.python_records import from_records
from daews.ingest.input_table import InputTable
from daews.ingest.protocols.genai import GenAiRecord
from daews.layers.grounding.answers import CONVERSATION, ROW, first_turns, layer_table, read_answers
from daews.layers.grounding.layer import GroundingLayer
from daews.layers.grounding.models import use_threads
from daews.layers.grounding.reservoir import Reservoir
from daews.layers.grounding.scorer import load_scorer
from daews.layers.grounding.table import score_texts
from daews.layers.grounding.traces import TraceJoiner
from daews.layers.interface import Layer
from daews.metrics import catalog
from daews.metrics.samples import Sample
from daews.runtime import clock
from daews.runtime.metrics_cache import MetricsCache
from daews.runtime.writing.journal_writer import JournalWriter, Receipt
from daews.runtime.writing.unscored_answers import UnscoredAnswers
from daews.runtime.writing.write_batches import RequestInfo
from daews.store.database import Store

MOST_CHARACTERS = 250_000  # of one live answer with its sources
_ANSWERS_AT_ONCE = 8
_MOST_CONVERSATIONS = 100_000
_TICK_SECONDS = 0.2
_IDLE_TICKS = 50
_ANSWER_OUTCOMES = ("scored", "sampled_out", "incomplete", "too_long", "later_turn", "failed", "bad_score")
_TRACE_OUTCOMES = ("joined", "truncated", "redacted", "no_source", "no_answer", "overflow", "late", "failed")

log = logging.getLogger(__name__)


class _ModelQueue:
    """One model's answers and traces."""

    def __init__(
        self, layer: GroundingLayer, journal_writer: JournalWriter, thread: ThreadPoolExecutor
    ) -> None:
        self.layer, self._journal_writer, self._thread = layer, journal_writer, thread
        self._model, self._text = layer.parent, layer.settings.text
        self._scorer = self._text and load_scorer(self._text.embedding_model, self._text.entailment_model)
        self._reservoir, self._joiner = Reservoir(), TraceJoiner(layer.parent, layer.settings)
        self._turns: Counter[str] = Counter()
        self._counts: Counter[str] = Counter()
        self._scoring_since: int | None = None
        self._joining_since: int | None = None
        self._in_progress = 0  # answers that are being joined or scored

    @property
    def waiting(self) -> int:
        return self._joiner.open_traces + self._reservoir.offered + self._in_progress

    def samples(self) -> Iterator[Sample]:
        for metric, outcomes, counts in (
            (catalog.GROUNDING_ANSWERS, _ANSWER_OUTCOMES, self._counts),
            (catalog.GROUNDING_TRACES, _TRACE_OUTCOMES, self._joiner.counts),
        ):
            yield from (Sample(metric, (self._model.name, each), counts[each]) for each in outcomes)

    async def follow(self, parsed: InputTable, request: RequestInfo, receipt: Receipt) -> None:
        """Scores that came with the rows are on disk before the request is answered. Text is not."""
        if not receipt.accepted and (self._text or not receipt.duplicates):
            return
        answers, problems = await asyncio.to_thread(
            read_answers, parsed, self._model, self.layer.settings, request.arrived_at
        )
        kept = first_turns(answers, self._turns)
        problems["later_turn"] = len(answers) - len(kept)
        if self._text:
            length = pl.sum_horizontal(pl.col("^text:.*$").str.len_chars())
            self._reservoir.offer(short := kept.filter(length <= MOST_CHARACTERS), request.arrived_at)
            problems["too_long"] = len(kept) - len(short)
            self._hold_watermarks()
        elif len(kept):
            # A retry may be of a request whose own rows were stored, and whose scores were not.
            by_ids = self._model.id in parsed.table.columns and request.body
            key = request.key or (hashlib.sha256(by_ids).hexdigest() if by_ids else None)
            table = InputTable(layer_table(kept, None, self._model))
            self._counts["scored"] += (
                await self._journal_writer.write(self.layer.model, table, key)
            ).accepted
        if receipt.accepted:
            self._counts.update(problems)
        if len(self._turns) > _MOST_CONVERSATIONS:
            self._turns.clear()
        self._turns.update(kept[CONVERSATION].drop_nulls().to_list())

    def add_span(self, piece: GenAiRecord) -> None:
        self._joiner.add(piece, clock.now())
        self._hold_watermarks()

    async def join(self, everything: bool = False) -> None:
        self._joining_since = self._joiner.waiting_since
        rows = self._joiner.close(None if everything else clock.now())
        self._in_progress += len(rows)
        try:
            if rows:
                await self._journal_writer.write(self._model, await asyncio.to_thread(from_records, rows))
        except (Exception, PanicException) as error:
            self._count_failure(self._joiner.counts, len(rows), error)
        self._in_progress -= len(rows)
        self._joining_since = None
        self._hold_watermarks()

    async def score(self) -> None:
        """Scores as much of the waiting sample as one round allows. The rest of it is dropped."""
        if self._reservoir.waiting_since is None:
            return
        self._scoring_since = self._reservoir.waiting_since
        answers, offered = self._reservoir.draw()
        self._in_progress += offered
        try:
            scored = await self._score_some(answers)
            done = answers.head(len(scored))
            table = layer_table(done, scored, self._model)[done[ROW].arg_sort()]
            await self._journal_writer.write(self.layer.model, InputTable(table))
            self._counts.update(scored=len(done), sampled_out=offered - len(done))
        except (Exception, PanicException) as error:
            self._count_failure(self._counts, offered, error)
        self._in_progress -= offered
        self._scoring_since = None
        self._hold_watermarks()

    async def _score_some(self, answers: pl.DataFrame) -> pl.DataFrame:
        assert self._text
        window = self._model.window.micros / SECOND
        deadline = time.monotonic() + (min(max(window / 4, 10), 300) if window else 60)
        parts = []
        for chunk in answers.iter_slices(_ANSWERS_AT_ONCE):
            scored, spent = await asyncio.get_running_loop().run_in_executor(self._thread, self._timed, chunk)
            parts.append(scored)
            await asyncio.sleep(spent * (1 / self._text.cpu - 1))
            if time.monotonic() >= deadline:
                break
        return pl.concat(parts)

    def _timed(self, chunk: pl.DataFrame) -> tuple[pl.DataFrame, float]:
        assert self._scorer
        use_threads(1)
        began = time.thread_time()
        return score_texts(self._scorer, chunk), time.thread_time() - began

    def _count_failure(self, counts: Counter[str], answers: int, error: BaseException) -> None:
        counts["failed"] += answers
        # The error's own words could quote the text.
        log.error("%s: grounding lost %d answers to a %s", self._model.name, answers, type(error).__name__)

    def _hold_watermarks(self) -> None:
        """Keeps windows open for what waits here, so that this waiting makes no row late."""
        traces = [self._joiner.waiting_since, self._joining_since]
        texts = [self._reservoir.waiting_since, self._scoring_since]
        for model, since in (
            (self._model, traces * bool(self._model.timestamp)),
            (self.layer.model, traces + texts),
        ):
            self._journal_writer.hold_windows_open(
                model.name, min(filter(None, since), default=None), f"grounding {id(self)}"
            )


ModelQueues = Mapping[str, _ModelQueue]  # by model


class GroundingQueue:
    """Use it on the event loop only, except for `prepare`."""

    def __init__(
        self,
        all_layers: Iterable[Layer],
        journal_writer: JournalWriter,
        metrics_cache: MetricsCache,
        store: Store,
    ) -> None:
        """Loads the text models. Raises InputError if it cannot."""
        self._journal_writer, self._metrics_cache, self._thread = (
            journal_writer,
            metrics_cache,
            ThreadPoolExecutor(1, "daews-grounding"),
        )
        self._queues: ModelQueues = {}
        self._working: list[_ModelQueue] = []  # also those that a reload has replaced, until they are empty
        self._tasks: asyncio.TaskGroup | None = None
        self.losses = UnscoredAnswers(store, self._waiting)
        self.adopt(self.prepare(all_layers))

    def prepare(self, all_layers: Iterable[Layer], unchanged: Iterable[str] = ()) -> ModelQueues:
        """The queues for a config; those of `unchanged` models are kept. Raises InputError."""
        models = {layer.parent.name: layer.parent for layer in all_layers}.values()
        layers = [GroundingLayer.of(model) for model in models if GroundingLayer.is_configured(model)]
        if len({layer.settings.service or layer.parent.name for layer in layers}) < len(layers):
            raise InputError("two models have the same `grounding.service`; give each its own")
        kept = {name: self._queues.get(name) for name in unchanged}
        return {
            layer.parent.name: kept.get(layer.parent.name)
            or _ModelQueue(layer, self._journal_writer, self._thread)
            for layer in layers
        }

    def adopt(self, queues: ModelQueues) -> None:
        gone = [queue.follow for queue in self._queues.values()]
        for name in self._queues.keys() | queues.keys():
            others = [follow for follow in self._journal_writer.listeners[name] if follow not in gone]
            self._journal_writer.listeners[name] = (
                [*others, queues[name].follow] if name in queues else others
            )
        self._queues = queues
        self.by_service = {
            queue.layer.settings.service or name: queue.layer.parent for name, queue in queues.items()
        }
        for queue in queues.values():
            if queue not in self._working:
                self._working.append(queue)
                if self._tasks:
                    self._tasks.create_task(self._work(queue))
        self._publish()

    def add_spans(self, pieces: Iterable[tuple[str, GenAiRecord]]) -> None:
        for name, piece in pieces:
            if queue := self._queues.get(name):
                queue.add_span(piece)

    async def run(self) -> None:
        """Until it is cancelled."""
        async with asyncio.TaskGroup() as self._tasks:
            for queue in self._working:
                self._tasks.create_task(self._work(queue))
            while True:
                await self.losses.run()  # returns while no model has a queue
                await asyncio.sleep(1)

    async def finish(self) -> None:
        """Open traces become rows, so that a restart loses no evaluation."""
        for queue in list(self._working):
            await queue.join(everything=True)

    def _waiting(self) -> dict[str, int]:
        waiting: Counter[str] = Counter()
        for queue in self._working:
            waiting[queue.layer.parent.name] += queue.waiting
        return dict(waiting)

    async def _work(self, queue: _ModelQueue) -> None:
        await asyncio.gather(self._repeat(queue, queue.join), self._repeat(queue, queue.score))
        self._working.remove(queue)

    async def _repeat(self, queue: _ModelQueue, job: Callable[[], Awaitable[None]]) -> None:
        # A replaced queue stays for a while, as requests that began before the reload still come to it.
        idle = 0
        while idle < _IDLE_TICKS:
            await job()
            self._publish()
            await asyncio.sleep(_TICK_SECONDS)
            idle = 0 if queue.waiting or self._queues.get(queue.layer.parent.name) is queue else idle + 1

    def _publish(self) -> None:
        self._metrics_cache.grounding = tuple(
            sample for queue in self._queues.values() for sample in queue.samples()
        )
