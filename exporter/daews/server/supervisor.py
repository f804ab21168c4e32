"""The work behind the routes: watches the store, claims models, and keeps a closer running for each."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from polars.exceptions import PanicException

from daews.config.schema import Model
from daews.engine.streams import Stream
from daews.outcome.stream import OutcomeStream
from daews.server import clock, memory
from daews.server.access import Keyring
from daews.server.board import Board
from daews.server.closer import Closer
from daews.server.intake import Intake
from daews.server.outcome_closer import OutcomeCloser
from daews.store import progress, retention
from daews.store.claims import open_claims
from daews.store.database import Store, StoreError
from daews.store.entries import CorruptEntryError

_TICK_SECONDS = 0.2
_CLOSING_THREADS = 3
_LONGEST_RETRY_SECONDS = 60

log = logging.getLogger(__name__)

AnyCloser = Closer | OutcomeCloser


class _Worker:
    """One model's closer, and what happens when it fails. Runs on one pool thread at a time."""

    def __init__(self, store: Store, model: Model, board: Board, opener: Callable[[], AnyCloser]) -> None:
        self._store, self.model, self._board, self._open = store, model, board, opener
        self.closer: AnyCloser | None = opener()
        self.running: Future[bool] | None = None
        self.disturbances: list[clock.Step | clock.Stall] = []
        self.retry_at = 0.0
        self._failures = 0
        self._failed_to_open = False
        self._use = f"closing {model.name}"

    def stand_down(self) -> None:
        self.closer = None
        self.disturbances.clear()
        self._board.report(self._use, None)

    def run(self, work: Callable[[AnyCloser], bool]) -> bool:
        """Says whether a window closed."""
        closed = False
        try:
            closed = self._attempt(work)
            self._board.report(self._use, None)
        except StoreError as error:
            self.closer, self.retry_at = None, time.monotonic() + 1
            self._board.report(self._use, error)
        except progress.SupersededError:
            self.closer = None
            log.info("%s: another replica has moved on; reading its state", self.model.name)
        return closed

    def _attempt(self, work: Callable[[AnyCloser], bool]) -> bool:
        name = self.model.name
        try:
            if work(self._started()):
                self._failures = 0
                return True
        except (StoreError, progress.SupersededError):
            raise
        except CorruptEntryError as error:
            self.closer = None
            log.error("%s: %s, and is skipped", name, error)
            progress.skip_corrupt(self._store, name, error.number)
        except (Exception, PanicException):
            self._failed_to_open = not (self.closer and self.closer.started)
            self.closer, self._failures = None, self._failures + 1
            wait = min(2**self._failures, _LONGEST_RETRY_SECONDS)
            self.retry_at = time.monotonic() + wait
            log.exception("%s: evaluation failed; its rows are kept, and it is retried in %d s", name, wait)
            progress.set_healthy(self._store, name, False)
        return False

    def _started(self) -> AnyCloser:
        self.closer = self.closer or self._open()
        if not self.closer.started:
            self.closer.start()
        if self._failed_to_open:  # after any other failure, only a closed window shows that it is mended
            progress.set_healthy(self._store, self.model.name, True)
            self._failed_to_open = False
        return self.closer


def _openers(
    store: Store, models: Sequence[Model], streams: Sequence[Stream]
) -> Iterator[tuple[Model, Callable[[], AnyCloser]]]:
    followers = {each.parent.name: each for each in streams if isinstance(each, OutcomeStream)}
    for model in models:
        yield model, partial(Closer, store, model, follower=followers.get(model.name))
    for stream in streams:
        if isinstance(stream, OutcomeStream):
            yield stream.model, partial(OutcomeCloser, store, stream)
        else:
            yield stream.model, partial(Closer, store, stream.model, stream)


class Supervisor:
    def __init__(
        self,
        store: Store,
        models: Sequence[Model],
        streams: Sequence[Stream],
        board: Board,
        intake: Intake,
        keyring: Keyring,
        keep: int,
    ) -> None:
        """Opens every model, so that a bad reference raises InputError on every replica."""
        self._store, self._board, self._intake, self._keyring = store, board, intake, keyring
        self._retention = keep
        self._workers = [
            _Worker(store, model, board, opener) for model, opener in _openers(store, models, streams)
        ]
        self._claims = open_claims(store, {name: status.number for name, status in board.statuses.items()})
        self._pool = ThreadPoolExecutor(_CLOSING_THREADS, "daews-closer")
        self._ticker = clock.Ticker()
        self._down_since: int | None = None
        self._stopping, self._woken = threading.Event(), threading.Event()
        self._threads = [
            threading.Thread(target=self._repeat, args=job, name=f"daews-{job[0]}", daemon=True)
            for job in (
                ("claims", self._renew_claims, 1, self._stopping),
                ("tokens", keyring.refresh, 1, self._stopping),
                ("retention", self._tidy, 60, self._stopping),
                ("reading", self._tick, _TICK_SECONDS, self._woken),
            )
        ]

    def start(self) -> None:
        """Returns once the gauges are there, so that no scrape sees an incident missing."""
        self._renew_claims()
        for worker in self._workers:
            if worker.model.name in self._board.closing:
                worker.run(lambda _: False)
        self._board.refresh()
        self._ticker = clock.Ticker()
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """Lets a window that is being closed finish, and then hands the models over."""
        self._stopping.set()
        self._woken.set()
        for thread in self._threads:
            if thread.is_alive():
                thread.join()
        self._pool.shutdown(cancel_futures=True)
        self._claims.release()

    def _repeat(self, use: str, job: Callable[[], None], seconds: float, wake: threading.Event) -> None:
        while not self._stopping.is_set():
            try:
                job()
                self._board.report(use, None)
            except StoreError as error:
                self._board.report(use, error)
                wake.wait(min(seconds, 1))
                continue
            except Exception:
                log.exception("background work (%s) failed", use)
            wake.wait(seconds)

    def _renew_claims(self) -> None:
        before = self._board.closing
        try:
            self._board.closing = frozenset(self._claims.renew())
        except StoreError:
            self._board.closing = frozenset()
            raise
        for name in sorted(self._board.closing ^ before):
            log.info(
                "%s: %s closes its windows", name, "another process" if name in before else "this process"
            )

    def _tidy(self) -> None:
        memory.release_freed()
        retention.prune(self._store, clock.now(), self._retention)

    def _tick(self) -> None:
        self._woken.clear()
        # In this order, every row stamped before a model's horizon is in the journal that is then read.
        now, disturbances = self._ticker.tick()
        horizons = [self._intake.settled_until(worker.model.name, now) for worker in self._workers]
        for worker in self._workers:
            worker.disturbances += disturbances
        if not self._board.store_up and self._down_since is None:
            self._down_since = now
        self._board.refresh()
        self._intake.check_store()
        if self._down_since is not None:
            for worker in self._workers:
                worker.disturbances.append(clock.Stall(self._down_since, now))
            if self._board.store_up:
                self._down_since = None
        for worker, horizon in zip(self._workers, horizons, strict=True):
            if worker.running and not worker.running.done():
                continue
            if worker.model.name not in self._board.closing:
                worker.stand_down()
            elif time.monotonic() >= worker.retry_at:
                self._dispatch(worker, horizon)

    def _dispatch(self, worker: _Worker, horizon: int) -> None:
        last_entry = self._board.statuses[worker.model.name].last_entry
        disturbances, worker.disturbances = worker.disturbances, []
        worker.running = self._pool.submit(
            worker.run, lambda closer: closer.advance(last_entry, horizon, disturbances)
        )
        worker.running.add_done_callback(self._wake_if_closed)

    def _wake_if_closed(self, run: Future[bool]) -> None:
        """A closed window is published at once, and more may be due."""
        if not run.cancelled() and run.result():
            self._woken.set()
