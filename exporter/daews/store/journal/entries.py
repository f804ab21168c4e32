"""Encodes and decodes journal entries: a batch as Arrow IPC, and its event times, each with a checksum."""

import io
import zlib
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from daews.arrays import Ints
from daews.ingest.batch import TIME

_CHECKSUM_BYTES = 4


class CorruptEntryError(Exception):
    def __init__(self, number: int) -> None:
        super().__init__(f"journal entry {number} fails its checksum")
        self.number = number


@dataclass(frozen=True)
class JournalEntry:
    """Rows as the journal stores them. The times stand apart, so that they can be read alone."""

    arrived_at: int
    future: int  # rows that came with these, and were left out for being dated ahead of the clock
    times: bytes
    batch: bytes

    @classmethod
    def of(cls, batch: pl.DataFrame, arrived_at: int, future: int = 0) -> Self:
        return cls(arrived_at, future, encode_times(batch[TIME].to_numpy()), _with_checksum(to_arrow(batch)))

    @property
    def size(self) -> int:
        return len(self.times) + len(self.batch)

    def as_row(self, model: str, number: int) -> dict[str, object]:
        return {"model": model, "number": number, "size": self.size, **vars(self)}


def to_arrow(frame: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    frame.rechunk().write_ipc_stream(buffer)
    return buffer.getvalue()


def encode_times(times: Ints) -> bytes:
    return _with_checksum(times.astype("<i8").tobytes())


def decode_times(number: int, stored: bytes) -> Ints:
    return np.frombuffer(_verified(number, stored), "<i8")


def decode_batch(number: int, stored: bytes) -> pl.DataFrame:
    _verified(number, stored)
    # Polars stops at the stream's end mark, so the checksum need not be cut off with a copy.
    return pl.read_ipc_stream(stored)


def _with_checksum(content: bytes) -> bytes:
    return content + zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


def _verified(number: int, stored: bytes) -> memoryview:
    """Returns the content without its checksum, or raises CorruptEntryError."""
    content = memoryview(stored)[:-_CHECKSUM_BYTES]
    checksum = stored[-_CHECKSUM_BYTES:]
    if zlib.crc32(content).to_bytes(_CHECKSUM_BYTES) != checksum:
        raise CorruptEntryError(number)
    return content
