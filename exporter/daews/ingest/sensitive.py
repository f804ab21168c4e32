"""Sensitive columns lose their values as rows are read, before anything is written."""

import os
from hashlib import blake2b, sha256

import numpy as np
import polars as pl

from daews.config.schema import Model
from daews.ingest.batch import DEVICE, ID, value_column

_DIGITS = 2


def pseudonyms(values: pl.Series) -> pl.Series:
    """Without a key, whoever reads the store can test a guess."""
    secret = sha256(os.environ.get("DAEWS_SENSITIVE_KEY", "").encode()).digest()
    distinct = values.drop_nulls().unique()
    names = [blake2b(each.encode(), digest_size=10, key=secret).hexdigest() for each in distinct]
    return values.replace(distinct, pl.Series(names, dtype=pl.String))


def key_mark(model: Model) -> str:
    """Changes with the key, under which old pseudonyms mean nothing."""
    return str(pseudonyms(pl.Series([model.name]))[0]) if model.hidden else ""


def veiled(batch: pl.DataFrame, model: Model) -> pl.DataFrame:
    if not model.hidden:
        return batch
    changed = [
        pseudonyms(batch[key])
        for key, name in ((ID, model.id), (DEVICE, model.device))
        if name in model.hidden
    ]
    for name, feature in model.features.items():
        if name in model.hidden:
            column = batch[value_column(name)]
            changed.append(
                _rounded(column, feature.round_to) if feature.type == "numeric" else pseudonyms(column)
            )
    return batch.with_columns(changed)


def _rounded(values: pl.Series, step: float | None) -> pl.Series:
    if step is None:
        return values.round_sig_figs(_DIGITS)
    return pl.Series(values.name, np.round(values.to_numpy() / step) * step, nan_to_null=True)
