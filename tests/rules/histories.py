"""Random histories of a model: what a sidecar exports after each window, and the policy's levels."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from daews.levels.persistence import UNSEEN, LevelState, Thresholds, advance
from daews.metrics import catalog
from daews.metrics.samples import Sample, level_samples, threshold_samples

COHORTS = ("all", "site=a", "site=b")
KIND_OF_LAYER = {"observable": "drift", "outcome": "drift", "quality": "quality"}
FEATURES = 2
ALERTS = {
    ("drift", 1): {"alertname": "DaewsWeakSignal", "severity": "info", "daews_level": "1"},
    ("drift", 2): {"alertname": "DaewsEmergingDrift", "severity": "warning", "daews_level": "2"},
    ("drift", 3): {"alertname": "DaewsConfirmedDrift", "severity": "warning", "daews_level": "3"},
    ("drift", 4): {"alertname": "DaewsCriticalDrift", "severity": "critical", "daews_level": "4"},
    ("quality", 2): {"alertname": "DaewsDataQualityIncident", "severity": "warning"},
}


@dataclass
class State:
    """A model after one window."""

    samples: list[Sample]
    levels: dict[tuple[str, str], int] = field(default_factory=dict)  # by cohort and layer
    alerts: list[dict[str, str]] = field(default_factory=list)  # their labels


def history(
    model: str, rng: np.random.Generator, windows: int, unscored: float, start: int = 0
) -> list[State]:
    """The state after 0, 1, ... windows of a sidecar that began with an empty store at window `start`."""
    layers = {layer: _layer(model, layer, rng, windows, unscored) for layer in KIND_OF_LAYER}
    crossed = _spells(rng, (windows, len(COHORTS)), begin=0.01, end=0.4)
    episodes = [_Episodes(model, kind, start, rng) for kind in ("drift", "quality")]
    states = [State(_position(model, 0, 0))]
    for window in range(windows):
        state = State(_position(model, window + 1, 3600 * (start + window + 1)))
        for steps in layers.values():
            step = next(steps)
            state.samples += step.samples
            state.levels |= step.levels
        for cohort, flag in zip(COHORTS, crossed[window], strict=True):
            state.samples.append(Sample(catalog.BOUNDARY_CROSSED, (model, cohort), int(flag)))
            state.levels[cohort, "boundary"] = 4 * int(flag)
        for tracker in episodes:
            tracker.add_to(state, window)
        states.append(state)
    return states


def _position(model: str, closed: int, end: int) -> list[Sample]:
    return [Sample(catalog.WINDOWS_CLOSED, (model,), closed), Sample(catalog.WINDOW_END, (model,), end)]


def _spells(rng: np.random.Generator, shape: tuple[int, ...], begin: float, end: float) -> np.ndarray:
    """Runs of True along the first axis."""
    draws, spells = rng.random(shape), np.zeros(shape, bool)
    for window in range(1, shape[0]):
        spells[window] = np.where(spells[window - 1], draws[window] > end, draws[window] < begin)
    return spells


def _layer(
    model: str, layer: str, rng: np.random.Generator, windows: int, unscored: float
) -> Iterator[State]:
    # Scores and thresholds are all tenths, so that ties are common and `>` cannot pass for `>=`.
    k = int(rng.integers(2, 6))
    thresholds = Thresholds(
        q=int(rng.integers(2, k + 1)),
        k=k,
        stabilisation=int(rng.integers(1, 4)),
        breach=(rng.integers(4, 6) / 10, rng.integers(6, 8) / 10),
        on=(rng.integers(5, 7) / 10, rng.integers(7, 9) / 10),
        off=rng.integers(3, 5) / 10,
    )
    shape = (windows, len(COHORTS), FEATURES)
    raised = _spells(rng, shape, begin=0.04, end=0.15)
    scores, smoothed = (
        np.where(raised, rng.integers(4, 11, shape), rng.integers(0, top, shape)) / 10 for top in (8, 5)
    )
    material = rng.random(shape) < 0.6
    scored = ~_spells(rng, (*shape[:2], 1), begin=unscored, end=0.2) & (rng.random(shape) >= unscored)
    scored[:5, -1] = False  # one cohort turns up late
    level_state = LevelState.empty(thresholds, shape[1:])
    for window in range(windows):
        now = slice(window, window + 1)
        level_state, (levels,) = advance(
            level_state, thresholds, scores[now], smoothed[now], material[now], scored[now]
        )
        state = State(list(threshold_samples(model, layer, thresholds)))
        leading = (2 * levels + level_state.smoothed[0]).argmax(axis=1)
        for index, cohort in enumerate(COHORTS):
            state.samples += level_samples(model, cohort, layer, level_state, (index, leading[index]))
            if (level_state.scores[0, index] != UNSEEN).any():
                state.levels[cohort, layer] = int(levels[index].max())
        yield state


class _Episodes:
    """Gathers every raised cohort of one kind into an episode, whose words change when its level rises."""

    def __init__(self, model: str, kind: str, start: int, rng: np.random.Generator) -> None:
        self.model, self.kind, self.start, self.rng = model, kind, start, rng
        self.highest = 0
        self.reviewer = rng.spawn(1)[0]
        self.high_risk = kind == "drift" and model.endswith("1")

    def add_to(self, state: State, window: int) -> None:
        if self.kind == "drift":
            state.samples.append(Sample(catalog.HIGH_RISK, (self.model,), int(self.high_risk)))
        levels = {
            key: level
            for key, level in state.levels.items()
            if KIND_OF_LAYER.get(key[1], "drift") == self.kind
        }
        # A member can be below a cohort that another change raised, or claim more than the rules find.
        members = {
            key: level if level == 4 else int(self.rng.choice([level, level, 1, 2]))
            for key, level in levels.items()
            if level
        }
        if not members:
            self.highest = 0
            return
        level, (cohort, _) = max((min(claim, levels[key]), key) for key, claim in members.items())
        if not self.highest:
            self.since = self.start + window
        if level > self.highest:
            self.highest, self.cohort = level, cohort
        episode = (self.model, f"{self.kind}-{self.since}")
        words = (self.kind, self.cohort, "covariate", f"reached level {self.highest}", "look")
        state.samples += [
            Sample(catalog.EPISODE_INFO, (*episode, *words), 1),
            Sample(catalog.EPISODE_NOTIFICATION, (*episode, "unknown", ""), 1),
            Sample(catalog.EPISODE_SINCE, episode, 3600 * self.since),
            *(Sample(catalog.EPISODE_MEMBER, (*episode, *key), claim) for key, claim in members.items()),
        ]
        review = self.reviewer.choice(["none", "confirmed", "dismissed"], p=[0.6, 0.2, 0.2])
        if review == "dismissed":
            state.samples.append(Sample(catalog.EPISODE_DISMISSED, episode, 1))
            level *= level == 4
        elif review == "confirmed" and self.kind == "drift":
            state.samples.append(Sample(catalog.EPISODE_CONFIRMED, episode, 1))
            state.levels |= {key: 3 for key, claim in members.items() if claim == levels[key] == 2}
            level += level == 2
        if alert := ALERTS.get((self.kind, level)):
            if level == 3 and self.high_risk:
                alert = alert | {"severity": "critical"}
            state.alerts.append({**alert, "episode": episode[1], "cohort": self.cohort, "impact": "unknown"})
