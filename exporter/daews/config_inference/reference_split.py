"""Divides one data file into a reference and the rest, for `--reference-until`."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from daews.arrays import Bools
from daews.config_inference.timestamp import TimestampColumn
from daews.errors import InputError
from daews.ingest.input_table import InputTable
from daews.ingest.values.timestamps import UNREAD, read_times

_SEPARATORS = {".": ",", ",": ";", "unknown": "\t"}  # Each implies its decimal mark when the file is read.


def reference_rows(height: int, timestamp: TimestampColumn | None, until: str | None) -> Bools:
    """Marks the rows before `until`, which is a date, a time, or a count such as `5000 rows`."""
    usable = np.ones(height, bool) if timestamp is None else timestamp.micros != UNREAD
    if until is None:
        return usable
    if counted := re.fullmatch(r"(\d{1,15}) *rows?", until.strip()):
        before = np.arange(height) < int(counted[1])
        span = f"the data has {height:,} rows"
    elif timestamp is None:
        raise InputError(
            "--reference-until: the data has no timestamp; name one with --timestamp, "
            'or give a count such as "5000 rows"'
        )
    else:
        limit = read_times(pl.Series([until]), timestamp.zone).micros[0]
        if limit == UNREAD or not re.match(r"\d{4}-", until):
            raise InputError(f"--reference-until: {until!r} is not a date; write one such as 2026-02-01")
        times = timestamp.micros[usable].astype("datetime64[us]").astype("datetime64[m]")
        before = timestamp.micros < limit
        span = f"the data runs from {times.min()} to {times.max()} UTC"
    if not (before & usable).any() or before[usable].all():
        side = "after" if (before & usable).any() else "before"
        raise InputError(f"--reference-until: no row lies {side} {until}; {span}")
    return np.asarray(before & usable)


def part_suffix(parsed: InputTable) -> str:
    """Returns the parts' file suffix. A CSV stays CSV, since only the config gives its cells their types."""
    return ".csv" if parsed.is_csv else ".parquet"


def write_part(parsed: InputTable, rows: Bools, path: Path) -> None:
    part = parsed.table.filter(rows)
    with path.open("wb") as file:
        if parsed.decimal_mark:
            part.write_csv(file, separator=_SEPARATORS[parsed.decimal_mark])
        else:
            part.write_parquet(file)
