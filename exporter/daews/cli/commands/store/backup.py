"""`daews backup` copies the store into one file."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Annotated

import typer

from daews.cli.console import say
from daews.cli.options import DEFAULT_CONFIG, AsItIsOption, StoreConfig
from daews.cli.store_access import (
    STANDARD_STREAM,
    explaining_failure,
    open_without_upgrade,
    verified_audit_head,
)
from daews.errors import InputError
from daews.store.maintenance.backup import copied, pack


def backup(
    file: Annotated[Path, typer.Argument(help="Such as daews-backup.gz; - is standard output.")],
    config: StoreConfig = DEFAULT_CONFIG,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    as_it_is: AsItIsOption = False,
) -> None:
    """Copy the whole store into one private file. Sidecars may keep running.

    The file is a SQLite database in gzip, and is not encrypted. It holds rows and the hashes of tokens, but
    not the config, its files or DAEWS_SENSITIVE_KEY. An unpacked copy needs room beside it.

    Take it with the version that is running; any later version can restore it. Nothing is written if a
    checksum or the audit log's chain is broken.
    """

    with explaining_failure("back up"), open_without_upgrade(config) as store:
        if store.file and str(file.resolve()) in (f"{store.file}{end}" for end in ("", "-wal", "-shm")):
            raise InputError(f"{file} belongs to the store itself; choose another name")
        if file != STANDARD_STREAM and file.exists() and not (force and file.is_file()):
            raise InputError(f"{file} exists; choose another name, or add --force to replace a file")
        with _atomic_output(file) as (out, scratch), copied(store, scratch) as copy:
            head = verified_audit_head(copy, as_it_is)
            pack(copy, out)
    say(f"Backed up {store.name}. The audit log's head is {head}", to_stderr=True)


@contextmanager
def _atomic_output(file: Path) -> Iterator[tuple[IO[bytes], Path | None]]:
    """Yields the output and a folder for scratch files. The file appears whole or not at all."""
    if file == STANDARD_STREAM:
        yield sys.stdout.buffer, None
        return
    if not file.parent.is_dir():
        raise InputError(f"there is no folder {file.parent}")
    with TemporaryDirectory(prefix=".daews-", dir=file.parent) as folder:
        draft = Path(folder, "draft")
        draft.touch(0o600)
        with draft.open("wb") as out:
            yield out, Path(folder)
            out.flush()
            os.fsync(out.fileno())
        draft.replace(file)
