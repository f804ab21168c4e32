"""The routes, through one real sidecar. Each test has a model to itself."""

import gzip
import json
import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from daews.web.request_bodies import MAX_BODY_BYTES, MAX_HELD_BYTES
from support.sidecar import run_sidecar, write_config
from support.stack import assert_passes, eventually, run_tool
from support.traffic import HOUR_ZERO, hourly_model, incident_hours

JSON = {"Content-Type": "application/json"}
MARKUP = "<script>alert(1)</script>"
PLAIN = {"timestamp": "time", "id": "id", "window": "1h", "features": {"x": "numeric", "y": "numeric"}}


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    directory = tmp_path_factory.mktemp("api")
    models = [
        *(
            {"name": name, **PLAIN}
            for name in ("formats", "mixed", "retries", "fuzzed", "timing", "full", "resent")
        ),
        {"name": "live", **PLAIN, "window": "1s"},
        {"name": "crowd", **PLAIN, "window": "600 rows"},
        {"name": "wide", "features": {f"x{number}": "numeric" for number in range(999)}},
        hourly_model(directory),
    ]
    with run_sidecar(write_config(directory, *models), "--max-journal-mib", "4") as running:
        yield running
        assert "Traceback" not in running.log


def send(sidecar, model: str, body, **headers: str):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return sidecar.http.post(f"/api/v1/models/{model}/rows", content=body, headers=named or JSON)


def test_every_format_is_taken_plain_or_gzipped(sidecar):
    table = pl.DataFrame({"x": [1.5, 2.5, None], "y": [1, 2, 3]})
    bodies = {
        "application/json": table.write_json().encode(),
        "application/x-ndjson": table.write_ndjson().encode(),
        "text/csv": table.write_csv().encode(),
        "application/vnd.apache.arrow.stream": table.write_ipc_stream(None).getvalue(),
    }
    for kind, body in bodies.items():
        assert send(sidecar, "formats", body, content_type=kind).json()["accepted"] == 3
        packed = send(sidecar, "formats", gzip.compress(body), content_type=kind, content_encoding="gzip")
        assert packed.json()["accepted"] == 3
    assert sidecar.value("daews_rows_accepted_total", model="formats") == 24


def test_a_bad_row_is_counted_with_its_reason_and_the_rest_are_kept(sidecar):
    answer = sidecar.post("mixed", [{"x": 1}, {"x": 2, "time": "teatime"}, 7, {"x": "n/a"}])
    assert (answer["accepted"], answer["duplicates"], answer["rejected"]) == (2, 0, 2)
    assert answer["reasons"] == {"bad_timestamp": 1, "not_an_object": 1}
    assert any("row 2: 'teatime'" in example for example in answer["examples"])
    assert sidecar.value("daews_rows_rejected_total", model="mixed", reason="bad_timestamp") == 1


def test_a_retry_is_known_by_its_key_or_its_ids_and_by_nothing_else(sidecar):
    def twice(rows, key=None):
        answers = [sidecar.post("retries", rows, key) for _ in range(2)]
        return [(answer["accepted"], answer["duplicates"]) for answer in answers]

    assert twice([{"x": 1}, {"x": 2}], "first") == [(2, 0), (0, 2)]
    assert twice([{"x": 1, "id": "a"}, {"x": 2, "id": "b"}]) == [(2, 0), (0, 2)]
    assert twice({"x": 1, "id": "c"}) == [(1, 0), (0, 1)]
    assert twice([{"x": 1}]) == [(1, 0), (1, 0)]
    assert sidecar.value("daews_rows_duplicate_total", model="retries") == 5
    reused = send(sidecar, "retries", b'[{"x": 9}]', idempotency_key="first")
    assert (reused.status_code, "another body" in reused.text) == (422, True)


def test_requests_that_share_a_commit_each_get_their_own_answer(sidecar):
    def post(number: int):
        row = {"id": f"r{number}", "x": number, "y": 1, "time": HOUR_ZERO + number}
        if number % 21 == 0:
            row["time"] = "2020-13-45T00:00:00"
        answers = [sidecar.post("crowd", [row]) for _ in range(1 + (number % 50 == 1))]
        return [(answer["accepted"], answer["duplicates"], answer["rejected"]) for answer in answers]

    numbers = range(630)
    with ThreadPoolExecutor(16) as pool:
        answers = [*pool.map(post, numbers[:300]), *map(post, numbers[300:])]
    retried, taken, refused = [(1, 0, 0), (0, 1, 0)], [(1, 0, 0)], [(0, 0, 1)]
    expected = [
        refused * (1 + (n % 50 == 1)) if n % 21 == 0 else retried if n % 50 == 1 else taken for n in numbers
    ]
    assert answers == expected
    sidecar.wait_for("daews_window_rows", 600, model="crowd")
    mean = sidecar.value("daews_feature_mean", model="crowd", feature="x")
    assert mean == pytest.approx(sum(n for n in numbers if n % 21) / 600)
    assert sidecar.value("daews_journal_bytes", model="crowd") == 0


def test_late_and_future_rows_show_in_the_answer_and_the_metrics(sidecar):
    def rows(times):
        return [{"x": 1, "time": each} for each in times]

    sidecar.post("timing", rows([0]))
    sidecar.post("timing", rows(range(HOUR_ZERO, HOUR_ZERO + 3 * 3600, 60)))
    sidecar.wait_for("daews_windows_closed_total", 2, model="timing")
    too_old = [HOUR_ZERO - 2 * 86400] * 2
    answer = sidecar.post(
        "timing", rows([*too_old, HOUR_ZERO, HOUR_ZERO + 3 * 3600 - 1, time.time() + 86400])
    )
    assert (answer["accepted"], answer["late"], answer["future"]) == (5, 2, 1)
    sidecar.wait_for("daews_rows_late_total", 3, model="timing")
    overview = next(model for model in sidecar.get("/api/v1/models") if model["name"] == "timing")
    assert overview["rows"] == {"accepted": 186, "duplicates": 0, "rejected": {}, "late": 3, "future": 1}
    assert overview["closed_until"] == "2020-01-01T02:00:00+00:00"
    assert sidecar.value("daews_windows_closed_total", model="timing") == 2


def test_live_rows_get_quality_checks_without_a_reference_and_silence_closes_windows(sidecar):
    def checked():
        sidecar.post("live", [{"x": "broken", "y": number} for number in range(40)])
        return sidecar.value("daews_quality_ratio", model="live", feature="x") == 1

    eventually(checked, "a quality ratio")
    assert sidecar.value("daews_calibration_info", model="live", state="no_reference") == 1
    eventually(lambda: sidecar.value("daews_window_rows", model="live") == 0, "an empty window")
    assert sidecar.value("daews_rows_late_total", model="live") == 0


def test_an_incident_shows_in_warnings_devices_metrics_and_the_landing_page(sidecar):
    for hour in incident_hours():
        sidecar.post("plant", [row | {"site": MARKUP} if row["site"] == "north" else row for row in hour])
    sidecar.wait_for("daews_windows_closed_total", 23, model="plant")
    found = sidecar.get("/api/v1/warnings", model="plant", kind="drift", state="open", min_level=2)
    found = [warning for warning in found if warning["features"][0] == "x"]
    assert [warning["cohorts"][0] for warning in found] == [f"site={MARKUP}"]
    assert sidecar.get(f"/api/v1/warnings/{found[0]['id']}") == found[0]
    assert sidecar.get("/api/v1/warnings", model="plant", since="2021-01-01") == []

    everyone = sidecar.get("/api/v1/models/plant/devices")
    page = sidecar.get("/api/v1/models/plant/devices", limit=5, offset=10)
    assert page == {"total": 12, "devices": everyone["devices"][10:]}

    landing = sidecar.http.get("/").text
    assert found[0]["id"] in landing
    assert MARKUP in found[0]["summary"]
    assert MARKUP not in landing
    assert_passes(run_tool("promtool", "check", "metrics", stdin=sidecar.http.get("/metrics").text))


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/api/v1/warnings?limit=1001", 422, "limit"),
        ("/api/v1/warnings?offset=99999999999999999999", 422, "offset"),
        ("/api/v1/warnings?stat=open", 422, "stat"),
        ("/api/v1/warnings?since=soon", 422, "since"),
        ("/api/v1/warnings?since=0001-01-01T00:00:00%2B23:00&model=formats", 200, "[]"),
        ("/api/v1/warnings?model=plnat", 404, "did you mean 'plant'"),
        ("/api/v1/warnings/%00", 404, "no warning"),
        ("/api/v1/models/formats/devices", 200, '"total":0'),
        ("/api/v1/models/formats/rows", 405, "Method"),
        ("/openapi.json", 200, "/api/v1/models/{model}/rows"),
    ],
)
def test_odd_reads_are_answered_with_the_cause(sidecar, path, status, cause):
    answer = sidecar.http.get(path)
    assert (answer.status_code, cause in answer.text) == (status, True), answer.text


def test_unusable_requests_are_refused_with_the_cause(sidecar):
    bomb = gzip.compress(b" " * (1 << 20)) * 10_000
    refusals = [
        (send(sidecar, "formtas", b"[]"), 404, "did you mean 'formats'"),
        (send(sidecar, "fuzzed", b'[{"x": 1}'), 400, "not valid JSON"),
        (send(sidecar, "fuzzed", b"<a/>", content_type="text/xml"), 415, "send application/json"),
        (send(sidecar, "fuzzed", b"[]", content_encoding="br"), 415, "send gzip"),
        (send(sidecar, "fuzzed", gzip.compress(b"[]")[:-5], content_encoding="gzip"), 400, "not valid gzip"),
        (send(sidecar, "fuzzed", bomb, content_encoding="gzip"), 413, "64 MiB"),
        (send(sidecar, "wide", json.dumps([{"x0": 1}] * 50_001)), 413, "limit of 50,000"),
    ]
    for answer, status, cause in refusals:
        assert (answer.status_code, cause in answer.json()["detail"]) == (status, True), answer.text


def announce(sidecar, length: int) -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", sidecar.port), timeout=60)
    head = f"POST /api/v1/models/fuzzed/rows HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n"
    connection.sendall(head.encode())
    return connection


def test_a_body_announced_as_too_large_is_refused_before_it_is_sent(sidecar):
    with announce(sidecar, MAX_BODY_BYTES + 1) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_uploads_beyond_the_memory_limit_get_429_while_probes_answer(sidecar):
    with ExitStack() as stack:
        uploads = [stack.enter_context(announce(sidecar, MAX_BODY_BYTES)) for _ in range(3)]
        for upload in uploads:
            upload.sendall(b" " * (MAX_HELD_BYTES // 3 + 1))
        refused, _, _ = select.select(uploads, [], [], 60)
        head = refused[0].recv(4096)
        assert head.startswith(b"HTTP/1.1 429")
        assert b"retry-after: 1" in head
        assert sidecar.http.get("/healthz").is_success
    padded = b'[{"x": 1}]'.ljust(MAX_BODY_BYTES)
    eventually(lambda: send(sidecar, "fuzzed", padded).is_success, "the abandoned uploads to be let go")


def test_a_row_that_is_sent_again_after_its_window_closed_is_scored_once(sidecar):
    def hour(number: int) -> list[dict]:
        return [
            {"id": f"{number}-{at}", "time": 1_700_002_800 + 3600 * number + at, "x": at} for at in range(50)
        ]

    sidecar.post("resent", hour(0)[:40] + hour(2))
    sidecar.wait_for("daews_windows_closed_total", 1, model="resent")
    assert sidecar.post("resent", hour(0)[10:])["accepted"] == 40
    sidecar.post("resent", hour(4) + hour(5))
    sidecar.wait_for("daews_rows_duplicate_total", 30, model="resent")
    assert sidecar.value("daews_rows_duplicate_total", model="resent") == 30


def test_a_full_journal_refuses_only_its_own_models_rows(sidecar):
    send(sidecar, "full", b"x\n" + b"1\n" * 200_000, content_type="text/csv").raise_for_status()
    refused = send(sidecar, "full", b'[{"x": 1}]')
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "30")
    assert "--max-journal-mib" in refused.text
    assert sidecar.post("fuzzed", [{"x": 1}])["accepted"] == 1


_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2),
    max_leaves=3,
)
_ROWS = st.dictionaries(st.sampled_from(["x", "y", "time", "id", ""]), _VALUES)


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(
    st.binary(max_size=40) | (_ROWS | st.lists(_ROWS | _VALUES, max_size=3)).map(json.dumps),
    st.sampled_from(["application/json", "application/x-ndjson", "text/csv", "application/arrow", ""]),
)
def test_no_body_causes_a_server_error(sidecar, body, kind):
    assert send(sidecar, "fuzzed", body, content_type=kind).status_code in (200, 400, 415)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://example.com"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://localhost:3000", "Host": "localhost:9790"}, 403),
        ({"Host": "rebound.example:9790", "Origin": "http://rebound.example:9790"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"Host": "rebound.example", "Authorization": "Bearer guess"}, 401),
        ({"Host": "localhost:9790", "Origin": "http://localhost:9790"}, 200),
        ({"Host": "[::1]:9790"}, 200),
    ],
)
def test_on_loopback_other_sites_pages_can_neither_post_nor_read(sidecar, headers, status):
    assert sidecar.http.post("/api/v1/models/fuzzed/rows", json=[], headers=headers).status_code == status
    for path in ("/", "/api/v1/warnings", "/metrics"):
        assert sidecar.http.get(path, headers=headers).status_code == status
    assert sidecar.http.get("/healthz", headers=headers).status_code == 200
