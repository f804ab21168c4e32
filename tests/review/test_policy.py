"""Recommendations, configured rights, and what must never be blocked or silenced."""

from contextlib import closing

import pytest

from daews.config.schema import Model
from daews.episodes.outlook import Outlook
from daews.errors import InputError
from daews.metrics.status import UNKNOWN_STATUS
from daews.references.acceptance import ReferenceAcceptance
from daews.review.actions.dispatcher import WebhookDispatcher
from daews.review.errors import ConflictError, ForbiddenError, GatesError
from daews.review.forms import ActionForm, ReviewForm, ValidationForm
from daews.review.model_status import ModelStatus
from daews.review.service import ReviewService
from daews.store.access.roles import Actor
from daews.store.database import Store
from support.reviews import ENVIRONMENT, episode, open_target, store_episode

REVIEWER, APPROVER = Actor("one", "reviewer"), Actor("two", "approver")


@pytest.fixture
def review_service_with(tmp_path):
    with closing(Store(f"sqlite:///{tmp_path}/daews.db")) as store:

        def make(*episodes, **settings):
            for each in episodes:
                store_episode(store, each)
            return ReviewService(
                store, {"m": Model(name="m", features={"x": "numeric"}, **settings)}, ReferenceAcceptance()
            )

        yield make


def decide(review_service, decision, id="w"):
    review_service.review(REVIEWER, id, ReviewForm(decision=decision, reason="r"))


def gate(review_service, name, actor=APPROVER):
    return next(check for check in review_service.view(actor, "w").gates if check.name == name)


def test_the_recommendation_follows_level_kind_and_risk(review_service_with):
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
        review_service = review_service_with(episode(str(number), **fields), risk=risk)
        assert review_service.view(APPROVER, str(number)).recommendation.action == action


def test_bad_data_blocks_adaptation_but_no_protective_action(review_service_with):
    review_service = review_service_with(episode(), episode("fault", kind="quality"))
    decide(review_service, "confirm")
    with pytest.raises(GatesError, match=r"quality: a fault of the data is open \(warning fault\)"):
        review_service.authorize(APPROVER, "w", ActionForm(action="retrain", reason="r"))
    assert review_service.audit(APPROVER)[0].event == "action.refused"
    for action in ("rollback", "abstain", "isolate", "escalate"):
        assert review_service.authorize(Actor("one", "approver"), "w", ActionForm(action=action, reason="r"))


def test_a_dismissal_ends_when_the_level_rises_and_never_hides_a_boundary(review_service_with):
    review_service = review_service_with(episode())
    decide(review_service, "data_issue")
    assert review_service.view(APPROVER, "w").standing == "data_issue"
    store_episode(review_service.store, episode(level=4))
    assert review_service.view(APPROVER, "w").standing is None
    with pytest.raises(ConflictError, match="boundary"):
        decide(review_service, "dismiss")


def test_the_config_sets_rights_and_required_validations(review_service_with):
    escalate = ActionForm(action="escalate", reason="r")
    with pytest.raises(ForbiddenError):
        review_service_with(episode()).authorize(REVIEWER, "w", escalate)
    review_service = review_service_with(
        review={"consequential": ["retrain"], "two_people": False, "validations": ["fairness"]}
    )
    assert review_service.authorize(REVIEWER, "w", escalate).by == "one"
    decide(review_service, "confirm")
    assert gate(review_service, "authorization", Actor("one", "approver")).passed
    for fields, text in (
        ({}, "not recorded: fairness"),
        ({"name": "fairness", "passed": False}, "failed: fairness"),
        ({"name": "fairness"}, "no version to roll back to"),
        ({"previous_version": "3"}, "passed"),
    ):
        review_service.validate(REVIEWER, "w", ValidationForm(**{"passed": True, "summary": "s"} | fields))
        assert gate(review_service, "validation").text.startswith(text)


def test_a_hand_off_needs_its_secret_and_gives_up_in_the_end(review_service_with):
    with open_target() as target:
        target.status = 500
        webhook = {"url": target.url, "secret_env": "HOOK_SECRET", "retry_for": "0s"}
        review_service = review_service_with(episode(), review={"webhooks": {"ci": webhook}})
        with pytest.raises(InputError, match="set HOOK_SECRET"):
            WebhookDispatcher(review_service, {})
        action = review_service.authorize(APPROVER, "w", ActionForm(action="escalate", reason="r"))
        WebhookDispatcher(review_service, ENVIRONMENT).attempt(action)
    (live,) = review_service.live_actions(APPROVER, "m")
    assert (live.state, live.problem) == ("failed", "the target answered 500")


def test_encoders_that_doubt_a_label_warning_do_not_lower_its_gate():
    doubt = Outlook(probability=0.2, classes={"label": 1}, uncertainty=0, weights="", early=False)
    warning = episode(layers=["outcome"], confidence=0.7 * 0.6, outlook=doubt)
    assert ModelStatus(UNKNOWN_STATUS, {}).confidence(warning) == pytest.approx(0.7)
