"""Loads the config again when it or a reference file changes, and on SIGHUP."""

import asyncio
import logging
import socket
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from polars.exceptions import PanicException

from daews.config.load import load_config
from daews.config.schema import Config
from daews.errors import InputError
from daews.metrics import catalog
from daews.metrics.samples import Sample
from daews.runtime.loaded_config import LoadedConfig
from daews.store import audit
from daews.store.access.roles import SYSTEM
from daews.store.database import StoreError
from daews.web.lifecycle.application import Application
from daews.web.lifecycle.options import ServeOptions

_POLL_SECONDS = 1  # files must also have stood still for this long, as they may be half written
_RETRY_SECONDS = 5

log = logging.getLogger(__name__)

Stamps = dict[Path, tuple[int, ...]]


class _StoppingError(Exception):
    pass


def stamps(paths: Iterable[Path]) -> Stamps:
    """Follows links, and so sees Kubernetes swap a ConfigMap's folder."""
    found: Stamps = dict.fromkeys(paths, ())
    for path in found:
        with suppress(OSError):
            seen = path.stat()
            found[path] = seen.st_ino, seen.st_size, seen.st_mtime_ns, seen.st_ctime_ns
    return found


def read_config(path: Path, seen: Stamps) -> Config:
    """Notes in `seen` how the files were just before they were read, so that no later change is missed."""
    seen |= stamps([path])
    config = load_config(path)
    files = stamps(model.reference for model in config.models if model.reference) | {path: seen[path]}
    seen.clear()
    seen |= files
    return config


class Reloader:
    def __init__(
        self, application: Application, options: ServeOptions, seen: Stamps, asked: threading.Event
    ) -> None:
        self._application, self._options, self._seen, self._asked = application, options, seen, asked
        self._stopping = threading.Event()
        self._retry_at: float | None = None
        self._refusal = ""
        self._publish()

    def start(self, loop: asyncio.AbstractEventLoop) -> None:
        self._thread = threading.Thread(target=self._watch, args=(loop,), name="daews-reloader", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Waits for at most one model's fit. The event loop must go on meanwhile."""
        self._stopping.set()
        self._asked.set()
        self._thread.join()

    def _watch(self, loop: asyncio.AbstractEventLoop) -> None:
        before = self._seen.copy()
        with suppress(_StoppingError):
            while True:
                if asked := self._asked.wait(_POLL_SECONDS):
                    self._asked.clear()
                self._proceed()
                now = stamps(self._seen)
                due = now != self._seen or (self._retry_at and time.monotonic() >= self._retry_at)
                if asked or (due and now == before):
                    self._seen |= now
                    self._attempt("SIGHUP" if asked else "file", loop)
                before = now

    def _proceed(self) -> None:
        if self._stopping.is_set():
            raise _StoppingError

    def _attempt(self, trigger: str, loop: asyncio.AbstractEventLoop) -> None:
        path, running = self._options.config, self._application.loaded_config
        # Until the config has been read, a missing file that it names cannot be watched for.
        self._retry_at = time.monotonic() + _RETRY_SECONDS
        try:
            config = read_config(path, self._seen)
            self._retry_at = None
            if self._options.store_url(config.store) != self._options.store_url(running.config.store):
                raise InputError(f"{path}: store: cannot change while daews runs; change it back, or restart")
            loaded_config = LoadedConfig.of(config, path)
            if loaded_config.listings != running.listings:
                self._application.change_to(loaded_config, trigger, loop, self._proceed)
            elif trigger == "SIGHUP" or self._refusal:
                log.info("the config on disk is the one that is running")
            self._refusal = ""
        except _StoppingError:
            raise
        except StoreError as error:
            log.warning("the changed config waits for the store: %s", error)
            self._retry_at = time.monotonic() + _RETRY_SECONDS
        except InputError as error:
            self._refuse(str(error), trigger)
        except (Exception, PanicException) as error:
            log.exception("loading the config failed")
            self._refuse(f"{path}: loading it failed with a {type(error).__name__}; see the log", trigger)
        self._publish()

    def _refuse(self, cause: str, trigger: str) -> None:
        if cause == self._refusal and trigger != "SIGHUP":
            return
        self._refusal = cause
        log.error("refused the changed config, and kept the one before:\n%s", cause)
        detail = {"trigger": trigger, "host": socket.gethostname(), "reason": cause[:2000]}
        with suppress(StoreError), self._application.sidecar.store.writing() as connection:
            audit.append(connection, SYSTEM, "config.refused", detail=detail)

    def _publish(self) -> None:
        self._application.sidecar.metrics_cache.config = (
            Sample(catalog.CONFIG_INFO, (self._application.loaded_config.sha256,), 1),
            Sample(catalog.CONFIG_REFUSED, (), bool(self._refusal)),
        )
