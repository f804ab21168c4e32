"""OTLP's two encodings, of logs and of traces, become the same plain records."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module
from typing import Any, NamedTuple

import msgspec

from daews.errors import InputError
from daews.ingest.limits import check_json
from daews.ingest.parsed import NESTED
from daews.ingest.protocols import otlp_json

MODEL_ATTRIBUTE, SERVICE = "daews.model", "service.name"

Attributes = dict[str, Any]


class OtlpSignal(NamedTuple):
    """What differs between logs and traces."""

    name: str
    stem: str  # of the names in its protocol
    rejected: str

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
        """Only those who send OTLP pay for loading protobuf."""
        module = import_module(f"{self.service.rpartition('.')[0]}.{self.stem.lower()}_service_pb2")
        return getattr(module, f"Export{self.stem}Service{kind}")


LOGS, TRACES = SIGNALS = (
    OtlpSignal("logs", "Logs", "rejected_log_records"),
    OtlpSignal("traces", "Trace", "rejected_spans"),
)
_JSON = msgspec.json.Decoder(otlp_json.JsonRequest)

# Attributes; time in nanoseconds, or 0; a span's ids, or ""; whether the SDK dropped attributes.
OtlpRecord = tuple[Attributes, int, str, bool]
# The attributes of a resource and a scope, and the records under them that name a model.
Group = tuple[Mapping[str, Any], list[OtlpRecord]]


def read_protobuf(body: bytes, signal: OtlpSignal) -> list[Group]:
    from daews.ingest.protocols.otlp_protobuf import ProtobufExport

    groups, read = _Groups(), _log_records if signal is LOGS else _spans
    for resource, scopes in ProtobufExport(body, signal.name).resources():
        shared = _attributes(resource.attributes)
        for scope, records in scopes:
            groups.add(shared, _attributes(scope.attributes), list(read(records)))
    return groups.found


class _Groups:
    """Of scopes without rows, only one is kept for each service, so that very many cost no memory."""

    def __init__(self) -> None:
        self.found: list[Group] = []
        self._rowless: set[tuple[object, bool]] = set()

    def add(self, resource: Attributes, scope: Attributes, records: list[OtlpRecord]) -> None:
        if not records:
            service = scope.get(SERVICE, resource.get(SERVICE))
            kind = (
                isinstance(service, str) and service,
                MODEL_ATTRIBUTE in scope or MODEL_ATTRIBUTE in resource,
            )
            if kind in self._rowless:
                return
            self._rowless.add(kind)
        self.found.append((ChainMap(scope, resource) if scope else resource, records))


def _log_records(records: Iterable[Any]) -> Iterator[OtlpRecord]:
    for record in records:
        if MODEL_ATTRIBUTE in (attributes := _attributes(record.attributes)):
            time = record.time_unix_nano or record.observed_time_unix_nano
            yield attributes, time, "", record.dropped_attributes_count > 0


def _spans(spans: Iterable[Any]) -> Iterator[OtlpRecord]:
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
