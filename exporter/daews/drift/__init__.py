"""Compares each window with the references, and scores its drift within the false-alert budget.

fit.py learns a baseline from the reference, and stage.py scores live windows against it. Start there.
docs/concepts.md gives the statistics in prose. Array shapes are written as [window, cohort, signal, bin], and
cohort 0 is `all`.
"""
