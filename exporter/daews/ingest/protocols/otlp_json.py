"""The msgspec schema of the parts of OTLP's JSON that rows need.

Protobuf's own JSON parser does not fit, because it reads OTLP's hexadecimal ids as base64.
"""

from functools import partial
from typing import Any

from msgspec import DecodeError, Raw, Struct, field
from msgspec.json import Decoder

from daews.ingest.input_table import NESTED
from daews.ingest.protocols.otlp_map import UnreadMap

Integer = int | str | None  # A 64-bit integer may be in quotes.
_ABSENT = Raw()


class _Message(Struct, rename="camel", gc=False):
    """A request is a tree of very many messages, so the garbage collector does not track them."""


class JsonValue(_Message):
    double_value: float | str | None = None  # One in quotes, such as "NaN", is converted with its column.
    string_value: str | None = None
    int_value: int | float | str | None = None
    bool_value: bool | None = None
    array_value: Raw = _ABSENT
    kvlist_value: Raw = _ABSENT
    bytes_value: Raw = _ABSENT

    def content(self) -> object:
        if self.double_value is not None:
            return self.double_value
        if self.string_value is not None:
            return self.string_value
        if isinstance(self.int_value, str) and self.int_value.removeprefix("-").isdecimal():
            return int(self.int_value)
        if self.int_value is not None:
            return self.int_value
        if self.bool_value is not None:
            return self.bool_value
        if len(self.array_value):
            try:
                return [number.content() for number in _NUMBERS.decode(self.array_value).values]
            except (DecodeError, ValueError, OverflowError):
                return NESTED
        if len(self.kvlist_value):
            return UnreadMap(partial(_read_map, self.kvlist_value))
        return NESTED if len(self.bytes_value) else None


class _Number(_Message):
    double_value: float | None = None
    int_value: int | str | None = None

    def content(self) -> float | None:
        return self.double_value if self.int_value is None else float(self.int_value)


class _Numbers(_Message):
    """An array, which is only read as an embedding."""

    values: list[_Number] = field(default_factory=list)


_NUMBERS = Decoder(_Numbers)


class JsonKeyValue(_Message):
    key: str = ""
    value: JsonValue | None = None


class _Map(_Message):
    values: list[JsonKeyValue] = field(default_factory=list)


_MAP = Decoder(_Map)


def contents(pairs: list[JsonKeyValue]) -> dict[str, Any]:
    return {pair.key: (value := pair.value) and (value.double_value or value.content()) for pair in pairs}


def _read_map(encoded: Raw) -> dict[str, Any]:
    try:
        return contents(_MAP.decode(encoded).values)
    except (DecodeError, ValueError, RecursionError):
        return {}


class WithAttributes(_Message):
    attributes: list[JsonKeyValue] | None = None


class JsonEntry(WithAttributes):
    """A log record or a span."""

    time_unix_nano: Integer = None
    observed_time_unix_nano: Integer = None
    start_time_unix_nano: Integer = None
    trace_id: str | None = None
    span_id: str | None = None
    dropped_attributes_count: Integer = None


class JsonScope(_Message):
    scope: WithAttributes | None = None
    log_records: list[JsonEntry] | None = None
    spans: list[JsonEntry] | None = None


class JsonResource(_Message):
    resource: WithAttributes | None = None
    scope_logs: list[JsonScope] | None = None
    scope_spans: list[JsonScope] | None = None


class JsonRequest(_Message):
    resource_logs: list[JsonResource] | None = None
    resource_spans: list[JsonResource] | None = None
    # Unknown keys must be ignored, but ignoring these would lose every row silently.
    misnamed_logs: Raw = field(default=_ABSENT, name="resource_logs")
    misnamed_spans: Raw = field(default=_ABSENT, name="resource_spans")
