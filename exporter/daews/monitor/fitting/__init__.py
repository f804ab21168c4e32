"""Learns a baseline from a reference."""
