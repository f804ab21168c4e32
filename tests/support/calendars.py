"""Simulated traffic over months and years, from 1 January 2024."""

from datetime import date

import numpy as np
import polars as pl

from daews.config.schema import Model
from support.sensors import ar1

FIRST = (date(2024, 1, 1) - date(1970, 1, 1)).days
DAY = pl.col("day")


def dates(count):
    return FIRST + np.arange(count)


def traffic(means, rows=30, seed=0):
    """Has so many rows a day, of a column `x` with each day's mean and a deviation of 1."""
    rng = np.random.default_rng(seed)
    day = np.repeat(np.arange(len(means)), rng.poisson(rows, len(means)))
    seconds = (FIRST + day) * 86_400 + rng.integers(86_400, size=len(day))
    return pl.DataFrame({"day": day, "t": seconds, "x": rng.normal(means[day])}).sort("t")


def model(window="1d", **settings):
    return Model(name="m", timestamp="t", window=window, features={"x": "numeric"}, **settings)


def seasons(count):
    return 2 * np.sin(2 * np.pi * np.arange(count) / 365.25) + 0.5 * ar1(0.6, np.random.default_rng(0), count)
