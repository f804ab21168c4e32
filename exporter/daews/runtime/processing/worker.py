"""Runs one window processor, and opens it again after a failure."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from polars.exceptions import PanicException

from daews.checkpoint.errors import UnreadableStateError
from daews.config.durations import MINUTE
from daews.config.schema import Model
from daews.encoders import stage
from daews.isolation import FitCancelledError, FitError, cancelled_when
from daews.layers.interface import parent_of
from daews.review import encoders
from daews.runtime import clock
from daews.runtime.loaded_config import LoadedConfig
from daews.runtime.metrics_cache import MetricsCache
from daews.runtime.processing.window_processor import WindowProcessor
from daews.store import checkpoints
from daews.store.database import Store, StoreError
from daews.store.journal.entries import CorruptEntryError

_LONGEST_RETRY_SECONDS = 60
_FIRST_REFIT_SECONDS, _LONGEST_REFIT_SECONDS = 10, 3600  # a fit is costly, and may fail the same way again
_BUSY_SECONDS, _QUIET_SECONDS = 3, 1

log = logging.getLogger(__name__)


class Worker:
    """A worker runs on one pool thread at a time."""

    def __init__(
        self,
        store: Store,
        model: Model,
        metrics_cache: MetricsCache,
        opener: Callable[[], WindowProcessor],
        *,
        must_fit: bool,
    ) -> None:
        """Opens the processor. A failed fit is raised if it `must_fit`, and else left to the first run."""
        self._store, self.model, self._metrics_cache, self._open = store, model, metrics_cache, opener
        self.processor: WindowProcessor | None = None
        self._untold: FitError | None = None
        try:
            with suppress(UnreadableStateError):  # the first run reports it, and the other models start
                self.processor = opener()
        except FitError as error:
            if must_fit:
                raise
            self._untold = error
        self.outdated = False  # its fits are cancelled, as a reload is replacing it or the sidecar stops
        self.running: Future[bool] | None = None
        self.disturbances: list[clock.ClockStep | clock.Stall] = []
        self.retry_at = 0.0
        self.suspended = True  # gets no work: it has yet to start, or a reload is replacing it
        self._last_entry: int | None = None
        self._looked_at = self._busy_at = 0.0
        self._failures = 0
        self._failed_to_open = False
        self._activity = f"closing {model.name}"

    def is_due(self, last_entry: int) -> bool:
        """Whether to run now. With long windows and no new rows, once a second is enough, and saves CPU."""
        now = time.monotonic()
        if last_entry != self._last_entry or 0 < self.model.window.micros < MINUTE:
            self._last_entry, self._busy_at = last_entry, now
        is_quiet = now > self._busy_at + _BUSY_SECONDS
        if now < self.retry_at or (is_quiet and now < self._looked_at + _QUIET_SECONDS):
            return False
        self._looked_at = now
        return True

    def drop_processor(self) -> None:
        """Frees the window processor, once another replica or worker has taken its place."""
        self.processor = None
        self.disturbances.clear()
        self._metrics_cache.report(self._activity, None)
        self._metrics_cache.report_fit(self.model.name, None)

    def run(self, work: Callable[[WindowProcessor], bool]) -> bool:
        """Says whether a window closed."""
        closed = False
        try:
            with cancelled_when(lambda: self.outdated):
                closed = self._attempt(work)
            self._metrics_cache.report(self._activity, None)
        except StoreError as error:
            self.processor, self.retry_at = None, time.monotonic() + 1
            self._metrics_cache.report(self._activity, error)
        except FitCancelledError:
            self.processor = None
        except checkpoints.SupersededError:
            self.processor = None
            log.info("%s: another replica has moved on; reading its state", self.model.name)
        return closed

    def _attempt(self, work: Callable[[WindowProcessor], bool]) -> bool:
        name = self.model.name
        try:
            with stage.using(partial(encoders.in_force, self._store, parent_of(name))):
                closed = work(self._started_processor())
            if closed:
                self._failures, self._last_entry = 0, None  # more may be due
                self._metrics_cache.report_fit(name, None)
                return True
        except (StoreError, checkpoints.SupersededError):
            raise
        except CorruptEntryError as error:
            self.processor = None
            log.error("%s: %s, and is skipped", name, error)
            checkpoints.skip_corrupt(self._store, name, error.number)
        except (Exception, PanicException) as error:
            self._failed_to_open = not (self.processor and self.processor.started)
            self.processor, self._failures = None, self._failures + 1
            wait = min(2**self._failures, _LONGEST_RETRY_SECONDS)
            cause = error if isinstance(error, UnreadableStateError) else "evaluation failed"
            is_foreseen = cause is error or isinstance(error, FitError)
            if isinstance(error, FitError):
                cause = error.detail
                wait = min(_FIRST_REFIT_SECONDS << self._failures - 1, _LONGEST_REFIT_SECONDS)
                self._metrics_cache.report_fit(name, error)
            self.retry_at = time.monotonic() + wait
            message = "%s: %s. Its rows are kept, and it is retried in %d s"
            log.error(message, name, cause, wait, exc_info=not is_foreseen)
            checkpoints.set_healthy(self._store, name, False)
        return False

    def _started_processor(self) -> WindowProcessor:
        untold, self._untold = self._untold, None
        if untold:
            raise untold
        self.processor = self.processor or self._open()
        if not self.processor.started:
            self.processor.start()
        if self._failed_to_open:  # after any other failure, only a closed window shows that it is mended
            checkpoints.set_healthy(self._store, self.model.name, True)
            self._metrics_cache.report_fit(self.model.name, None)
            self._failed_to_open = False
        return self.processor


def openers(
    store: Store, loaded_config: LoadedConfig
) -> Iterator[tuple[Model, Callable[[], WindowProcessor]]]:
    """A function that opens the window processor, for each model and each layer.

    Each is given the digest of the reference file as it was loaded, since the one on disk may be refused.
    """
    layers, digests = loaded_config.layers.values(), loaded_config.references
    for name, model in loaded_config.models.items():
        derived = [layer for layer in layers if layer.parent.name == name and not layer.has_own_rows]
        yield model, partial(WindowProcessor, store, model, forward_to=derived, digest=digests[name])
    for layer in layers:
        digest = digests[layer.parent.name]
        yield layer.model, partial(WindowProcessor, store, layer.model, layer, digest=digest)
