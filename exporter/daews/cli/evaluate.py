"""`daews evaluate` and `daews scenario`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

_Family = Annotated[Literal["held-out", "training"], typer.Option(help="The generator's settings.")]
_Seed = Annotated[int, typer.Option(min=0, help="Of the generator.")]


def evaluate(
    data: Annotated[
        Path | None, typer.Argument(help="Past traffic, in any format that replay reads.")
    ] = None,
    config: Annotated[Path, typer.Option(help="The config.")] = Path("daews.yaml"),
    events: Annotated[Path | None, typer.Option(help="What really happened in DATA, as JSON or CSV.")] = None,
    out: Annotated[Path, typer.Option(help="The folder for the JSON and the report.")] = Path("evaluation"),
    model: Annotated[str | None, typer.Option(help="Which model, if the config has several.")] = None,
    horizon: Annotated[
        str | None, typer.Option(help="How early a warning may be, such as 12h. By default, 24 windows.")
    ] = None,
    folds: Annotated[int, typer.Option(min=1, max=100, help="Stretches of DATA to test on.")] = 4,
    inject: Annotated[bool, typer.Option("--inject", help="Add generated events to DATA.")] = False,
    scenarios: Annotated[
        int | None, typer.Option(min=1, max=1000, help="Instead of DATA, generate so many streams.")
    ] = None,
    family: _Family = "held-out",
    seed: _Seed = 0,
    store: Annotated[
        bool, typer.Option("--store", help="Add the operational measures of the config's store.")
    ] = False,
    freeze: Annotated[
        bool, typer.Option("--freeze", help="Only print the hash of the config and these options.")
    ] = False,
    protocol: Annotated[
        str | None, typer.Option(help="A hash from --freeze. Refuse to run if anything has changed.")
    ] = None,
) -> None:
    """Measure the alerts and warning probabilities against labelled events."""
    given = locals().copy()
    from daews.cli.evaluating import Request, run_evaluation

    run_evaluation(Request(**given))


def scenario(
    out: Annotated[Path, typer.Option(help="A new or empty folder.")] = Path("scenario"),
    family: _Family = "held-out",
    seed: _Seed = 0,
) -> None:
    """Write a generated stream with its config, reference and labelled events."""
    from daews.cli.evaluating import write_scenario

    write_scenario(out, family, seed)
