"""Sensitive columns lose their values as rows are read, before anything is written."""

import hmac
import os
from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b, sha256

import numpy as np
import polars as pl

from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.batch import DEVICE, ID, value_column

_DIGITS = 2
_KEY = "DAEWS_SENSITIVE_KEY"
_SHORTEST_KEY = 16


def require_key(models: Iterable[Model]) -> None:
    """Without a key, whoever reads the store can test a guess; so too with a key that is kept there."""
    if len(os.environ.get(_KEY, "").strip()) < _SHORTEST_KEY:
        for model in models:
            if model.hidden:
                raise InputError(
                    f"model {model.name} has sensitive columns, so set {_KEY} to a secret of {_SHORTEST_KEY} "
                    "or more characters, the same on every replica; `openssl rand -hex 32` makes one"
                )


def _secret() -> bytes:
    return sha256(os.environ.get(_KEY, "").encode()).digest()


def fingerprint(content: bytes) -> bytes:
    """What a request is known by in the store. It is keyed, as the content may be or hold a sensitive id."""
    keyed = _keyed(os.environ.get(_KEY, "")).copy()
    keyed.update(content)
    return keyed.digest()[:16]


@lru_cache(1)
def _keyed(_key: str) -> hmac.HMAC:
    """Setting one up costs more than hashing a row."""
    return hmac.new(_secret(), digestmod="sha256")


def pseudonyms(values: pl.Series) -> pl.Series:
    secret, distinct = _secret(), values.drop_nulls().unique()
    names = [blake2b(each.encode(), digest_size=10, key=secret).hexdigest() for each in distinct]
    return values.replace(distinct, pl.Series(names, dtype=pl.String))


def key_mark(model: Model) -> str:
    """Changes with the key, under which old pseudonyms mean nothing."""
    return str(pseudonyms(pl.Series([model.name]))[0]) if model.hidden else ""


def veiled(batch: pl.DataFrame, model: Model, earlier: pl.DataFrame | None = None) -> pl.DataFrame:
    """`earlier` has columns that are veiled already. They take the place of the batch's blanks."""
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
    ready = earlier.get_columns() if earlier is not None else []
    return batch.with_columns(changed).with_columns(
        each.cast(batch.schema[each.name], strict=False) for each in ready if each.name in batch
    )


def _rounded(values: pl.Series, step: float | None) -> pl.Series:
    if step is None:
        return values.round_sig_figs(_DIGITS)
    return pl.Series(values.name, np.round(values.to_numpy() / step) * step, nan_to_null=True)
