"""No label value that leaves the process is longer than Mimir accepts."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from daews.metrics import catalog
from daews.metrics.exposition import PLAIN_TEXT, plain_families, render
from daews.metrics.samples import Sample

RENDERERS = {
    "library": lambda samples: render(samples, PLAIN_TEXT)[0],
    "templates": lambda samples: b"".join(map(b"".join, plain_families(samples).items())),
}


def scraped_summaries(renderer, summaries):
    samples = [
        Sample(catalog.EPISODE_INFO, ("pump", "e1", "drift", "all", "covariate", summary, "Look."), 1)
        for summary in summaries
    ]
    (family,) = text_string_to_metric_families(RENDERERS[renderer](samples).decode())
    return [sample.labels["summary"] for sample in family.samples]


@pytest.mark.parametrize("renderer", RENDERERS)
@pytest.mark.parametrize("character", ["a", "é", "温", '"'])
def test_long_values_are_shortened_and_stay_distinct(renderer, character):
    first, second = scraped_summaries(renderer, [character * 3000 + "1", character * 3000 + "2"])
    assert 2040 < len(first.encode()) <= 2048
    assert first.startswith(character * 600)
    assert first != second


@pytest.mark.parametrize("renderer", RENDERERS)
def test_a_value_at_the_limit_is_unchanged(renderer):
    assert scraped_summaries(renderer, ["é" * 1024]) == ["é" * 1024]
