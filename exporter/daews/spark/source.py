"""A Spark DataFrame as a source of rows: its first rows, a sample to guess from, and its validation."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import polars as pl
from pyspark.sql import DataFrame, functions

from daews.api.guessing import MOST_VALUES
from daews.config.schema import Model
from daews.config.sources import InMemory
from daews.errors import InputError
from daews.ingest.batch import TIME
from daews.ingest.columns import find_columns, source_columns, with_parts
from daews.ingest.input_table import InputTable
from daews.ingest.nested import parents_of
from daews.ingest.sources.frames import check_unique_names
from daews.ingest.sources.reading import OpenSource
from daews.ingest.sources.validated import ValidationCounts
from daews.ingest.validation import validate_rows
from daews.ingest.values.sensitive import key_fingerprint
from daews.ingest.values.timestamps import UNREAD, read_times
from daews.spark import jobs
from daews.windows.schedules.recorded import count_groups, group_numbers, merge_groups

COUNTS = -1  # the number under which executors report what they accepted and rejected
_FIRST_ROWS = 100


@dataclass(frozen=True)
class TimeCounts:
    """When a frame's rows lie."""

    groups: pl.DataFrame  # as `count_groups` gives them; empty if no row has a time
    resolution: int  # every time is a multiple of it


class SparkSource:
    def __init__(self, frame: object, argument: str, name: str) -> None:
        """Errors begin with the `argument`, and reports call the frame by the `name`."""
        if not isinstance(frame, DataFrame):
            raise InputError(
                f"{argument}: this {type(frame).__name__} is no Spark DataFrame; `daews.replay` takes others"
            )
        if frame.isStreaming:
            raise InputError(f"{argument}: a streaming DataFrame has no end; pass a batch of it")
        check_unique_names(frame.columns, name)
        self.frame, self.name = frame, name

    @cached_property
    def first_rows(self) -> OpenSource:
        """They show the columns."""
        return OpenSource(InMemory(self.name, _collected(self.frame.limit(_FIRST_ROWS))))

    def to_guess_from(self, timestamp: object) -> InMemory:
        """All rows, or a sample of a large frame, in time order. They are only read if they are asked for."""

        @cache
        def read() -> pl.DataFrame:
            frame, most = self.frame, MOST_VALUES // max(len(self.frame.columns), 1)
            if (rows := frame.count()) > most:
                plain = jobs.by_position(frame)
                hashable = [name for name, kind in plain.dtypes if not re.search("map<|variant", kind)]
                draws = functions.pmod(functions.xxhash64(*hashable), functions.lit(rows))
                frame = plain.where(draws < most).limit(most + most // 10).toDF(*frame.columns)
            table = _collected(frame)
            times = [name for name, dtype in table.schema.items() if name == timestamp]
            times += [name for name, dtype in table.schema.items() if dtype in (pl.Datetime, pl.Date)]
            return table.sort(*times[:1], table.hash_rows()) if len(table) else table

        return InMemory(self.name, read)

    def count_times(self, model: Model, undated: int) -> TimeCounts:
        """Reads the timestamps alone. If the model has none, all rows count as being from `undated`."""
        if not (name := model.timestamp):
            once = count_groups(
                pl.DataFrame({TIME: [undated]}), _groups_of(np.array([undated]), model), model
            )
            groups = once.with_columns(rows=pl.lit(self.frame.count(), pl.Int64))
            return TimeCounts(groups.filter(pl.col("rows") > 0), 1)

        def count(chunks: Iterable[pl.DataFrame]) -> jobs.Numbered:
            counts: list[TimeCounts] = []
            for chunk in chunks:
                for column in find_columns(_as_table(chunk, model), [name]).values():
                    read = read_times(column, model.timezone, model.timestamp_format)
                    if read.ambiguity:  # Each executor would settle it by the dates that it happens to see.
                        raise InputError(f"timestamp: a value of {name!r} {read.ambiguity}")
                    if len(times := read.micros[read.micros != UNREAD]):
                        groups = count_groups(pl.DataFrame({TIME: times}), _groups_of(times, model), model)
                        counts = [_merged([*counts, TimeCounts(groups, int(np.gcd.reduce(times)))], model)]
            return [(0, each) for each in counts]

        parts = with_parts([name])
        counted = jobs.map_rows(self._with_columns(parts | parents_of(parts)), count)
        found = jobs.values(jobs.reduce_by_number(counted, 1, lambda _, each: [(0, _merged(each, model))]))
        return found[0] if found else TimeCounts(pl.DataFrame(), 1)

    def map_batches(
        self, model: Model, undated: int, work: Callable[[pl.DataFrame], jobs.Numbered]
    ) -> DataFrame:
        """Gives `work` the rows as validated batches. Each partition adds its counts, under `COUNTS`."""
        key = key_fingerprint(model)

        def validate(chunks: Iterable[pl.DataFrame]) -> Iterator[tuple[int, object]]:
            if key_fingerprint(model) != key:
                raise InputError("an executor's DAEWS_SENSITIVE_KEY is not the driver's; give them the same")
            counts = ValidationCounts()
            for chunk in chunks:
                validated = validate_rows(
                    _as_table(chunk, model), model, None if model.timestamp else undated
                )
                # A frame's rows have no numbers.
                examples = [f"a row: {example.partition(': ')[2]}" for example in validated.examples]
                counts.count_rejected(validated.rejected, examples)
                if len(validated.batch):
                    counts.count_accepted(validated.batch, model)
                    yield from work(validated.batch)
            yield COUNTS, counts

        return jobs.map_rows(self._with_columns(source_columns(model)), validate)

    def _with_columns(self, names: frozenset[str]) -> DataFrame:
        return self.frame.drop(*set(self.frame.columns) - names)


def _as_table(chunk: pl.DataFrame, model: Model) -> InputTable:
    """Local times are sorted, or their chance order would decide on the hour that summer time repeats."""
    if model.timestamp and model.timezone != "UTC":
        for times in find_columns(InputTable(chunk), [model.timestamp]).values():
            if not getattr(times.dtype, "time_zone", None):
                chunk = chunk[times.arg_sort()]
    return InputTable(chunk)


def _collected(frame: DataFrame) -> pl.DataFrame:
    chunks = jobs.values(jobs.map_rows(frame, lambda chunks: ((0, chunk) for chunk in chunks)))
    return pl.concat(chunks, rechunk=True) if chunks else pl.DataFrame()


def _groups_of(times: np.ndarray, model: Model) -> np.ndarray:
    return group_numbers(times, np.zeros_like(times), model)


def _merged(counts: list[TimeCounts], model: Model) -> TimeCounts:
    resolution = int(np.gcd.reduce([each.resolution for each in counts]))
    return TimeCounts(merge_groups((each.groups for each in counts), model), resolution)
