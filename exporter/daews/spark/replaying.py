"""`daews.spark.replay`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame

from daews.api.inputs import AnyData, AnyPath, as_source
from daews.api.replaying import ReplayReport, configured_models, result_of
from daews.config.schema import Model
from daews.config.sources import InMemory, Source
from daews.errors import InputError
from daews.ingest import reference_file
from daews.ingest.traffic_file import Traffic, models_for
from daews.layers.registry import replay_recorded
from daews.monitor.window_inputs import check_summarisable
from daews.spark.reference import read_reference
from daews.spark.source import SparkSource
from daews.spark.windows import SparkWindows


def replay(
    data: DataFrame,
    reference: DataFrame | AnyData | None = None,
    *,
    config: AnyPath | None = None,
    model: str | None = None,
    on_progress: Callable[[str, int, int], None] = lambda *_: None,
    **settings: Any,
) -> ReplayReport:
    """Does what `daews.replay` does, for a Spark DataFrame. The reference may be one too.

    The rows count as having arrived in time order. The frame is read several times, so it must not change.

    Raises:
        InputError: The data or the settings are unusable, or a setting needs the rows themselves.
    """
    source = SparkSource(data, "data", "the data")
    past: SparkSource | None = None
    named: Source | None = None
    if isinstance(reference, DataFrame):
        past = SparkSource(reference, "reference", "the reference")
        named = past.to_guess_from(settings.get("timestamp"))
    elif reference is not None:
        named = as_source(reference, "reference", "the reference")
    path = None if config is None else Path(config)
    configured, guesses = configured_models(
        source.to_guess_from(settings.get("timestamp")), named, path, settings
    )
    opened = source.first_rows
    models, skipped = models_for(opened.first, opened.source, configured, model)
    for each in models:
        _check(each)

    results = []
    for traffic in [Traffic(opened, each) for each in models]:  # A missing column fails before any work.
        each = traffic.model
        if past:
            with reference_file.naming(each, path):
                rows = read_reference(past, each)
            each = each.model_copy(update={"reference": InMemory(past.name, rows)})
        learned_from = reference_file.read_reference(each, path) if each.reference else None
        if learned_from and not past:
            learned_from = learned_from.with_standard_ties()
        recorded = SparkWindows.of(source, each, traffic)
        history = replay_recorded(
            each, learned_from, recorded, opened.source, partial(on_progress, each.name)
        )
        results.append(result_of(history, learned_from, traffic, guesses))
    return ReplayReport(results, source.name, skipped)


def _check(model: Model) -> None:
    if not model.timestamp:
        raise InputError(
            f"model {model.name}: timestamp: a Spark DataFrame has no order, so name a column of times"
        )
    check_summarisable(model)
