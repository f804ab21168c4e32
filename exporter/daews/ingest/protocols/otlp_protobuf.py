"""OTLP's protobuf, read one record at a time.

Protobuf's parser builds a whole message at once, in up to 85 times its bytes of memory, and lets no other
thread run meanwhile. So the outer levels are split here, and the parser gets only what they hold.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from daews.errors import InputError
from daews.ingest.limits import check_count

MAX_FIELDS = 4_000_000
MAX_RECORD_FIELDS = 250_000  # of one record, resource or scope
_OWNER, _MEMBERS = 1, 2  # field numbers: a resource and its scopes, or a scope and its records
_RESOURCES = 1
_VARINT, _DELIMITED, _FIXED_BYTES = 0, 2, {1: 8, 5: 4}  # wire types
_SECOND_FIELD = 0x12  # it begins every scope, record and value of an attribute
_LISTED_FIELDS = [0x0A, _SECOND_FIELD, 0x1A, 0x32, 0x4A, 0x5A, 0x6A]  # the tags of all lists of messages
_SHORT_FIELD, _SCAN_BYTES = 32, 1 << 20
_FIELDS = "fields of protobuf, at about three to an attribute,"


class ProtobufExport:
    """Its methods and iterators raise InputError."""

    def __init__(self, body: bytes, signal_name: str) -> None:
        if len(body) > MAX_FIELDS:
            check_count(_estimate_fields(body), MAX_FIELDS, _FIELDS)
        self._body, self._signal_name = memoryview(body), signal_name
        self._record = LogRecord if signal_name == "logs" else Span
        self._steps = 0

    def resources(self) -> Iterator[tuple[Any, Iterator[tuple[Any, Iterator[Any]]]]]:
        """Each resource with its scopes, and each of those with its records."""
        for resource in self._numbered(self._body, _RESOURCES):
            yield self._owner(Resource, resource), self._scopes(resource)

    def _scopes(self, resource: memoryview) -> Iterator[tuple[Any, Iterator[Any]]]:
        for scope in self._numbered(resource, _MEMBERS):
            records = (self._parse(self._record, record) for record in self._numbered(scope, _MEMBERS))
            yield self._owner(InstrumentationScope, scope), records

    def _owner(self, kind: Any, data: memoryview) -> Any:
        """It may stand anywhere among its members, and in several parts."""
        parts = bytearray()
        for part in self._numbered(data, _OWNER):
            parts += part
        return self._parse(kind, memoryview(parts))

    def _parse(self, kind: Any, data: memoryview) -> Any:
        if len(data) > 2 * MAX_RECORD_FIELDS:  # a field takes two bytes at least
            self._check_fields(kind.DESCRIPTOR, data)
        try:
            return kind.FromString(data)
        except DecodeError:
            raise self._unreadable() from None

    def _check_fields(self, descriptor: Any, data: memoryview) -> None:
        pending, count = [(descriptor, data)], 0
        while pending:
            descriptor, data = pending.pop()
            for number, content in self._delimited(data):
                check_count(count := count + 1, MAX_RECORD_FIELDS, "fields of protobuf in one record")
                if (field := descriptor.fields_by_number.get(number)) and field.message_type:
                    pending.append((field.message_type, content))

    def _numbered(self, data: memoryview, wanted: int) -> Iterator[memoryview]:
        return (content for number, content in self._delimited(data) if number == wanted)

    def _delimited(self, data: memoryview) -> Iterator[tuple[int, memoryview]]:
        """The number and the content of each field that is a message, a text or bytes."""
        at, end = 0, len(data)
        while at < end:
            self._steps += 1
            if self._steps > 2 * MAX_FIELDS:  # members are passed twice, first in search of their owner
                check_count(self._steps - MAX_FIELDS, MAX_FIELDS, _FIELDS)
            tag, at = self._varint(data, at)
            number, wire_type = tag >> 3, tag & 7
            if wire_type == _DELIMITED:
                size, at = self._varint(data, at)
            elif wire_type == _VARINT:
                size, at = 0, self._varint(data, at)[1]
            elif wire_type in _FIXED_BYTES:
                size = _FIXED_BYTES[wire_type]
            else:
                raise self._unreadable()
            at += size
            if at > end or not number:
                raise self._unreadable()
            if wire_type == _DELIMITED:
                yield number, data[at - size : at]

    def _varint(self, data: memoryview, at: int) -> tuple[int, int]:
        """Its value, and where it ends."""
        value = shift = 0
        while at < len(data) and shift < 64:
            byte = data[at]
            at += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value, at
            shift += 7
        raise self._unreadable()

    def _unreadable(self) -> InputError:
        return InputError(
            f"the body is not an OTLP export of {self._signal_name} in protobuf, "
            "with records nested at most 100 deep"
        )


def _estimate_fields(body: bytes) -> int:
    """Those that take far more work than bytes. Tags are letters too, but not before a short length."""
    codes, count = np.frombuffer(body, np.uint8), 0
    for start in range(0, len(codes), _SCAN_BYTES):
        piece = codes[start : start + _SCAN_BYTES + 1]
        low = piece & 0x7F  # a number may be padded with further bytes
        short = np.isin(low[:-1], _LISTED_FIELDS, kind="sort") & (low[1:] < _SHORT_FIELD)
        count += int(np.count_nonzero(short | (piece[:-1] == _SECOND_FIELD)))
    return count
