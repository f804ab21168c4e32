"""`daews demo` sends a simulated fleet's rows through a real sidecar, Prometheus and Alertmanager."""
