"""A fit in blocks gives the baseline of a fit in one piece, in less memory. A larger model is refused."""

import tracemalloc

import msgspec
import numpy as np
import polars as pl
import pytest

from daews.config.schema import Model
from daews.drift import tuning as drift_tuning
from daews.errors import InputError
from daews.ingest import array_spool
from daews.ingest.array_spool import ArraySpool
from daews.monitor.fitting.from_reference import learn_baseline
from daews.windows import seasonality
from daews.windows.summaries import blocks
from support import golden_streams
from support.streams import Stream, as_reference, changed, during, run, warnings_of


def use_smallest_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 6000)
    monkeypatch.setattr(blocks, "MAX_WHOLE_VALUES", 0)
    monkeypatch.setattr(array_spool, "_MEMORY_BYTES", 0)


def leaves(node, place=""):
    if isinstance(node, msgspec.Struct):
        node = msgspec.structs.asdict(node)
    if isinstance(node, dict | list | tuple):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from leaves(child, f"{place}/{key}")
    else:
        yield place, node


def with_flaws():
    """A reference with an outage of one column, a silent device, and a cohort too thin for its own anchor."""
    keys, rows, _ = golden_streams.cohorts_and_devices()
    hour = golden_streams.HOUR
    rows = changed(rows, hour.is_between(-40, -39), x=None).filter(
        (hour < -20) | (pl.col("unit") != "unit-4")
    )
    return keys, changed(rows, hour == -5, site=pl.lit("rare")), None


@pytest.mark.parametrize(
    "stream",
    [
        with_flaws,
        golden_streams.embeddings,
        golden_streams.provisional_reference,
        golden_streams.regression_releases,
    ],
    ids=lambda stream: stream.__name__,
)
def test_the_baseline_does_not_depend_on_the_blocks(stream, monkeypatch):
    keys, rows, _ = stream()
    model = Model(name="m", **keys)
    reference = as_reference(model, rows)
    whole = learn_baseline(model, reference)
    use_smallest_blocks(monkeypatch)
    cut = learn_baseline(model, reference)

    assert cut.step_threshold == pytest.approx(whole.step_threshold, rel=1e-3)
    found, expected = (dict(leaves([each.baseline.dump(), each.fleet.dump()])) for each in (cut, whole))
    assert found.keys() == expected.keys()
    for place, value in expected.items():
        if np.asarray(value).dtype.kind == "f":
            # Rounding may move one simulated alert across a threshold.
            np.testing.assert_allclose(found[place], value, rtol=1e-2, atol=1e-3, err_msg=place)
        else:
            assert np.array_equal(found[place], value), place


def test_a_fit_in_blocks_needs_a_fraction_of_the_memory(monkeypatch):
    stream = Stream(features=8, cohorts=40, rows=1, seconds=60)
    model = stream.model()
    reference = as_reference(model, stream.draw(48))
    monkeypatch.setattr(drift_tuning, "BOOTSTRAP_PATHS", 4)  # tracing makes the simulation slow
    monkeypatch.setattr(drift_tuning, "BOOTSTRAP_WINDOWS", 10)

    def peak():
        tracemalloc.start()
        try:
            learn_baseline(model, reference)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    whole = peak()
    use_smallest_blocks(monkeypatch)
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 64_000)
    assert peak() < whole / 3


def test_a_profile_without_room_for_a_cycle_still_finds_a_change(monkeypatch):
    stream = Stream(cohorts=3)
    reference, live = stream.split(24 * 21, 30)
    monkeypatch.setattr(seasonality, "_MAX_PROFILE_VALUES", 40 * 4 * 6 * 32)
    baseline = learn_baseline(stream.model(), as_reference(stream.model(), reference)).baseline
    history = run(stream.model(), reference, changed(live, during(10, 30, "s1"), f0=pl.col("f0") + 1))

    assert [effect.shape[:2] for effect in baseline.drift.anchor.profile.effects] == [
        (24, 4),
        (7, 4),
        (168, 1),
    ]
    assert [(warning.cohorts[0], warning.features[0]) for warning in warnings_of(history)] == [
        ("site=s1", "f0")
    ]


@pytest.mark.parametrize(
    ("features", "cohorts", "message"),
    [(100, 700, "701 cohorts x 100 columns x 128 bins is 8,972,800"), (1, 1400, "1,401 cohorts x 128 bins")],
)
def test_a_model_that_is_too_large_is_refused(features, cohorts, message):
    stream = Stream(features=features, cohorts=cohorts, rows=2)
    model = stream.model(bins=128, max_cohorts=5000, min_rows=2)
    with pytest.raises(InputError, match=message):
        learn_baseline(model, as_reference(model, stream.draw(1)))


def test_a_spooled_array_is_sliced_as_one_in_memory():
    expected = np.arange(7 * 3 * 5 * 2, dtype=np.float32).reshape(7, 3, 5, 2)
    spooled = ArraySpool(all_in_file=True).keep(expected, (3, 2, 2))
    spooled[2:6, :, 3] = expected[2:6, :, 3] = -expected[2:6, :, 3]

    for index in np.s_[:, 1:5, -1, (slice(None), 0), (slice(2, 4), slice(1, 9), slice(3, 4)), 9:12]:
        assert np.array_equal(spooled[index], expected[index])
