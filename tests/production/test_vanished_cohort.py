"""A site is shut for good while it has an open warning, and nobody tells daews."""

from daews.stack.local import run_stack
from support.people import notified, wait_until_notified
from support.sidecar import run_sidecar, write_config
from support.stack import eventually
from support.traffic import hourly_model, hourly_rows

ALERTS = ("DaewsEmergingDrift", "DaewsDataQualityIncident")


def test_a_site_that_is_gone_is_an_incident_first_and_then_retires(tmp_path):
    config = write_config(tmp_path, hourly_model(tmp_path) | {"retire_after": "12h"})
    with (
        run_sidecar(config) as sidecar,
        run_stack(tmp_path / "stack", [sidecar.address], speedup=100) as stack,
    ):

        def send(first, end, shift=0, sites=("north", "south")):
            rows = hourly_rows(range(first, end), shift=shift)
            sidecar.post("plant", [row for row in rows if row["site"] in sites])
            sidecar.wait_for("daews_windows_closed_total", end - 2)

        send(0, 20)
        send(20, 30, shift=2)
        send(30, 38, sites=["south"])
        for name in ALERTS:
            wait_until_notified(stack, name)

        send(38, 56, sites=["south"])
        for name in ALERTS:
            (ended,) = wait_until_notified(stack, name, "resolved")
            assert ended.annotations["description"].startswith("Ended as retired, not as recovered.")
        ends = {(each["kind"], each["resolution"]) for each in sidecar.get("/api/v1/warnings", min_level=2)}
        assert ends == {("drift", "retired"), ("quality", "retired")}
        assert sidecar.value("daews_retired_cohorts") == 1
        eventually(lambda: not stack.query('cohort:daews_level:max{cohort="site=north"}'), "the site to go")
        assert not stack.query('ALERTS{alertstate="firing"}')
        assert [len(notified(stack, name)) for name in ALERTS] == [1, 1]
