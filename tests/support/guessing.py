"""Tables for the tests of what `daews init` guesses, and the guess itself."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from daews.config.schema import Model
from daews.config_inference.guess import guess_model
from daews.ingest.formats.dispatch import parse_file
from daews.ingest.input_table import InputTable

ROWS = 1200


def stamps(rows=ROWS, every=timedelta(minutes=2), start="2026-03-02"):
    first = datetime.fromisoformat(start)
    return pl.datetime_range(first, first + (rows - 1) * every, every, eager=True)


def noise(rows=ROWS, seed=0):
    return np.random.default_rng(seed).normal(size=rows).round(3)


def table(**columns):
    """Steady rows with a timestamp and one feature, and these columns."""
    return pl.DataFrame({"timestamp": stamps(), "x": noise(), **columns})


def guess(frame, as_csv=False, **settings):
    """Returns the model and the notes, as one text."""
    parsed = parse_file(frame.write_csv().encode(), "csv") if as_csv else InputTable(frame)
    keys, notes = guess_model(parsed, settings)
    return Model.model_validate({"name": "m", **keys}), " ".join(notes)


def types(model):
    return {name: feature.type for name, feature in model.features.items()}
