"""The quick rendering of scrapes, against the client library's."""

from dataclasses import replace

from hypothesis import example, given, settings
from hypothesis import strategies as st

from daews.metrics.catalog import METRICS
from daews.metrics.exposition import PLAIN_TEXT, plain_families, render
from daews.metrics.samples import Sample


@settings(derandomize=True, deadline=None, database=None, max_examples=20)
@given(st.text(), st.floats() | st.booleans() | st.integers(0, 2**60))
@example('a\\"b\n{0}<1>', float("nan"))
def test_every_metric_is_written_as_the_library_writes_it(text, value):
    metrics = [
        *METRICS.values(),
        *(replace(each, labels=(*each.labels, "a_team")) for each in METRICS.values()),
    ]
    samples = [Sample(each, tuple(text + name for name in each.labels), value) for each in metrics]
    written = b"".join(header + lines for header, lines in plain_families(samples).items())
    assert written == render(samples, PLAIN_TEXT)[0]
