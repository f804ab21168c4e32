"""Checks whether a row holds what the grounding layer needs. The text itself never enters a batch."""

from collections.abc import Mapping

import polars as pl

from daews.config.grounding import Grounding
from daews.ingest.input_table import NESTED
from daews.ingest.protocols.genai import REDACTED
from daews.ingest.values.categories import as_text


def readable_text(column: pl.Series) -> pl.Series:
    """Returns the column as text, with lists of documents joined.

    A value is null if it is blank, is redacted in any part, or is no text.
    """
    if column.dtype == pl.List(pl.String):
        column = column.list.join("\n\n")
    text = as_text(column)
    unusable = text.str.contains_any([REDACTED, NESTED]) | ~text.str.contains(r"\S")
    return text.set(unusable.fill_null(True), None)


def answered(columns: Mapping[str, pl.Series], grounding: Grounding, height: int) -> pl.Series:
    """Returns true or null for each row, so that unreadable answers show as missing values."""

    def is_readable(name: str) -> pl.Expr:
        return pl.lit(readable_text(columns[name]).is_not_null() if name in columns else False)

    if text := grounding.text:
        is_complete = pl.all_horizontal(is_readable(name) for name in (text.source, text.output) if name)
    else:
        is_complete = pl.any_horizontal(is_readable(score.name) for score in grounding.scores.values())
    return pl.select(pl.when(is_complete & pl.repeat(True, height)).then(True)).to_series()
