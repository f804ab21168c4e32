"""The shapes in which models take inputs and give predictions."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.batch import Flaw
from daews.ingest.protocols.kserve import REQUEST, RESPONSE, EventReader, Half
from daews.ingest.protocols.kserve_join import join_halves
from daews.ingest.validation import validate_rows
from daews.store.schema.documents import KSERVE_HALF
from support.senders import tensor

TWO_ROWS = {"instances": [[0.1, 2], [3, 4]]}
HEADERS = {"ce-id": "r", "ce-time": "2026-05-01T10:00:00.123456789Z"}


def make(task="binary", **more) -> Model:
    features = {"a": "numeric", "b": "numeric"}
    return Model(**{"name": "m", "features": features, "prediction": {"column": "p", "task": task}} | more)


def test_a_half_keeps_the_stored_form_of_its_release():
    stored = '{"rows":2,"columns":{"x":[NaN,Infinity]},"shared":{},"fault":"","veiled":{"id":["a","b"]}}'
    read = KSERVE_HALF.load(Half, stored)
    assert read.pseudonymised == {"id": ["a", "b"]}
    assert KSERVE_HALF.dump(read) == stored


def half(model, kind, body, headers=HEADERS):
    read = EventReader(model).read(
        kind, body if isinstance(body, bytes) else json.dumps(body).encode(), headers
    )
    return read and KSERVE_HALF.load(Half, KSERVE_HALF.dump(read))


def batch(model, request, response=None, headers=HEADERS):
    pair = request and half(model, REQUEST, request, headers), response and half(model, RESPONSE, response)
    (parsed,) = join_halves([pair], model)
    return validate_rows(parsed, model, 0).batch


def binary(*tensors: tuple[str, str, list[int], bytes]) -> bytes:
    inputs = [
        {"name": name, "datatype": kind, "shape": shape, "parameters": {"binary_data_size": len(data)}}
        for name, kind, shape, data in tensors
    ]
    return json.dumps({"id": "é", "inputs": inputs}, ensure_ascii=False).encode() + b"".join(
        t[3] for t in tensors
    )


@pytest.mark.parametrize(
    "body",
    [
        TWO_ROWS,
        {"inputs": [[0.1, 2], [3, 4]]},
        {"instances": [{"b": 2, "a": 0.1, "other": [1]}, {"a": 3, "b": 4}]},
        {"instances": [{"a": [0.1, 3], "b": [2, 4]}]},
        {"instances": [{"a": [0.1], "b": [2]}, {"a": [3], "b": [4]}]},
        {"instances": [[{"a": 0.1, "b": 2}, {"a": 3, "b": 4}]]},
        {"instances": [{"dense": [0.1, 2]}, {"dense": [3, 4]}]},
        {"inputs": {"b": [2, 4], "a": [[0.1], [3]], "tokens": [[1], [2, 3]]}},
        {"inputs": [tensor("x", [0.1, 2, 3, 4], [2, 2])], "outputs": [{"name": "p"}]},
        {"inputs": [tensor("x", [[0.1, 2], [3, 4]], [-1, 2])]},
        {"inputs": [tensor("b", [2, 4], [2, 1]), tensor("a", [0.1, 3], [1, 2])]},
        {"inputs": [tensor("input-0", [0.1, 3]), tensor("input-1", [2, 4])]},
        binary(("x", "FP32", [2, 2], np.array([0.1, 2, 3, 4], "<f4").tobytes())),
        binary(("a", "BYTES", [2], b"\3\0\0\0000.1\1\0\0\0003"), ("b", "INT8", [2], b"\2\4")),
    ],
)
def test_inputs_in_any_layout_give_the_same_rows(body):
    assert batch(make(), body).select("value:a", "value:b", "flaw:p").rows() == [
        (0.1, 2, Flaw.MISSING),
        (3, 4, Flaw.MISSING),
    ]


@pytest.mark.parametrize(
    ("task", "kserve", "body", "expected"),
    [
        ("binary", {}, {"predictions": [0.2, 0.9]}, [0.2, 0.9]),
        ("binary", {}, {"predictions": [[0.2], [0.9]]}, [0.2, 0.9]),
        ("binary", {}, {"predictions": [[0.8, 0.2], [0.1, 0.9]]}, [0.2, 0.9]),
        ("binary", {}, {"predictions": [False, True]}, [0, 1]),
        ("binary", {}, {"predictions": [{"1": 0.2, "0": 0.8}, {"1": 0.9, "0": 0.1}]}, [0.2, 0.9]),
        ("binary", {"classes": ["ok", "bad"]}, {"predictions": [{"bad": 0.2, "ok": 0.8}] * 2}, [0.2, 0.2]),
        (
            "binary",
            {},
            {"outputs": [tensor("label", [0, 1]), tensor("probabilities", [0.8, 0.2, 0.1, 0.9], [2, 2])]},
            [0.2, 0.9],
        ),
        ("multiclass", {}, {"predictions": ["cat", "dog"]}, ["cat", "dog"]),
        ("multiclass", {}, {"outputs": [tensor("y", [0.1, 0.2, 0.7, 5, -1, 0], [2, 3])]}, ["2", "0"]),
        ("multiclass", {"classes": ["x", "y", "z"]}, {"predictions": [[0, 0, 1], [1, 0, 0]]}, ["z", "x"]),
        ("multiclass", {"classes": ["x", "y", "z"]}, {"predictions": [2, 0.0]}, ["z", "x"]),
        ("multiclass", {}, {"predictions": [{"cat": 0.7, "dog": 0.3}, {"cat": 0, "dog": 1}]}, ["cat", "dog"]),
        ("multiclass", {}, {"predictions": [{"label": "cat", "score": 0.9}] * 2}, ["cat", "cat"]),
        ("regression", {}, {"outputs": [[7.5], [8]]}, [7.5, 8]),
        (
            "regression",
            {"output": "mean"},
            {"outputs": [tensor("sd", [1, 1]), tensor("mean", [7.5, 8])]},
            [7.5, 8],
        ),
    ],
)
def test_predictions_reach_their_column(task, kserve, body, expected):
    assert batch(make(task, kserve=kserve), TWO_ROWS, body)["value:p"].to_list() == expected


def test_one_row_needs_no_batch_dimension():
    rows = batch(make(), {"inputs": [tensor("x", [1, 2])]}, {"outputs": [tensor("y", [0.3, 0.7])]})
    assert rows.select("value:a", "value:b", "value:p").rows() == [(1, 2, 0.7)]


@pytest.mark.parametrize(
    "body",
    [
        {"predictions": [0.5]},
        {"predictions": [[0.2, 0.3, 0.5]] * 2},
        {"predictions": [{"label": "NEGATIVE", "score": 0.99}] * 2},
    ],
)
def test_a_response_that_does_not_fit_is_a_flaw_and_the_inputs_are_kept(body):
    assert batch(make(), TWO_ROWS, body).select("value:b", "flaw:p").rows() == [
        (2, Flaw.TYPE),
        (4, Flaw.TYPE),
    ]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"instances": [[1, 2, 3]]}, "3 unnamed values"),
        ({"instances": [[1], [2, 3, 4]]}, "differ in length"),
        ({"inputs": [tensor("x", [1, 2], [10**9, 2])]}, "do not fit its shape"),
        ({"inputs": [tensor("a", [1, 2]), tensor("b", [1, 2, 3])]}, "number of rows"),
        (binary(("x", "FP32", [1, 2], b"abc")), "data that fit"),
    ],
)
def test_a_misshapen_request_is_rejected_with_its_cause(body, cause):
    request = half(make(), REQUEST, body)
    assert cause in request.fault
    assert [part.rejected for part in join_halves([(request, None)], make())] == [
        {"wrong_shape": request.rows}
    ]


def test_headers_give_cohort_device_id_and_time_unless_the_body_does():
    keys = {"cohorts": ["site", "firmware"], "device": "unit", "id": "request_id", "timestamp": "at"}
    model = make(**keys, kserve={"headers": {"unit": "X-Serial"}})
    metadata = '{"X-Site":["Köln"],"Firmware":["2.0"],"X-Serial":["u7"],"X-Request-Id":["q"]}'
    headers = HEADERS | {"ce-metadata": metadata.encode().decode("latin-1")}
    assert batch(model, TWO_ROWS, headers=headers)[:, :5].rows() == [
        (1777629600123456, f"q/{row}", "u7", "Köln", "2.0") for row in (0, 1)
    ]
    own = {"instances": [{"a": 1, "b": 2, "site": "Bonn"}]}
    assert batch(model, own, headers=headers).select("id", "cohort:site").row(0) == ("q", "Bonn")
    assert batch(model, own, headers=HEADERS | {"ce-metadata": "[cut"})["id"][0] == "r"


def test_a_model_without_features_is_scored_on_its_responses():
    model, response = make(features={}), {"predictions": [0.2, 0.9]}
    for request in (None, {"instances": [{"b64": "..."}, {"b64": "..."}]}, {"instances": [[1], [2, 3]]}):
        assert batch(model, request, response)["value:p"].to_list() == [0.2, 0.9]
    assert join_halves([(None, half(make(), RESPONSE, response))], make()) == []


KEYS = st.sampled_from(["a", "b", "p", "name", "shape", "datatype", "data", "parameters", "binary_data_size"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.just(10**400) | st.floats() | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)
TENSORS = st.lists(
    st.fixed_dictionaries(dict.fromkeys(["name", "shape", "datatype", "data"], VALUES)), max_size=2
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(VALUES | TENSORS, VALUES | TENSORS, st.sampled_from(["binary", "multiclass", "regression"]))
def test_whatever_is_stored_can_be_joined(inputs, outputs, task):
    model = make(task, id="id")
    try:
        pair = half(model, REQUEST, {"inputs": inputs}), half(model, RESPONSE, {"outputs": outputs})
    except InputError:
        return
    results = [validate_rows(parsed, model, 0) for parsed in join_halves([pair], model)]
    assert sum(len(each.batch) + sum(each.rejected.values()) for each in results) == (
        pair[0].rows if pair[0] else 0
    )


@pytest.mark.parametrize(
    "body",
    [
        {"instances": [[1, 2, 3], [4, 5, 6.5]]},
        {"instances": [{"v": [1, 2, 3]}, {"v": [4, 5, 6.5]}]},
        {"inputs": [{"name": "x", "shape": [2, 3], "datatype": "FP32", "data": [1, 2, 3, 4, 5, 6.5]}]},
    ],
)
def test_an_input_can_be_an_embedding(body):
    assert batch(make(features={"v": "embedding"}), body)["value:v"].to_list() == [[1, 2, 3], [4, 5, 6.5]]
