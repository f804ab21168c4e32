"""Samples as the bytes that Prometheus scrapes."""

from collections.abc import Iterable

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from daews.snapshot.samples import Sample

Family = CounterMetricFamily | GaugeMetricFamily


class SampleCollector(Collector):
    """Groups samples, given in any order, into one family per metric."""

    def __init__(self, samples: Iterable[Sample]) -> None:
        self._families: dict[str, Family] = {}
        for metric, labels, value in samples:
            if metric.name not in self._families:
                family = CounterMetricFamily if metric.kind == "counter" else GaugeMetricFamily
                self._families[metric.name] = family(metric.name, metric.help)
            named = dict(zip(metric.labels, labels, strict=True))  # a model may add labels of its own
            self._families[metric.name].add_sample(metric.name, named, value)

    def collect(self) -> Iterable[Family]:
        return self._families.values()


def render(samples: Iterable[Sample], accept: str) -> tuple[bytes, str]:
    """The body and content type of a scrape with this Accept header."""
    encode, content_type = choose_encoder(accept)
    return encode(SampleCollector(samples)), content_type
