"""A bad canary is stopped, a good one is promoted, and only harm and faults are notified."""

import json
import re
from pathlib import Path

import polars as pl
import yaml

from daews.stack.local import run_stack
from support.people import PEOPLE, posts, types, wait_until_notified
from support.rollout_panels import assert_panels_show_a_bad_canary
from support.rollouts import HOUR, inputs, ramp, released_model, routed, scored
from support.sidecar import run_daews, run_sidecar, write_config
from support.stack import eventually
from support.streams import changed

RECIPE = Path(__file__).parents[2] / "docs/how-to/releases.md"
LUCK = pl.col("luck")


def gate_of(release):
    """The recipe's own query."""
    template = yaml.safe_load(re.findall(r"```yaml\n(.*?)```", RECIPE.read_text(), re.DOTALL)[1])
    return template["spec"]["metrics"][0]["provider"]["prometheus"]["query"].replace(
        "{{args.release}}", release
    )


def test_a_rollout_is_gated_and_only_harm_and_faults_are_notified(tmp_path):
    # The reference is from before anyone logged releases.
    reference = scored(inputs(-168, 0, seed=99))
    config = write_config(tmp_path, released_model(tmp_path, reference=reference.drop("release")))
    rows = routed(
        inputs(0, 100, seed=1),
        ("bad", HOUR.is_between(3, 8) & (pl.col("site") != "west") & (LUCK < 0.4)),
        ("v2", ramp(12, 32)),
        ("twin", (HOUR >= 96) & (LUCK < 0.1)),
    )
    rows = changed(scored(rows), HOUR.is_between(66, 77), p=pl.col("p") ** 2.5)
    rows = changed(rows, pl.col("release") == "twin", p=None)

    with (
        run_sidecar(config, env=PEOPLE) as sidecar,
        run_stack(tmp_path, [sidecar.address], 40, "250ms") as stack,
    ):

        def send(first, end):
            """Closes the windows up to `end`, which takes the hour after them."""
            part = rows.filter(HOUR.is_between(first + bool(first), end))
            sidecar.post("shop", part.to_dicts())
            sidecar.wait_for("daews_windows_closed_total", end)
            sidecar.wait_for("daews_layer_windows_closed_total", end, layer="outcome")
            eventually(lambda: stack.query(f"model:daews_windows_closed:newest >= {end}"), "the rules")

        def gate_says(release, verdict):
            eventually(lambda: stack.query(gate_of(release)) == [({}, verdict)], f"{verdict} of {release}")

        def stands(release, state):
            labels = {"cohort": f"release={release}", "layer": "observable", "state": state}
            return sidecar.value("daews_release_reference_info", **labels) == 1

        def notified_cohorts():
            return {
                each.labels.get("cohort")
                for each in stack.notifications
                if each.labels["alertname"].endswith(("Drift", "Incident", "Unscorable"))
            }

        send(0, 3)
        assert stands("v1", "assumed")
        gate_says("bad", 0)

        # A canary in two of the sites scores differently, and worse. It fails the gate and is rolled back.
        send(3, 10)
        gate_says("bad", -1)
        assert sidecar.value(
            "daews_release_comparison_info", candidate="bad", incumbent="v1", state="differs"
        )
        assert sidecar.value("daews_release_difference", candidate="bad", measure="brier", bound="lower") > 0
        assert_panels_show_a_bad_canary(stack, sidecar)

        # The next one differs too, and nobody knows yet whether for the better.
        send(10, 15)
        assert sidecar.value("daews_release_comparison_info", candidate="v2", state="not_enough_data")
        gate_says("v2", 0)
        sidecar.kill()
        sidecar.start()
        send(15, 34)
        gate_says("v2", 1)
        assert stands("v2", "learning")
        assert sidecar.value("daews_feature_unscored", cohort="all", feature="p", reason="new_release")

        # It has all the traffic, the old releases retire, and it gets a reference of its own.
        send(34, 66)
        assert stands("v2", "learned")
        assert not sidecar.series(cohort="release=v1")
        (harm,) = sidecar.get("/api/v1/warnings", min_level=2)
        assert (harm["cohorts"], harm["impact"]["verdict"]) == (["release=bad"], "harmful")
        assert notified_cohorts() <= {"release=bad"}

        # Then its predictions drift. Its loss stays below the reference's, so the warning does not fire.
        for hour in range(66, 77):  # as live traffic comes, so that the loss is known for each window
            send(hour, hour + 1)
        (moved,) = [each for each in sidecar.get("/api/v1/warnings") if each["diagnosis"] == "prediction"]
        assert moved["summary"].startswith("In all traffic, p: down")
        assert (moved["firing"], moved["impact"]["verdict"]) == ([], "harmless")

        # CI proposes the reference as the new release scores it, and a person approves.
        scored(reference.with_columns(release=pl.lit("v2"))).write_parquet(built := tmp_path / "v2.parquet")
        done = types(sidecar, "proposer", "reference", "propose", "shop", "--file", built, "--reason", "v2")
        assert done.returncode == 0, done.stdout + done.stderr
        assert stands("v2", "learned")
        assert posts(sidecar, "approver", "models/shop/references/2/approval").is_success
        sidecar.wait_for("daews_reference_version", 2)
        send(77, 96)
        assert stands("v2", "approved")
        gate_says("v2", 1)

        # A canary that answers nothing is an incident, and fails the gate.
        send(96, 99)
        assert wait_until_notified(stack, "DaewsDataQualityIncident")[0].labels["cohort"] == "release=twin"
        gate_says("twin", -1)
        served = sidecar.value(
            "daews_release_difference", candidate="v2", measure="distance", bound="estimate"
        )

    rows.filter(HOUR < 66).write_parquet(log := tmp_path / "log.parquet")
    done = run_daews("replay", log, "--config", config, "--out", tmp_path / "out")
    assert "release bad against v1, outcomes: worse" in done.stdout
    assert "v2 were scored for drift only once daews had learned" in " ".join(done.stdout.split())
    assert "1 drift alert, 0 data-quality incidents" in done.stdout
    written = json.loads((tmp_path / "out/releases.json").read_text())
    assert [
        each["estimate"] for each in written if (each["candidate"], each["measure"]) == ("v2", "distance")
    ] == [served]
