"""Opens the store for the commands that work on it directly, without a sidecar."""

import getpass
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from daews.cli.options import store_url
from daews.config.load import load_config
from daews.errors import InputError
from daews.review.audit_verification import BrokenLogError, verify_store
from daews.store.access.roles import Actor
from daews.store.audit import read_head
from daews.store.database import Store, StoreError
from daews.store.drivers.engines import parse_url
from daews.store.maintenance.repair import find_damage

STANDARD_STREAM = Path("-")


def configured_url(config: Path) -> str:
    return store_url(load_config(config).store)


def sqlite_file(url: str) -> Path | None:
    """Returns the file of an SQLite store, and None for PostgreSQL."""
    parsed = parse_url(url)
    return Path(str(parsed.database)) if parsed.get_backend_name() == "sqlite" else None


def _existing_url(config: Path) -> str:
    url = configured_url(config)
    file = sqlite_file(url)
    if file and not file.exists():
        raise InputError(f"there is no store at {file}; check `store` and DAEWS_STORE")
    return url


@contextmanager
def open_store(config: Path, create: bool = True) -> Iterator[Store]:
    """Opens the config's store, and upgrades its format if need be."""
    url = configured_url(config) if create else _existing_url(config)
    with closing(Store(url)) as store:
        try:
            yield store
        except StoreError as error:
            raise InputError(f"the store {store.name} is unavailable: {error}") from None


def open_without_upgrade(config: Path) -> closing[Store]:
    """Opens an existing store and leaves its format alone, since an older sidecar may be running on it."""
    return closing(Store(_existing_url(config), upgrade=False))


@contextmanager
def explaining_failure(verb: str) -> Iterator[None]:
    try:
        yield
    except (StoreError, OSError) as error:
        raise InputError(f"cannot {verb}: {error}") from None


def operator() -> Actor:
    """Returns the user's login name for the audit log, since whoever can open the store needs no token."""
    try:
        return Actor(getpass.getuser()[:100], "operator")
    except (KeyError, OSError):  # a container's user often has no name
        return Actor(f"uid {os.getuid()}", "operator")


def verified_audit_head(copy: Store, as_it_is: bool) -> str:
    """Verifies a copy of the store, and returns the head of its audit log.

    Damage must not pass unseen into every backup that is kept.
    """

    if as_it_is:
        with copy.reading() as connection:
            return str(read_head(connection))
    anyway = "Nothing was written; --as-it-is copies it anyway"
    if damage := find_damage(copy):
        found = "; ".join(map(str, damage))
        raise InputError(f"stored parts are damaged ({found}); see `daews repair`. {anyway}")
    try:
        return str(verify_store(copy))
    except BrokenLogError as error:
        raise InputError(f"{error}. {anyway}") from None
