"""The stored form of a history's entries and layouts. The layout's version covers its entries too."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np

from daews.arrays import ratio, shares
from daews.history.layout import HistoryLayout
from daews.history.table import HistoryTable
from daews.store.schema.documents import HISTORY_LAYOUT


class StoredEntry(NamedTuple):
    """A row of the table `history`, without its model. The first four fields are its key."""

    cohort: bytes
    resolution: int
    bucket: int
    layout: str
    starts_at: int
    ends_at: int
    content: bytes

    @property
    def key(self) -> "EntryKey":
        return self[:4]


EntryKey = tuple[bytes, int, int, str]


@lru_cache(maxsize=64)
def dump_layout(layout: HistoryLayout) -> tuple[str, str]:
    """Gives the layout's digest and its document."""
    body = HISTORY_LAYOUT.dump(layout)
    return sha256(body.encode()).hexdigest()[:16], body


@lru_cache(maxsize=256)
def load_layout(body: str) -> HistoryLayout:
    return HISTORY_LAYOUT.load(HistoryLayout, body)


def encode_entries(table: HistoryTable) -> list[bytes]:
    """What is expected is stored as shares and means, which stay right when rows are taken out."""
    records = np.zeros(len(table), _record_type(table.layout))
    records["rows"] = table.rows.clip(0)
    records["expected_rows"] = table.expected_rows
    records["totals"] = table.totals
    records["expected_means"] = ratio(table.expected_totals, table.expected_counts.sum(axis=-1, dtype=float))
    records["low"], records["high"] = table.low, table.high
    records["expected_shares"] = shares(table.expected_counts)
    records["counts"] = table.counts.clip(0)
    return [zlib.compress(record.tobytes(), 1) for record in records]


def decode_entries(layout: HistoryLayout, entries: Sequence[StoredEntry]) -> HistoryTable:
    """An entry that fails zlib's checksum is left out, as a gap in a plot must stop nothing."""
    record_type = _record_type(layout)
    whole, contents = [], []
    for entry in entries:
        with suppress(zlib.error):
            contents.append(zlib.decompress(entry.content, bufsize=record_type.itemsize))
            whole.append(entry)
    records = np.frombuffer(b"".join(contents), record_type)
    positions = {cohort: at for at, cohort in enumerate(dict.fromkeys(entry.cohort for entry in whole))}
    values = records["counts"].sum(axis=-1, dtype=float)
    expected_counts = shares(records["expected_shares"].astype(np.float32)) * values[..., None]
    return HistoryTable(
        layout,
        tuple(cohort.decode() for cohort in positions),
        cohorts=np.array([positions[entry.cohort] for entry in whole], np.int64),
        starts=np.array([entry.starts_at for entry in whole], np.int64),
        ends=np.array([entry.ends_at for entry in whole], np.int64),
        rows=records["rows"],
        expected_rows=records["expected_rows"],
        counts=records["counts"],
        expected_counts=expected_counts.astype(np.float32),
        totals=records["totals"],
        expected_totals=records["expected_means"] * values,
        low=records["low"],
        high=records["high"],
    )


def _record_type(layout: HistoryLayout) -> np.dtype[Any]:
    columns = len(layout.columns)
    return np.dtype(
        [
            *((name, "<f8") for name in ("rows", "expected_rows")),
            *((name, "<f8", (columns,)) for name in ("totals", "expected_means", "low", "high")),
            ("expected_shares", "<f2", (columns, layout.width)),
            ("counts", "<f4", (columns, layout.width)),
        ]
    )
