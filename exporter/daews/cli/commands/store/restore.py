"""`daews restore` puts a backup into the store."""

import sys
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Annotated

import typer

from daews.cli.console import say
from daews.cli.options import DEFAULT_CONFIG, AsItIsOption, StoreConfig
from daews.cli.store_access import (
    STANDARD_STREAM,
    configured_url,
    explaining_failure,
    operator,
    sqlite_file,
    verified_audit_head,
)
from daews.store.database import Store
from daews.store.maintenance import backup as backups


def restore(
    file: Annotated[Path, typer.Argument(help="What `daews backup` wrote; - is standard input.")],
    config: StoreConfig = DEFAULT_CONFIG,
    force: Annotated[bool, typer.Option("--force", help="Replace everything in the store.")] = False,
    as_it_is: AsItIsOption = False,
) -> None:
    """Verify a backup and put it into the store, whose sidecars must be stopped.

    Everything returns to the backup's moment, in one transaction. Later rows and decisions are gone, a token
    that was revoked since works again, and a pending webhook is sent again. An unpacked copy needs room
    beside a SQLite store, or else in TMPDIR.
    """

    url = configured_url(config)
    store_file = sqlite_file(url)
    scratch = (
        store_file.parent if store_file and store_file.parent.is_dir() else None
    )  # where there must be room anyway
    with (
        explaining_failure("restore"),
        nullcontext(sys.stdin.buffer) if file == STANDARD_STREAM else file.open("rb") as packed,
        backups.unpacked(packed, scratch) as copy,
    ):
        head = verified_audit_head(copy, as_it_is)
        with closing(Store(url)) as store:
            backups.restore(copy, store, operator(), replace=force)
    say(f"Restored {store.name}. The audit log carries on from {head}")
