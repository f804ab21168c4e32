"""The entry point of `daews`. It imports only the command that runs, so that `daews --help` is quick."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from daews.cli.console import say
from daews.cli.options import TOKEN_HINT
from daews.errors import InputError

# Each command's folder in commands/, and the first line of its help. Its module is named after it, and
# defines a function or a typer.Typer of that name.
COMMANDS = {
    "init": ("local", "Write a commented, working config from data."),
    "check": ("local", "Validate a config and its references, and list the state that it would reset."),
    "schema": ("local", "Print the config's JSON Schema, for editors."),
    "replay": ("local", "Run past data through the statistics, and show the alerts that would have fired."),
    "serve": (
        "sidecar",
        "Run the sidecar: rows in over HTTP, gauges out on /metrics. It reloads a changed config by itself.",
    ),
    "evaluate": ("local", "Measure the alerts and warning probabilities against labelled events."),
    "scenario": ("local", "Write a generated stream with its config, reference and labelled events."),
    "send": ("sidecar", "Send a batch and print its verdict."),
    "train": (
        "local",
        "Fine-tune the encoders on a model's reviewed history. Nothing uses them until they are approved.",
    ),
    "backup": ("store", "Copy the whole store into one private file. Sidecars may keep running."),
    "restore": ("store", "Verify a backup and put it into the store, whose sidecars must be stopped."),
    "repair": (
        "store",
        "Check every model's stored state. With --reset, a damaged one starts again from its reference.",
    ),
    "export": (
        "local",
        "Write out the Prometheus rules, Alertmanager routes and templates, dashboards and runbook.",
    ),
    "demo": (
        "local",
        "Play a simulated sensor fleet with two incidents through Prometheus and Alertmanager.",
    ),
    "token": ("store", "Create, list and revoke the API's bearer tokens."),
    "warning": ("sidecar", f"Read and review a sidecar's warnings. {TOKEN_HINT}"),
    "action": ("sidecar", f"Authorize, follow and close actions. {TOKEN_HINT}"),
    "reference": ("sidecar", f"Propose, compare, approve and roll back references. {TOKEN_HINT}"),
    "pause": (
        "sidecar",
        f"Pause a model for a holiday or maintenance: daews pause MODEL --for 2h --reason WHY. {TOKEN_HINT}",
    ),
    "encoders": ("sidecar", f"Adopt fine-tuned encoders, or train the shipped ones again. {TOKEN_HINT}"),
    "audit": ("store", "Verify and export the audit log."),
    "grounding": ("local", "Score a language model's answers against their sources."),
}


class _CommandLoader(Mapping[str, Any]):
    """Imports a command when it is looked up."""

    def __getitem__(self, name: str) -> Any:
        folder, _ = COMMANDS[name]
        definition = getattr(import_module(f"daews.cli.commands.{folder}.{name}"), name)
        parent = typer.Typer(add_completion=False, rich_markup_mode="markdown")  # It reflows paragraphs.
        if isinstance(definition, typer.Typer):
            parent.add_typer(definition, name=name)
        else:
            parent.command(name)(definition)
        return typer.main.get_group(parent).commands[name]

    def __iter__(self) -> Iterator[str]:
        return iter(COMMANDS)

    def __len__(self) -> int:
        return len(COMMANDS)


class _LazyGroup(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        settings["commands"] = _CommandLoader()
        super().__init__(**settings)

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> TyperCommand | None:
        """Returns a placeholder with the command's summary, which is all that the list of commands needs."""
        if cmd_name not in COMMANDS:
            return None
        _, summary = COMMANDS[cmd_name]
        return TyperCommand(cmd_name, help=summary)

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        """Replaces the placeholder with the real command, which is about to run."""
        name, _, remaining = super().resolve_command(ctx, args)
        return name, self.commands[name] if name else None, remaining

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


app = typer.Typer(cls=_LazyGroup, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def daews(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Drift and data-quality alerts for the Prometheus stack, inside a stated false-alert budget."""
