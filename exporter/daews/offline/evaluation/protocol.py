"""All that must be fixed before the results are seen, and its hash."""

import hashlib
import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from daews.config.load import no_such_file
from daews.errors import InputError
from daews.offline.evaluation.matching import RULE


def file_hash(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        raise InputError(no_such_file(path)) from None


def _plain(value: object) -> object:
    """Every key counts, also one that is left out of dumps; a file counts by its bytes, not its place."""
    if isinstance(value, BaseModel):
        return {name: getattr(value, name) for name in type(value).model_fields}
    if isinstance(value, set | frozenset):
        return sorted(value)
    return file_hash(value) if isinstance(value, Path) else str(value)


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=_plain, sort_keys=True).encode()).hexdigest()


def freeze(config: object, promised: str | None = None, **terms: object) -> dict[str, Any]:
    """Raises InputError if a hash was `promised` earlier, and is another."""
    frozen = {"daews": version("daews"), "config_sha256": _hash(config), **terms, "rule": RULE}
    found = _hash(frozen)
    if promised is not None and promised.strip().lower() != found:
        raise InputError(
            f"--protocol: the hash is now {found}, so the config, its reference, an option or the version of "
            "daews has changed since --freeze; restore it, or freeze anew and test on later data"
        )
    return frozen | {"hash": found, "registered": promised is not None}
