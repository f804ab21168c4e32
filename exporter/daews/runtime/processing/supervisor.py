"""The sidecar's background threads, which poll the store, hold the leases and run the window processors."""

import logging
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress

from daews.isolation import raise_if_cancelled
from daews.layers.interface import parent_of
from daews.runtime import clock, memory
from daews.runtime.fit_process import FitProcess
from daews.runtime.kafka.topics import topics_of
from daews.runtime.loaded_config import LoadedConfig
from daews.runtime.metrics_cache import MetricsCache
from daews.runtime.processing.model_registration import ModelRegistration
from daews.runtime.processing.worker import Worker, openers
from daews.runtime.token_cache import TokenCache
from daews.runtime.writing.journal_writer import JournalWriter
from daews.store.database import Store, StoreError
from daews.store.maintenance import retention
from daews.store.status import register

_TICK_SECONDS = 0.2
_PROCESSING_THREADS = 3
_OPENING_THREADS = 2  # apart, since opening a model may mean a long fit

log = logging.getLogger(__name__)


class Supervisor:
    def __init__(
        self,
        store: Store,
        metrics_cache: MetricsCache,
        journal_writer: JournalWriter,
        token_cache: TokenCache,
        retention_period: int,
        fit_process: FitProcess,
    ) -> None:
        self._fit_process = fit_process
        self._store = store
        self._metrics_cache = metrics_cache
        self._journal_writer = journal_writer
        self._retention = retention_period
        self._registration = ModelRegistration(store, metrics_cache)
        self._workers: Mapping[str, Worker] = {}
        self._dispatch_lock = threading.Lock()
        self._refresh_lock = threading.Lock()
        self._processing_pool = ThreadPoolExecutor(_PROCESSING_THREADS, "daews-processor")
        self._opening_pool = ThreadPoolExecutor(_OPENING_THREADS, "daews-opener")
        self._ticker = clock.Ticker()
        self._store_down_since: int | None = None
        self._stopping, self._woken = threading.Event(), threading.Event()
        self._threads = [
            threading.Thread(target=self._repeat, args=job, name=f"daews-{job[0]}", daemon=True)
            for job in (
                ("claims", self._registration.renew, 1, self._stopping),
                ("watchdog", store.check, _TICK_SECONDS, self._stopping),
                ("tokens", token_cache.refresh, 1, self._stopping),
                ("memory", self._release_memory, 1, self._stopping),
                ("retention", self._prune, 60, self._stopping),
                ("reading", self._tick, _TICK_SECONDS, self._woken),
            )
        ]

    def load_models(
        self,
        loaded_config: LoadedConfig,
        trigger: str,
        unchanged: Collection[str] = (),
    ) -> list[str]:
        """Opens all models but the `unchanged`, and changes over to them. Returns the names of removed ones.

        If it raises, as for a bad reference or a cancelled fit, the models go on as they were.
        It returns once the gauges are there, so that no scrape misses an open episode.
        """
        register(self._store, loaded_config.listings)
        workers = {name: worker for name, worker in self._workers.items() if parent_of(name) in unchanged}
        replaced = [worker for name, worker in self._workers.items() if name not in workers]
        wanted = list(openers(self._store, loaded_config))

        def open_those(which: Callable[[str], bool]) -> None:
            for model, opener in wanted:
                if model.name not in workers and which(parent_of(model.name)):
                    raise_if_cancelled()
                    # At the start there is no earlier config to keep, so the other models go on without it.
                    workers[model.name] = Worker(
                        self._store, model, self._metrics_cache, opener, must_fit=trigger != "start"
                    )

        with _cancelling_fits(replaced):
            # New models come first, so that their fit stops no other.
            open_those(lambda name: name not in self._workers)
            with self._suspending(replaced):  # or their state would move on while it is being read
                open_those(lambda _: True)
                removed = self._registration.register(loaded_config, trigger)
                self._metrics_cache.kafka.topics = topics_of(loaded_config.models.values())
                self._metrics_cache.serve(loaded_config.models, loaded_config.listings)
                self._workers = workers
        for worker in replaced:
            worker.drop_processor()
        self._start([worker for worker in workers.values() if worker.suspended])
        return removed

    def start(self) -> None:
        self._ticker = clock.Ticker()
        for thread in self._threads:
            thread.start()

    @contextmanager
    def _suspending(self, workers: Collection[Worker]) -> Iterator[None]:
        """Waits for these workers to finish, and gives them no more work unless the block fails."""
        with self._dispatch_lock:
            for worker in workers:
                worker.suspended = True
        try:
            wait([worker.running for worker in workers if worker.running])
            yield
        except BaseException:
            for worker in workers:
                worker.suspended = False
            raise

    def _start(self, workers: Iterable[Worker]) -> None:
        with suppress(StoreError):  # the background work reports it, and tries again
            self._registration.renew()
        for worker in workers:
            with suppress(StoreError):
                if worker.model.name in self._metrics_cache.closing:
                    worker.run(lambda _: False)
            worker.suspended = False
        with suppress(StoreError), self._refresh_lock:
            self._metrics_cache.refresh()
        self._fit_process.end_if_idle(0)
        memory.release_garbage()

    def stop(self) -> None:
        """Cancels fits, lets a window that is being closed finish, and then hands the models over."""
        for worker in self._workers.values():
            worker.outdated = True
        self._stopping.set()
        self._woken.set()
        for thread in self._threads:
            if thread.is_alive():
                thread.join()
        self._processing_pool.shutdown(cancel_futures=True)
        self._opening_pool.shutdown(cancel_futures=True)
        self._registration.release()

    def _repeat(self, activity: str, job: Callable[[], None], seconds: float, wake: threading.Event) -> None:
        """Runs a job until the supervisor stops, and reports whether it could reach the store."""
        while not self._stopping.is_set():
            try:
                job()
                self._metrics_cache.report(activity, None)
            except StoreError as error:
                self._metrics_cache.report(activity, error)
                wake.wait(min(seconds, 1))
                continue
            except Exception:
                log.exception("background work (%s) failed", activity)
            wake.wait(seconds)

    def _release_memory(self) -> None:
        self._fit_process.end_if_idle()
        memory.release_freed()

    def _prune(self) -> None:
        retention.prune(self._store, clock.now(), self._retention)

    def _tick(self) -> None:
        """Reads the store's status, and runs each idle worker whose lease this replica holds."""
        self._woken.clear()
        # In this order, every row stamped before a model's settled time is in the journal that is then read.
        now, disturbances = self._ticker.tick()
        workers = list(self._workers.values())
        settled_times = [self._journal_writer.settled_until(worker.model.name, now) for worker in workers]
        for worker in workers:
            worker.disturbances += disturbances
        if not self._metrics_cache.store_up and self._store_down_since is None:
            self._store_down_since = now
        with self._refresh_lock:
            self._metrics_cache.refresh()
        self._journal_writer.check_store()
        if self._store_down_since is not None:
            for worker in workers:
                worker.disturbances.append(clock.Stall(self._store_down_since, now))
            if self._metrics_cache.store_up:
                self._store_down_since = None
        with self._dispatch_lock:
            for worker, complete_until in zip(workers, settled_times, strict=True):
                if worker.suspended or (worker.running and not worker.running.done()):
                    continue
                if worker.model.name not in self._metrics_cache.closing:
                    worker.drop_processor()
                else:
                    self._dispatch(worker, complete_until)

    def _dispatch(self, worker: Worker, complete_until: int) -> None:
        # In this order, every row that the progress counts is among the entries.
        progress = self._metrics_cache.kafka.of(worker.model.name)
        last_entry = self._metrics_cache.statuses[worker.model.name].last_entry
        if not worker.is_due(last_entry):
            return
        disturbances, worker.disturbances = worker.disturbances, []
        pool = self._processing_pool if worker.processor else self._opening_pool
        worker.running = pool.submit(
            worker.run,
            lambda processor: processor.advance(last_entry, complete_until, disturbances, progress),
        )
        worker.running.add_done_callback(self._wake_if_closed)

    def _wake_if_closed(self, run: Future[bool]) -> None:
        """A closed window is published at once, and more may be due."""
        if not run.cancelled() and run.result():
            self._woken.set()


@contextmanager
def _cancelling_fits(workers: Collection[Worker]) -> Iterator[None]:
    """Cancels these workers' fits. If the block fails, they may fit again."""
    for worker in workers:
        worker.outdated = True
    try:
        yield
    except BaseException:
        for worker in workers:
            worker.outdated = False
        raise
