"""`daews backup`, `daews restore` and `daews repair`."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING, Annotated

import typer

from daews.cli.console import say
from daews.cli.serve import store_url
from daews.cli.token import StoreConfig, operator
from daews.errors import InputError

if TYPE_CHECKING:
    from daews.store.database import Store

_PIPE = Path("-")
_AsItIs = Annotated[bool, typer.Option("--as-it-is", help="Accept damaged state or a broken audit log.")]


def backup(
    file: Annotated[Path, typer.Argument(help="Such as daews-backup.gz; - is standard output.")],
    config: StoreConfig = Path("daews.yaml"),
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    as_it_is: _AsItIs = False,
) -> None:
    """Copy the whole store into one private file. Sidecars may keep running."""
    from daews.store.maintenance.backup import copied, pack

    with _failures("back up"), _existing(config) as store:
        if store.file and str(file.resolve()) in (f"{store.file}{end}" for end in ("", "-wal", "-shm")):
            raise InputError(f"{file} belongs to the store itself; choose another name")
        if file != _PIPE and file.exists() and not (force and file.is_file()):
            raise InputError(f"{file} exists; choose another name, or add --force to replace a file")
        with _written(file) as (out, scratch), copied(store, scratch) as copy:
            head = _checked(copy, as_it_is)
            pack(copy, out)
    say(f"Backed up {store.name}. The audit log's head is {head}", to_stderr=True)


def restore(
    file: Annotated[Path, typer.Argument(help="What `daews backup` wrote; - is standard input.")],
    config: StoreConfig = Path("daews.yaml"),
    force: Annotated[bool, typer.Option("--force", help="Replace everything in the store.")] = False,
    as_it_is: _AsItIs = False,
) -> None:
    """Verify a backup and put it into the store, whose sidecars must be stopped."""
    from daews.store.database import Store
    from daews.store.maintenance import backup as backups

    place = _file_of(url := _url(config))
    scratch = place.parent if place and place.parent.is_dir() else None  # where there must be room anyway
    with (
        _failures("restore"),
        nullcontext(sys.stdin.buffer) if file == _PIPE else file.open("rb") as packed,
        backups.unpacked(packed, scratch) as copy,
    ):
        head = _checked(copy, as_it_is)
        with closing(Store(url)) as store:
            backups.restore(copy, store, operator(), replace=force)
    say(f"Restored {store.name}. The audit log carries on from {head}")


def repair(
    config: StoreConfig = Path("daews.yaml"),
    reset: Annotated[bool, typer.Option("--reset", help="Remove what is damaged.")] = False,
) -> None:
    """Check every model's stored state. With --reset, a damaged one starts again from its reference."""
    from daews.store.maintenance import repair as repairs

    with _failures("repair"), _existing(config) as store:
        found = repairs.find_damage(store)
        for damage in found:
            if reset:
                ended = repairs.repair(store, damage, operator(), time.time_ns() // 1000)
                say(f"Removed from {damage}. Warnings ended: {', '.join(e.id for e in ended) or 'none'}.")
            else:
                cost = "scores, levels and warnings about values" if damage.resets else "no score or warning"
                say(f"Damaged in {damage}. A reset costs {cost}.")
    if not found:
        say("Every stored part is whole.")
    elif not reset:
        raise InputError("restore a backup, or add --reset")


def _checked(copy: "Store", as_it_is: bool) -> str:
    """Gives the audit log's head. Damage must not pass unseen into every backup that is kept."""
    from daews.review.audit_verification import BrokenLogError, verify_store
    from daews.store.audit import read_head
    from daews.store.maintenance.repair import find_damage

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


def _url(config: Path) -> str:
    from daews.config.load import load_config

    return store_url(load_config(config).store)


def _file_of(url: str) -> Path | None:
    from daews.store.drivers.engines import parse_url

    place = parse_url(url)
    return Path(str(place.database)) if place.get_backend_name() == "sqlite" else None


def _existing(config: Path) -> "closing[Store]":
    """Left in its format, since an older sidecar may be running on it."""
    from daews.store.database import Store

    url = _url(config)
    if (file := _file_of(url)) and not file.exists():
        raise InputError(f"there is no store at {file}; check `store` and DAEWS_STORE")
    return closing(Store(url, upgrade=False))


@contextmanager
def _written(file: Path) -> Iterator[tuple[IO[bytes], Path | None]]:
    """Gives a place for scratch files too. The file appears whole or not at all."""
    if file == _PIPE:
        yield sys.stdout.buffer, None
        return
    if not file.parent.is_dir():
        raise InputError(f"there is no folder {file.parent}")
    with TemporaryDirectory(prefix=".daews-", dir=file.parent) as folder:
        (draft := Path(folder, "draft")).touch(0o600)
        with draft.open("wb") as out:
            yield out, Path(folder)
            out.flush()
            os.fsync(out.fileno())
        draft.replace(file)


@contextmanager
def _failures(verb: str) -> Iterator[None]:
    from daews.store.database import StoreError

    try:
        yield
    except (StoreError, OSError) as error:
        raise InputError(f"cannot {verb}: {error}") from None
