"""`daews demo`: a simulated fleet, through the real sidecar, Prometheus and Alertmanager."""
