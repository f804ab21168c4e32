"""Turns recordings into training examples: the network's inputs, with what was true in each window."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from daews.arrays import Bools, Floats, Ints
from daews.encoders.inputs import INPUTS, LONG, InputFilters, append_scored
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
    material: Ints  # see `RecordedWindows.material`
    rarity: Floats
    cusum: Floats

    @classmethod
    def of(cls, windows: RecordedWindows, recording: Recording) -> Self:
        outputs, layer = windows.seen, windows.layout.layer
        vectors, leading = InputFilters.empty(*outputs.moments.shape[2:]).read(windows.layout, outputs)
        visible = (_visible_part(event, layer, recording) for event in recording.events)
        events = [event for event in visible if event]
        trial = Trial(
            events=events,
            alerts=[],
            horizon=recording.horizon,
            starts=windows.starts,
            ends=windows.ends,
            cohorts=windows.cohorts,
        )
        compared, cusum = outputs.compared[:, :, 0].copy(), outputs.cusum.max(axis=2)
        return cls(layer, trial, vectors, leading, compared, windows.material, outputs.rarity, cusum)

    @property
    def scored(self) -> Bools:
        return np.asarray(self.compared.any(axis=-1))


@dataclass(frozen=True)
class StreamExamples:
    """The layers of a recording, and all its events."""

    layers: list[LayerExamples]
    events: list[Event]

    @classmethod
    def of(cls, recording: Recording) -> Self:
        return cls([LayerExamples.of(each, recording) for each in recording.layers], recording.events)


def _visible_part(event: Event, layer: str, recording: Recording) -> Event | None:
    """Returns the part of an event that a layer can show, or None. A layer is trained only on that."""
    of_outcome = recording.label_column in event.features
    of_grounding = bool(set(recording.grounding_columns) & set(event.features))
    visible_kinds = {
        "observable": {"covariate", "representation", "label", "transient"},
        "outcome": {"label", "concept"},
        "grounding": {"grounding"},
    }
    if event.kind in visible_kinds[layer] or (
        layer == "observable" and "herald" in event.note and of_outcome
    ):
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
    """Every scored window and cohort of some layers, in order."""

    sequence: Floats  # [step, input]: each cohort's vectors after its padding, end to end
    positions: Ints  # the step at which each sample ends
    classes: Ints  # each sample's true class

    @classmethod
    def of(
        cls, layers: Iterable[LayerExamples], where: Callable[[LayerExamples], Bools | bool] = lambda _: True
    ) -> Self:
        lines, positions, classes = [], [], []
        length = 0
        for layer in layers:
            scored, wanted = layer.scored, layer.scored & where(layer)
            padding = np.zeros((scored.shape[1], LONG - 1, len(INPUTS)), np.float32)
            padded, steps = append_scored(padding, layer.vectors, scored)
            lines.append(padded.reshape(-1, len(INPUTS)))
            positions.append((length + steps + padded.shape[1] * np.arange(len(padded)))[wanted])
            classes.append(layer.trial.true_classes()[wanted])
            length += len(lines[-1])
        return cls(*map(np.concatenate, (lines, positions, classes)))

    def __len__(self) -> int:
        return len(self.positions)

    def horizons(self, chosen: Ints | slice) -> Floats:
        """Returns the network's input for the chosen samples, as [sample, step, input]."""
        spans = np.lib.stride_tricks.sliding_window_view(self.sequence, (LONG, len(INPUTS)))[:, 0]
        return spans[self.positions[chosen] + 1 - LONG]

    def batches(self, size: int = 256) -> Iterator[Floats]:
        return (self.horizons(slice(first, first + size)) for first in range(0, len(self), size))


def layers_of_streams(streams: Iterable[StreamExamples]) -> list[LayerExamples]:
    return [layer for stream in streams for layer in stream.layers]
