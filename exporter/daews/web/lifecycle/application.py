"""The parts of the sidecar that outlive a config, and the change from one config to the next."""

import asyncio
import logging
import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from starlette.types import Receive, Scope, Send

from daews.config.nearest import listing
from daews.review.actions.dispatcher import Courier
from daews.review.service import Desk
from daews.runtime.loaded_config import Edition
from daews.runtime.processing.supervisor import Supervisor
from daews.runtime.review_tasks import Errands, ReviewedBoard
from daews.runtime.writing.grounding_queue import Grounder
from daews.runtime.writing.journal_writer import Intake
from daews.runtime.writing.kserve_pairing import Pairing
from daews.store.database import Store
from daews.web.app import create_app
from daews.web.auth.access import Gate, Keyring
from daews.web.auth.single_sign_on import SignOn
from daews.web.lifecycle.options import Options
from daews.web.services import Sidecar

log = logging.getLogger(__name__)


class Installation:
    """An ASGI app. A request is answered by the config that was in force when it began."""

    def __init__(
        self, edition: Edition, options: Options, resources: ExitStack, *, trusting: bool, tracing: bool
    ) -> None:
        """Raises InputError or StoreError."""
        self.edition, self._trusting, self._tracing = edition, trusting, tracing
        store = Store(options.store_url(edition.config.store))
        resources.callback(store.close)
        self._keyring = Keyring(store, options.tokens, options.tokens_file)
        if not trusting and not self._keyring and not edition.config.sso:
            log.warning("the API needs a token, and none exists yet; run `daews token create`")
        gate, board = self._gate(edition, store), ReviewedBoard(store)
        intake = Intake(store, board, options.max_journal_bytes)
        resources.callback(intake.close)
        grounder = Grounder(edition.streams.values(), intake, board, store)
        self._supervisor = Supervisor(store, board, intake, self._keyring, options.retention)
        resources.callback(self._supervisor.stop)
        retired = self._supervisor.take_on(edition, "start")
        self._supervisor.start()
        pairing = Pairing(store, edition.models, board, intake, options.max_journal_bytes)
        self.sidecar = Sidecar(
            edition.models, store, board, intake, gate, pairing, edition.streams, grounder, retired=retired
        )
        self._app = create_app(self.sidecar, tracing=tracing)
        self._errands = Errands(self.sidecar.desk, board, os.environ)
        resources.callback(lambda: self._errands.stop())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)

    def change_to(
        self, edition: Edition, trigger: str, loop: asyncio.AbstractEventLoop, proceed: Callable[[], None]
    ) -> None:
        """Call it off the event loop. If it raises InputError or StoreError, nothing has changed."""
        old, unchanged = self.sidecar, edition.unchanged_since(self.edition)
        gate = self._gate(edition, old.store)
        desks = old.grounder.prepare(edition.streams.values(), unchanged)
        retired = self._supervisor.take_on(edition, trigger, unchanged, proceed)
        new = replace(old, models=edition.models, streams=edition.streams, gate=gate, retired=retired)
        app = create_app(new, tracing=self._tracing)

        async def swap() -> None:
            new.grounder.adopt(desks)
            new.pairing.serve(new.models)
            self.sidecar, self._app = new, app

        asyncio.run_coroutine_threadsafe(swap(), loop).result()
        self.edition = edition
        self._errands.stop()
        self._errands = Errands(new.desk, new.board, os.environ)
        opened = [name for name in edition.models if name not in unchanged]
        log.info("reloaded the config; opened %s", listing(opened) or "no model")

    def _gate(self, edition: Edition, store: Store) -> Gate:
        """Raises InputError for any secret that the config names and the environment lacks."""
        Courier(Desk(store, edition.models), os.environ)
        sso = edition.config.sso
        return Gate(self._keyring, self._trusting, SignOn(sso, os.environ) if sso else None)
