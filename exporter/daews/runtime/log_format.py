"""The sidecar's log lines. Logs are read far more widely than the API, so none may quote a row."""

import logging
import traceback
from typing import Any


class LogFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")

    def formatException(self, ei: Any) -> str:
        """The frames and the type of each exception. A library's message may quote the value it failed on."""
        chain: list[BaseException] = []
        error = ei[1]
        while error is not None and error not in chain:
            chain.append(error)
            error = error.__cause__ or error.__context__
        return "\n".join(
            "Traceback (most recent call last):\n"
            + "".join(traceback.format_tb(each.__traceback__))
            + type(each).__qualname__
            for each in reversed(chain)
        )


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(LogFormatter())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("daews").setLevel(logging.INFO)
