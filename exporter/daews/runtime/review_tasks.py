"""The thread that does review's background work: it sends due webhooks, and follows up on past decisions."""

import logging
import threading
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from daews.review.actions.dispatcher import WebhookDispatcher, is_due
from daews.review.actions.reconciler import reconcile
from daews.review.actions.storage import read_actions
from daews.review.model_status import ModelStatus, publisher_names
from daews.review.service import ReviewService
from daews.runtime.metrics_cache import MetricsCache
from daews.store.database import StoreError
from daews.store.episodes import open_episodes

_TICK_SECONDS = 0.25
_MAX_CONCURRENT_WEBHOOKS = 8

log = logging.getLogger(__name__)


class ReviewTasks:
    """Any replica sends webhooks, but only the one that holds a model's lease reconciles its decisions."""

    def __init__(
        self, review_service: ReviewService, metrics_cache: MetricsCache, environment: Mapping[str, str]
    ) -> None:
        self._store, self._models = review_service.store, review_service.models
        self._metrics_cache = metrics_cache
        self._dispatcher = WebhookDispatcher(review_service, environment)
        self._publishers = {name: publisher_names(model) for name, model in self._models.items()}
        self._reconciled_versions: dict[str, list[int]] = {}  # of each model's snapshots
        self._sending: dict[str, Future[None]] = {}  # by the action's id
        self._pool = ThreadPoolExecutor(_MAX_CONCURRENT_WEBHOOKS, "daews-webhook")
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="daews-review", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()
        self._pool.shutdown(cancel_futures=True)

    def _run(self) -> None:
        while not self._stopping.wait(_TICK_SECONDS):
            tasks = [partial(self._send_due_webhooks)]
            tasks += [partial(self._reconcile, name) for name in self._metrics_cache.closing]
            for task in tasks:
                try:
                    task()
                except StoreError:
                    break  # the metrics cache reports that the store is down
                except Exception:
                    log.exception("background work (review) failed")
                    self._stopping.wait(1)

    def _send_due_webhooks(self) -> None:
        finished = [action_id for action_id, attempt in self._sending.items() if attempt.done()]
        for action_id in finished:
            self._sending.pop(action_id).result()
        with self._store.reading() as connection:
            actions = read_actions(connection, live=True)
        for action in actions:
            if action.model in self._models and action.id not in self._sending and is_due(action):
                self._sending[action.id] = self._pool.submit(self._dispatcher.attempt, action)

    def _reconcile(self, name: str) -> None:
        """Runs once for each new snapshot of the model or of one of its layers."""
        if name not in self._models:
            return
        model, publishers = self._models[name], self._publishers[name]
        versions = [self._metrics_cache.statuses[publisher].published for publisher in publishers]
        if versions == self._reconciled_versions.get(name):
            return
        with self._store.reading() as connection:
            has_work = open_episodes(connection, name) or read_actions(connection, model=name, live=True)
        # A model with labels always has old performance figures to trim.
        if has_work or model.label:
            reconcile(self._store, model, ModelStatus.read(self._store, model))
        self._reconciled_versions[name] = versions
