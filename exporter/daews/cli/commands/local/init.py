"""`daews init` writes a config that it infers from data."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from daews.cli.console import say, warn
from daews.cli.data_source import DatabaseOption, QueryOption, data_source
from daews.cli.options import DEFAULT_CONFIG
from daews.config.nearest import listing
from daews.config_inference.overrides import Overrides
from daews.config_inference.project import create_project


def _override_option(text: str, metavar: str = "COLUMN", *flags: str) -> Any:
    return typer.Option(*flags, help=text, metavar=metavar, rich_help_panel="Overrides of the guesses")


def init(
    data: Annotated[
        list[str] | None, typer.Argument(help="Normal traffic: files, globs, folders or s3:// URLs.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The config to write.")] = DEFAULT_CONFIG,
    reference_until: Annotated[
        str | None,
        typer.Option(
            metavar="DATE",
            help='Split DATA into a reference, before DATE or the oldest "N rows", and a rest to replay.',
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
    query: QueryOption = None,
    database: DatabaseOption = "",
    name: Annotated[str | None, _override_option("The model's name.", "NAME")] = None,
    timestamp: Annotated[
        str | None, _override_option('Event time; "Date + Time" joins two; or none.')
    ] = None,
    timestamp_format: Annotated[str | None, _override_option('Such as "%d/%m/%Y %H:%M".', "PATTERN")] = None,
    timezone: Annotated[str | None, _override_option("Such as America/New_York.", "ZONE")] = None,
    row_id: Annotated[str | None, _override_option("Unique to each row; or none.", "COLUMN", "--id")] = None,
    device: Annotated[str | None, _override_option("Names the sender of each row; or none.")] = None,
    cohort: Annotated[
        list[str] | None, _override_option("Watch each value of this column separately; repeat; or none.")
    ] = None,
    feature: Annotated[
        list[str] | None,
        _override_option("Watch only these; repeat. Add a type, such as :categorical, to set it."),
    ] = None,
    exclude: Annotated[list[str] | None, _override_option("Leave this column out; repeat.")] = None,
    prediction: Annotated[
        str | None, _override_option("The model's output; or none. Add :binary, :multiclass or :regression.")
    ] = None,
    label: Annotated[str | None, _override_option("The truth that the prediction is about; or none.")] = None,
    positive: Annotated[
        str | None, _override_option("The label's value whose probability is predicted.", "VALUE")
    ] = None,
    window: Annotated[str | None, _override_option('Such as 1h, or "2000 rows".', "SIZE")] = None,
    false_alert_every: Annotated[
        str | None, _override_option("The false-alert budget, such as 30d.", "TIME")
    ] = None,
) -> None:
    """Write a commented, working config from data.

    It guesses from English column names and from the values, so read the config once. A note names each
    assumption and the flag that changes it.

    - The timestamp is the column of times that rises with the rows. The time zone comes from its offsets or
      from the signs of summer time, and is otherwise UTC.
    - The window is the shortest that has about 20 rows of a cohort and of which the reference holds 30.
    - Cohorts are up to three columns that are named like a place or a release. The id, the device, the
      prediction and the label are known by their names too.
    - Every other column is a feature, unless it would drift by construction, as dates and counters do, or
      looks personal. The config lists those as comments.

    It then scores up to 200 windows of the reference as a trial. That cannot prove that the reference is
    normal, because daews learns most faults in a reference as usual variation.

    With --reference-until, it holds all rows in memory, and writes both parts beside the config. Otherwise
    it reads about 50 million values, and the config names the source itself.
    """

    overrides = Overrides(
        name=name,
        timestamp=timestamp,
        timestamp_format=timestamp_format,
        timezone=timezone,
        id=row_id,
        device=device,
        prediction=prediction,
        label=label,
        positive=positive,
        cohorts=tuple(cohort or ()),
        features=tuple(feature or ()),
        exclude=tuple(exclude or ()),
        window=window,
        false_alert_every=false_alert_every,
        reference_until=reference_until,
    )
    project = create_project(data_source(data, query, database), out, overrides, force)
    draft, trial = project.draft, project.trial
    facts = {
        "reference": f"{project.reference} ({len(draft.split.reference):,} rows)",
        "rest": project.rest and f"{project.rest} ({len(draft.split.rest):,} rows)",
        "timestamp": f"{draft.timestamp.column} ({draft.timestamp.zone})" if draft.timestamp else "none",
        "id": draft.id and draft.id.name,
        "window": f"{draft.fit.size} ({draft.fit.windows:,} in the reference)",
        "cohorts": listing(each.name for each in draft.cohorts) or "none",
        "device": draft.device and draft.device.name,
        "prediction": draft.prediction
        and f"{listing(each.name for each in draft.prediction.columns)} ({draft.prediction.task})",
        "label": draft.label and draft.label.name,
        "features": listing(each.name for each, _ in draft.features),
        "left out": draft.left_out
        and f"{listing(each.name for each, _ in draft.left_out)} (the file says why)",
        "tried": f"drift was scored in {trial.scored:,} of {trial.windows:,} windows of the reference",
    }
    say(f"Wrote {out}")
    for key, fact in facts.items():
        if fact:
            say(f"  {key:<11}{fact}")
    for warning in project.warnings:
        warn(warning)
    replay = [
        "daews",
        "replay",
        project.rest or "NEWER_DATA",
        "--config",
        out,
        "--out",
        out.parent / "report",
    ]
    say("\nNext, see which alerts would have fired:")
    say(f"  {shlex.join(map(str, replay))}")
