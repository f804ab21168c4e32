"""The API tokens that the sidecar accepts: those of the store, of a file and of an environment variable."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path

from starlette.concurrency import run_in_threadpool

from daews.errors import InputError
from daews.store.access.roles import Role
from daews.store.access.tokens import NAME, TokenHolder, read_tokens, token_digest
from daews.store.database import Store

MIN_TOKEN_LENGTH = 20
_ENTRY = re.compile(rf"({NAME}):({'|'.join(Role)}):([!-~]{{{MIN_TOKEN_LENGTH},}})")

log = logging.getLogger(__name__)


def parse_tokens(text: str, source: str) -> dict[str, TokenHolder]:
    """Parses entries of `name:role:token`, on lines or between commas, into holders by token digest.

    An error gives the entry's number, and never quotes any part of it.
    """
    holders = {}
    lines = [line for line in text.splitlines() if not line.lstrip().startswith("#")]
    entries = [entry.strip() for entry in ",".join(lines).split(",") if entry.strip()]
    for number, entry in enumerate(entries, 1):
        parts = _ENTRY.fullmatch(entry)
        if not parts:
            raise InputError(
                f"{source}: entry {number} must be name:role:token, with a role among {', '.join(Role)} "
                f"and a token of at least {MIN_TOKEN_LENGTH} characters"
            )
        digest = token_digest(parts[3])
        if digest in holders:
            raise InputError(f"{source}: entry {number} repeats a token; give each name its own")
        holders[digest] = TokenHolder(parts[1], Role(parts[2]))
    return holders


class TokenCache:
    """Keeps the tokens in memory, so that they work while the store is down."""

    def __init__(self, store: Store, environment_tokens: str, file: Path | None) -> None:
        self._store = store
        self._file = file
        self._from_environment = parse_tokens(environment_tokens, "DAEWS_TOKENS")
        self._from_file = self._read_file()
        self._from_store = read_tokens(store)
        self._last_file_error = ""

    def __len__(self) -> int:
        return len(self._from_environment) + len(self._from_file) + len(self._from_store)

    def refresh(self) -> None:
        """Reads the file and the store again. The supervisor calls this every second."""
        try:
            self._from_file = self._read_file()
            self._last_file_error = ""
        except InputError as error:
            if str(error) != self._last_file_error:
                log.error("%s; its earlier tokens stay in force", error)
            self._last_file_error = str(error)
        self._from_store = read_tokens(self._store)

    def cached_holder(self, digest: str) -> TokenHolder | None:
        """Looks a token up without waiting for the store."""
        return self._configured_holder(digest) or self._from_store.get(digest)

    async def holder(self, token: str) -> TokenHolder | None:
        """Asks the store about a token that is not cached, so that a new token works at once."""
        digest = token_digest(token)
        return self.cached_holder(digest) or (await run_in_threadpool(read_tokens, self._store)).get(digest)

    def holder_now(self, digest: str) -> TokenHolder | None:
        """Asks the store and not the cache, so that a revocation counts at once."""
        return self._configured_holder(digest) or read_tokens(self._store).get(digest)

    def _configured_holder(self, digest: str) -> TokenHolder | None:
        return self._from_environment.get(digest) or self._from_file.get(digest)

    def _read_file(self) -> Mapping[str, TokenHolder]:
        if self._file is None:
            return {}
        try:
            return parse_tokens(self._file.read_text("utf-8-sig", errors="replace"), str(self._file))
        except OSError as error:
            raise InputError(f"cannot read the tokens file {self._file}: {error.strerror}") from None
