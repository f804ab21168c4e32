"""`daews replay` runs past rows through the statistics, and writes a report."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from daews.cli.console import say, warn
from daews.cli.options import DEFAULT_CONFIG
from daews.config.load import load_config
from daews.config.schema import Model
from daews.ingest.formats.files import read_rows
from daews.ingest.input_table import InputTable
from daews.ingest.reference_file import read_reference
from daews.ingest.traffic_file import models_for, read_traffic
from daews.layers.registry import replay_with_layers
from daews.report.replay_result import ReplayResult
from daews.report.terminal import terminal_lines
from daews.report.write import prepare_folder, write_outputs


def replay(
    data: Annotated[Path, typer.Argument(help="Past traffic, as Parquet, CSV, JSON Lines, JSON or Arrow.")],
    config: Annotated[Path, typer.Option(help="The config.")] = DEFAULT_CONFIG,
    out: Annotated[Path, typer.Option(help="The folder for alerts.json and report.html.")] = Path("report"),
    model: Annotated[
        str | None, typer.Option(help="Replay only this model, and not all whose columns DATA has.")
    ] = None,
) -> None:
    """Run past data through the statistics, and show the alerts that would have fired."""
    configured = load_config(config).models
    parsed = read_rows(data)
    models, skipped = models_for(parsed, data, configured, model)
    prepare_folder(out)
    for note in skipped:
        warn(note)
    results = []
    for chosen in models:
        result = _replay_model(chosen, parsed, data, config)
        results.append(result)
        for text, colour in terminal_lines(result):
            say(text, colour)
    alerts, report = write_outputs(results, data.name, skipped, out)
    say(f"Wrote {alerts} and {report}")


def _replay_model(model: Model, parsed: InputTable, data: Path, config: Path) -> ReplayResult:
    console = Console(stderr=True)
    columns = TextColumn(model.name), BarColumn(), MofNCompleteColumn(), "windows", TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("", total=None)
        reference = read_reference(model, config) if model.reference else None
        conformed, notes = read_traffic(parsed, data, model)
        history = replay_with_layers(
            model,
            reference,
            parsed,
            conformed.batch,
            lambda done, total: progress.update(task, completed=done, total=total),
        )
    notes = list(dict.fromkeys([*(reference.notes if reference else []), *notes, *history.notes]))
    return ReplayResult(history, conformed.batch.height, conformed.rejected, conformed.examples, notes)
