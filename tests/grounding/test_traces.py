"""Spans from the real SDK, joined by trace."""

import json

import numpy as np
import polars as pl
import pytest
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, TracerProvider

from daews.config.durations import MINUTE
from daews.config.schema import Model
from daews.ingest.protocols.genai_wire import read_genai_records
from daews.ingest.protocols.otlp_wire import TRACES
from daews.layers.grounding.answers import ROW
from daews.layers.grounding.reservoir import Reservoir
from daews.layers.grounding.traces import TraceJoiner
from support.answers import FACT, QUESTION, TRUE, chat, evaluation, llm, retriever
from support.sidecar import run_sidecar, write_config

FAITHFULNESS = {"name": "faithfulness", "range": [1, 5], "higher_is": "better"}


def exports(*spans, service="chat", **limits):
    """One trace, with each span in an export of its own."""
    provider = TracerProvider(resource=Resource({"service.name": service}), span_limits=SpanLimits(**limits))
    tracer = provider.get_tracer("test")
    context = trace.set_span_in_context(tracer.start_span("request"))
    ended = [tracer.start_span("step", context, attributes=attributes) for attributes in spans]
    for span in ended:
        span.end()
    return [encode_spans([span]).SerializeToString() for span in ended]


class Joining:
    def __init__(self, room=10**6, **grounding):
        self.model = Model(name="chat", cohorts=["llm.model_name"], grounding=grounding)
        self.joiner = TraceJoiner(self.model, self.model.grounding, room)

    def hear(self, bodies, now=1):
        for body in bodies:
            for _, piece in read_genai_records(body, TRACES, False, {"chat": self.model}):
                self.joiner.add(piece, now)

    def rows(self, bodies):
        self.hear(bodies)
        return self.joiner.close(None)


@pytest.mark.parametrize("order", [1, -1])
def test_documents_and_answer_meet_in_either_order_and_once(order):
    joining = Joining(text={"interpretation": "query"})
    bodies = exports(retriever("It rained.", FACT), llm(TRUE))[::order]
    joining.hear(bodies * 2 + exports(llm("Another service."), service="other"))
    assert joining.joiner.close(MINUTE) == []
    assert joining.joiner.close(MINUTE + 1) == [
        {
            "source": f"It rained.\n\n{FACT}",
            "question": QUESTION,
            "query": "harbour bridge closure",
            "output": TRUE,
            "llm.model_name": "small",
        }
    ]
    assert joining.rows(bodies[:1]) == []
    assert joining.joiner.counts == {"joined": 1, "late": 1}


def test_genai_takes_documents_and_tool_results_as_sources():
    search = {"gen_ai.retrieval.documents": json.dumps([{"id": "a", "content": "It rained."}, {"id": "b"}])}
    (row,) = Joining().rows(exports(search, chat(TRUE, FACT)))
    assert (row["source"], row["question"], row["output"]) == (f"It rained.\n\n{FACT}", QUESTION, TRUE)


def test_the_prompt_is_a_source_only_if_asked():
    assert Joining().rows(exports(llm(TRUE)))[0]["source"] is None
    assert Joining(text={"prompt_is_source": True}).rows(exports(llm(TRUE)))[0]["source"] == QUESTION


@pytest.mark.parametrize(
    ("outcome", "spans", "limits"),
    [
        ("truncated", [retriever(FACT, *["It rained."] * 150), llm(TRUE)], {}),
        ("truncated", [chat("Fine.", FACT * 5), llm(TRUE)], {"max_attribute_length": 200}),
        ("redacted", [retriever("It rained.", "__REDACTED__"), llm(TRUE)], {}),
        ("redacted", [retriever(FACT), llm("__REDACTED__")], {}),
        ("no_source", [chat(TRUE)], {}),
    ],
)
def test_lost_context_is_counted_and_not_scored(outcome, spans, limits):
    joining = Joining()
    (row,) = joining.rows(exports(*spans, **limits))
    assert (row["source"], row["output"]) == (None, None)
    assert joining.joiner.counts == {outcome: 1}


def test_memory_is_bounded_and_given_back():
    joining = Joining(room=10_000)
    for _ in range(2):
        rows = joining.rows([body for _ in range(10) for body in exports(retriever(FACT), llm(TRUE))])
        assert [row["source"] for row in rows] == [FACT] * 4
    assert joining.joiner.counts["overflow"] == 12


@pytest.mark.parametrize("order", [1, -1])
def test_evaluations_of_another_trace_find_their_response(order):
    joining = Joining(text={}, scores={"unsupported_claims": FAITHFULNESS})
    judged = exports(evaluation("faithfulness", 5, "r1"), evaluation("faithfulness", 2, "r2"))
    answered = exports(chat(TRUE, FACT, "r1")) + exports(chat("No.", FACT, "r2"))
    rows = joining.rows((judged + answered)[::order])
    assert {row["output"]: row["faithfulness"] for row in rows} == {TRUE: 5, "No.": 2}


def test_the_sample_favours_neither_early_nor_late_answers():
    reservoir = Reservoir(500, seed=0)
    for first in range(0, 20_000, 400):
        reservoir.offer(pl.DataFrame({"number": np.arange(first, first + 400)}), 1)
    sample, offered = reservoir.draw()
    assert (len(sample), offered) == (500, 20_000)
    assert sample[ROW].to_list() == sample["number"].to_list()
    assert abs(sample["number"].head(200).mean() - 10_000) < 1500


def test_evaluation_events_reach_the_gauges(tmp_path):
    scores = {"unsupported_claims": FAITHFULNESS, "latency": "seconds"}
    model = {"name": "chat", "window": "10 rows", "grounding": {"scores": scores, "join_within": "2s"}}

    def event(number):
        values = evaluation("faithfulness", 4, f"r{number}").items()
        return {
            "eventName": "gen_ai.evaluation.result",
            "traceId": f"{number + 1:032x}",
            "attributes": [
                {"key": key, "value": {"stringValue" if isinstance(value, str) else "doubleValue": value}}
                for key, value in values
            ],
        }

    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "chat"}}]}
    logs = {"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": [*map(event, range(10))]}]}]}
    with run_sidecar(write_config(tmp_path, model)) as sidecar:
        (body,) = exports(chat(TRUE, FACT, "r0"))
        sidecar.http.post("/v1/traces", content=body, headers={"content-type": "application/x-protobuf"})
        assert sidecar.http.post("/v1/logs", json=logs).json() == {}
        sidecar.wait_for("daews_layer_windows_closed_total", 1, layer="grounding")
        assert sidecar.value("daews_feature_mean", feature="grounding:grounding_drift") == pytest.approx(0.25)
        assert sidecar.value("daews_grounding_missing", term="unsupported_claims") == 0
        assert sidecar.value("daews_grounding_missing", term="contradiction") == 1
        assert not sidecar.value("daews_grounding_traces_total", outcome="failed")
