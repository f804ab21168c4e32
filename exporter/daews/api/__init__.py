"""The Python API, whose names `daews` itself offers: `compare`, `replay` and their reports."""
