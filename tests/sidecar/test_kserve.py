"""KServe's events, through the real process."""

import gzip
import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest

from daews.store.database import Store
from support.postgres import run_postgres
from support.senders import event_headers, send_event
from support.sidecar import Sidecar, run_sidecar, run_sidecars, write_config
from support.stack import eventually

TOKEN, LOGGER_TOKEN = "ingest-token-0123456789", "logger+token-0123456789"
REQUEST, RESPONSE = {"instances": [[1, 2], [3, 4]]}, {"predictions": [0.25, 0.75]}


def model(name: str, **more) -> dict:
    return {
        "name": name,
        "window": "4 rows",
        "min_rows": 2,
        "cohorts": ["firmware"],
        "features": {"a": "numeric", "b": "numeric"},
        "prediction": {"column": "p", "task": "binary"},
        **more,
    }


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return write_config(
        tmp_path_factory.mktemp("kserve"),
        model("pairs"),
        model("odd"),
        model("inputs", prediction=None),
        model("orphans", window="1s", timestamp="at", kserve={"pair_within": "4s"}),
    )


@pytest.fixture(scope="module")
def sidecar(config):
    tokens = f"broker:ingest:{TOKEN},odd:kserve:{LOGGER_TOKEN}"
    with run_sidecar(config, "--require-token", env={"DAEWS_TOKENS": tokens}) as running:
        running.http.headers["Authorization"] = f"Bearer {TOKEN}"
        yield running


def means(sidecar, name: str, cohort: str = "all") -> list:
    sidecar.wait_for("daews_windows_closed_total", 1, model=name)
    return [sidecar.value("daews_feature_mean", model=name, cohort=cohort, feature=each) for each in "abp"]


def ignored(sidecar, reason: str):
    return sidecar.value("daews_events_ignored_total", protocol="kserve", reason=reason)


def wait_until_stored(url: str, inferences: int) -> None:
    def count() -> int:
        with store.reading() as connection:
            return connection.exec_driver_sql("SELECT count(*) FROM daews_pairs").scalar()

    with closing(Store(url)) as store:
        eventually(lambda: count() == inferences, "the events to be stored")


def test_either_order_pairs_a_repeat_counts_once_and_headers_give_cohorts(sidecar):
    metadata = {"X-Firmware": "2.1"}
    for name, side in (("1", "request"), ("2", "response"), ("1", "request"), ("1", "response")):
        send_event(
            sidecar, "pairs", side, name, REQUEST if side == "request" else RESPONSE, metadata=metadata
        )
    send_event(
        sidecar, "pairs", "request", "2", gzip.compress(json.dumps(REQUEST).encode()), metadata=metadata
    )
    assert means(sidecar, "pairs", "firmware=2.1") == pytest.approx([2, 3, 0.5])
    send_event(sidecar, "pairs", "response", "2", RESPONSE)
    eventually(lambda: ignored(sidecar, "repeated") == 2, "both repeats to be counted")
    assert sidecar.value("daews_rows_accepted_total", model="pairs") == 4


def test_without_a_prediction_a_request_does_not_wait(sidecar):
    for name in "12":
        send_event(sidecar, "inputs", "request", name, REQUEST)
    send_event(sidecar, "inputs", "response", "1", RESPONSE)
    assert ignored(sidecar, "no_prediction") == 1
    assert means(sidecar, "inputs") == [2, 3, None]
    assert sidecar.value("daews_kserve_orphans_total", model="inputs") == 0


def test_orphans_expire_and_their_window_waits_to_score_the_inputs(sidecar):
    now = datetime.now(UTC).isoformat()
    send_event(sidecar, "orphans", "request", "alone", REQUEST, time=now)
    send_event(sidecar, "orphans", "request", "whole", REQUEST, time=now)
    send_event(sidecar, "orphans", "response", "whole", RESPONSE, time=now)
    send_event(sidecar, "orphans", "response", "stray", RESPONSE, time=now)
    for event in ("request", "response"):
        sidecar.wait_for("daews_kserve_orphans_total", 1, model="orphans", event=event)
    sidecar.wait_for("daews_rows_accepted_total", 4, model="orphans")
    for _ in range(2):  # late rows are counted by the next closing that starts
        closed = sidecar.value("daews_windows_closed_total", model="orphans")
        sidecar.wait_for("daews_windows_closed_total", closed + 1, model="orphans")
    counts = [sidecar.value(f"daews_rows_{kind}_total", model="orphans") for kind in ("accepted", "late")]
    assert counts == [4, 0]


def test_useless_events_get_200_and_are_counted_and_explained(sidecar):
    send_event(sidecar, "odd", "request", "get", b"")
    send_event(sidecar, "odd", "response", "get", {"name": "odd", "ready": True})
    send_event(sidecar, "odd", "request", "1", REQUEST, component="transformer")
    send_event(sidecar, "odd", "request", "2", b"{cut")
    assert "no model is named 'od'" in send_event(sidecar, "od", "request", "3", REQUEST).json()["detail"]
    send_event(sidecar, "odd", "request", "4", {"instances": [[1, 2, 3]] * 2})
    send_event(sidecar, "odd", "response", "4", RESPONSE)
    sidecar.wait_for("daews_rows_rejected_total", 2, model="odd", reason="wrong_shape")
    reasons = ("not_inference", "other_component", "unreadable", "unknown_model")
    assert [ignored(sidecar, reason) for reason in reasons] == [2, 1, 1, 1]
    assert "a row has 3 unnamed values, but `features` has 2" in sidecar.log
    assert sidecar.value("daews_rows_accepted_total", model="odd") == 0


def test_the_token_is_needed_and_neither_it_nor_unwatched_text_is_written(sidecar, config):
    def post(url: str) -> int:
        body = {"instances": [{"a": 1, "b": 2, "note": "a private remark"}]}
        headers = event_headers("odd", "request", "5", {"X-Secret": "a private header"})
        request = sidecar.http.build_request("POST", "/", json=body, headers=headers)
        del request.headers["Authorization"]
        request.url = sidecar.http.base_url.join(url)
        return sidecar.http.send(request).status_code

    assert [
        post(url) for url in ("/kserve", f"/kserve?token={LOGGER_TOKEN}x", f"/kserve/?token={LOGGER_TOKEN}")
    ] == [
        401,
        401,
        202,
    ]
    assert sidecar.http.post("/kserve", json=REQUEST).status_code == 400
    send_event(sidecar, "odd", "response", "5", {"predictions": [0.5]})
    sidecar.wait_for("daews_rows_accepted_total", 1, model="odd")
    written = b"".join(path.read_bytes() for path in config.parent.iterdir())
    assert b"token-0123456789" not in written
    assert b"a private" not in written


def test_a_stored_half_survives_a_kill(tmp_path):
    with run_sidecar(write_config(tmp_path, model("m"))) as sidecar:
        send_event(sidecar, "m", "request", "1", REQUEST)
        send_event(sidecar, "m", "response", "2", RESPONSE)
        wait_until_stored(f"sqlite:///{tmp_path}/daews.db", 2)
        sidecar.kill()
        sidecar.start()
        send_event(sidecar, "m", "response", "1", RESPONSE)
        send_event(sidecar, "m", "request", "2", REQUEST)
        assert means(sidecar, "m") == pytest.approx([2, 3, 0.5])
        assert sidecar.value("daews_kserve_orphans_total") == 0


def test_halves_at_different_replicas_pair_once_though_the_processor_dies(tmp_path):
    config, rng = (
        write_config(tmp_path, model("m", window="400 rows", kserve={"pair_within": "5m"})),
        random.Random(0),
    )
    events = [
        (side, str(n), body)
        for n in range(200)
        for side, body in (("request", REQUEST), ("response", RESPONSE))
    ]
    rng.shuffle(events)
    with run_postgres() as postgres, ThreadPoolExecutor(4) as pool:
        env = {"DAEWS_STORE": postgres.new_database()}
        with run_sidecars(Sidecar(config, env=env), Sidecar(config, env=env)) as replicas:
            list(pool.map(lambda event: send_event(rng.choice(replicas), "m", *event), events[:300]))
            for replica in replicas:  # each stores in order, so these are its last
                send_event(replica, "m", "response", replica.address, RESPONSE)
            wait_until_stored(env["DAEWS_STORE"], len({name for _, name, _ in events[:300]}) + 2)
            processor = eventually(
                lambda: [each for each in replicas if each.value("daews_closer")], "a closer"
            )[0]
            processor.kill()
            (survivor,) = set(replicas) - {processor}
            list(pool.map(lambda event: send_event(survivor, "m", *event), events[280:]))
            assert means(survivor, "m") == pytest.approx([2, 3, 0.5])
            assert survivor.value("daews_rows_accepted_total") == 400
            assert survivor.value("daews_kserve_orphans_total") == 0
