"""Reads OTLP's protobuf one record at a time, to bound its memory.

Protobuf's parser has no limit on memory. It builds a whole message at once, in up to 85 times its bytes, and
lets no other thread run meanwhile. This module therefore splits the outer levels, and gives the parser only
the records.
"""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessages
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from daews.errors import InputError
from daews.ingest.limits import check_count

MAX_FIELDS = 4_000_000
MAX_RECORD_FIELDS = 250_000  # This limits one record, resource or scope.

# These are field numbers. A request holds resources. Below that, each level has a header and members: a
# resource and its scopes, and then a scope and its records.
_RESOURCES = 1
_HEADER = 1
_MEMBERS = 2

# These are protobuf's wire types.
_VARINT = 0
_DELIMITED = 2
_FIXED_BYTES = {1: 8, 5: 4}

_SECOND_FIELD = 0x12  # This tag begins every scope, record and value of an attribute.
_LISTED_FIELDS = [0x0A, _SECOND_FIELD, 0x1A, 0x32, 0x4A, 0x5A, 0x6A]  # All lists of messages have these tags.
_SHORT_FIELD = 32
_SCAN_BYTES = 1 << 20
_FIELDS = "fields of protobuf, at about three to an attribute,"


class ProtobufExport:
    """One export request. Its methods and iterators raise InputError if the body is invalid."""

    def __init__(self, body: bytes, signal_name: str, *, encoded_attributes: bool = False) -> None:
        """With `encoded_attributes`, a record has each attribute as its bytes, and no other messages."""
        if len(body) > MAX_FIELDS:
            check_count(_estimate_fields(body), MAX_FIELDS, _FIELDS)
        self._body = memoryview(body)
        self._signal_name = signal_name
        self._record = LogRecord if signal_name == "logs" else Span
        self._record_view = _with_encoded_attributes(self._record) if encoded_attributes else self._record
        self._steps = 0

    def resources(self) -> Iterator[tuple[Any, Iterator[tuple[Any, Iterator[Any]]]]]:
        """Yields each resource with its scopes, and each scope with its records."""
        for resource in self._fields_numbered(self._body, _RESOURCES):
            yield self._header(Resource, resource), self._scopes(resource)

    def _scopes(self, resource: memoryview) -> Iterator[tuple[Any, Iterator[Any]]]:
        for scope in self._members(resource):
            records = map(partial(self._parse, self._record, self._record_view), self._members(scope))
            yield self._header(InstrumentationScope, scope), records

    def attribute(self, encoded: bytes) -> Any:
        """Parses one of a record's encoded attributes."""
        return self._parse(KeyValue, KeyValue, memoryview(encoded))

    def _members(self, data: memoryview) -> Iterator[memoryview]:
        return self._fields_numbered(data, _MEMBERS)

    def _header(self, kind: Any, data: memoryview) -> Any:
        """Parses a resource or a scope, which may stand anywhere among its members, in several parts."""
        parts = bytearray()
        for part in self._fields_numbered(data, _HEADER):
            parts += part
        return self._parse(kind, kind, memoryview(parts))

    def _parse(self, kind: Any, view: Any, data: memoryview) -> Any:
        """Parses a message of this kind as `view`, which may have fewer fields."""
        if len(data) > 2 * MAX_RECORD_FIELDS:  # A field takes at least two bytes.
            self._check_fields(kind.DESCRIPTOR, data)
        try:
            return view.FromString(data)
        except DecodeError:
            raise self._unreadable() from None

    def _check_fields(self, descriptor: Any, data: memoryview) -> None:
        pending, count = [(descriptor, data)], 0
        while pending:
            descriptor, data = pending.pop()
            for number, content in self._delimited_fields(data):
                count += 1
                check_count(count, MAX_RECORD_FIELDS, "fields of protobuf in one record")
                field = descriptor.fields_by_number.get(number)
                if field and field.message_type:
                    pending.append((field.message_type, content))

    def _fields_numbered(self, data: memoryview, wanted: int) -> Iterator[memoryview]:
        return (content for number, content in self._delimited_fields(data) if number == wanted)

    def _delimited_fields(self, data: memoryview) -> Iterator[tuple[int, memoryview]]:
        """Yields the number and content of each field that is a message, a text or bytes."""
        position, end = 0, len(data)
        while position < end:
            self._steps += 1
            if self._steps > 2 * MAX_FIELDS:  # The search for a header passes the members once more.
                check_count(self._steps - MAX_FIELDS, MAX_FIELDS, _FIELDS)
            tag, position = data[position], position + 1
            if tag >= 0x80:
                tag, position = self._varint(data, position - 1)
            number, wire_type = tag >> 3, tag & 7
            if wire_type == _DELIMITED:
                size, position = self._varint(data, position)
            elif wire_type == _VARINT:
                _, position = self._varint(data, position)
                size = 0
            elif wire_type in _FIXED_BYTES:
                size = _FIXED_BYTES[wire_type]
            else:
                raise self._unreadable()
            position += size
            if position > end or not number:
                raise self._unreadable()
            if wire_type == _DELIMITED:
                yield number, data[position - size : position]

    def _varint(self, data: memoryview, position: int) -> tuple[int, int]:
        """Returns the value of the varint at `position`, and the position after it."""
        value, shift, end = 0, 0, len(data)
        while position < end and shift < 64:
            byte = data[position]
            position += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value, position
            shift += 7
        raise self._unreadable()

    def _unreadable(self) -> InputError:
        return InputError(
            f"the body is not an OTLP export of {self._signal_name} in protobuf, "
            "with records nested at most 100 deep"
        )


@cache
def _with_encoded_attributes(kind: Any) -> Any:
    """Returns a class that reads the same bytes as `kind`, but only its scalars, and attributes as bytes."""
    file = FileDescriptorProto(name="record.proto", syntax="proto3")
    record = file.message_type.add(name="Record")
    for field in kind.DESCRIPTOR.fields:
        if field.name == "attributes":
            encoded = record.field.add(name=field.name, number=field.number)
            encoded.type, encoded.label = encoded.TYPE_BYTES, encoded.LABEL_REPEATED
        elif not (field.message_type or field.enum_type):
            record.field.add(name=field.name, number=field.number, type=field.type, label="LABEL_OPTIONAL")
    return GetMessages([file])["Record"]


def _estimate_fields(body: bytes) -> int:
    """Estimates the number of short fields, which cost far more work than their bytes suggest.

    Some tags are also letters, so they count only before a short length, which text seldom has.
    """
    codes, count = np.frombuffer(body, np.uint8), 0
    for start in range(0, len(codes), _SCAN_BYTES):
        chunk = codes[start : start + _SCAN_BYTES + 1]
        low = chunk & 0x7F  # A varint may be padded with further bytes.
        short = np.isin(low[:-1], _LISTED_FIELDS, kind="sort") & (low[1:] < _SHORT_FIELD)
        count += int(np.count_nonzero(short | (chunk[:-1] == _SECOND_FIELD)))
    return count
