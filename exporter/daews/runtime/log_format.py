"""Formats the sidecar's log. Logs are read far more widely than the API, so no line may quote a row."""

import logging
import traceback
from typing import Any


class LogFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")

    def formatException(self, ei: Any) -> str:
        """Gives exception exception's frames and type, but not its message, which may quote a row's value."""
        chain: list[BaseException] = []
        error = ei[1]
        while error is not None and error not in chain:
            chain.append(error)
            error = error.__cause__ or error.__context__
        return "\n".join(
            "Traceback (most recent call last):\n"
            + "".join(traceback.format_tb(exception.__traceback__))
            + type(exception).__qualname__
            for exception in reversed(chain)
        )


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(LogFormatter())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("daews").setLevel(logging.INFO)
