"""The network, its export, and the comparison of methods."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from daews.config.schema import Persistence
from daews.encoders.inputs import GROUPS, INPUTS, LONG, SHORT
from daews.encoders.weights import LARGEST, shipped
from daews.errors import InputError
from daews.levels import persistence
from daews.offline.scenarios.scenario import generate
from daews.offline.scenarios.settings import HELD_OUT, TRAINING
from daews.offline.training import curriculum
from daews.offline.training.examples import Samples, StreamExamples
from daews.offline.training.portable_arithmetic import run_portably
from daews.offline.training.recording_cache import cached
from daews.offline.training.recordings import record
from daews.offline.training.thresholds import (
    ScoredTrial,
    false_alerts,
    persistent_scores,
    run_network,
    threshold_for,
)

pytest.importorskip("torch", reason="training needs the extra `train`")

from daews.offline.training.fitting import new_network, predictor
from daews.offline.training.network import NetworkDesign, Recurrent
from daews.offline.training.onnx_file import restore
from daews.offline.training.pretraining import Recipe, TrainingSet
from support.last_bits import last_bits

SMALL = replace(TRAINING, reference_windows=96, live_windows=300, label_chance=0, grounding_chance=1)
HORIZONS = np.random.default_rng(0).normal(size=(50, LONG, len(INPUTS))).astype(np.float32)


@pytest.fixture(scope="module")
def scenario():
    return generate(SMALL, 3)


@pytest.fixture(scope="module")
def stream(scenario, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    cached(folder, "one", lambda: record(scenario.replay, scenario.events, scenario.horizon))
    return StreamExamples.of(cached(folder, "one", pytest.fail))


def test_the_shipped_file_is_small_and_equals_its_network_in_pytorch():
    assert len(shipped().content) < LARGEST
    for served, trained in zip(shipped()(HORIZONS), predictor(restore(shipped()))(HORIZONS), strict=True):
        assert served == pytest.approx(trained, abs=1e-4)


def test_training_sees_what_the_engine_serves(scenario, stream):
    history = replace(scenario, model=scenario.model.model_copy(update={"encoders": "inform"})).replay()
    for layer, timeline in zip(stream.layers, (history.timeline, history.layers["grounding"]), strict=True):
        assert run_network(shipped(), layer).classes == pytest.approx(timeline.classes, abs=1e-4, nan_ok=True)


def test_an_ablated_network_is_blind_to_what_it_lacks():
    def answer(design, horizons):
        return predictor(new_network(design, 0))(horizons)[0]

    blanked, forgetful = HORIZONS.copy(), HORIZONS.copy()
    blanked[..., np.isin(INPUTS, GROUPS["agreement"])] = 0
    forgetful[:, :-SHORT] = 0
    for design, horizons in (
        (NetworkDesign(without=("agreement",)), blanked),
        (NetworkDesign((Recurrent,)), forgetful),
    ):
        assert np.array_equal(answer(design, HORIZONS), answer(design, horizons))
        assert not np.allclose(answer(NetworkDesign(), HORIZONS), answer(NetworkDesign(), horizons))


def test_the_comparison_raises_where_the_policy_does(stream):
    rng, layer = np.random.default_rng(0), stream.layers[0]
    layer = replace(layer, compared=rng.random(layer.compared.shape) < 0.7)
    scores, material = rng.random(layer.compared.shape), rng.random(layer.compared.shape) < 0.8
    thresholds = persistence.Thresholds(3, 5, 1, (0.7, 0.7), (0.7, 0.7), off=2)  # so that no level is held
    track = persistence.LevelState.empty(thresholds, scores.shape[1:])
    raised = persistence.advance(track, thresholds, scores, scores, material, layer.compared)[1]
    expected = ((raised == 2) & layer.compared).any(axis=-1)
    assert 0.05 < expected.mean() < 0.95
    assert np.array_equal(persistent_scores(layer, scores, material, Persistence()) > 0.7, expected)


def test_a_threshold_is_found_for_a_number_of_false_alerts(stream):
    peak_scores = np.full(stream.layers[0].scored.shape, -1.0)
    peak_scores[[10, 20, 30, 40], 0] = 1, 2, 3, 4
    cases = [ScoredTrial(replace(stream.layers[0].trial, events=[]), peak_scores)]
    assert threshold_for(cases, 2) == pytest.approx(2, abs=0.01)
    assert false_alerts(cases, threshold_for(cases, 2)) == 2


def test_a_seed_gives_the_same_network(stream):
    training_set = TrainingSet(Recipe(0, 1, 3), Samples.of(stream.layers[:1]), stream.layers[1:])
    first, again = (predictor(training_set.train(NetworkDesign()))(HORIZONS)[0] for _ in range(2))
    assert np.array_equal(first, again)


@pytest.mark.parametrize("content", [b"", pickle.dumps({"layers": []})], ids=["empty", "pickle"])
def test_a_cached_file_of_another_format_is_named_and_refused(tmp_path, content):
    (tmp_path / "one.msgpack").write_bytes(content)
    with pytest.raises(InputError, match=r"one\.msgpack is damaged"):
        cached(tmp_path, "one", pytest.fail)


@pytest.mark.parametrize(
    "key",
    [
        "cohorts",
        "features",
        "rows",
        "cycle",
        "shared_noise",
        "window_memory",
        "tail",
        "duration",
        "ramp",
        "lead",
    ],
)
def test_training_never_draws_from_a_held_out_range(key):
    low, high = getattr(HELD_OUT, key)
    spans = [getattr(each, key) for each in curriculum.FAMILIES]
    assert all(most < low or least > high for least, most in spans)


def test_portable_arithmetic_is_the_same_whichever_routines_the_libraries_would_choose(monkeypatch):
    usual = run_portably(last_bits)
    older = {"ATEN_CPU_CAPABILITY": "default", "OPENBLAS_CORETYPE": "Sandybridge", "MKL_CBWR": "COMPATIBLE"}
    for name, value in older.items():
        monkeypatch.setenv(name, value)
    assert run_portably(last_bits) == usual
