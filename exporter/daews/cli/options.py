"""The options that several commands share. This module must stay quick to import."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

DEFAULT_CONFIG = Path("daews.yaml")
LOCAL = "http://127.0.0.1:9790"
TOKEN_HINT = "Set DAEWS_TOKEN to your token."

Url = Annotated[str, typer.Option(envvar="DAEWS_URL", help="The sidecar's address.")]
ReasonOption = Annotated[str, typer.Option(help="Why; it goes into the audit log.")]
Json = Annotated[bool, typer.Option("--json", help="Print the API's answer.")]
StoreConfig = Annotated[Path, typer.Option(help="The config that names the store. DAEWS_STORE overrides it.")]
ModelArgument = Annotated[str, typer.Argument(help="The model's name.")]
ModelOption = Annotated[str | None, typer.Option(help="Which model, if the config has several.")]
AsItIsOption = Annotated[bool, typer.Option("--as-it-is", help="Accept damaged state or a broken audit log.")]

FamilyOption = Annotated[Literal["held-out", "training"], typer.Option(help="The generator's settings.")]
GeneratorSeed = Annotated[int, typer.Option(min=0, help="Of the generator.")]

WeightsOption = Annotated[Path, typer.Option(help="The file to write.")]
TrainingSeed = Annotated[int, typer.Option(min=0, max=10**6)]
StepsOption = Annotated[int, typer.Option(min=1, help="Of gradient descent.")]


def store_url(configured: str) -> str:
    """Returns the store's URL. DAEWS_STORE overrides the config, so that a password can stay out of it."""
    return os.environ.get("DAEWS_STORE") or configured
