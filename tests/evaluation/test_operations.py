"""The operational measures, on a fortnight that is worked out here, and from a real store."""

import json
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from typer.testing import CliRunner

from daews.cli.main import app
from daews.config.load import load_config
from daews.episodes import evidence
from daews.episodes.episode import Finding
from daews.offline.evaluation.bootstrap import Blocks
from daews.offline.evaluation.operations import operational_metrics
from daews.references.acceptance import ReferenceAcceptance
from daews.review.documents import Action, FollowUp, MeasuredChange, Review, WarningRecord
from daews.review.forms import ReviewForm
from daews.review.service import ReviewService
from daews.store.access.roles import Actor, Role
from daews.store.database import Store
from support.reviews import episode, store_episode

START = datetime(2026, 1, 5, tzinfo=UTC)
EVIDENCE = {
    "evidence": [Finding(cohort="all", feature="x", signal="ks", text="x rose", score=1)],
    "record": evidence.Evidence.model_construct(rows=[{"x": 1}], calibration="calibrated"),
}


def hour(number):
    return None if number is None else START + timedelta(hours=number)


def alert(raised, resolved, reviews=(), actions=(), **more):
    times = {"since": hour(raised - 2), "raised_at": hour(raised), "resolved_at": hour(resolved)}
    reviews = [Review.model_construct(by=by, decision=said, at=hour(at)) for by, said, at in reviews]
    standing = reviews[-1].decision if reviews else None
    warning = episode(**times, **more)
    return WarningRecord.model_construct(warning=warning, reviews=reviews, standing=standing, actions=actions)


def retrained(id, by):
    changes = [MeasuredChange.model_construct(cohort="all", measure="accuracy", change=by)]
    return Action.model_construct(
        id=id, action="retrain", follow_up=FollowUp.model_construct(changes=changes)
    )


def test_a_fortnight():
    rollback = Action.model_construct(id="c", action="rollback", reverts="b")
    records = [
        alert(0, 10, [("one", "confirm", 1), ("two", "confirm", 2)], [retrained("a", 0.06)], **EVIDENCE),
        alert(50, 90, [("one", "confirm", 51), ("two", "dismiss", 54)]),
        alert(100, 120, [("one", "confirm", 101)], [retrained("b", -0.02), rollback], **EVIDENCE),
        alert(200, 230, kind="quality"),
        alert(331, None, **EVIDENCE),
    ]
    found = operational_metrics(records, hour(336))
    assert found.pop("adaptation_benefit")["accuracy in all"].value == pytest.approx(0.02)
    assert {name: each.value for name, each in found.pop("reviews_by_reviewer").items()} == pytest.approx(
        {"one": 1.5, "two": 1}
    )
    assert {name: each.value for name, each in found.items()} == pytest.approx(
        {
            "alert_burden": 5 / 2 / 2,
            "reviewer_agreement": 1 / 2,
            "escalation_precision": 2 / 3,
            # 4, at least 5, 10, 20, 30: the share still open falls to 4/5, 8/15 and 4/15.
            "unresolved_duration": 20,
            "evidence_coverage": 3 / 4,
            "time_to_recovery": 22,  # at least 7, 12, 22, 42
            "rollbacks": 1 / 2,
            "adaptations_reversed": 1 / 2,
        }
    )


def test_a_median_is_absent_while_most_are_open():
    assert Blocks(3).median(range(3), [1, 2, 3], "open", [True, False, False]).reason == "open"


def test_the_command_reads_the_store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (config := tmp_path / "daews.yaml").write_text("models: [{name: m, features: {x: numeric}}]")
    assert "there is no store" in CliRunner().invoke(app, ["evaluate", "--store"]).output
    settings, raised = load_config(config), datetime.now(UTC) - timedelta(days=7)
    with closing(Store(settings.store)) as store:
        for id, level in (("real", 2), ("false", 2), ("weak", 1)):
            store_episode(store, episode(id, level=level, raised_at=raised))
        review_service = ReviewService(store, {"m": settings.models[0]}, ReferenceAcceptance())
        for id, decision in (("real", "confirm"), ("false", "dismiss")):
            review_service.review(
                Actor("<one>", Role.REVIEWER), id, ReviewForm(decision=decision, reason="seen")
            )
    assert CliRunner().invoke(app, ["evaluate", "--store"], catch_exceptions=False).exit_code == 0
    found = json.loads((tmp_path / "evaluation/evaluation.json").read_text())["operations"]
    assert found["alert_burden"]["value"] == pytest.approx(2, rel=0.01)
    assert found["escalation_precision"]["value"] == 0.5
    assert found["reviewer_agreement"] == {"absent": "no alert was reviewed by two people"}
    assert "&lt;one&gt;" in (tmp_path / "evaluation/evaluation.html").read_text()
