"""In any order of events, level 3 needs a review, and a consequential action an authorization."""

import json
import tempfile
from collections import Counter
from contextlib import suppress
from typing import get_args

import polars as pl
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from msgspec.structs import replace

from daews.config.review import ADAPTIVE, PROTECTIVE, ActionName
from daews.config.schema import Model
from daews.episodes.episode import instant
from daews.metrics import catalog
from daews.metrics.samples import Snapshot
from daews.metrics.status import UNKNOWN_COHORT, UNKNOWN_STATUS
from daews.references.acceptance import ReferenceAcceptance
from daews.review.actions.dispatcher import WebhookDispatcher
from daews.review.actions.storage import read_actions
from daews.review.audit_verification import verify_store
from daews.review.errors import ConflictError
from daews.review.forms import ActionForm, Decision, ReviewForm, ValidationForm
from daews.review.metrics import review_samples
from daews.review.permissions import ANONYMOUS
from daews.review.service import ReviewService
from daews.store import audit, checkpoints
from daews.store.access.roles import Actor, Role
from daews.store.database import Store
from daews.store.snapshots import snapshot_parts
from daews.store.status import read_statuses, register
from support.reviews import ENVIRONMENT, episode, open_target, store_episode

REVIEWER, APPROVER = Actor("one", Role.REVIEWER), Actor("two", Role.APPROVER)
ANYONE = st.builds(Actor, st.sampled_from(["one", "ONE", "two"]), st.sampled_from([*Role, "system"]))
FIT = {"usable_share": 1.0, "uncertainty": 0.1, "confidence": 0.9}
UNFIT = {"usable_share": 0.5, "uncertainty": 0.9, "confidence": 0.1}


class ReviewSteps(RuleBasedStateMachine):
    """Keeps its own account of what each step may lead to, and compares the service with it."""

    def __init__(self, target, seen):
        super().__init__()
        self.target, self.seen, self.folder = target, seen, tempfile.TemporaryDirectory()
        target.requests.clear()
        self.store = Store(f"sqlite:///{self.folder.name}/daews.db")
        register(self.store, ["m"])
        review = {"webhooks": {"ci": {"url": target.url, "secret_env": "HOOK_SECRET"}}}
        model = Model(name="m", features={"x": "numeric"}, review=review)
        self.review_service = ReviewService(self.store, {"m": model}, ReferenceAcceptance())
        self.dispatcher, self.authorized, self.count = (
            WebhookDispatcher(self.review_service, ENVIRONMENT),
            {},
            0,
        )

    def teardown(self):
        verify_store(self.store)
        self.store.close()
        self.folder.cleanup()

    def begin(self, level):
        self.count += 1
        self.warning = episode(f"w{self.count}", level=level)
        self.confirmed, self.confirmers, self.validated = False, set(), False
        store_episode(self.store, self.warning)

    @property
    def ready(self):
        return self.confirmed and self.validated and self.fit

    @initialize(prepared=st.booleans())
    def start(self, prepared):
        self.begin(2)
        self.close_a_window(None, False)
        if prepared:
            self.review(REVIEWER, "confirm")
            self.validate(APPROVER, True)

    @rule(level=st.sampled_from([1, 2, 2, 4]))
    def recur(self, level):
        ended = self.warning.model_copy(update={"resolved_at": instant(9)})
        store_episode(self.store, ended)
        with suppress(ConflictError):
            self.review_service.review(REVIEWER, ended.id, ReviewForm(decision="confirm", reason="late"))
            raise AssertionError("an ended warning was confirmed")
        assert self.review_service.view(ANONYMOUS, ended.id).level == 0
        self.begin(level)

    @rule(level=st.sampled_from([2, 4]))
    def rise(self, level):
        self.warning = self.warning.model_copy(update={"level": max(level, self.warning.level)})
        store_episode(self.store, self.warning)

    @rule(bad=st.sampled_from([None, None, *FIT]), unknown=st.booleans())
    def close_a_window(self, bad, unknown):
        self.fit = bad is None
        values = FIT if self.fit else FIT | {bad: None if unknown else UNFIT[bad]}
        status = replace(UNKNOWN_STATUS, window_end=0, cohorts={"all": replace(UNKNOWN_COHORT, **values)})
        step = checkpoints.Commit(snapshot_parts(Snapshot((), (), pl.DataFrame(), status)))
        checkpoints.commit(self.store, "m", read_statuses(self.store, ["m"])["m"].version, step, 1)

    @rule(actor=st.just(REVIEWER) | ANYONE, decision=st.just("confirm") | st.sampled_from(get_args(Decision)))
    def review(self, actor, decision):
        with suppress(ConflictError):
            self.review_service.review(actor, self.warning.id, ReviewForm(decision=decision, reason="r"))
            assert actor.role == Role.REVIEWER
            if decision == "confirm":
                assert self.warning.level >= 2
                self.confirmers.add(actor.name.lower())
            self.confirmed = self.confirmed if decision == "accept" else decision == "confirm"

    @rule(actor=st.just(APPROVER) | ANYONE, passed=st.booleans())
    def validate(self, actor, passed):
        with suppress(ConflictError):
            form = ValidationForm(passed=passed, summary="s", previous_version="1")
            self.review_service.validate(actor, self.warning.id, form)
            assert actor.role in (Role.REVIEWER, Role.APPROVER)
            self.validated = passed

    @rule(
        actor=st.sampled_from([APPROVER, Actor("ONE", Role.APPROVER)]) | ANYONE,
        action=st.sampled_from(ADAPTIVE) | st.sampled_from(get_args(ActionName)),
    )
    def authorize(self, actor, action):
        allowed = actor.role == Role.APPROVER
        if action in ADAPTIVE:
            allowed &= self.ready and actor.name.lower() not in self.confirmers
        elif action not in PROTECTIVE:
            allowed |= actor.role == Role.REVIEWER
        try:
            done = self.review_service.authorize(
                actor, self.warning.id, ActionForm(action=action, reason="r")
            )
        except ConflictError:
            assert not allowed
        else:
            assert allowed
            self.authorized[done.id] = done

    @rule()
    def hand_off(self):
        with self.store.reading() as connection:
            actions = read_actions(connection)
        assert {action.id for action in actions} == self.authorized.keys()
        for action in actions:
            self.dispatcher.attempt(action)
        while self.target.requests:
            sent = self.authorized[json.loads(self.target.requests.pop()[1])["data"]["id"]]
            assert sent.role == Role.APPROVER
            if sent.action in ADAPTIVE:
                assert self.ready and sent.warning == self.warning.id
                self.seen["adapted"] += 1
        self.seen["blocked"] += any(action.state == "blocked" for action in actions)

    @invariant()
    def level_3_rests_on_a_review(self):
        case = self.review_service.view(ANONYMOUS, self.warning.id)
        assert case.level == (3 if self.confirmed and self.warning.level == 2 else self.warning.level)
        assert case.warning.level != 3 or self.confirmers
        with self.store.reading() as connection:
            samples = list(review_samples(connection, self.review_service.models.values(), audit.EMPTY))
        shown = [labels[1] for metric, labels, _ in samples if metric == catalog.EPISODE_CONFIRMED]
        assert shown == [self.warning.id] * self.confirmed
        self.seen["level 3"] += case.level == 3


def test_no_order_of_events_gets_round_a_review_or_an_authorization():
    seen = Counter()
    rules = settings(
        max_examples=20,
        stateful_step_count=30,
        deadline=None,
        derandomize=True,
        suppress_health_check=list(HealthCheck),
    )
    with open_target() as target:
        run_state_machine_as_test(lambda: ReviewSteps(target, seen), settings=rules)
        # One path by hand, so that the checks of the hand-off are reached whatever the search finds.
        machine = ReviewSteps(target, seen)
        machine.start(prepared=True)
        machine.authorize(Actor("ONE", Role.APPROVER), "retrain")
        for action, bad in (("retrain", None), ("fine-tune", "usable_share")):
            machine.authorize(APPROVER, action)
            machine.close_a_window(bad, False)
            machine.hand_off()
        machine.hand_off()
        machine.teardown()
    assert min(seen["level 3"], seen["adapted"], seen["blocked"]) > 0
