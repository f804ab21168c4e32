"""The ways in which rows can change. Each takes a strength for every row, and 0 leaves a row alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from daews.arrays import Bools, Floats, Ints
from daews.config.schema import Model

_RECENT = 30  # a row borrows from one of so many before it, which keeps the season


@dataclass(frozen=True)
class Material:
    """What effects draw on."""

    model: Model
    usual: pl.DataFrame  # the reference, which says what a standard deviation is
    rng: np.random.Generator


Effect = Callable[[pl.DataFrame, Sequence[str], Floats, Material], pl.DataFrame]


def _moments(material: Material, name: str) -> tuple[float, float]:
    values = material.usual.select(_number(material.model, name)).to_series().drop_nulls().to_numpy()
    values = values[np.isfinite(values)]
    return (float(values.mean()), float(values.std())) if len(values) else (0.0, 0.0)


def _number(model: Model, name: str) -> pl.Expr:
    """Null where the column holds a code for "missing"."""
    codes = model.columns[name].missing if name in model.columns else ()
    value = pl.col(name).cast(pl.Float64, strict=False)
    return pl.when(~value.is_in([code for code in codes if isinstance(code, float)])).then(value)


def _numeric(move: Callable[[pl.Expr, pl.Expr, float, float], pl.Expr]) -> Effect:
    """Moved values stay within the column's limits, for one outside them is a fault and no drift."""

    def effect(rows: pl.DataFrame, names: Sequence[str], strength: Floats, on: Material) -> pl.DataFrame:
        by = pl.lit(pl.Series(strength))
        for name in names:
            low, high, sign = _limits(on.model, name)
            moved = move(_number(on.model, name), sign * by, *_moments(on, name))
            moved = moved if low is None and high is None else moved.clip(low, high)
            kept = pl.col(name).cast(pl.Float64, strict=False)
            rows = rows.with_columns(pl.coalesce(pl.when(by != 0).then(moved), kept).alias(name))
        return rows

    return effect


def _limits(model: Model, name: str) -> tuple[float | None, float | None, int]:
    """The lowest and highest value, and the direction in which a grounding score gets worse."""
    for term, score in model.grounding.scores.items() if model.grounding else ():
        if score.name == name:
            low, high = score.range or (0, None if term == "latency" else 1)
            return low, high, -1 if score.higher_is == "better" else 1
    return model.columns[name].min, model.columns[name].max, 1


def _vectors(move: Callable[[Floats, Floats, Floats], Floats]) -> Effect:
    def effect(rows: pl.DataFrame, names: Sequence[str], strength: Floats, on: Material) -> pl.DataFrame:
        for name in names:
            usual = on.usual[name].drop_nulls().head(5000)
            kind = pl.Array(pl.Float32, len(usual[0]))
            known, vectors = usual.cast(kind).to_numpy(), rows[name].cast(kind).to_numpy()
            direction = on.rng.normal(size=known.shape[1])
            direction /= np.linalg.norm(direction)
            along = (vectors - known.mean(0)) @ direction
            step = move(along, strength, (known @ direction).std())
            moved = pl.Series((vectors + np.outer(step, direction)).astype(np.float32))
            rows = rows.with_columns(pl.when(pl.col(name).is_not_null()).then(moved).alias(name))
        return rows

    return effect


def _borrow(rows: pl.DataFrame, names: Sequence[str], hit: Bools, lends: Bools, on: Material) -> pl.DataFrame:
    """Each row that is hit takes these columns from a recent row of its cohort that lends."""
    numbered = rows.with_row_index("_row").sort(*on.model.cohorts, "_row")
    order: Ints = numbered["_row"].to_numpy().astype(np.int64)
    pool, takers = np.flatnonzero(lends[order]), np.flatnonzero(hit[order])
    if not len(pool):
        return rows
    near = np.searchsorted(pool, takers) - on.rng.integers(1, _RECENT, len(takers))
    source = np.arange(len(rows))
    source[order[takers]] = order[pool[np.abs(near) % len(pool)]]
    return rows.with_columns(rows.select(names)[source])


def _prevalence(rows: pl.DataFrame, names: Sequence[str], strength: Floats, on: Material) -> pl.DataFrame:
    """The rarest class, or the upper half, gains whole rows; so P(X | Y) stays as it was."""
    (label,) = names
    usual = on.usual[label].drop_nulls()
    if on.model.task == "regression":
        favoured = pl.col(label) > usual.median()
    else:
        favoured = pl.col(label) == usual.value_counts(name="_rows").sort("_rows", label)[0, 0]
    share = usual.to_frame().select(favoured.mean()).item()
    lends = rows.select(favoured.fill_null(False)).to_series().to_numpy()
    chance = np.abs(strength) * np.sqrt(share / max(1 - share, 1e-9)) / 2
    hit = ~lends & (on.rng.random(len(rows)) < chance)
    kept = (*on.model.cohorts, on.model.device)
    whole = [name for name in on.model.ingested if name in rows.columns and name not in kept]
    return _borrow(rows, whole, hit, lends, on)


def _relation(rows: pl.DataFrame, names: Sequence[str], strength: Floats, on: Material) -> pl.DataFrame:
    """Some labels cease to depend on their rows; P(X) and P(Y) stay as they were."""
    hit = on.rng.random(len(rows)) < np.abs(strength) / 2
    return _borrow(rows, names, hit, np.ones(len(rows), bool), on)


def _flag(rows: pl.DataFrame, names: Sequence[str], strength: Floats, on: Material) -> pl.DataFrame:
    """More rows have the worst value of a yes-or-no score."""
    (name,) = names
    low, high, sign = _limits(on.model, name)
    hit = pl.Series(on.rng.random(len(rows)) < np.abs(strength) * _moments(on, name)[1])
    return rows.with_columns(pl.when(hit).then(high if sign > 0 else low).otherwise(name).alias(name))


def _missing(rows: pl.DataFrame, names: Sequence[str], strength: Floats, on: Material) -> pl.DataFrame:
    kept = pl.Series(on.rng.random(len(rows)) >= strength)
    return rows.with_columns(pl.when(kept).then(name).alias(name) for name in names)


def _stuck(rows: pl.DataFrame, names: Sequence[str], strength: Floats, on: Material) -> pl.DataFrame:
    hit = pl.lit(pl.Series(strength > 0))
    return rows.with_columns(
        pl.when(hit).then(pl.col(name).filter(hit).first(ignore_nulls=True)).otherwise(name).alias(name)
        for name in names
    )


def _loss(rows: pl.DataFrame, names: Sequence[str], strength: Floats, on: Material) -> pl.DataFrame:
    return rows.filter(on.rng.random(len(rows)) >= strength)


def _duplicates(rows: pl.DataFrame, names: Sequence[str], strength: Floats, on: Material) -> pl.DataFrame:
    return rows[np.arange(len(rows)).repeat(1 + (on.rng.random(len(rows)) < strength))]


EFFECTS: dict[str, Effect] = {
    "shift": _numeric(lambda value, by, mean, sd: value + by * sd),
    "spread": _numeric(lambda value, by, mean, sd: value + by.abs() * (value - mean)),
    "shrink": _numeric(lambda value, by, mean, sd: mean + (value - mean) / (1 + by.abs() / 2)),
    "gain": _numeric(lambda value, by, mean, sd: value * (1 + by)),
    "displace": _vectors(lambda along, by, sd: 1.5 * by * sd),
    "deform": _vectors(lambda along, by, sd: 1.5 * np.abs(by) * along),
    "prevalence": _prevalence,
    "relation": _relation,
    "flag": _flag,
    "missing": _missing,
    "stuck": _stuck,
    "loss": _loss,
    "duplicates": _duplicates,
}
