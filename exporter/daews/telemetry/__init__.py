"""OpenTelemetry out. `sdk` and `gauges` load the SDK; the rest use the API, which is idle without it."""
