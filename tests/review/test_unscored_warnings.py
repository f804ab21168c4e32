"""Decisions about warnings of harm, and about movement that never fired."""

from contextlib import closing

import pytest

from daews.config.schema import Model
from daews.episodes.episode import Finding, instant
from daews.notifications.policy import as_shown
from daews.references.acceptance import ReferenceAcceptance
from daews.review.forms import ReviewForm
from daews.review.service import ReviewService
from daews.store.access.roles import Actor
from daews.store.database import Store
from daews.store.episodes import reviewed_drift
from support.reviews import episode, store_episode

REVIEWER = Actor("one", "reviewer")


@pytest.fixture
def service(tmp_path):
    with closing(Store(f"sqlite:///{tmp_path}/daews.db")) as store:
        yield ReviewService(store, {"m": Model(name="m", features={"x": "numeric"})}, ReferenceAcceptance())


def test_harm_needs_no_detector_of_drift_to_pass_the_gates(service):
    loss = Finding(cohort="all", feature=None, signal="loss", text="up", score=2)
    store_episode(service.store, episode(layers=["outcome"], evidence=[loss], firing=[(instant(1), None)]))
    passed = {gate.name for gate in service.view(REVIEWER, "w").gates if gate.passed}
    assert passed == {"uncertainty", "confidence"}


def test_movement_that_never_fired_can_be_accepted_and_a_weak_signal_cannot(service):
    store_episode(service.store, as_shown(episode("moved")))
    store_episode(service.store, episode("weak", level=1))
    moved, weak = (service.view(REVIEWER, id) for id in ("moved", "weak"))
    assert (moved.level, moved.decisions["accept"], moved.recommendation.action) == (1, None, "observe")
    assert "weak signal" in weak.decisions["accept"]


def test_the_budget_counts_an_alert_from_when_it_fired(service):
    store_episode(service.store, episode(firing=[(instant(100), None)]))
    service.review(REVIEWER, "w", ReviewForm(decision="dismiss", reason="r"))
    with service.store.reading() as connection:
        assert [len(reviewed_drift(connection, "m", instant(after))) for after in (50, 150)] == [1, 0]
