"""Runs functions of Polars frames on Spark's executors.

Between the stages, rows travel as Arrow blocks with a number, so Spark shuffles a few large values and never
looks at a row. Nothing here needs more than the DataFrame API.
"""

import io
import pickle
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeVar

import polars as pl
import pyarrow as pa
from pyspark import StorageLevel, cloudpickle
from pyspark.errors import PythonException
from pyspark.sql import DataFrame, functions

from daews.config.sources import InMemory
from daews.errors import InputError
from daews.ingest.reference_file import Reference
from daews.monitor.fitting.approved_reference import ApprovedReference

T = TypeVar("T")
Numbered = Iterable[tuple[int, Any]]  # frames or other values, each with the number by which it is shuffled

_SCHEMA = "number long, content binary"
_CHUNK_BYTES = 32 << 20  # of the rows that an executor validates at a time
_PAGE_BYTES = 16 << 20  # of the results that the driver fetches at a time
_INPUT_ERROR = re.compile(r"^daews\.errors\.InputError: (.*)", re.MULTILINE)


def map_rows(frame: DataFrame, work: Callable[[Iterator[pl.DataFrame]], Numbered]) -> DataFrame:
    """Gives `work` each partition's rows, in chunks."""
    names = frame.columns  # Spark would take a dot in a name for a field.
    return _map(by_position(frame), lambda batches: work(_chunks(batches, names)))


def by_position(frame: DataFrame) -> DataFrame:
    """Names the columns c0, c1 and so on."""
    return frame.toDF(*(f"c{position}" for position in range(len(frame.columns))))


def reduce_by_number(
    blocks: DataFrame, numbers: int, work: Callable[[int, list[Any]], Numbered]
) -> DataFrame:
    """Gives `work` all the values of one number, in any order. There are about so many `numbers`."""

    def each_number(batches: Iterable[pa.RecordBatch]) -> Numbered:
        pairs = (pair for batch in batches for pair in zip(*batch.columns, strict=True))
        for number, found in groupby(pairs, lambda pair: pair[0].as_py()):
            yield from work(number, [pickle.loads(content.as_buffer()) for _, content in found])

    return _map(blocks.repartition(numbers, "number").sortWithinPartitions("number"), each_number)


def results(blocks: DataFrame) -> Iterator[tuple[int, Any]]:
    """Runs the job, and yields its values in the order of their numbers. The driver holds few at a time."""
    stored = blocks.persist(StorageLevel.DISK_ONLY)  # They are read more than once.
    try:
        with _input_errors():
            size = stored.agg(functions.sum(functions.length("content"))).collect()[0][0] or 0
            pages = stored.repartitionByRange(size // _PAGE_BYTES + 1, "number")
            for number, content in pages.sortWithinPartitions("number").toLocalIterator():
                yield number, pickle.loads(content)
    finally:
        stored.unpersist()


def values(blocks: DataFrame) -> list[Any]:
    """Runs a job whose values are few or small."""
    with _input_errors():
        return [pickle.loads(content) for content in map(itemgetter(1), blocks.collect())]


@contextmanager
def _input_errors() -> Iterator[None]:
    """Raises an executor's InputError as itself."""
    try:
        yield
    except PythonException as error:
        if found := _INPUT_ERROR.search(str(error)):
            raise InputError(found[1]) from None
        raise


def _map(frame: DataFrame, work: Callable[[Iterable[pa.RecordBatch]], Numbered]) -> DataFrame:
    buffer = io.BytesIO()
    _WorkPickler(buffer).dump(work)
    packed = buffer.getvalue()

    def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for number, value in pickle.loads(packed)(batches):
            content = pa.array([pickle.dumps(value, pickle.HIGHEST_PROTOCOL)], pa.binary())
            yield pa.record_batch({"number": pa.array([number], pa.int64()), "content": content})

    return frame.mapInArrow(run, _SCHEMA)


class _WorkPickler(cloudpickle.CloudPickler):
    """Leaves the reference's rows on the driver. A model names them, but executors need only the fit."""

    def reducer_override(self, value: object) -> Any:
        if isinstance(value, InMemory):
            return InMemory, (value.name, None)
        if isinstance(value, Reference | ApprovedReference):
            return type(None), ()
        return super().reducer_override(value)


def _chunks(batches: Iterable[pa.RecordBatch], names: list[str]) -> Iterator[pl.DataFrame]:
    waiting, size = [], 0
    for batch in batches:
        if batch.num_rows:
            waiting.append(batch)
            size += batch.nbytes
        if size >= _CHUNK_BYTES:
            yield _as_polars(waiting, names)
            waiting, size = [], 0
    if waiting:
        yield _as_polars(waiting, names)


def _as_polars(batches: list[pa.RecordBatch], names: list[str]) -> pl.DataFrame:
    table = pa.Table.from_batches(batches).rename_columns(names)
    # An instant comes in the session's time zone, whose Java name Polars may not know.
    fields = (
        field.with_type(pa.timestamp("us", "UTC")) if getattr(field.type, "tz", None) else field
        for field in table.schema
    )
    return pl.DataFrame(table.cast(pa.schema(fields))).rechunk()
