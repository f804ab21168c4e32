"""Measures the forecast of harm on streams that its training never saw. docs/validation.md sums it up."""
