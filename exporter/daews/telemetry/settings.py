"""Reads from the standard OTEL_* variables which signals are to be exported."""

from collections.abc import Mapping

from daews.errors import InputError

_PROTOCOLS = {"http/protobuf": "http", "grpc": "grpc"}


def wanted_signals(environment: Mapping[str, str]) -> dict[str, str]:
    """Maps each of `traces`, `metrics` and `logs` that has an endpoint to `http` or `grpc`."""

    def value(name: str) -> str:
        return environment.get(name, "").strip().lower()

    def variable(signal: str, setting: str) -> str:
        specific = f"OTEL_EXPORTER_OTLP_{signal}_{setting}"
        return specific if value(specific) else f"OTEL_EXPORTER_OTLP_{setting}"

    if value("OTEL_SDK_DISABLED") == "true":
        return {}
    wanted = {}
    for signal in ("TRACES", "METRICS", "LOGS"):
        exporters = (value(f"OTEL_{signal}_EXPORTER") or "otlp").split(",")
        if not value(variable(signal, "ENDPOINT")) or "otlp" not in map(str.strip, exporters):
            continue
        source = variable(signal, "PROTOCOL")
        protocol = value(source) or "http/protobuf"
        if protocol not in _PROTOCOLS:
            raise InputError(f"{source} is {protocol!r}; set it to {' or '.join(_PROTOCOLS)}")
        wanted[signal.lower()] = _PROTOCOLS[protocol]
    return wanted
