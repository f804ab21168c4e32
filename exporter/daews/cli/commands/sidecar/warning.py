"""`daews warning` shows and reviews warnings. It calls the API, so that a token says who decides."""

import json
from enum import StrEnum
from typing import Annotated, Any

import typer

from daews.cli import api
from daews.cli.commands.sidecar.action import SeenVersion, WarningArgument, print_action
from daews.cli.console import line, say
from daews.cli.options import LOCAL, TOKEN_HINT, Json, ReasonOption, Url

warning = typer.Typer(no_args_is_help=True, help=f"Read and review a sidecar's warnings. {TOKEN_HINT}")


class _Result(StrEnum):
    PASSED = "passed"
    FAILED = "failed"


def _state_and_facts(entry: dict[str, Any]) -> tuple[str, list[str]]:
    """Returns whether a warning fires or how it ended, and its segment, impact and importance."""
    from daews.episodes.episode import Episode
    from daews.report.episode_facts import facts, firing_state, why_fired_again

    episode = Episode.model_validate(entry)
    state = f"ended as {episode.resolution}" if episode.resolution else firing_state(episode)
    if episode.is_firing and (reason := why_fired_again(episode)):
        state += f" again because {reason}"
    return state, [f"{name}: {text}." for name, text in facts(episode).items()]


def _describe_present(fields: dict[str, Any]) -> str:
    from daews.episodes.current_reading import CurrentReading
    from daews.review.wording import describe_size, describe_state

    reading = CurrentReading.model_validate(fields)
    state = ", ".join(filter(None, (describe_state(reading), describe_size(reading))))
    return f"{state}, as of {reading.as_of:%Y-%m-%d %H:%M} UTC: {reading.summary}"


@warning.command("list")
def list_warnings(
    ended: Annotated[bool, typer.Option("--all", help="Also those that have ended, and how.")] = False,
    model: Annotated[str | None, typer.Option(help="Only this model's.")] = None,
    since: Annotated[str | None, typer.Option(help="Only those raised from this time on, in UTC.")] = None,
    until: Annotated[str | None, typer.Option(help="Only those raised before this time, in UTC.")] = None,
    person: Annotated[str | None, typer.Option(help="Only those on which this person has decided.")] = None,
    url: Url = LOCAL,
) -> None:
    """Show the open warnings, the most urgent first."""
    filters = {"model": model, "since": since, "until": until, "person": person}
    given = {name: wanted for name, wanted in filters.items() if wanted is not None}
    if not ended:
        given["state"] = "open"
    warnings = api.get(url, "warnings", query={"limit": 1000, "order": "urgency", **given})
    for entry in warnings:
        state, facts = _state_and_facts(entry)
        reached, summary = f"reached {entry['level']}, {state}", " ".join([entry["summary"], *facts])
        line(f"{entry['id']}  {entry['model']}  {entry['kind']}  {reached}  {summary}")
    if not warnings:
        say("There is no warning." if ended else "No warning is open.", to_stderr=True)


@warning.command()
def show(id: WarningArgument, url: Url = LOCAL, as_json: Json = False) -> None:
    """Show a warning with its recommendation, gates, reviews and actions."""
    record = api.get(url, "warnings", id, "record")
    if as_json:
        typer.echo(json.dumps(record, indent=2))
        return
    episode = record["warning"]
    state, facts = _state_and_facts(episode | {"impact": record["current_impact"] or episode["impact"]})
    line(f"{episode['model']}, level {record['level']}, {state}")
    if record["current"]:
        line(_describe_present(record["current"]))
    line(f"{'When it last fired' if episode['firing'] else 'When it was raised'}: {episode['summary']}")
    for fact in facts:
        line(fact)
    line(f"Recommended: {record['recommendation']['action']}. {record['recommendation']['reason']}")
    say("What each action would do:")
    for option in record["options"]:
        if option["kind"] != "routine":
            line(f"  {option['action']}: {option['effect']}")
    say("Gates of adaptation:")
    for check in record["gates"]:
        line(f"  {'pass' if check['passed'] else 'FAIL'}  {check['name']}: {check['text']}")
    for entry in record["reviews"]:
        line(f"{entry['at'][:19]}Z: {entry['decision']} by {entry['by']}: {entry['reason']}")
    for entry in record["actions"]:
        print_action(entry)
    line(f"This is version {record['version']}. To decide on it, add --seen-version {record['version']}.")


@warning.command()
def review(
    id: WarningArgument,
    decision: Annotated[str, typer.Argument(help="confirm, dismiss, data_issue or accept.")],
    reason: ReasonOption,
    evidence: Annotated[
        str, typer.Option(help="outcomes, performance, proxy, controlled_test or expert_judgment.")
    ] = "expert_judgment",
    seen_version: SeenVersion = None,
    url: Url = LOCAL,
) -> None:
    """Record a reviewer's decision."""
    form = {"decision": decision, "reason": reason, "evidence": evidence, "seen_version": seen_version}
    recorded = api.post(url, "warnings", id, "reviews", **form)
    _print_receipt(recorded, f"{decision} by {recorded['by']} as audit entry {recorded['entry']}")
    if replaced := recorded["replaces"]:
        line(f"It replaces {replaced['decision']} by {replaced['by']}: {replaced['reason']}")


@warning.command()
def validate(
    id: WarningArgument,
    result: _Result,
    summary: Annotated[str, typer.Option(help="What was tested, and what came of it.")],
    name: Annotated[str | None, typer.Option(help="The test; the newest result of each counts.")] = None,
    previous_version: Annotated[str | None, typer.Option(help="What a rollback would return to.")] = None,
    candidate_version: Annotated[str | None, typer.Option(help="What was tested.")] = None,
    seen_version: SeenVersion = None,
    url: Url = LOCAL,
) -> None:
    """Record a test of the proposed change, as adaptation requires."""
    versions = {"previous_version": previous_version, "candidate_version": candidate_version}
    form = {"name": name, "passed": result == _Result.PASSED, "summary": summary, **versions}
    recorded = api.post(url, "warnings", id, "validations", seen_version=seen_version, **form)
    _print_receipt(recorded, f"{recorded['name']} as {result}, in audit entry {recorded['entry']}")


def _print_receipt(receipt: dict[str, Any], what: str) -> None:
    line(f"Nothing new: daews had already recorded {what}." if receipt["repeated"] else f"Recorded {what}.")
