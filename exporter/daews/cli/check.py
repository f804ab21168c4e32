"""`daews check`."""

from pathlib import Path
from typing import Annotated

import typer


def check(config: Annotated[Path, typer.Option(help="The config to validate.")] = Path("daews.yaml")) -> None:
    """Validate a config and its references, without serving."""
    from daews.cli.console import say, warn
    from daews.config.load import load_config
    from daews.config.nearest import listing
    from daews.errors import InputError
    from daews.guess.review import review_reference
    from daews.ingest.reference import read_reference

    errors = []
    for model in load_config(config).models:
        try:
            reference = read_reference(model, config) if model.reference else None
        except InputError as error:
            errors.append(str(error))
            continue
        watched = [*model.columns, *(model.grounding.watched if model.grounding else ())]
        say(f"{model.name}: windows of {model.window}; watches {listing(watched)}")
        facts, notes = review_reference(model, reference)
        say(f"  {facts}")
        for note in notes:
            warn(note)
    if errors:
        raise InputError("\n".join(errors))
    say(f"{config} is valid.")
