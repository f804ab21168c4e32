"""Bytes of the store change while the sidecar is stopped."""

from support.faults import daews, execute
from support.people import audited
from support.sidecar import run_sidecar, write_config
from support.traffic import hourly_model, hourly_rows, incident_hours


def flip_a_bit(directory, table, column, where):
    [(stored,)] = execute(directory, f"SELECT {column} FROM {table} WHERE {where}")
    damaged = bytearray(stored)
    damaged[len(damaged) // 2] ^= 1
    execute(directory, f"UPDATE {table} SET {column} = ? WHERE {where}", bytes(damaged))


def test_damage_stops_one_model_says_so_and_can_be_repaired(tmp_path):
    # The last loses its gauges and a journal entry, and carries on.
    hurt = {"state": "monitor/state", "schedule": "schedule", "sound": "samples"}
    model, names = hourly_model(tmp_path), list(hurt)
    config = write_config(tmp_path, *(model | {"name": name} for name in names))

    def open_warnings(name):
        return [each["id"] for each in sidecar.get("/api/v1/warnings", model=name, state="open", min_level=2)]

    with run_sidecar(config) as sidecar:
        for name in names:
            sidecar.post(name, [row for hour in incident_hours()[:20] for row in hour])
        for name in names:
            sidecar.wait_for("daews_windows_closed_total", 19, model=name)
        before = {name: open_warnings(name) for name in names}
        assert all(before.values())
        sidecar.kill()
        for name, part in hurt.items():
            flip_a_bit(tmp_path, "daews_parts", "content", f"model = '{name}' AND name = '{part}'")
        flip_a_bit(tmp_path, "daews_journal", "times", "model = 'sound'")

        sidecar.start()
        for name in names:
            sidecar.post(name, hourly_rows(range(20, 22), shift=1.5))
        sidecar.wait_for("daews_windows_closed_total", 21, model="sound")
        assert sidecar.value("daews_journal_corrupt_entries_total", model="sound") == 1
        assert [sidecar.value("daews_model_healthy", model=name) for name in names] == [0, 0, 1]
        assert sidecar.value("daews_level", model="state") == 2  # so its alert does not resolve
        assert "state: the stored part 'monitor/state' fails its checksum; restore a backup" in sidecar.log

        refused = daews(config, "backup", tmp_path / "backup.gz")
        assert (refused.exit_code, "state: monitor/state" in refused.stderr) == (1, True)
        assert not (tmp_path / "backup.gz").exists()
        looked = daews(config, "repair")
        assert (looked.exit_code, looked.stdout.count("Damaged in")) == (1, 2)
        assert open_warnings("state") == before["state"]

        assert before["state"][0] in daews(config, "repair", "--reset").stdout
        sidecar.wait_for("daews_windows_closed_total", 21, model="schedule")
        sidecar.wait_for("daews_windows_closed_total", 21, model="state")
        assert [sidecar.value("daews_model_healthy", model=name) for name in names] == [1, 1, 1]
        assert sidecar.get(f"/api/v1/warnings/{before['state'][0]}")["resolution"] == "reset"
        assert open_warnings("schedule") == before["schedule"]
        assert [event for event, _ in audited(sidecar, "store.")] == ["repaired", "repaired"]
        assert "Traceback" not in sidecar.log
