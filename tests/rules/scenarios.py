"""What Prometheus can scrape, minute by minute, and which state of the policy it should then show."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from rules.histories import State, history

MINUTES = 60
Rng = np.random.Generator


@dataclass
class Deployment:
    """One model in one cluster."""

    model: str
    pods: dict[str, list[State | None]]  # for each minute; None if there is nothing to scrape
    truth: list[State] = field(default_factory=list)
    cluster: str = "east"


def _clock(rng: Rng, minutes: int = MINUTES) -> np.ndarray:
    """Windows closed by each minute: sometimes none between scrapes, sometimes several."""
    return rng.choice([0, 1, 1, 1, 2, 3], minutes).cumsum()


def _deploy(model: str, states: list[State], **pods: np.ndarray) -> Deployment:
    """Pods show the state at their count of windows, or nothing at -1. The newest yet shown is the truth."""
    newest = np.maximum.accumulate(np.max(list(pods.values()), axis=0))
    shown = {pod: [states[n] if n >= 0 else None for n in counts] for pod, counts in pods.items()}
    return Deployment(model, shown, [states[max(n, 0)] for n in newest])


def _during(counts: np.ndarray, start: int, stop: int | None = None) -> np.ndarray:
    shown = np.full(len(counts), -1)
    shown[start:stop] = counts[start:stop]
    return shown


def _world(
    model: str, rng: Rng, minutes: int = MINUTES, unscored: float = 0
) -> tuple[list[State], np.ndarray]:
    clock = _clock(rng, minutes)
    return history(model, rng, clock[-1], unscored), clock


def _alerting_minute(states: list[State], clock: np.ndarray) -> int:
    """A minute just after an alert was firing, so that losing sight then would matter."""
    return next(minute for minute in range(15, 40) if states[clock[minute - 1]].alerts)


def steady(model: str, rng: Rng) -> list[Deployment]:
    states, clock = _world(model, rng)
    return [_deploy(model, states, a=clock)]


def unscored_windows(model: str, rng: Rng) -> list[Deployment]:
    states, clock = _world(model, rng, unscored=0.15)
    return [_deploy(model, states, a=clock)]


def failing_scrapes(model: str, rng: Rng) -> list[Deployment]:
    states, clock = _world(model, rng)
    return [_deploy(model, states, a=np.where(rng.random(MINUTES) < 0.4, -1, clock))]


def pod_change(model: str, rng: Rng) -> list[Deployment]:
    """A gap before the second pod, which at first has no window; an overlap with the third."""
    states, clock = _world(model, rng)
    change = _alerting_minute(states, clock)
    second = _during(clock, change + 2, change + 18)
    second[change + 2 : change + 9] = 0
    return [_deploy(model, states, a=_during(clock, 0, change), b=second, c=_during(clock, change + 14))]


def two_hour_outage(model: str, rng: Rng) -> list[Deployment]:
    states, clock = _world(model, rng, minutes=MINUTES + 120)
    start = _alerting_minute(states, clock)
    counts = clock.copy()
    counts[start : start + 120] = -1
    return [_deploy(model, states, a=counts)]


def skewed_replicas(model: str, rng: Rng) -> list[Deployment]:
    """Each of three is up to two scrapes behind, and now and then cannot be scraped."""
    states, clock = _world(model, rng)

    def replica() -> np.ndarray:
        seen = np.maximum.accumulate(clock[np.maximum(np.arange(MINUTES) - rng.integers(0, 3, MINUTES), 0)])
        return np.where(rng.random(MINUTES) < 0.2, -1, seen)

    return [_deploy(model, states, a=replica(), b=replica(), c=replica())]


def frozen_replica(model: str, rng: Rng) -> list[Deployment]:
    """One freezes during an alert, and for a quarter of an hour is the only one left."""
    states, clock = _world(model, rng)
    freeze = _alerting_minute(states, clock) - 1
    live = clock.copy()
    live[freeze + 12 : freeze + 27] = -1
    return [_deploy(model, states, a=live, b=np.minimum(clock, clock[freeze]))]


def fresh_prometheus(model: str, rng: Rng) -> list[Deployment]:
    """Prometheus starts with no past, in the middle of an incident."""
    states, clock = _world(model, rng, minutes=MINUTES + 40)
    start = _alerting_minute(states, clock) - 1
    return [_deploy(model, states, a=clock[start : start + MINUTES])]


def two_clusters(model: str, rng: Rng) -> list[Deployment]:
    """The same model and pod names; one cluster loses its sidecar while the other keeps going."""
    (east,), (west,) = steady(model, rng), failing_scrapes(model, rng)
    west.cluster = "west"
    return [east, west]


def _start_over(model: str, rng: Rng, pod: str, first_window: int) -> list[Deployment]:
    states, clock = _world(model, rng)
    loss = _alerting_minute(states, clock)
    counts = np.maximum(clock - clock[loss + 6], 0)
    before = _deploy(model, states, a=_during(clock, 0, loss))
    after = _deploy(model, history(model, rng, counts[-1], 0, first_window), a=_during(counts, loss + 2))
    old = before.pods.get(pod, [None] * MINUTES)
    pods = before.pods | {pod: [new or shown for new, shown in zip(after.pods["a"], old, strict=True)]}
    truth = [(after if count else before).truth[minute] for minute, count in enumerate(counts)]
    return [Deployment(model, pods, truth)]


def new_pod_with_empty_store(model: str, rng: Rng) -> list[Deployment]:
    """Its count starts again, and it is believed from its first window."""
    return _start_over(model, rng, pod="b", first_window=1000)


def same_pod_with_empty_store(model: str, rng: Rng) -> list[Deployment]:
    """Even when it is then fed older history."""
    return _start_over(model, rng, pod="a", first_window=0)


Scenario = Callable[[str, Rng], list[Deployment]]
SCENARIOS: list[Scenario] = [
    steady,
    unscored_windows,
    failing_scrapes,
    pod_change,
    two_hour_outage,
    skewed_replicas,
    frozen_replica,
    fresh_prometheus,
    two_clusters,
    new_pod_with_empty_store,
    same_pod_with_empty_store,
]
