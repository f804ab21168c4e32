"""The test of H3 must be able to fall either way."""

import numpy as np
import polars as pl
import pytest

from benchmarks.h3 import judge


@pytest.mark.parametrize("informed", [True, False])
def test_a_score_passes_only_if_it_knows_more_than_similarity(informed):
    rng, size = np.random.default_rng(0), 2000
    model = rng.integers(3, size=size)
    label = (rng.random(size) < 0.15 + 0.35 * model).astype(int)
    similarity = rng.normal(size=size) - label
    answers = pl.DataFrame(
        {
            "source": [f"source {at // 2}" for at in range(size)],
            "output": "an answer",
            "model": model,
            "label": label,
            "similarity": similarity,
            "confidence": rng.random(size),
            "grounding_drift": rng.normal(size=size) + (2 * label if informed else -similarity),
        }
    )
    found = judge(answers, resamples=30)
    assert found.correlations["score alone"]["share of failures"].low > 0.3
    assert found.supported == informed
