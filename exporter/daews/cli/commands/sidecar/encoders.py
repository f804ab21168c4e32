"""`daews encoders` proposes, approves and pretrains the encoders' weights.

`propose` and `pretrain` import their libraries as they run, so that the other subcommands stay quick.
"""

from pathlib import Path
from typing import Annotated, Any

import typer

from daews.cli import api
from daews.cli.console import line, say, warn
from daews.cli.options import (
    DEFAULT_CONFIG,
    LOCAL,
    TOKEN_HINT,
    ModelArgument,
    ModelOption,
    ReasonOption,
    StepsOption,
    StoreConfig,
    TrainingSeed,
    Url,
    WeightsOption,
)
from daews.errors import InputError
from daews.offline.training.harm import tuning as harm_tuning
from daews.offline.training.tuning import PRETRAINING_STEPS, PRETRAINING_STREAMS

encoders = typer.Typer(
    no_args_is_help=True,
    help=f"Adopt fine-tuned encoders, or train the shipped ones again. {TOKEN_HINT}",
)

_Streams = Annotated[int, typer.Option(min=2, help="Generated streams to train on.")]
_Cache = Annotated[
    Path | None, typer.Option(help="A folder that keeps replayed streams for later runs of this version.")
]
_Data = Annotated[
    Path | None,
    typer.Option(envvar="DAEWS_DATA_DIR", help="A folder with the streams of benchmarks/results/README.md."),
]
_Deployments = Annotated[int, typer.Option(min=1, help="Models to train on, for each public stream.")]


@encoders.command()
def propose(
    file: Annotated[Path, typer.Argument(help="From `daews train`.")],
    config: StoreConfig = DEFAULT_CONFIG,
    model: ModelOption = None,
) -> None:
    """Put a file in the store, where it awaits approval."""
    from daews.cli.model_choice import chosen_model
    from daews.cli.store_access import open_store, operator
    from daews.config.local_files import no_such_file
    from daews.encoders.stage import watches_drift
    from daews.encoders.weights import LARGEST, Weights
    from daews.review import encoders as proposals

    chosen = chosen_model(config, model)
    name = chosen.name
    try:
        with file.open("rb") as source:
            weights = Weights(source.read(LARGEST + 1))
    except OSError:
        raise InputError(no_such_file(file)) from None
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    with open_store(config, create=False) as store:
        proposals.propose(store, operator(), name, weights)
    if not watches_drift(chosen):
        warn(f"{name} will use these encoders only if its config has `encoders: inform` or `warn`.")
    say(f"Proposed. An approver runs: daews encoders approve {name} {weights.digest} --reason TEXT")


def _print_proposals(proposals: list[dict[str, Any]]) -> None:
    for proposal in proposals:
        measured = ", ".join(f"{name} {value:.4f}" for name, value in proposal["measured"].items())
        state = "in force" if proposal["in_force"] else "proposed"
        line(f"{proposal['digest']}  {state}  by {proposal['proposed_by']}: {proposal['origin']}; {measured}")
    if not any(proposal["in_force"] for proposal in proposals):
        say("shipped  in force")


@encoders.command("list")
def list_encoders(model: ModelArgument, url: Url = LOCAL) -> None:
    """Show a model's proposals, newest first, and which encoders are in force."""
    _print_proposals(api.get(url, "models", model, "encoders"))


@encoders.command()
def approve(
    model: ModelArgument,
    digest: Annotated[str, typer.Argument(help="Of a proposal, or `shipped` to return to those.")],
    reason: ReasonOption,
    url: Url = LOCAL,
) -> None:
    """Put encoders in force from the next window on."""
    _print_proposals(api.post(url, "models", model, "encoders", digest, "approval", reason=reason))


@encoders.command()
def pretrain(
    out: WeightsOption = Path("pretrained.onnx"),
    seed: TrainingSeed = 0,
    streams: _Streams = PRETRAINING_STREAMS,
    steps: StepsOption = PRETRAINING_STEPS,
    cache: _Cache = None,
    data: _Data = None,
    deployments: _Deployments = harm_tuning.DEPLOYMENTS,
) -> None:
    """Train both networks from nothing. The defaults give the shipped weights.

    The network for drift learns from generated streams. The forecast of harm also needs the public streams
    in --data, and is written beside --out with `-harm` added to the name.
    """
    from daews.cli.weights_file import prepare_training, write_weights

    prepare_training(out.parent)
    from daews.encoders.harm import weights as harm_weights
    from daews.encoders.weights import Weights, shipped
    from daews.offline.training.harm import pretraining as harm
    from daews.offline.training.portable_arithmetic import run_portably
    from daews.offline.training.pretraining import Recipe, pretrained_file

    if data:
        say("Replaying models on public and generated streams, and training the forecast of harm on them.")
        forecast = harm_weights.HarmWeights(run_portably(harm.pretrained_file, data, seed, deployments))
        write_weights(forecast, out.with_stem(f"{out.stem}-harm"))
        say(f"The shipped file has the digest {harm_weights.shipped().digest}.")
    else:
        warn("Without --data, the forecast of harm is not trained.")
    say(f"Replaying {streams} generated streams, and training on them.")
    write_weights(Weights(run_portably(pretrained_file, Recipe(seed, streams, steps), cache)), out)
    say(f"The shipped file has the digest {shipped().digest}.")
