"""A team keeps daews.yaml in Git, and each merge reaches a sidecar that is never restarted for it."""

import signal
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from hashlib import sha256

import polars as pl
import yaml
from typer.testing import CliRunner

from daews.cli.main import app
from daews.stack.local import run_stack
from daews.stack.programs import free_address
from support.postgres import run_postgres
from support.sidecar import Sidecar, run_sidecars, write_config
from support.stack import assert_passes, eventually, run_tool, swap_config_map
from support.traffic import hourly_model, hourly_rows

TALLY = {"name": "tally", "window": "1d", "features": {"x": "numeric"}}


def runs(sidecar, config):
    digest = sha256(config.read_bytes()).hexdigest()
    sidecar.wait_for("daews_config_info", 1, sha256=digest)


def send(sidecar, model, hours, shift=0.0):
    sidecar.post(model, hourly_rows(hours, shift=shift))
    sidecar.wait_for("daews_windows_closed_total", hours.stop - 1, model=model)


def audited(sidecar, event):
    return [each for each in sidecar.get("/api/v1/audit") if each["event"] == event]


class Repository:
    """What is merged arrives as Kubernetes updates a mounted ConfigMap."""

    def __init__(self, folder):
        plant = hourly_model(folder) | {"reference": "reference.parquet"}
        self.config, self.store = folder / "mounted/daews.yaml", f"sqlite:///{folder}/daews.db"
        self.reference = (folder / "reference.parquet").read_bytes()
        self.models = {name: plant | {"name": name} for name in ("plant", "mill", "kiln")} | {"tally": TALLY}
        self.merge()

    def merge(self, text=None):
        text = text or yaml.safe_dump(
            {"store": self.store, "models": list(self.models.values())}, sort_keys=False
        )
        swap_config_map(self.config.parent, {"daews.yaml": text, "reference.parquet": self.reference})
        return self.config


@contextmanager
def steady_traffic(sidecar):
    """Single rows all along. None may be refused or lost."""
    done = threading.Event()

    def keep_sending():
        sent = 0
        while not done.wait(0.05):
            sent += sidecar.post("tally", [{"x": 1, "y": 2}])["accepted"]
        return sent

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(keep_sending)
        try:
            yield
        finally:
            done.set()
    assert sidecar.value("daews_rows_accepted_total", model="tally") == sending.result() > 0


def told(stack, model, status):
    found = (each for each in stack.notifications if each.receiver == "daews-emerging-drift")
    return [each for each in found if (each.labels["model"], each.status) == (model, status)]


def three_models_drift(sidecar, stack):
    for model in ("plant", "mill", "kiln"):
        send(sidecar, model, range(8), shift=1.5)
    for model in ("plant", "mill", "kiln"):
        eventually(lambda model=model: told(stack, model, "firing"), f"the alert of {model}")


def a_typo_is_refused_and_an_alert_says_so(repository, sidecar, stack):
    repository.merge(repository.config.read_text().replace("window: 1d", "windw: 1d"))
    (notice, *_) = eventually(
        lambda: [each for each in stack.notifications if each.labels["alertname"] == "DaewsConfigRefused"],
        "word of the refusal",
    )
    assert notice.status == "firing"
    (entry,) = audited(sidecar, "config.refused")
    assert "models[3].windw: unknown key; did you mean 'window'?" in entry["detail"]["reason"]
    send(sidecar, "plant", range(8, 10), shift=1.5)


def so_are_another_store_and_a_broken_reference(repository, sidecar):
    store, repository.store = repository.store, "sqlite:///other.db"
    repository.merge()
    sidecar.process.send_signal(signal.SIGHUP)
    eventually(lambda: "store: cannot change while daews runs" in sidecar.log, "the second refusal")
    repository.store, reference, repository.reference = store, repository.reference, b"PAR1 cut short"
    repository.merge()
    sidecar.process.send_signal(signal.SIGHUP)
    eventually(lambda: "reference.parquet" in str(audited(sidecar, "config.refused")[0]), "the third refusal")
    repository.reference = reference
    with closing(sqlite3.connect(store.removeprefix("sqlite:///"), timeout=60)) as database, database:
        # As a handover between replicas would, this has the model opened again, with the broken file on disk.
        database.execute("UPDATE daews_models SET version = version + 1 WHERE name = 'plant'")
    send(sidecar, "plant", range(10, 12), shift=1.5)


def a_good_change_opens_only_what_it_touches(repository, sidecar):
    scores = {key: value for key, value in sidecar.series(model="plant").items() if key[0].endswith("_score")}
    repository.models["tally"] = TALLY | {"features": {"x": "numeric", "y": "numeric"}}
    repository.models["press"] = repository.models["plant"] | {"name": "press"}
    runs(sidecar, repository.merge())
    assert sidecar.value("daews_config_refused") == 0
    assert "reloaded the config; opened tally, press\n" in sidecar.log
    assert scores and scores.items() <= sidecar.series(model="plant").items()
    detail = audited(sidecar, "config.loaded")[0]["detail"]
    assert (detail["added"], detail["changed"], detail["removed"]) == (["press"], ["tally"], [])
    send(sidecar, "press", range(3))


def has_retired(model, sidecar, stack):
    (ended,) = eventually(lambda: told(stack, model, "resolved"), f"the end of {model}'s alert")
    assert ended.annotations["description"].startswith("Ended as retired, not as recovered. ")
    warning = sidecar.get(f"/api/v1/warnings/{ended.labels['episode']}")
    assert (warning["resolution"], warning["features"]) == ("retired", ["x"])
    assert "retired" in sidecar.http.get(f"/warnings/{warning['id']}").text
    assert sidecar.http.post(f"/api/v1/models/{model}/rows", json=[{"x": 1}]).status_code == 404
    eventually(lambda: not stack.query(f'ALERTS{{model="{model}"}}'), f"{model} to have no alert")
    assert not stack.query(f'model:daews_windows_closed:newest{{model="{model}"}}')


def a_removed_model_retires(repository, sidecar, stack):
    del repository.models["mill"]
    runs(sidecar, repository.merge())
    has_retired("mill", sidecar, stack)
    assert_passes(run_tool("promtool", "check", "metrics", stdin=sidecar.http.get("/metrics").text))


def so_does_one_that_is_removed_while_the_sidecar_is_down(repository, sidecar, stack):
    sidecar.kill()
    eventually(lambda: stack.query('episode:daews_level:max{model="kiln", held="true"} > 0'), "the hold")
    del repository.models["kiln"]
    repository.models["mill"] = repository.models["plant"] | {"name": "mill"}
    repository.merge()
    sidecar.start()
    has_retired("kiln", sidecar, stack)


def a_model_that_is_put_back_warns_anew(sidecar, stack):
    assert sidecar.value("daews_episode_info", model="mill") is None
    send(sidecar, "mill", range(8, 16), shift=1.5)
    eventually(lambda: len(told(stack, "mill", "firing")) == 2, "a new alert")
    warnings = sidecar.get("/api/v1/warnings", model="mill", min_level=2)
    assert [each["resolution"] for each in warnings] == [None, "retired"]


def a_changed_reference_becomes_a_proposal(repository, sidecar, tmp_path):
    pl.read_parquet(repository.reference).head(30_000).write_parquet(tmp_path / "newer.parquet")
    repository.reference = (tmp_path / "newer.parquet").read_bytes()
    repository.merge()
    eventually(lambda: len(sidecar.get("/api/v1/models/plant/references")) == 2, "the proposal")
    assert sidecar.value("daews_reference_version", model="plant") == 1


def test_merges_reach_a_running_sidecar(tmp_path):
    repository = Repository(tmp_path)
    sidecar = Sidecar(repository.config)
    sidecar.port = int(free_address().rpartition(":")[2])
    with run_stack(tmp_path, [sidecar.address], 60, "250ms") as stack, run_sidecars(sidecar):
        three_models_drift(sidecar, stack)
        with steady_traffic(sidecar):
            a_typo_is_refused_and_an_alert_says_so(repository, sidecar, stack)
            so_are_another_store_and_a_broken_reference(repository, sidecar)
            a_good_change_opens_only_what_it_touches(repository, sidecar)
            a_removed_model_retires(repository, sidecar, stack)
        so_does_one_that_is_removed_while_the_sidecar_is_down(repository, sidecar, stack)
        a_model_that_is_put_back_warns_anew(sidecar, stack)
        a_changed_reference_becomes_a_proposal(repository, sidecar, tmp_path)
        assert "Traceback" not in sidecar.log
    assert (len(told(stack, "plant", "firing")), told(stack, "plant", "resolved")) == (1, [])


def test_in_a_rolling_update_the_newer_config_counts_and_a_model_retires_with_its_last_replica(tmp_path):
    models = [TALLY | {"name": name, "labels": {"team": "old"}} for name in ("a", "b", "dropped")]
    older = write_config(tmp_path / "older", *models)
    newer = write_config(tmp_path / "newer", *(each | {"labels": {"team": "new"}} for each in models[:2]))
    with run_postgres() as postgres:
        env = {"DAEWS_STORE": postgres.new_database()}
        with run_sidecars(Sidecar(older, env=env)) as (old,), run_sidecars(Sidecar(newer, env=env)) as (new,):
            for model in "ab":  # an even split would leave the old replica one of them
                new.wait_for("daews_closer", 1, model=model, team="new")
                eventually(lambda model=model: old.value("daews_closer", model=model, team="new") == 0, model)
            assert old.post("dropped", [{"x": 1}])["accepted"] == 1
            assert new.value("daews_model_ended", model="dropped") is None
            old.stop()
            new.wait_for("daews_model_ended", 1, model="dropped", team="old", resolution="retired")


def test_layers_come_and_go_with_a_reload(tmp_path):
    shop = {"name": "shop", "window": "100 rows", "prediction": {"column": "p", "task": "regression"}}
    config = write_config(tmp_path, shop | {"label": "y", "boundaries": [{"quantity": "mae", "above": 1}]})
    rows = [{"p": n, "y": n + 5, "contradiction": 0.5} for n in range(300)]
    with run_sidecars(Sidecar(config)) as (sidecar,):
        sidecar.post("shop", rows)
        sidecar.wait_for("daews_episode_member_level", 4)
        runs(
            sidecar,
            write_config(tmp_path, shop | {"grounding": {"scores": {"contradiction": "contradiction"}}}),
        )
        sidecar.wait_for("daews_episode_ended", 1, resolution="retired")
        sidecar.post("shop", rows)
        sidecar.wait_for("daews_layer_windows_closed_total", 3, layer="grounding")
        assert sidecar.value("daews_episode_info", diagnosis="boundary") is None
        assert sidecar.stop() == 0


def test_ci_lists_what_a_change_would_reset_without_a_store(tmp_path):
    plant = hourly_model(tmp_path)
    named = {name: plant | {"name": name} for name in ("same", "trimmed", "hourly", "gone")}
    before = write_config(tmp_path / "main", *named.values(), budget={"false_alert_every": "10d"})
    after = write_config(
        tmp_path / "branch",
        named["same"] | {"labels": {"team": "a"}},
        named["trimmed"] | {"features": {"x": "numeric"}},
        named["hourly"] | {"window": "2h"},
        budget={"false_alert_every": "10d"},
    )
    done = CliRunner().invoke(app, ["check", "--config", str(after), "--against", str(before)])
    assert done.exit_code == 0, done.output
    losses = [
        line.removeprefix("  note: ")
        for line in done.output.splitlines()
        if "reset." in line or "reset," in line
    ]
    assert losses == [
        "trimmed: the scores and levels of mode are reset. Other columns keep theirs.",
        "hourly: all scores, levels and warnings about values are reset, because of window.",
    ]
    assert "same: false_alert_every goes from 40d to 30d, which resets nothing." in done.output
    assert "gone: is removed. Its open warnings end as retired" in done.output
    assert not list(tmp_path.rglob("*.db"))
