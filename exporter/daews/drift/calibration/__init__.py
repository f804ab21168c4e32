"""Turns raw statistics into scores, by what the reference's own windows show.

A statistic is standardised (scale.py, standardiser.py) and becomes evidence by its null distribution
(tail.py). Fused evidence becomes a score (budget.py) by a simulation (block_bootstrap.py, thresholds.py).
"""
