"""Renders samples as the bytes that Prometheus scrapes."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from daews.metrics.catalog import Metric
from daews.metrics.label_limit import bounded_label
from daews.metrics.samples import Sample

Family = CounterMetricFamily | GaugeMetricFamily
# Every Prometheus reads this format whatever it asked for, so one rendering serves all scrapes.
PLAIN_TEXT = "text/plain;version=0.0.4"
_format_number: Callable[[float], str] = floatToGoString
_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", '"': r"\""})


class SampleCollector(Collector):
    """Groups samples, given in any order, into one family per metric."""

    def __init__(self, samples: Iterable[Sample]) -> None:
        self._families: dict[str, Family] = {}
        for metric, labels, value in samples:
            if metric.name not in self._families:
                family = CounterMetricFamily if metric.kind == "counter" else GaugeMetricFamily
                self._families[metric.name] = family(metric.name, metric.help)
            named = dict(zip(metric.labels, map(bounded_label, labels), strict=True))
            self._families[metric.name].add_sample(metric.name, named, value)

    def collect(self) -> Iterable[Family]:
        return self._families.values()


def render(samples: Iterable[Sample], accept: str) -> tuple[bytes, str]:
    """Returns the body and content type of a scrape with this Accept header."""
    encode, content_type = choose_encoder(accept)
    return encode(SampleCollector(samples)), content_type


def plain_families(samples: Iterable[Sample]) -> dict[bytes, bytes]:
    """Returns the lines that `render` gives as PLAIN_TEXT, under each metric's header, but much faster."""
    lines: defaultdict[bytes, list[str]] = defaultdict(list)
    # The key is the id, since hashing a metric would cost more than its line. The value keeps that id alive.
    layouts: dict[int, tuple[Metric, list[str], str]] = {}
    for metric, labels, value in samples:
        if id(metric) not in layouts:
            header, template = _layout(metric)
            layouts[id(metric)] = metric, lines[header], template
        _, metric_lines, template = layouts[id(metric)]
        metric_lines.append(template.format(*map(_escaped, labels), value=_format_number(value)))
    return {header: "".join(metric_lines).encode() for header, metric_lines in lines.items()}


@lru_cache(4096)
def _layout(metric: Metric) -> tuple[bytes, str]:
    """Returns the header and a template for `str.format`, both made from the library's own rendering."""
    placeholders = tuple(f"<{position}>" for position in range(len(metric.labels)))
    *header, line = render([Sample(metric, placeholders, 0)], PLAIN_TEXT)[0].splitlines(keepends=True)
    series = line.decode().rpartition(" ")[0].replace("{", "{{").replace("}", "}}")
    return b"".join(header), series.replace('"<', '"{').replace('>"', '}"') + " {value}\n"


@lru_cache(4096)
def _escaped(label: str) -> str:
    return bounded_label(label).translate(_ESCAPES)
