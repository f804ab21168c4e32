"""`daews export` writes out the files for Prometheus, Alertmanager and Grafana."""

import json
import re
from pathlib import Path
from typing import Annotated

import typer

from daews.errors import InputError
from daews.stack.bundle import DAEWS_URL, RUNBOOK, bundled_files, linked_to_daews


def export(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write; created if missing.")],
    runbook_url: Annotated[
        str | None, typer.Option(help=f"Where you publish {RUNBOOK}, so that alerts can link to it.")
    ] = None,
    grafana_url: Annotated[
        str | None, typer.Option(help="Your Grafana's address, so that alerts can link to the dashboards.")
    ] = None,
    daews_url: Annotated[
        str, typer.Option(help="Where people reach daews, so that alerts can link to their warning's page.")
    ] = DAEWS_URL,
    force: Annotated[bool, typer.Option("--force", help="Replace files that differ.")] = False,
) -> None:
    """Write out the Prometheus rules, Alertmanager routes and templates, dashboards and runbook."""
    _check_base("--daews-url", daews_url)
    files = {path: linked_to_daews(daews_url, content) for path, content in bundled_files().items()}
    if runbook_url is not None:
        files = _linked_to_runbook(runbook_url, files)
    if grafana_url is not None:
        files = _linked_to_grafana(grafana_url, files)
    targets = {directory / path: content for path, content in files.items()}
    try:
        differing = [
            str(path) for path, content in targets.items() if path.exists() and path.read_bytes() != content
        ]
        if differing and not force:
            raise InputError(
                f"nothing was written, as it would replace {', '.join(differing)}; "
                "choose another folder, or pass --force"
            )
        for path, content in targets.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            typer.echo(path)
    except OSError as error:
        raise InputError(f"cannot write {error.filename or directory}: {error.strerror}") from None


def _linked_to_runbook(url: str, files: dict[Path, bytes]) -> dict[Path, bytes]:
    # Prometheus expands an annotation as a template, so braces are refused too.
    if not re.fullmatch(r"https?://[^\s#{}]+", url):
        raise InputError(f"--runbook-url {url!r} must be an http(s) URL with no spaces, braces or #fragment")
    link = re.compile(rf"(?<=runbook_url: ){re.escape(RUNBOOK)}(#\w+)".encode())
    return {
        path: link.sub(lambda found: json.dumps(url + found[1].decode()).encode(), content)
        for path, content in files.items()
    }


def _check_base(option: str, url: str) -> None:
    if not (url.isprintable() and re.fullmatch(r"https?://[^\s#?{}/][^\s#?{}]*", url)):
        raise InputError(
            f"{option} {url!r} must be an http(s) URL with no spaces, braces, ?query or #fragment"
        )


def _linked_to_grafana(url: str, files: dict[Path, bytes]) -> dict[Path, bytes]:
    _check_base("--grafana-url", url)
    # The rules write each link as a block of text, and their tests as a plain value.
    start = re.compile(rb"dashboard_url: (>-\s+)?(?=/d/)")
    base = url.rstrip("/").encode()
    return {path: start.sub(lambda found: found[0] + base, content) for path, content in files.items()}
