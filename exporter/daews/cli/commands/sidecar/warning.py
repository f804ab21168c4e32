"""`daews warning` shows and reviews warnings. It calls the API, so that a token says who decides."""

import json
from enum import StrEnum
from typing import Annotated, Any

import typer

from daews.cli import api
from daews.cli.commands.sidecar.action import WarningArgument, print_action
from daews.cli.console import line, say
from daews.cli.options import LOCAL, TOKEN_HINT, Json, ReasonOption, Url

warning = typer.Typer(no_args_is_help=True, help=f"Read and review a sidecar's warnings. {TOKEN_HINT}")


class _Result(StrEnum):
    PASSED = "passed"
    FAILED = "failed"


def _ending(found: dict[str, Any]) -> str:
    return f", ended as {found['resolution']}" if found["resolution"] else ""


@warning.command("list")
def list_warnings(
    ended: Annotated[bool, typer.Option("--all", help="Also those that have ended, and how.")] = False,
    url: Url = LOCAL,
) -> None:
    """Show the open warnings."""
    found = api.get(url, "warnings", query={"limit": 1000} if ended else {"limit": 1000, "state": "open"})
    for each in found:
        reached = f"reached {each['level']}{_ending(each)}"
        line(f"{each['id']}  {each['model']}  {each['kind']}  {reached}  {each['summary']}")
    if not found:
        say("There is no warning." if ended else "No warning is open.", to_stderr=True)


@warning.command()
def show(id: WarningArgument, url: Url = LOCAL, as_json: Json = False) -> None:
    """Show a warning with its recommendation, gates, reviews and actions."""
    case = api.get(url, "warnings", id, "record")
    if as_json:
        typer.echo(json.dumps(case, indent=2))
        return
    found = case["warning"]
    line(f"{found['model']}, level {case['level']}{_ending(found)}: {found['summary']}")
    line(f"Recommended: {case['recommendation']['action']}. {case['recommendation']['reason']}")
    say("Gates of adaptation:")
    for check in case["gates"]:
        line(f"  {'pass' if check['passed'] else 'FAIL'}  {check['name']}: {check['text']}")
    for each in case["reviews"]:
        line(f"{each['at'][:19]}Z: {each['decision']} by {each['by']}: {each['reason']}")
    for each in case["actions"]:
        print_action(each)


@warning.command()
def review(
    id: WarningArgument,
    decision: Annotated[str, typer.Argument(help="confirm, dismiss, data_issue or accept.")],
    reason: ReasonOption,
    evidence: Annotated[
        str, typer.Option(help="outcomes, performance, proxy, controlled_test or expert_judgment.")
    ] = "expert_judgment",
    url: Url = LOCAL,
) -> None:
    """Record a reviewer's decision."""
    done = api.post(url, "warnings", id, "reviews", decision=decision, reason=reason, evidence=evidence)
    line(f"Recorded {decision} by {done['by']} as audit entry {done['entry']}.")


@warning.command()
def validate(
    id: WarningArgument,
    result: _Result,
    summary: Annotated[str, typer.Option(help="What was tested, and what came of it.")],
    name: Annotated[str | None, typer.Option(help="The test; the newest result of each counts.")] = None,
    previous_version: Annotated[str | None, typer.Option(help="What a rollback would return to.")] = None,
    candidate_version: Annotated[str | None, typer.Option(help="What was tested.")] = None,
    url: Url = LOCAL,
) -> None:
    """Record a test of the proposed change, as adaptation requires."""
    form = {"name": name, "previous_version": previous_version, "candidate_version": candidate_version}
    passed = result == _Result.PASSED
    done = api.post(url, "warnings", id, "validations", passed=passed, summary=summary, **form)
    line(f"Recorded {done['name']} as {result}, in audit entry {done['entry']}.")
