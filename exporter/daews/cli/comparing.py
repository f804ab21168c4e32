"""What going from one config to another would do, as far as the two alone can say."""

from collections.abc import Iterator
from pathlib import Path

from daews.config.durations import format_duration
from daews.config.nearest import listing
from daews.config.schema import Config, Model
from daews.ingest.reference_file import read_reference, reference_digest
from daews.layers.registry import layers_of
from daews.monitor.fitting.approved_reference import ApprovedReference
from daews.monitor.settings import SettingChanges, settings_of


def differences(old: Config, new: Config, old_folder: Path, new_folder: Path) -> Iterator[tuple[str, bool]]:
    """A sentence for each, and whether state is lost by it."""
    if old.store.replace(str(old_folder), "") != new.store.replace(str(new_folder), ""):
        yield (
            "store: changes. A running sidecar refuses that; after a restart, the old store's state is gone.",
            True,
        )
    before = {model.name: model for model in old.models}
    for model in new.models:
        found = _of_model(before.pop(model.name), model) if model.name in before else [("is new.", False)]
        yield from ((f"{model.name}: {text}", lost) for text, lost in found)
    for name in before:
        yield f"{name}: is removed. Its open warnings end as retired, and its history stays.", True


def _of_model(old: Model, new: Model) -> Iterator[tuple[str, bool]]:
    changes = _changes(old, new)
    if changes.sweeping:
        causes = listing(changes.sweeping)
        yield f"all scores, levels and warnings about values are reset, because of {causes}.", True
    else:
        if lost := [name for name in changes.columns if name in old.columns]:
            yield f"the scores and levels of {listing(lost)} are reset. Other columns keep theirs.", True
        if added := [name for name in changes.columns if name not in old.columns]:
            yield f"watches {listing(added)} too. Other columns keep their state.", False
        yield from _of_layers(old, new)
    if old.reference and not old.reference.is_file():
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


def _of_layers(old: Model, new: Model) -> Iterator[tuple[str, bool]]:
    after = {stream.layer: stream.model for stream in layers_of(new)}
    for stream in layers_of(old):
        if stream.layer not in after:
            yield f"its {stream.layer} layer retires.", True
        elif (changes := _changes(stream.model, after[stream.layer])).sweeping or changes.columns:
            causes = listing(changes.sweeping or changes.columns)
            yield f"its {stream.layer} layer is reset, because of {causes}.", True


def _changes(old: Model, new: Model) -> SettingChanges:
    in_force = ApprovedReference("", lambda: read_reference(old))  # a changed file is only a proposal
    return SettingChanges.between(settings_of(old, in_force), settings_of(new, in_force))
