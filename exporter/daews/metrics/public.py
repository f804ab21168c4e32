"""Reduces a model's samples to what a reader without a token may see. Every export passes through here.

The samples themselves say what is safe to show. Where they do not, as in a snapshot from an older daews, the
value is withheld.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from daews.config.schema import Model
from daews.episodes import disclosure, wording
from daews.metrics import catalog
from daews.metrics.samples import Sample
from daews.windows.cohorts import ALL

# Statistics of a cohort's rows in one window, and the series that counts those rows. The others, such as
# means and drift scores, are only ever made of `min_rows` values or more.
_COUNTED_BY = {
    catalog.PERFORMANCE.name: catalog.LABELLED_ROWS,
    catalog.CLASS_PERFORMANCE.name: catalog.LABELLED_ROWS,
    catalog.EXPECTED_PERFORMANCE.name: catalog.LABELLED_ROWS,
    catalog.ESTIMATED_PERFORMANCE.name: catalog.PREDICTED_ROWS,
    catalog.PREDICTION_UNCERTAINTY.name: catalog.PREDICTED_ROWS,
    catalog.DISAGREEMENT.name: catalog.PREDICTED_ROWS,
    catalog.INCONSISTENT.name: catalog.PREDICTED_ROWS,
}
# Every statistic that is a mean over rows, and the series that counts them.
_MEANS_OF = _COUNTED_BY | {catalog.FEATURE_MEAN.name: catalog.WINDOW_ROWS}
_SIZES = catalog.COHORT_ROWS, catalog.WINDOW_ROWS, catalog.EXPECTED_ROWS, catalog.LAYER_ROWS
_ROUNDED_DIGITS = 2


def public_samples(model: Model, samples: Sequence[Sample]) -> list[Sample]:
    """`samples` are those of the model and of its layers."""
    labels = _PublicLabels(model, samples)
    exported = (sample for sample in _public_values(model, samples) if sample.metric.name in catalog.METRICS)
    return [labels.applied_to(sample) for sample in exported]


def _public_values(model: Model, samples: Sequence[Sample]) -> Iterator[Sample]:
    """Withholds the statistics of too few rows, and rounds the means from which one could be derived."""
    rows: dict[str, dict[str, float]] = {metric.name: {} for metric in _MEANS_OF.values()}
    for metric, labels, value in samples:
        if metric.name in rows:
            rows[metric.name][labels[1]] = value
    must_round = {name: _leaves_few_rows(model, counts) for name, counts in rows.items()}
    for sample in samples:
        metric, labels, value = sample
        counter = _MEANS_OF.get(metric.name)
        if counter is None:
            yield sample
        elif metric.name not in _COUNTED_BY or rows[counter.name].get(labels[1], 0) >= model.min_rows:
            rounded = float(f"{value:.{_ROUNDED_DIGITS}g}")
            yield Sample(metric, labels, rounded) if must_round[counter.name] else sample
        elif metric == catalog.PERFORMANCE:
            yield Sample(catalog.UNDEFINED, (*labels, "few_labels"), 1)


def _leaves_few_rows(model: Model, rows: dict[str, float]) -> bool:
    """Returns whether `all`, less the larger cohorts of one split, would leave the mean of too few rows."""
    shown: defaultdict[str, float] = defaultdict(float)
    for cohort, count in rows.items():
        if cohort != ALL and count >= model.min_rows:
            shown[disclosure.split_cohort(model, cohort)[0]] += count
    return any(0 < rows.get(ALL, 0) - count < model.min_rows for count in shown.values())


class _PublicLabels:
    """Replaces the labels that come from rows. What is withheld gets a number, so its alerts still fire."""

    def __init__(self, model: Model, samples: Sequence[Sample]) -> None:
        self._model = model
        # Cohorts are numbered in the cohort index's order, which stays the same from window to window.
        cohorts = [labels[1] for metric, labels, _ in samples if metric.name == catalog.COHORT_ROWS.name]
        self._cohort_numbers = {name: number for number, name in enumerate(cohorts)}
        self._device_numbers: dict[str, int] = {}
        self._rows: defaultdict[str, float] = defaultdict(float)
        self._summaries: dict[str, str] = {}
        self._cohorts: dict[str, str] = {}
        sizes = {metric.name for metric in _SIZES}
        for metric, labels, value in samples:
            if metric.name in sizes:
                self._rows[labels[1]] = max(self._rows[labels[1]], value)
            elif metric.name == catalog.PUBLIC_SUMMARY.name:
                self._summaries[labels[1]] = labels[2]

    def applied_to(self, sample: Sample) -> Sample:
        labels = dict(zip(sample.metric.labels, sample.labels, strict=True))
        if "cohort" in labels:
            labels["cohort"] = self._cohort(labels["cohort"])
        if "device" in labels:
            labels["device"] = self._device(labels["device"])
        if "candidate" in labels:
            labels |= {role: self._release(labels[role]) for role in ("candidate", "incumbent")}
        if "summary" in labels:
            labels["summary"] = self._summaries.get(labels["episode"], wording.NO_PUBLIC_SUMMARY)
        return Sample(sample.metric, tuple(labels.values()), sample.value)

    def _cohort(self, name: str) -> str:
        if name not in self._cohorts:
            self._cohorts[name] = name
            if not disclosure.may_name_cohort(self._model, name, self._rows[name]):
                number = self._cohort_numbers.setdefault(name, len(self._cohort_numbers))
                self._cohorts[name] = f"{disclosure.split_cohort(self._model, name)[0]}=(withheld {number})"
        return self._cohorts[name]

    def _release(self, version: str) -> str:
        column = f"{self._model.version}="
        return version and self._cohort(column + version).removeprefix(column)

    def _device(self, name: str) -> str:
        if disclosure.may_name_device(self._model, name):
            return name
        return f"(withheld {self._device_numbers.setdefault(name, len(self._device_numbers) + 1)})"
