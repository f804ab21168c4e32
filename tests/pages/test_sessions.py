"""Signing in and out. `--require-token` gives, on loopback, what binding wider does."""

import re
from contextlib import closing
from urllib.parse import urljoin

import pytest

from daews.config.durations import HOUR
from daews.runtime import clock
from daews.store.access.roles import Role
from daews.store.access.sessions import open_session
from daews.store.access.tokens import create_token, revoke_token
from daews.store.database import Store
from daews.store.schema.tables import sessions
from daews.web.pages.page_router import SESSION_LIFETIME
from support.on_call import TOKENS, TOKENS_ENV, Visitor, bearer
from support.sidecar import Sidecar, run_sidecars, write_config

PAGES = ("/", "/warnings", "/references", "/audit")


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("sessions")


@pytest.fixture(scope="module")
def replicas(directory):
    config = write_config(directory, {"name": "m", "features": {"x": "numeric"}})
    with run_sidecars(*(Sidecar(config, "--require-token", env=TOKENS_ENV) for _ in range(2))) as running:
        yield running


@pytest.fixture(scope="module")
def store(directory, replicas):
    with closing(Store(f"sqlite:///{directory}/daews.db")) as opened:
        yield opened


@pytest.fixture
def visitor(replicas):
    with Visitor(replicas[0]) as client:
        yield client


@pytest.mark.parametrize("path", PAGES)
def test_a_page_asks_for_a_token_and_then_opens(visitor, path):
    asked = visitor.get(f"{path}?offset=0")
    assert asked.status_code == 401
    page = re.search(r'name="page" value="(.*?)"', asked.text)[1]
    answer = visitor.submit("/sign-in", token=f" {TOKENS['guest']}\n", page=page)
    assert answer.next_request.url.raw_path.decode() == f"{path}?offset=0"
    shown = visitor.send(answer.next_request)
    assert shown.status_code == 200
    assert shown.headers["content-security-policy"].startswith("default-src 'none'; style-src 'sha256-")
    assert shown.headers["cache-control"] == "no-store"


def test_a_bearer_token_reads_too(visitor):
    assert visitor.get("/", headers=bearer("guest")).status_code == 200
    assert visitor.get("/", headers=bearer("sender")).status_code == 403


@pytest.mark.parametrize(("token", "status"), [("", 401), ("mistyped", 401), (TOKENS["sender"], 403)])
def test_a_wrong_token_opens_nothing_and_is_not_repeated(visitor, token, status):
    answer = visitor.submit("/sign-in", token=token)
    assert answer.status_code == status
    assert not token or token not in answer.text
    assert visitor.get("/").status_code == 401


@pytest.mark.parametrize(
    "page",
    [
        "//other.invalid",
        "https://other.invalid",
        "/\\other.invalid",
        "../x",
        "audit/../../x",
        "%2e%2e/x",
        "a\r\nb: c",
    ],
)
def test_signing_in_never_leads_elsewhere(visitor, page):
    location = visitor.submit("/sign-in", token=TOKENS["guest"], page=page).headers["location"]
    assert urljoin("http://localhost/daews/sign-in", location) == "http://localhost/daews/"


def test_the_cookie_is_new_guarded_and_no_token(visitor, store):
    visitor.form_key()
    (planted,) = visitor.cookies.values()
    answer = visitor.submit("/sign-in", {"X-Forwarded-Proto": "https"}, token=TOKENS["guest"])
    assert {"HttpOnly", "SameSite=lax", "Secure"} <= set(answer.headers["set-cookie"].split("; "))
    (secret,) = visitor.cookies.values()
    assert secret != planted
    assert visitor.get("/api/v1/warnings", headers={"Authorization": f"Bearer {secret}"}).status_code == 401
    with store.reading() as connection:
        stored = {cell for row in connection.execute(sessions.select()) for cell in row}
    assert stored and not stored & {secret, TOKENS["guest"]}


def test_a_session_works_on_any_replica_until_its_token_is_revoked(visitor, replicas, store):
    visitor.sign_in(create_token(store, "night-shift", Role.REVIEWER))
    with Visitor(replicas[1], cookies=visitor.cookies) as elsewhere:
        assert "night-shift" in elsewhere.get("/").text
        revoke_token(store, "night-shift")
        create_token(store, "night-shift", Role.REVIEWER)
        assert elsewhere.get("/").status_code == visitor.get("/").status_code == 401


def test_signing_out_ends_a_copy_of_the_cookie_too(visitor, replicas):
    visitor.sign_in(TOKENS["guest"])
    with Visitor(replicas[1], cookies=dict(visitor.cookies)) as copy:
        assert copy.get("/").status_code == 200
        assert visitor.submit("/sign-out").status_code == 303
        assert copy.get("/").status_code == visitor.get("/").status_code == 401


@pytest.mark.parametrize(("hours_ago", "status"), [(11, 200), (13, 401)])
def test_a_session_lasts_twelve_hours(replicas, store, hours_ago, status):
    secret = open_session(store, TOKENS["guest"], clock.now() - hours_ago * HOUR, SESSION_LIFETIME)
    with Visitor(replicas[0], cookies={f"daews_{store.id}": secret}) as visitor:
        assert visitor.get("/").status_code == status


@pytest.mark.parametrize("path", ["/warnings?offset=-1", "/audit?before=1e99", "/audit?before=" + "9" * 30])
def test_a_bad_address_gets_a_page_that_says_why(visitor, path):
    answer = visitor.get(path, headers=bearer("guest"))
    assert answer.status_code == 400
    assert re.search("(Offset|Before): must be (at least 0|a whole number|at most)", answer.text)


def test_a_huge_form_is_refused(visitor):
    assert visitor.submit("/sign-in", token="x" * 200_000).status_code == 413
