"""`daews serve` runs the sidecar.

Its imports come late, because the memory settings must precede the libraries that read them.
"""

import os
import signal
from pathlib import Path
from typing import Annotated

import typer

from daews.cli.options import DEFAULT_CONFIG, store_url


def serve(
    config: Annotated[
        Path, typer.Option(help="The config. DAEWS_STORE overrides its `store`.")
    ] = DEFAULT_CONFIG,
    host: Annotated[str, typer.Option(help="Beyond loopback, the API needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 9790,
    grpc_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Also take OTLP/gRPC here; 4317 is usual.")
    ] = None,
    require_token: Annotated[
        bool, typer.Option("--require-token", help="Ask for tokens on loopback too, as behind a proxy.")
    ] = False,
    tokens_file: Annotated[
        Path | None,
        typer.Option(envvar="DAEWS_TOKENS_FILE", help="Lines of name:role:token, as in DAEWS_TOKENS."),
    ] = None,
    retention: Annotated[
        str, typer.Option(help="How long resolved warnings and retired models are kept.")
    ] = "400d",
    max_journal_mib: Annotated[
        int, typer.Option(min=1, help="Refuse a model's rows while its open windows hold this much.")
    ] = 8192,
    max_memory_mib: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="Stop a fit once it and the sidecar hold this much; else at 90% of the container's limit.",
        ),
    ] = None,
) -> None:
    """Run the sidecar: rows in over HTTP, gauges out on /metrics. It reloads a changed config by itself."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is a config to reload
    from daews.runtime.memory import configure_allocators, usable_in_container

    configure_allocators()
    from daews.config.durations import parse_duration
    from daews.config.load import load_config
    from daews.errors import InputError

    try:
        kept = parse_duration(retention)
    except ValueError as error:
        raise InputError(f"--retention: {error}") from None
    load_config(config)  # a mistake is reported before the slow imports

    from daews.web.lifecycle.options import ServeOptions
    from daews.web.lifecycle.serve import run

    options = ServeOptions(
        config=config,
        host=host,
        port=port,
        grpc_port=grpc_port,
        store_url=store_url,
        require_token=require_token,
        tokens=os.environ.get("DAEWS_TOKENS", ""),
        tokens_file=tokens_file,
        retention=kept,
        max_journal_bytes=max_journal_mib << 20,
        max_memory_bytes=max_memory_mib << 20 if max_memory_mib else usable_in_container(),
    )
    run(options)
