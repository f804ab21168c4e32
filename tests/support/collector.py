"""An OTLP receiver on loopback, which keeps what it gets."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from support.sidecar import Series

_SIGNALS = {
    "logs": ("logs.v1.LogsService", ExportLogsServiceRequest),
    "metrics": ("metrics.v1.MetricsService", ExportMetricsServiceRequest),
    "traces": ("trace.v1.TraceService", ExportTraceServiceRequest),
}


def attributes(owner) -> dict:
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in owner.attributes}


class Collector:
    def __init__(self) -> None:
        self.requests: dict[str, list] = {signal: [] for signal in _SIGNALS}
        self.headers: dict[str, str] = {}
        self.endpoints: dict[str, str] = {}  # by protocol

    def take(self, signal: str, body: bytes, headers) -> bytes:
        self.requests[signal].append(_SIGNALS[signal][1].FromString(body))
        self.headers |= {name.lower(): value for name, value in headers}
        return b""

    def environment(self, protocol: str) -> dict[str, str]:
        return {
            "OTEL_EXPORTER_OTLP_ENDPOINT": self.endpoints[protocol],
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
            "OTEL_BSP_SCHEDULE_DELAY": "100",
            "OTEL_BLRP_SCHEDULE_DELAY": "100",
            "OTEL_METRIC_EXPORT_INTERVAL": "500",
        }

    def spans(self) -> list:
        resources = [each for request in self.requests["traces"] for each in request.resource_spans]
        return [span for each in resources for scope in each.scope_spans for span in scope.spans]

    def events(self) -> list:
        resources = [each for request in self.requests["logs"] for each in request.resource_logs]
        return [event for each in resources for scope in each.scope_logs for event in scope.log_records]

    def series(self, instance: str) -> Series:
        """The last export of this `service.instance.id`."""
        resources = [each for request in self.requests["metrics"] for each in request.resource_metrics]
        own = [each for each in resources if attributes(each.resource)["service.instance.id"] == instance]
        return {
            (metric.name, frozenset(attributes(point).items())): point.as_double
            for each in own[-1:]
            for scope in each.scope_metrics
            for metric in scope.metrics
            for point in metric.gauge.data_points
        }


@contextmanager
def run_collector() -> Iterator[Collector]:
    collector = Collector()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            collector.take(self.path.removeprefix("/v1/"), body, self.headers.items())
            self.send_response_only(200)
            self.end_headers()

    def export(signal: str, body: bytes, context) -> bytes:
        return collector.take(signal, body, context.invocation_metadata())

    services = [
        grpc.method_handlers_generic_handler(
            f"opentelemetry.proto.collector.{service}",
            {"Export": grpc.unary_unary_rpc_method_handler(partial(export, signal))},
        )
        for signal, (service, _) in _SIGNALS.items()
    ]
    rpc = grpc.server(ThreadPoolExecutor(2), services)
    collector.endpoints["grpc"] = f"http://127.0.0.1:{rpc.add_insecure_port('127.0.0.1:0')}"
    rpc.start()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        collector.endpoints["http/protobuf"] = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield collector
        finally:
            server.shutdown()
            rpc.stop(None).wait()
