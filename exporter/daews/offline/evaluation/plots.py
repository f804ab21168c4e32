"""The plots of evaluation.html."""

from collections.abc import Iterator

import numpy as np

from daews.config.durations import SECOND
from daews.offline.evaluation.block_sample import BlockSample
from daews.offline.evaluation.bootstrap import divided
from daews.offline.evaluation.probability import Forecasts
from daews.offline.evaluation.trial import Trial
from daews.offline.scenarios.events import SHAPES
from daews.plots.spec import Mark, Plot, Series, rounded

_POINTS = 400


def timeline(trial: Trial, title: str) -> Plot:
    """Marks the events and the alerts, over the line of the highest probability among the cohorts."""
    firsts = np.arange(0, len(trial.ends), len(trial.ends) // _POINTS + 1)
    highest = np.full(len(firsts), np.nan)
    if trial.probability is not None:
        highest = np.fmax.reduceat(np.fmax.reduce(trial.probability, axis=1), firsts)
    alerts = [
        Mark(f"An alert: {each.outcome}", each.outcome, each.alert.at / SECOND) for each in trial.matches
    ]
    return Plot(
        title,
        [Series("warning probability", rounded(highest), "live", in_legend=False)],
        edges=(np.append(trial.starts[firsts], trial.ends[-1]) / SECOND).tolist(),
        zone="UTC",
        marks=[*_event_marks(trial), *alerts],
        percent=True,
        from_zero=True,
        y_limit=1,
        height=100,
    )


def _event_marks(trial: Trial) -> Iterator[Mark]:
    for event in trial.events:
        onset, style = event.onset.timestamp(), "not-drift"
        if event.is_drift:
            style = "missed" if np.isnan(trial.delays[event]) else "found"
            yield Mark("The horizon", "horizon", onset - trial.horizon / SECOND, onset, shaded=True)
        label = f"{event.shape or ''} {event.kind} in {', '.join(event.cohorts)}. {event.note}"
        yield Mark(label.strip(), style, onset, event.end.timestamp(), shaded=True)


def delays(sample: BlockSample) -> Plot | None:
    """Plots, for each shape of event, the share that had been detected after each delay."""
    found = [(event.shape, delay) for trial in sample.trials for event, delay in trial.delays.items()]
    if not found:
        return None
    known = [delay for _, delay in found if not np.isnan(delay)]
    x = np.unique(np.linspace(min([0, *known]) - 1, max([4, *known]) + 1, _POINTS).round(1))
    lines: list[Series] = []
    for shape in (*SHAPES, None):
        own = np.array([delay for each, delay in found if each == shape])
        if len(own):
            missed = int(np.isnan(own).sum())
            label = f"{shape or 'unstated'} ({len(own) - missed} detected, {missed} missed)"
            lines.append(Series(label, rounded((own <= x[:, None]).mean(axis=1)), f"category-{len(lines)}"))
    return Plot(
        "Share of the events detected",
        lines,
        x=x.tolist(),
        x_title="windows from the onset",
        marks=[Mark("The onset", "ink", 0)],
        percent=True,
        from_zero=True,
    )


def reliability(sample: BlockSample) -> Plot | None:
    """Plots each bin's share with drift, and that share's interval, at the bin's mean probability."""
    cells, predicted, actual = Forecasts.of(sample).reliability()
    used = cells[0] > 0
    if not used.any():
        return None
    shares = divided(actual, cells)[:, used]
    lows, highs = map(rounded, np.nanquantile(shares, [0.025, 0.975], axis=0))
    means = predicted[0, used] / cells[0, used]
    return Plot(
        "Reliability",
        [
            Series("95% interval", highs, "live", "band", lower=lows),
            Series("if calibrated", rounded(means), "reference", dashed=True),
            Series("share with drift or its precursor", rounded(shares[0]), "live", "points"),
        ],
        x=rounded(means),
        x_labels=[
            f"{mean:.2f}, in {n:,.0f} windows of cohorts"
            for mean, n in zip(means, cells[0, used], strict=True)
        ],
        x_title="warning probability",
        percent=True,
        from_zero=True,
        height=260,
    )


def precision_and_recall(sample: BlockSample) -> Plot | None:
    x, lines = np.linspace(0, 1, _POINTS + 1), []
    for label, style, forecasts in (
        ("statistical scores", "reference", Forecasts.of(sample, lambda trial: trial.scores)),
        ("warning probability", "live", Forecasts.of(sample)),
    ):
        if forecasts.actual.any():
            recall, precision = (each[0] for each in forecasts.curve())
            lines.append(Series(label, rounded(precision.take(recall.searchsorted(x), mode="clip")), style))
    if not lines:
        return None
    title = "Precision, by window and cohort"
    return Plot(title, lines, x=rounded(x), x_title="recall", percent=True, from_zero=True, height=260)
