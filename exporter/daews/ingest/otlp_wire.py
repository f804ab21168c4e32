"""OTLP's two encodings, of logs and of traces, become the same plain records."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2
from pydantic_core import from_json

from daews.errors import InputError
from daews.ingest.parsed import NESTED

MODEL_ATTRIBUTE = "daews.model"

Attributes = dict[str, Any]


class Signal(NamedTuple):
    """What differs between logs and traces. Fields have their names in JSON."""

    name: str
    request: Any
    response: Any
    service: str
    nesting: tuple[str, str, str]
    time: str
    rejected: str


LOGS = Signal(
    "logs",
    logs_service_pb2.ExportLogsServiceRequest,
    logs_service_pb2.ExportLogsServiceResponse,
    "opentelemetry.proto.collector.logs.v1.LogsService",
    ("resourceLogs", "scopeLogs", "logRecords"),
    "timeUnixNano",
    "rejected_log_records",
)
TRACES = Signal(
    "traces",
    trace_service_pb2.ExportTraceServiceRequest,
    trace_service_pb2.ExportTraceServiceResponse,
    "opentelemetry.proto.collector.trace.v1.TraceService",
    ("resourceSpans", "scopeSpans", "spans"),
    "startTimeUnixNano",
    "rejected_spans",
)
SIGNALS = (LOGS, TRACES)
# Unknown keys must be ignored, but these show that rows would be lost without a word.
_TOP_KEYS = {"resourceLogs", "resourceSpans", "resource_logs", "resource_spans"}

# Attributes; time in nanoseconds, or 0; a span's ids, or ""; whether the SDK dropped attributes.
Record = tuple[Attributes, int, str, bool]
# The attributes of a resource and a scope, and the records under them that name a model.
Group = tuple[Attributes, list[Record]]


def read_protobuf(body: bytes, signal: Signal) -> list[Group]:
    try:
        request = signal.request.FromString(body)
    except DecodeError:
        raise InputError(f"the body is not an OTLP export of {signal.name} in protobuf") from None
    is_logs = signal is LOGS
    groups = []
    for resource in request.resource_logs if is_logs else request.resource_spans:
        shared = _attributes(resource.resource.attributes)
        for scope in resource.scope_logs if is_logs else resource.scope_spans:
            records = _log_records(scope.log_records) if is_logs else _spans(scope.spans)
            groups.append((shared | _attributes(scope.scope.attributes), list(records)))
    return groups


def _log_records(records: Iterable[Any]) -> Iterator[Record]:
    for record in records:
        if MODEL_ATTRIBUTE in (attributes := _attributes(record.attributes)):
            time = record.time_unix_nano or record.observed_time_unix_nano
            yield attributes, time, "", record.dropped_attributes_count > 0


def _spans(spans: Iterable[Any]) -> Iterator[Record]:
    for span in spans:
        if MODEL_ATTRIBUTE in (attributes := _attributes(span.attributes)):
            name = _span_name(span.trace_id.hex(), span.span_id.hex())
            yield attributes, span.start_time_unix_nano, name, span.dropped_attributes_count > 0


def _span_name(trace_id: str, span_id: str) -> str:
    return f"{trace_id}-{span_id}".lower() if span_id.strip("0") else ""


def _attributes(pairs: Iterable[Any]) -> Attributes:
    # Reading the likely fields outright is quicker than asking which one is set.
    return {
        pair.key: (value := pair.value).double_value or value.string_value or _rare(value) for pair in pairs
    }


def _rare(value: Any) -> object:
    kind = value.WhichOneof("value")
    if kind in ("int_value", "bool_value", "double_value", "string_value"):
        return getattr(value, kind)
    return kind and NESTED


def read_json(body: bytes, signal: Signal) -> list[Group]:
    """Protobuf's own JSON parser would read the ids as base64, and is far slower."""
    try:
        document = from_json(body) if body else {}
    except ValueError as error:
        raise InputError(f"not valid JSON: {error}") from None
    resources, scopes, records = signal.nesting
    try:
        if document.keys() & (_TOP_KEYS - {resources}):
            raise InputError(f"an OTLP export of {signal.name} in JSON has the key {resources!r}")
        return [
            (
                _json_attributes(resource.get("resource")) | _json_attributes(scope.get("scope")),
                list(_json_records(scope.get(records) or (), signal)),
            )
            for resource in document.get(resources) or ()
            for scope in resource.get(scopes) or ()
        ]
    except (AttributeError, TypeError, ValueError, KeyError, OverflowError):
        raise InputError(
            f"the JSON is not an OTLP export of {signal.name}; an attribute, for one, is written "
            '{"key": "x", "value": {"doubleValue": 1.5}}'
        ) from None


def _json_records(records: Iterable[Any], signal: Signal) -> Iterator[Record]:
    for record in records:
        if MODEL_ATTRIBUTE in (attributes := _json_attributes(record)):
            time = int(record.get(signal.time) or 0) or int(record.get("observedTimeUnixNano") or 0)
            ids = (record.get("traceId") or "", record.get("spanId") or "") if signal is TRACES else ("", "")
            yield attributes, time, _span_name(*ids), int(record.get("droppedAttributesCount") or 0) > 0


def _json_attributes(owner: Any) -> Attributes:
    pairs = (owner or {}).get("attributes") or ()
    return {pair.get("key", ""): _json_value(pair.get("value") or {}) for pair in pairs}


def _json_value(value: dict[str, Any]) -> object:
    for kind, content in value.items():
        if kind in ("doubleValue", "stringValue", "boolValue"):
            return content  # a number in quotes, such as "NaN", is read with its column
        if kind == "intValue":
            return int(content) if isinstance(content, str) and content.lstrip("-").isdecimal() else content
        if kind in ("arrayValue", "kvlistValue", "bytesValue"):
            return NESTED
    return None
