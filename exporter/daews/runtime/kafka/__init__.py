"""Reads Kafka topics into the journals, and tells the window processors how far that has come."""
