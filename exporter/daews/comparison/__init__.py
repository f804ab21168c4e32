"""Compares two sets of rows once, for `daews.compare`.

The rows go through a monitor's validation, bins, summaries and distances, as two batches. A monitor learns
its thresholds from the variation between many windows. Two frames have none, so a two-sample test decides.
"""
