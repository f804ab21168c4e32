"""`daews warning` and `daews action`. They call the sidecar's API, so that a token says who decides."""

import json
import os
from enum import StrEnum
from typing import Annotated, Any
from urllib.parse import quote

import typer

from daews.cli.console import say
from daews.errors import InputError

_TOKEN = "Set DAEWS_TOKEN to your token."
warning = typer.Typer(no_args_is_help=True, help=f"Read and review a sidecar's warnings. {_TOKEN}")
action = typer.Typer(no_args_is_help=True, help=f"Authorize, follow and close actions. {_TOKEN}")

_LOCAL = "http://127.0.0.1:9790"
_Url = Annotated[str, typer.Option(envvar="DAEWS_URL", help="The sidecar's address.")]
_Warning = Annotated[str, typer.Argument(help="The warning's id, which is its alert's `episode` label.")]
_Action = Annotated[str, typer.Argument(help="The action's id.")]
_Reason = Annotated[str, typer.Option(help="Why; it goes into the audit log.")]
_Json = Annotated[bool, typer.Option("--json", help="Print the API's answer.")]


class _Result(StrEnum):
    PASSED = "passed"
    FAILED = "failed"


def _call(url: str, *path: str, query: str = "", upload: bytes | None = None, **form: object) -> Any:
    import http.client
    from contextlib import closing
    from urllib.parse import urlsplit

    headers = {"Content-Type": "application/json" if upload is None else "application/octet-stream"}
    if token := os.environ.get("DAEWS_TOKEN", "").strip():
        headers["Authorization"] = f"Bearer {token}"
    elif form or upload is not None:
        raise InputError("set DAEWS_TOKEN to your token; `daews token create` makes one")
    body = json.dumps({name: value for name, value in form.items() if value is not None}) if form else None
    route = "/".join(quote(part, safe="") for part in path)
    if not url.startswith(("http://", "https://")):
        raise InputError("--url must start with http:// or https://")
    try:
        parts = urlsplit(url)
        kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        with closing(kind(parts.netloc, timeout=60)) as connection:
            target = f"{parts.path.rstrip('/')}/api/v1/{route}{query}"
            method = "POST" if form else "GET" if upload is None else "PUT"
            connection.request(method, target, body or upload, headers)
            response = connection.getresponse()
            answer = json.load(response)
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = getattr(error, "strerror", None) or type(error).__name__
        raise InputError(f"no daews answers at {url} ({cause}); check --url") from None
    if response.status >= 300:
        failed = [f"  {check['name']}: {check['text']}" for check in answer.get("failed", ())]
        raise InputError("\n".join(["these gates failed:", *failed]) if failed else str(answer.get("detail")))
    return answer


def _line(text: str) -> None:
    """Users' text must not pass for a line of its own."""
    say(" ".join(text.splitlines()))


def _describe(found: dict[str, Any]) -> None:
    state = "closed" if found["closed_at"] else found["state"]
    _line(f"{found['id']}: {found['action']} by {found['by']}, {state}: {found['reason']}")
    follow_up = found["follow_up"] or {}
    if found["state"] == "recorded":
        _line("  The config has no webhook for it, so nothing was sent.")
    for name, text in (("problem", found["problem"]), ("roll back", follow_up.get("rollback_due"))):
        if text:
            _line(f"  {name}: {text}")
    for each in follow_up.get("changes", ()):
        _line(f"  {each['measure']} in {each['cohort']}: {each['before']:.3g} to {each['after']:.3g}")


@warning.command("list")
def list_warnings(url: _Url = _LOCAL) -> None:
    """Show the open warnings."""
    found = _call(url, "warnings", query="?state=open&limit=1000")
    for each in found:
        _line(f"{each['id']}  {each['model']}  {each['kind']}  reached {each['level']}  {each['summary']}")
    if not found:
        say("No warning is open.", to_stderr=True)


@warning.command()
def show(id: _Warning, url: _Url = _LOCAL, as_json: _Json = False) -> None:
    """Show a warning with its recommendation, gates, reviews and actions."""
    case = _call(url, "warnings", id, "record")
    if as_json:
        typer.echo(json.dumps(case, indent=2))
        return
    _line(f"{case['warning']['model']}, level {case['level']}: {case['warning']['summary']}")
    _line(f"Recommended: {case['recommendation']['action']}. {case['recommendation']['reason']}")
    say("Gates of adaptation:")
    for check in case["gates"]:
        _line(f"  {'pass' if check['passed'] else 'FAIL'}  {check['name']}: {check['text']}")
    for each in case["reviews"]:
        _line(f"{each['at'][:19]}Z: {each['decision']} by {each['by']}: {each['reason']}")
    for each in case["actions"]:
        _describe(each)


@warning.command()
def review(
    id: _Warning,
    decision: Annotated[str, typer.Argument(help="confirm, dismiss, data_issue or accept.")],
    reason: _Reason,
    evidence: Annotated[
        str, typer.Option(help="outcomes, performance, proxy, controlled_test or expert_judgment.")
    ] = "expert_judgment",
    url: _Url = _LOCAL,
) -> None:
    """Record a reviewer's decision."""
    done = _call(url, "warnings", id, "reviews", decision=decision, reason=reason, evidence=evidence)
    _line(f"Recorded {decision} by {done['by']} as audit entry {done['entry']}.")


@warning.command()
def validate(
    id: _Warning,
    result: _Result,
    summary: Annotated[str, typer.Option(help="What was tested, and what came of it.")],
    name: Annotated[str | None, typer.Option(help="The test; the newest result of each counts.")] = None,
    previous_version: Annotated[str | None, typer.Option(help="What a rollback would return to.")] = None,
    candidate_version: Annotated[str | None, typer.Option(help="What was tested.")] = None,
    url: _Url = _LOCAL,
) -> None:
    """Record a test of the proposed change, as adaptation requires."""
    form = {"name": name, "previous_version": previous_version, "candidate_version": candidate_version}
    passed = result == _Result.PASSED
    done = _call(
        url, "warnings", id, "validations", query="", upload=None, passed=passed, summary=summary, **form
    )
    _line(f"Recorded {done['name']} as {result}, in audit entry {done['entry']}.")


@action.command()
def authorize(
    warning_id: _Warning,
    name: Annotated[str, typer.Argument(help="Such as retrain, rollback, abstain or isolate.")],
    reason: _Reason,
    url: _Url = _LOCAL,
) -> None:
    """Authorize an action, or name each gate that fails."""
    _describe(_call(url, "warnings", warning_id, "actions", action=name, reason=reason))


@action.command("show")
def show_action(id: _Action, url: _Url = _LOCAL, as_json: _Json = False) -> None:
    """Show an action's hand-off, and how performance has changed since."""
    found = _call(url, "actions", id)
    if as_json:
        typer.echo(json.dumps(found, indent=2))
    else:
        _describe(found)


@action.command()
def deploy(
    id: _Action, version: Annotated[str, typer.Option(help="What is about to go live.")], url: _Url = _LOCAL
) -> None:
    """Check the gates again and record the deployment. Go live only if this exits with 0."""
    _describe(_call(url, "actions", id, "deployment", version=version))


@action.command()
def close(id: _Action, reason: _Reason, url: _Url = _LOCAL) -> None:
    """End an action: lower its flag, stop its retries and follow-up, and clear its alerts."""
    _describe(_call(url, "actions", id, "close", reason=reason))
