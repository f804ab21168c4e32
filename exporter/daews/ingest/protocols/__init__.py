"""The payloads of OTLP, GenAI traces and KServe's logger become tables."""
