"""Divides the data into a reference and the rest, for `--reference-until`."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from daews.arrays import Ints
from daews.config_inference.timestamp import TimestampColumn
from daews.errors import InputError
from daews.ingest.input_table import InputTable
from daews.ingest.values.timestamps import UNREAD, read_times

_SEPARATORS = {".": ",", ",": ";", "unknown": "\t"}  # Each implies its decimal mark when the file is read.


@dataclass(frozen=True)
class Split:
    """The positions of each part's rows in the table, oldest first."""

    reference: Ints
    rest: Ints  # It ends with the rows that have no time, so that a replay reports them.


def split_rows(height: int, timestamp: TimestampColumn | None, until: str | None) -> Split:
    """Splits at `until`, which is a date, a time, or a count such as `5000 rows`."""
    order, undated, times = np.arange(height), np.arange(0), None
    if timestamp:
        order = np.argsort(timestamp.micros, kind="stable")
        undated, order = np.split(order, [np.count_nonzero(timestamp.micros == UNREAD)])
        times = timestamp.micros[order]
    if until is None:
        return Split(order, undated)
    if counted := re.fullmatch(r"(\d{1,15}) *rows?", until.strip()):
        end, span = int(counted[1]), f"the data has {len(order):,} rows"
        if times is not None and end < len(times):  # Rows that share a time stay together.
            end = int(times.searchsorted(times[end])) or end
    elif timestamp is None or times is None:
        raise InputError(
            "--reference-until: the data has no timestamp; name one with --timestamp, "
            'or give a count such as "5000 rows"'
        )
    else:
        limit = read_times(pl.Series([until]), timestamp.zone).micros[0]
        if limit == UNREAD or not re.match(r"\d{4}-", until):
            raise InputError(f"--reference-until: {until!r} is not a date; write one such as 2026-02-01")
        first, last = times[[0, -1]].astype("datetime64[us]").astype("datetime64[m]")
        end, span = int(times.searchsorted(limit)), f"the data runs from {first} to {last} UTC"
    if not 0 < end < len(order):
        raise InputError(f"--reference-until: no row lies {'after' if end else 'before'} {until}; {span}")
    return Split(order[:end], np.concatenate([order[end:], undated]))


def part_suffix(parsed: InputTable) -> str:
    """Returns the parts' file suffix. A CSV stays CSV, since only the config gives its cells their types."""
    return ".csv" if parsed.is_csv else ".parquet"


def write_part(parsed: InputTable, rows: Ints, path: Path) -> None:
    part = parsed.table[rows]
    with path.open("wb") as file:
        if parsed.decimal_mark:
            part.write_csv(file, separator=_SEPARATORS[parsed.decimal_mark])
        else:
            part.write_parquet(file)
