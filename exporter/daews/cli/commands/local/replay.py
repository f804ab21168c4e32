"""`daews replay` runs past rows through the statistics, and writes a report."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from daews.api import replaying
from daews.cli.console import say, warn
from daews.cli.data_source import DatabaseOption, QueryOption, data_source
from daews.cli.options import DEFAULT_CONFIG
from daews.report.replay_result import plural
from daews.report.terminal import terminal_lines
from daews.report.write import prepare_folder

_ALERT_FIRED = 3  # the exit status, as `daews send` gives for drift


class FailOn(StrEnum):
    DRIFT = "drift"
    QUALITY = "quality"
    ANY = "any"


def replay(
    data: Annotated[
        list[str] | None, typer.Argument(help="Past traffic: files, globs, folders or s3:// URLs.")
    ] = None,
    config: Annotated[Path, typer.Option(help="The config.")] = DEFAULT_CONFIG,
    out: Annotated[Path, typer.Option(help="The folder for alerts.json and report.html.")] = Path("report"),
    model: Annotated[
        str | None, typer.Option(help="Replay only this model, and not all whose columns DATA has.")
    ] = None,
    fail_on: Annotated[
        FailOn | None, typer.Option(help="Exit with 3 if an alert of this kind fired.")
    ] = None,
    query: QueryOption = None,
    database: DatabaseOption = "",
) -> None:
    """Run past data through the statistics, and show the alerts that would have fired.

    It writes alerts.json, report.html and, for a model with a version, releases.json. Without a timestamp,
    read since_row, raised_at_row and resolved_at_row in place of the dates. The exit status is 0 whatever
    fired, unless --fail-on is given.

    The report plots the first 30 alerts. Crossed boundaries come first, and the others follow by the rows
    that they affected, weighted by measured harm and by the features' importance.

    A file does not say when its rows arrived, so no row or label is late.
    """
    source = data_source(data, query, database)
    prepare_folder(out)
    console = Console(stderr=True)
    columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), "windows"
    with Progress(
        *columns, TimeRemainingColumn(), console=console, transient=True, disable=not console.is_terminal
    ) as progress:
        task = progress.add_task("", total=None)

        def show(name: str, done: int, total: int) -> None:
            progress.update(task, description=name, completed=done, total=total)

        report = replaying.replay(source, config=config, model=model, on_progress=show)
    for note in report.skipped:
        warn(note)
    for result in report.results:
        for text, colour in terminal_lines(result):
            say(text, colour)
    alerts, page = report.save(out)
    say(f"Wrote {alerts} and {page}")
    if fail_on and (fired := report.fired(fail_on.value)):
        say(f"Failed, because {plural(len(fired), 'alert')} fired (--fail-on {fail_on}).", to_stderr=True)
        raise typer.Exit(_ALERT_FIRED)
