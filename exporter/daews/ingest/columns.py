"""Finds the columns that a model names in a table."""

import re
import unicodedata
from collections.abc import Iterable

import polars as pl

from daews.config.nearest import suggest
from daews.config.schema import LIKELIEST_CLASS, Model
from daews.ingest.input_table import InputTable
from daews.ingest.nested import find_named, flattened, parents_of
from daews.ingest.values.categories import as_text
from daews.ingest.values.probabilities import split_by_class

JOINER = " + "  # `timestamp: Date + Time` reads several columns as one.


def named_columns(model: Model) -> dict[str, str]:
    """Maps each column that the model reads to the config key that names it."""
    prediction = model.prediction
    keys: dict[str, Iterable[str | None]] = {
        "consistency": [name for name in model.ingested if name not in model.columns],
        "label": [model.label.column] if model.label else [],
        "grounding": model.grounding.columns if model.grounding else [],
        "timestamp": [model.timestamp],
        "id": [model.id],
        "device": [model.device],
        "cohorts": model.cohorts,
        "version": [model.version],  # It is a split too, but one that a file may lack.
        "prediction": [*model.outputs, prediction.redundant] if prediction else [],
        "features": model.sent_features,
    }
    return {name: key for key, names in keys.items() for name in names if name and name != LIKELIEST_CLASS}


def source_columns(model: Model) -> frozenset[str]:
    """Returns every name under which rows may carry something that the model reads."""
    names = list(named_columns(model))
    if model.prediction and isinstance(model.prediction.probabilities, str):
        names.append(model.prediction.probabilities)
    if grounding := model.grounding:  # `named_columns` omits these, as a reference may lack them.
        names += grounding.text.columns.values() if grounding.text else ()
        names += filter(None, [grounding.conversation])
    parts = with_parts(names)
    return parts | parents_of(parts)


def watched_sources(model: Model) -> list[set[str]]:
    """Returns, for each watched column that rows carry, the names under which a row may have it."""
    whole = model.prediction.probabilities if model.prediction else None
    of_classes = model.prediction.class_columns if model.prediction else ()
    return [
        {name, whole} if name in of_classes and isinstance(whole, str) else {name}
        for name in (*model.sent_features, *model.outputs)
        if name != LIKELIEST_CLASS
    ]


def with_parts(names: Iterable[str]) -> frozenset[str]:
    """Returns the names, and also the parts of each joined name such as `Date + Time`."""
    return frozenset(part for name in names for part in (name, *name.split(JOINER)))


def find_columns(parsed: InputTable, names: Iterable[str]) -> dict[str, pl.Series]:
    """Returns the named columns and fields that the table has.

    In a CSV's header, case and spaces do not matter.
    """
    wanted = frozenset(names)
    found = find_named(parsed.table, wanted)
    if len(found) == len(wanted):
        return found
    unclaimed = {}
    if parsed.is_csv:
        unclaimed = {_normalised_name(each.name): each for each in parsed.table if each.name not in wanted}
    for name in wanted - found.keys():
        if _normalised_name(name) in unclaimed:
            found[name] = unclaimed[_normalised_name(name)]
        elif JOINER in name:
            parts = name.split(JOINER)
            pieces = find_columns(parsed, parts)
            if len(pieces) == len(parts):
                texts = [_date_part(pieces[part]) for part in parts]
                found[name] = pl.select(pl.concat_str(texts, separator=" ")).to_series()
    return found


def _date_part(column: pl.Series) -> pl.Series:
    """Whole numbers are often stored as floats, and dates as midnights. This drops their zeros."""
    padded = r"^([0-9]+)\.0$|^([0-9]{4}-[0-9]{2}-[0-9]{2})[ T]00:00:00(?:\.0+)?$"
    return as_text(column).str.strip_chars().str.replace(padded, "${1}${2}")


def model_columns(parsed: InputTable, model: Model) -> dict[str, pl.Series]:
    """Returns those of `named_columns` that the table has, with a list of probabilities split by class."""
    found, prediction = find_columns(parsed, named_columns(model)), model.prediction
    if prediction and isinstance(prediction.probabilities, str):
        for lists in find_columns(parsed, [prediction.probabilities]).values():
            fields = {name: found[name] for name in prediction.class_columns if name in found}
            found |= split_by_class(lists, fields, prediction)
    return found


def lacking_columns(parsed: InputTable, model: Model) -> dict[str, str]:
    """Returns the part of `named_columns` that the table does not have."""
    named = named_columns(model)
    found = model_columns(parsed, model)
    lacking = {name: key for name, key in named.items() if name not in found}
    prediction = model.prediction
    if prediction and isinstance(prediction.probabilities, str):
        of_classes = prediction.class_columns
        if found.keys().isdisjoint(of_classes):  # Users know these by the name of their one column.
            lacking = {name: key for name, key in lacking.items() if name not in of_classes}
            lacking[prediction.probabilities] = "prediction"
    return lacking


def no_such_column(name: str, parsed: InputTable) -> str:
    """Returns the end of a message about a missing column, with a suggestion."""
    known = [*filter(None, flattened(parsed.table.head(100)).columns), *parsed.skipped]
    return f"has no column {name!r}; {suggest(name, known)}"


def _normalised_name(name: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())
