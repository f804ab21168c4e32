"""Wires the parts of the sidecar together, and changes them over from one config to the next."""

import asyncio
import logging
import os
from contextlib import ExitStack
from dataclasses import replace

from starlette.types import Receive, Scope, Send

from daews.config.nearest import listing
from daews.review.actions.dispatcher import signing_keys
from daews.runtime.fit_process import FitProcess
from daews.runtime.kafka.readers import KafkaReaders
from daews.runtime.loaded_config import LoadedConfig
from daews.runtime.metrics_cache import MetricsCache
from daews.runtime.processing.supervisor import Supervisor
from daews.runtime.review_tasks import ReviewTasks
from daews.runtime.token_cache import TokenCache
from daews.runtime.writing.grounding_queue import GroundingQueue
from daews.runtime.writing.journal_writer import JournalWriter
from daews.runtime.writing.kserve_pairing import KServePairing
from daews.store.database import Store
from daews.web.app import create_app
from daews.web.auth.access import Authorizer
from daews.web.auth.single_sign_on import SignOn
from daews.web.lifecycle.options import ServeOptions
from daews.web.services import Services

log = logging.getLogger(__name__)


class Application:
    """The ASGI app that uvicorn serves. A request is answered by the config in force when it began."""

    def __init__(
        self,
        loaded_config: LoadedConfig,
        options: ServeOptions,
        resources: ExitStack,
        fit_process: FitProcess,
        *,
        trust_loopback: bool,
        tracing: bool,
    ) -> None:
        """Opens the store and the models. Raises InputError or StoreError."""
        self.loaded_config = loaded_config
        self._trust_loopback = trust_loopback
        self._tracing = tracing
        store = Store(options.store_url(loaded_config.config.store))
        resources.callback(store.close)
        self._token_cache = TokenCache(store, options.tokens, options.tokens_file)
        if not trust_loopback and not self._token_cache and not loaded_config.config.sso:
            log.warning("the API needs a token, and none exists yet; run `daews token create`")
        authorizer = self._create_authorizer(loaded_config)
        metrics_cache = MetricsCache(store)
        journal_writer = JournalWriter(store, metrics_cache, options.max_journal_bytes)
        resources.callback(journal_writer.close)
        grounding_queue = GroundingQueue(loaded_config.layers.values(), journal_writer, metrics_cache, store)
        self.kafka_readers = KafkaReaders(store, metrics_cache, journal_writer)
        self._first_readers = self.kafka_readers.prepare(loaded_config.models.values())
        self._supervisor = Supervisor(
            store, metrics_cache, journal_writer, self._token_cache, options.retention, fit_process
        )
        resources.callback(self._supervisor.stop)
        retired = self._supervisor.load_models(loaded_config, "start")
        self._supervisor.start()
        pairing = KServePairing(
            store, loaded_config.models, metrics_cache, journal_writer, options.max_journal_bytes
        )
        self.services = Services(
            loaded_config.models,
            store,
            metrics_cache,
            journal_writer,
            authorizer,
            pairing,
            loaded_config.layers,
            grounding_queue,
            retired=retired,
        )
        self._app = create_app(self.services, tracing=tracing)
        self._review_tasks = ReviewTasks(self.services.review_service, metrics_cache, os.environ)
        resources.callback(lambda: self._review_tasks.stop())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)

    def start_reading(self, loop: asyncio.AbstractEventLoop) -> None:
        self.kafka_readers.adopt(self._first_readers, loop)

    def change_to(
        self,
        loaded_config: LoadedConfig,
        trigger: str,
        loop: asyncio.AbstractEventLoop,
    ) -> None:
        """Puts a new config in force. Call it off the event loop.

        If it raises InputError, StoreError or FitCancelledError, nothing has changed.
        """
        old = self.services
        unchanged = loaded_config.unchanged_since(self.loaded_config)
        authorizer = self._create_authorizer(loaded_config)
        grounding_queues = old.grounding_queue.prepare(loaded_config.layers.values(), unchanged)
        readers = self.kafka_readers.prepare(loaded_config.models.values())
        retired = self._supervisor.load_models(loaded_config, trigger, unchanged)
        new = replace(
            old,
            models=loaded_config.models,
            layers=loaded_config.layers,
            authorizer=authorizer,
            retired=retired,
        )
        app = create_app(new, tracing=self._tracing)

        async def swap() -> None:
            new.grounding_queue.adopt(grounding_queues)
            new.pairing.set_models(new.models)
            self.kafka_readers.adopt(readers, loop)
            self.services = new
            self._app = app

        asyncio.run_coroutine_threadsafe(swap(), loop).result()
        self.loaded_config = loaded_config
        self._review_tasks.stop()
        self._review_tasks = ReviewTasks(new.review_service, new.metrics_cache, os.environ)
        opened = [name for name in loaded_config.models if name not in unchanged]
        log.info("reloaded the config; opened %s", listing(opened) or "no model")

    def _create_authorizer(self, loaded_config: LoadedConfig) -> Authorizer:
        """Raises InputError for any secret that the config names and the environment lacks."""
        signing_keys(loaded_config.models.values(), os.environ)
        sso = loaded_config.config.sso
        return Authorizer(self._token_cache, self._trust_loopback, SignOn(sso, os.environ) if sso else None)
