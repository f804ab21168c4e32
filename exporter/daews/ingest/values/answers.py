"""Whether a row holds what grounding needs. The text itself never enters a batch."""

from collections.abc import Mapping

import polars as pl

from daews.config.grounding import Grounding
from daews.ingest.parsed import NESTED
from daews.ingest.protocols.genai import REDACTED
from daews.ingest.values.categories import as_text


def readable(column: pl.Series) -> pl.Series:
    """Text, with a list of documents joined; null where it is blank, hidden in any part, or no text."""
    if column.dtype == pl.List(pl.String):
        column = column.list.join("\n\n")
    text = as_text(column)
    unusable = text.str.contains_any([REDACTED, NESTED]) | ~text.str.contains(r"\S")
    return text.set(unusable.fill_null(True), None)


def answered(columns: Mapping[str, pl.Series], grounding: Grounding, height: int) -> pl.Series:
    """True or null, so that answers which stop being readable are a fault of the data, and never silence."""

    def has(name: str) -> pl.Expr:
        return pl.lit(readable(columns[name]).is_not_null() if name in columns else False)

    if text := grounding.text:
        whole = pl.all_horizontal(has(name) for name in (text.source, text.output) if name)
    else:
        whole = pl.any_horizontal(has(score.name) for score in grounding.scores.values())
    return pl.select(pl.when(whole & pl.repeat(True, height)).then(True)).to_series()
