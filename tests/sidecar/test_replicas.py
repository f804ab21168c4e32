"""Three replicas on real PostgreSQL."""

import random
from concurrent.futures import ThreadPoolExecutor

from daews.stack.local import run_stack
from support.postgres import PASSWORD, run_postgres
from support.sidecar import Sidecar, run_sidecars, write_config
from support.stack import eventually
from support.traffic import assert_same_results, incident_hours

SPARE_MODELS = [{"name": name, "features": {"x": "numeric"}} for name in ("second", "third")]


def split(rows: list[dict], replicas, rng: random.Random) -> None:
    """Sends batches at once to random replicas; some are retried, at any replica.

    Each batch is one device's, because rows of a device that overtake each other are a finding.
    """
    batches = [rows[device::12] for device in range(12)]
    requests = [(rng.choice(replicas), batch) for batch in batches + rng.sample(batches, 2)]
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(lambda request: request[0].post("plant", request[1]), requests))
    assert [sum(answer[key] for answer in answers) for key in ("accepted", "duplicates")] == [
        len(rows),
        len(rows) // 6,
    ]


def closes(replica: Sidecar) -> list[str]:
    found = replica.series().items()
    return [dict(labels)["model"] for (name, labels), value in found if name == "daews_closer" and value]


def test_replicas_give_the_scores_of_one_process_through_a_kill_and_an_outage(undisturbed, tmp_path):
    config, hours, rng = (
        write_config(tmp_path, undisturbed.model, *SPARE_MODELS),
        incident_hours(),
        random.Random(0),
    )
    with run_postgres() as postgres:
        env = {"DAEWS_STORE": postgres.new_database()}
        with run_sidecars(*(Sidecar(config, env=env) for _ in range(3))) as replicas:
            eventually(lambda: [len(closes(replica)) for replica in replicas] == [1, 1, 1], "an even spread")
            for hour in hours[:12]:
                split(hour, replicas, rng)
            split(hours[12][:48], replicas, rng)
            replicas[0].wait_for("daews_windows_closed_total", 11, model="plant")

            (processor,) = [replica for replica in replicas if closes(replica) == ["plant"]]
            processor.kill()
            survivors = [replica for replica in replicas if replica is not processor]
            for rows in (hours[12][48:], *hours[13:18]):
                split(rows, survivors, rng)
            for replica in survivors:
                replica.wait_for("daews_windows_closed_total", 17, model="plant")

            postgres.crash()
            for replica in survivors:
                refused = replica.http.post("/api/v1/models/plant/rows", json=hours[18][:10])
                assert (refused.status_code, "Retry-After" in refused.headers) == (503, True)
                assert [replica.http.get(probe).status_code for probe in ("/healthz", "/readyz")] == [
                    200,
                    503,
                ]
                assert replica.value("daews_store_up") == 0
                assert replica.value("daews_level", model="plant") == 2
            postgres.start()
            eventually(lambda: all(each.http.get("/readyz").is_success for each in survivors), "recovery")

            for hour in hours[18:]:
                split(hour, survivors, rng)
            for replica in survivors:
                replica.wait_for("daews_windows_closed_total", 23, model="plant")
                assert_same_results(replica, undisturbed.series)
                assert [each["id"] for each in replica.get("/api/v1/warnings")] == [
                    undisturbed.warnings[0]["id"]
                ]
            assert (
                len(
                    {
                        key
                        for each in survivors
                        for key in each.series(model="plant")
                        if "store" in dict(key[1])
                    }
                )
                == 1
            )
            assert not any(PASSWORD in replica.log or "Traceback" in replica.log for replica in replicas)
    assert not (tmp_path / "daews.db").exists()


def test_an_outage_of_postgresql_is_notified_and_resolves_by_itself(tmp_path):
    config = write_config(tmp_path, SPARE_MODELS[0])
    with run_postgres() as postgres:
        sidecar = Sidecar(config, env={"DAEWS_STORE": postgres.new_database()})
        with run_sidecars(sidecar), run_stack(tmp_path, [sidecar.address], 40, "250ms") as stack:

            def sent():
                return [each for each in stack.notifications if each.labels["alertname"] == "DaewsStoreDown"]

            postgres.crash()
            eventually(sent, "the alert")
            postgres.start()
            eventually(lambda: len(sent()) == 2, "its end")
            assert [(each.status, each.receiver) for each in sent()] == [
                ("firing", "daews-monitor"),
                ("resolved", "daews-monitor"),
            ]
