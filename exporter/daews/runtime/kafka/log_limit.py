"""Keeps a failure that repeats from filling the log."""

import time

_PAUSE_SECONDS = 60


class LogLimit:
    def __init__(self) -> None:
        self._logged_at: dict[str, float] = {}

    def allows(self, subject: str) -> bool:
        """Says whether to log this subject now, which is so once a minute."""
        now = time.monotonic()
        if subject in self._logged_at and now - self._logged_at[subject] < _PAUSE_SECONDS:
            return False
        self._logged_at[subject] = now
        return True

    def forget(self, subject: str) -> bool:
        """Says whether the subject had been logged."""
        return self._logged_at.pop(subject, None) is not None
