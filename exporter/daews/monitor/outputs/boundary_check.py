"""Checks that each boundary in the config names a gauge, and labels that it has."""

from daews.config.nearest import listing, nearest
from daews.config.outcome import QUANTITIES
from daews.config.schema import Boundary, Model
from daews.errors import InputError
from daews.levels.boundaries import quantity
from daews.metrics import catalog
from daews.metrics.catalog import Metric
from daews.monitor.outputs.gauges import GAUGE_READERS
from daews.quality.checks import ROW_CHECKS, VALUE_CHECKS


def check_boundaries(model: Model) -> None:
    """Refuses a boundary that could never be crossed, because what it names does not exist."""
    metrics = {metric.name: metric for metric in GAUGE_READERS}
    quantities = [*(name.removeprefix("daews_") for name in metrics), *sorted(QUANTITIES)]
    for position, boundary in enumerate(model.boundaries):
        key = f"model {model.name}: boundaries[{position}]"
        _require(f"{key}.quantity", quantity(boundary).removeprefix("daews_"), quantities)
        _check_labels(key, boundary, metrics[quantity(boundary)], model)
        if boundary.cohort is not None and boundary.cohort != "all":
            # Only the column is checked, since a cohort may yet appear.
            column, equals, _ = boundary.cohort.partition("=")
            _require(f"{key}.cohort", column + equals, [*(f"{name}=" for name in model.cohorts), "all"])


def _check_labels(key: str, boundary: Boundary, metric: Metric, model: Model) -> None:
    features = list(model.columns)
    if metric in (catalog.FEATURE_MEAN, catalog.FEATURE_MIN, catalog.FEATURE_MAX):
        features = [name for name in features if model.columns[name].type != "categorical"]
    checks = [check.name for check in (*ROW_CHECKS, *VALUE_CHECKS)]
    for label, given, valid in (("feature", boundary.feature, features), ("check", boundary.check, checks)):
        if given is None:
            continue
        if label not in metric.labels:
            raise InputError(f"{key}.{label}: {metric.name} has no label `{label}`; remove it")
        _require(f"{key}.{label}", given, valid)


def _require(key: str, given: str, valid: list[str]) -> None:
    if given not in valid:
        guess = nearest(given, valid)
        advice = f"did you mean {guess!r}?" if guess else f"use one of {listing(valid, 60)}"
        raise InputError(f"{key}: {given!r} is unknown; {advice}")
