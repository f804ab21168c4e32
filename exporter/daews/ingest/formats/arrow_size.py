"""Bounds the memory that an Arrow request would expand to, before any of it is expanded.

pyarrow has no such limit, and gives a message's header only as bytes. This module therefore reads the few
FlatBuffers fields that state sizes.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from daews.arrays import Ints
from daews.errors import InputError
from daews.ingest.limits import MAX_VALUES, check_count, check_size

_SMALL_OFFSET_TYPES = (pa.string(), pa.binary())
_VIEW_TYPES = (pa.string_view(), pa.binary_view())
_TEXT_TYPES = (*_SMALL_OFFSET_TYPES, pa.large_string(), pa.large_binary(), *_VIEW_TYPES)
_LIST_ARRAYS = (pa.ListArray, pa.LargeListArray, pa.FixedSizeListArray)

# These are field numbers in the format's Message.fbs and File.fbs.
_MESSAGE_HEADER = 2
_DICTIONARY_DATA = 1
_BATCH_NODES = 1
_BATCH_BUFFERS = 2
_BATCH_COMPRESSION = 3
_FOOTER_DICTIONARIES = 2
_FOOTER_BATCHES = 3

_FILE_TRAILER_BYTES = 10  # A file ends with the length of its footer and "ARROW1".


@dataclass(frozen=True)
class _FlatBuffersTable:
    data: bytes
    start: int

    @classmethod
    def from_pointer(cls, data: bytes, pointer: int) -> Self:
        return cls(data, pointer + struct.unpack_from("<I", data, pointer)[0])

    def field_position(self, number: int) -> int:
        """Returns the field's position in the data, or 0 if the field is absent."""
        vtable = self.start - struct.unpack_from("<i", self.data, self.start)[0]
        vtable_size = struct.unpack_from("<H", self.data, vtable)[0]
        slot = 4 + 2 * number
        if slot >= vtable_size:
            return 0
        offset: int = struct.unpack_from("<H", self.data, vtable + slot)[0]
        return self.start + offset if offset else 0

    def child(self, number: int) -> Self:
        return self.from_pointer(self.data, self.field_position(number))

    def structs(self, number: int, width: int) -> Ints:
        """Reads a field that is a vector of structs, each of `width` 64-bit integers."""
        if not self.field_position(number):
            return np.empty((0, width), np.int64)
        start = self.child(number).start
        (count,) = struct.unpack_from("<I", self.data, start)
        return np.frombuffer(self.data, "<i8", count * width, start + 4).reshape(count, width)


def check_stated_size(body: bytes, is_file: bool) -> None:
    """Raises TooLargeError if the headers of the messages state too many bytes or values."""
    size = values = 0
    for message in _file_messages(body) if is_file else pa.ipc.MessageReader.open_stream(body):
        if message.type == "schema":
            continue
        header = message.metadata.to_pybytes()
        if b"ARROW:experimental_compression" in header:
            raise InputError("this is Arrow's compression from before version 1.0; send it uncompressed")
        batch = _FlatBuffersTable.from_pointer(header, 0).child(_MESSAGE_HEADER)
        if message.type == "dictionary":
            batch = batch.child(_DICTIONARY_DATA)
        offsets, lengths = batch.structs(_BATCH_BUFFERS, 2).T
        if batch.field_position(_BATCH_COMPRESSION):
            # A compressed buffer begins with eight bytes that hold its true length, or -1.
            prefixes = offsets[lengths > 0, None] + np.arange(8)
            stated = np.frombuffer(message.body, np.uint8)[prefixes].view("<i8").ravel()
            lengths = np.maximum(stated, lengths[lengths > 0])
        size += len(header) + _total(lengths)
        values += _total(batch.structs(_BATCH_NODES, 2)[:, 0])  # Nulls and runs have a length but no bytes.
        check_size(size)
        check_count(values, MAX_VALUES, "values")


def _file_messages(body: bytes) -> Iterator[Any]:
    """Yields each message that the footer points to, as often as it does so."""
    footer_end = -_FILE_TRAILER_BYTES
    (footer_size,) = struct.unpack_from("<I", body, len(body) + footer_end)
    footer = _FlatBuffersTable.from_pointer(body[footer_end - footer_size : footer_end], 0)
    buffer = pa.py_buffer(body)
    for blocks in (_FOOTER_DICTIONARIES, _FOOTER_BATCHES):
        for offset in footer.structs(blocks, 3)[:, 0]:
            yield pa.ipc.read_message(buffer.slice(offset))


def _total(counts: Ints) -> int:
    """Sums counts that may be damaged: negative ones count as 0, and the sum cannot overflow."""
    return int(counts.clip(0).sum(dtype=np.float64))


def check_shared_size(table: Any) -> None:
    """Raises TooLargeError if the table's dictionaries and views stand for too many bytes.

    They let many values share the same bytes, which each later step would copy.
    """
    size = 0
    for index, arrow_type in enumerate(table.schema.types):
        if not pa.types.is_primitive(arrow_type):
            for chunk in table.column(index).chunks:
                size += _shared_bytes(chunk)
                check_size(size)


def _shared_bytes(array: Any) -> int:
    arrow_type = array.type
    if isinstance(array, pa.ExtensionArray):
        return _shared_bytes(array.storage)
    if isinstance(array, _LIST_ARRAYS):
        return _shared_bytes(array.values)
    if pa.types.is_struct(arrow_type):
        return sum(_shared_bytes(array.field(index)) for index in range(arrow_type.num_fields))
    if arrow_type in _VIEW_TYPES:
        return _total(_text_lengths(array))
    if not pa.types.is_dictionary(arrow_type):
        is_supported = not (pa.types.is_nested(arrow_type) or pa.types.is_run_end_encoded(arrow_type))
    elif arrow_type.value_type in _TEXT_TYPES:
        return _dictionary_bytes(array)
    else:
        is_supported = pa.types.is_primitive(arrow_type.value_type)
    if not is_supported:
        raise InputError(f"the Arrow type {str(arrow_type)[:80]} is not read; send plain columns")
    return 0


def _dictionary_bytes(array: Any) -> int:
    """Counts each text of a dictionary once, and again for every row that uses it."""
    lengths = _text_lengths(array.dictionary)
    if not len(lengths):
        return 0
    codes = np.frombuffer(array.buffers()[1] or b"", array.type.index_type.to_pandas_dtype(), len(array))
    used = lengths.take(codes.astype(np.intp), mode="clip")
    return _total(lengths) + len(lengths) + _total(used)


def _text_lengths(texts: Any) -> Ints:
    """Reads the lengths from the raw buffers, because the array has not been fully validated yet."""
    if not len(texts):
        return np.empty(0, np.int64)
    if texts.type in _VIEW_TYPES:
        return np.frombuffer(texts.buffers()[1], "<i4", 4 * len(texts))[::4]
    offset_type = "<i4" if texts.type in _SMALL_OFFSET_TYPES else "<i8"
    return np.diff(np.frombuffer(texts.buffers()[1], offset_type, len(texts) + 1))
