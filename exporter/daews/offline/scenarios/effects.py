"""The ways in which rows can change. Each effect takes a strength for every row, where 0 is no change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints
from daews.config.schema import Model
from daews.offline.scenarios import tuning


@dataclass(frozen=True)
class EffectContext:
    """The model, reference and random generator that an effect may use."""

    model: Model
    reference: pl.DataFrame  # it gives each column's mean and standard deviation
    rng: np.random.Generator


Effect = Callable[[pl.DataFrame, Sequence[str], Floats, EffectContext], pl.DataFrame]


def _moments(context: EffectContext, name: str) -> tuple[float, float]:
    """Returns the mean and standard deviation of a column in the reference."""
    values = context.reference.select(_number(context.model, name)).to_series().drop_nulls().to_numpy()
    values = values[np.isfinite(values)]
    return (float(values.mean()), float(values.std())) if len(values) else (0.0, 0.0)


def _number(model: Model, name: str) -> pl.Expr:
    """Reads a column as numbers, with null for each code that means "missing"."""
    codes = model.columns[name].missing if name in model.columns else ()
    value = pl.col(name).cast(pl.Float64, strict=False)
    return pl.when(~value.is_in([code for code in codes if isinstance(code, float)])).then(value)


def _numeric_effect(move: Callable[[pl.Expr, pl.Expr, float, float], pl.Expr]) -> Effect:
    """Makes an effect that moves numbers.

    Moved values stay within the column's limits, because a value outside them would be a fault and not drift.
    """

    def effect(
        rows: pl.DataFrame, names: Sequence[str], strength: Floats, context: EffectContext
    ) -> pl.DataFrame:
        amount = pl.lit(pl.Series(strength))
        for name in names:
            low, high, sign = _limits(context.model, name)
            moved = move(_number(context.model, name), sign * amount, *_moments(context, name))
            moved = moved if low is None and high is None else moved.clip(low, high)
            kept = pl.col(name).cast(pl.Float64, strict=False)
            rows = rows.with_columns(pl.coalesce(pl.when(amount != 0).then(moved), kept).alias(name))
        return rows

    return effect


def _limits(model: Model, name: str) -> tuple[float | None, float | None, int]:
    """Returns a column's lowest and highest value, and the direction in which a grounding score worsens."""
    for term, score in model.grounding.scores.items() if model.grounding else ():
        if score.name == name:
            low, high = score.range or (0, None if term == "latency" else 1)
            return low, high, -1 if score.higher_is == "better" else 1
    return model.columns[name].min, model.columns[name].max, 1


def _embedding_effect(move: Callable[[Floats, Floats, Floats], Floats]) -> Effect:
    """Makes an effect that moves embeddings along a random direction."""

    def effect(
        rows: pl.DataFrame, names: Sequence[str], strength: Floats, context: EffectContext
    ) -> pl.DataFrame:
        for name in names:
            reference = context.reference[name].drop_nulls().head(5000)
            kind = pl.Array(pl.Float32, len(reference[0]))
            known, vectors = reference.cast(kind).to_numpy(), rows[name].cast(kind).to_numpy()
            direction = context.rng.normal(size=known.shape[1])
            direction /= np.linalg.norm(direction)
            along = (vectors - known.mean(0)) @ direction
            step = move(along, strength, (known @ direction).std())
            moved = pl.Series((vectors + np.outer(step, direction)).astype(np.float32))
            rows = rows.with_columns(pl.when(pl.col(name).is_not_null()).then(moved).alias(name))
        return rows

    return effect


def _copy_from_donors(
    rows: pl.DataFrame, names: Sequence[str], hit: Bools, is_donor: Bools, context: EffectContext
) -> pl.DataFrame:
    """Gives each row that is hit the values of a recent donor row in its cohort, in the named columns."""
    numbered = rows.with_row_index("_row").sort(*context.model.cohorts, "_row")
    order: Ints = numbered["_row"].to_numpy().astype(np.int64)
    donors, receivers = np.flatnonzero(is_donor[order]), np.flatnonzero(hit[order])
    if not len(donors):
        return rows
    near = np.searchsorted(donors, receivers) - context.rng.integers(1, tuning.DONOR_ROWS, len(receivers))
    source = np.arange(len(rows))
    source[order[receivers]] = order[donors[np.abs(near) % len(donors)]]
    return rows.with_columns(rows.select(names)[source])


def _raise_prevalence(
    rows: pl.DataFrame, names: Sequence[str], strength: Floats, context: EffectContext
) -> pl.DataFrame:
    """Makes the rarest class, or the upper half, more common.

    Whole rows are copied, so P(X given Y) stays as it was.
    """
    (label,) = names
    reference = context.reference[label].drop_nulls()
    if context.model.task == "regression":
        favoured = pl.col(label) > reference.median()
    else:
        favoured = pl.col(label) == reference.value_counts(name="_rows").sort("_rows", label)[0, 0]
    share = reference.to_frame().select(favoured.mean()).item()
    is_donor = rows.select(favoured.fill_null(False)).to_series().to_numpy()
    chance = np.abs(strength) * np.sqrt(share / max(1 - share, 1e-9)) / 2
    hit = ~is_donor & (context.rng.random(len(rows)) < chance)
    kept = (*context.model.cohorts, context.model.device)
    whole = [name for name in context.model.ingested if name in rows.columns and name not in kept]
    return _copy_from_donors(rows, whole, hit, is_donor, context)


def _shuffle_labels(
    rows: pl.DataFrame, names: Sequence[str], strength: Floats, context: EffectContext
) -> pl.DataFrame:
    """Makes some labels independent of their rows, while P(X) and P(Y) stay as they were."""
    hit = context.rng.random(len(rows)) < np.abs(strength) / 2
    return _copy_from_donors(rows, names, hit, np.ones(len(rows), bool), context)


def _raise_flags(
    rows: pl.DataFrame, names: Sequence[str], strength: Floats, context: EffectContext
) -> pl.DataFrame:
    """Gives more rows the worst value of a yes-or-no score."""
    (name,) = names
    low, high, sign = _limits(context.model, name)
    hit = pl.Series(context.rng.random(len(rows)) < np.abs(strength) * _moments(context, name)[1])
    return rows.with_columns(pl.when(hit).then(high if sign > 0 else low).otherwise(name).alias(name))


def _missing(
    rows: pl.DataFrame, names: Sequence[str], strength: Floats, context: EffectContext
) -> pl.DataFrame:
    kept = pl.Series(context.rng.random(len(rows)) >= strength)
    return rows.with_columns(pl.when(kept).then(name).alias(name) for name in names)


def _stuck(
    rows: pl.DataFrame, names: Sequence[str], strength: Floats, context: EffectContext
) -> pl.DataFrame:
    hit = pl.lit(pl.Series(strength > 0))
    return rows.with_columns(
        pl.when(hit).then(pl.col(name).filter(hit).first(ignore_nulls=True)).otherwise(name).alias(name)
        for name in names
    )


def _loss(rows: pl.DataFrame, names: Sequence[str], strength: Floats, context: EffectContext) -> pl.DataFrame:
    return rows.filter(context.rng.random(len(rows)) >= strength)


def _duplicates(
    rows: pl.DataFrame, names: Sequence[str], strength: Floats, context: EffectContext
) -> pl.DataFrame:
    return rows[np.arange(len(rows)).repeat(1 + (context.rng.random(len(rows)) < strength))]


EFFECTS: dict[str, Effect] = {
    "shift": _numeric_effect(lambda value, amount, mean, sd: value + amount * sd),
    "spread": _numeric_effect(lambda value, amount, mean, sd: value + amount.abs() * (value - mean)),
    "shrink": _numeric_effect(lambda value, amount, mean, sd: mean + (value - mean) / (1 + amount.abs() / 2)),
    "gain": _numeric_effect(lambda value, amount, mean, sd: value * (1 + amount)),
    "displace": _embedding_effect(lambda along, amount, sd: tuning.EMBEDDING_GAIN * amount * sd),
    "deform": _embedding_effect(lambda along, amount, sd: tuning.EMBEDDING_GAIN * np.abs(amount) * along),
    "prevalence": _raise_prevalence,
    "relation": _shuffle_labels,
    "flag": _raise_flags,
    "missing": _missing,
    "stuck": _stuck,
    "loss": _loss,
    "duplicates": _duplicates,
}
