"""`daews check`."""

from pathlib import Path
from typing import Annotated

import typer


def check(config: Annotated[Path, typer.Option(help="The config to validate.")] = Path("daews.yaml")) -> None:
    """Validate a config and its references, and list the stored state that it would reset."""
    from daews.cli.console import say, warn
    from daews.cli.serve import store_url
    from daews.config.load import load_config
    from daews.config.nearest import listing
    from daews.engine.readings import check_boundaries
    from daews.errors import InputError
    from daews.guess.review import review_reference
    from daews.ingest.reference import read_reference
    from daews.ingest.sensitive import require_key
    from daews.layers import streams_of
    from daews.review.resets import resets
    from daews.store.database import StoreError

    errors = []
    loaded = load_config(config)
    for model in loaded.models:
        try:
            for each in (model, *(stream.model for stream in streams_of(model))):
                check_boundaries(each)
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
    try:
        require_key(loaded.models)  # under another key, everything would seem to be reset
        lost = resets(store_url(loaded.store), loaded.models)
    except (StoreError, InputError) as error:
        warn(f"The store cannot be read, so what would be reset is unknown: {error}")
    else:
        for line in lost or ["There is no store yet." if lost is None else "No stored state would be reset."]:
            (warn if lost else say)(line)
    say(f"{config} is valid.")
