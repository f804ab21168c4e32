"""`daews audit`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from daews.cli.token import StoreConfig, opened

audit = typer.Typer(no_args_is_help=True, help="Verify and export the audit log.")


@audit.command()
def verify(
    config: StoreConfig = Path("daews.yaml"),
    head: Annotated[
        list[str] | None,
        typer.Option(help="An earlier NUMBER:HASH from daews_audit_head_info, which the log must contain."),
    ] = None,
    file: Annotated[Path | None, typer.Option(help="Verify an export instead of the store.")] = None,
) -> None:
    """Exit with 0 only if no entry was edited, deleted or reordered."""
    from daews.review import audit_verification as checks

    known = [checks.parse_head(text) for text in head or ()]
    if file:
        found = checks.verify(checks.read_export(file), known)
    else:
        with opened(config, create=False) as store:
            found = checks.verify_store(store, known)
    typer.echo(f"The audit log is whole. Entries: {found.number}. Head: {found}")


@audit.command()
def export(config: StoreConfig = Path("daews.yaml")) -> None:
    """Print the whole log as JSON Lines."""
    from daews.review.audit_verification import export_lines

    with opened(config, create=False) as store:
        sys.stdout.writelines(export_lines(store))
