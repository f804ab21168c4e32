"""Batches through two replicas on real PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor

from support.delivery import NIGHTLY, night
from support.postgres import run_postgres
from support.sidecar import Sidecar, run_sidecars, write_config


def test_a_flush_at_any_replica_ends_the_rows_of_all_and_only_once(tmp_path):
    config = write_config(tmp_path, NIGHTLY)
    with run_postgres() as postgres:
        env = {"DAEWS_STORE": postgres.new_database()}
        with run_sidecars(Sidecar(config, env=env), Sidecar(config, env=env)) as replicas:

            def flush(replica, key):
                path = "/api/v1/models/nightly/flush?wait=50"
                return replica.http.post(path, headers={"Idempotency-Key": key}).json()

            for day in range(3):
                for replica, part in zip(replicas, night(day).iter_slices(300), strict=True):
                    replica.post("nightly", part.to_dicts())
                with ThreadPoolExecutor(4) as pool:
                    first, *others = pool.map(flush, replicas * 2, [f"run-{day}"] * 4)
                assert (first["verdict"]["rows"], others) == (600, [first] * 3)
            assert flush(replicas[0], "nothing")["verdict"]["state"] == "unjudged"
            for replica in replicas:
                replica.wait_for("daews_windows_closed_total", 3)
                assert replica.value("daews_windows_closed_total") == 3
