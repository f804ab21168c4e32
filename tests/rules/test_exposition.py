import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families as parse_openmetrics
from prometheus_client.parser import text_string_to_metric_families as parse_text

from daews.metrics import catalog
from daews.metrics.exposition import render
from daews.metrics.samples import Sample

HOSTILE = 'a"} 1\ndaews_fake{x="\\é'


@pytest.mark.parametrize(
    ("accept", "content_type", "parse"),
    [
        ("", "text/plain; version=0.0.4", parse_text),
        ("application/openmetrics-text;version=1.0.0", "application/openmetrics-text", parse_openmetrics),
    ],
)
def test_samples_in_any_order_come_back_as_families(accept, content_type, parse):
    samples = [
        Sample(catalog.WINDOW_ROWS, ("m", HOSTILE), 3),
        Sample(catalog.ROWS_ACCEPTED, ("m",), 7),
        Sample(catalog.WINDOW_ROWS, ("m", "all"), 4),
    ]
    body, given_type = render(iter(samples), accept)
    assert given_type.startswith(content_type)
    assert [(family.type, [each[:3] for each in family.samples]) for family in parse(body.decode())] == [
        (
            "gauge",
            [
                ("daews_window_rows", {"model": "m", "cohort": HOSTILE}, 3),
                ("daews_window_rows", {"model": "m", "cohort": "all"}, 4),
            ],
        ),
        ("counter", [("daews_rows_accepted_total", {"model": "m"}, 7)]),
    ]
