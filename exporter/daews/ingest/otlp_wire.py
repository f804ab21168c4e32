"""OTLP's two encodings, of logs and of traces, become the same plain records."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2

from daews.errors import InputError
from daews.ingest import otlp_json
from daews.ingest.limits import MAX_NODES, check_json, check_marks
from daews.ingest.parsed import NESTED

MODEL_ATTRIBUTE = "daews.model"

Attributes = dict[str, Any]


class Signal(NamedTuple):
    """What differs between logs and traces."""

    name: str
    request: Any
    response: Any
    service: str
    rejected: str


LOGS = Signal(
    "logs",
    logs_service_pb2.ExportLogsServiceRequest,
    logs_service_pb2.ExportLogsServiceResponse,
    "opentelemetry.proto.collector.logs.v1.LogsService",
    "rejected_log_records",
)
TRACES = Signal(
    "traces",
    trace_service_pb2.ExportTraceServiceRequest,
    trace_service_pb2.ExportTraceServiceResponse,
    "opentelemetry.proto.collector.trace.v1.TraceService",
    "rejected_spans",
)
SIGNALS = (LOGS, TRACES)
_SECOND_FIELD = b"\x12"  # in protobuf, it begins every scope, record and value of an attribute
_JSON = msgspec.json.Decoder(otlp_json.Request)

# Attributes; time in nanoseconds, or 0; a span's ids, or ""; whether the SDK dropped attributes.
Record = tuple[Attributes, int, str, bool]
# The attributes of a resource and a scope, and the records under them that name a model.
Group = tuple[Attributes, list[Record]]


def read_protobuf(body: bytes, signal: Signal) -> list[Group]:
    check_marks(body, _SECOND_FIELD, MAX_NODES, "records and attributes")
    try:
        request = signal.request.FromString(body)
    except DecodeError:
        raise InputError(
            f"the body is not an OTLP export of {signal.name} in protobuf, nested at most 100 deep"
        ) from None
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
    if kind == "array_value":  # only read as an embedding
        numbers = ("double_value", "int_value")
        return [
            each.double_value or (each.int_value if each.WhichOneof("value") in numbers else None)
            for each in value.array_value.values
        ]
    return kind and NESTED


def read_json(body: bytes, signal: Signal) -> list[Group]:
    is_logs = signal is LOGS
    check_json(body)
    try:
        request = _JSON.decode(body or b"{}")
        others = request.resource_spans if is_logs else request.resource_logs
        if others or len(request.misnamed_logs) or len(request.misnamed_spans):
            raise ValueError(f"its key must be {'resourceLogs' if is_logs else 'resourceSpans'}")
        return [
            (
                _json_attributes(resource.resource) | _json_attributes(scope.scope),
                list(_json_records((scope.log_records if is_logs else scope.spans) or (), is_logs)),
            )
            for resource in (request.resource_logs if is_logs else request.resource_spans) or ()
            for scope in (resource.scope_logs if is_logs else resource.scope_spans) or ()
        ]
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise InputError(f"the body is not an OTLP export of {signal.name} in JSON: {error}") from None


def _json_records(entries: Iterable[otlp_json.Entry], is_logs: bool) -> Iterator[Record]:
    for entry in entries:
        if MODEL_ATTRIBUTE in (attributes := _json_attributes(entry)):
            if is_logs:
                time, span = int(entry.time_unix_nano or 0) or int(entry.observed_time_unix_nano or 0), ""
            else:
                time = int(entry.start_time_unix_nano or 0)
                span = _span_name(entry.trace_id or "", entry.span_id or "")
            yield attributes, time, span, int(entry.dropped_attributes_count or 0) > 0


def _json_attributes(owner: otlp_json.Owner | None) -> Attributes:
    return {
        pair.key: (value := pair.value) and (value.double_value or value.string_value or value.content())
        for pair in (owner and owner.attributes) or ()
    }
