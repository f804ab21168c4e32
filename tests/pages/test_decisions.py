"""What the pages say of the present, and what their forms do. One sidecar has a model for each story."""

import re

import polars as pl
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from daews.cli.main import app
from support.on_call import PHONE, TOKENS, TOKENS_ENV, bearer, open_phone, sign_in
from support.plant import Plant, X, Y, plant_model, plant_rows
from support.plots import lines_of, painted, plot_titled, plots_in
from support.reviews import SECRET, open_target
from support.sidecar import run_sidecar, write_config
from support.stack import eventually

MARKUP = "<b>the kiln</b>"
TWO_CHANGES = {"north": {"x": X + 15}, "south": {"y": Y - 1.5}}


@pytest.fixture(scope="module")
def target():
    with open_target() as opened:
        yield opened


@pytest.fixture(scope="module")
def config(tmp_path_factory, target):
    folder = tmp_path_factory.mktemp("decisions")
    settings = {
        "growing": {},
        "bounded": {"boundaries": [{"quantity": "feature_mean", "feature": "x", "above": 75}]},
        "adapted": {"boundaries": [{"quantity": "feature_mean", "feature": "x", "below": 25}]},
        "hooked": {"review": {"webhooks": {"pipeline": {"url": target.url, "secret_env": "HOOK_SECRET"}}}},
        "accepted": {},
        "berlin": {"timezone": "Europe/Berlin"},
    }
    return write_config(folder, *(plant_model(folder, name, **own) for name, own in settings.items()))


@pytest.fixture(scope="module")
def sidecar(config):
    with run_sidecar(config, env=TOKENS_ENV | {"HOOK_SECRET": SECRET}) as running:
        yield running


class Person:
    """Somebody who is signed in on a phone."""

    def __init__(self, browser, sidecar, name):
        self.page, self._base = open_phone(browser, scripts=True), f"http://{sidecar.address}"
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.on("console", lambda said: "Security Policy" in said.text and self.errors.append(said.text))
        self.open("/sign-in")
        sign_in(self.page, name)

    def open(self, path):
        self.page.goto(self._base + path)
        assert self.page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        assert not self.errors
        return self.page

    def text(self, selector):
        return self.page.locator(selector).inner_text()

    def send(self, form, reason, button):
        """Returns what the page says about it."""
        self.page.locator(form).get_by_label("Reason").fill(reason)
        with self.page.expect_navigation():
            self.page.locator(form).get_by_role("button", name=button).click()
        return " ".join(self.page.locator("[role=status], [role=alert]").all_inner_texts())

    def choose(self, action):
        """Returns what the form says that the action will do."""
        self.page.locator("#act").get_by_label("Action").select_option(action)
        return self.text(".effect:visible")


@pytest.fixture(scope="module")
def reviewer(browser, sidecar):
    return Person(browser, sidecar, "on-call")


@pytest.fixture(scope="module")
def owner(browser, sidecar):
    return Person(browser, sidecar, "model-owner")


def drifted(sidecar, name, hours=10, **changes):
    plant = Plant(sidecar, name)
    plant.run(4)
    plant.run(hours, **changes)
    return plant


@pytest.fixture(scope="module")
def adapted(sidecar):
    return drifted(sidecar, "adapted", **TWO_CHANGES)


def daews(sidecar, who, *words):
    environment = {"DAEWS_URL": f"http://{sidecar.address}", "DAEWS_TOKEN": TOKENS[who], "DAEWS_STORE": None}
    return CliRunner().invoke(app, list(map(str, words)), env=environment)


def size_now(person):
    return float(re.search(r"Size now\s+([\d.]+) sd", person.text("#present"))[1])


def test_a_warning_leads_with_the_present_and_labels_the_past(sidecar, reviewer):
    plant = drifted(sidecar, "growing", 16, north={"x": X + 8})
    id = plant.warning("north")
    page = reviewer.open(f"/warnings/{id}")
    assert "Still going on" in reviewer.text("#present")
    assert size_now(reviewer) == pytest.approx(0.8, abs=0.3)
    assert "onset" in [mark["tag"] for mark in plots_in(page.content())["x in site=north"]["marks"]]
    assert painted(plot_titled(page, "x in site=north"), "live")
    assert not page.get_by_text("Kolmogorov").first.is_visible()
    reviewer.send("#review", "Too small to matter.", "Dismiss")

    plant.run(12, north={"x": X + 40})
    reviewer.open(f"/warnings/{id}")
    assert size_now(reviewer) == pytest.approx(4, abs=0.5)
    assert "because it has grown. The review by on-call no longer silences it." in reviewer.text("#present")
    assert "Evidence from when it last fired" in reviewer.text("#then")

    plant.run(6)
    reviewer.open(f"/warnings/{id}")
    assert re.search(r"^Back to normal.*When it last fired", reviewer.text("#present"), re.DOTALL)
    assert size_now(reviewer) < 0.4
    assert "What to do: observe." in reviewer.text("#advice")
    assert "Back to normal" in daews(sidecar, "guest", "warning", "show", id).output

    plant.run(6, silent="west")
    reviewer.open(f"/warnings/{plant.warning('west')}").locator("#then summary").click()
    assert "did not arrive" in reviewer.text("#then") and "→" not in reviewer.text("main")


def test_a_boundary_shows_its_current_level_and_the_advice_knows_of_a_flag(sidecar, adapted, owner):
    plant = drifted(sidecar, "bounded", north={"x": X + 15})
    plant.run(4, north={"x": X + 35})
    id = plant.warning("north", state="open")
    adapted.run(2, **TWO_CHANGES)
    assert "bounded: Level 4" in owner.open("/warnings").locator(".warning").first.inner_text()
    owner.open(f"/warnings/{id}")
    assert "take them out of service" in owner.text("#advice")
    assert "Raises the flag isolate for site=north" in owner.choose("isolate")
    assert "Isolate authorized" in owner.send("#act", "Too hot.", "Authorize")
    assert "The flag isolate is up. Find the cause" in owner.text("#advice")
    assert owner.choose("isolate").startswith("Isolate. Nothing new")
    assert "Nothing new was recorded" in owner.send("#act", "Again.", "Authorize")
    assert len(plant.record(id)["actions"]) == 1

    plant.run(8, north={"x": X + 15})
    owner.open(f"/warnings/{id}")
    assert "Level 2" in owner.text("h1")
    assert "the boundary is no longer crossed" in owner.text("#present")
    assert "out of service" not in owner.text("main")
    assert "Level 4" not in owner.open("/warnings?model=bounded&state=open").locator("#open").inner_text()


def test_a_stale_or_repeated_review_is_said_and_changes_nothing(sidecar, adapted, reviewer):
    id = adapted.warning("south")
    page = reviewer.open(f"/warnings/{id}")
    seen = adapted.record(id)["version"]
    adapted.post("colleague", f"warnings/{id}/reviews", decision="confirm", reason="The lab agrees.")
    assert "confirmed the drift (colleague). Nothing was recorded" in reviewer.send(
        "#review", MARKUP, "Dismiss"
    )
    assert page.locator("#review").get_by_label("Reason").input_value() == MARKUP
    assert "colleague chose Confirm" in reviewer.text("#decide")
    stale = daews(
        sidecar, "on-call", "warning", "review", id, "dismiss", "--reason=r", "--seen-version", seen
    )
    assert stale.exit_code == 1 and "has changed since you saw it" in stale.output
    assert adapted.record(id)["standing"] == "confirm"

    # Now that the reviewer has seen it, the form is taken. A double tap sends it twice.
    seen = page.locator("#review [name=seen_version]").input_value()
    adapted.post("on-call", f"warnings/{id}/reviews", decision="dismiss", reason=MARKUP, seen_version=seen)
    assert "Nothing new was recorded" in reviewer.send("#review", MARKUP, "Dismiss")
    assert [each["decision"] for each in adapted.record(id)["reviews"]] == ["confirm", "dismiss"]
    replacing = daews(sidecar, "colleague", "warning", "review", id, "confirm", "--reason=r")
    assert "It replaces dismiss by on-call" in replacing.output


def test_a_rollback_names_its_own_retrain_and_undoes_that(sidecar, adapted, owner):
    north, south = adapted.warning("north"), adapted.warning("south")
    first = adapted.authorize_retrain(north, "v7")
    adapted.post("model-owner", f"actions/{first['id']}/deployment", version="v8")
    second = adapted.authorize_retrain(south, "v8")

    owner.open(f"/warnings/{north}")
    assert "The retrain is authorized, and is being followed up." in owner.text("#advice")

    adapted.run(4, **TWO_CHANGES, west={"x": X - 35})
    for action in (first, second):
        sidecar.wait_for("daews_rollback_due", 1, action_id=action["id"])
    assert "A rollback is due" in owner.open("/warnings").locator("main a.card").first.inner_text()
    owner.open(f"/warnings/{north}")
    assert "What to do: rollback." in owner.text("#advice")
    effect = owner.choose("rollback")
    assert f"(warning {north}, deployed as v8), and returns the model to v7." in effect
    assert f"(warning {south}), which came later and stays open" in effect
    assert effect.removeprefix("Rollback. ") in daews(sidecar, "guest", "warning", "show", north).output
    owner.send("#act", "It got worse.", "Authorize")
    undone, rollback = adapted.record(north)["actions"]
    assert (rollback["reverts"], rollback["cohorts"]) == (first["id"], ["site=north"])
    assert rollback["retained"]["previous_model_version"] == "v7" and undone["closed_at"]
    assert "rollback is due" not in owner.text("#advice") + owner.text(f"#{first['id']}")

    owner.choose("rollback")
    assert "Nothing new was recorded" in owner.send("#act", "Once more.", "Authorize")
    again = daews(sidecar, "model-owner", "action", "authorize", north, "rollback", "--reason=r")
    assert again.output.startswith(rollback["id"]) and "Nothing new" in again.output
    assert sidecar.get(f"/api/v1/actions/{second['id']}")["closed_at"] is None


def test_a_hand_off_without_an_answer_is_not_called_unsent(sidecar, target, owner):
    target.status = None
    plant = drifted(sidecar, "hooked", north={"x": X + 15})
    id = plant.warning("north")
    action = plant.authorize_retrain(id, "v7")["id"]
    eventually(lambda: sidecar.get(f"/api/v1/actions/{action}")["problem"], "an attempt without an answer")
    plant.run(5, north={"x": X + 15}, west={"y": pl.lit(None)})
    eventually(
        lambda: sidecar.get(f"/api/v1/actions/{action}")["state"] == "blocked", "the fault to block it"
    )

    owner.open(f"/warnings/{id}")
    said = "A gate blocked further attempts. The target, pipeline, may have it"
    assert (
        said in owner.text(f"#{action}") and said in daews(sidecar, "guest", "action", "show", action).output
    )
    assert sidecar.get(f"/api/v1/actions/{action}")["unconfirmed_attempts"] == len(target.requests)
    assert "Undoes the retrain" in owner.choose("rollback")
    assert said in owner.open("/warnings?model=hooked").locator("main a.card").first.inner_text()


def test_an_approval_lists_and_ends_only_what_it_explains(sidecar, reviewer, owner):
    plant = drifted(sidecar, "accepted", 20, **TWO_CHANGES)
    north, south = plant.warning("north"), plant.warning("south")
    plant.post("on-call", f"warnings/{south}/reviews", decision="confirm", reason="It is real.")
    reviewer.open(f"/warnings/{north}")
    reviewer.send("#review", MARKUP, "Accept")
    assert "It was accepted, and reference version 2 waits" in reviewer.text("#advice")
    eventually(lambda: plant.record(north)["proposal"]["is_ready"], "the proposal")

    page = owner.open("/warnings")
    page.get_by_role("link", name="version 2 awaits approval").click()
    expect(page.locator("#ends")).to_contain_text("x in site=north")
    assert "y in site=south" in owner.text("#keeps") and "south" not in owner.text("#ends")
    assert owner.text(".lead") == MARKUP
    assert re.search(
        f"end these warnings:\n  {north}", daews(sidecar, "guest", "reference", "show", "accepted", 2).output
    )
    owner.send("#approve", "It is here to stay.", "Approve")
    sidecar.wait_for("daews_reference_version", 2, model="accepted")
    plant.run(12, **TWO_CHANGES)
    assert (plant.warning("south"), plant.record(south)["level"]) == (south, 3)
    assert plant.record(plant.warning("north"))["warning"]["resolution"] == "reset"

    # The trail leads from the reset to its approval, and back.
    owner.open(f"/warnings/{north}").locator(".history").get_by_role(
        "link", name="reference version 2"
    ).click()
    expect(page.get_by_role("link", name=f"warning {north}")).to_be_visible()

    # A second tap on a rollback makes no second version.
    page.get_by_role("link", name="roll back to version 1").click()
    plant.post("model-owner", "models/accepted/references/1/rollback", reason="It was not.", seen_version=2)
    assert "Nothing new was recorded" in owner.send("#rollback", "It was not.", "Roll back")
    assert "Version 3 in force" in owner.text("h1")
    stale = daews(
        sidecar, "model-owner", "reference", "rollback", "accepted", 2, "--reason=r", "--seen-version=2"
    )
    assert "has put version 3 in force since you looked" in stale.output


def test_two_references_are_drawn_and_one_person_cannot_do_both_parts(browser, sidecar, config):
    tokens = {}
    for role in ("reviewer", "approver"):
        created = daews(sidecar, "guest", "token", "create", "rita", "--role", role, "--config", config)
        assert created.exit_code == 0, created.output
        tokens[role] = created.stdout.strip()
    changes = {"east": {"y": 5 + 3 * (Y - 5)}, "west": {"mode": pl.lit("auto")}}
    proposed = sidecar.http.put(
        "/api/v1/models/adapted/references/file?reason=wider",
        content=plant_rows(-168, 0, **changes).write_csv(),
        headers={"Authorization": f"Bearer {tokens['reviewer']}", "Content-Type": "text/csv"},
    )
    assert proposed.json()["proposed_by"] == "rita"

    rita = Person(browser, sidecar, tokens["approver"])
    page = rita.open("/references/adapted/2")
    for title in ("y in site=east", "mode in site=west"):
        assert list(lines_of(plots_in(page.content())[title])) == ["version 1", "version 2"]
        assert painted(plot_titled(page, title), "live")
    assert re.search(r"standard deviation from (0\.9\d+|1(\.0\d)?) to (2\.9|3)", rita.text(".comparisons"))
    assert re.search(r"auto goes from \d\d% to 100% of rows", rita.text(".comparisons"))

    assert "rita proposed it, so another person must approve" in rita.send(
        "#approve", "By myself.", "Approve"
    )
    rita.open("/audit?person=rita&model=adapted")
    assert page.locator(".history > li > b").all_inner_texts() == [
        "An approval of reference version 2 was blocked",
        "Proposed reference version 2",
    ]
    rita.open("/references/adapted/2").get_by_text("Withdraw the proposal").click()
    rita.send("#withdraw", "Not yet.", "Withdraw")
    assert "Version 2 withdrawn" in rita.text("h1")


def test_a_pause_is_for_listed_cohorts_in_the_models_zone_and_covers_an_ended_warning(sidecar, reviewer):
    plant = drifted(sidecar, "berlin", north={"x": X + 15})
    plant.run(30)
    id = plant.warning("north", resolution="recovered")
    page = reviewer.open(f"/warnings/{id}")
    page.get_by_role("link", name="pause those windows").click()
    form = page.locator("#add")
    expect(form.get_by_role("checkbox", name="site=north")).to_be_checked()
    assert form.get_by_role("checkbox").count() == 4
    form.get_by_label("From").fill("2020-01-01T05:00")
    form.get_by_label("Until").fill("2020-01-01T04:00")
    assert "It would end at 2020-01-01 04:00 CET" in reviewer.send("#add", MARKUP, "Pause")
    form.get_by_label("Until").fill("2020-01-01T15:00")
    assert form.get_by_label("Reason").input_value() == MARKUP
    assert f"Warning {id} had ended as recovered" in reviewer.send("#add", MARKUP, "Pause")
    card = reviewer.text(".card:has-text('berlin: site=north')")
    assert "2020-01-01 05:00 CET to 2020-01-01 15:00 CET" in card and MARKUP in card
    assert "Ended as paused" in reviewer.open(f"/warnings/{id}").locator("#present").inner_text()

    words = "pause", "berlin", "--from=2100-07-01", "--until=2100-07-01", "--reason=r"
    assert "did you mean 'site=north'?" in daews(sidecar, "on-call", *words, "--cohort=site=nroth").output
    assert "2100-07-01 00:00:00 CEST to 2100-07-02 00:00:00 CEST" in daews(sidecar, "on-call", *words).output
    reviewer.open("/pauses").locator(".card summary").click()
    reviewer.send(".card form", "Put off.", "Cancel")
    assert "cancelled by on-call" in reviewer.text("main")


def test_the_list_of_warnings_has_filters_that_are_part_of_its_address(sidecar, adapted, reviewer):
    south = adapted.warning("south")
    adapted.post("colleague", f"warnings/{south}/validations", passed=True, summary="Fine.")

    def listed(query):
        links = reviewer.open(f"/warnings?{query}").locator("a.warning").all()
        return {each.get_attribute("href").rpartition("/")[2] for each in links}

    page = reviewer.open("/warnings")
    page.get_by_text("Filter").click()
    page.locator("[name=model]").select_option("adapted")
    page.locator("[name=person]").select_option("colleague")
    with page.expect_navigation():
        page.get_by_role("button", name="Apply").click()
    assert listed(page.url.partition("?")[2]) == {south}
    assert listed("model=adapted&state=open&since=2020-01-01&until=2020-01-01") >= {
        south,
        adapted.warning("north"),
    }
    assert not listed("model=adapted&since=2020-01-02") and south not in listed("state=ended")
    by_colleague = daews(sidecar, "guest", "warning", "list", "--model=adapted", "--person=colleague")
    assert [line.split()[0] for line in by_colleague.output.splitlines()] == [south]


def test_the_navigation_fits_a_phone_and_errors_are_in_plain_words(sidecar, adapted, reviewer):
    id = adapted.warning("north")
    page = reviewer.open(f"/warnings/{id}/reviews")  # where a refused form leaves the browser
    assert page.url.endswith(f"/warnings/{id}")
    boxes = [link.bounding_box() for link in page.locator(".site nav a").all()]
    assert len({(box["y"], box["height"]) for box in boxes}) == 1 and boxes[0]["height"] < 50
    assert "Reason: must not be empty." in reviewer.send("#review", " ", "Dismiss")
    assert "No page has this address." in reviewer.open("/no/such/page").locator("main").inner_text()
    assert "Since: must be a date" in reviewer.open("/audit?since=May").locator("main").inner_text()

    box = reviewer.open("/pauses?model=adapted").locator("#add").get_by_label("Reason")
    limit = int(box.get_attribute("maxlength"))
    pause = {"reason": "r" * (limit + 1), "for": "1h"}
    refused = sidecar.http.post("/api/v1/models/adapted/pauses", json=pause, headers=bearer("on-call"))
    assert refused.json() == {"detail": f"reason: is too long; the limit is {limit} characters"}
