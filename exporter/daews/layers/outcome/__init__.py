"""The outcome layer: labels, performance, and what can be said of it before the labels come."""
