"""The comparison of the encoders with their ablations."""

import json
from dataclasses import replace

import pytest

from daews.encoders.weights import shipped
from daews.offline.scenarios.scenario import generate
from daews.offline.scenarios.settings import TRAINING
from daews.offline.training.examples import Samples, StreamExamples
from daews.offline.training.recordings import record

pytest.importorskip("torch", reason="training needs the extra `train`")

from benchmarks.ablations import methods, tables
from daews.offline.training.pretraining import Recipe, TrainingSet

SMALL = replace(TRAINING, reference_windows=96, live_windows=300, label_chance=0, grounding_chance=1)


def test_every_method_gets_a_row():
    scenario = generate(SMALL, 3)
    stream = StreamExamples.of(record(scenario.replay, scenario.events, scenario.horizon))
    training_set = TrainingSet(Recipe(0, 1, 3), Samples.of(stream.layers[:1]), stream.layers[1:])
    rows = list(methods.compare(training_set, shipped(), {"small": [stream]}))
    assert len({each.method for each in rows}) == 11 + 3 + 1  # and both paths together
    assert all(each.figures["small"]["false_alert_rate"].value <= methods.RATE for each in rows)
    assert json.dumps(tables.as_json(rows), allow_nan=False)
    assert tables.markdown(rows).count("| linear state-space model |") == 2
