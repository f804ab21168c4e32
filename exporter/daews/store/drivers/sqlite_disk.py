"""Tells a disk that hangs under a SQLite store from a use of the store that merely takes long."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from daews.store.drivers.circuit_breaker import HUNG_AFTER_SECONDS

_SLOW_USE_SECONDS = 1


class DiskWatchdog:
    """While a use is slow, it syncs a byte beside the store. The disk hangs if neither returns."""

    def __init__(self, probe_file: Path) -> None:
        self._probe_file = probe_file
        self._uses: dict[object, float] = {}  # When each use that is under way began.
        self._checking = threading.Lock()
        self._probe: threading.Thread | None = None
        self._probed_at = 0.0
        self.hung = False

    @contextmanager
    def use(self) -> Iterator[None]:
        key = object()
        self._uses[key] = time.monotonic()
        try:
            yield
        finally:
            del self._uses[key]

    def check(self) -> None:
        """Brings `hung` up to date, without waiting for the disk."""
        with self._checking:
            now = time.monotonic()
            longest = now - min(self._uses.copy().values(), default=now)
            if self._probe and self._probe.is_alive():
                self.hung = min(longest, now - self._probed_at + _SLOW_USE_SECONDS) >= HUNG_AFTER_SECONDS
                return
            self.hung = False
            if min(longest, now - self._probed_at) >= _SLOW_USE_SECONDS:
                self._probe = threading.Thread(target=self._sync, name="daews-disk-probe", daemon=True)
                self._probed_at = now
                self._probe.start()

    def _sync(self) -> None:
        with suppress(OSError), self._probe_file.open("wb", buffering=0) as file:  # an error is an answer
            file.write(b"\n")
            os.fsync(file.fileno())
