"""`daews audit` verifies and exports the audit log."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from daews.cli.options import DEFAULT_CONFIG, StoreConfig
from daews.cli.store_access import open_store
from daews.review import audit_verification as checks
from daews.review.audit_verification import export_lines

audit = typer.Typer(no_args_is_help=True, help="Verify and export the audit log.")


@audit.command()
def verify(
    config: StoreConfig = DEFAULT_CONFIG,
    head: Annotated[
        list[str] | None,
        typer.Option(help="An earlier NUMBER:HASH from daews_audit_head_info, which the log must contain."),
    ] = None,
    file: Annotated[Path | None, typer.Option(help="Verify an export instead of the store.")] = None,
) -> None:
    """Exit with 0 only if no entry was edited, deleted or reordered."""

    known = [checks.parse_head(text) for text in head or ()]
    if file:
        found = checks.verify(checks.read_export(file), known)
    else:
        with open_store(config, create=False) as store:
            found = checks.verify_store(store, known)
    typer.echo(f"The audit log is whole. Entries: {found.number}. Head: {found}")


@audit.command()
def export(config: StoreConfig = DEFAULT_CONFIG) -> None:
    """Print the whole log as JSON Lines."""

    with open_store(config, create=False) as store:
        sys.stdout.writelines(export_lines(store))
