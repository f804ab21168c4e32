"""Computes the drawings of evaluation.html, as coordinates from 0 to 100 for the template's SVG."""

from dataclasses import dataclass

import numpy as np

from daews.arrays import Floats
from daews.episodes.episode import instant
from daews.offline.evaluation.block_sample import BlockSample
from daews.offline.evaluation.bootstrap import divided
from daews.offline.evaluation.probability import Forecasts
from daews.offline.evaluation.trial import Trial
from daews.offline.scenarios.events import SHAPES, micros

_POINTS = 400


@dataclass(frozen=True)
class Mark:
    style: str
    title: str
    x: float
    size: float = 0  # a band's width, or a dot's height


def _path(xs: Floats, ys: Floats) -> str:
    """Returns an SVG path through points that are given from 0 to 1. A NaN leaves a gap."""
    known = ~np.isnan(xs + ys)
    moves = np.where(np.append(False, known[:-1]), "L", "M")
    return "".join(f"{moves[at]}{100 * xs[at]:.2f} {100 - 100 * ys[at]:.1f}" for at in np.flatnonzero(known))


def timeline(trial: Trial) -> tuple[list[Mark], list[Mark], str]:
    """Returns the events' bands, the alerts, and the line of the highest probability among the cohorts."""
    start, length = trial.starts[0], trial.ends[-1] - trial.starts[0]

    def x(time: int) -> float:
        return round(float(np.clip(100 * (time - start) / length, 0, 100)), 2)

    bands = []
    for each in trial.events:
        onset = x(micros(each.onset))
        what = f"{each.shape or ''} {each.kind} in {', '.join(each.cohorts)}"
        title = f"{what} from {each.onset:%F %R}. {each.note}"
        style = "not-drift"
        if each.is_drift:
            style = "missed" if np.isnan(trial.delays[each]) else "found"
            early = x(micros(each.onset) - trial.horizon)
            bands.append(Mark("horizon", "The horizon", early, onset - early))
        bands.append(Mark(style, title.strip(), onset, max(x(micros(each.end)) - onset, 0.2)))
    alerts = [
        Mark(each.outcome, f"{each.outcome} at {instant(each.alert.at):%F %R}", x(each.alert.at))
        for each in trial.matches
    ]
    if trial.probability is None:
        return bands, alerts, ""
    firsts = np.arange(0, len(trial.ends), len(trial.ends) // _POINTS + 1)
    highest = np.fmax.reduceat(np.fmax.reduce(trial.probability, axis=1), firsts)
    return bands, alerts, _path((trial.ends[firsts] - start) / length, highest)


def delays(sample: BlockSample) -> tuple[list[tuple[str, list[Mark], int]], list[Mark]]:
    """Returns, for each shape of event, the dots of those detected and the number missed; and the axis."""
    found = [(event, delay) for trial in sample.trials for event, delay in trial.delays.items()]
    known = [delay for _, delay in found if not np.isnan(delay)]
    reach = max([4, *known]) - min([0, *known])
    step = next(s * 10**power for power in range(9) for s in (1, 2, 5) if 8 * s * 10**power >= reach)
    low, high = step * (min([0, *known]) // step - 1), step * (max([4, *known]) // step + 1)
    rows: list[tuple[str, list[Mark], int]] = []
    for shape in (*SHAPES, None):
        own = [(event, delay) for event, delay in found if event.shape == shape]
        dots = [
            Mark(
                "early" if delay < 0 else "late",
                f"{event.kind}: {delay:.3g}",
                100 * (delay - low) / (high - low),
                20 + at * 37 % 60,  # scatters the dots, so that equal delays stay apart
            )
            for at, (event, delay) in enumerate(own)
            if not np.isnan(delay)
        ]
        if own:
            rows.append((shape or "unstated", dots, len(own) - len(dots)))
    ticks = np.arange(low + step, high, step)
    return rows, [Mark("rule" if at else "zero", f"{at:g}", 100 * (at - low) / (high - low)) for at in ticks]


def reliability(sample: BlockSample) -> list[tuple[float, float, float, float, int]]:
    """Returns each bin's mean probability, its share with drift, that share's interval, and its count."""
    cells, predicted, actual = Forecasts.of(sample).reliability()
    used = cells[0] > 0
    shares = 100 * divided(actual, cells)[:, used]
    lows, highs = np.nanquantile(shares, [0.025, 0.975], axis=0) if used.any() else ([], [])
    return list(
        zip(100 * predicted[0, used] / cells[0, used], shares[0], lows, highs, cells[0, used], strict=True)
    )


def curves(sample: BlockSample) -> dict[str, str]:
    """Returns the precision-recall curves, by the style of their line."""
    found = {}
    both = {"reference": Forecasts.of(sample, lambda trial: trial.scores), "live": Forecasts.of(sample)}
    for style, forecasts in both.items():
        if forecasts.actual.any():
            recall, precision = (each[0] for each in forecasts.curve())
            kept = np.unique(np.searchsorted(recall, np.linspace(0, 1, _POINTS)))
            found[style] = _path(np.append(0, recall[kept]), np.append(precision[0], precision[kept]))
    return found
