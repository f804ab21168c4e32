"""Exports the sidecar's own traces, metrics and events with OpenTelemetry.

Only `sdk` and `gauges` load the SDK. The other modules use the API, which does nothing without it.
"""
