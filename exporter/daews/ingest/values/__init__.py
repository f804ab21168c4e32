"""Converts raw columns to the values of a batch, with one module for each type of column."""
