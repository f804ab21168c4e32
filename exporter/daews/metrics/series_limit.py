"""Keeps a model's samples within `max_series`, by leaving out the least important."""

from collections.abc import Iterator, Sequence

import numpy as np

from daews.arrays import Ints
from daews.levels.boundaries import Reading
from daews.metrics import catalog
from daews.metrics.catalog import Metric
from daews.metrics.samples import Sample


def within_series_limit(
    model: str,
    cohort_names: Sequence[str],
    urgent: Ints,
    calm: Ints,
    essential: list[list[Sample]],
    readings: dict[str, Reading],
    room: int,
) -> list[Sample]:
    """Returns the samples that fit in `room`, and one that counts the rest.

    The `essential` samples of a cohort are those that the rules need, so they are kept or dropped together.
    Those of `urgent` cohorts are kept whatever the room, and those of `calm` ones go before any reading.
    """
    samples = [sample for cohort in urgent for sample in essential[cohort]]
    dropped = 0
    for cohort in calm:
        if len(samples) + len(essential[cohort]) <= room:
            samples += essential[cohort]
        else:
            dropped += len(essential[cohort])
    for cohorts in (urgent, calm):
        for name, reading in readings.items():
            positions, series = np.nonzero(reading.known[-1, cohorts])
            kept = min(len(series), max(room - len(samples), 0))
            samples += _reading_samples(
                model, cohort_names, catalog.METRICS[name], reading, cohorts[positions[:kept]], series[:kept]
            )
            dropped += len(series) - kept
    return [*samples, Sample(catalog.SERIES_DROPPED, (model,), dropped)]


def _reading_samples(
    model: str, cohort_names: Sequence[str], metric: Metric, reading: Reading, cohorts: Ints, series: Ints
) -> Iterator[Sample]:
    """Yields the last window's sample for each pair of a cohort and a series."""
    further_labels = [reading.labels[label] for label in metric.labels[2:]]  # after the model and the cohort
    labels_of_series = list(zip(*further_labels, strict=True)) or [()]
    values = reading.values[-1, cohorts, series].tolist()
    for cohort, position, value in zip(cohorts.tolist(), series.tolist(), values, strict=True):
        yield Sample(metric, (model, cohort_names[cohort], *labels_of_series[position]), value)
