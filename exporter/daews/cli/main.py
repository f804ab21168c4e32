"""Wires the commands together. Each imports its machinery when it runs, so that --help is quick."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from daews.cli.audit import audit
from daews.cli.backup import backup, repair, restore
from daews.cli.check import check
from daews.cli.console import say
from daews.cli.demo import demo
from daews.cli.evaluate import evaluate, scenario
from daews.cli.export import export
from daews.cli.grounding import grounding
from daews.cli.init import init
from daews.cli.pause import pause
from daews.cli.reference import reference
from daews.cli.replay import replay
from daews.cli.schema import schema
from daews.cli.send import send
from daews.cli.serve import serve
from daews.cli.token import token
from daews.cli.train import encoders, train
from daews.cli.warning import action, warning
from daews.errors import InputError


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            say(f"error: {error}", to_stderr=True)
            raise typer.Exit(1) from None


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"daews {version('daews')}")
        raise typer.Exit


app = typer.Typer(cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(init)
app.command()(check)
app.command()(schema)
app.command()(replay)
app.command()(serve)
app.command()(evaluate)
app.command()(scenario)
app.command()(send)
app.add_typer(token, name="token")
app.add_typer(warning, name="warning")
app.add_typer(action, name="action")
app.add_typer(reference, name="reference")
app.add_typer(pause, name="pause")
app.command()(train)
app.add_typer(encoders, name="encoders")
app.add_typer(audit, name="audit")
app.add_typer(grounding, name="grounding")
app.command()(backup)
app.command()(restore)
app.command()(repair)
app.command()(export)
app.command()(demo)


@app.callback()
def daews(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Drift and data-quality alerts for the Prometheus stack, inside a stated false-alert budget."""
