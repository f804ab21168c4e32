"""How the forecast of harm is trained, and how the shipped one does on new generated streams."""

import numpy as np
import polars as pl
import pytest

from daews.config.durations import WEEK
from daews.encoders.harm.weights import shipped
from daews.errors import InputError
from daews.ingest.input_table import InputTable
from daews.ingest.traffic_file import Traffic
from daews.layers.registry import replay_with_layers
from daews.offline.training.harm.deployment import deploy
from daews.offline.training.harm.recording import record
from daews.offline.training.harm.streams import TIME, generated_stream, public_streams
from support.streams import as_reference

pytest.importorskip("torch", reason="training needs the extra `train`")

from benchmarks.harm_forecast.calibration import predictor, probabilities
from daews.offline.training.harm import pretraining


@pytest.fixture(scope="module")
def deployments():
    generators = (np.random.default_rng([99, number]) for number in range(6))
    return [deploy(generated_stream(rng), rng) for rng in generators]


@pytest.fixture(scope="module")
def recordings(deployments):
    return list(map(record, deployments))


def test_training_sees_what_the_engine_serves(deployments, recordings):
    model, reference, live = (getattr(deployments[0], name) for name in ("model", "reference", "live"))
    traffic = Traffic.of_table(InputTable(live), "live", model)
    served = replay_with_layers(model, as_reference(model, reference), traffic).timeline.harm
    assert not np.isnan(served).all()
    assert probabilities(shipped().log_odds, recordings[0]) == pytest.approx(served, abs=1e-4, nan_ok=True)


def test_the_truth_is_the_loss_of_the_week_after_a_window(deployments, recordings):
    deployment, recording = deployments[0], recordings[0]
    error = pl.col("p") - pl.col("y")
    loss = (error**2 if deployment.model.task == "binary" else error.abs()).mean()
    end = int(recording.windows.ends[20])
    week = deployment.live.filter(pl.col(TIME).dt.epoch("us").is_between(end, end + WEEK, closed="left"))
    expected = week.select(loss).item() / deployment.reference.select(loss).item()
    assert recording.coming_loss[20, 0] == pytest.approx(expected)
    assert np.isnan(recording.harmed[-1]).all()


def test_the_shipped_forecast_beats_the_base_rate_on_new_streams(recordings):
    predicted = np.concatenate([probabilities(shipped().log_odds, each).ravel() for each in recordings])
    harmed = np.concatenate([each.harmed.ravel() for each in recordings])
    known = ~np.isnan(predicted + harmed)
    predicted, harmed = predicted[known], harmed[known]
    assert np.mean((predicted - harmed) ** 2) < 0.7 * harmed.var()
    assert predicted.mean() == pytest.approx(harmed.mean(), abs=0.08)


def test_a_seed_gives_the_same_network_and_its_export_agrees_with_it(recordings):
    first, again = (pretraining.train(recordings[:2], 0, steps=3) for _ in range(2))
    expected = probabilities(predictor(first), recordings[0])
    np.testing.assert_array_equal(probabilities(predictor(again), recordings[0]), expected)
    exported = pretraining.export(first)
    assert probabilities(exported.log_odds, recordings[0]) == pytest.approx(expected, abs=1e-4, nan_ok=True)
    assert b"site-packages" not in exported.content + shipped().content


def test_missing_data_is_named(tmp_path):
    with pytest.raises(InputError, match=r"has no nyc_flights\.parquet"):
        public_streams(tmp_path)
