"""What `daews serve` is told besides its config. A change to any of it needs a restart."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ServeOptions:
    config: Path
    host: str
    port: int
    grpc_port: int | None
    store_url: Callable[[str], str]  # given the config's
    require_token: bool
    tokens: str
    tokens_file: Path | None
    retention: int
    max_journal_bytes: int
