"""Sets up the OpenTelemetry SDK, whose exporters read the standard variables themselves."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from importlib.metadata import version
from typing import Any

from opentelemetry import logs, trace
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from daews.errors import InputError
from daews.metrics.samples import Sample
from daews.telemetry.gauges import ObservableGauges

_EXPORTERS = {
    "traces": ("trace_exporter", "OTLPSpanExporter"),
    "metrics": ("metric_exporter", "OTLPMetricExporter"),
    "logs": ("log_exporter", "OTLPLogExporter"),
}
_POINTS_PER_REQUEST = 2000  # a collector takes 4 MiB at a time over gRPC
_FLUSH_SECONDS = 1.0
_QUIET_SECONDS = 300

log = logging.getLogger(__name__)


class _RateLimitedWarnings(logging.Handler):
    """Passes on each of the SDK's warnings once in a while, since it logs one for every failed attempt."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._quiet_until: dict[tuple[str, int], float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        now, source = time.monotonic(), (record.name, record.lineno)
        if now >= self._quiet_until.get(source, now):
            self._quiet_until[source] = now + _QUIET_SECONDS
            if record.name == "opentelemetry.util.re":  # it would quote the header, which is a secret
                log.warning("an entry of OTEL_EXPORTER_OTLP_HEADERS is not name=value, and is left out")
            else:
                log.warning("OpenTelemetry: %s", record.getMessage())


class _WithoutErrorText(BatchSpanProcessor):
    """An exception's message may quote a row, so a failed span keeps only the exception's type."""

    def on_end(self, span: ReadableSpan) -> None:
        if span.status.status_code is trace.StatusCode.ERROR:
            attributes = dict(span.attributes or {})
            for event in span.events:
                if event.name == "exception" and event.attributes:
                    attributes["error.type"] = event.attributes["exception.type"]
            span = ReadableSpan(
                name=span.name,
                context=span.context,
                parent=span.parent,
                resource=span.resource,
                attributes=attributes,
                events=[event for event in span.events if event.name != "exception"],
                kind=span.kind,
                status=trace.Status(trace.StatusCode.ERROR),
                start_time=span.start_time,
                end_time=span.end_time,
                instrumentation_scope=span.instrumentation_scope,
            )
        super().on_end(span)


class TelemetryExporter:
    """Owns the SDK's providers, from start-up until the last flush."""

    def __init__(self, signals: Mapping[str, str]) -> None:
        """Starts traces and events. `signals` comes from `wanted_signals`."""
        sdk_logger = logging.getLogger("opentelemetry")
        sdk_logger.addHandler(_RateLimitedWarnings())
        sdk_logger.propagate = False
        defaults = {
            "service.name": "daews",
            "service.version": version("daews"),
            "service.instance.id": str(uuid.uuid4()),
        }
        self._resource = Resource.create(defaults).merge(OTELResourceDetector().detect())
        self._signals = signals
        self._shutdowns: list[Callable[[], object]] = []
        try:
            self._start()
        except (ValueError, OSError) as error:
            raise InputError(f"an OTEL_* variable is unusable: {error}") from None
        log.info("exporting %s over OTLP", ", ".join(signals))

    def start_gauges(self, read: Callable[[], Iterable[Sample]]) -> None:
        """Exports the samples that `read` returns, at the SDK's interval."""
        if "metrics" not in self._signals:
            return
        try:
            exporter = self._exporter("metrics", max_export_batch_size=_POINTS_PER_REQUEST)
            reader = PeriodicExportingMetricReader(exporter, metric_producers=[ObservableGauges(read)])
        except (ValueError, OSError) as error:
            raise InputError(f"an OTEL_* variable is unusable: {error}") from None
        self._shutdowns.append(MeterProvider([reader], self._resource, shutdown_on_exit=False).shutdown)

    def stop(self) -> None:
        """Flushes for a moment only, since the SDK would wait out every retry to a dead collector."""
        deadline = time.monotonic() + _FLUSH_SECONDS
        threads = [threading.Thread(target=stop, daemon=True) for stop in self._shutdowns]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(deadline - time.monotonic())

    def _start(self) -> None:
        if "traces" in self._signals:
            tracers = TracerProvider(resource=self._resource, shutdown_on_exit=False)
            tracers.add_span_processor(_WithoutErrorText(self._exporter("traces")))
            trace.set_tracer_provider(tracers)
            self._shutdowns.append(tracers.shutdown)
        if "logs" in self._signals:
            loggers = LoggerProvider(self._resource, shutdown_on_exit=False)
            loggers.add_log_record_processor(BatchLogRecordProcessor(self._exporter("logs")))
            logs.set_logger_provider(loggers)
            self._shutdowns.append(loggers.shutdown)

    def _exporter(self, signal: str, **options: int) -> Any:
        module, name = _EXPORTERS[signal]
        package = f"opentelemetry.exporter.otlp.proto.{self._signals[signal]}"
        return getattr(import_module(f"{package}.{module}"), name)(**options)
