"""Recordings as the network's inputs, with what was true in each window."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from daews.arrays import Bools, Floats, Ints
from daews.encoders.inputs import INPUTS, LONG, InputFilters, line_up
from daews.encoders.observations import RecordedWindows
from daews.offline.evaluation.trial import Trial
from daews.offline.scenarios.events import Event
from daews.offline.training.recordings import Recording


@dataclass(frozen=True)
class LayerExamples:
    """One layer of a recording. Arrays are [window, cohort, ...]."""

    layer: str
    trial: Trial  # with the events that this layer can show, and no alerts
    vectors: Floats
    leading: Bools  # [..., signal], as are the rest
    compared: Bools
    material: Ints  # see `Take`
    rarity: Floats
    cusum: Floats

    @classmethod
    def of(cls, take: RecordedWindows, recording: Recording) -> Self:
        seen, layer = take.seen, take.layout.layer
        vectors, leading = InputFilters.empty(*seen.moments.shape[2:]).read(take.layout, seen)
        events = [told for each in recording.events if (told := _as_seen(each, layer, recording))]
        trial = Trial(
            events=events,
            alerts=[],
            horizon=recording.horizon,
            starts=take.starts,
            ends=take.ends,
            cohorts=take.cohorts,
        )
        compared, cusum = seen.compared[:, :, 0].copy(), seen.cusum.max(axis=2)
        return cls(layer, trial, vectors, leading, compared, take.material, seen.rarity, cusum)

    @property
    def scored(self) -> Bools:
        return np.asarray(self.compared.any(axis=-1))


@dataclass(frozen=True)
class StreamExamples:
    """The layers of a recording, and all its events."""

    lessons: list[LayerExamples]
    events: list[Event]

    @classmethod
    def of(cls, recording: Recording) -> Self:
        return cls([LayerExamples.of(each, recording) for each in recording.layers], recording.events)


def _as_seen(event: Event, layer: str, recording: Recording) -> Event | None:
    """A layer is taught only its own part of an event, since it cannot know of the others."""
    of_outcome = recording.label_column in event.features
    of_grounding = bool(set(recording.grounding_columns) & set(event.features))
    parts = {
        "observable": {"covariate", "representation", "label", "transient"},
        "outcome": {"label", "concept"},
        "grounding": {"grounding"},
    }
    if event.kind in parts[layer] or (layer == "observable" and "herald" in event.note and of_outcome):
        return event
    if event.kind != "mixed":
        return None
    kind = {
        "observable": "covariate" if of_outcome or of_grounding else "mixed",
        "outcome": of_outcome and "concept",
        "grounding": of_grounding and "grounding",
    }[layer]
    return event.model_copy(update={"kind": kind}) if kind else None


@dataclass(frozen=True)
class Samples:
    """Every scored window and cohort of some lessons, in their order."""

    line: Floats  # [step, input]: each cohort's vectors after its padding, end to end
    positions: Ints
    classes: Ints

    @classmethod
    def of(
        cls, lessons: Iterable[LayerExamples], where: Callable[[LayerExamples], Bools | bool] = lambda _: True
    ) -> Self:
        lines, positions, classes, length = [], [], [], 0
        for each in lessons:
            scored, wanted = each.scored, each.scored & where(each)
            padding = np.zeros((scored.shape[1], LONG - 1, len(INPUTS)), np.float32)
            own, at = line_up(padding, each.vectors, scored)
            lines.append(own.reshape(-1, len(INPUTS)))
            positions.append((length + at + own.shape[1] * np.arange(len(own)))[wanted])
            classes.append(each.trial.true_classes()[wanted])
            length += len(lines[-1])
        return cls(*map(np.concatenate, (lines, positions, classes)))

    def __len__(self) -> int:
        return len(self.positions)

    def horizons(self, chosen: Ints | slice) -> Floats:
        spans = np.lib.stride_tricks.sliding_window_view(self.line, (LONG, len(INPUTS)))[:, 0]
        return spans[self.positions[chosen] + 1 - LONG]

    def batches(self, size: int = 256) -> Iterator[Floats]:
        return (self.horizons(slice(first, first + size)) for first in range(0, len(self), size))


def lessons_of(streams: Iterable[StreamExamples]) -> list[LayerExamples]:
    return [lesson for each in streams for lesson in each.lessons]
