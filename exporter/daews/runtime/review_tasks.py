"""The background work of review: its gauges, hand-offs and follow-up."""

import logging
import threading
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from daews.review import history
from daews.review.actions.dispatcher import WebhookDispatcher, is_due
from daews.review.actions.reconciler import catch_up
from daews.review.model_status import ModelStatus, sources
from daews.review.service import ReviewService
from daews.runtime.metrics_cache import MetricsCache
from daews.store.database import StoreError
from daews.store.episodes import open_episodes

_TICK_SECONDS = 0.25
_HANDOFFS_AT_ONCE = 8

log = logging.getLogger(__name__)


ReviewMetricsCache = MetricsCache


class ReviewTasks:
    def __init__(
        self, review_service: ReviewService, metrics_cache: MetricsCache, environment: Mapping[str, str]
    ) -> None:
        self._review_service, self._metrics_cache, self._dispatcher = (
            review_service,
            metrics_cache,
            WebhookDispatcher(review_service, environment),
        )
        self._sources = {name: sources(model) for name, model in review_service.models.items()}
        self._seen: dict[str, list[int]] = {}
        self._sending: dict[str, Future[None]] = {}
        self._pool = ThreadPoolExecutor(_HANDOFFS_AT_ONCE, "daews-courier")
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._repeat, name="daews-errands", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()
        self._pool.shutdown(cancel_futures=True)

    def _repeat(self) -> None:
        while not self._stopping.wait(_TICK_SECONDS):
            catching_up = [partial(self._catch_up, name) for name in self._metrics_cache.closing]
            for errand in (partial(self._hand_off), *catching_up):
                try:
                    errand()
                except StoreError:
                    break  # the board reports it
                except Exception:
                    log.exception("background work (review) failed")
                    self._stopping.wait(1)

    def _hand_off(self) -> None:
        for id in [id for id, sending in self._sending.items() if sending.done()]:
            self._sending.pop(id).result()
        with self._review_service.store.reading() as connection:
            actions = history.read_actions(connection, live=True)
        for action in actions:
            if (
                action.model in self._review_service.models
                and action.id not in self._sending
                and is_due(action)
            ):
                self._sending[action.id] = self._pool.submit(self._dispatcher.attempt, action)

    def _catch_up(self, name: str) -> None:
        if name not in self._sources:
            return
        published = [self._metrics_cache.statuses[source].published for source in self._sources[name]]
        if published == self._seen.get(name):
            return
        store, model = self._review_service.store, self._review_service.models[name]
        with store.reading() as connection:
            busy = open_episodes(connection, name) or history.read_actions(connection, model=name, live=True)
        if busy or f"{name}/outcome" in self._sources[name]:
            catch_up(store, model, ModelStatus.read(store, model))
        self._seen[name] = published
