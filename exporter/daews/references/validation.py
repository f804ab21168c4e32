"""Compares a proposed reference with another, and checks its stability, quality and safety."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from daews.arrays import Floats, ratio, shares
from daews.config.schema import Model
from daews.episodes.episode import Episode
from daews.episodes.wording import number, percent
from daews.ingest.batch import value_column
from daews.levels.boundaries import quantity
from daews.metrics import catalog
from daews.references.regime_shift import slots_of
from daews.references.versions import Difference, ReferenceCheck
from daews.windows.cohorts import ALL, CohortIndex
from daews.windows.grid import WINDOW
from daews.windows.sampling import in_cohorts
from daews.windows.seasonality import Calendar
from daews.windows.summaries.basis import Basis, fit_basis

_MOST_VALUES = 4_000_000
_MOST_DIFFERENCES = 50
_MOST_LOST = 0.1  # of a column's values, beyond what the current reference lacks
_STEADY, _ERRORS = 0.1, 3.5  # standard deviations of rows, and standard errors


def compare(model: Model, before: pl.DataFrame, after: pl.DataFrame) -> list[Difference]:
    """The largest differences, in the bins of `before`."""
    step = -(-max(before.height, after.height) * len(model.columns) // _MOST_VALUES)
    before, after = (rows.sample(max(rows.height // step, 1), seed=0) for rows in (before, after))
    basis, cohort_index = fit_basis(model, before), CohortIndex()
    cohort_index.admit_largest(pl.concat([before, after], how="diagonal_relaxed"), model)
    (old, old_means), (new, new_means) = (
        _histograms(model, basis, cohort_index, rows) for rows in (before, after)
    )
    gaps = shares(new) - shares(old)
    distances = np.abs(gaps).sum(axis=-1) / 2
    distances[:, basis.numeric] = np.abs(np.cumsum(gaps[:, basis.numeric], axis=-1)).max(axis=-1)
    distances[np.minimum(old.sum(axis=-1), new.sum(axis=-1)) < model.min_rows] = -1
    found = []
    for flat in np.argsort(-distances, axis=None, kind="stable")[:_MOST_DIFFERENCES]:
        at = cohort, column = divmod(int(flat), len(basis.names))
        name = basis.names[column]
        shown = model.columns[name].type == "numeric" and name not in model.hidden
        if distances[at] >= 0:
            found.append(
                Difference(
                    cohort=cohort_index.names[cohort],
                    feature=name,
                    distance=round(float(distances[at]), 4),
                    mean_before=float(old_means[at]) if shown else None,
                    mean_after=float(new_means[at]) if shown else None,
                )
            )
    return found


def _histograms(
    model: Model, basis: Basis, cohort_index: CohortIndex, rows: pl.DataFrame
) -> tuple[Floats, Floats]:
    """[cohort, column, bin], and the means."""
    values = basis.values(rows, basis.embed(rows))
    placed, cohorts = basis.place(rows, values), cohort_index.place(rows, model)
    counts = np.zeros((len(cohort_index), len(basis.names), basis.width + 1))
    totals = np.zeros(counts.shape[:2])
    for members in [*cohorts, np.zeros_like(cohorts[0])]:
        counts[0], totals[0] = 0, 0  # `all` comes last
        np.add.at(counts, (members, np.arange(len(placed))[:, None], placed), 1)
        np.add.at(totals, (members, basis.numeric[:, None]), np.nan_to_num(values))
    return counts[..., :-1], ratio(totals, counts[..., :-1].sum(axis=-1))


def stability(
    model: Model,
    live: pl.DataFrame,
    cells: Iterable[tuple[str, str]],
    old: pl.DataFrame | None,
    calendar: Calendar,
) -> ReferenceCheck:
    """Whether the later half of the windows is like the earlier, apart from the cycles that `old` shows."""
    for cohort, feature in cells:
        rows = live.filter(in_cohorts([cohort], model)).drop_nulls(value_column(feature))
        if rows.is_empty():
            continue
        usual = None if old is None or not calendar.cycles else old.filter(in_cohorts([cohort], model))
        for aspect in _aspects(model, feature, rows[value_column(feature)]):
            values = rows.select(aspect).to_series().cast(pl.Float64).fill_null(0).to_numpy()
            if usual is not None:
                values = values - _cycle(usual.drop_nulls(value_column(feature)), aspect, rows, calendar)
            if moved := _movement(values, rows[WINDOW]):
                detail = f"{feature} in {cohort} is still moving: the later windows differ by {moved:.2f} sd."
                return ReferenceCheck(name="stability", passed=False, detail=detail)
    count = live[WINDOW].n_unique()
    return ReferenceCheck(
        name="stability", passed=True, detail=f"The later half of {count} windows is like the earlier."
    )


def _aspects(model: Model, feature: str, values: pl.Series) -> list[pl.Expr]:
    column, kind = pl.col(value_column(feature)), model.columns[feature].type
    if kind == "categorical":
        common = values.rename("name").value_counts().sort("count", "name", descending=True)["name"].head(3)
        return [column == name for name in common]
    if kind == "embedding":
        return [column.list.get(at, null_on_oob=True) for at in range(3)]
    return [column.clip(column.quantile(0.01), column.quantile(0.99))]


def _cycle(old: pl.DataFrame, aspect: pl.Expr, rows: pl.DataFrame, calendar: Calendar) -> Floats:
    if old.is_empty():
        return np.zeros(rows.height)
    then, now = slots_of(old, calendar), slots_of(rows, calendar)
    values = old.select(aspect).to_series().cast(pl.Float64).fill_null(0).to_numpy()
    size = max(then.max(), now.max()) + 1
    cycle = ratio(np.bincount(then, values - values.mean(), size), np.bincount(then, minlength=size))
    # A gain stretches the cycle as much as it does the spread within an hour.
    live = rows.select(aspect).to_series().cast(pl.Float64).fill_null(0).to_numpy()
    within = live - ratio(np.bincount(now, live), np.bincount(now))[now]
    return cycle[now] * ratio(within.std(), (values - cycle[then]).std(), 1.0)


def _movement(values: Floats, windows: pl.Series) -> float:
    """The gap between the halves in standard deviations of rows; 0 if it is small or may be noise."""
    which = np.unique(windows.to_numpy(), return_inverse=True)[1]
    means = np.bincount(which, values) / np.bincount(which)
    if len(means) < 4 or not values.std():
        return 0.0
    earlier, later = np.array_split(means, 2)
    gap = abs(later.mean() - earlier.mean())
    # Neighbouring windows give the noise, so that a ramp does not pass for it; the largest step is left out.
    noise = np.sqrt(np.sort(np.diff(means) ** 2)[:-1].mean() / 2 * 4 / len(means))
    return float(gap / values.std()) if gap > max(_STEADY * values.std(), _ERRORS * noise) else 0.0


def quality(
    model: Model, rows: pl.DataFrame, current: pl.DataFrame | None, features: Iterable[str]
) -> ReferenceCheck:
    def usable(frame: pl.DataFrame, name: str) -> float:
        return 1 - frame[value_column(name)].null_count() / max(frame.height, 1)

    for name in features:
        share, before = usable(rows, name), 0.0 if current is None else usable(current, name)
        if share < before - _MOST_LOST:
            detail = f"{percent(share)} of the values of {name} are usable, against {percent(before)} now."
            return ReferenceCheck(name="quality", passed=False, detail=detail)
    if max(usable(rows, name) for name in model.columns) * rows.height < 8 * model.min_rows:
        detail = f"No column has the {8 * model.min_rows} usable values that scoring needs."
        return ReferenceCheck(name="quality", passed=False, detail=detail)
    return ReferenceCheck(name="quality", passed=True, detail="No column has lost usable values.")


def safety(model: Model, rows: pl.DataFrame) -> ReferenceCheck:
    for detail in _crossings(model, rows):
        return ReferenceCheck(name="safety", passed=False, detail=detail)
    return ReferenceCheck(name="safety", passed=True, detail="No mean lies beyond a boundary.")


def _crossings(model: Model, rows: pl.DataFrame) -> Iterator[str]:
    numeric = [name for name, each in model.columns.items() if each.type == "numeric"]
    for boundary in (each for each in model.boundaries if quantity(each) == catalog.FEATURE_MEAN.name):
        cohort = boundary.cohort or ALL
        inside = rows.filter(in_cohorts([cohort], model))
        for name in [boundary.feature] if boundary.feature else numeric:
            mean = inside.select(pl.col(value_column(name)).mean()).item() if name in numeric else None
            for limit, sign in ((boundary.above, 1), (boundary.below, -1)):
                if mean is not None and limit is not None and sign * (mean - limit) > 0:
                    yield f"The mean of {name} in {cohort} lies beyond the boundary of {number(limit)}."


def hindrances(opened: Iterable[Episode], features: Sequence[str]) -> list[ReferenceCheck]:
    """Open episodes that forbid learning these features, or any, from live traffic."""
    found = []
    for each in opened:
        # A new category is part of a new regime, and only a new reference ends its incident.
        broken = each.kind == "quality" and any(finding.signal != "unseen" for finding in each.evidence)
        if broken and (not features or not each.features or set(each.features) & set(features)):
            found.append(
                ReferenceCheck(
                    name="quality", passed=False, detail=f"The data quality incident {each.id} is open."
                )
            )
        elif each.level == 4:
            found.append(
                ReferenceCheck(
                    name="safety", passed=False, detail=f"A boundary is crossed (warning {each.id})."
                )
            )
    return found


def overruled(checks: Iterable[ReferenceCheck], failures: Iterable[ReferenceCheck]) -> list[ReferenceCheck]:
    failed = {each.name: each for each in failures}
    return [failed.get(each.name, each) if each.passed else each for each in checks]
