"""The parts of the sidecar that outlive a config, and the change from one config to the next."""

import asyncio
import logging
import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from starlette.types import Receive, Scope, Send

from daews.config.nearest import listing
from daews.review.actions.dispatcher import WebhookDispatcher
from daews.review.service import ReviewService
from daews.runtime.loaded_config import LoadedConfig
from daews.runtime.processing.supervisor import Supervisor
from daews.runtime.review_tasks import ReviewMetricsCache, ReviewTasks
from daews.runtime.token_cache import TokenCache
from daews.runtime.writing.grounding_queue import GroundingQueue
from daews.runtime.writing.journal_writer import JournalWriter
from daews.runtime.writing.kserve_pairing import Pairing
from daews.store.database import Store
from daews.web.app import create_app
from daews.web.auth.access import Authorizer
from daews.web.auth.single_sign_on import SignOn
from daews.web.lifecycle.options import ServeOptions
from daews.web.services import Services

log = logging.getLogger(__name__)


class Application:
    """An ASGI app. A request is answered by the config that was in force when it began."""

    def __init__(
        self,
        loaded_config: LoadedConfig,
        options: ServeOptions,
        resources: ExitStack,
        *,
        trusting: bool,
        tracing: bool,
    ) -> None:
        """Raises InputError or StoreError."""
        self.loaded_config, self._trusting, self._tracing = loaded_config, trusting, tracing
        store = Store(options.store_url(loaded_config.config.store))
        resources.callback(store.close)
        self._token_cache = TokenCache(store, options.tokens, options.tokens_file)
        if not trusting and not self._token_cache and not loaded_config.config.sso:
            log.warning("the API needs a token, and none exists yet; run `daews token create`")
        gate, metrics_cache = self._gate(loaded_config, store), ReviewMetricsCache(store)
        journal_writer = JournalWriter(store, metrics_cache, options.max_journal_bytes)
        resources.callback(journal_writer.close)
        grounding_queue = GroundingQueue(loaded_config.streams.values(), journal_writer, metrics_cache, store)
        self._supervisor = Supervisor(
            store, metrics_cache, journal_writer, self._token_cache, options.retention
        )
        resources.callback(self._supervisor.stop)
        retired = self._supervisor.take_on(loaded_config, "start")
        self._supervisor.start()
        pairing = Pairing(
            store, loaded_config.models, metrics_cache, journal_writer, options.max_journal_bytes
        )
        self.sidecar = Services(
            loaded_config.models,
            store,
            metrics_cache,
            journal_writer,
            gate,
            pairing,
            loaded_config.streams,
            grounding_queue,
            retired=retired,
        )
        self._app = create_app(self.sidecar, tracing=tracing)
        self._review_tasks = ReviewTasks(self.sidecar.review_service, metrics_cache, os.environ)
        resources.callback(lambda: self._review_tasks.stop())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)

    def change_to(
        self,
        loaded_config: LoadedConfig,
        trigger: str,
        loop: asyncio.AbstractEventLoop,
        proceed: Callable[[], None],
    ) -> None:
        """Call it off the event loop. If it raises InputError or StoreError, nothing has changed."""
        old, unchanged = self.sidecar, loaded_config.unchanged_since(self.loaded_config)
        gate = self._gate(loaded_config, old.store)
        desks = old.grounding_queue.prepare(loaded_config.streams.values(), unchanged)
        retired = self._supervisor.take_on(loaded_config, trigger, unchanged, proceed)
        new = replace(
            old, models=loaded_config.models, streams=loaded_config.streams, gate=gate, retired=retired
        )
        app = create_app(new, tracing=self._tracing)

        async def swap() -> None:
            new.grounding_queue.adopt(desks)
            new.pairing.serve(new.models)
            self.sidecar, self._app = new, app

        asyncio.run_coroutine_threadsafe(swap(), loop).result()
        self.loaded_config = loaded_config
        self._review_tasks.stop()
        self._review_tasks = ReviewTasks(new.review_service, new.metrics_cache, os.environ)
        opened = [name for name in loaded_config.models if name not in unchanged]
        log.info("reloaded the config; opened %s", listing(opened) or "no model")

    def _gate(self, loaded_config: LoadedConfig, store: Store) -> Authorizer:
        """Raises InputError for any secret that the config names and the environment lacks."""
        WebhookDispatcher(ReviewService(store, loaded_config.models), os.environ)
        sso = loaded_config.config.sso
        return Authorizer(self._token_cache, self._trusting, SignOn(sso, os.environ) if sso else None)
