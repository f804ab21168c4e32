"""The way out of the journal: closes windows, runs them through the monitors, and commits."""
