"""Regroups more rows than fit in memory, through a temporary file."""

import tempfile
import weakref
from collections.abc import Iterator
from typing import IO

import numpy as np
import polars as pl

from daews.errors import InputError

_MEMORY_BYTES = 48 << 20  # Beyond this, rows go to the file.
_BLOCK_BYTES = 1 << 20  # The file is read in blocks of this size, so few unwanted rows are read.
READ_BYTES = 16 << 20


class SpoolFile:
    """A temporary file, made at the first write. It has no name, so it is gone when the process ends."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None

    def append(self, data: bytes) -> int:
        """Returns the offset of the data."""
        try:
            if not self._file:
                self._file = tempfile.TemporaryFile(prefix="daews-")  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            offset = self._file.seek(0, 2)
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"cannot keep rows in {tempfile.gettempdir()}: {error.strerror}; set TMPDIR to another folder"
            ) from None
        return offset

    def read(self, offset: int, length: int) -> bytes:
        assert self._file
        self._file.seek(offset)
        return self._file.read(length)


class Spool:
    """Takes in rows in any order, and gives back those whose `key` column lies in a range.

    Rows of one key keep their order.
    """

    def __init__(self, key: str) -> None:
        self._key = key
        self._in_memory: list[pl.DataFrame] = []
        self._bytes_in_memory = 0
        self._file = SpoolFile()
        self._blocks = np.empty((0, 4), np.int64)  # Each has its first key, last key, offset and length.

    def add(self, rows: pl.DataFrame) -> None:
        if self._bytes_in_memory > _MEMORY_BYTES:
            self._write_out()
        self._in_memory.append(rows)
        self._bytes_in_memory += int(rows.estimated_size())

    def read(self, first: int, last: int) -> Iterator[pl.DataFrame]:
        """Yields the rows with keys from `first` to `last`, in chunks of a bounded size."""
        waiting, size = [], 0
        for block in self._blocks_between(first, last):
            start, stop = np.searchsorted(block[self._key].to_numpy(), [first, last + 1]).tolist()
            waiting.append(rows := block.slice(start, stop - start))
            size += int(rows.estimated_size())
            if size > READ_BYTES:
                yield pl.concat(waiting, rechunk=len(waiting) > 1)
                waiting, size = [], 0
        if waiting:
            yield pl.concat(waiting, rechunk=len(waiting) > 1)

    def _blocks_between(self, first: int, last: int) -> Iterator[pl.DataFrame]:
        firsts, lasts = self._blocks[:, 0], self._blocks[:, 1]
        for _, _, offset, length in self._blocks[(firsts <= last) & (lasts >= first)].tolist():
            yield pl.read_ipc_stream(self._file.read(offset, length))
        yield self._sorted_in_memory()

    def _sorted_in_memory(self) -> pl.DataFrame:
        rows = self._in_memory[0] if len(self._in_memory) == 1 else pl.concat(self._in_memory, rechunk=True)
        if not rows[self._key].is_sorted():
            rows = rows.sort(self._key, maintain_order=True)
        self._in_memory = [rows.set_sorted(self._key)]
        return rows

    def _write_out(self) -> None:
        rows, blocks = self._sorted_in_memory(), []
        for block in rows.iter_slices(max(rows.height * _BLOCK_BYTES // self._bytes_in_memory, 1)):
            # In the oldest layout, a block holds only its own rows' text.
            data = block.write_ipc_stream(None, compat_level=pl.CompatLevel.oldest()).getvalue()
            blocks.append((block[0, self._key], block[-1, self._key], self._file.append(data), len(data)))
        self._blocks = np.concatenate([self._blocks, blocks])
        self._in_memory, self._bytes_in_memory = [], 0
