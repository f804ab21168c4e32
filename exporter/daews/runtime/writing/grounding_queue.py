"""Live answers on their way to the grounding stream. Text waits in memory only."""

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
from daews.ingest.parsed import Parsed
from daews.ingest.protocols.genai import Piece
from daews.layers.grounding.answers import CONVERSATION, ROW, first_turns, read_answers, stream_table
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


class _Desk:
    """One model's answers and traces."""

    def __init__(
        self, stream: GroundingLayer, journal_writer: JournalWriter, thread: ThreadPoolExecutor
    ) -> None:
        self.stream, self._journal_writer, self._thread = stream, journal_writer, thread
        self._model, self._text = stream.parent, stream.settings.text
        self._scorer = self._text and load_scorer(self._text.embedding_model, self._text.entailment_model)
        self._reservoir, self._joiner = Reservoir(), TraceJoiner(stream.parent, stream.settings)
        self._turns: Counter[str] = Counter()
        self._counts: Counter[str] = Counter()
        self._scoring_since: int | None = None
        self._joining_since: int | None = None
        self._in_hand = 0  # answers that are being joined or scored

    @property
    def waiting(self) -> int:
        return self._joiner.open_traces + self._reservoir.offered + self._in_hand

    def samples(self) -> Iterator[Sample]:
        for metric, outcomes, counts in (
            (catalog.GROUNDING_ANSWERS, _ANSWER_OUTCOMES, self._counts),
            (catalog.GROUNDING_TRACES, _TRACE_OUTCOMES, self._joiner.counts),
        ):
            yield from (Sample(metric, (self._model.name, each), counts[each]) for each in outcomes)

    async def follow(self, parsed: Parsed, envelope: RequestInfo, receipt: Receipt) -> None:
        """Scores that came with the rows are on disk before the request is answered. Text is not."""
        if not receipt.accepted and (self._text or not receipt.duplicates):
            return
        answers, problems = await asyncio.to_thread(
            read_answers, parsed, self._model, self.stream.settings, envelope.arrived_at
        )
        kept = first_turns(answers, self._turns)
        problems["later_turn"] = len(answers) - len(kept)
        if self._text:
            length = pl.sum_horizontal(pl.col("^text:.*$").str.len_chars())
            self._reservoir.offer(short := kept.filter(length <= MOST_CHARACTERS), envelope.arrived_at)
            problems["too_long"] = len(kept) - len(short)
            self._hold()
        elif len(kept):
            # A retry may be of a request whose own rows were stored, and whose scores were not.
            by_ids = self._model.id in parsed.table.columns and envelope.body
            key = envelope.key or (hashlib.sha256(by_ids).hexdigest() if by_ids else None)
            table = Parsed(stream_table(kept, None, self._model))
            self._counts["scored"] += (
                await self._journal_writer.take(self.stream.model, table, key)
            ).accepted
        if receipt.accepted:
            self._counts.update(problems)
        if len(self._turns) > _MOST_CONVERSATIONS:
            self._turns.clear()
        self._turns.update(kept[CONVERSATION].drop_nulls().to_list())

    def hear(self, piece: Piece) -> None:
        self._joiner.add(piece, clock.now())
        self._hold()

    async def join(self, everything: bool = False) -> None:
        self._joining_since = self._joiner.waiting_since
        rows = self._joiner.close(None if everything else clock.now())
        self._in_hand += len(rows)
        try:
            if rows:
                await self._journal_writer.take(self._model, await asyncio.to_thread(from_records, rows))
        except (Exception, PanicException) as error:
            self._lose(self._joiner.counts, len(rows), error)
        self._in_hand -= len(rows)
        self._joining_since = None
        self._hold()

    async def score(self) -> None:
        """Scores as much of the waiting sample as one round allows. The rest of it is dropped."""
        if self._reservoir.waiting_since is None:
            return
        self._scoring_since = self._reservoir.waiting_since
        answers, offered = self._reservoir.draw()
        self._in_hand += offered
        try:
            scored = await self._score_some(answers)
            done = answers.head(len(scored))
            table = stream_table(done, scored, self._model)[done[ROW].arg_sort()]
            await self._journal_writer.take(self.stream.model, Parsed(table))
            self._counts.update(scored=len(done), sampled_out=offered - len(done))
        except (Exception, PanicException) as error:
            self._lose(self._counts, offered, error)
        self._in_hand -= offered
        self._scoring_since = None
        self._hold()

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

    def _lose(self, counts: Counter[str], answers: int, error: BaseException) -> None:
        counts["failed"] += answers
        # The error's own words could quote the text.
        log.error("%s: grounding lost %d answers to a %s", self._model.name, answers, type(error).__name__)

    def _hold(self) -> None:
        """Our own waiting must not make a row late."""
        traces = [self._joiner.waiting_since, self._joining_since]
        texts = [self._reservoir.waiting_since, self._scoring_since]
        for model, since in (
            (self._model, traces * bool(self._model.timestamp)),
            (self.stream.model, traces + texts),
        ):
            self._journal_writer.hold(
                model.name, min(filter(None, since), default=None), f"grounding {id(self)}"
            )


Desks = Mapping[str, _Desk]  # by model


class GroundingQueue:
    """Use it on the event loop only, except for `prepare`."""

    def __init__(
        self,
        streams: Iterable[Layer],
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
        self._desks: Desks = {}
        self._working: list[_Desk] = []  # also those that a reload has replaced, until they are empty
        self._tasks: asyncio.TaskGroup | None = None
        self.losses = UnscoredAnswers(store, self._waiting)
        self.adopt(self.prepare(streams))

    def prepare(self, streams: Iterable[Layer], unchanged: Iterable[str] = ()) -> Desks:
        """The desks for a config; those of `unchanged` models are kept. Raises InputError."""
        models = {stream.parent.name: stream.parent for stream in streams}.values()
        own = [GroundingLayer.of(model) for model in models if GroundingLayer.is_configured(model)]
        if len({stream.settings.service or stream.parent.name for stream in own}) < len(own):
            raise InputError("two models have the same `grounding.service`; give each its own")
        kept = {name: self._desks.get(name) for name in unchanged}
        return {
            stream.parent.name: kept.get(stream.parent.name)
            or _Desk(stream, self._journal_writer, self._thread)
            for stream in own
        }

    def adopt(self, desks: Desks) -> None:
        gone = [desk.follow for desk in self._desks.values()]
        for name in self._desks.keys() | desks.keys():
            others = [follow for follow in self._journal_writer.followers[name] if follow not in gone]
            self._journal_writer.followers[name] = [*others, desks[name].follow] if name in desks else others
        self._desks = desks
        self.by_service = {
            desk.stream.settings.service or name: desk.stream.parent for name, desk in desks.items()
        }
        for desk in desks.values():
            if desk not in self._working:
                self._working.append(desk)
                if self._tasks:
                    self._tasks.create_task(self._work(desk))
        self._publish()

    def hear(self, pieces: Iterable[tuple[str, Piece]]) -> None:
        for name, piece in pieces:
            if desk := self._desks.get(name):
                desk.hear(piece)

    async def run(self) -> None:
        """Until it is cancelled."""
        async with asyncio.TaskGroup() as self._tasks:
            for desk in self._working:
                self._tasks.create_task(self._work(desk))
            while True:
                await self.losses.run()  # returns while no model has a desk
                await asyncio.sleep(1)

    async def finish(self) -> None:
        """Open traces become rows, so that a restart loses no evaluation."""
        for desk in list(self._working):
            await desk.join(everything=True)

    def _waiting(self) -> dict[str, int]:
        waiting: Counter[str] = Counter()
        for desk in self._working:
            waiting[desk.stream.parent.name] += desk.waiting
        return dict(waiting)

    async def _work(self, desk: _Desk) -> None:
        await asyncio.gather(self._repeat(desk, desk.join), self._repeat(desk, desk.score))
        self._working.remove(desk)

    async def _repeat(self, desk: _Desk, job: Callable[[], Awaitable[None]]) -> None:
        # A replaced desk stays for a while, as requests that began before the reload still come to it.
        idle = 0
        while idle < _IDLE_TICKS:
            await job()
            self._publish()
            await asyncio.sleep(_TICK_SECONDS)
            idle = 0 if desk.waiting or self._desks.get(desk.stream.parent.name) is desk else idle + 1

    def _publish(self) -> None:
        self._metrics_cache.grounding = tuple(
            sample for desk in self._desks.values() for sample in desk.samples()
        )
