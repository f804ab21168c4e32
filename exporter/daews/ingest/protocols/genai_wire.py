"""The spans and events of an OTLP export that belong to a model with grounding, by `service.name`."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.columns import named_columns
from daews.ingest.protocols.genai import EVALUATION, GenAiAttributes, Piece, is_relevant, read_piece
from daews.ingest.protocols.otlp_wire import LOGS, MODEL_ATTRIBUTE, SERVICE, OtlpSignal

# Each resource with its scopes, and each of those with its records.
_Resources = Iterator[tuple[Any, Iterable[tuple[Any, Iterable[Any]]]]]


def read_pieces(
    body: bytes, signal: OtlpSignal, is_json: bool, by_service: Mapping[str, Model]
) -> list[tuple[str, Piece]]:
    """Each piece with the name of its model."""
    pieces = []
    for resource, scopes in _json_resources(body, signal) if is_json else _protobuf_resources(body, signal):
        shared = _attributes(resource.attributes)
        if model := by_service.get(str(shared.get(SERVICE))):
            reader = _Reader(model, shared, is_json)
            for _, records in scopes:
                found = reader.logs(records) if signal is LOGS else reader.spans(records)
                pieces += [(model.name, piece) for piece in found]
    return pieces


def _protobuf_resources(body: bytes, signal: OtlpSignal) -> _Resources:
    from daews.ingest.protocols.otlp_protobuf import ProtobufExport

    return ProtobufExport(body, signal.name).resources()


def _json_resources(body: bytes, signal: OtlpSignal) -> _Resources:
    from google.protobuf import json_format

    try:
        request = json_format.Parse(body, signal.request(), ignore_unknown_fields=True)
    except json_format.ParseError:  # its message may quote a user's text
        raise InputError(f"the body is not an OTLP export of {signal.name} in JSON") from None
    if signal is LOGS:
        for each in request.resource_logs:
            yield each.resource, ((scope.scope, scope.log_records) for scope in each.scope_logs)
    else:
        for each in request.resource_spans:
            yield each.resource, ((scope.scope, scope.spans) for scope in each.scope_spans)


class _Reader:
    def __init__(self, model: Model, shared: GenAiAttributes, is_json: bool) -> None:
        self._names, self._is_json = named_columns(model).keys(), is_json
        self._shared = {name: value for name, value in shared.items() if name in self._names}

    def logs(self, records: Iterable[Any]) -> Iterator[Piece]:
        for record in records:
            time = record.time_unix_nano or record.observed_time_unix_nano
            yield from self._piece(record, record, time, time)

    def spans(self, spans: Iterable[Any]) -> Iterator[Piece]:
        for span in spans:
            yield from self._piece(span, span, span.start_time_unix_nano, span.end_time_unix_nano)
            for event in span.events:
                if event.name == EVALUATION or event.name.startswith("gen_ai.client.inference"):
                    yield from self._piece(span, event, event.time_unix_nano, event.time_unix_nano)

    def _piece(self, owner: Any, record: Any, start: int, end: int) -> Iterator[Piece]:
        attributes = _attributes(record.attributes)
        if MODEL_ATTRIBUTE in attributes or not is_relevant(attributes):  # the first is a row by itself
            return
        columns = self._shared | {name: value for name, value in attributes.items() if name in self._names}
        trace, span = self._id(owner.trace_id), self._id(owner.span_id)
        piece = Piece(trace, span, start // 1000, end // 1000, columns, record.dropped_attributes_count > 0)
        yield read_piece(piece, attributes)

    def _id(self, value: bytes) -> str:
        """OTLP's JSON has ids in hex, which protobuf's parser took for base64."""
        text = b64encode(value).decode().lower() if self._is_json else value.hex()
        return text[:32] if text.strip("0") else ""


def _attributes(pairs: Iterable[Any]) -> dict[str, Any]:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: Any) -> object:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_value(each) for each in value.array_value.values]
    if kind == "kvlist_value":
        return _attributes(value.kvlist_value.values)
    return None if kind in (None, "bytes_value") else getattr(value, kind)
