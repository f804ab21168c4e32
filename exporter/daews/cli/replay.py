"""`daews replay`."""

from pathlib import Path
from typing import Annotated

import typer


def replay(
    data: Annotated[Path, typer.Argument(help="Past traffic, as Parquet, CSV, JSON Lines, JSON or Arrow.")],
    config: Annotated[Path, typer.Option(help="The config.")] = Path("daews.yaml"),
    out: Annotated[Path, typer.Option(help="The folder for alerts.json and report.html.")] = Path("report"),
    model: Annotated[
        str | None, typer.Option(help="Replay only this model, and not all whose columns DATA has.")
    ] = None,
) -> None:
    """Run history through the engine, and show the alerts that would have fired."""
    from daews.cli.replaying import run_replay

    run_replay(data, config, out, model)
