"""The typed status that gates read, from a real monitor through the store."""

import zlib
from contextlib import closing

import msgspec
import polars as pl
import pytest

from daews.metrics import catalog
from daews.metrics.status import UNKNOWN_STATUS, decode_status, encode_status
from daews.monitor.monitor import Monitor
from daews.references.acceptance import ReferenceAcceptance
from daews.review.actions.dispatcher import WebhookDispatcher
from daews.review.errors import GatesError
from daews.review.forms import ActionForm, ReviewForm, ValidationForm
from daews.review.model_status import ModelStatus
from daews.review.service import ReviewService
from daews.store import checkpoints
from daews.store.access.roles import Actor
from daews.store.database import Store
from daews.store.snapshots import snapshot_parts
from daews.store.status import read_statuses, register
from daews.web.pages.model_status import score_plots
from daews.windows.grid import Grid, cut
from support.reviews import ENVIRONMENT, open_target, store_episode
from support.streams import Stream, as_reference, batch, changed

REVIEWER, APPROVER = Actor("one", "reviewer"), Actor("two", "approver")
RETRAIN = ActionForm(action="retrain", reason="r")
STREAM = Stream(2, 4, 100)


def drifting(**settings):
    """Returns a model, and its snapshot after a lasting shift."""
    model = STREAM.model(**settings)
    reference, live = STREAM.split(60, 12)
    live = changed(live, pl.lit(True), f0=pl.col("f0") + 1.5)
    monitor = Monitor.start(model, as_reference(model, reference))
    rows, windows = cut(batch(model, live), model.window, Grid.of(model), 0)
    monitor.advance(windows, [rows])
    return model, monitor.snapshot()


@pytest.fixture(scope="module")
def uncapped():
    return drifting()


def test_the_status_agrees_with_the_gauges(uncapped):
    _, snapshot = uncapped
    status, (warning,) = ModelStatus(decode_status(encode_status(snapshot.status)), {}), snapshot.episodes
    gauges = {(metric, *labels[1:]): value for metric, labels, value in snapshot.samples}
    cohort = warning.cohorts[0]
    assert status.confidence(warning) == gauges[catalog.CONFIDENCE, cohort]
    assert status.uncertainty(warning) == gauges[catalog.UNCERTAINTY, cohort]
    assert status.usable_share(warning) == gauges[catalog.USABLE, cohort]
    effects = [gauges[catalog.FEATURE_EFFECT, member.cohort, "f0"] for member in status.members(warning)]
    assert status.effect(warning) == max(effects)
    scores, threshold = score_plots(status, warning)[0].series
    assert scores.values[-1] == gauges[catalog.WINDOW_SCORE, cohort, "observable", "0"]
    assert threshold.values[-1] == gauges[catalog.BREACH_THRESHOLD, "observable", "2"]


def test_the_limit_on_series_hides_nothing_from_the_gates(uncapped):
    _, capped = drifting(max_series=100)
    assert catalog.CONFIDENCE not in {sample.metric for sample in capped.samples}
    assert capped.status == uncapped[1].status


def test_another_version_is_unknown_and_a_missing_field_is_an_error(uncapped):
    def stored(fields):
        return zlib.compress(msgspec.msgpack.encode(fields))

    fields = msgspec.to_builtins(uncapped[1].status)
    assert decode_status(stored(fields | {"version": 99})) == UNKNOWN_STATUS
    del fields["members"]
    with pytest.raises(msgspec.ValidationError, match="members"):
        decode_status(stored(fields))


def test_without_a_status_gates_fail_but_an_authorized_action_waits(uncapped, tmp_path):
    model, snapshot = uncapped
    (warning,) = snapshot.episodes

    def commit(**changes):
        version = read_statuses(store, [model.name])[model.name].version
        checkpoints.commit(store, model.name, version, checkpoints.Commit(**changes), 1)

    with closing(Store(f"sqlite:///{tmp_path}/daews.db")) as store, open_target() as target:
        model = STREAM.model(review={"webhooks": {"ci": {"url": target.url, "secret_env": "HOOK_SECRET"}}})
        service = ReviewService(store, {model.name: model}, ReferenceAcceptance())
        dispatcher = WebhookDispatcher(service, ENVIRONMENT)
        register(store, [model.name])
        store_episode(store, warning)
        commit(parts=snapshot_parts(snapshot))
        service.review(REVIEWER, warning.id, ReviewForm(decision="confirm", reason="r"))
        service.validate(APPROVER, warning.id, ValidationForm(passed=True, summary="s", previous_version="1"))
        action = service.authorize(APPROVER, warning.id, RETRAIN)

        commit(dropped=[checkpoints.MONITOR_STATUS])  # as the released version leaves a store
        with pytest.raises(GatesError, match="the confidence is unknown"):
            service.authorize(APPROVER, warning.id, RETRAIN)
        dispatcher.attempt(action)
        assert (service.action(APPROVER, action.id).state, target.requests) == ("pending", [])

        commit(parts=snapshot_parts(snapshot))
        dispatcher.attempt(action)
        assert service.action(APPROVER, action.id).state == "delivered"
