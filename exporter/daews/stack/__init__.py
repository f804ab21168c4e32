"""The shipped rules and routes, and a Prometheus and an Alertmanager that run them on loopback."""
