"""`daews reference` manages reference versions. It calls the API, so that a token says who decides."""

import gzip
import json
from pathlib import Path
from typing import Annotated, Any

import typer

from daews.cli import api
from daews.cli.console import line, say
from daews.cli.options import LOCAL, TOKEN_HINT, Json, ModelArgument, ReasonOption, Url
from daews.errors import InputError

reference = typer.Typer(
    no_args_is_help=True, help=f"Propose, compare, approve and roll back references. {TOKEN_HINT}"
)

_Version = Annotated[int, typer.Argument(help="The version's number.")]
_SeenVersion = Annotated[
    int | None, typer.Option(help="The version that you take to be in force; another refuses the request.")
]
_MOST_SHOWN = 10


def _route(model: str, *rest: object) -> tuple[str, ...]:
    return "models", model, "references", *map(str, rest)


def _print_headline(version: dict[str, Any]) -> None:
    layer = f" ({version['layer']})" if version["layer"] else ""
    approval = f", approved by {version['approved_by']}" if version["approved_by"] else ""
    by = f"{version['source']} by {version['proposed_by']}{approval}"
    line(f"version {version['version']}{layer}  {version['state']}  {by}: {version['reason']}")


def _print_differences(differences: list[dict[str, Any]]) -> None:
    for difference in differences[:_MOST_SHOWN]:
        before, after = difference["mean_before"], difference["mean_after"]
        means = "" if before is None else f", mean {before:.4g} to {after:.4g}"
        words = f"; {difference['text']}" if difference.get("text") else means
        cell = f"{difference['feature']} in {difference['cohort']}"
        line(f"  {cell}: distance {difference['distance']:.3f}{words}")


def _print_receipt(version: dict[str, Any]) -> None:
    if version["repeated"]:
        line("Nothing new: this was done already.")
    _print_headline(version)
    for name, words in (("ends", "These warnings end"), ("keeps", "These warnings stay open")):
        if version[name] and not version["repeated"]:
            line(f"  {words}: {', '.join(version[name])}")


def _print_affected(affected: dict[str, Any]) -> None:
    for name, words in (("ends", "end these warnings"), ("keeps", "leave these open")):
        if affected[name]:
            say(f"Putting it in force would {words}:")
        for warning in affected[name]:
            line(f"  {warning['id']}  {warning['summary']}")


def _print_version(version: dict[str, Any]) -> None:
    _print_headline(version)
    for check in version["checks"]:
        line(f"  {'pass' if check['passed'] else 'FAIL'}  {check['name']}: {check['detail']}")
    for note in version["notes"]:
        line(f"  {note}")
    if version["differences"]:
        say(f"Largest differences from version {version['based_on']}:")
        _print_differences(version["differences"])


@reference.command("list")
def list_versions(model: ModelArgument, url: Url = LOCAL) -> None:
    """Show a model's versions and proposals, newest first."""
    versions = api.get(url, *_route(model))
    for version in versions:
        _print_headline(version)
    if not versions:
        say("It has no reference yet; one is proposed once enough windows have closed.", to_stderr=True)


@reference.command()
def show(model: ModelArgument, version: _Version, url: Url = LOCAL, as_json: Json = False) -> None:
    """Show a version with its checks, and the warnings that it would end."""
    found = api.get(url, *_route(model, version))
    if as_json:
        typer.echo(json.dumps(found, indent=2))
        return
    _print_version(found)
    if found["state"] in ("proposed", "retired"):
        _print_affected(api.get(url, *_route(model, version, "warnings")))


@reference.command()
def compare(
    model: ModelArgument,
    version: _Version,
    against: Annotated[int | None, typer.Option(help="Another version than the one in force.")] = None,
    url: Url = LOCAL,
) -> None:
    """Show where a version differs most from the one in force."""
    query = None if against is None else {"against": against}
    _print_differences(api.get(url, *_route(model, version, "comparison"), query=query))


@reference.command()
def propose(
    model: ModelArgument,
    reason: ReasonOption,
    file: Annotated[Path | None, typer.Option(help="Rows to propose, instead of recent traffic.")] = None,
    windows: Annotated[int | None, typer.Option(help="Use only this many of the latest windows.")] = None,
    url: Url = LOCAL,
) -> None:
    """Propose a reference from recent live traffic, or from a file. A CI job needs the role proposer.

    The command exits with 1 if a check fails. The same rows again give the same version, and a newer file
    withdraws the job's earlier proposal. The checks are these:

    - Stability: some column can be scored. The later half of live traffic must also be within 0.1 standard
      deviations, or 3.5 standard errors, of the earlier half.
    - Quality: no column's usable share is 10 points below that of the reference in force. For live traffic,
      no incident may be open on these columns, except for new categories and a changed unit.
    - Safety: no mean is beyond a feature_mean boundary. For live traffic, no boundary may be crossed now.

    A proposal from live traffic is made again as windows close, until it passes. It leaves out paused
    windows. Its calibration is provisional unless the stored sample holds every row of each window and, for
    windows from a minute to a week, spans three days.

    Unless --windows is given, it also gains the rows of the versions that were approved in the last 53 weeks,
    if together they show a yearly cycle. Rows from before an accept or a rollback stay out.
    """
    if file is None:
        proposal = api.post(url, *_route(model), reason=reason, windows=windows)
        _print_receipt(proposal)
        line(f"See its checks with `daews reference show {model} {proposal['version']}`.")
        return
    if windows is not None:
        raise InputError("--windows applies to live traffic; leave out either it or --file")
    try:
        body = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    except (OSError, EOFError) as error:
        raise InputError(f"{file}: cannot be read: {getattr(error, 'strerror', None) or error}") from None
    proposal = api.upload(url, *_route(model, "file"), content=body, query={"reason": reason})
    _print_version(proposal)
    if not all(check["passed"] for check in proposal["checks"]):
        raise InputError(f"version {proposal['version']} fails a check, so nobody can approve it")


@reference.command()
def approve(
    model: ModelArgument,
    version: _Version,
    reason: ReasonOption,
    seen_version: _SeenVersion = None,
    url: Url = LOCAL,
) -> None:
    """Put a proposal in force, or name each check that fails.

    The baseline is fitted again, and other proposals are withdrawn, except for the config's file. The version
    ends these open warnings as reset, and every other keeps its id, level and reviews:

    - the warning that was accepted;
    - drift, a step or a changed unit in a column, if the reference moves by at least half of that change;
    - a new category, a segment or a change that no single column shows, if the version has other rows;
    - a warning of the outcome layer, if that layer learns from another file.
    """
    route = _route(model, version, "approval")
    _print_receipt(api.post(url, *route, reason=reason, seen_version=seen_version))


@reference.command()
def withdraw(model: ModelArgument, version: _Version, reason: ReasonOption, url: Url = LOCAL) -> None:
    """Turn a proposal down."""
    _print_headline(api.post(url, *_route(model, version, "withdrawal"), reason=reason))


@reference.command()
def rollback(
    model: ModelArgument,
    version: _Version,
    reason: ReasonOption,
    seen_version: _SeenVersion = None,
    url: Url = LOCAL,
) -> None:
    """Put an earlier version back in force."""
    route = _route(model, version, "rollback")
    _print_receipt(api.post(url, *route, reason=reason, seen_version=seen_version))
