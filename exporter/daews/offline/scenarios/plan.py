"""Draws a sequence of events, each with the changes to the rows that bring it about."""

from dataclasses import dataclass

import numpy as np

from daews.arrays import Floats
from daews.config.schema import Model
from daews.episodes.episode import instant
from daews.errors import InputError
from daews.offline.scenarios import tuning
from daews.offline.scenarios.background import autocorrelated_noise
from daews.offline.scenarios.changes import Change
from daews.offline.scenarios.events import ALL, Event
from daews.offline.scenarios.settings import FAULTS, Settings, draw_count, pick

_Target = tuple[str, tuple[str, ...]]  # an effect and its columns


@dataclass(frozen=True)
class _RelativeChange:
    """A change whose start is given in windows from its event's onset."""

    target: _Target
    cohort: str
    offset: int
    strengths: Floats


class Planner:
    """Draws the kinds of event that a model's columns allow."""

    def __init__(self, model: Model, cohorts: list[str], settings: Settings, rng: np.random.Generator):
        self._model, self._cohorts, self._settings, self._rng = model, cohorts or [ALL], settings, rng
        self._numeric, self._embeddings = (
            [name for name, each in model.sent_features.items() if each.type == kind]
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
        self._single_kinds = [kind for kind, has in needs.items() if has]
        possible = {
            **needs,
            "mixed": len(self._mixable_with("covariate")) and self._numeric,
            "false_precursor": self._single_kinds,
        }
        self._kinds = [kind for kind in settings.kinds if possible.get(kind, self._numeric)]
        if settings.kinds and not self._kinds:
            raise InputError(
                f"model {model.name} has no column for these events; "
                "they need a numeric feature, a label, an embedding or grounding scores"
            )

    def plan(self, start: int, windows: int) -> tuple[list[Event], list[Change]]:
        """Draws events for the windows from `start`.

        Events never overlap, and the last one ends early enough for its alert to resolve.
        """
        events, changes = [], []
        length = self._model.window.micros
        previous_end = 0
        for _ in range(windows if self._kinds else 0):
            kind, shape = pick(self._rng, self._kinds), pick(self._rng, self._settings.shapes)
            main, precursor, note = self._draw(kind, shape)
            lead = -min(part.offset for part in main + precursor)
            duration = len(main[0].strengths)
            onset = previous_end + draw_count(self._rng, self._settings.gap) + lead
            if onset + duration + self._settings.gap[0] // 4 > windows:
                break
            previous_end = onset + duration
            began = start + onset * length
            fields = {
                "kind": kind,
                "shape": None if kind in ("transient", "fault", "false_precursor") else shape,
                "cohorts": [main[0].cohort],
                "features": [name for part in main for name in part.target[1]],
                "precursor": instant(began - lead * length) if lead else None,
                "precursor_cohorts": [part.cohort for part in precursor if part.cohort != main[0].cohort],
                "onset": instant(began),
                "end": instant(start + previous_end * length),
                "note": note,
            }
            events.append(Event.model_validate(fields))
            changes += [
                Change(*part.target, part.cohort, began + part.offset * length, length, part.strengths)
                for part in precursor + main
            ]
        return events, changes

    def _draw(self, kind: str, shape: str) -> tuple[list[_RelativeChange], list[_RelativeChange], str]:
        """Returns an event's own changes, those of its precursor, and a note that describes both."""
        rng, settings = self._rng, self._settings
        confined = shape == "subgroup" or rng.random() < settings.confined_chance
        cohort = pick(rng, self._cohorts) if confined else ALL
        size = rng.uniform(*settings.size)
        if kind == "fault":
            fault = pick(rng, [each for each in FAULTS if self._model.id or each != "duplicates"])
            columns = (pick(rng, self._numeric),) if fault in ("missing", "stuck") else ()
            strengths = np.full(draw_count(rng, tuning.FAULT_LENGTH), rng.uniform(*tuning.FAULT_SHARE))
            return [_RelativeChange((fault, columns), cohort, 0, strengths)], [], fault
        base = pick(rng, self._single_kinds) if kind == "false_precursor" else kind
        base = "covariate" if kind in ("transient", "mixed") else base
        if base == "covariate":
            size *= rng.choice([-1, 1])
        targets = [self._target(base)]
        if kind == "mixed":
            targets.append(self._target(pick(rng, self._mixable_with(base))))
        if kind == "false_precursor":
            name, part = self._precursor(base, targets[0], cohort, size)
            return (
                [_RelativeChange(part.target, part.cohort, 0, part.strengths)],
                [],
                f"{name}, of {base} drift",
            )
        if kind == "transient":
            profile = np.full(draw_count(rng, tuning.TRANSIENT_LENGTH), tuning.TRANSIENT_SIZE)
        else:
            profile = self._strength_profile(shape)
        main = [
            _RelativeChange(target, cohort, 0, profile * (abs(size) if at else size))
            for at, target in enumerate(targets)
        ]
        note = f"{' and '.join(effect for effect, _ in targets)} of size {abs(size) * profile.max():.2f}"
        if kind == "transient" or rng.random() >= settings.precursor_chance:
            return main, [], note
        name, part = self._precursor(base, targets[0], cohort, size)
        return main, [part], f"{note}, after a precursor: {name}"

    def _mixable_with(self, kind: str) -> list[str]:
        """Returns the kinds that make mixed drift together with `kind`.

        Label drift is left out, because it moves the features anyway.
        """
        return [each for each in self._single_kinds if each not in (kind, "label")]

    def _target(self, kind: str) -> _Target:
        rng = self._rng
        if kind == "covariate":
            chosen = rng.permutation(self._numeric)[: draw_count(rng, tuning.CHANGED_FEATURES)]
            return pick(rng, ("shift", "shift", "shift", "spread")), tuple(chosen.tolist())
        if kind == "representation":
            return pick(rng, ("displace", "displace", "deform")), (pick(rng, self._embeddings),)
        if kind == "grounding":
            return "shift", tuple(
                rng.permutation(self._scores)[: draw_count(rng, tuning.CHANGED_SCORES)].tolist()
            )
        assert self._model.label
        return "prevalence" if kind == "label" else "relation", (self._model.label.column,)

    def _strength_profile(self, shape: str) -> Floats:
        """Returns the share of its full size that a change has in each of its windows."""
        rng, settings = self._rng, self._settings
        if shape == "recurring":
            period = draw_count(rng, settings.period)
            return (np.arange(2 * period + period // 2) % period < period // 2).astype(float)
        ramp = draw_count(rng, settings.ramp) if shape == "gradual" else 0
        rise = np.linspace(0, 1, ramp + 1)[1:] ** rng.uniform(*settings.ramp_power)
        return np.concatenate([rise, np.ones(draw_count(rng, settings.duration))])

    def _precursor(self, kind: str, target: _Target, cohort: str, size: float) -> tuple[str, _RelativeChange]:
        """Draws one of the patterns in PRECURSORS, and returns its name and its change."""
        rng, settings = self._rng, self._settings
        name, lead = pick(rng, settings.precursors), draw_count(rng, settings.lead)
        growth = np.linspace(tuning.PRECURSOR_START, 1, lead)
        strengths = size * rng.uniform(*settings.faintness) * growth
        if name == "flicker":
            strengths = tuning.FLICKER_GAIN * strengths * (rng.random(lead) < tuning.FLICKER_CHANCE * growth)
        elif name == "unrest":
            swings = autocorrelated_noise(rng, (lead,), tuning.UNREST_MEMORY)
            strengths = strengths * (np.abs(swings) if kind == "grounding" else swings)
        elif name == "foothold":
            cohort = pick(rng, self._cohorts) if cohort == ALL else cohort
        else:
            target = self._leading_quantity(kind, target)
        return name, _RelativeChange(target, cohort, -lead, strengths)

    def _leading_quantity(self, kind: str, target: _Target) -> _Target:
        """Returns what moves before the drift: a spread, the model's certainty, or human corrections."""
        prediction = self._model.prediction
        if kind == "covariate":
            return "spread", target[1]
        if kind == "representation":
            return "deform", target[1]
        if kind == "grounding":
            return ("flag", (self._corrections,)) if self._corrections else target
        return ("shrink", (prediction.column,)) if prediction and prediction.task != "multiclass" else target
