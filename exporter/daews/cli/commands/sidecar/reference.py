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
_MOST_SHOWN = 10


def _route(model: str, *rest: object) -> tuple[str, ...]:
    return "models", model, "references", *map(str, rest)


def _headline(found: dict[str, Any]) -> None:
    layer = f" ({found['layer']})" if found["layer"] else ""
    signed = f", approved by {found['approved_by']}" if found["approved_by"] else ""
    by = f"{found['source']} by {found['proposed_by']}{signed}"
    line(f"version {found['version']}{layer}  {found['state']}  {by}: {found['reason']}")


def _differences(found: list[dict[str, Any]]) -> None:
    for each in found[:_MOST_SHOWN]:
        known = each["mean_before"] is not None
        means = f", mean {each['mean_before']:.4g} to {each['mean_after']:.4g}" if known else ""
        line(f"  {each['feature']} in {each['cohort']}: distance {each['distance']:.3f}{means}")


def _describe(found: dict[str, Any]) -> None:
    _headline(found)
    for check in found["checks"]:
        line(f"  {'pass' if check['passed'] else 'FAIL'}  {check['name']}: {check['detail']}")
    for note in found["notes"]:
        line(f"  {note}")
    if found["differences"]:
        say(f"Largest differences from version {found['based_on']}:")
        _differences(found["differences"])


@reference.command("list")
def list_versions(model: ModelArgument, url: Url = LOCAL) -> None:
    """Show a model's versions and proposals, newest first."""
    found = api.get(url, *_route(model))
    for each in found:
        _headline(each)
    if not found:
        say("It has no reference yet; one is proposed once enough windows have closed.", to_stderr=True)


@reference.command()
def show(model: ModelArgument, version: _Version, url: Url = LOCAL, as_json: Json = False) -> None:
    """Show a version with its checks."""
    found = api.get(url, *_route(model, version))
    if as_json:
        typer.echo(json.dumps(found, indent=2))
    else:
        _describe(found)


@reference.command()
def compare(
    model: ModelArgument,
    version: _Version,
    against: Annotated[int | None, typer.Option(help="Another version than the one in force.")] = None,
    url: Url = LOCAL,
) -> None:
    """Show where a version differs most from the one in force."""
    query = None if against is None else {"against": against}
    _differences(api.get(url, *_route(model, version, "comparison"), query=query))


@reference.command()
def propose(
    model: ModelArgument,
    reason: ReasonOption,
    file: Annotated[Path | None, typer.Option(help="Rows to propose, instead of recent traffic.")] = None,
    windows: Annotated[int | None, typer.Option(help="Use only this many of the latest windows.")] = None,
    url: Url = LOCAL,
) -> None:
    """Propose a reference from recent live traffic, or from a file. A CI job needs the role proposer."""
    if file is None:
        found = api.post(url, *_route(model), reason=reason, windows=windows)
        _headline(found)
        line(f"See its checks with `daews reference show {model} {found['version']}`.")
        return
    if windows is not None:
        raise InputError("--windows applies to live traffic; leave out either it or --file")
    try:
        body = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    except (OSError, EOFError) as error:
        raise InputError(f"{file}: cannot be read: {getattr(error, 'strerror', None) or error}") from None
    found = api.upload(url, *_route(model, "file"), content=body, query={"reason": reason})
    _describe(found)
    if not all(check["passed"] for check in found["checks"]):
        raise InputError(f"version {found['version']} fails a check, so nobody can approve it")


@reference.command()
def approve(model: ModelArgument, version: _Version, reason: ReasonOption, url: Url = LOCAL) -> None:
    """Put a proposal in force, or name each check that fails."""
    _headline(api.post(url, *_route(model, version, "approval"), reason=reason))


@reference.command()
def withdraw(model: ModelArgument, version: _Version, reason: ReasonOption, url: Url = LOCAL) -> None:
    """Turn a proposal down."""
    _headline(api.post(url, *_route(model, version, "withdrawal"), reason=reason))


@reference.command()
def rollback(model: ModelArgument, version: _Version, reason: ReasonOption, url: Url = LOCAL) -> None:
    """Put an earlier version back in force."""
    _headline(api.post(url, *_route(model, version, "rollback"), reason=reason))
