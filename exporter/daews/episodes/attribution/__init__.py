"""Decides which cells are one change or one fault, and names the cohorts and features responsible."""
