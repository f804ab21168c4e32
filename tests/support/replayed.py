"""Replay results made to order, for tests of what is shown."""

from itertools import pairwise

import numpy as np

from daews.config.durations import HOUR
from daews.config.schema import Model
from daews.episodes.episode import Episode, Finding, Histogram, instant
from daews.monitor.outputs.timeline import History, Timeline
from daews.report.replay_result import ReplayResult

START = 1_767_225_600_000_000  # 2026-01-01


def shifted_histogram(shift: float = 1.0) -> Histogram:
    rng = np.random.default_rng(0)
    reference, live = rng.normal(20, 3, 5000), rng.normal(20 + 3 * shift, 3, 500)
    edges = np.quantile(reference, np.linspace(0, 1, 33))
    shares = [
        np.histogram(np.clip(rows, *edges[[0, -1]]), edges)[0] / len(rows) for rows in (reference, live)
    ]
    return Histogram(
        kind="numeric",
        labels=[f"{low:.1f} to {high:.1f}" for low, high in pairwise(edges)],
        edges=edges.tolist(),
        reference=shares[0].tolist(),
        live=shares[1].tolist(),
    )


def episode(window: int, cohort: str, kind: str = "drift", level: int = 2, feature: str = "temp") -> Episode:
    common = {"cohort": cohort, "feature": feature, "score": 0.99}
    categories = Histogram(
        kind="categorical", labels=[feature, "b", "other"], reference=[0.6, 0.4, 0], live=[0.3, 0.5, 0.2]
    )
    drift = [
        Finding(
            signal="cusum",
            text="up by 3.0, or 1.0 standard deviations",
            histogram=shifted_histogram(),
            **common,
        ),
        Finding(signal="psi", text="20% of rows are unseen values", histogram=categories, **common),
    ]
    quality = [
        Finding(signal="missing", text="54% missing, usually 2%", expected=0.02, observed=0.54, **common)
    ]
    raised_at, resolved_at = (instant(START + (window + later) * HOUR) for later in (1, 11))
    return Episode(
        id=f"{kind}-{window}",
        model="fleet",
        kind=kind,
        level=level,
        diagnosis="covariate" if kind == "drift" else "data_quality",
        layers=["observable"],
        cohorts=[cohort],
        features=[feature],
        raised_at=raised_at,
        resolved_at=resolved_at,
        firing=[] if kind == "drift" and level < 2 else [(raised_at, resolved_at)],
        since=instant(START + (window - 3) * HOUR),
        summary=f"{feature} changed in {cohort}",
        next_step=f"Inspect the source of {feature}.",
        evidence=drift * 4 if kind == "drift" else quality,
    )


def outcome(windows: int, cohorts: list[str], episodes: list[Episode], unscored: float = 0.0) -> ReplayResult:
    names = ("all", *cohorts)
    shape = (windows, len(names))
    levels, faulty = np.zeros(shape, np.int8), np.zeros(shape, bool)
    starts = START + np.arange(windows) * HOUR
    for each in episodes:
        first = int((each.raised_at - instant(START)).total_seconds()) // 3600 - 1
        target, value = (levels, each.level) if each.kind == "drift" else (faulty, True)
        target[first : first + 10, names.index(each.cohorts[0])] = value
    scored = np.random.default_rng(1).random(shape) >= unscored
    paused = np.zeros(shape, bool)
    timeline = Timeline(
        names, starts, starts + HOUR, np.full(shape, 50), levels, scored, np.zeros(shape), faulty, paused
    )
    model = Model(name="fleet", timestamp="t", features={"temp": "numeric"})
    return ReplayResult(History(model, timeline, episodes, "calibrated", 720.0, []), windows * 50, {}, [], [])


def crowded_outcome() -> ReplayResult:
    """9,000 windows, 200 cohorts and 500 alerts, with unscored windows scattered so as to compress badly."""
    cohorts = [f"site=s{number:03}" for number in range(200)]
    episodes = [
        episode(
            5 + 17 * at, cohorts[at * 7 % 200], "drift" if at % 4 else "quality", 4 if at % 50 == 1 else 2
        )
        for at in range(500)
    ]
    return outcome(9000, cohorts, episodes, unscored=0.02)
