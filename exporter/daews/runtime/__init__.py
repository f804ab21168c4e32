"""The sidecar's background work: writing the journal, processing windows and caching metrics."""
