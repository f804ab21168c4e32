"""Two teams' models read the same upstream table, and one day its column `x` changes."""

import json
from hashlib import sha256

import polars as pl
import pytest
from typer.testing import CliRunner

from daews.cli.main import app
from daews.stack.local import run_stack
from support.sidecar import Sidecar, run_sidecars, write_config
from support.stack import assert_passes, eventually, run_tool
from support.traffic import hourly_model, hourly_rows

ODD_TEAM = 'search "é" \\ {{ $value }}'
TEAMS = {"payments": [f"pay-{n}" for n in range(7)], ODD_TEAM: [f"search-{n}" for n in range(3)]}
HOOK = {"webhooks": {"retrainer": {"url": "http://127.0.0.1:1/never-called", "secret_env": "NOT_SET"}}}
TRIAL = {"name": "trial", "mode": "shadow", "labels": {"team": "payments"}, "review": HOOK}
MODELS = [{"name": name, "labels": {"team": team}} for team, names in TEAMS.items() for name in names]
CHANGED = hourly_rows(range(8), shift=1.5)


def configure(folder, defaults, *models):
    return write_config(folder, *models, defaults=defaults, budget={"false_alert_every": "3d"})


def alerted(notification):
    return sorted(
        each["labels"]["model"] for each in notification.body["alerts"] if each["status"] == "firing"
    )


def change_upstream(sidecar):
    for model in (*MODELS, TRIAL):
        sidecar.post(model["name"], CHANGED)
    for model in (*MODELS, TRIAL):
        sidecar.wait_for("daews_windows_closed_total", 7, model=model["name"])


def one_change_upstream_is_one_notification_for_each_team(sidecar, stack):
    eventually(lambda: sum(len(alerted(each)) for each in stack.notifications) >= 10, "all ten alerts")
    assert sorted((each.labels["team"], alerted(each)) for each in stack.notifications) == sorted(
        TEAMS.items()
    )
    assert {(each.receiver, each.labels["tier"]) for each in stack.notifications} == {
        ("daews-emerging-drift", "1")
    }
    assert_passes(run_tool("promtool", "check", "metrics", stdin=sidecar.http.get("/metrics").text))


def the_shadow_model_shows_it_and_tells_nobody(sidecar, stack):
    eventually(lambda: stack.query('cohort:daews_level:max{model="trial"} == 2'), "the shadow model's level")
    assert sidecar.get("/api/v1/warnings", model="trial", state="open", min_level=2)
    assert not stack.query('count_over_time(ALERTS{model="trial"}[1h])')


def promoting_it_tightens_the_others_budgets_and_resets_nothing(sidecar, stack, folder, defaults):
    warnings = sidecar.get("/api/v1/warnings")
    assert sidecar.value("daews_false_alert_budget_windows", model="pay-0") == 10 * 3 * 24
    config = configure(folder, defaults, *MODELS, {"name": "trial", "labels": {"team": "risk"}})
    sidecar.wait_for("daews_config_info", 1, sha256=sha256(config.read_bytes()).hexdigest())
    assert sidecar.value("daews_false_alert_budget_windows", model="pay-0") == pytest.approx(11 * 3 * 24)
    assert sidecar.get("/api/v1/warnings") == warnings
    eventually(lambda: len(stack.notifications) > 2, "the promoted model's alert")
    assert [(each.labels["team"], alerted(each)) for each in stack.notifications[2:]] == [("risk", ["trial"])]
    assert not stack.query('model:daews_windows_closed:newest{shadow="true"}')


def a_replay_agrees(sidecar, folder):
    pl.DataFrame(CHANGED).write_parquet(folder / "rows.parquet")
    arguments = ["replay", folder / "rows.parquet", "--config", folder / "daews.yaml", "--model", "pay-0"]
    done = CliRunner().invoke(app, [*map(str, arguments), "--out", str(folder / "out")])
    assert done.exit_code == 0, done.output
    (replayed,) = (
        each for each in json.loads((folder / "out/alerts.json").read_text()) if each["level"] == 2
    )
    (served,) = sidecar.get("/api/v1/warnings", model="pay-0", min_level=2)
    assert replayed["raised_at"] == served["raised_at"]
    assert "33 days" in (folder / "out/report.html").read_text()


def test_eleven_models_share_defaults_a_budget_and_their_notifications(tmp_path):
    defaults = hourly_model(tmp_path) | {"labels": {"tier": 1}}
    del defaults["name"], defaults["device"]
    sidecar = Sidecar(configure(tmp_path, defaults, *MODELS, TRIAL))
    with run_sidecars(sidecar):
        # A busy machine can take longer to score eleven models than the shortened `group_wait` lasts.
        change_upstream(sidecar)
        with run_stack(tmp_path, [sidecar.address], 5, "500ms") as stack:
            one_change_upstream_is_one_notification_for_each_team(sidecar, stack)
            the_shadow_model_shows_it_and_tells_nobody(sidecar, stack)
            promoting_it_tightens_the_others_budgets_and_resets_nothing(sidecar, stack, tmp_path, defaults)
        a_replay_agrees(sidecar, tmp_path)
