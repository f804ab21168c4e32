"""The flags and variables of `daews serve`. Unlike the config, they change only with a restart."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ServeOptions:
    config: Path
    host: str
    port: int
    grpc_port: int | None
    store_url: Callable[[str], str]  # from the config's `store` to the URL in use
    require_token: bool
    tokens: str  # the value of DAEWS_TOKENS
    tokens_file: Path | None
    retention: int
    max_journal_bytes: int
    max_memory_bytes: int | None  # of the sidecar and its fit together
