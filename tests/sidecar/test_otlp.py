"""OTLP's answers, over HTTP and gRPC, from a sidecar that asks for tokens."""

import gzip
import socket

import grpc
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse

from support.postgres import run_postgres
from support.senders import PROTOBUF, grpc_address, logs_protobuf, otlp_json, spans_protobuf
from support.sidecar import run_daews, run_sidecar, write_config

TOKEN, VIEWER = "ingest-token-0123456789", "viewer-token-0123456789"
MODELS = [{"name": name, "timestamp": "at", "features": {"x": "numeric"}} for name in "abcdef"]


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    config = write_config(tmp_path_factory.mktemp("otlp"), *MODELS)
    env = {"DAEWS_TOKENS": f"app:ingest:{TOKEN},eye:viewer:{VIEWER}"}
    with run_sidecar(config, "--grpc-port", "0", "--require-token", env=env) as running:
        running.http.headers["Authorization"] = f"Bearer {TOKEN}"
        yield running


def call(sidecar, body: bytes, token: str = TOKEN, **options):
    with grpc.insecure_channel(grpc_address(sidecar), [("grpc.enable_http_proxy", 0)]) as channel:
        method = channel.unary_unary("/opentelemetry.proto.collector.logs.v1.LogsService/Export")
        try:
            reply = method(body, 60, [("authorization", f"Bearer {token}")], **options)
        except grpc.RpcError as error:
            return error.code().name
    return ExportLogsServiceResponse.FromString(reply)


def taken(sidecar, model):
    return tuple(sidecar.value(f"daews_rows_{kind}_total", model=model) for kind in ("accepted", "duplicate"))


def test_a_retry_counts_once_over_either_transport(sidecar):
    body = logs_protobuf([{"x": 1.0, "daews.model": name} for name in "aab"], None)
    answer = sidecar.http.post("/v1/logs", content=body, headers=PROTOBUF)
    assert (answer.status_code, answer.headers["content-type"], answer.content) == (
        200,
        *PROTOBUF.values(),
        b"",
    )
    assert not call(sidecar, body, compression=grpc.Compression.Gzip).HasField("partial_success")
    assert (taken(sidecar, "a"), taken(sidecar, "b")) == ((2, 2), (1, 1))


def test_equal_requests_are_new_rows_unless_a_time_or_a_span_tells(sidecar):
    for _ in range(2):
        sidecar.http.post("/v1/logs", json=otlp_json([{"x": 1}], "c"))
        sidecar.http.post("/v1/traces", json=otlp_json([{"x": 1}], "d", "traces"))
    assert (taken(sidecar, "c"), taken(sidecar, "d")) == ((2, 0), (1, 1))


def test_bad_records_are_a_partial_success_and_the_rest_are_kept(sidecar):
    rows = [
        {"x": 1, "daews.model": "e"},
        {"x": 1, "at": "noon", "daews.model": "e"},
        {"daews.model": "ee"},
        {},
    ]
    partial = sidecar.http.post("/v1/traces", json=otlp_json(rows, "", "traces")).json()["partialSuccess"]
    assert partial["rejectedSpans"] == "2"
    assert "bad_timestamp" in partial["errorMessage"]
    assert "did you mean 'e'" in partial["errorMessage"]
    assert taken(sidecar, "e") == (1, 0)
    assert sidecar.value("daews_events_ignored_total", protocol="otlp") == 1
    assert call(sidecar, logs_protobuf(rows[1:], None)).partial_success.rejected_log_records == 2


def test_a_model_named_only_on_the_resource_gets_a_warning(sidecar):
    partial = call(sidecar, logs_protobuf([{"x": 1}], None, {"daews.model": "f"})).partial_success
    assert (partial.rejected_log_records, "resource" in partial.error_message) == (0, True)
    assert taken(sidecar, "f") == (0, 0)


def test_an_empty_export_succeeds(sidecar):
    assert sidecar.http.post("/v1/logs", json={"laterField": 1}).json() == {}
    assert sidecar.http.post("/v1/traces", headers=PROTOBUF).status_code == 200
    assert call(sidecar, b"") == ExportLogsServiceResponse()


@pytest.mark.parametrize(
    ("body", "headers", "code", "cause"),
    [
        (b"\xff\xff", {}, 400, "not an OTLP export"),
        (b"x", {"Content-Encoding": "gzip"}, 400, "not valid gzip"),
        (gzip.compress(bytes(65 << 20), 1), {"Content-Encoding": "gzip"}, 413, "64 MiB"),
        (b"", {"Authorization": "Bearer wrong"}, 401, "unknown"),
        (b"", {"Authorization": f"Bearer {VIEWER}"}, 403, "role"),
    ],
    ids=["garbage", "gzip", "large", "token", "role"],
)
def test_a_refusal_is_a_status_message(sidecar, body, headers, code, cause):
    answer = sidecar.http.post("/v1/logs", content=body, headers=PROTOBUF | headers)
    assert answer.status_code == code
    assert cause in Status.FromString(answer.content).message


def test_json_is_refused_in_json(sidecar):
    answer = sidecar.http.post("/v1/logs", json=otlp_json([{"x": 1}], "f", "traces"))
    assert (answer.status_code, "resourceLogs" in answer.json()["message"]) == (400, True)
    assert (
        sidecar.http.post("/v1/logs", content=b"x", headers={"Content-Type": "text/csv"}).status_code == 415
    )


def test_grpc_refuses_with_its_own_codes(sidecar):
    assert call(sidecar, b"", "wrong") == "UNAUTHENTICATED"
    assert call(sidecar, b"", VIEWER) == "PERMISSION_DENIED"
    assert call(sidecar, b"\xff\xff") == "INVALID_ARGUMENT"
    assert call(sidecar, bytes(65 << 20), compression=grpc.Compression.Gzip) == "RESOURCE_EXHAUSTED"
    assert "Traceback" not in sidecar.log


def test_an_outage_gets_the_codes_that_exporters_retry(tmp_path):
    with run_postgres() as postgres:
        env = {"DAEWS_STORE": postgres.new_database()}
        with run_sidecar(write_config(tmp_path, MODELS[0]), "--grpc-port", "0", env=env) as sidecar:
            postgres.crash()
            answer = sidecar.http.post(
                "/v1/traces", content=spans_protobuf([{"x": 1}], "a"), headers=PROTOBUF
            )
            assert (answer.status_code, answer.headers["Retry-After"]) == (503, "2")
            assert call(sidecar, logs_protobuf([{"x": 1}], "a")) == "UNAVAILABLE"
            postgres.start()
            assert sidecar.stop() == 0


def test_a_taken_grpc_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken_port:
        port = str(taken_port.getsockname()[1])
        done = run_daews(
            "serve", "--config", write_config(tmp_path, MODELS[0]), "--port", "0", "--grpc-port", port
        )
    assert (done.returncode, "change --grpc-port" in done.stderr, "Traceback" in done.stderr) == (
        1,
        True,
        False,
    )
