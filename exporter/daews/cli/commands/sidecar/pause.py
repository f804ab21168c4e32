"""`daews pause` adds, lists and ends pauses. It calls the API, so that a token says who decides."""

import json
from datetime import datetime
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import typer
from typer.core import TyperGroup

from daews.cli import api
from daews.cli.console import line, say, warn
from daews.cli.options import LOCAL, TOKEN_HINT, Json, ModelArgument, ReasonOption, Url
from daews.errors import InputError


class _AddsByDefault(TyperGroup):
    """Reads `daews pause MODEL` as `daews pause add MODEL`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        named = not args or args[0] in (*self.commands, "--help")
        return super().parse_args(ctx, args if named else ["add", *args])


pause = typer.Typer(
    cls=_AddsByDefault,
    no_args_is_help=True,
    help=f"Pause a model for a holiday or maintenance: daews pause MODEL --for 2h --reason WHY. {TOKEN_HINT}",
)

_WHEN = "such as 2027-12-24T18:00, in the model's timezone; a day alone is that whole day."


def _print_pause(entry: dict[str, Any]) -> None:
    zone = ZoneInfo(entry["timezone"])
    start, until = (datetime.fromisoformat(entry[name]).astimezone(zone) for name in ("start", "until"))
    span = f"{start:%Y-%m-%d %H:%M:%S %Z} to {until:%Y-%m-%d %H:%M:%S %Z}"
    by = "the config" if entry["source"] == "config" else entry["by"]
    cohorts = ", ".join(entry["cohorts"]) or "all"
    line(
        f"pause {entry['id']}  {entry['model']}  {entry['state']}  {span}  {cohorts}  "
        f"by {by}: {entry['reason']}"
    )


@pause.command()
def add(
    model: ModelArgument,
    reason: ReasonOption,
    until: Annotated[str | None, typer.Option(help=f"The end, {_WHEN}")] = None,
    length: Annotated[str | None, typer.Option("--for", help="The length instead, such as 2h.")] = None,
    start: Annotated[
        str | None, typer.Option("--from", help="The start, if not now; also in the past.")
    ] = None,
    cohort: Annotated[
        list[str] | None, typer.Option(help="Only this one, such as site=north; repeatable.")
    ] = None,
    url: Url = LOCAL,
) -> None:
    """Pause a model or some cohorts. Their windows are still shown, and raise only level 4.

    A window is paused if the pause covers over 5% of it. No device counts as silent meanwhile, and the window
    is left out of proposed references, of follow-up and of the budget's count.

    A pause in the past drops the evidence that its windows left, which cannot be undone. A warning that began
    in it ends as paused, unless it went on for more than 48 windows afterwards.
    """
    if (until is None) == (length is None):
        raise InputError("a pause needs one end; give either --until or --for")
    form: dict[str, Any] = {"from": start, "until": until, "for": length, "cohorts": cohort}
    entry = api.post(url, "models", model, "pauses", reason=reason, **form)
    _print_pause(entry)
    for note in entry["notes"]:
        warn(note)


@pause.command("list")
def list_pauses(
    model: Annotated[str | None, typer.Argument(help="Left out: every model.")] = None,
    past: Annotated[bool, typer.Option("--all", help="Also those that are over or cancelled.")] = False,
    url: Url = LOCAL,
    as_json: Json = False,
) -> None:
    """Show the active and scheduled pauses."""
    pauses = api.get(url, "models", model, "pauses") if model else api.get(url, "pauses")
    pauses = [entry for entry in pauses if past or entry["state"] in ("active", "scheduled")]
    if as_json:
        typer.echo(json.dumps(pauses, indent=2))
        return
    for entry in pauses:
        _print_pause(entry)
    if not pauses:
        say("There is no pause." if past else "No pause is active or scheduled; see --all.", to_stderr=True)


@pause.command()
def end(
    model: ModelArgument,
    id: Annotated[int, typer.Argument(help="The pause's number.")],
    reason: ReasonOption,
    url: Url = LOCAL,
) -> None:
    """End a pause now, or cancel one that has not begun."""
    _print_pause(api.post(url, "models", model, "pauses", str(id), "end", reason=reason))
