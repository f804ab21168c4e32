"""Real sidecars read topics from librdkafka's test cluster. tests/sidecar has the cases without one."""

import signal
import threading
import time
from contextlib import closing
from itertools import product
from pathlib import Path

import psycopg
import pytest

from daews.config.load import model_from
from daews.runtime.kafka.brokers import GroupMember
from daews.runtime.kafka.topics import topics_of
from support.kafka import Cluster, make_certificate
from support.postgres import run_postgres
from support.sidecar import Sidecar, run_sidecar, write_config
from support.stack import eventually

HOUR_ZERO = 1_577_836_800
ACCEPTED, LATE = "daews_rows_accepted_total", "daews_rows_late_total"


def model(name: str, brokers: str, kafka: dict | None = None, **keys: object) -> dict:
    """It reads the topic of its own name, as the group of that name."""
    source = {"brokers": brokers, "topic": name, "group": name, "start": "earliest", "session_timeout": "2s"}
    watched = {"timestamp": "time", "window": "1m", "features": {"x": "numeric"}, "encoders": "off"}
    return {"name": name, **watched, "source": {"kafka": source | (kafka or {})}, **keys}


def minutes(span: range, each: int = 50) -> list[dict]:
    """Rows without ids, for some minutes of 2020."""
    numbers = range(span.start * each, span.stop * each)
    return [{"time": HOUR_ZERO + 60 * number / each, "x": number % 7} for number in numbers]


def wait_until_read(sidecar: Sidecar, name: str, rows: int) -> None:
    sidecar.wait_for(ACCEPTED, rows, model=name)
    eventually(lambda: sidecar.value("daews_kafka_lag_messages", model=name) == 0, "the lag to be gone")
    assert sidecar.value(ACCEPTED, model=name) == rows


def window_rows(sidecar: Sidecar, name: str) -> list[int]:
    return [each["rows"] for each in sidecar.get(f"/api/v1/models/{name}/history", feature="x")["windows"]]


@pytest.fixture(scope="module")
def cluster():
    with closing(Cluster(brokers=2)) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def sidecar(cluster, tmp_path_factory):
    """It has a model for each test, and a journal of 1 MiB for each."""
    outcomes = {
        "id": "id",
        "features": {"input.x": "numeric"},
        "prediction": {"column": "p", "task": "binary"},
        "label": "y",
    }
    models = [
        model("latest", cluster.address, {"start": "latest"}),
        model("later", cluster.address, {"start": "latest"}),
        model("labelled", cluster.address, {"labels_topic": "labels"}, **outcomes),
        model("undated", cluster.address, timestamp=None),
        model("again", cluster.address, window="1h"),
        model("backlog", cluster.address, max_lateness="0s"),
        model("live", cluster.address, window="1s", timestamp=None),
        model(
            "answers",
            cluster.address,
            grounding={"scores": {"grounding_drift": {"name": "x", "higher_is": "worse"}}},
            features={},
        ),
        *(model(name, cluster.address) for name in ("bad", "transactions", "short")),
    ]
    for each in models:
        cluster.coordinate(each["name"], broker=1)
    cluster.create_topic("live", 2)
    cluster.move("live", 1, broker=2)
    for topic in (
        "answers",
        "short",
        "latest",
        "labelled",
        "labels",
        "bad",
        "undated",
        "again",
        "transactions",
    ):
        cluster.create_topic(topic)
    cluster.send("latest", minutes(range(2)))
    cluster.create_topic("backlog", 3)
    for partition in (0, 1):  # The third is idle.
        for first in range(0, 60, 5):
            cluster.send("backlog", minutes(range(first, first + 5), 1000), partition)
    config = write_config(tmp_path_factory.mktemp("kafka"), *models)
    with run_sidecar(config, "--max-journal-mib=1") as sidecar:
        sidecar.config, sidecar.models = config, models
        yield sidecar


def test_by_default_only_what_comes_after_the_first_start_is_read(cluster, sidecar):
    sidecar.wait_for("daews_kafka_up", 1, model="latest")
    cluster.send("latest", minutes(range(2, 3)))
    wait_until_read(sidecar, "latest", 50)


def test_a_missing_topic_is_unknown_and_is_read_whole_once_it_exists(cluster, sidecar):
    eventually(lambda: "topic later cannot be read: the topic does not exist" in sidecar.log, "the log")
    assert sidecar.value("daews_kafka_up", model="later") == 0
    assert sidecar.value("daews_kafka_lag_messages", model="later") is None
    cluster.create_topic("later")
    cluster.send("later", minutes(range(1)))
    wait_until_read(sidecar, "later", 50)


def test_a_bad_message_is_counted_and_its_neighbours_are_kept(cluster, sidecar):
    good = minutes(range(1))
    too_wide = {f"{number}": 1 for number in range(6000)} | {"x": [{}] * 10}
    bad = [b'{"x": "private', b"\xff\xfe", None, b"7", {"time": "noon", "x": 1}, {"other": 1}, too_wide]
    cluster.send("bad", [*good[:20], *bad, good[20:40], *good[40:]])
    wait_until_read(sidecar, "bad", 51)
    rejected = sidecar.series(model="bad").items()
    reasons = {
        dict(key[1])["reason"]: n for key, n in rejected if key[0] == "daews_rows_rejected_total" and n
    }
    assert reasons == {"invalid_json": 2, "not_an_object": 1, "bad_timestamp": 1, "unknown_columns": 1}
    assert "bad: topic bad: skipped" in sidecar.log
    assert "private" not in sidecar.log


def test_labels_from_their_own_topic_join_rows_with_nested_fields(cluster, sidecar):
    rows = [
        {"id": number, "time": row["time"], "input": {"x": row["x"]}, "p": 0.8}
        for number, row in enumerate(minutes(range(3)))
    ]
    cluster.send("labels", [{"y": 1}, *({"id": number, "y": number % 2} for number in range(50))])
    cluster.send("labelled", rows)
    sidecar.wait_for("daews_labels_total", 50, model="labelled", result="joined")
    assert sidecar.value("daews_labels_rejected_total", model="labelled", reason="missing_id") == 1
    first = sidecar.get("/api/v1/models/labelled/history", feature="input.x")["windows"][0]
    assert first["mean"] == pytest.approx(sum(number % 7 for number in range(50)) / 50, rel=1e-3)


def test_a_row_without_a_time_has_that_of_its_message(cluster, sidecar):
    for minute in range(4):
        cluster.send("undated", [{"x": 1}] * (30 + minute), timestamp=(HOUR_ZERO + 60 * minute + 30) * 1000)
    sidecar.wait_for("daews_windows_closed_total", 2, model="undated")
    assert window_rows(sidecar, "undated")[:2] == [30, 31]


def test_the_markers_of_transactions_are_no_lag(cluster, sidecar):
    producer = cluster.producer(**{"transactional.id": "job"})
    producer.init_transactions(30)
    for _ in range(3):
        producer.begin_transaction()
        producer.produce("transactions", b'{"x": 1}')
        producer.commit_transaction(30)
    wait_until_read(sidecar, "transactions", 3)


def test_a_topic_that_was_made_again_is_read_from_its_beginning(cluster, sidecar):
    cluster.send("again", minutes(range(1)))
    wait_until_read(sidecar, "again", 50)
    cluster.delete_topic("again")
    cluster.create_topic("again", 2)
    cluster.send("again", minutes(range(1, 3)))  # It passes the old offset before the next check of the lag.
    cluster.send("again", minutes(range(2, 3)), partition=1)
    wait_until_read(sidecar, "again", 200)


def test_a_backlog_that_is_larger_than_the_journal_is_scored_in_whole_windows(sidecar):
    wait_until_read(sidecar, "backlog", 120_000)
    sidecar.wait_for("daews_windows_closed_total", 57, model="backlog")
    assert set(window_rows(sidecar, "backlog")) == {2000}
    assert sidecar.value(LATE, model="backlog") == 0


def test_scores_that_come_with_the_rows_reach_the_grounding_layer(cluster, sidecar):
    cluster.send("answers", [row | {"x": 0.5} for row in minutes(range(1))])
    sidecar.wait_for("daews_grounding_answers_total", 50, model="answers", outcome="scored")


def test_reading_goes_on_after_retention_has_passed_the_offset(cluster, sidecar):
    sidecar.process.send_signal(signal.SIGSTOP)
    try:
        for minute in range(4):
            cluster.send("short", minutes(range(minute, minute + 1)))
        cluster.delete_before("short", 0, 150)
    finally:
        sidecar.process.send_signal(signal.SIGCONT)
    sidecar.wait_for("daews_kafka_lost_messages_total", 1, model="short")
    wait_until_read(sidecar, "short", 200 - sidecar.value("daews_kafka_lost_messages_total", model="short"))


def test_silence_closes_windows_only_while_every_broker_answers(cluster, sidecar):
    def closed_until() -> float:
        return sidecar.value("daews_window_end_timestamp_seconds", model="live")

    cluster.send("live", [{"x": 1}] * 30, timestamp=int(time.time() + 60) * 1000)  # Such rows have no delay.
    eventually(closed_until, "the first window")
    with cluster.down(broker=2):
        down_at = time.time()
        time.sleep(3)  # A window and its grace would have passed.
        assert closed_until() <= down_at
    eventually(lambda: closed_until() > down_at + 2, "the empty windows")


def test_a_reload_keeps_the_offsets(cluster, sidecar):
    before = sidecar.value(ACCEPTED, model="latest")
    changed = model("latest", cluster.address, {"group": "renamed"}, min_rows=5)
    write_config(sidecar.config.parent, changed, *sidecar.models[1:])
    eventually(lambda: "reloaded the config" in sidecar.log, "the reload")
    cluster.send("latest", minutes(range(3, 4)))
    wait_until_read(sidecar, "latest", before + 50)
    assert "Traceback" not in sidecar.log
    assert sidecar.stop() == 0


def test_a_member_goes_back_to_any_offset_however_much_it_has_fetched(monkeypatch):
    monkeypatch.setattr("daews.runtime.kafka.brokers._BATCH_SECONDS", 0.002)
    with closing(Cluster()) as cluster:
        cluster.create_topic("back", 4)
        for partition, minute in product(range(4), range(10)):
            cluster.send("back", minutes(range(minute, minute + 1)), partition)
        cluster.delay_answers(milliseconds=2)
        (topic,) = topics_of([model_from(model("back", cluster.address))])
        settings = topic.client_settings() | {"fetch.wait.max.ms": 10}
        with closing(GroupMember(topic, "back", settings, pytest.fail)) as member:
            eventually(lambda: member.read() and member.assigned, "the assignment")
            for first in range(300, 0, -30):
                member.read_from(dict.fromkeys(range(4), first))
                messages = eventually(lambda: member.read()[0], "messages")  # More arrive meanwhile.
                for partition in set(messages.partitions):
                    read = messages.offsets[messages.partitions == partition].tolist()
                    assert read == list(range(first, first + len(read)))


def test_counts_stay_exact_while_replicas_compete_and_one_is_killed_and_the_store_crashes(cluster, tmp_path):
    partitions, each = 4, 100
    cluster.create_topic("load", partitions)
    sent, stopping = [0], threading.Event()  # in minutes

    def produce() -> None:
        while not stopping.wait(0.1) and sent[0] < 3000:
            for partition in range(partitions):
                cluster.send("load", minutes(range(sent[0], sent[0] + 1), each), partition)
            sent[0] += 1

    def wait_until_all_partitions_pass(replica: Sidecar) -> None:
        wanted = (sent[0] + 3) * each

        def have_passed() -> bool:
            assert replica.process.poll() is None, replica.log
            with psycopg.connect(url) as store:
                (least,) = store.execute("SELECT min(next_offset) FROM daews_kafka_partitions").fetchone()
            return (least or 0) >= wanted

        eventually(have_passed, "every partition to be read")

    with run_postgres() as postgres:
        url = postgres.new_database()

        def config(replica: str, group: str) -> Path:
            reading = model("load", cluster.address, {"group": group}, max_lateness="0s")
            return write_config(tmp_path / replica, reading, store=url)

        # In two groups, both own every partition, as a replica does that has missed a rebalance.
        with run_sidecar(config("a", "load")) as closer, run_sidecar(config("b", "rival")) as other:
            producer = threading.Thread(target=produce)
            producer.start()
            try:
                for _ in range(3):
                    wait_until_all_partitions_pass(other)
                config("b", "load")
                eventually(lambda: "reloaded the config" in other.log, "the replicas to share a group")
                for _ in range(2):
                    wait_until_all_partitions_pass(other)
                closer.kill()
                wait_until_all_partitions_pass(other)
                postgres.crash()
                eventually(lambda: other.value("daews_store_up") == 0, "the store to be missed")
                postgres.start()
                wait_until_all_partitions_pass(other)
            finally:
                stopping.set()
                producer.join()
            wait_until_read(other, "load", sent[0] * partitions * each)
            other.wait_for("daews_windows_closed_total", sent[0] - 3)
            windows = window_rows(other, "load")
            assert windows == [partitions * each] * len(windows)
            assert len(windows) >= sent[0] - 3
            assert other.value(LATE) == 0
            assert other.stop() == 0
    assert cluster.committed("load", "load", partitions) == [sent[0] * each] * partitions


@pytest.fixture(scope="module", autouse=True)
def secured(tmp_path_factory):
    """A sidecar with a wrong password. It starts first, so that its requests time out during other tests."""
    folder = tmp_path_factory.mktemp("secured")
    for name in ("broker", "client", "stranger"):
        make_certificate(folder, name)
    (folder / "password").write_text("first-secret\n")
    secrets = {
        "ca_file": "broker.crt",
        "certificate_file": "client.crt",
        "key_file": "client.key",
        "sasl": {"mechanism": "PLAIN", "username_env": "KAFKA_USER", "password_file": "password"},
    }
    with closing(Cluster()) as cluster:
        cluster.create_topic("secured")
        cluster.send("secured", minutes(range(1)))
        with cluster.secured(folder, b"daews:second-secret") as address:
            distrust = {"ca_file": "stranger.crt", "topic": "secured"}
            models = model("secured", address, secrets), model("distrusting", address, secrets | distrust)
            with run_sidecar(write_config(folder, *models), env={"KAFKA_USER": "daews"}) as sidecar:
                yield sidecar, folder / "password"


def test_tls_and_sasl_take_their_secrets_from_files_and_follow_a_rotation(secured):
    sidecar, password = secured
    eventually(lambda: "SASL authentication error" in sidecar.log, "the wrong password")
    eventually(lambda: "certificate verify failed" in sidecar.log, "the wrong authority")
    assert sidecar.value("daews_kafka_up") == 0
    password.write_text("second-secret\n")
    wait_until_read(sidecar, "secured", 50)
    assert sidecar.value(ACCEPTED, model="distrusting") == 0
    assert "-secret" not in sidecar.log
