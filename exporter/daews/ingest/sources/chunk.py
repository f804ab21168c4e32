"""A part of a source that is small enough to hold in memory."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from urllib.parse import unquote

import polars as pl

from daews.ingest.input_table import InputTable

_PARTITION = re.compile(r"([^/\\=]+)=([^/\\]*)(?=[/\\])")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Chunk:
    parsed: InputTable
    file: str = ""  # It is empty if the source has only one.
    rows_before: int = 0  # In the same file.

    def located(self, message: str) -> str:
        """Rewrites a message about a row of this chunk, so that it names its file and its place there."""
        message = re.sub(r"^row (\d+)", lambda row: f"row {int(row[1]) + self.rows_before}", message)
        return f"{self.file}: {message}" if self.file else message


def numbered(tables: Iterable[InputTable], file: str = "") -> Iterator[Chunk]:
    """Makes chunks of the consecutive tables of one file."""
    rows_before = 0
    for parsed in tables:
        yield Chunk(parsed, file, rows_before)
        rows_before += parsed.table.height + sum(parsed.rejected.values())


def with_partitions(parsed: InputTable, path: str) -> InputTable:
    """Adds a column for each folder in the path that is named like `site=north`, unless the file has it."""
    values = {
        unquote(name): pl.lit(None if value == _NULL_PARTITION else unquote(value), pl.String)
        for name, value in _PARTITION.findall(path)
        if unquote(name) not in parsed.table
    }
    if not values or parsed.table.is_empty():
        return parsed
    return replace(parsed, table=parsed.table.with_columns(**values))
