"""Pseudonymises sensitive columns as rows are read, before anything is stored."""

import hmac
import os
from collections.abc import Iterable
from hashlib import blake2b, sha256

import numpy as np
import polars as pl

from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.batch import DEVICE, ID, value_column
from daews.ingest.tuning import SENSITIVE_SIGNIFICANT_DIGITS

_KEY_VARIABLE = "DAEWS_SENSITIVE_KEY"
_MIN_KEY_LENGTH = 16


def require_key(models: Iterable[Model]) -> None:
    """Raises InputError if a model has sensitive columns and the environment holds no key.

    Without a key that is kept outside the store, whoever reads the store could test a guess at a value.
    """
    if len(os.environ.get(_KEY_VARIABLE, "").strip()) < _MIN_KEY_LENGTH:
        for model in models:
            if model.hidden:
                raise InputError(
                    f"model {model.name} has sensitive columns, so set {_KEY_VARIABLE} to a secret of "
                    f"{_MIN_KEY_LENGTH} or more characters, the same on every replica; "
                    "`openssl rand -hex 32` makes one"
                )


def _secret() -> bytes:
    return sha256(os.environ.get(_KEY_VARIABLE, "").encode()).digest()


def key_of_words(model: Model, text: str) -> bytes:
    """Returns the key with which the words of a text column are hashed."""
    return _secret() if text in model.hidden else b""


def fingerprint(content: bytes) -> bytes:
    """Returns the hash that identifies a request. It is keyed, as a request may hold sensitive ids."""
    return hmac.digest(_secret(), content, "sha256")[:16]


def pseudonyms(values: pl.Series) -> pl.Series:
    secret = _secret()
    distinct = values.drop_nulls().unique()
    names = [blake2b(value.encode(), digest_size=10, key=secret).hexdigest() for value in distinct]
    return values.replace(distinct, pl.Series(names, dtype=pl.String))


def key_fingerprint(model: Model) -> str:
    """Returns a text that changes with the key, since old pseudonyms mean nothing under a new key."""
    return str(pseudonyms(pl.Series([model.name]))[0]) if model.hidden else ""


def pseudonymise(batch: pl.DataFrame, model: Model, earlier: pl.DataFrame | None = None) -> pl.DataFrame:
    """Replaces sensitive text with pseudonyms, and rounds sensitive numbers.

    `earlier` holds columns that were pseudonymised before. They replace the batch's, which are then blank.
    """
    if not model.hidden and earlier is None:
        return batch
    keys = {ID: model.id, DEVICE: model.device}
    changed = [pseudonyms(batch[key]) for key, name in keys.items() if name in model.hidden]
    for name, feature in model.features.items():
        if name in model.hidden and feature.type != "text":  # A text's words are hashed already.
            column = batch[value_column(name)]
            is_numeric = feature.type == "numeric"
            changed.append(_rounded(column, feature.round_to) if is_numeric else pseudonyms(column))
    batch = batch.with_columns(changed)
    if earlier is None:
        return batch
    return batch.with_columns(
        column.cast(batch.schema[column.name], strict=False) for column in earlier if column.name in batch
    )


def _rounded(values: pl.Series, step: float | None) -> pl.Series:
    if step is None:
        return values.round_sig_figs(SENSITIVE_SIGNIFICANT_DIGITS)
    return pl.Series(values.name, np.round(values.to_numpy() / step) * step, nan_to_null=True)
