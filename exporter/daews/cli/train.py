"""`daews train` and `daews encoders`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from daews.cli.calling import LOCAL, TOKEN_HINT, ReasonOption, Url, call, line
from daews.cli.console import say
from daews.cli.token import StoreConfig

encoders = typer.Typer(
    no_args_is_help=True,
    help=f"Adopt fine-tuned encoders, and rebuild or test the shipped ones. {TOKEN_HINT}",
)

_STREAMS, _STEPS = 308, 8000  # of the shipped encoders
_Name = Annotated[str, typer.Argument(help="The model's name.")]
_Which = Annotated[str | None, typer.Option(help="Which model, if the config has several.")]
_File = Annotated[Path, typer.Option(help="The file to write.")]
_Seed = Annotated[int, typer.Option(min=0, max=10**6)]
_Steps = Annotated[int, typer.Option(min=1, help="Of gradient descent.")]
_Streams = Annotated[int, typer.Option(min=2, help="Generated streams to train on.")]
_Cache = Annotated[
    Path | None, typer.Option(help="A folder that keeps replayed streams for later runs of this version.")
]


def train(
    data: Annotated[Path, typer.Argument(help="Past traffic, in any format that replay reads.")],
    config: StoreConfig = Path("daews.yaml"),
    model: _Which = None,
    events: Annotated[
        Path | None, typer.Option(help="What happened in DATA, instead of the store's reviewed warnings.")
    ] = None,
    out: _File = Path("encoders.onnx"),
    steps: _Steps = 600,
    generated: Annotated[int, typer.Option(min=0, help="Generated streams to mix in.")] = 14,
    seed: _Seed = 0,
) -> None:
    """Fine-tune the encoders on a model's reviewed history. Nothing uses them until they are approved."""
    from daews.cli.training import fine_tune

    fine_tune(data, config, model, events, out, steps, generated, seed)


@encoders.command()
def propose(
    file: Annotated[Path, typer.Argument(help="From `daews train`.")],
    config: StoreConfig = Path("daews.yaml"),
    model: _Which = None,
) -> None:
    """Put a file in the store, where it awaits approval."""
    from daews.cli.training import propose_file

    propose_file(file, config, model)


def _show(found: list[dict[str, Any]]) -> None:
    for each in found:
        measured = ", ".join(f"{name} {value:.4f}" for name, value in each["measured"].items())
        state = "in force" if each["in_force"] else "proposed"
        line(f"{each['digest']}  {state}  by {each['proposed_by']}: {each['origin']}; {measured}")
    if not any(each["in_force"] for each in found):
        say("shipped  in force")


@encoders.command("list")
def list_encoders(model: _Name, url: Url = LOCAL) -> None:
    """Show a model's proposals, newest first, and which encoders are in force."""
    _show(call(url, "models", model, "encoders"))


@encoders.command()
def approve(
    model: _Name,
    digest: Annotated[str, typer.Argument(help="Of a proposal, or `shipped` to return to those.")],
    reason: ReasonOption,
    url: Url = LOCAL,
) -> None:
    """Put encoders in force from the next window on."""
    _show(call(url, "models", model, "encoders", digest, "approval", reason=reason))


@encoders.command()
def pretrain(
    out: _File = Path("pretrained.onnx"),
    seed: _Seed = 0,
    streams: _Streams = _STREAMS,
    steps: _Steps = _STEPS,
    cache: _Cache = None,
) -> None:
    """Train from nothing, on generated streams. The defaults give the shipped encoders."""
    from daews.cli.training import pretrain_file

    pretrain_file(out, seed, streams, steps, cache)


@encoders.command()
def ablate(
    out: Annotated[Path, typer.Option(help="The folder for the tables and the JSON.")] = Path("ablations"),
    data: Annotated[
        Path | None, typer.Option(envvar="DAEWS_DATA_DIR", help="A folder with the public streams.")
    ] = None,
    grounding: Annotated[Path | None, typer.Option(help="Labelled answers, to test H3 too.")] = None,
    tests: Annotated[
        int, typer.Option(min=1, help="Held-out streams: so many generated, and so many real.")
    ] = 60,
    seed: _Seed = 0,
    streams: _Streams = _STREAMS,
    steps: _Steps = _STEPS,
    cache: _Cache = None,
) -> None:
    """Train every ablation and baseline, and compare them at the same false-alert rate."""
    from daews.cli.training import run_ablations

    run_ablations(out, data, grounding, tests, seed, streams, steps, cache)
