"""Review, authorization and hand-off through the real sidecar, its API and the command line."""

import base64
import hmac
import json
import re
from datetime import UTC, datetime, timedelta
from unittest.mock import MagicMock

import httpx
import pytest
from fastapi import APIRouter
from typer.testing import CliRunner

from daews.cli.main import app
from daews.web.app import create_app
from support.reviews import ENVIRONMENT, HOSTILE, ROLES, SECRET, bearer, open_target, token
from support.sidecar import run_sidecar, write_config
from support.stack import eventually
from support.traffic import hourly_model, hourly_rows

DECIDERS = {"reviewer", "approver"}
# The roles that may use each route that changes anything, by the last part of its path.
RIGHTS = {
    **{last: {"ingest"} for last in ("rows", "labels", "logs", "traces", "kserve", "flush", "summaries")},
    "reviews": {"reviewer"},
    "validations": DECIDERS,
    "actions": {"approver"},  # the body below is a consequential one
    "deployment": {"approver", "ingest"},
    **{last: {"approver"} for last in ("close", "approval", "approve", "rollback")},
    **dict.fromkeys(("references", "{model}", "withdrawal", "withdraw", "pauses", "end"), DECIDERS),
    "file": {*DECIDERS, "proposer"},
}
SESSIONS = {"/sign-in", "/sign-out"}
PROXY = {"X-Daews-Proxy-Secret": "a-secret-of-the-sign-on-proxy", "X-Forwarded-Email": "owner@example.com"}


class Anything(MagicMock):
    """Enough of a sidecar to list the routes; the requests go to the real one."""

    __name__ = "anything"


def send(sidecar, hours, shift):
    rows = hourly_rows(hours, shift=shift)
    sidecar.http.post("/api/v1/models/plant/rows", json=rows, headers=bearer("feed")).raise_for_status()
    sidecar.wait_for("daews_windows_closed_total", hours.stop - 1)


def ask(sidecar, path):
    return sidecar.http.get(f"/api/v1/{path}", headers=bearer("watcher")).raise_for_status().json()


def tell(sidecar, who, path, **body):
    return sidecar.http.post(f"/api/v1/{path}", json=body, headers=bearer(who))


def drifted(sidecar):
    send(sidecar, range(10), 0)
    send(sidecar, range(10, 20), 1.5)
    (warning,) = ask(sidecar, "warnings?min_level=2")
    return warning["id"]


def daews(sidecar, who, *words):
    environment = {"DAEWS_URL": f"http://{sidecar.address}", "DAEWS_TOKEN": token(who)}
    return CliRunner().invoke(app, list(words), env=environment)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    sso = {"secret_env": "PROXY_SECRET", "roles": {"reviewer": ["science"], "approver": ["leads"]}}
    config = write_config(folder, hourly_model(folder), sso=sso)
    environment = ENVIRONMENT | {"PROXY_SECRET": PROXY["X-Daews-Proxy-Secret"]}
    with run_sidecar(config, "--require-token", env=environment) as sidecar:
        yield sidecar, drifted(sidecar)


def test_no_route_changes_anything_without_the_right_role(served, monkeypatch):
    sidecar, id = served
    routes, add = set(), APIRouter.add_api_route

    def note(router, path, *arguments, methods=None, **options):
        routes.update((method, router.prefix + path) for method in methods or ["GET"])
        return add(router, path, *arguments, methods=methods, **options)

    monkeypatch.setattr(APIRouter, "add_api_route", note)
    create_app(Anything())
    assert {("POST", "/api/v1/warnings/{id}/reviews"), ("POST", "/kserve"), ("GET", "/")} < routes
    before = ask(sidecar, "audit?limit=1"), sidecar.value("daews_rows_accepted_total")
    with httpx.Client(base_url=sidecar.http.base_url, trust_env=False) as http:
        key = re.search(r'name="form_key" value="(\w+)"', http.get("/sign-in").text)[1]
        for method, route in sorted(routes):
            path = re.sub(r"\{\w+\}", "1", route.replace("{id}", id).replace("{model}", "plant"))
            if method == "GET":
                public = route in ("/metrics", "/healthz", "/readyz", "/sign-in")
                assert http.get(path).is_success == public, route
                http.get(path, headers=bearer("approver"))
                continue
            if route in SESSIONS:
                continue
            allowed = RIGHTS[route.rstrip("/").rpartition("/")[2]]
            body = {"action": "abstain", "reason": "r"}
            is_page = not route.startswith(("/api/", "/v1/", "/kserve"))
            content = {"data": body | {"form_key": key}} if is_page else {"json": body}
            for who in (None, "stranger", *(name for name, role in ROLES.items() if role not in allowed)):
                status = http.request(method, path, headers=bearer(who), **content).status_code
                assert status == (403 if who in ROLES else 401), (route, who)
    assert (ask(sidecar, "audit?limit=1"), sidecar.value("daews_rows_accepted_total")) == before


def test_bad_requests_are_named(served):
    sidecar, id = served
    for body, status, cause in (
        ({"decision": "confirm", "reason": " "}, 422, "reason"),
        ({"decision": "approve", "reason": "r"}, 422, "confirm"),
        ({"decision": "confirm", "reason": "r", "by": "another"}, 422, "by"),
        ({"decision": "confirm", "reason": "r" * 70_000}, 413, "KiB"),
    ):
        answer = tell(sidecar, "reviewer", f"warnings/{id}/reviews", **body)
        assert (answer.status_code, cause in answer.text) == (status, True)
    assert (
        tell(sidecar, "reviewer", "warnings/%00/reviews", decision="confirm", reason="r").status_code == 404
    )


def test_a_proxy_is_believed_only_with_its_secret_and_one_person_cannot_do_both(served):
    sidecar, id = served

    def post(path, body, **headers):
        headers = PROXY | {"X-Forwarded-Groups": "science, leads"} | headers
        return sidecar.http.post(f"/api/v1/warnings/{id}/{path}", json=body, headers=headers)

    confirm = {"decision": "confirm", "reason": "r"}
    assert post("reviews", confirm, **{"X-Daews-Proxy-Secret": "a guess"}).status_code == 401
    assert post("reviews", confirm, **{"X-Forwarded-Groups": "leads"}).status_code == 403
    assert post("reviews", confirm, **{"Content-Type": "text/plain"}).status_code == 415
    assert post("reviews", confirm).json()["by"] == "owner@example.com"
    refused = post("actions", {"action": "retrain", "reason": "r"})
    assert refused.status_code == 409
    assert [gate["name"] for gate in refused.json()["failed"]] == ["validation", "authorization"]


def test_a_dismissal_holds_until_the_effect_grows(served):
    sidecar, id = served
    tell(sidecar, "reviewer", f"warnings/{id}/reviews", decision="dismiss", reason="r").raise_for_status()
    sidecar.wait_for("daews_episode_dismissed", 1, episode=id)
    send(sidecar, range(20, 40), 1.5)
    steady = ask(sidecar, f"warnings/{id}/record")
    assert (steady["standing"], steady["recommendation"]["action"]) == ("dismiss", "observe")
    send(sidecar, range(40, 50), 4)
    eventually(lambda: sidecar.value("daews_episode_dismissed") is None, "the dismissal to lapse", 30)
    again = ask(sidecar, f"warnings/{id}/record")
    assert (again["standing"], again["warning"]["fired_because"]) == (None, "grew")
    assert ask(sidecar, f"warnings/{id}/record/{steady['version']}")["standing"] == "dismiss"


def test_from_a_review_to_a_rollback_across_a_kill(url, tmp_path):
    with open_target() as target:
        review = {"webhooks": {"ci": {"url": target.url, "secret_env": "HOOK_SECRET"}}}
        config = write_config(tmp_path, hourly_model(tmp_path) | {"review": review}, store=url)
        with run_sidecar(config, env=ENVIRONMENT) as sidecar:
            id = drifted(sidecar)
            retrain = ("action", "authorize", id, "retrain", "--reason", HOSTILE)
            refused = daews(sidecar, "approver", *retrain)
            assert re.findall(r"^  (\w+):", refused.output, re.M) == ["confirmation", "validation"]
            for words in (
                ("review", id, "confirm", "--reason", HOSTILE, "--evidence", "proxy"),
                ("validate", id, "passed", "--summary", "held-out week", "--previous-version", "7"),
            ):
                assert daews(sidecar, "reviewer", "warning", *words).exit_code == 0
            sidecar.wait_for("daews_episode_confirmed", 1, episode=id)

            target.status = 307
            action = daews(sidecar, "approver", *retrain).output.partition(":")[0]
            assert daews(sidecar, "approver", *retrain).output.startswith(action)
            tell(
                sidecar, "approver", f"warnings/{id}/actions", action="isolate", reason="r"
            ).raise_for_status()
            eventually(lambda: all(_is_waiting(sidecar, id)), "both hand-offs to wait for their third try")
            sidecar.kill()
            target.status = 200
            sidecar.start()

            assert sidecar.value("daews_episode_confirmed", episode=id) == 1
            assert ask(sidecar, "warnings?min_level=3")[0]["id"] == id
            eventually(lambda: ask(sidecar, f"actions/{action}")["state"] == "delivered", "the hand-off")
            tries = [each for each in target.requests if each[0]["Idempotency-Key"] == action]
            assert len(tries) >= 3
            assert len({body for _, body in tries}) == 1
            for headers, body in tries:
                signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
                signature = base64.b64encode(hmac.digest(SECRET.encode(), signed, "sha256")).decode()
                assert headers["webhook-signature"] == f"v1,{signature}"
            sent = json.loads(tries[0][1])["data"]
            assert (sent["reason"], sent["by"]) == (HOSTILE, "approver")
            assert sent["retained"]["previous_model_version"] == "7"
            assert tell(sidecar, "feed", f"actions/{action}/deployment", version="8").json()["deployed_at"]

            shown = daews(sidecar, "watcher", "warning", "show", id).output
            assert "level 3" in shown
            assert "\x1b" not in shown
            rollback = tell(
                sidecar, "approver", f"warnings/{id}/actions", action="rollback", reason="r"
            ).json()
            assert (rollback["reverts"], rollback["retained"]) == (action, sent["retained"])

            flags = ask(sidecar, "models/plant/flags")
            assert (flags["isolate"], flags["abstain"]) == (True, False)
            assert flags["raised"][0]["cohorts"][0] == "site=north"
            daews(sidecar, "approver", "action", "close", flags["raised"][0]["id"], "--reason", "r")
            assert not ask(sidecar, "models/plant/flags")["isolate"]
            (head,) = (dict(key[1])["head"] for key in sidecar.series() if key[0] == "daews_audit_head_info")
    verified = CliRunner().invoke(
        app, ["audit", "verify", "--config", str(config), "--head", head], env={"DAEWS_STORE": None}
    )
    assert verified.exit_code == 0, verified.output


def _is_waiting(sidecar, id):
    """`attempts` rises before a request is sent. Only its stored failure brings the next try near."""
    soon = datetime.now(UTC) + timedelta(seconds=15)
    return (
        each["attempts"] >= 2 and each["problem"] and datetime.fromisoformat(each["next_attempt_at"]) < soon
        for each in ask(sidecar, f"warnings/{id}/record")["actions"]
    )
