"""Reads rows where they lie, a chunk at a time. reading.py chooses the reader for a source."""
