"""The same rows as OTLP and as KServe's events."""

import json
import re
from collections.abc import Mapping, Sequence

import httpx
from opentelemetry.exporter.otlp.proto.common.log_encoder import encode_logs
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from support.sidecar import Sidecar

PROTOBUF = {"Content-Type": "application/x-protobuf"}


def grpc_address(sidecar: Sidecar) -> str:
    return "127.0.0.1:" + re.search(r"OTLP/gRPC at \S+:(\d+)", sidecar.log)[1]


def _tagged(row: Mapping, model: str | None) -> dict:
    return {"daews.model": model, **row} if model else dict(row)


def sdk_logs(rows: Sequence[Mapping], model: str | None, resource: Mapping | None = None, time=None):
    """What the SDK hands to a log exporter. `time` names a column of seconds that dates the records."""
    provider, kept = (
        LoggerProvider(Resource(resource or {}), shutdown_on_exit=False),
        InMemoryLogRecordExporter(),
    )
    provider.add_log_record_processor(SimpleLogRecordProcessor(kept))
    logger = provider.get_logger("model")
    for row in rows:
        attributes = _tagged(row, model)
        logger.emit(timestamp=attributes.pop(time) * 10**9 if time else None, attributes=attributes)
    return kept.get_finished_logs()


def sdk_spans(rows: Sequence[Mapping], model: str | None, time=None):
    provider, kept = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(kept))
    tracer = provider.get_tracer("model")
    for row in rows:
        attributes = _tagged(row, model)
        start = attributes.pop(time) * 10**9 if time else None
        tracer.start_span("predict", attributes=attributes, start_time=start).end()
    return kept.get_finished_spans()


def logs_protobuf(*arguments, **options) -> bytes:
    return encode_logs(sdk_logs(*arguments, **options)).SerializeToString()


def spans_protobuf(*arguments, **options) -> bytes:
    return encode_spans(sdk_spans(*arguments, **options)).SerializeToString()


def _any_value(value: object) -> dict:
    kinds = {bool: "boolValue", int: "intValue", float: "doubleValue", str: "stringValue"}
    return {} if value is None else {kinds[type(value)]: str(value) if type(value) is int else value}


def otlp_json(rows: Sequence[Mapping], model: str, signal: str = "logs", **fields: object) -> dict:
    """As the specification spells it: ids in hex, and 64-bit integers in quotes."""
    records = [
        {"attributes": [{"key": k, "value": _any_value(v)} for k, v in _tagged(row, model).items()], **fields}
        for row in rows
    ]
    if signal == "logs":
        return {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}
    spans = [{"traceId": "aB" * 16, "spanId": f"{n:016x}", **each} for n, each in enumerate(records, 1)]
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def tensor(name: str, data: list, shape: Sequence[int] | None = None) -> dict:
    datatype = "BYTES" if isinstance(data[0], str) else "FP64"
    return {"name": name, "shape": list(shape or [len(data)]), "datatype": datatype, "data": data}


def event_headers(model: str, side: str, name: str, metadata: Mapping | None = None, **more: str) -> dict:
    return {
        "Content-Type": "application/json",
        "Ce-Specversion": "1.0",
        "Ce-Type": f"org.kubeflow.serving.inference.{side}",
        "Ce-Id": name,
        "Ce-Source": f"{model}-predictor-0",
        "Ce-Inferenceservicename": model,
        "Ce-Namespace": "ml",
        "Ce-Component": "predictor",
        "Ce-Metadata": json.dumps({header: [value] for header, value in (metadata or {}).items()}),
    } | {f"Ce-{header.title()}": value for header, value in more.items()}


def send_event(sidecar: Sidecar, model: str, side: str, name: str, body, **headers) -> httpx.Response:
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    answer = sidecar.http.post(
        "/kserve", content=content, headers=event_headers(model, side, name, **headers)
    )
    assert answer.status_code == 202, answer.text
    return answer
