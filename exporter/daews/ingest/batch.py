"""Defines the batch, which is the form that rows have after ingest, whatever format they came in.

A batch is a polars frame in arrival order, with these columns:

    time            Int64    event time; the arrival time if the row has none
    id              String   only if the model names an id; may be null
    device          String   only if the model names a device; may be null
    version         String   only if the model names a version; may be null
    cohort:<name>   String   one per split; never null
    value:<name>    by the feature's type, as in DTYPES; null unless the flaw is NONE
    flaw:<name>     UInt8    a `Flaw`
"""

from enum import IntEnum

import polars as pl

VECTOR = pl.List(pl.Float32)
WORDS = pl.List(pl.UInt32)  # The hashes of some of a text's words. The text itself never enters a batch.
DTYPES = {"numeric": pl.Float64(), "categorical": pl.String(), "embedding": VECTOR, "text": WORDS}
TIME = "time"
ID = "id"
DEVICE = "device"
VERSION = "version"
NO_COHORT = "(unread)"  # The cohort of rows that came before the config had the split.


class Flaw(IntEnum):
    """The reason for which one value of an accepted row is unusable."""

    NONE = 0
    MISSING = 1  # It is null, empty, NaN, or one of the feature's `missing` markers.
    TYPE = 2  # It is nested, or it is not a finite number in a numeric column.
    RANGE = 3  # It is outside `min` and `max`.
    ABSENT = 4  # No row of the batch has the column.
    UNREAD = 5  # The row came before the config had the column, or lacks what it is computed from.


def cohort_column(name: str) -> str:
    return f"cohort:{name}"


def value_column(name: str) -> str:
    return f"value:{name}"


def flaw_column(name: str) -> str:
    return f"flaw:{name}"
