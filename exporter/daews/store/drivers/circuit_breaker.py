"""A circuit breaker, so that callers do not queue up behind a store that is known not to answer."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

HUNG_AFTER_SECONDS = 8  # With a scrape and a rule's evaluation, the alert then fires within 30 s.


class StoreError(Exception):
    """The store cannot be reached or written now. Trying again later may work."""


class Breaker:
    def __init__(self) -> None:
        self.cause: str | None = None  # Why the breaker is open, or None while it is closed.
        self._trial = threading.Lock()

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """A StoreError opens the breaker, and success closes it. While it is open, one caller tries."""
        cause = self.cause
        if cause and not self._trial.acquire(blocking=False):
            raise StoreError(cause)
        try:
            yield
            self.cause = None
        except StoreError as error:
            self.cause = str(error)
            raise
        finally:
            if cause:
                self._trial.release()
