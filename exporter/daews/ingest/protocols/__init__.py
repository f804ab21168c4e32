"""The readers of OTLP exports, of GenAI traces, and of the events of KServe's logger."""
