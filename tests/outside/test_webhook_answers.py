"""A real sidecar hands actions to targets that answer late, in a trickle, with errors or not at all."""

import socket
from contextlib import ExitStack

import polars as pl
import pytest

from daews.review.actions.webhook import TIMEOUT_SECONDS
from daews.review.actions.wording import describe_hand_off
from daews.review.documents import Action
from support.on_call import TOKENS_ENV
from support.plant import Plant, X, plant_model
from support.reviews import SECRET, open_target
from support.sidecar import run_sidecar, write_config
from support.stack import eventually

# By the action that goes there.
TARGETS = {
    "retrain": {"delay": TIMEOUT_SECONDS + 2},
    "isolate": {"trickles": True},
    "escalate": {"status": 503},
    "abstain": {"status": 504},
    "sample": {"status": 400},
}
GIVEN_UP_AT_ONCE = ("abstain", "sample", "observe")


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """All hand-offs are under way at once, so that their waits overlap."""
    folder = tmp_path_factory.mktemp("webhooks")
    with ExitStack() as stack:
        targets = {name: stack.enter_context(open_target(**answers)) for name, answers in TARGETS.items()}
        deaf = stack.enter_context(socket.socket())
        deaf.bind(("127.0.0.1", 0))  # the port is ours, and nothing listens on it
        urls = {name: each.url for name, each in targets.items()}
        urls["observe"] = f"http://127.0.0.1:{deaf.getsockname()[1]}/"
        webhooks = {
            name: {"url": url, "secret_env": "HOOK_SECRET", "actions": [name]}
            | ({"retry_for": "0s"} if name in GIVEN_UP_AT_ONCE else {})
            for name, url in urls.items()
        }
        config = write_config(folder, plant_model(folder, "plant", review={"webhooks": webhooks}))
        sidecar = stack.enter_context(run_sidecar(config, env=TOKENS_ENV | {"HOOK_SECRET": SECRET}))
        plant = Plant(sidecar, "plant")
        plant.run(4)
        plant.run(10, north={"x": X + 15})
        id = plant.warning("north")
        ids = {"retrain": plant.authorize_retrain(id, "v7")["id"]}
        for name in urls.keys() - ids.keys():
            ids[name] = plant.post("model-owner", f"warnings/{id}/actions", action=name, reason="r")["id"]

        def once(name, condition):
            def reached():
                action = Action.model_validate(sidecar.get(f"/api/v1/actions/{ids[name]}"))
                return action if condition(action) else None

            return eventually(reached, f"the hand-off of {name}")

        yield plant, targets, once


def test_a_target_that_is_unavailable_gets_the_same_request_again_while_others_hang(story):
    plant, targets, once = story
    waiting = once("escalate", lambda action: action.problem)
    assert waiting.problem == "the target answered 503"
    plant.sidecar.wait_for("daews_handoff_failing", 1, action="escalate")
    targets["escalate"].status = 204
    delivered = once("escalate", lambda action: action.state == "delivered")
    requests = targets["escalate"].requests
    assert (delivered.attempts, delivered.unconfirmed_attempts) == (len(requests), 0)
    assert len({(headers["Idempotency-Key"], body) for headers, body in requests}) == 1


@pytest.mark.parametrize(
    ("name", "problem", "said"),
    [
        ("sample", "the target answered 400", "Not delivered to sample."),
        ("observe", "no connection: Connection refused", "Not delivered to observe."),
        ("abstain", "the target answered 504", "The target, abstain, may have it"),
    ],
)
def test_only_a_clear_refusal_is_called_not_delivered(story, name, problem, said):
    failed = story[2](name, lambda action: action.state == "failed")
    assert failed.problem == problem and said in describe_hand_off(failed)


def test_an_answer_that_trickles_has_the_same_deadline(story):
    action = story[2]("isolate", lambda action: action.problem)
    assert action.problem == f"no answer within {TIMEOUT_SECONDS} s"


def test_a_late_answer_and_then_a_fault_leave_the_target_possibly_holding_it(story):
    plant, targets, once = story
    assert "may have it" in describe_hand_off(once("retrain", lambda action: action.problem))
    plant.run(5, north={"x": X + 15}, west={"y": pl.lit(None)})
    blocked = once("retrain", lambda action: action.state == "blocked")
    assert blocked.unconfirmed_attempts == len(targets["retrain"].requests) > 0
    assert "may have it" in describe_hand_off(blocked) and "a fault of the data is open" in blocked.problem
