"""`daews check` validates a config, and says which state a change to it would reset."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from daews.cli.console import say, warn
from daews.cli.options import DEFAULT_CONFIG, store_url
from daews.config.durations import format_duration
from daews.config.load import load_config
from daews.config.local_files import data_files
from daews.config.nearest import listing
from daews.config.schema import Config, Model
from daews.config.sources import local_paths
from daews.config_inference.reference_check import describe_reference
from daews.errors import InputError
from daews.ingest.reference_file import read_reference, reference_digest
from daews.ingest.values.sensitive import require_key
from daews.layers.registry import layers_of
from daews.monitor.fitting.approved_reference import ApprovedReference
from daews.monitor.outputs.boundary_check import check_boundaries
from daews.monitor.settings import SettingChanges, settings_of
from daews.references.reset_preview import resets
from daews.store.database import StoreError


def check(
    config: Annotated[Path, typer.Option(help="The config to validate.")] = DEFAULT_CONFIG,
    against: Annotated[
        Path | None, typer.Option(help="The config before the change. It is compared, and no store is read.")
    ] = None,
) -> None:
    """Validate a config and its references, and list the state that it would reset."""

    errors = []
    loaded = load_config(config)
    for model in loaded.models:
        try:
            for each in (model, *(layer.model for layer in layers_of(model))):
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
        facts, notes = describe_reference(model, reference)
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


def _compare_with_config(loaded: Config, path: Path, earlier: Path) -> None:

    try:
        before = load_config(earlier, need_files=False)
    except InputError as error:
        if not earlier.is_file():
            raise
        # This is no error, because the change may be the one that mends the config.
        warn(f"The earlier config is not valid, so what would be reset is unknown: {error}")
        return
    found = list(_differences(before, loaded, earlier.absolute().parent, path.absolute().parent))
    for text, lost in found:
        if lost:
            warn(text)
        else:
            say(text)
    if not any(lost for _, lost in found):
        say(f"Against {earlier}, no state would be reset.")


def _compare_with_store(loaded: Config) -> None:

    try:
        require_key(loaded.models)  # under another key, everything would seem to be reset
        lost = resets(store_url(loaded.store), loaded.models)
    except (StoreError, InputError) as error:
        warn(f"The store cannot be read, so what would be reset is unknown: {error}")
    else:
        if lost is None:
            say("There is no store yet.")
        elif not lost:
            say("No stored state would be reset.")
        else:
            for text in lost:
                warn(text)


def _differences(old: Config, new: Config, old_folder: Path, new_folder: Path) -> Iterator[tuple[str, bool]]:
    """Yields a sentence for each difference between two configs, and whether it loses state."""
    if old.store.replace(str(old_folder), "") != new.store.replace(str(new_folder), ""):
        yield (
            "store: changes. A running sidecar refuses that; after a restart, the old store's state is gone.",
            True,
        )
    before = {model.name: model for model in old.models}
    for model in new.models:
        found = (
            _model_differences(before.pop(model.name), model)
            if model.name in before
            else [("is new.", False)]
        )
        yield from ((f"{model.name}: {text}", lost) for text, lost in found)
    for name in before:
        yield f"{name}: is removed. Its open warnings end as retired, and its history stays.", True


def _model_differences(old: Model, new: Model) -> Iterator[tuple[str, bool]]:
    changes = _changes(old, new)
    if changes.sweeping:
        causes = listing(changes.sweeping)
        yield f"all scores, levels and warnings about values are reset, because of {causes}.", True
    else:
        if lost := [name for name in changes.columns if name in old.columns]:
            yield f"the scores and levels of {listing(lost)} are reset. Other columns keep theirs.", True
        if added := [name for name in changes.columns if name not in old.columns]:
            yield f"watches {listing(added)} too. Other columns keep their state.", False
        yield from _layer_differences(old, new)
    if not all(map(data_files, local_paths(old.reference))):
        yield f"the earlier reference, {old.reference}, is not there to be compared.", False
    elif new.reference and reference_digest(old) != reference_digest(new):
        yield f"{new.reference.name} becomes a proposal, which a named person must approve.", False
    if old.false_alert_every != new.false_alert_every:
        budgets = [
            format_duration(each) if each else "the default"
            for each in (old.false_alert_every, new.false_alert_every)
        ]
        yield f"false_alert_every goes from {budgets[0]} to {budgets[1]}, which resets nothing.", False
    if old.mode != new.mode:
        yield "stops notifying." if new.mode == "shadow" else "starts notifying.", False
    elif old.labels != new.labels:
        yield "has other labels. Its open alerts end, and are sent again under those.", False


def _layer_differences(old: Model, new: Model) -> Iterator[tuple[str, bool]]:
    after = {layer.name: layer.model for layer in layers_of(new)}
    for layer in layers_of(old):
        if layer.name not in after:
            yield f"its {layer.name} layer retires.", True
            continue
        changes = _changes(layer.model, after[layer.name])
        if changes.sweeping or changes.columns:
            causes = listing(changes.sweeping or changes.columns)
            yield f"its {layer.name} layer is reset, because of {causes}.", True


def _changes(old: Model, new: Model) -> SettingChanges:
    in_force = ApprovedReference("", lambda: read_reference(old))  # a changed file is only a proposal
    return SettingChanges.between(settings_of(old, in_force), settings_of(new, in_force))
