"""The parts of OTLP's JSON that rows need.

Protobuf's own JSON parser would read the ids as base64, and is far slower.
"""

from msgspec import DecodeError, Raw, Struct, field
from msgspec.json import Decoder

from daews.ingest.parsed import NESTED

Integer = int | str | None  # 64-bit integers may be in quotes
_ABSENT = Raw()


class _Message(Struct, rename="camel", gc=False):
    """A request is a tree of very many of these, which the collector would walk again and again."""


class JsonValue(_Message):
    double_value: float | str | None = None  # one in quotes, such as "NaN", is read with its column
    string_value: str | None = None
    int_value: int | float | str | None = None
    bool_value: bool | None = None
    array_value: Raw = _ABSENT
    kvlist_value: Raw = _ABSENT
    bytes_value: Raw = _ABSENT

    def content(self) -> object:
        if isinstance(self.int_value, str) and self.int_value.removeprefix("-").isdecimal():
            return int(self.int_value)
        for scalar in (self.int_value, self.bool_value, self.double_value, self.string_value):
            if scalar is not None:
                return scalar
        if len(self.array_value):
            try:
                return [each.content() for each in _NUMBERS.decode(self.array_value).values]
            except (DecodeError, ValueError, OverflowError):
                return NESTED
        return NESTED if len(self.kvlist_value) or len(self.bytes_value) else None


class _Number(_Message):
    double_value: float | None = None
    int_value: int | str | None = None

    def content(self) -> float | None:
        return self.double_value if self.int_value is None else float(self.int_value)


class _Numbers(_Message):
    """An array is only read as an embedding."""

    values: list[_Number] = field(default_factory=list)


_NUMBERS = Decoder(_Numbers)


class JsonKeyValue(_Message):
    key: str = ""
    value: JsonValue | None = None


class Owner(_Message):
    attributes: list[JsonKeyValue] | None = None


class JsonEntry(Owner):
    """A log record or a span."""

    time_unix_nano: Integer = None
    observed_time_unix_nano: Integer = None
    start_time_unix_nano: Integer = None
    trace_id: str | None = None
    span_id: str | None = None
    dropped_attributes_count: Integer = None


class Scoped(_Message):
    scope: Owner | None = None
    log_records: list[JsonEntry] | None = None
    spans: list[JsonEntry] | None = None


class Resourced(_Message):
    resource: Owner | None = None
    scope_logs: list[Scoped] | None = None
    scope_spans: list[Scoped] | None = None


class JsonRequest(_Message):
    resource_logs: list[Resourced] | None = None
    resource_spans: list[Resourced] | None = None
    # Unknown keys must be ignored, but these would lose every row without a word.
    misnamed_logs: Raw = field(default=_ABSENT, name="resource_logs")
    misnamed_spans: Raw = field(default=_ABSENT, name="resource_spans")
