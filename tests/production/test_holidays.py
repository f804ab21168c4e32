"""A holiday that was planned, a maintenance that nobody announced, and what the on-call engineer hears."""

from datetime import UTC, datetime

from daews.stack.local import run_stack
from support.grafana import View
from support.people import PEOPLE, audited, notified, posts, types, wait_until_notified
from support.sidecar import run_sidecar, write_config
from support.stack import eventually
from support.traffic import HOUR_ZERO, hourly_model, hourly_rows

PAUSES = "models/plant/pauses"


def at(hour):
    return datetime.fromtimestamp(HOUR_ZERO + 3600 * hour, UTC).isoformat()


def test_paused_windows_are_shown_raise_only_level_4_and_teach_nothing(tmp_path):
    model = hourly_model(tmp_path) | {
        "pauses": [{"from": "2020-01-02", "until": "2020-01-02", "reason": "a holiday"}],
        "boundaries": [{"quantity": "feature_mean", "feature": "x", "cohort": "site=north", "above": 5}],
    }
    with (
        run_sidecar(write_config(tmp_path, model), env=PEOPLE) as sidecar,
        run_stack(tmp_path / "stack", [sidecar.address], speedup=100) as stack,
    ):

        def send(*spans):
            """Each is a first hour, an end, and a shift at the site `north`. The last hour stays open."""
            rows = [row for first, end, shift in spans for row in hourly_rows(range(first, end), shift=shift)]
            sidecar.post("plant", rows)
            sidecar.wait_for("daews_windows_closed_total", spans[-1][1] - 1)

        def alerts():
            return [
                (each["level"], each["resolution"]) for each in sidecar.get("/api/v1/warnings", min_level=2)
            ]

        # The config's holiday is hours 24 to 47. The change shows, and nobody is told.
        send((0, 24, 0), (24, 36, 2))
        assert sidecar.value("daews_paused", cohort="site=north") == 1
        assert sidecar.value("daews_feature_score", cohort="site=north", feature="x") > 0.9
        eventually(
            lambda: stack.query("daews_paused == 1") and stack.query("cohort:daews_level:max"), "a scrape"
        )
        assert not stack.query("cohort:daews_level:max > 0")
        for metrics_cache, fusion_weights in (
            ("overview", "Level of each cohort"),
            ("quality", "Data quality of each cohort"),
        ):
            view = View(stack.prometheus_url, f"daews-{metrics_cache}", seconds=5)
            eventually(
                lambda view=view, fusion_weights=fusion_weights: (
                    view.shows(fusion_weights, "cohort").get("site=north") == "paused"
                ),
                fusion_weights,
            )

        # A crossed boundary still pages.
        send((36, 39, 8))
        wait_until_notified(stack, "DaewsCriticalDrift")
        send((39, 48, 2), (48, 60, 0))
        assert alerts() == [(4, "recovered")]
        assert not notified(stack, "DaewsEmergingDrift")

        # A maintenance at one site raises an alert. A pause after the fact ends it, but not as recovered.
        send((60, 70, 2), (70, 71, 0))
        (sent,) = wait_until_notified(stack, "DaewsEmergingDrift")
        assert posts(sidecar, "reviewer", "models/plant/references", windows=10).is_success
        sidecar.wait_for("daews_references_awaiting_approval", 1)
        words = (
            "pause",
            "plant",
            "--from",
            at(60),
            "--for",
            "10h",
            "--cohort",
            "site=north",
            "--reason",
            "kiln",
        )
        done = types(sidecar, "reviewer", *words)
        assert "over  2020-01-03 12:00:00 UTC to 2020-01-03 22:00:00 UTC  site=north" in done.stdout, (
            done.stderr
        )
        wait_until_notified(stack, "DaewsEmergingDrift", "resolved")
        assert alerts() == [(2, "paused"), (4, "recovered")]
        assert "ended as paused" in types(sidecar, "viewer", "warning", "show", sent.labels["episode"]).stdout
        assert len(sidecar.get("/api/v1/warnings", resolution="paused", min_level=2)) == 1

        # What was proposed from those windows is taken back, and a new proposal leaves them all out.
        route = "/api/v1/models/plant/references"
        eventually(lambda: sidecar.get(f"{route}/2")["state"] == "withdrawn", "the proposal to go")
        send((71, 75, 0))
        assert posts(sidecar, "reviewer", "models/plant/references").is_success
        eventually(lambda: sidecar.get(f"{route}/3")["state"] == "proposed", "a proposal")
        proposal = sidecar.get(f"{route}/3")
        assert proposal["windows"] == 74 - 24 - 10
        assert proposal["differences"][0]["distance"] < 0.05

        # Afterwards daews is as watchful as before.
        send((75, 85, 2))
        eventually(lambda: len(notified(stack, "DaewsEmergingDrift")) == 2, "a real change to be sent")

        pauses_need_an_end_a_reason_and_a_right(sidecar)
        pauses_expire_or_are_ended_and_all_is_audited(sidecar)


def pauses_need_an_end_a_reason_and_a_right(sidecar):
    for role in ("viewer", "ingest"):
        assert posts(sidecar, role, PAUSES, until="2100-01-01").status_code == 403
    assert sidecar.http.post(f"/api/v1/{PAUSES}", json={}).status_code == 401
    for body, cause in (
        ({}, "needs one end"),
        ({"for": "1h", "reason": " "}, "reason"),
        ({"until": "2100-01-01"}, "the limit is 92"),
        ({"until": "2020-01-01"}, "give `from` too"),
        ({"until": "next week"}, "not a date"),
        ({"for": "1h", "cohorts": ["north"]}, "write site=VALUE"),
        ({"for": "1h", "cohorts": ["site=nroth"]}, "did you mean 'site=north'"),
    ):
        refused = posts(sidecar, "reviewer", PAUSES, **body)
        assert refused.status_code in (400, 422) and cause in refused.text, refused.text


def pauses_expire_or_are_ended_and_all_is_audited(sidecar):
    posts(sidecar, "approver", PAUSES, **{"for": "3s"})
    eventually(lambda: ("expired", "daews") in audited(sidecar, "pause."), "the pause to expire")
    active = posts(sidecar, "reviewer", PAUSES, cohorts=["site=north"], **{"for": "1d"}).json()
    planned = posts(sidecar, "reviewer", PAUSES, until="2100-01-02", **{"from": "2100-01-01"}).json()
    listed = types(sidecar, "viewer", "pause", "list").stdout
    assert [line.split()[3] for line in listed.splitlines() if line.startswith("pause")] == [
        "scheduled",
        "active",
    ]
    assert (
        " over "
        in types(sidecar, "approver", "pause", "end", "plant", active["id"], "--reason", "done").stdout
    )
    assert posts(sidecar, "reviewer", f"{PAUSES}/{planned['id']}/end").json()["state"] == "cancelled"
    assert posts(sidecar, "reviewer", f"{PAUSES}/{planned['id']}/end").status_code == 409
    assert audited(sidecar, "pause.") == [
        ("added", "daews"),
        ("added", "the-reviewer"),
        ("added", "the-approver"),
        ("expired", "daews"),
        ("added", "the-reviewer"),
        ("added", "the-reviewer"),
        ("ended", "the-approver"),
        ("cancelled", "the-reviewer"),
    ]
