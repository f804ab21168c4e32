"""`daews check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from daews.cli.console import say, warn
from daews.cli.serve import store_url
from daews.errors import InputError

if TYPE_CHECKING:
    from daews.config.schema import Config


def check(
    config: Annotated[Path, typer.Option(help="The config to validate.")] = Path("daews.yaml"),
    against: Annotated[
        Path | None, typer.Option(help="The config before the change. It is compared, and no store is read.")
    ] = None,
) -> None:
    """Validate a config and its references, and list the state that it would reset."""
    from daews.config.durations import format_duration
    from daews.config.load import load_config
    from daews.config.nearest import listing
    from daews.config_inference.reference_check import review_reference
    from daews.ingest.reference_file import read_reference
    from daews.layers.registry import layers_of
    from daews.monitor.outputs.gauges import check_boundaries

    errors = []
    loaded = load_config(config)
    for model in loaded.models:
        try:
            for each in (model, *(stream.model for stream in layers_of(model))):
                check_boundaries(each)
            reference = read_reference(model, config) if model.reference else None
        except InputError as error:
            errors.append(str(error))
            continue
        watched = [*model.columns, *(model.grounding.watched if model.grounding else ())]
        say(f"{model.name}: windows of {model.window}; watches {listing(watched)}")
        if model.mode == "shadow":
            say("  In shadow mode, so it notifies nobody.")
        if loaded.budget and model.false_alert_every:
            say(f"  At most one false alert every {format_duration(model.false_alert_every)}.")
            if model.window.rows and not model.timestamp:
                warn("Its windows have no clock, so its budget is 200 windows, whatever its share.")
        facts, notes = review_reference(model, reference)
        say(f"  {facts}")
        for note in notes:
            warn(note)
    if errors:
        raise InputError("\n".join(errors))
    if against:
        _compare_with_config(loaded, config, against)
    else:
        _compare_with_store(loaded)
    say(f"{config} is valid.")


def _compare_with_config(loaded: "Config", path: Path, earlier: Path) -> None:
    from daews.cli.comparing import differences
    from daews.config.load import load_config

    try:
        before = load_config(earlier, need_files=False)
    except InputError as error:
        if not earlier.is_file():
            raise
        warn(
            f"The earlier config is not valid, so what would be reset is unknown: {error}"
        )  # this may mend it
        return
    found = list(differences(before, loaded, earlier.absolute().parent, path.absolute().parent))
    for text, lost in found:
        (warn if lost else say)(text)
    if not any(lost for _, lost in found):
        say(f"Against {earlier}, no state would be reset.")


def _compare_with_store(loaded: "Config") -> None:
    from daews.ingest.values.sensitive import require_key
    from daews.references.reset_preview import resets
    from daews.store.database import StoreError

    try:
        require_key(loaded.models)  # under another key, everything would seem to be reset
        lost = resets(store_url(loaded.store), loaded.models)
    except (StoreError, InputError) as error:
        warn(f"The store cannot be read, so what would be reset is unknown: {error}")
    else:
        for line in lost or ["There is no store yet." if lost is None else "No stored state would be reset."]:
            (warn if lost else say)(line)
