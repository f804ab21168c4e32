"""Recommendations, configured rights, and what must never be blocked or silenced."""

from contextlib import closing

import pytest

from daews.config.schema import Model
from daews.episodes.outlook import Outlook
from daews.errors import InputError
from daews.review.actions.dispatcher import Courier
from daews.review.errors import ForbiddenError, GatesError, RefusedError
from daews.review.forms import ActionForm, ReviewForm, ValidationForm
from daews.review.model_status import Gauges
from daews.review.service import Desk
from daews.store.access.roles import Actor
from daews.store.database import Store
from support.reviews import ENVIRONMENT, episode, open_target, store_episode

REVIEWER, APPROVER = Actor("one", "reviewer"), Actor("two", "approver")


@pytest.fixture
def desk_with(tmp_path):
    with closing(Store(f"sqlite:///{tmp_path}/daews.db")) as store:

        def make(*episodes, **settings):
            for each in episodes:
                store_episode(store, each)
            return Desk(store, {"m": Model(name="m", features={"x": "numeric"}, **settings)})

        yield make


def decide(desk, decision, id="w"):
    desk.review(REVIEWER, id, ReviewForm(decision=decision, reason="r"))


def gate(desk, name, actor=APPROVER):
    return next(check for check in desk.case(actor, "w").gates if check.name == name)


def test_the_recommendation_follows_level_kind_and_risk(desk_with):
    for number, (fields, risk, action) in enumerate(
        [
            ({"level": 1}, "normal", "sample"),
            ({"level": 2}, "normal", "investigate"),
            ({"kind": "quality"}, "normal", "investigate"),
            ({"kind": "quality"}, "high", "escalate"),
            ({"level": 4}, "normal", "escalate"),
            ({"level": 4}, "high", "abstain"),
            ({"level": 4, "cohorts": ["site=a"]}, "high", "isolate"),
        ]
    ):
        desk = desk_with(episode(str(number), **fields), risk=risk)
        assert desk.case(APPROVER, str(number)).recommendation.action == action


def test_bad_data_blocks_adaptation_but_no_protective_action(desk_with):
    desk = desk_with(episode(), episode("fault", kind="quality"))
    decide(desk, "confirm")
    with pytest.raises(GatesError, match=r"quality: a fault of the data is open \(warning fault\)"):
        desk.authorize(APPROVER, "w", ActionForm(action="retrain", reason="r"))
    assert desk.audit(APPROVER)[0].event == "action.refused"
    for action in ("rollback", "abstain", "isolate", "escalate"):
        assert desk.authorize(Actor("one", "approver"), "w", ActionForm(action=action, reason="r"))


def test_a_dismissal_ends_when_the_level_rises_and_never_hides_a_boundary(desk_with):
    desk = desk_with(episode())
    decide(desk, "data_issue")
    assert desk.case(APPROVER, "w").standing == "data_issue"
    store_episode(desk.store, episode(level=4))
    assert desk.case(APPROVER, "w").standing is None
    with pytest.raises(RefusedError, match="boundary"):
        decide(desk, "dismiss")


def test_the_config_sets_rights_and_required_validations(desk_with):
    escalate = ActionForm(action="escalate", reason="r")
    with pytest.raises(ForbiddenError):
        desk_with(episode()).authorize(REVIEWER, "w", escalate)
    desk = desk_with(review={"consequential": ["retrain"], "two_people": False, "validations": ["fairness"]})
    assert desk.authorize(REVIEWER, "w", escalate).by == "one"
    decide(desk, "confirm")
    assert gate(desk, "authorization", Actor("one", "approver")).passed
    for fields, text in (
        ({}, "not recorded: fairness"),
        ({"name": "fairness", "passed": False}, "failed: fairness"),
        ({"name": "fairness"}, "no version to roll back to"),
        ({"previous_version": "3"}, "passed"),
    ):
        desk.validate(REVIEWER, "w", ValidationForm(**{"passed": True, "summary": "s"} | fields))
        assert gate(desk, "validation").text.startswith(text)


def test_a_hand_off_needs_its_secret_and_gives_up_in_the_end(desk_with):
    with open_target() as target:
        target.status = 500
        webhook = {"url": target.url, "secret_env": "HOOK_SECRET", "retry_for": "0s"}
        desk = desk_with(episode(), review={"webhooks": {"ci": webhook}})
        with pytest.raises(InputError, match="set HOOK_SECRET"):
            Courier(desk, {})
        action = desk.authorize(APPROVER, "w", ActionForm(action="escalate", reason="r"))
        Courier(desk, ENVIRONMENT).attempt(action)
    (live,) = desk.live_actions(APPROVER, "m")
    assert (live.state, live.problem) == ("failed", "the target answered 500")


def test_encoders_that_doubt_a_label_warning_do_not_lower_its_gate():
    doubt = Outlook(probability=0.2, classes={"label": 1}, uncertainty=0, weights="", early=False)
    warning = episode(layers=["outcome"], confidence=0.7 * 0.6, outlook=doubt)
    assert Gauges([]).confidence(warning) == pytest.approx(0.7)
