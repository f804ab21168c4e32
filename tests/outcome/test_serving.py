"""Labels through the real sidecar."""

import time

import polars as pl
import pytest

from support.outcomes import HOUR, flipped, labelled_model, replayed, traffic
from support.postgres import run_postgres
from support.sidecar import Sidecar, run_sidecar, run_sidecars, write_config
from support.stack import eventually

PLAIN = {"name": "shop", "id": "key", "prediction": {"column": "p", "task": "binary"}, "label": "y"}
LABELS = "/api/v1/models/shop/labels"


def send(sidecar: Sidecar, labels: list[dict]) -> dict:
    answer = sidecar.http.post(LABELS, json=labels)
    assert answer.status_code == 200, answer.text
    return answer.json()


def test_labels_ten_windows_late_give_the_alert_of_a_replay_on_two_replicas_through_a_kill(
    tmp_path, database
):
    model, rows = labelled_model(tmp_path, "binary"), flipped(traffic("binary", 30, 1), 15)
    config, hours = write_config(tmp_path, model), [rows.filter(hour == HOUR) for hour in range(30)]
    env = {"DAEWS_STORE": database}
    with run_sidecars(Sidecar(config, env=env), Sidecar(config, env=env)) as replicas:
        for hour in range(40):
            if hour < 30:
                replicas[0].post("shop", hours[hour].drop("y").to_dicts())
            if hour >= 10:
                send(replicas[-1], hours[hour - 10].select("id", "y").to_dicts())
            if hour == 28:
                replicas[0].wait_for("daews_layer_windows_closed_total", 19, layer="outcome")
                for replica in replicas:
                    replica.kill()
                    replica.launch()
                for replica in replicas:
                    replica.wait_until_ready()
        for replica in replicas:
            replica.wait_for("daews_layer_windows_closed_total", 29, layer="outcome")
            assert replica.value("daews_level", layer="outcome", cohort="site=south") == 2
            assert replica.value("daews_level", layer="observable") < 2
            assert replica.value("daews_labels_total", result="joined") == 29 * 900
        (served,) = replica.get("/api/v1/warnings", min_level=2)
        assert replica.value("daews_episode_info", episode=served["id"], diagnosis="concept", model="shop")
        accuracy = replica.value("daews_performance", cohort="all", measure="accuracy")
    history = replayed(tmp_path / "replay", model, rows)
    (alert,) = [each.model_dump(mode="json") for each in history.episodes if each.level >= 2]
    same = ("layers", "diagnosis", "cohorts", "raised_at", "summary")
    assert {key: served[key] for key in same} == {key: alert[key] for key in same}
    assert accuracy == pytest.approx(history.performance["accuracy"][28])


@pytest.fixture
def database():
    with run_postgres() as postgres:
        yield postgres.new_database()


def test_missing_repeated_unknown_and_unusable_labels_are_each_counted(tmp_path):
    model = PLAIN | {"window": "100 rows", "label": {"column": "y", "maturity": "1s"}}
    labels = [{"key": key, "y": key < 45} for key in range(60)]
    with run_sidecar(
        write_config(tmp_path, model, {"name": "bare", "features": {"x": "numeric"}})
    ) as sidecar:
        assert send(sidecar, [*labels, labels[0], {"key": "nobody", "y": 1}])["accepted"] == 62
        assert send(sidecar, [{"key": 70, "y": "perhaps"}, {"key": None, "y": 1}]) == {
            "accepted": 0,
            "rejected": 2,
            "reasons": {"missing_id": 1, "bad_label": 1},
            "examples": ["row 2: has no id", "row 1: its label is not 0 or 1"],
        }
        assert send(sidecar, [])["accepted"] == 0
        sidecar.post("shop", [{"key": key, "p": 0.9} for key in range(100)])
        sidecar.wait_for("daews_label_coverage_ratio", 0.6)
        assert sidecar.value("daews_label_coverage_ratio") == 0.6
        assert sidecar.value("daews_performance", measure="accuracy") == 0.75
        assert sidecar.value("daews_labels_total", result="repeated") == 1
        assert sidecar.value("daews_orphan_labels") == 1
        assert sidecar.value("daews_labels_rejected_total", reason="bad_label") == 1

        sidecar.http.post(LABELS, content="id,label\n99,1\n", headers={"Content-Type": "text/csv"})
        sidecar.wait_for("daews_labels_total", 1, result="late")
        assert sidecar.value("daews_label_coverage_ratio") == 0.6

        sidecar.post("shop", [{"key": key, "p": 0.2, "y": 0} for key in range(100, 200)])
        sidecar.wait_for("daews_performance", 1, measure="accuracy")
        assert sidecar.value("daews_performance", measure="auroc") is None
        assert sidecar.value("daews_performance_undefined", measure="auroc", reason="one_class") == 1

        misnamed = sidecar.http.post(LABELS, json=[{"kee": 1, "y": 1}])
        assert (misnamed.status_code, "no column 'key'" in misnamed.text) == (400, True)
        unlabelled = sidecar.http.post("/api/v1/models/bare/labels", json=labels)
        assert (unlabelled.status_code, "`label` and `id`" in unlabelled.text) == (400, True)
        assert "Traceback" not in sidecar.log


def test_a_label_finds_its_row_after_a_change_of_config(tmp_path):
    model = labelled_model(tmp_path, "multiclass", window="900 rows", false_alert_every=None)
    rows = traffic("multiclass", 1, 2)
    with run_sidecar(write_config(tmp_path, model | {"cohorts": []})) as sidecar:
        sidecar.post("shop", rows.drop("y").with_columns(t=pl.lit(time.time())).to_dicts())
        sidecar.wait_for("daews_waiting_rows", 900, state="unlabelled")
        assert sidecar.value("daews_estimated_performance", measure="accuracy") == pytest.approx(
            0.74, abs=0.05
        )
    with run_sidecar(write_config(tmp_path, model | {"consistency": {"sane": "x < 9"}})) as sidecar:
        send(sidecar, rows.select("id", "y").to_dicts())
        accuracy = eventually(lambda: sidecar.value("daews_performance", measure="accuracy"), "a score")
        assert accuracy == pytest.approx((rows["p"] == rows["y"]).mean())
        assert sidecar.value("daews_label_delay_seconds", percentile="50") > 0
