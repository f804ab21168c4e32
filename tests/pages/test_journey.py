"""From a real notification's link to a rollback, on a phone-sized browser that runs no script."""

import base64
import hmac
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from daews.stack.local import run_stack
from support.on_call import TOKENS, TOKENS_ENV, bearer, open_phone, sign_in
from support.sidecar import run_daews, run_sidecar, write_config
from support.stack import eventually
from support.traffic import hourly_model, incident_hours

SECRET = "what-the-pipeline-and-daews-share"
LEVEL = 'cohort:daews_level:max{cohort="site=north"}'


@pytest.fixture
def pipeline():
    """A training pipeline's webhook. It takes only what is signed, and keeps it in `orders`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            signed = f"{self.headers['webhook-id']}.{self.headers['webhook-timestamp']}.".encode() + body
            expected = base64.b64encode(hmac.digest(SECRET.encode(), signed, "sha256")).decode()
            if genuine := self.headers["webhook-signature"] == f"v1,{expected}":
                server.orders[self.headers["Idempotency-Key"]] = json.loads(body)["data"]
            self.send_response(204 if genuine else 401)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.orders = {}
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def notification(stack, alert):
    sent = (each for each in stack.notifications if each.status == "firing")
    return next((each for each in sent if each.labels.get("alertname") == alert), None)


def levels(stack):
    return [level for _, level in stack.query(LEVEL)]


def order(pipeline, action):
    return next((each for each in list(pipeline.orders.values()) if each["action"] == action), None)


def authorize(page, action, reason):
    form = page.locator("#act")
    form.get_by_label("Action").select_option(action)
    form.get_by_label("Reason").fill(reason)
    form.get_by_role("button", name="Authorize").click()


def a_reviewer_follows_the_link_and_confirms(page, link):
    page.goto(link)
    assert "site=north" not in page.content()
    sign_in(page, "on-call")
    assert page.url == link
    assert "Level 2, emerging drift" in page.locator("h1").inner_text()
    assert "In site=north, x: up by" in page.locator("#present").inner_text()
    page.get_by_role("link", name="Review or act").click()
    review = page.locator("#review")
    review.get_by_label("Reason").fill("North has a new supplier.\nThe lab agrees.")
    review.get_by_label("Kind of evidence").select_option("controlled test")
    review.get_by_role("button", name="Confirm").click()
    page.get_by_role("status").get_by_text("Confirmed the drift").wait_for()
    assert "Level 3, confirmed drift" in page.locator("h1").inner_text()


def a_retraining_is_refused(page, gates):
    authorize(page, "retrain", "Learn the new supplier.")
    page.get_by_role("alert").wait_for()
    assert page.get_by_role("alert").locator("li b").all_inner_texts() == gates
    assert page.locator("#act").get_by_label("Action").input_value() == "retrain"
    assert page.locator("#act").get_by_label("Reason").input_value() == "Learn the new supplier."


def a_validation_is_recorded(page):
    page.get_by_text("Record a validation").click()
    form = page.locator("#validate")
    form.get_by_label("What it showed").fill("No cohort is worse on last week's rows.")
    form.get_by_label("Version to roll back to").fill("v7")
    form.get_by_label("Result").select_option("passed")
    form.get_by_role("button").click()
    page.get_by_role("status").get_by_text("validation that passed").wait_for()


def test_from_a_notification_to_a_rollback(tmp_path, browser, pipeline):
    webhook = {"url": f"http://127.0.0.1:{pipeline.server_port}/", "secret_env": "PIPELINE_SECRET"}
    config = write_config(tmp_path, hourly_model(tmp_path) | {"review": {"webhooks": {"pipeline": webhook}}})
    with (
        run_sidecar(config, "--require-token", env=TOKENS_ENV | {"PIPELINE_SECRET": SECRET}) as sidecar,
        run_stack(tmp_path, [sidecar.address], 40, "250ms") as stack,
    ):
        sidecar.http.headers.update(bearer("sender"))
        sidecar.post("plant", [row for hour in incident_hours() for row in hour])
        link = eventually(lambda: notification(stack, "DaewsEmergingDrift"), "level 2").annotations[
            "warning_url"
        ]
        assert levels(stack) == [2]

        owner = open_phone(browser)
        owner.goto(link)
        sign_in(owner, "model-owner")
        a_retraining_is_refused(owner, ["Confirmation", "Validation"])

        a_reviewer_follows_the_link_and_confirms(open_phone(browser), link)
        eventually(lambda: levels(stack) == [3], "level 3 in Prometheus")
        confirmed = eventually(lambda: notification(stack, "DaewsConfirmedDrift"), "the owners to be told")
        owner.goto(confirmed.annotations["warning_url"])
        a_retraining_is_refused(owner, ["Validation"])
        assert "no validation is recorded" in owner.get_by_role("alert").inner_text()
        a_validation_is_recorded(owner)
        assert not pipeline.orders

        authorize(owner, "retrain", "Learn the new supplier.")
        owner.get_by_role("status").get_by_text("Retrain authorized").wait_for()
        retrain = eventually(lambda: order(pipeline, "retrain"), "the retraining's webhook")
        assert (retrain["by"], retrain["warning"]) == ("model-owner", confirmed.labels["episode"])
        card = owner.locator(f"#{retrain['id']}")
        eventually(
            lambda: owner.reload() and "Delivered to pipeline" in card.inner_text(), "its delivery to show"
        )

        authorize(owner, "rollback", "The new model is worse in the south.")
        owner.get_by_text("Rollback to v7").wait_for()
        assert "Closed" in card.inner_text()
        rollback = eventually(lambda: order(pipeline, "rollback"), "the rollback's webhook")
        assert (rollback["reverts"], rollback["retained"]["previous_model_version"]) == (retrain["id"], "v7")
        assert len(pipeline.orders) == 2

        owner.get_by_role("link", name="Audit").click()
        owner.get_by_role("heading", name="Audit log").wait_for()
        told = owner.locator(".history > li > b").all_inner_texts()[::-1]
        assert [each for each in told if each.startswith(("Confirmed", "Retrain"))] == [
            "Retrain refused",
            "Confirmed the drift",
            "Retrain refused",
            "Retrain authorized",
            "Retrain delivered",
            "Retrain closed",
        ]
        assert not any(token in sidecar.log for token in TOKENS.values())
    assert run_daews("audit", "verify", "--config", config).returncode == 0
