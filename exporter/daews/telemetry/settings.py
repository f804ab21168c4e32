"""Which signals the standard variables ask for."""

from collections.abc import Mapping

from daews.errors import InputError

_PROTOCOLS = {"http/protobuf": "http", "grpc": "grpc"}


def wanted_signals(environment: Mapping[str, str]) -> dict[str, str]:
    """`traces`, `metrics` and `logs`, as far as they have an endpoint, each with `http` or `grpc`."""

    def value(name: str) -> str:
        return environment.get(name, "").strip().lower()

    def variable(signal: str, setting: str) -> str:
        own = f"OTEL_EXPORTER_OTLP_{signal}_{setting}"
        return own if value(own) else f"OTEL_EXPORTER_OTLP_{setting}"

    wanted = {}
    for signal in () if value("OTEL_SDK_DISABLED") == "true" else ("TRACES", "METRICS", "LOGS"):
        exporters = (value(f"OTEL_{signal}_EXPORTER") or "otlp").split(",")
        if not value(variable(signal, "ENDPOINT")) or "otlp" not in map(str.strip, exporters):
            continue
        protocol = value(source := variable(signal, "PROTOCOL")) or "http/protobuf"
        if protocol not in _PROTOCOLS:
            raise InputError(f"{source} is {protocol!r}; set it to {' or '.join(_PROTOCOLS)}")
        wanted[signal.lower()] = _PROTOCOLS[protocol]
    return wanted
