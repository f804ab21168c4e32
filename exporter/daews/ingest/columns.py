"""Finds the columns that a model names in a table."""

import re
import unicodedata
from collections.abc import Iterable

import polars as pl

from daews.config.nearest import suggest
from daews.config.schema import Model
from daews.ingest.parsed import Parsed
from daews.ingest.values.categories import as_text

JOINER = " + "  # `timestamp: Date + Time` reads two columns as one


def named_columns(model: Model) -> dict[str, str]:
    """Each column that the model reads, and the config key that names it."""
    keys: dict[str, Iterable[str | None]] = {
        "consistency": [name for name in model.ingested if name not in model.columns],
        "label": [model.label.column] if model.label else [],
        "grounding": model.grounding.columns if model.grounding else [],
        "timestamp": [model.timestamp],
        "id": [model.id],
        "device": [model.device],
        "cohorts": model.cohorts,
        "version": [model.version],  # it is a cohort too, but one that a file may lack
        "prediction": [model.prediction.column, model.prediction.confidence, model.prediction.redundant]
        if model.prediction
        else [],
        "features": model.features,
    }
    return {name: key for key, names in keys.items() for name in names if name}


def source_columns(model: Model) -> frozenset[str]:
    """The names under which rows may carry what the model reads."""
    names = list(named_columns(model))
    if grounding := model.grounding:  # a reference may lack its question and its conversation
        names += grounding.text.columns.values() if grounding.text else ()
        names += filter(None, [grounding.conversation])
    return frozenset(part for name in names for part in (name, *name.split(JOINER)))


def find_columns(parsed: Parsed, names: Iterable[str]) -> dict[str, pl.Series]:
    """Those of `names` that the table has. In a CSV's header, case and spaces do not matter."""
    columns = {column.name: column for column in parsed.table.get_columns()}
    wanted = dict.fromkeys(names)
    found = {name: columns[name] for name in wanted if name in columns}
    if len(found) == len(wanted):
        return found
    spare = {_loose(name): column for name, column in columns.items() if parsed.is_csv and name not in wanted}
    for name in wanted.keys() - found.keys():
        if _loose(name) in spare:
            found[name] = spare[_loose(name)]
        elif JOINER in name:
            parts = name.split(JOINER)
            pieces = find_columns(parsed, parts)
            if len(pieces) == len(parts):
                texts = [as_text(pieces[part]).str.strip_chars() for part in parts]
                found[name] = pl.select(pl.concat_str(texts, separator=" ")).to_series()
    return found


def lacking_columns(parsed: Parsed, model: Model) -> dict[str, str]:
    """The part of `named_columns` that the table does not have."""
    named = named_columns(model)
    found = find_columns(parsed, named)
    return {name: key for name, key in named.items() if name not in found}


def no_such_column(name: str, parsed: Parsed) -> str:
    return f"has no column {name!r}; {suggest(name, [*filter(None, parsed.table.columns), *parsed.skipped])}"


def _loose(name: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())
