"""Writes the dashboards' JSON with the Grafana Foundation SDK: `python -m dashboards.builder`."""

import warnings

# The SDK points to its v2 format, but every Grafana reads the classic one.
warnings.filterwarnings("ignore", category=DeprecationWarning, message=".*dashboard.*")
