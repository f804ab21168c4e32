"""Loads the config again when it or a reference file changes, and on SIGHUP."""

import asyncio
import logging
import socket
import threading
from contextlib import suppress

from polars.exceptions import PanicException

from daews.errors import InputError
from daews.isolation import FitCancelledError, cancelled_when
from daews.metrics import catalog
from daews.metrics.samples import Sample
from daews.runtime.loaded_config import LoadedConfig
from daews.store import audit
from daews.store.access.roles import SYSTEM
from daews.store.database import StoreError
from daews.web.lifecycle.application import Application
from daews.web.lifecycle.config_files import ConfigFiles
from daews.web.lifecycle.options import ServeOptions

log = logging.getLogger(__name__)


class Reloader:
    """Runs in a thread of its own. A config that cannot be used is refused, and the one before stays."""

    def __init__(
        self, application: Application, options: ServeOptions, files: ConfigFiles, sighup: threading.Event
    ) -> None:
        self._application = application
        self._options = options
        self._files = files
        self._wake = sighup  # `stop` sets it too
        self._stopping = threading.Event()
        self._needs_retry = False
        self._refusal = ""  # why the config on disk is not in force
        self._publish_metrics()

    def start(self, loop: asyncio.AbstractEventLoop) -> None:
        self._thread = threading.Thread(target=self._run, args=(loop,), name="daews-reloader", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Cancels a reload's fit. The event loop must go on meanwhile."""
        self._stopping.set()
        self._wake.set()
        self._thread.join()

    def _run(self, loop: asyncio.AbstractEventLoop) -> None:
        while True:
            has_changed = self._files.wait_for_change(self._wake)
            got_sighup = self._wake.is_set()
            if got_sighup:
                self._wake.clear()
            if self._stopping.is_set():
                return
            if got_sighup:
                self._reload("SIGHUP", loop)
            elif has_changed or self._needs_retry:
                self._reload("file", loop)

    def _reload(self, trigger: str, loop: asyncio.AbstractEventLoop) -> None:
        path = self._options.config
        running = self._application.loaded_config
        # Until the config has been read, a missing file that it names cannot be watched for.
        self._needs_retry = True
        try:
            config = self._files.load()
            self._needs_retry = False
            if self._options.store_url(config.store) != self._options.store_url(running.config.store):
                raise InputError(f"{path}: store: cannot change while daews runs; change it back, or restart")
            loaded_config = LoadedConfig.of(config, path)
            if loaded_config.listings != running.listings:
                with cancelled_when(lambda: self._stopping.is_set() or self._files.has_newer_config()):
                    self._application.change_to(loaded_config, trigger, loop)
            elif trigger == "SIGHUP" or self._refusal:
                log.info("the config on disk is the one that is running")
            self._refusal = ""
        except FitCancelledError:
            log.info("cancelled the reload, as the config has changed again or the sidecar is stopping")
            self._needs_retry = True
        except StoreError as error:
            log.warning("the changed config waits for the store: %s", error)
            self._needs_retry = True
        except InputError as error:
            self._refuse(str(error), trigger)
        except (Exception, PanicException) as error:
            log.exception("loading the config failed")
            self._refuse(f"{path}: loading it failed with a {type(error).__name__}; see the log", trigger)
        self._publish_metrics()

    def _refuse(self, cause: str, trigger: str) -> None:
        """Logs and audits a refusal. The same cause is repeated only for a SIGHUP."""
        if cause == self._refusal and trigger != "SIGHUP":
            return
        self._refusal = cause
        log.error("refused the changed config, and kept the one before:\n%s", cause)
        detail = {"trigger": trigger, "host": socket.gethostname(), "reason": cause[:2000]}
        with suppress(StoreError), self._application.services.store.writing() as connection:
            audit.append(connection, SYSTEM, "config.refused", detail=detail)

    def _publish_metrics(self) -> None:
        self._application.services.metrics_cache.config = (
            Sample(catalog.CONFIG_INFO, (self._application.loaded_config.sha256,), 1),
            Sample(catalog.CONFIG_REFUSED, (), bool(self._refusal)),
        )
