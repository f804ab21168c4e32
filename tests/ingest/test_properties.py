"""Every parser gives a result or its own clear error, whatever it is fed, and reads back what is written."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from unittest.mock import patch

import numpy as np
import polars as pl
import yaml
from google.protobuf.json_format import MessageToJson
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from daews.config.durations import SECOND, format_duration, parse_duration, parse_window
from daews.config.expression import parse_condition
from daews.config.load import load_config
from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.batch import Flaw
from daews.ingest.formats import json_rows
from daews.ingest.formats.dispatch import parse_body
from daews.ingest.formats.python_records import from_records
from daews.ingest.protocols.genai import GenAiRecord, fill_record
from daews.ingest.protocols.genai_wire import read_genai_records
from daews.ingest.protocols.kserve import REQUEST, RESPONSE, EventReader, Half
from daews.ingest.protocols.kserve_join import join_halves
from daews.ingest.protocols.otlp import group_by_model, parse_records
from daews.ingest.protocols.otlp_wire import LOGS, TRACES, read_json, read_protobuf
from daews.ingest.validation import validate_rows
from daews.ingest.values.embeddings import read_vectors
from daews.ingest.values.numbers import read_numbers
from daews.ingest.values.timestamps import UNREAD, read_times
from daews.store.schema.documents import KSERVE_HALF
from support.senders import logs_protobuf, otlp_json, spans_protobuf, tensor

seeded = settings(
    derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
FEATURES = {"x": "numeric", "c": "categorical", "v": "embedding"}
MODEL = Model(name="m", timestamp="t", timezone="Europe/Paris", id="id", cohorts=["k"], features=FEATURES)
SCHEMA = validate_rows(from_records([{"x": 1}]), MODEL, 0).batch.schema
ROW = {"t": "2026-04-25T12:00:00Z", "id": "a", "k": "b", "x": 1.5, "c": "d"}

FINITE = st.floats(allow_nan=False, allow_infinity=False)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6)
VALUES = st.recursive(
    SCALARS | st.sampled_from([10**400, -1, 2**63, 2**53 + 1, ROW["t"]]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=4,
)
ROWS = st.lists(st.dictionaries(st.sampled_from([*ROW, "v", "*", "^x$", 'a"b', ""]), VALUES), max_size=4)
MOMENTS = st.datetimes(datetime(1974, 1, 1), datetime(2199, 1, 1), timezones=st.just(UTC))  # noqa: DTZ001


def phrases(*words):
    return st.lists(st.sampled_from(words), max_size=12).map("".join)


@st.composite
def damaged(draw, body):
    """With a few bytes replaced, left out or put in."""
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, max(len(body) - 1, 0)))
        body = body[:at] + draw(st.binary(max_size=2)) + body[at + draw(st.integers(0, 2)) :]
    return body


@st.composite
def altered(draw, document, values=VALUES):
    """With one part, at any depth, replaced by any value."""
    if not isinstance(document, dict | list) or not document or draw(st.integers(0, 9)) == 9:
        return draw(values)
    copy = document.copy()
    key = draw(st.sampled_from(list(copy if isinstance(copy, dict) else range(len(copy)))))
    copy[key] = draw(altered(copy[key], values))
    return copy


def accounted(parsed, model=MODEL):
    result = validate_rows(parsed, model, 0)
    assert len(result.batch) + sum(result.rejected.values()) == len(parsed.table) + sum(
        parsed.rejected.values()
    )
    assert model is not MODEL or result.batch.schema == SCHEMA
    return result.batch


def lines(rows):
    return "\n".join(map(json.dumps, rows)).encode()


def arrow(table, **options):
    return table.write_ipc_stream(None, **options).getvalue()


TABLE = pl.DataFrame([ROW] * 3).with_columns(pl.col("c").cast(pl.Categorical), v=[1.0, 2.0])
BODIES = {
    "json": json.dumps([ROW] * 70).encode(),
    "ndjson": lines([ROW] * 70),
    "csv": TABLE.drop("v").write_csv(quote_style="non_numeric").encode(),
    "csv; charset=utf-16": TABLE.drop("v").write_csv(separator=";").encode("utf-16"),
    "arrow": arrow(TABLE),
    "arrow; zstd": arrow(TABLE, compression="zstd"),
    "arrow; file": TABLE.write_ipc(None, compression="lz4").getvalue(),
}


@settings(seeded, max_examples=300)
@given(st.sampled_from(list(BODIES)), st.data())
def test_a_damaged_body_is_read_or_refused(kind, data):
    with suppress(InputError):
        accounted(parse_body(data.draw(damaged(BODIES[kind])), kind))


@seeded
@given(ROWS, st.integers(0, 70))
def test_json_is_read_alike_the_quick_way_and_in_chunks(odd, at):
    rows = [ROW] * at + odd + [ROW] * (70 - at)
    expected = accounted(from_records(rows))
    assert_frame_equal(accounted(parse_body(json.dumps(rows).encode(), "json")), expected)
    assert_frame_equal(accounted(parse_body(lines(rows), "ndjson")), expected)
    with patch.object(json_rows, "_CHUNK_BYTES", 1000):
        assert_frame_equal(accounted(parse_body(lines(rows), "ndjson")), expected)


@seeded
@given(
    st.lists(
        st.tuples(MOMENTS, st.none() | FINITE, st.text('ab,;"\t| é', max_size=5)), min_size=1, max_size=5
    )
)
def test_a_table_is_read_back_from_every_format(rows):
    schema = {"t": pl.Datetime("us", "UTC"), "x": pl.Float64, "c": pl.String}
    table = pl.DataFrame(rows, schema, orient="row")
    expected = accounted(parse_body(arrow(table), "arrow"))
    assert expected["value:x"].to_list() == table["x"].to_list()
    assert expected["time"].to_list() == table["t"].dt.epoch().to_list()
    european = table.write_csv(separator=";", decimal_comma=True)
    for text in (table.write_json(), table.write_ndjson(), table.write_csv(), european):
        assert_frame_equal(accounted(parse_body(text.encode(), "")), expected)


@seeded
@given(
    st.lists(MOMENTS, min_size=1, max_size=3),
    st.sampled_from(["%+", "%d.%m.%Y %T", "%d %b %Y %I:%M:%S %p", "%s"]),
)
def test_times_are_read_back(moments, pattern):
    times = pl.Series(moments).dt.truncate("1s")
    assert read_times(times.dt.strftime(pattern), "UTC").micros.tolist() == times.dt.epoch().to_list()


CLOCK = phrases(
    "2026", "0000", "-", "/", ".", ":", " ", "T", "Z", "+", "04", "31", "60", "Apr", "PM", "e9", "٣"
)


@settings(seeded, max_examples=150)
@given(
    st.lists(
        CLOCK | damaged(b"2026-04-25T12:00:00+02:00").map(lambda text: text.decode("latin-1")),
        min_size=1,
        max_size=3,
    ),
    st.sampled_from([None, "excel", "epoch_ns", "%d/%m/%Y %H:%M"]),
)
def test_any_text_is_a_plausible_time_or_unread(texts, pattern):
    micros = read_times(pl.Series(texts), "Europe/Paris", pattern, from_csv=True).micros
    assert ((micros == UNREAD) | (np.abs(micros) < 8e15)).all()


@seeded
@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]))
def test_grouped_numbers_are_read_back(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert read_numbers(pl.Series([text]), marks[1]).tolist() == [cents / 100]


@seeded
@given(
    phrases("1", "234", ",", ".", " ", "-", "(", ")", "e", "+"), st.sampled_from([None, ".", ",", "unknown"])
)
def test_text_is_a_number_only_if_it_has_digits(text, mark):
    (number,) = read_numbers(pl.Series([text]), mark)
    assert np.isnan(number) == (not text.strip())
    assert not np.isfinite(number) or any(map(str.isdigit, text))


@seeded
@given(
    st.lists(st.floats(-1e9, 1e9, width=32), min_size=1, max_size=5),
    phrases("[", "]", "1", ",", " ", "e99", "nan"),
)
def test_vectors_are_read_back_beside_any_text(vector, text):
    vectors, flaws = read_vectors(pl.Series([json.dumps(vector), text]))
    assert (vectors[0].to_list(), flaws[0]) == (vector, Flaw.NONE)
    assert (vectors[1] is None) == (flaws[1] != Flaw.NONE)


def otlp_batch(groups):
    return accounted(parse_records(group_by_model(groups, {"m": MODEL}).records.get("m", []), MODEL))


PLAIN = st.booleans() | st.integers(-(2**63), 2**63 - 1) | FINITE | st.text(max_size=6)


@seeded
@given(
    st.lists(st.fixed_dictionaries({"t": st.just(ROW["t"]), "x": PLAIN, "c": PLAIN}), min_size=1, max_size=3)
)
def test_otlp_carries_rows_unchanged(rows):
    expected = accounted(from_records(rows))
    assert_frame_equal(otlp_batch(read_protobuf(logs_protobuf(rows, "m"), LOGS)), expected)
    assert_frame_equal(otlp_batch(read_json(json.dumps(otlp_json(rows, "m")).encode(), LOGS)), expected)


GENAI = {
    "gen_ai.operation.name": "chat",
    "gen_ai.input.messages": [{"role": "user", "parts": [{"type": "text", "content": "Why?"}]}],
    "gen_ai.output.messages": [{"parts": [{"type": "text", "content": "Because."}]}],
    "gen_ai.retrieval.documents": [{"content": "A source."}],
    "gen_ai.evaluation.name": "faithful",
    "openinference.span.kind": "LLM",
    "llm.input_messages.0.message.role": "user",
    "llm.input_messages.0.message.contents.0.message_content.text": "Why?",
    "evaluations.0.evaluation.name": "grounded",
}
SPANS = TRACES.request.FromString(
    spans_protobuf(
        [{"daews.model": "m", "x": 1, "c": "d", "v": [0.5, 1.0]}, {"gen_ai.input.messages": "[]"}], None, None
    )
)
for number, span in enumerate(SPANS.resource_spans[0].scope_spans[0].spans):  # the SDK's are random
    span.trace_id, span.span_id = b"t" * 16, bytes([number + 1]) * 8
    span.start_time_unix_nano = span.end_time_unix_nano = 17 * 10**17
SPANS.resource_spans[0].ClearField("resource")
SPANS.resource_spans[0].resource.attributes.add(key="service.name", value={"string_value": "chat"})


@settings(seeded, max_examples=200)
@given(damaged(SPANS.SerializeToString()) | altered(json.loads(MessageToJson(SPANS))))
def test_any_otlp_export_is_read_or_refused(export):
    is_json = not isinstance(export, bytes)
    body = json.dumps(export).encode() if is_json else export
    with suppress(InputError):
        otlp_batch((read_json if is_json else read_protobuf)(body, TRACES))
        assert all(name == "m" for name, _ in read_genai_records(body, TRACES, is_json, {"chat": MODEL}))


@seeded
@given(st.sampled_from(list(GENAI)), st.booleans(), st.data())
def test_any_genai_span_gives_texts(key, as_json, data):
    value = data.draw(altered(GENAI[key]))
    piece = fill_record(
        GenAiRecord("t", "s", 0, 0, {}), GENAI | {key: json.dumps(value) if as_json else value}
    )
    assert {type(text) for text in (piece.question, piece.output, *piece.prompt, *piece.documents)} == {str}


INFERENCES = [
    {"instances": [[1, "a"], [2, "b"]]},
    {"instances": [{"x": 1, "c": "a"}]},
    {"inputs": {"x": [1, 2], "c": ["a", "b"]}},
    {"inputs": [tensor("x", [1.0, 2.0]), tensor("c", ["a", "b"], [2, 1])]},
    {"inputs": [{"name": "in", "datatype": "FP32", "shape": [1, 2], "parameters": {"binary_data_size": 8}}]},
]
ANSWERS = [{"predictions": [[0.2, 0.8], [0.5, 0.5]]}, {"outputs": [tensor("0", [0.2]), tensor("1", [0.8])]}]


@settings(seeded, max_examples=200)
@given(
    st.sampled_from(INFERENCES).flatmap(altered),
    st.sampled_from(ANSWERS).flatmap(altered),
    st.sampled_from(["binary", "multiclass", "regression"]),
)
def test_any_inference_is_read_or_refused(request, response, task):
    features, prediction = {"x": "numeric", "c": "categorical"}, {"column": "p", "task": task}
    model = Model(name="m", features=features, prediction=prediction)

    def half(kind, document):
        text = json.dumps(document).encode()
        with suppress(InputError):
            read = EventReader(model).read(kind, text + bytes(8 * (b"binary_data_size" in text)), {})
            return read and KSERVE_HALF.load(Half, KSERVE_HALF.dump(read))

    for parsed in join_halves([(half(REQUEST, request), half(RESPONSE, response))], model):
        accounted(parsed, model)


@seeded
@given(
    st.integers(1, 3 * 10**9), phrases("1", "90", "9" * 30, "s", "m", "h", "d", "w", " ", "rows", "-", "٣")
)
def test_durations_are_read_back_or_refused(seconds, text):
    assert parse_duration(format_duration(seconds * SECOND)) == seconds * SECOND
    with suppress(ValueError):
        assert parse_window(str(parse_window(text))) == parse_window(text)


TERMS = st.recursive(
    st.sampled_from(
        ["a", "b", "0", "1e999", "9" * 400, "'x'", "None", "column('^a$')", "column('*')", "\x00", "a.b"]
    ),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            ["({} < {})", "{} == {}", "{} / {}", "{} in [{}]", "{} and {}", "not {}", "abs({})", "-{}"]
        ),
        inner,
        inner,
    ),
    max_leaves=5,
)


@settings(seeded, max_examples=200)
@given(TERMS, TERMS)
def test_a_condition_that_is_accepted_can_be_checked(left, right):
    try:
        condition = parse_condition(f"{left} != {right}", "value:{}".format)
    except ValueError:
        return
    columns = {
        f"value:{name}": [1.0 if kind == "numeric" else "x"] for name, kind in condition.columns.items()
    }
    assert pl.DataFrame(columns).select(condition.holds).dtypes == [pl.Boolean]


CONFIG = {
    "store": "sqlite:///a.db",
    "models": [
        {
            "name": "m",
            "reference": "daews.yaml",
            "timestamp_format": "%d/%m/%Y",
            "timezone": "UTC",
            "window": "1h",
            "cohorts": ["k"],
            "features": {"x": {"type": "numeric", "min": 0, "missing": [-1]}},
            "prediction": {"column": "p", "task": "binary"},
            "label": "y",
            "consistency": {"fits": "x < 2"},
            "boundaries": [{"quantity": "accuracy", "below": 0.5}],
        }
    ],
}


@settings(seeded, max_examples=150)
@given(altered(CONFIG).map(yaml.safe_dump).map(str.encode) | damaged(yaml.safe_dump(CONFIG).encode()))
def test_any_config_is_loaded_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "daews.yaml"
    path.write_bytes(text)
    try:
        assert load_config(path).models
    except InputError as error:
        assert str(path) in str(error)
