"""File and body formats: bytes become a table. dispatch.py chooses the reader."""
