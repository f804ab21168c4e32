"""Finds the GenAI spans and events in an OTLP export, and matches them to models by `service.name`."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.columns import named_columns
from daews.ingest.protocols.genai import EVALUATION, GenAiAttributes, GenAiRecord, fill_record, is_relevant
from daews.ingest.protocols.otlp_wire import LOGS, MODEL_ATTRIBUTE, SERVICE, OtlpSignal

# It yields item resource with its scopes, and item scope with its records.
_Resources = Iterator[tuple[Any, Iterable[tuple[Any, Iterable[Any]]]]]


def read_genai_records(
    body: bytes, signal: OtlpSignal, is_json: bool, by_service: Mapping[str, Model]
) -> list[tuple[str, GenAiRecord]]:
    """Returns each GenAI record together with the name of its model."""
    found_records = []
    resources = _json_resources(body, signal) if is_json else _protobuf_resources(body, signal)
    for resource, scopes in resources:
        shared = _attributes(resource.attributes)
        if model := by_service.get(str(shared.get(SERVICE))):
            reader = _ResourceReader(model, shared, is_json)
            for _, records in scopes:
                found = reader.logs(records) if signal is LOGS else reader.spans(records)
                found_records += [(model.name, genai_record) for genai_record in found]
    return found_records


def _protobuf_resources(body: bytes, signal: OtlpSignal) -> _Resources:
    from daews.ingest.protocols.otlp_protobuf import ProtobufExport

    return ProtobufExport(body, signal.name).resources()


def _json_resources(body: bytes, signal: OtlpSignal) -> _Resources:
    from google.protobuf import json_format

    try:
        request = json_format.Parse(body, signal.request(), ignore_unknown_fields=True)
    except json_format.ParseError:  # Its message is not passed on, as it may quote a user's text.
        raise InputError(f"the body is not an OTLP export of {signal.name} in JSON") from None
    if signal is LOGS:
        for logs in request.resource_logs:
            yield logs.resource, ((scope.scope, scope.log_records) for scope in logs.scope_logs)
    else:
        for spans in request.resource_spans:
            yield spans.resource, ((scope.scope, scope.spans) for scope in spans.scope_spans)


class _ResourceReader:
    def __init__(self, model: Model, shared: GenAiAttributes, is_json: bool) -> None:
        self._names = named_columns(model).keys()
        self._is_json = is_json
        self._shared = {name: value for name, value in shared.items() if name in self._names}

    def logs(self, records: Iterable[Any]) -> Iterator[GenAiRecord]:
        for record in records:
            time = record.time_unix_nano or record.observed_time_unix_nano
            yield from self._read_record(record, record, time, time)

    def spans(self, spans: Iterable[Any]) -> Iterator[GenAiRecord]:
        for span in spans:
            yield from self._read_record(span, span, span.start_time_unix_nano, span.end_time_unix_nano)
            for event in span.events:
                if event.name == EVALUATION or event.name.startswith("gen_ai.client.inference"):
                    yield from self._read_record(span, event, event.time_unix_nano, event.time_unix_nano)

    def _read_record(self, id_source: Any, record: Any, start: int, end: int) -> Iterator[GenAiRecord]:
        attributes = _attributes(record.attributes)
        is_row = MODEL_ATTRIBUTE in attributes  # otlp.py reads those.
        if is_row or not is_relevant(attributes):
            return
        columns = self._shared | {name: value for name, value in attributes.items() if name in self._names}
        trace, span = self._id(id_source.trace_id), self._id(id_source.span_id)
        truncated = record.dropped_attributes_count > 0
        yield fill_record(
            GenAiRecord(trace, span, start // 1000, end // 1000, columns, truncated), attributes
        )

    def _id(self, value: bytes) -> str:
        """Returns an id in hex. OTLP's JSON has ids in hex, which protobuf's parser decoded as base64."""
        text = b64encode(value).decode().lower() if self._is_json else value.hex()
        return text[:32] if text.strip("0") else ""


def _attributes(pairs: Iterable[Any]) -> dict[str, Any]:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: Any) -> object:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_value(item) for item in value.array_value.values]
    if kind == "kvlist_value":
        return _attributes(value.kvlist_value.values)
    return None if kind in (None, "bytes_value") else getattr(value, kind)
