"""Draws events one after another, each with the changes that bring it about."""

from dataclasses import dataclass

import numpy as np

from daews.arrays import Floats
from daews.config.schema import Model
from daews.episodes.episode import instant
from daews.errors import InputError
from daews.offline.scenarios.background import wander
from daews.offline.scenarios.changes import Change
from daews.offline.scenarios.events import ALL, Event
from daews.offline.scenarios.settings import FAULTS, Settings, count, pick

_Target = tuple[str, tuple[str, ...]]  # an effect and its columns


@dataclass(frozen=True)
class _Part:
    """A change, placed in windows from its event's onset."""

    target: _Target
    cohort: str
    offset: int
    strengths: Floats


class Planner:
    def __init__(self, model: Model, cohorts: list[str], settings: Settings, rng: np.random.Generator):
        self._model, self._cohorts, self._settings, self._rng = model, cohorts or [ALL], settings, rng
        self._numeric, self._embeddings = (
            [name for name, each in model.features.items() if each.type == kind]
            for kind in ("numeric", "embedding")
        )
        scores = {term: each.name for term, each in model.grounding.scores.items()} if model.grounding else {}
        self._corrections = scores.pop("human_correction", None)
        self._scores = list(scores.values())
        needs = {
            "covariate": self._numeric,
            "label": model.label,
            "concept": model.label,
            "representation": self._embeddings,
            "grounding": self._scores,
        }
        self._pure = [kind for kind, has in needs.items() if has]
        possible = {
            **needs,
            "mixed": len(self._partners("covariate")) and self._numeric,
            "false_precursor": self._pure,
        }
        self._kinds = [kind for kind in settings.kinds if possible.get(kind, self._numeric)]
        if settings.kinds and not self._kinds:
            raise InputError(
                f"model {model.name} has no column for these events; "
                "they need a numeric feature, a label, an embedding or grounding scores"
            )

    def plan(self, start: int, windows: int) -> tuple[list[Event], list[Change]]:
        """For so many windows from `start`. Events never overlap, and the last ends in time to clear."""
        events, changes, at, length = [], [], 0, self._model.window.micros
        for _ in range(windows if self._kinds else 0):
            kind, shape = pick(self._rng, self._kinds), pick(self._rng, self._settings.shapes)
            main, early, note = self._draw(kind, shape)
            lead, lasts = -min(part.offset for part in main + early), len(main[0].strengths)
            onset = at + count(self._rng, self._settings.gap) + lead
            if onset + lasts + self._settings.gap[0] // 4 > windows:
                break
            at, began = onset + lasts, start + onset * length
            told = {
                "kind": kind,
                "shape": None if kind in ("transient", "fault", "false_precursor") else shape,
                "cohorts": [main[0].cohort],
                "features": [name for part in main for name in part.target[1]],
                "precursor": instant(began - lead * length) if lead else None,
                "precursor_cohorts": [part.cohort for part in early if part.cohort != main[0].cohort],
                "onset": instant(began),
                "end": instant(start + at * length),
                "note": note,
            }
            events.append(Event.model_validate(told))
            changes += [
                Change(*part.target, part.cohort, began + part.offset * length, length, part.strengths)
                for part in early + main
            ]
        return events, changes

    def _draw(self, kind: str, shape: str) -> tuple[list[_Part], list[_Part], str]:
        """The event's own parts, those of its precursor, and a note on both."""
        rng, settings = self._rng, self._settings
        confined = shape == "subgroup" or rng.random() < settings.confined_chance
        cohort, size = pick(rng, self._cohorts) if confined else ALL, rng.uniform(*settings.size)
        if kind == "fault":
            fault = pick(rng, [each for each in FAULTS if self._model.id or each != "duplicates"])
            columns = (pick(rng, self._numeric),) if fault in ("missing", "stuck") else ()
            strengths = np.full(count(rng, (6, 16)), rng.uniform(0.6, 0.9))
            return [_Part((fault, columns), cohort, 0, strengths)], [], fault
        base = pick(rng, self._pure) if kind == "false_precursor" else kind
        base = "covariate" if kind in ("transient", "mixed") else base
        size *= rng.choice([-1, 1]) if base == "covariate" else 1
        targets = [self._target(base)]
        if kind == "mixed":
            targets.append(self._target(pick(rng, self._partners(base))))
        if kind == "false_precursor":
            name, part = self._precursor(base, targets[0], cohort, size)
            return [_Part(part.target, part.cohort, 0, part.strengths)], [], f"{name}, of {base} drift"
        course = np.full(count(rng, (1, 2)), 2.0) if kind == "transient" else self._course(shape)
        main = [
            _Part(target, cohort, 0, course * (abs(size) if at else size))
            for at, target in enumerate(targets)
        ]
        note = f"{' and '.join(effect for effect, _ in targets)} of size {abs(size) * course.max():.2f}"
        if kind == "transient" or rng.random() >= settings.precursor_chance:
            return main, [], note
        name, part = self._precursor(base, targets[0], cohort, size)
        return main, [part], f"{note}, after a precursor: {name}"

    def _partners(self, kind: str) -> list[str]:
        """Label drift moves the features anyway, so with covariate drift it would be no distinct mix."""
        return [each for each in self._pure if each not in (kind, "label")]

    def _target(self, kind: str) -> _Target:
        rng = self._rng
        if kind == "covariate":
            chosen = rng.permutation(self._numeric)[: count(rng, (1, 3))]
            return pick(rng, ("shift", "shift", "shift", "spread")), tuple(chosen.tolist())
        if kind == "representation":
            return pick(rng, ("displace", "displace", "deform")), (pick(rng, self._embeddings),)
        if kind == "grounding":
            return "shift", tuple(rng.permutation(self._scores)[: count(rng, (1, 2))].tolist())
        assert self._model.label
        return "prevalence" if kind == "label" else "relation", (self._model.label.column,)

    def _course(self, shape: str) -> Floats:
        rng, settings = self._rng, self._settings
        if shape == "recurring":
            period = count(rng, settings.period)
            return (np.arange(2 * period + period // 2) % period < period // 2).astype(float)
        ramp = count(rng, settings.ramp) if shape == "gradual" else 0
        rise = np.linspace(0, 1, ramp + 1)[1:] ** rng.uniform(*settings.ramp_power)
        return np.concatenate([rise, np.ones(count(rng, settings.duration))])

    def _precursor(self, kind: str, target: _Target, cohort: str, size: float) -> tuple[str, _Part]:
        rng, settings = self._rng, self._settings
        name, lead = pick(rng, settings.precursors), count(rng, settings.lead)
        growth = np.linspace(0.5, 1, lead)
        strengths = size * rng.uniform(*settings.faintness) * growth
        if name == "flicker":  # the change comes and goes, ever more often, like a loose contact
            strengths = 1.5 * strengths * (rng.random(lead) < 0.6 * growth)
        elif name == "unrest":  # the columns swing together, ever wider
            swings = wander(rng, (lead,), 0.6)
            strengths = strengths * (np.abs(swings) if kind == "grounding" else swings)
        elif name == "foothold":  # weak but steady, and in one cohort first
            cohort = pick(rng, self._cohorts) if cohort == ALL else cohort
        else:
            target = self._herald(kind, target)
        return name, _Part(target, cohort, -lead, strengths)

    def _herald(self, kind: str, target: _Target) -> _Target:
        """Another quantity moves first: spread, the model's certainty, latent geometry or corrections."""
        prediction = self._model.prediction
        if kind == "covariate":
            return "spread", target[1]
        if kind == "representation":
            return "deform", target[1]
        if kind == "grounding":
            return ("flag", (self._corrections,)) if self._corrections else target
        return ("shrink", (prediction.column,)) if prediction and prediction.task != "multiclass" else target
