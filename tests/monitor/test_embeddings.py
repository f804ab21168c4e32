"""Representation drift. benchmarks/embeddings.py does the same with a real sentence encoder."""

import json
import tracemalloc

import numpy as np
import polars as pl
import pytest

from daews.config.schema import Model
from daews.ingest.formats.dispatch import parse_body
from daews.ingest.validation import validate_rows
from support.streams import START, batch
from support.watched import Watched

TOPICS = np.random.default_rng(0).normal(size=(8, 384))
MODEL = Model(name="m", timestamp="t", window="1d", features={"v": "embedding", "x": "numeric"})
ROWS = 100


def rows(first, count, topics=(0, 1, 2, 3), squeeze=None):
    rng = np.random.default_rng(first)
    size = count * ROWS
    vectors = 0.4 * TOPICS[rng.choice(topics, size)] + rng.normal(size=(size, 384))
    if squeeze:  # the same mean and total variance, in few directions
        vectors = 0.4 * TOPICS[:4].mean(axis=0) + rng.normal(size=(size, 3)) @ TOPICS[5:] * 0.61
    times = START + (first + np.arange(size) / ROWS) * 86_400
    return pl.DataFrame({"t": times, "v": vectors.astype(np.float32), "x": rng.normal(size=size)})


@pytest.fixture(params=["timed", "untimed"])
def watched(request):
    reference = rows(0, 100)
    watched = Watched(MODEL, reference if request.param == "timed" else reference.drop("t")).play(
        rows(100, 30)
    )
    assert not watched.warnings
    return watched


@pytest.mark.parametrize("topics", [(0, 1, 2, 4), (0, 0, 0, 0, 0, 1, 2, 3)])
def test_a_shift_in_topic_is_one_warning_of_the_latent_layer(watched, topics):
    calm = [watched.value(name) for name in ("embedding_centroid_shift", "embedding_mmd")]
    (warning,) = watched.play(rows(130, 16, topics)).warnings
    assert (warning.layers, warning.diagnosis, warning.features) == (["latent"], "representation", ["v"])
    assert (watched.value("level", layer="latent"), watched.value("level", layer="observable")) == (2, 0)
    assert watched.value("episode_member_level", layer="latent") == 2
    assert watched.value("embedding_centroid_shift") > calm[0]
    assert watched.value("embedding_mmd") > calm[1]


def test_a_collapse_is_found_and_shows_in_the_effective_rank(watched):
    assert watched.value("embedding_effective_rank") > 20
    (warning,) = watched.play(rows(130, 8, squeeze=True)).warnings
    assert warning.diagnosis == "representation"
    assert watched.value("embedding_effective_rank") == pytest.approx(3, abs=0.7)


def test_vectors_of_another_length_are_a_schema_incident(watched):
    (incident,) = (
        each
        for each in watched.play(
            rows(130, 2).with_columns(pl.col("v").cast(pl.List(pl.Float32)).list.head(100))
        ).episodes
        if each.level > 1
    )
    assert (incident.diagnosis, incident.evidence[0].signal, incident.features) == ("schema", "type", ["v"])


def test_a_bad_vector_costs_only_itself():
    vectors = [
        [1, 2.5],
        "[3, 4]",
        None,
        [1, None],
        [[1], [2]],
        ["a"],
        [1e300, 1],
        [0.0] * 4097,
        {"a": 1},
        *[[5, 6]] * 9,
    ]
    body = json.dumps([{"v": vector} for vector in vectors]).encode()
    found = validate_rows(parse_body(body, "application/json"), MODEL, 0).batch
    assert found["flaw:v"].to_list() == [0, 0, 1, 2, 2, 2, 2, 2, 2, *[0] * 9]
    assert found["value:v"].drop_nulls().to_list() == [[1, 2.5], [3, 4], *[[5, 6]] * 9]


def test_a_bad_list_among_lists_costs_only_itself():
    body = json.dumps(
        [{"v": vector} for vector in ([1, 2], None, ["a", 1], [], [[1, 2]], [3, None])]
    ).encode()
    assert validate_rows(parse_body(body, "application/json"), MODEL, 0).batch["flaw:v"].to_list() == [
        0,
        1,
        2,
        2,
        2,
        2,
    ]


def test_vectors_are_read_from_csv():
    found = validate_rows(
        parse_body(b'v,x\n"[1, 2e-1]",1\n[3 4],2\n,3\nnone of it,4\n', "text/csv"), MODEL, 0
    ).batch
    assert found["flaw:v"].to_list() == [0, 0, 1, 2]
    assert found["value:v"].to_list()[:2] == [pytest.approx([1, 0.2]), [3, 4]]


def test_memory_is_flat_in_rows():
    monitor = Watched(MODEL, rows(0, 20))

    def peak(windows):
        one_day = batch(MODEL, rows(100, windows))
        tracemalloc.start()
        monitor.feed_batch(one_day)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(500) < 1.5 * peak(50)


def test_four_thousand_dimensions_and_no_reference_are_both_fine():
    wide = {"v": np.random.default_rng(0).normal(size=(400, 4096)), "x": np.arange(400.0)}
    for reference in (wide, None):
        watched = Watched(MODEL, reference)
        watched.feed(wide | {"t": [START] * 400})
        assert watched.value("usable_ratio") == 1
