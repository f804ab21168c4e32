"""Arrow IPC. What a body would expand to is added up from its headers, before any of it is expanded.

Importing this loads pyarrow. Polars' own reader trusts the sizes in a damaged body, and a failed
allocation ends the process.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa

from daews.arrays import Ints
from daews.errors import InputError
from daews.ingest.limits import MAX_ROWS, MAX_VALUES, check_count, check_size, check_width
from daews.ingest.parsed import Parsed, WantedColumns, select_names, without_columns

_TYPES = pa.types
_SPELT_OUT = (pa.string(), pa.binary(), pa.large_string(), pa.large_binary())
_VIEWS = (pa.string_view(), pa.binary_view())
_LISTS = (pa.ListArray, pa.LargeListArray, pa.FixedSizeListArray)
# Field numbers in the format's Message.fbs and File.fbs.
_HEADER, _DICTIONARY_DATA, _NODES, _BUFFERS, _COMPRESSION, _BLOCKS = 2, 1, 1, 2, 3, (2, 3)


def read_arrow(body: bytes, is_file: bool, is_request: bool, wanted: WantedColumns) -> Parsed:
    """Raises OSError if the body is damaged."""
    try:
        if is_request:
            _check_buffers(_file_messages(body) if is_file else pa.ipc.MessageReader.open_stream(body))
        open_ipc = pa.ipc.open_file if is_file else pa.ipc.open_stream
        reader = open_ipc(body, options=pa.ipc.IpcReadOptions(use_threads=False))
        check_width(len(reader.schema))
        _, skipped = select_names(names := reader.schema.names, wanted)
        kept = [index for index, name in enumerate(names) if wanted is None or name in wanted]
        table = reader.read_all().select(kept)
        if is_request:
            table.validate()
            check_count(table.num_rows, MAX_ROWS, "rows")
            _check_shared(table)
        table.validate(full=True)
        return Parsed(pl.DataFrame(table) if kept else without_columns(table.num_rows), skipped=skipped)
    except (pa.ArrowException, ValueError, IndexError, TypeError, EOFError, struct.error) as error:
        raise OSError(str(error)) from None


@dataclass(frozen=True)
class _Header:
    """A FlatBuffers table. pyarrow hands over a message's header as bytes only."""

    data: bytes
    start: int

    @classmethod
    def at(cls, data: bytes, pointer: int) -> Self:
        return cls(data, pointer + struct.unpack_from("<I", data, pointer)[0])

    def field(self, number: int) -> int:
        """Where the field is, or 0 if it is absent."""
        index = self.start - struct.unpack_from("<i", self.data, self.start)[0]
        if 4 + 2 * number >= struct.unpack_from("<H", self.data, index)[0]:
            return 0
        offset: int = struct.unpack_from("<H", self.data, index + 4 + 2 * number)[0]
        return offset and self.start + offset

    def child(self, number: int) -> Self:
        return self.at(self.data, self.field(number))

    def records(self, number: int, width: int) -> Ints:
        """A vector of structs, each of `width` 64-bit integers."""
        if not self.field(number):
            return np.empty((0, width), np.int64)
        start = self.child(number).start
        (count,) = struct.unpack_from("<I", self.data, start)
        return np.frombuffer(self.data, "<i8", count * width, start + 4).reshape(count, width)


def _file_messages(body: bytes) -> Iterator[Any]:
    """Those that the footer points to, as often as it does."""
    (size,) = struct.unpack_from("<I", body, len(body) - 10)
    footer, whole = _Header.at(body[-10 - size : -10], 0), pa.py_buffer(body)
    for kind in _BLOCKS:
        for offset in footer.records(kind, 3)[:, 0]:
            yield pa.ipc.read_message(whole.slice(offset))


def _check_buffers(messages: Iterator[Any]) -> None:
    size = values = 0
    for message in messages:
        if message.type == "schema":
            continue
        header = message.metadata.to_pybytes()
        if b"ARROW:experimental_compression" in header:
            raise InputError("this is Arrow's compression from before version 1.0; send it uncompressed")
        batch = _Header.at(header, 0).child(_HEADER)
        batch = batch.child(_DICTIONARY_DATA) if message.type == "dictionary" else batch
        offsets, lengths = batch.records(_BUFFERS, 2).T
        if batch.field(_COMPRESSION):  # each buffer then begins with its true length, or -1
            starts = offsets[lengths > 0, None] + np.arange(8)
            stated = np.frombuffer(message.body, np.uint8)[starts].view("<i8").ravel()
            lengths = np.maximum(stated, lengths[lengths > 0])
        size += len(header) + _total(lengths)
        values += _total(batch.records(_NODES, 2)[:, 0])  # nulls and runs have a length but no bytes
        check_size(size)
        check_count(values, MAX_VALUES, "values")


def _total(counts: Ints) -> int:
    return int(counts.clip(0).sum(dtype=np.float64))


def _check_shared(table: Any) -> None:
    size = 0
    for index, kind in enumerate(table.schema.types):
        if not _TYPES.is_primitive(kind):
            for chunk in table.column(index).chunks:
                check_size(size := size + _shared_bytes(chunk))


def _shared_bytes(array: Any) -> int:
    """Dictionaries and views let many values be the same bytes, which each later step would copy."""
    kind = array.type
    if isinstance(array, pa.ExtensionArray):
        return _shared_bytes(array.storage)
    if isinstance(array, _LISTS):
        return _shared_bytes(array.values)
    if _TYPES.is_struct(kind):
        return sum(_shared_bytes(array.field(index)) for index in range(kind.num_fields))
    if kind in _VIEWS:
        return _total(_lengths(array))
    if _TYPES.is_dictionary(kind) and kind.value_type in (*_SPELT_OUT, *_VIEWS):
        lengths = _lengths(array.dictionary)
        codes = np.frombuffer(array.buffers()[1] or b"", kind.index_type.to_pandas_dtype(), len(array))
        used = lengths.take(codes.astype(np.intp), mode="clip") if len(lengths) else lengths
        return _total(lengths) + len(lengths) + _total(used)
    plain = kind.value_type if _TYPES.is_dictionary(kind) else kind
    if _TYPES.is_nested(plain) or (plain is not kind and not _TYPES.is_primitive(plain)):
        raise InputError(f"the Arrow type {str(kind)[:80]} is not read; send plain columns")
    return 0


def _lengths(texts: Any) -> Ints:
    if not len(texts):
        return np.empty(0, np.int64)
    if texts.type in _VIEWS:
        return np.frombuffer(texts.buffers()[1], "<i4", 4 * len(texts))[::4]
    width = "<i4" if texts.type in _SPELT_OUT[:2] else "<i8"
    return np.diff(np.frombuffer(texts.buffers()[1], width, len(texts) + 1))
