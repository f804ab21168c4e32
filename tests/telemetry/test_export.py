"""What a collector gets from the real sidecar."""

import socket

import pytest
from opentelemetry.exporter.otlp.proto.grpc.log_exporter import OTLPLogExporter

from daews.errors import InputError
from daews.metrics import catalog
from daews.metrics.samples import Sample
from daews.telemetry.gauges import ObservableGauges
from daews.telemetry.settings import wanted_signals
from support.collector import attributes, run_collector
from support.senders import event_headers, grpc_address, sdk_logs
from support.sidecar import Sidecar, run_sidecar, run_sidecars, write_config
from support.stack import eventually
from support.traffic import hourly_model, hourly_rows, incident_hours

TOKEN, TRACE = "ingest-token-0123456789", "12" * 16
PLAIN = {"name": "m", "features": {"x": "numeric"}}
STAGES = {"summarise", "fleet", "quality", "drift", "encoders", "levels", "episodes", "snapshot", "commit"}


def test_replicas_export_traces_the_gauges_and_each_warning_once(tmp_path):
    """One replica exports over HTTP, and the other over gRPC."""
    model = hourly_model(tmp_path)
    config, protocols = write_config(tmp_path, model), ("http/protobuf", "grpc")
    with run_collector() as collector:

        def replica(protocol: str) -> Sidecar:
            env = collector.environment(protocol) | {
                "OTEL_RESOURCE_ATTRIBUTES": f"service.instance.id={protocol}",
                "OTEL_EXPORTER_OTLP_HEADERS": "x-team=ml",
                "DAEWS_TOKENS": f"app:ingest:{TOKEN}",
            }
            return Sidecar(config, "--grpc-port", "0", env=env)

        def warnings() -> list[dict]:
            return [attributes(event) for event in collector.events()]

        with run_sidecars(*map(replica, protocols)) as replicas:
            for sidecar in replicas:
                headers = event_headers("other", "request", "1") | {
                    "traceparent": f"00-{TRACE}-{'34' * 8}-01"
                }
                sidecar.http.post(f"/kserve?token={TOKEN}", headers=headers)
            exporter = OTLPLogExporter(
                grpc_address(replicas[0]), True, headers={"authorization": f"Bearer {TOKEN}"}
            )
            exporter.export(sdk_logs([{}], None))
            exporter.shutdown()
            replicas[0].post("plant", [row for hour in incident_hours() for row in hour])
            for protocol, sidecar in zip(protocols, replicas, strict=True):
                sidecar.wait_for("daews_windows_closed_total", 23)
                eventually(lambda p=protocol, s=sidecar: collector.series(p) == s.series(), "the same gauges")
            eventually(warnings, "a warning")
            eventually(lambda: any(span.name == "daews.close" for span in collector.spans()), "the spans")

            (processor,) = [each for each in replicas if each.value("daews_closer")]
            (other,) = set(replicas) - {processor}
            assert processor.stop() == 0
            other.wait_for("daews_closer", 1)
            other.post("plant", hourly_rows(range(24, 70)))
            eventually(lambda: warnings()[-1]["daews.warning.state"] == "resolved", "the end of the warning")
            episode = other.get("/api/v1/warnings", min_level=2)[-1]

    own = [each for each in warnings() if each["daews.warning.id"] == episode["id"]]
    changes = [(each["daews.warning.state"], each["daews.warning.level"]) for each in own]
    assert changes[-2:] == [("open", 2), ("resolved", 2)]
    assert len(set(changes)) == len(changes)
    assert {event.event_name for event in collector.events()} == {"daews.warning"}
    assert episode["summary"] in {event.body.string_value for event in collector.events()}

    spans = collector.spans()
    closes = {span.span_id for span in spans if span.name == "daews.close"}
    assert {span.name for span in spans if span.parent_span_id in closes} == {f"daews.{s}" for s in STAGES}
    served = {span.name: span for span in reversed(spans) if span.kind == span.SPAN_KIND_SERVER}
    rows, rpc = "POST /api/v1/models/{model}/rows", "opentelemetry.proto.collector.logs.v1.LogsService/Export"
    assert served.keys() == {"POST /kserve", rows, rpc}
    assert sum(span.trace_id.hex() == TRACE for span in spans) == 2
    assert attributes(served[rows].events[0])["daews.rows.accepted"] == 24 * 120
    assert attributes(collector.requests["logs"][0].resource_logs[0].resource)["service.name"] == "daews"
    assert collector.headers["x-team"] == "ml"
    assert TOKEN not in str(collector.requests["traces"])
    assert not any("daews.model" in attributes(each) for each in [*spans, *collector.events()])


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_a_hung_collector_holds_up_neither_rows_nor_the_exit(tmp_path, protocol):
    with socket.create_server(("127.0.0.1", 0)) as hung:
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{hung.getsockname()[1]}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
            "OTEL_EXPORTER_OTLP_TIMEOUT": "600000",  # so that waiting for an export would fail the test
            "OTEL_EXPORTER_OTLP_HEADERS": "Bearer collector-secret",
            "OTEL_BSP_SCHEDULE_DELAY": "1",
        }
        with run_sidecar(write_config(tmp_path, PLAIN), env=env) as sidecar:
            assert sum(sidecar.post("m", {"x": 1})["accepted"] for _ in range(50)) == 50
            assert sidecar.stop() == 0
    assert "Traceback" not in sidecar.log
    assert "collector-secret" not in sidecar.log


def test_without_an_endpoint_neither_the_sdk_nor_grpc_is_loaded(tmp_path):
    with run_sidecar(write_config(tmp_path, PLAIN), env={"PYTHONPROFILEIMPORTTIME": "1"}) as sidecar:
        sidecar.post("m", {"x": 1})
    loaded = {line.rpartition("|")[2].strip() for line in sidecar.log.splitlines()}
    assert "daews.telemetry.spans" in loaded
    assert not loaded & {"opentelemetry.sdk", "opentelemetry.exporter", "grpc"}


def test_gauges_follow_the_series_past_the_sdks_limit():
    samples: list[Sample] = []
    gauges = ObservableGauges(lambda: samples)
    for cohorts in (range(2500), range(2499, 2502), *[range(1)] * 61):
        samples[:] = [Sample(catalog.WINDOW_ROWS, ("m", str(cohort)), cohort) for cohort in cohorts]
        (scope,) = gauges.produce()
        assert sorted(point.value for point in scope.metrics[0].data.data_points) == list(cohorts)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"EXPORTER_OTLP_ENDPOINT": ""}, {}),
        ({"SDK_DISABLED": "True"}, {}),
        (
            {"TRACES_EXPORTER": "none", "EXPORTER_OTLP_LOGS_PROTOCOL": "grpc"},
            {"metrics": "http", "logs": "grpc"},
        ),
        ({"EXPORTER_OTLP_ENDPOINT": "", "EXPORTER_OTLP_LOGS_ENDPOINT": "http://c"}, {"logs": "http"}),
    ],
)
def test_the_standard_variables_choose_the_signals(variables, expected):
    given = {"EXPORTER_OTLP_ENDPOINT": "http://c"} | variables
    assert wanted_signals({f"OTEL_{name}": value for name, value in given.items()}) == expected


def test_an_unknown_protocol_is_named():
    with pytest.raises(InputError, match="OTEL_EXPORTER_OTLP_PROTOCOL is 'http/json'"):
        wanted_signals(
            {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://c", "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json"}
        )
