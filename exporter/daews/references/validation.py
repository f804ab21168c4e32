"""Compares a proposed reference with another, and checks its stability, quality and safety."""

from collections.abc import Iterable, Iterator, Sequence
from math import ceil

import numpy as np
import polars as pl

from daews.arrays import Floats, ratio, shares
from daews.config.schema import Model
from daews.episodes.episode import Episode
from daews.episodes.wording import number, percent
from daews.ingest.batch import value_column
from daews.levels.boundaries import quantity
from daews.metrics import catalog
from daews.references import tuning
from daews.references.regime_shift import slots_of
from daews.references.versions import Difference, ReferenceCheck
from daews.review.episode_kinds import may_be_intended
from daews.windows.cohorts import ALL, CohortIndex
from daews.windows.grid import WINDOW
from daews.windows.sampling import in_cohorts
from daews.windows.seasonality import Calendar
from daews.windows.summaries.basis import Basis, fit_basis

_MOST_VALUES = 4_000_000
_MOST_DIFFERENCES = 50


def compare(model: Model, before: pl.DataFrame, after: pl.DataFrame) -> list[Difference]:
    """Gives the cells in which two references differ most, measured in the bins of `before`."""
    step = ceil(max(before.height, after.height) * len(model.columns) / _MOST_VALUES)
    before, after = (rows.sample(max(rows.height // step, 1), seed=0) for rows in (before, after))
    basis, cohort_index = fit_basis(model, before), CohortIndex()
    cohort_index.admit_largest(pl.concat([before, after], how="diagonal_relaxed"), model)
    old, old_means = _histograms(model, basis, cohort_index, before)
    new, new_means = _histograms(model, basis, cohort_index, after)

    # The total variation for categories, and the Kolmogorov-Smirnov distance for numbers.
    gaps = shares(new) - shares(old)
    distances = np.abs(gaps).sum(axis=-1) / 2
    distances[:, basis.numeric] = np.abs(np.cumsum(gaps[:, basis.numeric], axis=-1)).max(axis=-1)
    too_thin = np.minimum(old.sum(axis=-1), new.sum(axis=-1)) < model.min_rows
    distances[too_thin] = -1

    found = []
    for flat in np.argsort(-distances, axis=None, kind="stable")[:_MOST_DIFFERENCES]:
        cohort, column = divmod(int(flat), len(basis.names))
        name = basis.names[column]
        shown = model.columns[name].type == "numeric" and name not in model.hidden
        if not too_thin[cohort, column]:
            found.append(
                Difference(
                    cohort=cohort_index.names[cohort],
                    feature=name,
                    distance=round(float(distances[cohort, column]), 4),
                    mean_before=float(old_means[cohort, column]) if shown else None,
                    mean_after=float(new_means[cohort, column]) if shown else None,
                )
            )
    return found


def _histograms(
    model: Model, basis: Basis, cohort_index: CohortIndex, rows: pl.DataFrame
) -> tuple[Floats, Floats]:
    """Gives the counts by cohort, column and bin, and the means by cohort and column."""
    values = basis.values(rows, basis.embed(rows))
    placed, cohorts = basis.place(rows, values), cohort_index.place(rows, model)
    counts = np.zeros((len(cohort_index), len(basis.names), basis.width + 1))
    totals = np.zeros(counts.shape[:2])
    for members in [*cohorts, np.zeros_like(cohorts[0])]:
        counts[0], totals[0] = 0, 0  # The cohort `all` is counted last, and only once.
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
    """Checks that the later half of the windows is like the earlier, apart from the cycles of `old`."""
    for cohort, feature in cells:
        rows = live.filter(in_cohorts([cohort], model)).drop_nulls(value_column(feature))
        if rows.is_empty():
            continue
        usual = None if old is None or not calendar.cycles else old.filter(in_cohorts([cohort], model))
        for aspect in _aspects(model, feature, rows[value_column(feature)]):
            values = _values(rows, aspect)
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
    """Gives a few numeric views of a column, whose means show whether it moves."""
    column, kind = pl.col(value_column(feature)), model.columns[feature].type
    if kind == "categorical":
        counts = values.rename("name").value_counts().sort("count", "name", descending=True)
        return [column == name for name in counts["name"].head(tuning.STABILITY_ASPECTS)]
    if kind == "text":
        return []  # Its length and its script are columns of their own.
    if kind == "embedding":
        return [column.list.get(axis, null_on_oob=True) for axis in range(tuning.STABILITY_ASPECTS)]
    low, high = tuning.STABILITY_CLIP
    return [column.clip(column.quantile(low), column.quantile(high))]


def _values(rows: pl.DataFrame, aspect: pl.Expr) -> Floats:
    return rows.select(aspect).to_series().cast(pl.Float64).fill_null(0).to_numpy()


def _cycle(old: pl.DataFrame, aspect: pl.Expr, rows: pl.DataFrame, calendar: Calendar) -> Floats:
    """Gives the part of each row's value that the old reference's cycle explains."""
    if old.is_empty():
        return np.zeros(rows.height)
    old_slots, live_slots = slots_of(old, calendar), slots_of(rows, calendar)
    old_values, live_values = _values(old, aspect), _values(rows, aspect)
    size = max(old_slots.max(), live_slots.max()) + 1
    slot_totals = np.bincount(old_slots, old_values - old_values.mean(), size)
    cycle = ratio(slot_totals, np.bincount(old_slots, minlength=size))
    # A gain stretches the cycle as much as it does the spread within an hour.
    live_means = ratio(np.bincount(live_slots, live_values), np.bincount(live_slots))
    live_spread = (live_values - live_means[live_slots]).std()
    old_spread = (old_values - cycle[old_slots]).std()
    return cycle[live_slots] * ratio(live_spread, old_spread, 1.0)


def _movement(values: Floats, windows: pl.Series) -> float:
    """Gives the later windows' gap in standard deviations of rows, or 0 if it is small or may be noise."""
    which = np.unique(windows.to_numpy(), return_inverse=True)[1]
    means = np.bincount(which, values) / np.bincount(which)
    if len(means) < tuning.MIN_WINDOWS_FOR_TREND or not values.std():
        return 0.0
    # Neighbouring windows give the noise, so that a ramp does not pass for it; the largest step is left out.
    window_variance = np.sort(np.diff(means) ** 2)[:-1].mean() / 2
    # The halves alone are alike if the values went away and came back, so the last quarter is tested too.
    for newest in (len(means) // 2, len(means) // 4):
        gap = abs(means[-newest:].mean() - means[:-newest].mean())
        standard_error = np.sqrt(window_variance * (1 / newest + 1 / (len(means) - newest)))
        if gap > max(tuning.STABLE_EFFECT * values.std(), tuning.STABLE_STANDARD_ERRORS * standard_error):
            return float(gap / values.std())
    return 0.0


def quality(
    model: Model, rows: pl.DataFrame, current: pl.DataFrame | None, features: Iterable[str]
) -> ReferenceCheck:
    """Checks that these features have not lost usable values, and that some column can be scored."""

    def usable(frame: pl.DataFrame, name: str) -> float:
        return 1 - frame[value_column(name)].null_count() / max(frame.height, 1)

    for name in features:
        share = usable(rows, name)
        before = 0.0 if current is None else usable(current, name)
        if share < before - tuning.MAX_USABLE_SHARE_LOST:
            detail = f"{percent(share)} of the values of {name} are usable, against {percent(before)} now."
            return ReferenceCheck(name="quality", passed=False, detail=detail)
    needed = tuning.MIN_USABLE_VALUES * model.min_rows
    if max(usable(rows, name) for name in model.columns) * rows.height < needed:
        detail = f"No column has the {needed} usable values that scoring needs."
        return ReferenceCheck(name="quality", passed=False, detail=detail)
    return ReferenceCheck(name="quality", passed=True, detail="No column has lost usable values.")


def safety(model: Model, rows: pl.DataFrame) -> ReferenceCheck:
    """Checks that no feature's mean lies beyond a boundary."""
    for detail in _crossings(model, rows):
        return ReferenceCheck(name="safety", passed=False, detail=detail)
    return ReferenceCheck(name="safety", passed=True, detail="No mean lies beyond a boundary.")


def _crossings(model: Model, rows: pl.DataFrame) -> Iterator[str]:
    numeric = [name for name, column in model.columns.items() if column.type == "numeric"]
    for boundary in model.boundaries:
        if quantity(boundary) != catalog.FEATURE_MEAN.name:
            continue
        cohort = boundary.cohort or ALL
        inside = rows.filter(in_cohorts([cohort], model))
        for name in [boundary.feature] if boundary.feature else numeric:
            mean = inside.select(pl.col(value_column(name)).mean()).item() if name in numeric else None
            for limit, sign in ((boundary.above, 1), (boundary.below, -1)):
                if mean is not None and limit is not None and sign * (mean - limit) > 0:
                    yield f"The mean of {name} in {cohort} lies beyond the boundary of {number(limit)}."


def blocking_episodes(open_episodes: Iterable[Episode], features: Sequence[str]) -> list[ReferenceCheck]:
    """Gives a failed check for each episode that forbids learning these features from live traffic.

    An empty list of features stands for all of them.
    """
    failures = []
    for episode in open_episodes:
        # A new category or unit may be part of a new regime, and then only a new reference ends its incident.
        is_fault = (
            episode.kind == "quality"
            and not may_be_intended(episode)
            and any(finding.signal != "unseen" for finding in episode.evidence)
        )
        affects_features = not features or not episode.features or set(episode.features) & set(features)
        if is_fault and affects_features:
            detail = f"The data quality incident {episode.id} is open."
            failures.append(ReferenceCheck(name="quality", passed=False, detail=detail))
        elif episode.level == 4:
            detail = f"A boundary is crossed (warning {episode.id})."
            failures.append(ReferenceCheck(name="safety", passed=False, detail=detail))
    return failures


def gross_break_notes(open_episodes: Iterable[Episode]) -> list[str]:
    """Tells whoever approves live rows that they hold a gross break."""
    return [
        f"The gross break {episode.id} is open. Approve only if {episode.features[0]} was changed on purpose."
        for episode in open_episodes
        if may_be_intended(episode)
    ]


def with_failures(
    checks: Iterable[ReferenceCheck], failures: Iterable[ReferenceCheck]
) -> list[ReferenceCheck]:
    """Replaces each check that passed with the failure of the same name, if there is one."""
    failed = {failure.name: failure for failure in failures}
    return [failed.get(check.name, check) if check.passed else check for check in checks]
