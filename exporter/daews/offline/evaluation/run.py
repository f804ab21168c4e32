"""Replays folds or scenarios, and gathers every metric of them."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from daews.episodes.episode import instant
from daews.offline.evaluation.block_sample import BlockSample
from daews.offline.evaluation.bootstrap import Estimate, Figures
from daews.offline.evaluation.detection import detection_metrics
from daews.offline.evaluation.probability import probability_metrics
from daews.offline.evaluation.trial import Trial
from daews.offline.scenarios.scenario import Scenario


@dataclass(frozen=True)
class Evaluation:
    source: str
    protocol: dict[str, Any] = field(default_factory=dict)
    sample: BlockSample | None = None  # none if only a store was measured
    metrics: Figures = field(default_factory=dict)
    parts: list[dict[str, Any]] = field(default_factory=list)  # a summary of each trial
    operations: Figures = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        trials = self.sample.trials if self.sample else ()
        return {
            "source": self.source,
            "protocol": self.protocol,
            "metrics": _figures_as_json(self.metrics) or {"absent": "no data was replayed"},
            "operations": _figures_as_json(self.operations) or {"absent": "no store was read; add --store"},
            "notes": self.notes,
            "parts": [part | _details(trial) for part, trial in zip(self.parts, trials, strict=True)],
        }


def _figures_as_json(figures: Figures) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for name, figure in figures.items():
        if isinstance(figure, Estimate):
            result[name] = figure.as_json()
        else:
            result[name] = {group: estimate.as_json() for group, estimate in figure.items()}
    return result


def _details(trial: Trial) -> dict[str, Any]:
    delays = {event: None if np.isnan(delay) else delay for event, delay in trial.delays.items()}
    return {
        "events": [
            each.model_dump(mode="json") | ({"delay": delays[each]} if each.is_drift else {})
            for each in trial.events
        ],
        "alerts": [
            {
                "at": instant(each.alert.at).isoformat(),
                "cohorts": each.alert.cohorts,
                "outcome": each.outcome,
                "event": trial.events.index(each.event) if each.event else None,
            }
            for each in trial.matches
        ],
    }


def _with_probabilities(scenario: Scenario) -> Scenario:
    """An evaluation measures the probability of drift, which the default leaves out. It changes no level."""
    if scenario.model.encoders != "harm":
        return scenario
    return replace(scenario, model=scenario.model.model_copy(update={"encoders": "inform"}))


def evaluate_scenarios(
    source: str,
    protocol: dict[str, Any],
    scenarios: Iterable[Scenario],
    on_part: Callable[[int, dict[str, Any]], None] = lambda *_: None,
) -> Evaluation:
    """Replays and measures the scenarios. `on_part` gets each one's number and summary as it finishes."""
    trials, parts, seconds, notes = [], [], [], []
    for number, scenario in enumerate(scenarios, 1):
        began = time.process_time()
        history = _with_probabilities(scenario).replay()
        seconds.append(time.process_time() - began)
        trial = Trial.of(history, scenario.events, scenario.horizon)
        trials.append(trial)
        notes += history.notes
        parts.append(
            {
                "from": instant(trial.starts[0]).isoformat(),
                "until": instant(trial.ends[-1]).isoformat(),
                "windows": len(trial.ends),
                "scored_share": float(history.timeline.scored[:, 0].mean()),
                "window_seconds": trial.window / 1e6,
                "reference_rows": len(scenario.reference),
                "calibration": history.calibration,
                "budget_windows": history.budget_windows,
            }
        )
        on_part(number, parts[-1])
    sample = BlockSample(trials)
    sizes = [len(each.ends) for each in trials]
    # A replay is timed as a whole, so each is one block.
    firsts = np.repeat([numbers[0] for numbers in sample.numbers], sizes)
    latency = sample.blocks.mean(firsts, np.repeat(1000 * np.divide(seconds, sizes), sizes), "no windows")
    metrics = detection_metrics(sample) | probability_metrics(sample) | {"latency": latency}
    return Evaluation(source, protocol, sample, metrics, parts, notes=list(dict.fromkeys(notes)))
