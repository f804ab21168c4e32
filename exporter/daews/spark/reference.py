"""Reads a reference from a Spark DataFrame. As with a file, only a bounded sample of it is held in memory."""

import numpy as np
import polars as pl

from daews.config.durations import SECOND, WindowSize
from daews.config.schema import Model
from daews.ingest.batch import TIME
from daews.ingest.reference_file import Reference, ReferenceSource, empty_sample
from daews.ingest.row_sample import RowSample
from daews.ingest.standard_order import in_standard_order
from daews.monitor.fitting.distributed_reference import DistributedReference
from daews.spark import jobs
from daews.spark.source import COUNTS, SparkSource
from daews.spark.windows import SparkWindows
from daews.windows.grid import WINDOW


def read_reference(source: SparkSource, model: Model) -> Reference:
    validated = ReferenceSource(source.first_rows, model)
    # Rows without times make one batch, which is divided by their hashes.
    model = (
        validated.model
        if validated.timed
        else validated.model.model_copy(update={"window": WindowSize(batch=True)})
    )
    recorded = SparkWindows.of(source, model, validated)
    sample = empty_sample(model) if validated.timed else RowSample(empty_sample(model).most_rows)
    is_whole = recorded.dated_rows <= sample.most_rows
    rows = _all_rows(recorded) if is_whole else _sampled_rows(recorded, sample)
    validated.check_usable()
    if not validated.timed:
        shuffled = rows[np.random.default_rng(0).permutation(rows.height)]
        rows = shuffled.with_columns((pl.int_range(pl.len()) * SECOND).alias(TIME))
    reference = validated.reference(rows)
    if is_whole or not validated.timed:
        return reference
    return DistributedReference(rows, reference.timed, reference.notes, recorded=recorded)


def _all_rows(recorded: SparkWindows) -> pl.DataFrame:
    batches = []
    for number, value in jobs.results(
        recorded.source.map_batches(recorded.model, 0, lambda rows: [(0, rows)])
    ):
        if number == COUNTS:
            recorded.counts.add(value)
        else:
            batches.append(value)
    return in_standard_order(pl.concat(batches, rechunk=True))


def _sampled_rows(recorded: SparkWindows, sample: RowSample) -> pl.DataFrame:
    """Takes the runs of rows that a file in time order would give, unless a window has several parts."""
    sizes = np.bincount(recorded.group_windows, recorded.groups["rows"].to_numpy(), len(recorded.windows))
    rows_before, total = np.append(0, np.cumsum(sizes)).astype(np.int64), recorded.dated_rows

    def take(first: int, _: int, rows: pl.DataFrame) -> pl.DataFrame:
        is_split = rows.height < sizes[first]  # Its position is then unknown, and any other is as good.
        position = rows.head(1).hash_rows()[0] >> 2 if is_split else int(rows_before[first])
        return sample.of_part(rows.drop(WINDOW), position, total)

    runs = recorded.reduce(take, len(recorded.windows))
    return pl.concat([rows for _, _, parts in runs for rows in parts], rechunk=True)
