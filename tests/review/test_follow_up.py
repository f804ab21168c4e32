"""What follow-up makes of the performance after an action."""

import numpy as np
import polars as pl

from daews.config.review import Governance
from daews.review.actions.follow_up import compare, rollback_reason
from support.outcomes import HOUR, flipped, labelled_model, traffic
from support.reviews import ENVIRONMENT, bearer
from support.sidecar import run_sidecar, write_config
from support.stack import eventually


def is_ever_met(rng, drop):
    def window(loss):
        return {f"site={n}": {"accuracy": 0.8 - loss * (n == 0) + 0.04 * rng.normal()} for n in range(4)}

    before, after = [window(0) for _ in range(8)], [window(drop) for _ in range(12)]
    return any(
        rollback_reason(Governance().rollback_when, compare(before, after[:n]), 12) for n in range(1, 13)
    )


def test_noise_seldom_meets_a_rollback_condition_and_harm_to_one_cohort_does():
    rng = np.random.default_rng(0)
    assert sum(is_ever_met(rng, 0) for _ in range(100)) <= 5
    assert sum(is_ever_met(rng, 0.15) for _ in range(20)) >= 19


def test_harm_after_an_adaptation_calls_for_a_rollback(tmp_path):
    config = write_config(tmp_path, model := labelled_model(tmp_path, "binary", grace="0s"))
    rows = flipped(traffic("binary", 24, seed=1), since=0)
    worse = (HOUR >= 12) & (pl.col("site") == "west") & (pl.col("luck") < 0.5)
    rows = rows.with_columns(y=pl.when(worse).then(1 - pl.col("y")).otherwise("y"))
    with run_sidecar(config, env=ENVIRONMENT) as sidecar:

        def send(first, end):
            """These windows mature together."""
            sidecar.post(model["name"], rows.filter(HOUR.is_between(first, end, "left")).to_dicts())
            sidecar.wait_for("daews_layer_windows_closed_total", end - 1, layer="outcome")

        def tell(who, path, **body):
            answer = sidecar.http.post(f"/api/v1/warnings/{id}/{path}", json=body, headers=bearer(who))
            assert answer.status_code == 200, answer.text
            return answer.json()

        send(0, 12)
        id = sidecar.get("/api/v1/warnings", min_level=2, state="open")[0]["id"]
        tell("reviewer", "reviews", decision="confirm", reason="r", evidence="outcomes")
        tell("reviewer", "validations", passed=True, summary="s", previous_version="1")
        action = tell("approver", "actions", action="retrain", reason="r")["id"]
        send(12, 17)
        eventually(lambda: sidecar.value("daews_rollback_due", action_id=action), "the condition", 30)
        case = sidecar.get(f"/api/v1/warnings/{id}/record")
        assert case["recommendation"]["action"] == "rollback"
        changes = case["actions"][0]["follow_up"]["changes"]
        assert {each["windows_after"] for each in changes} == {4}
        accuracy = {each["cohort"]: each["change"] for each in changes if each["measure"] == "accuracy"}
        assert accuracy["site=west"] < -0.25 < accuracy["all"] < -0.05 < accuracy["site=north"]
        assert tell("approver", "actions", action="rollback", reason="r")["reverts"] == action
        eventually(lambda: not sidecar.value("daews_rollback_due"), "the alert to end", 30)
