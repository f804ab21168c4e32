"""The plots that say whether a model is healthy: its loss, traffic, data quality and columns."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from daews.arrays import Floats
from daews.episodes.episode import Episode
from daews.episodes.wording import number
from daews.history.series import ChangeSeries, loss_series
from daews.plots.marks import MARK_NAMES
from daews.plots.period import CohortPeriod
from daews.plots.spec import HeatLayer, HeatRow, Plot, Series, rounded

_POINTS, _HEIGHT = 130, 130
_MOST_ROWS = 40
_LEAST_IMPORTANCE = 0.05  # so that a large change ranks above none, however little the column matters


def is_about_loss(episode: Episode) -> bool:
    return "outcome" in episode.layers


def is_about_rows(episode: Episode) -> bool:
    return episode.diagnosis in ("ingestion", "cohort_mix")


def overview_plots(view: CohortPeriod) -> list[Plot]:
    """Returns three small plots, or two if the loss is unknown."""
    view = replace(view, context=replace(view.context, points=_POINTS))
    return [plot for make in (loss_plot, traffic_plot, _quality_plot) if (plot := make(view))]


def loss_plot(view: CohortPeriod) -> Plot | None:
    loss = loss_series(view.tables, view.axis)
    if not loss:
        return None
    lines = [
        Series("estimated", rounded(loss.estimated), "estimate"),
        Series("measured", rounded(loss.measured), "live"),
        Series("reference", rounded(loss.reference), "ink", dashed=True),
    ]
    known = [line for line in lines if any(value is not None for value in line.values)]
    note = "No labels have come for this period."
    if loss.labelled.any():
        measured, usual = (_mean(each, loss.labelled) for each in (loss.measured, loss.reference))
        last = loss.measured[loss.labelled > 0][-1]
        note = f"Last {number(last)}; over this period {number(measured)}, against {number(usual)}."
    harm = (episode for episode in view.episodes if is_about_loss(episode) and episode.firing)
    return view.plot(f"Loss ({loss.measure})", harm, series=known, from_zero=True, height=_HEIGHT, note=note)


def traffic_plot(view: CohortPeriod) -> Plot | None:
    windows, traffic = view.windows_per_span, view.traffic
    title, windows = ("Rows", np.ones(len(view.axis))) if windows is None else ("Rows in a window", windows)
    lines = [
        Series("arrived", rounded(traffic.rows / windows), "live"),
        Series("expected", rounded(traffic.expected_rows / windows), "ink", dashed=True),
    ]
    note = f"{np.nansum(traffic.rows):,.0f} over this period."
    incidents = filter(is_about_rows, view.episodes)
    return view.plot(title, incidents, series=lines, from_zero=True, height=_HEIGHT, note=note)


def _quality_plot(view: CohortPeriod) -> Plot | None:
    unusable, rows = view.traffic.unusable, np.nan_to_num(view.traffic.rows)
    return view.plot(
        "Data quality",
        (episode for episode in view.episodes if episode.kind == "quality" and episode.features),
        series=[Series("missing or invalid values", rounded(unusable.round(4)), "quality")],
        percent=True,
        from_zero=True,
        height=_HEIGHT,
        note=f"{_mean(unusable, rows):.2%} over this period." if rows.any() else "",
    )


def _mean(values: Floats, weights: Floats) -> float:
    return float(np.nansum(values * weights) / weights.sum())


def ranked_columns(view: CohortPeriod) -> list[str]:
    """Returns first the columns of warnings that fire now, and then by importance times change."""
    firing = {name for episode in view.episodes if episode.is_firing for name in episode.features}
    importances = [each.column.importance for each in view.changes.values()]
    # The prediction has no importance, and ranks with the feature that has the most.
    greatest = max(filter(None, importances), default=1)

    def priority(change: ChangeSeries) -> tuple[bool, float, float]:
        importance = greatest if change.column.importance is None else change.column.importance
        size = float(np.nansum(np.fmax(change.distance, change.unusable)))
        return (
            change.column.name in firing,
            (importance + _LEAST_IMPORTANCE) * size,
            importance,
        )

    return [each.column.name for each in sorted(view.changes.values(), key=priority, reverse=True)]


def heat_map(
    view: CohortPeriod, link_to: Callable[[str], str | None], chosen: str | None = None
) -> Plot | None:
    rows, ranked = [], ranked_columns(view)
    for name in ranked[:_MOST_ROWS]:
        change = view.changes[name]
        layers = [
            HeatLayer(
                "distance from the reference", rounded(change.distance.round(2)), "change", is_share=True
            ),
            HeatLayer("missing or invalid", rounded(change.unusable.round(2)), "quality", is_share=True),
        ]
        marks = view.marks_of(episode for episode in view.episodes if name in episode.features)
        importance = "" if change.column.importance is None else f"{change.column.importance:.0%}"
        rows.append(HeatRow(name, layers, marks, importance, link_to(name), chosen=name == chosen))
    styles = sorted({mark.style for row in rows for mark in row.marks})
    legend = {
        "unlike the reference": "change",
        "missing or invalid": "quality",
        "not compared": "unknown as-hatched",
        **{MARK_NAMES[style]: f"{style} as-underline" for style in styles},
    }
    title = "Columns, by importance and change"
    note = f"These are the first {len(rows)} of {len(ranked):,}." if ranked[len(rows) :] else ""
    return view.plot(title, (), kind="heat_map", rows=rows, extra_legend=legend, note=note) if rows else None
