"""`daews action` authorizes and follows actions. It calls the API, so that a token says who decides."""

import json
from typing import Annotated, Any

import typer

from daews.cli import api
from daews.cli.console import line
from daews.cli.options import LOCAL, TOKEN_HINT, Json, ReasonOption, Url

action = typer.Typer(no_args_is_help=True, help=f"Authorize, follow and close actions. {TOKEN_HINT}")

WarningArgument = Annotated[
    str, typer.Argument(help="The warning's id, which is its alert's `episode` label.")
]
_Action = Annotated[str, typer.Argument(help="The action's id.")]
SeenVersion = Annotated[
    int | None,
    typer.Option(help="The version that `daews warning show` printed; news since then refuses the request."),
]


def print_action(record: dict[str, Any]) -> None:
    from daews.review.actions.wording import describe_hand_off
    from daews.review.documents import Action

    state = "closed" if record["closed_at"] else record["state"]
    line(f"{record['id']}: {record['action']} by {record['by']}, {state}: {record['reason']}")
    if "effect" in record:
        line(f"  {record['effect']}")
    if record.get("repeated") is not False:  # else the effect has just said where it goes
        line(f"  {describe_hand_off(Action.model_validate(record))}")
    follow_up = record["follow_up"] or {}
    for name, text in (("problem", record["problem"]), ("roll back", follow_up.get("rollback_due"))):
        if text:
            line(f"  {name}: {text}")
    for change in follow_up.get("changes", ()):
        line(f"  {change['measure']} in {change['cohort']}: {change['before']:.3g} to {change['after']:.3g}")


@action.command()
def authorize(
    warning_id: WarningArgument,
    name: Annotated[str, typer.Argument(help="Such as retrain, rollback, abstain or isolate.")],
    reason: ReasonOption,
    reverts: Annotated[
        str | None, typer.Option(help="For a rollback: the id of the adaptation to undo, or none.")
    ] = None,
    seen_version: SeenVersion = None,
    url: Url = LOCAL,
) -> None:
    """Authorize an action, or name each gate that fails. `daews warning show` says what each would do."""
    form = {"action": name, "reason": reason, "reverts": reverts, "seen_version": seen_version}
    print_action(api.post(url, "warnings", warning_id, "actions", **form))


@action.command("show")
def show_action(id: _Action, url: Url = LOCAL, as_json: Json = False) -> None:
    """Show an action's hand-off, and how performance has changed since."""
    record = api.get(url, "actions", id)
    if as_json:
        typer.echo(json.dumps(record, indent=2))
    else:
        print_action(record)


@action.command()
def deploy(
    id: _Action, version: Annotated[str, typer.Option(help="What is about to go live.")], url: Url = LOCAL
) -> None:
    """Check the gates again and record the deployment. Go live only if this exits with 0."""
    print_action(api.post(url, "actions", id, "deployment", version=version))


@action.command()
def close(id: _Action, reason: ReasonOption, url: Url = LOCAL) -> None:
    """End an action: lower its flag, stop its retries and follow-up, and clear its alerts."""
    print_action(api.post(url, "actions", id, "close", reason=reason))
