"""The encoders' output for some windows, and how gauges and episodes show it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from daews.arrays import Bools, Floats
from daews.encoders.classes import CLASSES, across_layers, uncertainty
from daews.episodes.episode import Episode
from daews.episodes.outlook import Outlook, early_warning_fields
from daews.episodes.tracker import OpenEpisode
from daews.levels.boundaries import Reading
from daews.metrics import catalog
from daews.metrics.samples import Sample

# Each layer of a model has these.
GAUGES = (catalog.WARNING_PROBABILITY, catalog.CLASS_UNCERTAINTY, catalog.CLASS_PROBABILITY)


@dataclass(frozen=True)
class Forecast:
    """The encoders' output. Arrays are [window, cohort, ...], with NaN where the encoders did not run."""

    probability: Floats  # that drift is under way
    classes: Floats  # [..., class]: the probability of each class
    harm: Floats  # the probability of harm over the coming week
    digest: str = ""  # identifies the weights
    early: Bools | None = None  # [..., signal]: the detectors alone would not give level 2

    @classmethod
    def empty(cls, shape: tuple[int, ...]) -> Self:
        shapes = shape, (*shape, len(CLASSES)), shape
        probability, classes, harm = (np.full(each, np.nan, np.float32) for each in shapes)
        return cls(probability, classes, harm)

    def with_outlook(self, opened: OpenEpisode, window: int) -> Episode:
        """Returns the episode with the forecast for its leading cohort, in the window that raised it."""
        episode = opened.episode
        probability = float(self.probability[window, opened.lead])
        if episode.kind != "drift" or episode.outlook or episode.confidence is None or np.isnan(probability):
            return episode
        classes = self.classes[window, opened.lead]
        outlook = Outlook(
            probability=round(probability, 4),
            classes={name: round(each, 4) for name, each in zip(CLASSES, classes.tolist(), strict=True)},
            uncertainty=round(float(uncertainty(classes)), 4),
            weights=self.digest,
            early=episode.level == 2 and self._raised_by_encoders_alone(opened, window),
        )
        confidence = round(episode.confidence * outlook.discount, 4)
        updated = episode.model_copy(update={"outlook": outlook, "confidence": confidence})
        return updated.model_copy(
            update=early_warning_fields(outlook, updated.summary, updated.public_summary)
        )

    def _raised_by_encoders_alone(self, opened: OpenEpisode, window: int) -> bool:
        if self.early is None:
            return False
        signals = self.early.shape[-1]  # the positions after these are boundaries
        return all(cell[1] < signals and self.early[window, *cell] for cell in opened.members)

    def readings(self) -> dict[str, Reading]:
        """Returns the gauges' values in the last window. A cohort that was not scored there has none."""
        classes = self.classes[-1:]
        gauge_values = (
            self.probability[-1:, :, None],
            uncertainty(classes)[..., None],
            classes,
            self.harm[-1:, :, None],
        )
        return {
            metric.name: Reading(
                np.nan_to_num(values).astype(float).round(4),
                ~np.isnan(values),
                dict.fromkeys(metric.labels[2:], CLASSES),
            )
            for metric, values in zip((*GAUGES, catalog.HARM_PROBABILITY), gauge_values, strict=True)
        }


def with_classes_joined(samples: Iterable[Sample]) -> Iterator[Sample]:
    """Yields the samples of a model's layers, with their class probabilities combined for each cohort."""
    probabilities: defaultdict[tuple[str, ...], list[float]] = defaultdict(list)
    for sample in samples:
        if sample.metric == catalog.CLASS_PROBABILITY:
            probabilities[sample.labels[:2]].append(sample.value)
        elif sample.metric != catalog.CLASS_UNCERTAINTY:
            yield sample
    for labels, values in probabilities.items():
        # The cap on series may have cut a layer's classes short.
        if len(values) % len(CLASSES) == 0:
            classes = across_layers(list(np.reshape(values, (-1, len(CLASSES)))))
            yield Sample(catalog.CLASS_UNCERTAINTY, labels, round(float(uncertainty(classes)), 4))
            for name, value in zip(CLASSES, classes.round(4).tolist(), strict=True):
                yield Sample(catalog.CLASS_PROBABILITY, (*labels, name), value)
