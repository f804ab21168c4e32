"""Reads series over time from one cohort's tables. Each has a value for every span, or NaN if it is unknown.

A span in which the reference changed has entries with two layouts. Their values are averaged by their rows.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from daews.arrays import Floats, Ints, ratio, shares
from daews.history.axis import TimeAxis
from daews.history.layout import HistoryColumn
from daews.history.quantiles import LEVELS, quantiles
from daews.history.table import HistoryTable, by_layout

OTHER_CATEGORIES = "(other)"
_Tables = Sequence[HistoryTable]
# What chance seldom exceeds, in standard errors: the 90% point of the Kolmogorov distribution, and half of
# the mean absolute value of a normal variable, with a margin.
_CHANCE_OF_NUMBERS, _CHANCE_OF_CATEGORIES = 1.22, 0.5


@dataclass(frozen=True)
class TrafficSeries:
    rows: Floats
    expected_rows: Floats
    unusable: Floats  # the share of all columns' values that were missing or invalid


@dataclass(frozen=True)
class NumberSeries:
    mean: Floats
    expected_mean: Floats
    quantiles: Floats  # [span, level]
    expected_quantiles: Floats


@dataclass(frozen=True)
class ChangeSeries:
    column: HistoryColumn  # as the newest layout has it
    distance: Floats  # from 0 to 1
    unusable: Floats  # the share of rows without a usable value


@dataclass(frozen=True)
class LossSeries:
    measure: str
    labelled: Floats
    measured: Floats
    estimated: Floats
    reference: Floats


class _WeightedMean:
    def __init__(self, axis: TimeAxis, *shape: int) -> None:
        self._sums, self._weights = np.zeros((2, len(axis), *shape))

    def add(self, spans: Ints, values: Floats, weights: Floats) -> None:
        weights = weights.reshape(-1, *[1] * (values.ndim - 1)) * np.isfinite(values)
        self._sums[spans] += np.where(weights > 0, values, 0) * weights
        self._weights[spans] += weights

    def result(self) -> Floats:
        return ratio(self._sums, self._weights, np.nan)


def column_tables(tables: _Tables, name: str) -> list[HistoryTable]:
    """Returns the tables that have this column, without their other columns, and the newest last."""
    found = [table.only_column(at) for table in tables if (at := table.layout.position(name)) is not None]
    return sorted(found, key=lambda table: table.ends.max())


def peers_of(cohort: _Tables, everyone: _Tables) -> list[HistoryTable]:
    """Returns tables whose merged entries hold all rows but the cohort's."""
    both = [*everyone, *(table.negated() for table in cohort)]
    return by_layout([replace(table, cohort_names=("peers",), cohorts=table.cohorts * 0) for table in both])


def traffic_series(tables: _Tables, axis: TimeAxis) -> TrafficSeries:
    """Where only some of a span's windows had an expectation, the others count as having met theirs."""
    own = [table for table in tables if table.layout.layer is None]
    rows, expected_rows = np.zeros((2, len(axis)))
    has_entry, usable = np.zeros(len(axis), bool), _WeightedMean(axis)
    for table, spans in _gathered(own, axis):
        rows[spans] += table.rows
        expected_rows[spans] += table.expected_rows
        has_entry[spans] = True
        usable.add(spans, ratio(table.counts.sum(axis=-1, dtype=float).mean(axis=1), table.rows), table.rows)
    expected_rows[expected_rows == 0] = np.nan
    for table, spans in _gathered((table[table.expected_rows == 0] for table in own), axis):
        expected_rows[spans] += table.rows
    return TrafficSeries(np.where(has_entry, rows, np.nan), expected_rows, 1 - usable.result())


def number_series(of_column: _Tables, axis: TimeAxis) -> NumberSeries:
    mean, expected_mean = _WeightedMean(axis), _WeightedMean(axis)
    observed, expected = _WeightedMean(axis, len(LEVELS)), _WeightedMean(axis, len(LEVELS))
    for table, spans in _gathered(of_column, axis):
        (column,) = table.layout.columns
        if not column.has_mean:
            continue
        counts, totals = table.counts[:, 0], table.totals[:, 0]
        usual_counts, usual_totals = table.expected_counts[:, 0], table.expected_totals[:, 0]
        values, usual_values = counts.sum(axis=1, dtype=float), usual_counts.sum(axis=1, dtype=float)
        mean.add(spans, ratio(totals, values), values)
        expected_mean.add(spans, ratio(usual_totals, usual_values), usual_values)
        if column.edges:  # without a reference, there is a single bin
            observed.add(spans, quantiles(column, counts, totals, table.low[:, 0], table.high[:, 0]), values)
            low, high = (np.full(len(table), limit) for limit in column.span)
            expected.add(spans, quantiles(column, usual_counts, usual_totals, low, high), usual_values)
    return NumberSeries(mean.result(), expected_mean.result(), observed.result(), expected.result())


def category_series(of_column: _Tables, axis: TimeAxis) -> dict[str, tuple[Floats, Floats]]:
    """Returns each category's observed and expected share."""
    means: dict[str, _WeightedMean] = defaultdict(lambda: _WeightedMean(axis, 2))
    for table, spans in _gathered(of_column, axis):
        (column,) = table.layout.columns
        if not column.categories:
            continue
        counts, usual = table.counts[:, 0], table.expected_counts[:, 0]
        both = np.stack([shares(counts), shares(usual)], axis=-1)
        for position, name in enumerate([*column.categories, OTHER_CATEGORIES]):
            means[name].add(spans, both[:, position], counts.sum(axis=1))
    return {name: tuple(mean.result().T) for name, mean in means.items()}


def change_series(tables: _Tables, axis: TimeAxis) -> dict[str, ChangeSeries]:
    """Returns how far each column was from what the reference expects, beyond what chance explains.

    The distance is that of Kolmogorov and Smirnov or, for categories, the total variation.
    """
    columns: dict[str, HistoryColumn] = {}
    distances: dict[str, _WeightedMean] = defaultdict(lambda: _WeightedMean(axis))
    usable: dict[str, _WeightedMean] = defaultdict(lambda: _WeightedMean(axis))
    for table, spans in _gathered(sorted(tables, key=lambda table: table.ends.max()), axis):
        values, distance = table.counts.sum(axis=-1, dtype=float), _distances(table)
        for position, column in enumerate(table.layout.columns):
            if not column.is_loss:
                columns[column.name] = column
                distances[column.name].add(spans, distance[:, position], values[:, position])
                usable[column.name].add(spans, ratio(values[:, position], table.rows), table.rows)
    return {
        name: ChangeSeries(column, distances[name].result(), 1 - usable[name].result())
        for name, column in columns.items()
    }


def loss_series(tables: _Tables, axis: TimeAxis) -> LossSeries | None:
    """Returns None if no loss was measured. After a change of measure, only the newest counts."""
    of_loss = [table for table in tables if table.layout.columns[0].is_loss]
    if not of_loss:
        return None
    table, spans = axis.gather(max(of_loss, key=lambda table: table.ends.max()))
    rows = axis.spread(spans, table.counts[..., 0])
    measured, estimated = ratio(axis.spread(spans, table.totals), rows, np.nan).T
    reference = ratio(axis.spread(spans, table.expected_totals).sum(axis=1), rows.sum(axis=1), np.nan)
    return LossSeries(table.layout.columns[0].name, rows[:, 0], measured, estimated, reference)


def _gathered(tables: Iterable[HistoryTable], axis: TimeAxis) -> Iterator[tuple[HistoryTable, Ints]]:
    return map(axis.gather, tables)


def _distances(table: HistoryTable) -> Floats:
    """Returns [entry, column], with NaN where the reference expects nothing."""
    expected = shares(table.expected_counts)
    gaps = shares(table.counts) - expected
    error = np.sqrt(ratio(1, table.counts.sum(axis=-1)))
    of_numbers = np.abs(np.cumsum(gaps, axis=-1)).max(axis=-1) - _CHANCE_OF_NUMBERS * error
    spread = np.sqrt((expected * (1 - expected)).clip(0)).sum(axis=-1)
    of_categories = np.abs(gaps).sum(axis=-1) / 2 - _CHANCE_OF_CATEGORIES * spread * error
    is_categorical = [column.kind == "categorical" for column in table.layout.columns]
    distances = np.where(is_categorical, of_categories, of_numbers).clip(0)
    return np.where(expected.any(axis=-1), distances, np.nan)
