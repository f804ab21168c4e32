"""One closer, and what happens when it fails."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

from polars.exceptions import PanicException

from daews.checkpoint.errors import DamagedError
from daews.config.durations import MINUTE
from daews.config.schema import Model
from daews.encoders import stage
from daews.layers.interface import parent_of
from daews.layers.outcome.layer import OutcomeStream
from daews.review import encoders
from daews.runtime import clock
from daews.runtime.loaded_config import Edition
from daews.runtime.metrics_cache import Board
from daews.runtime.processing.outcome_processor import OutcomeCloser
from daews.runtime.processing.window_processor import Closer
from daews.store import checkpoints
from daews.store.database import Store, StoreError
from daews.store.journal.entries import CorruptEntryError

_LONGEST_RETRY_SECONDS = 60
_BUSY_SECONDS, _QUIET_SECONDS = 3, 1

log = logging.getLogger(__name__)

AnyCloser = Closer | OutcomeCloser


class Worker:
    """Runs on one pool thread at a time."""

    def __init__(self, store: Store, model: Model, board: Board, opener: Callable[[], AnyCloser]) -> None:
        self._store, self.model, self._board, self._open = store, model, board, opener
        self.closer: AnyCloser | None = None
        with suppress(DamagedError):  # the first run reports it, and the other models start
            self.closer = opener()
        self.running: Future[bool] | None = None
        self.disturbances: list[clock.Step | clock.Stall] = []
        self.retry_at = 0.0
        self.held = True  # gets no work: it has yet to start, or a reload is replacing it
        self._last_entry: int | None = None
        self._looked_at = self._busy_at = 0.0
        self._failures = 0
        self._failed_to_open = False
        self._use = f"closing {model.name}"

    def is_due(self, last_entry: int) -> bool:
        """With no new rows and long windows, once a second is enough; forty such models then cost little."""
        now = time.monotonic()
        if last_entry != self._last_entry or 0 < self.model.window.micros < MINUTE:
            self._last_entry, self._busy_at = last_entry, now
        is_quiet = now > self._busy_at + _BUSY_SECONDS
        if now < self.retry_at or (is_quiet and now < self._looked_at + _QUIET_SECONDS):
            return False
        self._looked_at = now
        return True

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
        except checkpoints.SupersededError:
            self.closer = None
            log.info("%s: another replica has moved on; reading its state", self.model.name)
        return closed

    def _attempt(self, work: Callable[[AnyCloser], bool]) -> bool:
        name = self.model.name
        try:
            with stage.using(partial(encoders.in_force, self._store, parent_of(name))):
                closed = work(self._started())
            if closed:
                self._failures, self._last_entry = 0, None  # more may be due
                return True
        except (StoreError, checkpoints.SupersededError):
            raise
        except CorruptEntryError as error:
            self.closer = None
            log.error("%s: %s, and is skipped", name, error)
            checkpoints.skip_corrupt(self._store, name, error.number)
        except (Exception, PanicException) as error:
            self._failed_to_open = not (self.closer and self.closer.started)
            self.closer, self._failures = None, self._failures + 1
            wait = min(2**self._failures, _LONGEST_RETRY_SECONDS)
            self.retry_at = time.monotonic() + wait
            cause = error if isinstance(error, DamagedError) else "evaluation failed"
            said = "%s: %s. Its rows are kept, and it is retried in %d s"
            log.error(said, name, cause, wait, exc_info=cause is not error)
            checkpoints.set_healthy(self._store, name, False)
        return False

    def _started(self) -> AnyCloser:
        self.closer = self.closer or self._open()
        if not self.closer.started:
            self.closer.start()
        if self._failed_to_open:  # after any other failure, only a closed window shows that it is mended
            checkpoints.set_healthy(self._store, self.model.name, True)
            self._failed_to_open = False
        return self.closer


def openers(store: Store, edition: Edition) -> Iterator[tuple[Model, Callable[[], AnyCloser]]]:
    """Each knows its reference file as it was loaded, since the one on disk may have been refused."""
    streams, digests = edition.streams.values(), edition.references
    followers = {each.parent.name: each for each in streams if isinstance(each, OutcomeStream)}
    for name, model in edition.models.items():
        yield model, partial(Closer, store, model, follower=followers.get(name), digest=digests[name])
    for stream in streams:
        digest = digests[stream.parent.name]
        if isinstance(stream, OutcomeStream):
            yield stream.model, partial(OutcomeCloser, store, stream, digest)
        else:
            yield stream.model, partial(Closer, store, stream.model, stream, digest=digest)
