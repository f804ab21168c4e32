"""What the encoders gave, and how it is shown: as gauges, and in an episode."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from daews.arrays import Bools, Floats
from daews.encoders.classes import CLASSES, across_layers, uncertainty
from daews.episodes.episode import Episode
from daews.episodes.outlook import Outlook, worded
from daews.episodes.tracker import OpenEpisode
from daews.levels.boundaries import Reading
from daews.metrics import catalog
from daews.metrics.samples import Sample

GAUGES = (catalog.WARNING_PROBABILITY, catalog.CLASS_UNCERTAINTY, catalog.CLASS_PROBABILITY)


@dataclass(frozen=True)
class Forecast:
    """Arrays are [window, cohort, ...]. Probabilities are NaN where the encoders did not run."""

    probability: Floats
    classes: Floats
    digest: str = ""  # of the weights
    early: Bools | None = None  # [..., signal]: the detectors alone would not give level 2

    @classmethod
    def empty(cls, shape: tuple[int, ...]) -> Self:
        return cls(np.full(shape, np.nan, np.float32), np.full((*shape, len(CLASSES)), np.nan, np.float32))

    def inform(self, opened: OpenEpisode, window: int) -> Episode:
        """The episode with the encoders' view of its leading cohort, as of the window that raised it."""
        episode, probability = opened.episode, float(self.probability[window, opened.lead])
        if episode.kind != "drift" or episode.outlook or episode.confidence is None or np.isnan(probability):
            return episode
        classes, early = self.classes[window, opened.lead], self.early
        outlook = Outlook(
            probability=round(probability, 4),
            classes={name: round(each, 4) for name, each in zip(CLASSES, classes.tolist(), strict=True)},
            uncertainty=round(float(uncertainty(classes)), 4),
            weights=self.digest,
            early=early is not None
            and episode.level == 2
            and all(cell[1] < early.shape[-1] and early[window, *cell] for cell in opened.members),
        )
        confidence = round(episode.confidence * outlook.discount, 4)
        told = episode.model_copy(update={"outlook": outlook, "confidence": confidence})
        return told.model_copy(update=worded(outlook, told.summary, told.public_summary))

    def readings(self) -> dict[str, Reading]:
        """Of the last window. A cohort that it did not score has none."""
        classes = self.classes[-1:]
        shown = self.probability[-1:, :, None], uncertainty(classes)[..., None], classes
        return {
            metric.name: Reading(
                np.nan_to_num(values).astype(float).round(4),
                ~np.isnan(values),
                dict.fromkeys(metric.labels[2:], CLASSES),
            )
            for metric, values in zip(GAUGES, shown, strict=True)
        }


def with_classes_joined(samples: Iterable[Sample]) -> Iterator[Sample]:
    """The samples of a model and its streams, with one distribution over the classes for each cohort."""
    found: defaultdict[tuple[str, ...], list[float]] = defaultdict(list)
    for sample in samples:
        if sample.metric == catalog.CLASS_PROBABILITY:
            found[sample.labels[:2]].append(sample.value)
        elif sample.metric != catalog.CLASS_UNCERTAINTY:
            yield sample
    for labels, values in found.items():
        # The cap on series may have cut a layer's classes short.
        if len(values) % len(CLASSES) == 0:
            classes = across_layers(list(np.reshape(values, (-1, len(CLASSES)))))
            yield Sample(catalog.CLASS_UNCERTAINTY, labels, round(float(uncertainty(classes)), 4))
            for name, value in zip(CLASSES, classes.round(4).tolist(), strict=True):
                yield Sample(catalog.CLASS_PROBABILITY, (*labels, name), value)
