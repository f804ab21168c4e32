"""The plots of one column in one cohort: its values over time, its flaws, and its distribution."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from daews.arrays import ratio
from daews.episodes.episode import Episode
from daews.history.series import category_series, change_series, number_series
from daews.plots.distributions import distribution_plot
from daews.plots.histograms import period_histogram
from daews.plots.period import CohortPeriod
from daews.plots.spec import Plot, Series, rounded
from daews.windows.cohorts import ALL

_MOST_CATEGORIES = 3
_HEIGHT = 220
_MEANING_BY_TYPE = {
    "embedding": "A row's value is its distance from the reference's centroid.",
    "text": "A row's value is its share of words that the reference lacks.",
}


def column_plot(view: CohortPeriod, name: str) -> Plot | None:
    """Returns None if the period has no history of the column."""
    tables = view.of_column(name)
    if not tables:
        return None
    (column,) = tables[-1].layout.columns
    if column.has_mean:
        has_quantiles = bool(column.edges) and not column.discrete
        lines = _quantile_lines(view, name) if has_quantiles else _mean_lines(view, name)
        feature = view.context.model.columns.get(name)
        return _plot(view, name, lines, note=_MEANING_BY_TYPE.get(feature.type, "") if feature else "")
    if column.categories:
        note = "These categories changed most. A dashed line is the share that the reference expects."
        return _plot(view, name, _category_lines(view, name), is_share=True, note=note)
    distance = change_series(tables, view.axis)[name].distance
    reason = (
        "The column is sensitive" if column.sensitive else "The reference has no categories of this column"
    )
    lines = [Series("distance from the reference", rounded(distance), "change")]
    return _plot(view, name, lines, is_share=True, note=f"{reason}, so its values are not shown.")


def unusable_plot(view: CohortPeriod, name: str) -> Plot | None:
    if not (tables := view.of_column(name)):
        return None
    shares = [(peers, "its peers", "peers") for peers in [view.peers_of_column(name)] if peers]
    lines = [
        Series(label, rounded(change_series(each, view.axis)[name].unusable.round(4)), style)
        for each, label, style in [*shares, (tables, "missing or invalid", "quality")]
    ]
    plot = _plot(view, name, lines, is_share=True)
    return plot and replace(plot, title=f"Missing or invalid values of {plot.title}", height=_HEIGHT * 3 // 4)


def period_distribution_plot(view: CohortPeriod, name: str, period_name: str = "this period") -> Plot | None:
    histogram = period_histogram(view.of_column(name))
    return distribution_plot(histogram, ("reference", period_name), f"Distribution of {_subject(view, name)}")


def _plot(
    view: CohortPeriod, name: str, lines: list[Series], *, is_share: bool = False, note: str = ""
) -> Plot | None:
    known = [line for line in lines if any(value is not None for value in line.values)]
    if not known:
        known, note = lines[-1:], "There is nothing to plot in this period."
    fields = {"series": known, "percent": is_share, "from_zero": is_share, "note": note, "height": _HEIGHT}
    return view.plot(_subject(view, name), _naming(view, name), **fields)


def _subject(view: CohortPeriod, name: str) -> str:
    return name if view.cohort == ALL else f"{name} in {view.cohort}"


def _naming(view: CohortPeriod, name: str) -> Iterator[Episode]:
    return (episode for episode in view.episodes if name in episode.features)


def _quantile_lines(view: CohortPeriod, name: str) -> list[Series]:
    own, peers = (
        number_series(tables, view.axis) for tables in (view.of_column(name), view.peers_of_column(name))
    )
    low, median, high = map(rounded, own.quantiles.T)
    usual_low, usual_median, usual_high = map(rounded, own.expected_quantiles.T)
    return [
        Series("expected 10% to 90%", usual_high, "reference", "band", lower=usual_low),
        Series("10% to 90%", high, "live", "band", lower=low),
        Series("expected median", usual_median, "reference", dashed=True),
        Series("its peers' median", rounded(peers.quantiles[:, 1]), "peers"),
        Series("median", median, "live"),
    ]


def _mean_lines(view: CohortPeriod, name: str) -> list[Series]:
    """For a column with few values, whose quantiles hardly move, and for one without a reference."""
    own, peers = (
        number_series(tables, view.axis) for tables in (view.of_column(name), view.peers_of_column(name))
    )
    return [
        Series("expected mean", rounded(own.expected_mean), "reference", dashed=True),
        Series("its peers' mean", rounded(peers.mean), "peers"),
        Series("mean", rounded(own.mean), "live"),
    ]


def _category_lines(view: CohortPeriod, name: str) -> list[Series]:
    shares = category_series(view.of_column(name), view.axis)

    def change(category: str) -> float:
        observed, expected = shares[category]
        return float(np.nansum(ratio((observed - expected) ** 2, observed + expected) * view.traffic.rows))

    most_changed = sorted(shares, key=change, reverse=True)[:_MOST_CATEGORIES]
    lines = []
    for position, category in enumerate(most_changed):
        observed, expected = (rounded(each.round(4)) for each in shares[category])
        style = f"category-{position}"
        lines.append(Series(f"{category}, expected", expected, style, dashed=True, in_legend=False))
        lines.append(Series(category, observed, style))
    if of_peers := category_series(view.peers_of_column(name), view.axis).get(most_changed[0]):
        lines.append(Series(f"{most_changed[0]} in its peers", rounded(of_peers[0].round(4)), "peers"))
    return lines
