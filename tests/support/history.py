"""Entries of a history, made from rows by the code that the sidecar uses."""

import numpy as np
import polars as pl

from daews.config.durations import HOUR
from daews.config.schema import Model
from daews.history.table import HistoryTable
from daews.ingest.input_table import InputTable
from daews.ingest.reference_file import Reference
from daews.ingest.validation import validate_rows
from daews.monitor.monitor import Monitor
from daews.monitor.outputs.backfill import history_of_past_rows

START = 1_577_836_800_000_000  # 2020-01-01
NOW = START + 100_000 * HOUR


def hourly(hours: range, each: int = 4, **columns) -> pl.DataFrame:
    """The sites `a` and `b` take turns. Each column is a function of the number of rows."""
    numbers = np.arange(hours.start * each, hours.stop * each)
    values = {name: make(len(numbers)) for name, make in columns.items()}
    times = pl.Series(START + numbers * (HOUR // each)).cast(pl.Datetime("us", "UTC"))
    return pl.DataFrame({"time": times, "site": np.where(numbers % 2, "b", "a"), **values})


def monitor_of(reference: pl.DataFrame, **keys) -> Monitor:
    columns = reference.drop("time", "site").schema
    features = {name: "numeric" if kind.is_numeric() else "categorical" for name, kind in columns.items()}
    model = Model(name="m", timestamp="time", window="1h", cohorts=["site"], features=features, **keys)
    return Monitor.start(model, Reference(_batch(reference, model), True, []))


def entries_of(monitor: Monitor, rows: pl.DataFrame) -> HistoryTable:
    return HistoryTable.joined(list(history_of_past_rows(monitor, _batch(rows, monitor.model))))


def _batch(rows: pl.DataFrame, model: Model) -> pl.DataFrame:
    return validate_rows(InputTable(rows), model, NOW).batch
