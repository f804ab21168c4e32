"""One warning's page: users' text stays text, and no form works without its role and its key."""

import re
from urllib.parse import quote, urljoin

import polars as pl
import pytest

from daews.web.auth.single_sign_on import SECRET_HEADER
from support.on_call import PHONE, ROLES, TOKENS, TOKENS_ENV, Visitor, bearer, open_phone, sign_in, signed_in
from support.sidecar import run_sidecar, write_config
from support.stack import eventually
from support.traffic import hourly_model, hourly_rows, incident_hours

HOSTILE = "\"'></textarea><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}" + "W" * 40
PROXY_SECRET = "what-the-proxy-and-daews-share"
FORMS = {
    "/warnings/{id}/reviews": {"reviewer"},
    "/warnings/{id}/validations": {"reviewer", "approver"},
    "/warnings/{id}/actions": {"reviewer", "approver"},
    "/warnings/{id}/actions/{action}/close": {"approver"},
    "/references/{model}": {"reviewer", "approver"},
    "/references/{model}/{version}/approve": {"approver"},
    "/references/{model}/{version}/withdraw": {"reviewer", "approver"},
    "/references/{model}/{version}/rollback": {"approver"},
}
FIELDS = {"decision": "confirm", "action": "observe", "reason": "why", "summary": "fine", "passed": "true"}


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    directory = tmp_path_factory.mktemp("warning")
    model, renamed = hourly_model(directory), pl.col("site").replace("north", HOSTILE)
    pl.read_parquet(model["reference"]).with_columns(renamed).write_parquet(model["reference"])
    hours = [*incident_hours(), hourly_rows(range(24, 48), shift=1.5)]
    rows = pl.DataFrame([row for hour in hours for row in hour]).with_columns(renamed)
    sso = {"secret_env": "PROXY_SECRET", "roles": {"reviewer": ["sre"], "approver": ["owners"]}}
    config = write_config(directory, model, sso=sso)
    with run_sidecar(config, env=TOKENS_ENV | {"PROXY_SECRET": PROXY_SECRET}) as running:
        running.post("plant", rows.to_dicts())
        running.wait_for("daews_windows_closed_total", 47)
        yield running


@pytest.fixture(scope="module")
def warning(sidecar):
    return sidecar.get("/api/v1/warnings", min_level=2, state="open")[0]["id"]


def log_length(sidecar):
    return int(re.search(r"Entry (\d+)", sidecar.http.get("/audit").text)[1])


def assert_only_text(page, times):
    assert page.locator("main").text_content().count(HOSTILE) >= times
    assert not page.locator("img").count()
    assert all("uPlot" in script for script in page.locator("script").all_text_contents())
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_hostile_cohorts_and_reasons_stay_text(sidecar, warning, browser):
    page, complaints, requests = open_phone(browser, scripts=True), [], []
    page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda said: "Content Security Policy" in said.text and complaints.append(said.text))
    page.on("request", lambda request: requests.append(request.resource_type))
    page.goto(f"http://{sidecar.address}/")
    assert_only_text(page, 1)
    page.goto(f"http://{sidecar.address}/warnings")
    assert_only_text(page, 1)
    page.get_by_role("link", name="plant: Level").first.click()
    page.locator("#present").wait_for()
    assert_only_text(page, 3)

    sign_in(page, "model-owner")
    act = page.locator("#act")
    act.get_by_label("Action").select_option("retrain")
    act.get_by_label("Reason").fill(HOSTILE)
    act.get_by_role("button").click()
    page.get_by_role("alert").wait_for()
    assert act.get_by_label("Reason").input_value() == HOSTILE
    act.get_by_label("Action").select_option("isolate")
    act.get_by_role("button").click()
    page.get_by_role("status").wait_for()
    assert_only_text(page, 6)

    with signed_in(sidecar, "on-call") as reviewer:
        reviewer.submit(f"/warnings/{warning}/reviews", decision="accept", reason=HOSTILE)
        eventually(lambda: "awaits approval" in reviewer.get("/").text, "the proposal")
    page.goto(f"http://{sidecar.address}/references/plant/2")
    assert_only_text(page, 2)

    page.get_by_role("link", name="Audit", exact=True).click()
    page.get_by_role("heading", name="Audit log").wait_for()
    page.locator("details").first.evaluate("details => details.open = true")
    assert_only_text(page, 3)
    for address in ("audit?subject=", "sign-in?page=", "warnings?person=", "pauses?model=", "warnings/"):
        page.goto(f"http://{sidecar.address}/{address}{quote(HOSTILE.replace('/', ''))}")
        assert_only_text(page, 0)
    assert not complaints
    assert set(requests) == {"document"}


def test_a_flag_is_lowered_from_its_action(sidecar, warning):
    with signed_in(sidecar, "model-owner") as owner:
        owner.submit(f"/warnings/{warning}/actions", action="abstain", reason="unsafe")
        shown = owner.get(f"/warnings/{warning}").text
        closing = re.search(r'action="\.\.(\S+/close)', shown)[1]
        assert owner.submit(closing, reason="mended").status_code == 303
        assert (
            owner.get(f"/warnings/{warning}").text.count("Its flag is up")
            == shown.count("Its flag is up") - 2
        )


@pytest.mark.parametrize("path", FORMS)
def test_no_form_works_without_its_role(sidecar, warning, path):
    before, address = log_length(sidecar), path.format(id=warning, action="act_0", model="plant", version=1)
    with Visitor(sidecar) as stranger:
        assert stranger.submit(address, **FIELDS).status_code == 401
        assert stranger.submit(address, bearer("sender"), **FIELDS).status_code == 403
    for name in (name for name, role in ROLES.items() if role not in {*FORMS[path], "ingest"}):
        with signed_in(sidecar, name) as visitor:
            assert visitor.submit(address, **FIELDS).status_code == 403
    assert log_length(sidecar) == before


def test_a_reviewer_cannot_authorize_what_is_consequential(sidecar, warning):
    with signed_in(sidecar, "on-call") as reviewer:
        answer = reviewer.submit(f"/warnings/{warning}/actions", action="rollback", reason="kept words")
    assert answer.status_code == 403
    assert "needs approver" in answer.text and "kept words" in answer.text


def test_a_form_needs_its_key_and_its_own_site(sidecar, warning):
    before, address = log_length(sidecar), f"/warnings/{warning}/validations"
    with Visitor(sidecar) as other, signed_in(sidecar, "on-call") as reviewer:
        forged = [
            reviewer.post(address, data=FIELDS),
            reviewer.submit(address, **FIELDS, form_key=other.form_key()),
            reviewer.submit(address, {"Origin": "http://other.invalid"}, **FIELDS),
            reviewer.submit(address, {"Origin": "null"}, **FIELDS),
            reviewer.submit(address, {"Sec-Fetch-Site": "same-site"}, **FIELDS),
            other.post("/sign-in", data={"token": TOKENS["guest"]}),
        ]
        assert [answer.status_code for answer in forged] == [403] * len(forged)
        assert reviewer.post(f"/api/v1/warnings/{warning}/reviews", json=FIELDS).status_code == 401
        assert log_length(sidecar) == before
        assert reviewer.submit(address, {"Origin": f"http://{sidecar.address}"}, **FIELDS).status_code == 303
    assert log_length(sidecar) == before + 1


def test_the_sign_on_proxy_gives_each_of_a_persons_roles(sidecar, warning):
    claimed = {"X-Forwarded-Email": "lead@example.org", "X-Forwarded-Groups": "sre,owners"}
    address = f"/warnings/{warning}"
    with Visitor(sidecar, headers=claimed) as direct:
        assert direct.submit(f"{address}/reviews", **FIELDS).status_code == 401
    with Visitor(sidecar, headers=claimed | {SECRET_HEADER: PROXY_SECRET}) as proxied:
        shown = proxied.get(address).text
        assert ">Confirm<" in shown and ">Authorize<" in shown and "Sign out" not in shown
        assert proxied.post(f"{address}/reviews", data=FIELDS).status_code == 403
        assert proxied.submit(f"{address}/reviews", **FIELDS).status_code == 303
        refused = proxied.submit(f"{address}/actions", action="retrain", reason="alone")
    assert refused.status_code == 409
    assert "lead@example.org confirmed this warning" in refused.text


@pytest.mark.parametrize(
    "path", ["", "warnings", "warnings/{id}", "references", "references/plant/1", "audit"]
)
def test_links_stay_below_a_prefix_that_a_proxy_strips(sidecar, warning, path):
    path, prefix = path.format(id=warning), "http://localhost/daews/"
    with signed_in(sidecar, "model-owner") as owner:
        links = re.findall(
            r'<(?:a|form) [^>]*(?:href|action)="(.*?)"', owner.get(path).raise_for_status().text
        )
    assert links
    assert all(urljoin(prefix + path, link).startswith(prefix) for link in links)


def test_a_blank_reason_is_refused_by_name(sidecar, warning):
    with signed_in(sidecar, "on-call") as reviewer:
        answer = reviewer.submit(
            f"/warnings/{warning}/reviews", decision="dismiss", reason=" ", evidence="proxy"
        )
    assert answer.status_code == 422
    assert "Reason:" in answer.text and '<option value="proxy" selected>' in answer.text


def test_an_unknown_warning_is_not_found(sidecar):
    answer = sidecar.http.get("/warnings/gone")
    assert answer.status_code == 404
    assert "No warning has the id" in answer.text
