"""Scores the columns of text in a table, and combines the terms into the composite score."""

from collections.abc import Callable, Mapping

import polars as pl

from daews.config.grounding import COMPOSITE, SIGNALS, TERMS
from daews.layers.grounding.scorer import Exchange, Scorer
from daews.layers.grounding.tuning import SCORER_VERSION

_VERSION = "scorer_version"
_ROWS_AT_ONCE = 128
_SCHEMA = {**dict.fromkeys((*TERMS, *SIGNALS), pl.Float64), "claims": pl.Int64, "weakest_claim": pl.String}


def text_column(part: str) -> str:
    return f"text:{part}"


def score_texts(
    scorer: Scorer, texts: pl.DataFrame, on_progress: Callable[[int], None] = lambda _: None
) -> pl.DataFrame:
    """Every term and signal for each row of the `text:` columns; null where it cannot be known."""
    parts = [text_column(part) for part in Exchange._fields]
    texts = texts.with_columns(pl.lit("").alias(part) for part in parts if part not in texts.columns)
    found = []
    for chunk in texts.select(parts).fill_null("").iter_slices(_ROWS_AT_ONCE):
        for each in scorer([Exchange(*row) for row in chunk.rows()]):
            found.append({**each.scores, "claims": each.claims, "weakest_claim": each.weakest_claim})
        on_progress(len(found))
    return pl.DataFrame(found, _SCHEMA).with_columns(pl.lit(SCORER_VERSION, pl.Int64).alias(_VERSION))


def was_scored(table: pl.DataFrame) -> bool:
    """Whether `daews grounding score` wrote this table."""
    return {COMPOSITE, *_SCHEMA} <= set(table.columns)


def has_current_scores(table: pl.DataFrame) -> bool:
    """Whether this version of the scorer wrote every row. Another's scores would look like drift."""
    return was_scored(table) and _VERSION in table.columns and set(table[_VERSION]) == {SCORER_VERSION}


def composite(weights: Mapping[str, float]) -> pl.Expr:
    """The weighted mean of the terms that a row has; null if it has none."""
    total = pl.sum_horizontal(pl.col(term) * weight for term, weight in weights.items())
    present = pl.sum_horizontal(pl.col(term).is_not_null() * weight for term, weight in weights.items())
    return pl.when(present > 0).then((total / present).clip(0, 1)).alias(COMPOSITE)
