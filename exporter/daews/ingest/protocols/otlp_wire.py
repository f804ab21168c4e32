"""Decodes OTLP's logs and traces, in protobuf or in JSON, to the same plain records."""

import struct
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import msgspec

from daews.errors import InputError
from daews.ingest.input_table import NESTED
from daews.ingest.limits import check_json
from daews.ingest.protocols import otlp_json
from daews.ingest.protocols.otlp_map import UnreadMap

MODEL_ATTRIBUTE = "daews.model"
SERVICE = "service.name"
_MAX_KNOWN_ATTRIBUTES = 10_000
_read_double = struct.Struct("<d").unpack_from

Attributes = dict[str, Any]


class OtlpSignal(NamedTuple):
    """The names that differ between OTLP's logs and its traces."""

    name: str
    stem: str  # The word from which the protocol's names are made.
    rejected: str  # The field of a response that counts rejected records.

    @property
    def request(self) -> Any:
        return self._message("Request")

    @property
    def response(self) -> Any:
        return self._message("Response")

    @property
    def service(self) -> str:
        return f"opentelemetry.proto.collector.{self.stem.lower()}.v1.{self.stem}Service"

    def _message(self, kind: str) -> Any:
        """Imports the message's class on first use, so that protobuf is loaded only if OTLP is sent."""
        module = import_module(f"{self.service.rpartition('.')[0]}.{self.stem.lower()}_service_pb2")
        return getattr(module, f"Export{self.stem}Service{kind}")


LOGS, TRACES = SIGNALS = (
    OtlpSignal("logs", "Logs", "rejected_log_records"),
    OtlpSignal("traces", "Trace", "rejected_spans"),
)
_JSON = msgspec.json.Decoder(otlp_json.JsonRequest)


class OtlpRecord(NamedTuple):
    """A log record or a span."""

    attributes: Attributes
    nanos: int  # Its time since the epoch, or 0 if it has none.
    span: str  # The ids of a span and its trace. It is empty for a log record.
    truncated: bool  # Whether the SDK dropped attributes.


# A group has the attributes of a resource and a scope, and their records that name a model.
Group = tuple[Mapping[str, Any], list[OtlpRecord]]


def read_protobuf(body: bytes, signal: OtlpSignal) -> list[Group]:
    from daews.ingest.protocols.otlp_protobuf import ProtobufExport

    groups = _Groups()
    read = _log_records if signal is LOGS else _spans
    export = ProtobufExport(body, signal.name, encoded_attributes=True)
    decoder = _AttributeDecoder(export.attribute)
    for resource, scopes in export.resources():
        shared = _attributes(resource.attributes)
        for scope, records in scopes:
            groups.add(shared, _attributes(scope.attributes), list(read(records, decoder)))
    return groups.found


class _Groups:
    """Collects groups. It keeps one scope without rows for each service, so that many cost no memory."""

    def __init__(self) -> None:
        self.found: list[Group] = []
        self._seen_without_rows: set[tuple[object, bool]] = set()

    def add(self, resource: Attributes, scope: Attributes, records: list[OtlpRecord]) -> None:
        if not records:
            service = scope.get(SERVICE, resource.get(SERVICE))
            names_a_model = MODEL_ATTRIBUTE in scope or MODEL_ATTRIBUTE in resource
            kind = (service if isinstance(service, str) else None, names_a_model)
            if kind in self._seen_without_rows:
                return
            self._seen_without_rows.add(kind)
        self.found.append((ChainMap(scope, resource) if scope else resource, records))


class _AttributeDecoder:
    """Decodes the attributes of one request's records, which mostly repeat but for their numbers.

    This is a fast path, which benchmarks/speed/fast_paths.py measures. Parsing each attribute gives the same.
    """

    def __init__(self, parse: Callable[[bytes], Any]) -> None:
        self._parse = parse
        self._keys_of_doubles: dict[bytes, str] = {}  # by the bytes before the number
        self._known: dict[bytes, tuple[str, object]] = {}

    def decode(self, encoded_attributes: list[bytes]) -> Attributes:
        attributes, key_of_double, known = {}, self._keys_of_doubles.get, self._known.get
        for encoded in encoded_attributes:
            if key := key_of_double(encoded[:-8]):
                (attributes[key],) = _read_double(encoded, -8)
            else:
                key, value = known(encoded) or self._learn(encoded)
                attributes[key] = value
        return attributes

    def _learn(self, encoded: bytes) -> tuple[str, object]:
        pair = self._parse(encoded)
        key, value = pair.key, _value(pair.value)
        if len(self._known) + len(self._keys_of_doubles) < _MAX_KNOWN_ATTRIBUTES:
            # Only in this spelling are the last eight bytes sure to be the number.
            if (
                type(value) is float
                and encoded == type(pair)(key=key, value={"double_value": value}).SerializeToString()
            ):
                self._keys_of_doubles[encoded[:-8]] = key
            elif type(value) in (str, int, bool):
                self._known[encoded] = key, value
        return key, value


def _log_records(records: Iterable[Any], decoder: _AttributeDecoder) -> Iterator[OtlpRecord]:
    for record in records:
        attributes = decoder.decode(record.attributes[:])
        if MODEL_ATTRIBUTE in attributes:
            time = record.time_unix_nano or record.observed_time_unix_nano
            yield OtlpRecord(attributes, time, "", record.dropped_attributes_count > 0)


def _spans(spans: Iterable[Any], decoder: _AttributeDecoder) -> Iterator[OtlpRecord]:
    for span in spans:
        attributes = decoder.decode(span.attributes[:])
        if MODEL_ATTRIBUTE in attributes:
            name = _span_identifier(span.trace_id.hex(), span.span_id.hex())
            yield OtlpRecord(attributes, span.start_time_unix_nano, name, span.dropped_attributes_count > 0)


def _span_identifier(trace_id: str, span_id: str) -> str:
    return f"{trace_id}-{span_id}".lower() if span_id.strip("0") else ""


def _attributes(pairs: Iterable[Any]) -> Attributes:
    return {pair.key: _value(pair.value) for pair in pairs}


def _number(value: Any) -> object:
    if value.double_value:
        return value.double_value
    return value.int_value if value.WhichOneof("value") in ("double_value", "int_value") else None


def _value(value: Any) -> object:
    kind = value.WhichOneof("value")
    if kind in ("double_value", "string_value", "int_value", "bool_value"):
        return getattr(value, kind)
    if kind == "array_value":  # An array is only read as an embedding.
        return [_number(item) for item in value.array_value.values]
    if kind == "kvlist_value":  # It is kept as bytes, since a message would keep its whole record alive.
        return UnreadMap(partial(_read_map, type(value.kvlist_value), value.kvlist_value.SerializeToString()))
    return None if kind is None else NESTED


def _read_map(message: Any, encoded: bytes) -> Attributes:
    return _attributes(message.FromString(encoded).values)


def read_json(body: bytes, signal: OtlpSignal) -> list[Group]:
    is_logs = signal is LOGS
    check_json(body)
    try:
        request = _JSON.decode(body or b"{}")
        others = request.resource_spans if is_logs else request.resource_logs
        if others or len(request.misnamed_logs) or len(request.misnamed_spans):
            raise ValueError(f"its key must be {'resourceLogs' if is_logs else 'resourceSpans'}")
        groups = _Groups()
        for resource in (request.resource_logs if is_logs else request.resource_spans) or ():
            shared = _json_attributes(resource.resource)
            for scope in (resource.scope_logs if is_logs else resource.scope_spans) or ():
                records = _json_records((scope.log_records if is_logs else scope.spans) or (), is_logs)
                groups.add(shared, _json_attributes(scope.scope), list(records))
        return groups.found
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise InputError(f"the body is not an OTLP export of {signal.name} in JSON: {error}") from None


def _json_records(entries: Iterable[otlp_json.JsonEntry], is_logs: bool) -> Iterator[OtlpRecord]:
    for entry in entries:
        attributes = _json_attributes(entry)
        if MODEL_ATTRIBUTE in attributes:
            if is_logs:
                time = int(entry.time_unix_nano or 0) or int(entry.observed_time_unix_nano or 0)
                span = ""
            else:
                time = int(entry.start_time_unix_nano or 0)
                span = _span_identifier(entry.trace_id or "", entry.span_id or "")
            yield OtlpRecord(attributes, time, span, int(entry.dropped_attributes_count or 0) > 0)


def _json_attributes(message: otlp_json.WithAttributes | None) -> Attributes:
    if message is None or message.attributes is None:
        return {}
    return otlp_json.contents(message.attributes)
