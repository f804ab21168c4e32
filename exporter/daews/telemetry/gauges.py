"""Exports the series of /metrics as observable gauges."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from opentelemetry.metrics import CallbackOptions, Observation
from opentelemetry.sdk.metrics import MeterProvider, ObservableGauge
from opentelemetry.sdk.metrics.export import InMemoryMetricReader, MetricProducer, ScopeMetrics

from daews.metrics.catalog import METRICS
from daews.metrics.label_limit import bounded_label
from daews.metrics.samples import Sample

_READINGS_PER_METER = 60


class ObservableGauges(MetricProducer):
    """Reads all series at once for each export.

    Totals are gauges too: they outlive the process, so as sums each restart would look like a burst.

    The SDK remembers every set of labels that it has seen, and episodes and devices come and go. The gauges
    therefore belong to a meter of their own, which is replaced now and then.
    """

    def __init__(self, read: Callable[[], Iterable[Sample]]) -> None:
        self._read = read
        self._current: defaultdict[str, list[Sample]] = defaultdict(list)
        self._readings = 0

    def produce(self, timeout_millis: float = 10_000) -> Iterable[ScopeMetrics]:
        if self._readings % _READINGS_PER_METER == 0:
            self._replace_meter()
        self._readings += 1
        self._current.clear()
        for sample in self._read():  # once, so that all gauges show the same window
            self._current[sample.metric.name].append(sample)
        data = self._reader.get_metrics_data()
        if data is None:
            return []
        return [scope for resource in data.resource_metrics for scope in resource.scope_metrics]

    def _replace_meter(self) -> None:
        # `max_series` is the limit; the SDK's own would fold all but 2,000 series into one.
        self._reader = InMemoryMetricReader(cardinality_limits={ObservableGauge: sys.maxsize})
        self._provider = MeterProvider([self._reader], shutdown_on_exit=False)
        meter = self._provider.get_meter("daews")
        for name, metric in METRICS.items():
            meter.create_observable_gauge(name, [partial(self._observe, name)], description=metric.help)

    def _observe(self, name: str, _: CallbackOptions) -> Iterator[Observation]:
        for metric, labels, value in self._current[name]:
            yield Observation(float(value), dict(zip(metric.labels, map(bounded_label, labels), strict=True)))
