"""Reads answers from a request or a file: their times, cohorts and text, and any scores that they bring."""

from collections import Counter
from dataclasses import replace

import polars as pl

from daews.config.grounding import COMPOSITE, SIGNALS, TERMS, Grounding, Score
from daews.config.schema import Feature, Model
from daews.ingest.batch import ID, TIME, Flaw, cohort_column, flaw_column, value_column
from daews.ingest.columns import find_columns
from daews.ingest.input_table import InputTable
from daews.ingest.validation import validate_rows
from daews.ingest.values.answers import readable_text
from daews.ingest.values.categories import as_text, normalise_categories
from daews.layers.grounding.table import composite, text_column
from daews.layers.grounding.tuning import MOST_TURNS
from daews.layers.interface import derive_model

ROW = "daews.row"
LAYER_TIME = "daews.time"
CONVERSATION = "conversation"


def read_answers(
    parsed: InputTable, model: Model, grounding: Grounding, arrival: int | None
) -> tuple[pl.DataFrame, Counter[str]]:
    """The answers that can be scored, and what was wrong with the others."""
    text = grounding.text.columns if grounding.text else {}
    names = [score.name for score in grounding.scores.values()]
    found = find_columns(parsed, [*text.values(), *names, *filter(None, [grounding.conversation])])
    numbers = {f"daews.{term}": score for term, score in grounding.scores.items()}
    table = parsed.table.with_columns(
        pl.int_range(pl.len()).alias(ROW),
        *(
            _yes_or_no(found[score.name]).alias(name)
            for name, score in numbers.items()
            if score.name in found
        ),
    )
    features = {name: _limits(name, score) for name, score in numbers.items()}
    batch = validate_rows(
        replace(parsed, table=table), derive_model(model, "", features, id=ROW), arrival
    ).batch
    rows = batch[ID].cast(pl.Int64)

    def column(name: str | None) -> pl.Series:
        return found[name].gather(rows) if name in found else pl.Series(dtype=pl.String).clear(len(rows))

    answers = batch.select(
        TIME,
        *map(cohort_column, model.cohorts),
        *(_badness(name, score) for name, score in numbers.items()),
    ).with_columns(
        rows.alias(ROW),
        normalise_categories(column(grounding.conversation)).alias(CONVERSATION),
        *(readable_text(column(name)).alias(text_column(part)) for part, name in text.items()),
    )
    needed = [pl.col(text_column(part)).is_not_null() for part in ("source", "output") if part in text]
    any_score = (pl.col(term).is_not_null() for term in grounding.scores)
    usable = answers.filter(*needed or [pl.any_horizontal(any_score)])
    flawed = [Flaw.TYPE.value, Flaw.RANGE.value]
    bad = sum(int(batch[flaw_column(name)].is_in(flawed).sum()) for name in numbers)
    return usable, Counter(incomplete=len(answers) - len(usable), bad_score=bad)


def _yes_or_no(column: pl.Series) -> pl.Series:
    if column.dtype.is_numeric():
        return column
    return as_text(column).str.replace(r"^(?i:true|yes)$", "1").str.replace(r"^(?i:false|no)$", "0")


def _range(name: str, score: Score) -> tuple[float, float] | None:
    """A term must come to lie between 0 and 1. A signal such as latency may keep its own unit."""
    return score.range or (None if name.removeprefix("daews.") in SIGNALS else (0, 1))


def _limits(name: str, score: Score) -> Feature:
    lowest, highest = _range(name, score) or (None, None)
    return Feature(type="numeric", min=lowest, max=highest)


def _badness(name: str, score: Score) -> pl.Expr:
    """The score on a scale where higher is worse."""
    lowest, highest = _range(name, score) or (0, 1)
    share = (pl.col(value_column(name)) - lowest) / (highest - lowest)
    return (1 - share if score.higher_is == "better" else share).alias(name.removeprefix("daews."))


def first_turns(answers: pl.DataFrame, before: Counter[str]) -> pl.DataFrame:
    """Leaves out the later turns of conversations, given how many turns each has had before."""
    names = answers[CONVERSATION].drop_nulls().unique().to_list()
    earlier = pl.col(CONVERSATION).replace_strict(
        {name: before[name] for name in names}, default=0, return_dtype=pl.Int64
    )
    turn = pl.int_range(pl.len()).over(CONVERSATION) + earlier
    return answers.filter(pl.col(CONVERSATION).is_null() | (turn < MOST_TURNS)) if names else answers


def layer_table(answers: pl.DataFrame, scored: pl.DataFrame | None, model: Model) -> pl.DataFrame:
    """The rows of the layer, which hold no text. A score that came with an answer wins over its text's."""
    assert model.grounding
    given, names = model.grounding.scores, (*TERMS, *SIGNALS)
    table = answers.with_columns(
        scored[name].cast(pl.Float64)
        if scored is not None and name in scored.columns
        else pl.lit(None, pl.Float64).alias(name)
        for name in names
        if name not in given
    )
    if "human_correction" in given and "correction_rate" not in given:
        table = table.with_columns(correction_rate="human_correction")
    if COMPOSITE not in given:
        watched = model.grounding.watched
        weights = {term: weight * (term in watched) for term, weight in model.grounding.all_weights.items()}
        table = table.with_columns(composite(weights))
    return table.select(
        pl.col(TIME).cast(pl.Datetime("us", "UTC")).alias(LAYER_TIME),
        *(pl.col(cohort_column(name)).alias(name) for name in model.cohorts),
        *model.grounding.watched,
    )
