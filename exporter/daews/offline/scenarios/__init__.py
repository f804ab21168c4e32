"""Seeded streams with labelled events: generated whole, or made by injecting events into real rows."""
