"""Wires the commands together. Each imports its machinery when it runs, so that --help is quick."""

import typer

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def daews() -> None:
    """Drift and data-quality alerts for the Prometheus stack, inside a stated false-alert budget."""
