"""`daews send`."""

from pathlib import Path
from typing import Annotated

import typer

from daews.cli.calling import LOCAL, Json, Url


def send(
    files: Annotated[
        list[Path], typer.Argument(help="One batch, as Parquet, CSV, JSON Lines, JSON or Arrow.")
    ],
    model: Annotated[str | None, typer.Option(help="The model, if the sidecar has several.")] = None,
    url: Url = LOCAL,
    run: Annotated[
        str | None, typer.Option(help="Names this run. Without it, the same content within a day is a retry.")
    ] = None,
    flush: Annotated[bool, typer.Option(help="End the batch and wait for its verdict.")] = True,
    timeout: Annotated[
        float, typer.Option(min=0, help="Seconds to retry a request, or wait for the verdict.")
    ] = 300,
    as_json: Json = False,
) -> None:
    """Send a batch and print its verdict.

    Exits with 0 if it is fine, 3 for drift, 4 for a data fault, 5 if it could not be judged, and 1 if it
    could not be sent.
    """
    from daews.cli.sending import Sender, report

    sender = Sender(url, model, timeout)
    raise typer.Exit(report(sender, sender.send(files, run, flush=flush), as_json=as_json))
