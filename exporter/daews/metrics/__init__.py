"""The catalog of metrics, their samples, and the text that Prometheus scrapes."""
