"""State that a later release wrote stops its own model, and no other."""

from contextlib import closing

from daews.store.checkpoints import SCHEDULE
from daews.store.database import Store, replace_rows
from daews.store.schema.tables import parts
from support.sidecar import run_sidecar, write_config
from support.stack import eventually


def test_the_other_models_start_and_the_log_says_to_upgrade(tmp_path):
    url = f"sqlite:///{tmp_path}/daews.db"
    newer = {"model": "newer", "name": SCHEDULE, "content": b'{"schema_version":99,"other":1}'}
    with closing(Store(url)) as store, store.writing() as connection:
        replace_rows(connection, parts, [newer])
    plain = {"window": "100 rows", "features": {"x": "numeric"}}
    config = write_config(tmp_path, plain | {"name": "newer"}, plain | {"name": "other"})
    with run_sidecar(config, env={"DAEWS_STORE": url}) as sidecar:
        sidecar.post("other", [{"x": number} for number in range(100)])
        sidecar.wait_for("daews_windows_closed_total", 1, model="other")
        eventually(lambda: "upgrade daews" in sidecar.log, "the advice to upgrade")
        assert "Traceback" not in sidecar.log
