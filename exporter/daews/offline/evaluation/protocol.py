"""Hashes everything that must be fixed before an evaluation's results are seen."""

import hashlib
import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from daews.config.local_files import no_such_file
from daews.errors import InputError
from daews.offline.evaluation.matching import RULE


def file_hash(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        raise InputError(no_such_file(path)) from None


def _plain(value: object) -> object:
    """Makes a value fit for JSON.

    Every field of a config counts, even one that its dump leaves out, and a file counts by its bytes and not
    by its path.
    """
    if isinstance(value, BaseModel):
        return {name: getattr(value, name) for name in type(value).model_fields}
    if isinstance(value, set | frozenset):
        return sorted(value)
    return file_hash(value) if isinstance(value, Path) else str(value)


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=_plain, sort_keys=True).encode()).hexdigest()


def freeze(config: object, promised: str | None = None, **terms: object) -> dict[str, Any]:
    """Returns the protocol with its hash. Raises InputError if that differs from the `promised` one."""
    frozen = {"daews": version("daews"), "config_sha256": _hash(config), **terms, "rule": RULE}
    found = _hash(frozen)
    if promised is not None and promised.strip().lower() != found:
        raise InputError(
            f"--protocol: the hash is now {found}, so the config, its reference, an option or the version of "
            "daews has changed since --freeze; restore it, or freeze anew and test on later data"
        )
    return frozen | {"hash": found, "registered": promised is not None}
