"""Turns one window's readings into samples, within the model's cap on series."""

from collections.abc import Iterator, Sequence

import numpy as np

from daews.arrays import Ints
from daews.levels.boundaries import Reading
from daews.metrics import catalog
from daews.metrics.samples import Sample


def capped(
    model: str,
    cohorts: Sequence[str],
    order: Ints,
    urgent: int,
    groups: list[list[Sample]],
    readings: dict[str, Reading],
    room: int,
) -> Iterator[Sample]:
    """The first `urgent` cohorts of `order` have an open episode, and keep their `groups` whatever the room.

    A cohort's group, which the rules need whole, goes before any reading of a calm cohort.
    """
    dropped = 0
    for position, cohort in enumerate(order):
        if position < urgent or len(groups[cohort]) <= room:
            room -= len(groups[cohort])
            yield from groups[cohort]
        else:
            dropped += len(groups[cohort])
    for some in (order[:urgent], order[urgent:]):
        for name, reading in readings.items():
            metric = catalog.METRICS[name]
            rows, series = np.nonzero(reading.known[-1, some])
            kept = slice(0, max(room, 0))
            extra = list(zip(*(reading.labels[label] for label in metric.labels[2:]), strict=True)) or [()]
            values = reading.values[-1, some[rows[kept]], series[kept]].tolist()
            for cohort, at, value in zip(
                some[rows[kept]].tolist(), series[kept].tolist(), values, strict=True
            ):
                yield Sample(metric, (model, cohorts[cohort], *extra[at]), value)
            dropped += len(rows) - len(values)
            room -= len(values)
    yield Sample(catalog.SERIES_DROPPED, (model,), dropped)
