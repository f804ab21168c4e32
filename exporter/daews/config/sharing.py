"""Applies what models share: `defaults`, and the installation's false-alert budget."""

from collections.abc import Sequence
from fractions import Fraction
from math import ceil
from typing import Any

from daews.config.durations import SECOND, format_duration
from daews.config.schema import Model
from daews.config.tuning import MIN_BUDGET_WINDOWS

Location = tuple[int | str, ...]
DEFAULTS = "defaults"
# `label: y` is short for `label: {column: y}`, and the short form merges as the long one does.
_SHORT_FORMS = {("label",): "column", ("features", "*"): "type"}


def with_defaults(document: dict[str, Any]) -> dict[str, Any]:
    """Merges `defaults` into every model, and removes it from the document. Raises ValueError."""
    defaults, models = document.get(DEFAULTS) or {}, document.get("models")
    if not isinstance(defaults, dict):
        raise ValueError("must be a mapping; write one `key: value` to a line")
    if "name" in defaults:
        raise ValueError("models cannot share a `name`; remove it")
    rest = {key: value for key, value in document.items() if key != DEFAULTS}
    if not isinstance(models, list):
        return rest
    return rest | {"models": [_merged(defaults, own) if isinstance(own, dict) else own for own in models]}


def _merged(shared: object, own: object, path: tuple[str, ...] = ()) -> object:
    """Mappings merge, anything else replaces, and null takes a default away."""
    if key := _SHORT_FORMS.get(path) or _SHORT_FORMS.get((*path[:-1], "*")):
        shared, own = ({key: side} if isinstance(side, str) else side for side in (shared, own))
    if not (isinstance(shared, dict) and isinstance(own, dict)):
        return own
    merged = shared | own  # shared keys first
    for name in shared.keys() & own.keys():
        if own[name] is None:
            del merged[name]
        else:
            merged[name] = _merged(shared[name], own[name], (*path, name))
    return merged


def written_at(document: dict[str, Any], location: Location) -> Location:
    """Says where a model's key was written: under the model, or under `defaults`."""
    if len(location) < 3 or location[0] != "models":
        return location
    shared = (DEFAULTS, *location[2:])
    own_depth = _depth(document, location) - 2
    shared_depth = _depth(document, shared) - 1
    # A model's list replaces the shared one, so an error inside a list is the model's own.
    replaced = any(isinstance(part, int) for part in location[2 : 3 + own_depth]) and own_depth > 0
    return shared if shared_depth > own_depth and not replaced else location


def _depth(node: Any, location: Location) -> int:
    """Counts how many parts of the location exist."""
    for depth, part in enumerate(location):
        children = dict(enumerate(node)) if isinstance(node, list) else node
        if not isinstance(children, dict) or part not in children:
            return depth
        node = children[part]
    return len(location)


def within_budget(models: Sequence[Model], every: int) -> list[Model]:
    """Notifying models without a budget of their own share what the others leave. Raises ValueError.

    Shadow models use none of it, and get the same share, so that they show what they would send.
    """
    if not every:
        raise ValueError("must be longer than 0s")
    notifying = [model for model in models if model.mode == "notify"]
    own = [model.false_alert_every for model in notifying if model.false_alert_every]
    sharing = len(notifying) - len(own)
    left = Fraction(1, every) - sum(Fraction(1, period) for period in own)  # A rate of false alerts.
    if left < 0 or (left == 0 and sharing):
        used = format_duration(round(1 / (Fraction(1, every) - left) / SECOND) * SECOND)
        raise ValueError(
            f"the models' own `false_alert_every` allow a false alert every {used} already; "
            "lengthen or remove theirs, or shorten this"
        )
    share = ceil(max(sharing, 1) / (left or Fraction(1, every)) / SECOND) * SECOND
    return [
        model
        if model.false_alert_every
        else model.model_copy(
            update={"false_alert_every": max(share, MIN_BUDGET_WINDOWS * model.window.micros)}
        )
        for model in models
    ]
