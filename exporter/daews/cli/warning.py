"""`daews warning` and `daews action`. They call the sidecar's API, so that a token says who decides."""

import json
from enum import StrEnum
from typing import Annotated, Any

import typer

from daews.cli.calling import LOCAL, TOKEN_HINT, Json, ReasonOption, Url, call, line
from daews.cli.console import say

warning = typer.Typer(no_args_is_help=True, help=f"Read and review a sidecar's warnings. {TOKEN_HINT}")
action = typer.Typer(no_args_is_help=True, help=f"Authorize, follow and close actions. {TOKEN_HINT}")

_Warning = Annotated[str, typer.Argument(help="The warning's id, which is its alert's `episode` label.")]
_Action = Annotated[str, typer.Argument(help="The action's id.")]


class _Result(StrEnum):
    PASSED = "passed"
    FAILED = "failed"


def _describe(found: dict[str, Any]) -> None:
    state = "closed" if found["closed_at"] else found["state"]
    line(f"{found['id']}: {found['action']} by {found['by']}, {state}: {found['reason']}")
    follow_up = found["follow_up"] or {}
    if found["state"] == "recorded":
        line("  The config has no webhook for it, so nothing was sent.")
    for name, text in (("problem", found["problem"]), ("roll back", follow_up.get("rollback_due"))):
        if text:
            line(f"  {name}: {text}")
    for each in follow_up.get("changes", ()):
        line(f"  {each['measure']} in {each['cohort']}: {each['before']:.3g} to {each['after']:.3g}")


def _ending(found: dict[str, Any]) -> str:
    return f", ended as {found['resolution']}" if found["resolution"] else ""


@warning.command("list")
def list_warnings(
    ended: Annotated[bool, typer.Option("--all", help="Also those that have ended, and how.")] = False,
    url: Url = LOCAL,
) -> None:
    """Show the open warnings."""
    found = call(url, "warnings", query="?limit=1000" + "&state=open" * (not ended))
    for each in found:
        reached = f"reached {each['level']}{_ending(each)}"
        line(f"{each['id']}  {each['model']}  {each['kind']}  {reached}  {each['summary']}")
    if not found:
        say("There is no warning." if ended else "No warning is open.", to_stderr=True)


@warning.command()
def show(id: _Warning, url: Url = LOCAL, as_json: Json = False) -> None:
    """Show a warning with its recommendation, gates, reviews and actions."""
    case = call(url, "warnings", id, "record")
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
        _describe(each)


@warning.command()
def review(
    id: _Warning,
    decision: Annotated[str, typer.Argument(help="confirm, dismiss, data_issue or accept.")],
    reason: ReasonOption,
    evidence: Annotated[
        str, typer.Option(help="outcomes, performance, proxy, controlled_test or expert_judgment.")
    ] = "expert_judgment",
    url: Url = LOCAL,
) -> None:
    """Record a reviewer's decision."""
    done = call(url, "warnings", id, "reviews", decision=decision, reason=reason, evidence=evidence)
    line(f"Recorded {decision} by {done['by']} as audit entry {done['entry']}.")


@warning.command()
def validate(
    id: _Warning,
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
    done = call(
        url, "warnings", id, "validations", query="", upload=None, passed=passed, summary=summary, **form
    )
    line(f"Recorded {done['name']} as {result}, in audit entry {done['entry']}.")


@action.command()
def authorize(
    warning_id: _Warning,
    name: Annotated[str, typer.Argument(help="Such as retrain, rollback, abstain or isolate.")],
    reason: ReasonOption,
    url: Url = LOCAL,
) -> None:
    """Authorize an action, or name each gate that fails."""
    _describe(call(url, "warnings", warning_id, "actions", action=name, reason=reason))


@action.command("show")
def show_action(id: _Action, url: Url = LOCAL, as_json: Json = False) -> None:
    """Show an action's hand-off, and how performance has changed since."""
    found = call(url, "actions", id)
    if as_json:
        typer.echo(json.dumps(found, indent=2))
    else:
        _describe(found)


@action.command()
def deploy(
    id: _Action, version: Annotated[str, typer.Option(help="What is about to go live.")], url: Url = LOCAL
) -> None:
    """Check the gates again and record the deployment. Go live only if this exits with 0."""
    _describe(call(url, "actions", id, "deployment", version=version))


@action.command()
def close(id: _Action, reason: ReasonOption, url: Url = LOCAL) -> None:
    """End an action: lower its flag, stop its retries and follow-up, and clear its alerts."""
    _describe(call(url, "actions", id, "close", reason=reason))
