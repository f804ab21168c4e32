"""The front page and a model's page, in a browser, on a sidecar with an incident."""

import time
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

import numpy as np
import polars as pl
import pytest

from support.on_call import PHONE, TOKENS_ENV, bearer
from support.plots import complaints_of, drag, lines_of, painted, plot_titled, plots_in, point, tooltip_at
from support.sidecar import run_sidecar, write_config
from support.stack import eventually
from support.traffic import HOUR_ZERO

HOSTILE = "<img src=x onerror=alert(1)>'\"{{7*7}}"
HOURS, ONSET, EACH = 60, 40, 120
HEAT_MAP = "Columns, by importance and change"


def at(hour):
    return datetime.fromtimestamp(HOUR_ZERO + 3600 * hour, UTC).isoformat()


def traffic(hours, broken=False):
    """From the onset, `x` reads too high in the north. The prediction follows it, and the label does not."""
    numbers = np.arange(hours.start * EACH, hours.stop * EACH)
    rng, hour = np.random.default_rng(abs(hours.start)), numbers // EACH
    site, true_x = np.array(["north", "south", HOSTILE])[numbers % 3], rng.normal(50, 10, len(numbers))
    x = true_x + 25 * broken * (hour >= ONSET) * (site == "north")
    return pl.DataFrame(
        {
            "id": numbers,
            "time": HOUR_ZERO + numbers * 3600 // EACH,
            "site": site,
            "release": np.where(hour >= 20, "v2", "v1"),
            "noise": rng.normal(size=len(numbers)),
            "salary": rng.normal(987_000, 100, len(numbers)),
            "mode": rng.choice(["auto", HOSTILE], len(numbers)),
            "x": x,
            "p": x,
            "y": true_x + rng.normal(0, 2, len(numbers)),
        }
    )


@pytest.fixture(scope="module")
def sidecar(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    traffic(range(-100, 0)).write_parquet(folder / "reference.parquet")
    traffic(range(-10, 0)).select("x").write_parquet(folder / "untimed.parquet")
    plain = {"reference": "reference.parquet", "timestamp": "time", "features": {"x": "numeric"}}
    shop = plain | {
        "name": "shop",
        "id": "id",
        "timezone": "Asia/Tokyo",
        "cohorts": ["site"],
        "version": "release",
        "features": {"noise": "numeric", "salary": "numeric", "mode": "categorical", "x": "numeric"},
        "sensitive": ["salary"],
        "prediction": {"column": "p", "task": "regression"},
        "label": "y",
        "pauses": [{"from": at(5), "until": at(9), "reason": "stock-taking"}],
    }
    models = (
        plain | {"name": "calm"},
        {"name": "idle", "features": {"x": "numeric"}},
        {"name": "job", "window": "batch", "features": {"x": "numeric"}},
        plain | {"name": "ticker", "window": "1s", "reference": "untimed.parquet"},
        shop,
    )
    environment = TOKENS_ENV | {"DAEWS_SENSITIVE_KEY": "a key that only this test knows, of some length"}
    with run_sidecar(write_config(folder, *models), "--require-token", env=environment) as running:
        running.http.headers.update(bearer("sender"))
        running.post("ticker", [{"x": 1, "time": time.time()}])
        for name in ("calm", "shop"):
            running.post(name, traffic(range(HOURS + 1), broken=name == "shop").to_dicts())
        running.post("job", [{"x": 1}, {"x": 2}])
        running.http.post("/api/v1/models/job/flush").raise_for_status()
        running.http.headers.update(bearer("guest"))
        for name in ("calm", "shop"):
            running.wait_for("daews_windows_closed_total", HOURS, model=name)
        eventually(lambda: running.get("/api/v1/models/shop/history")["windows"][-1]["loss"], "the labels")
        yield running


@pytest.fixture
def page(browser, sidecar):
    """Whatever a test does, nothing may fail, be blocked by the policy, or be fetched from elsewhere."""
    address = f"http://{sidecar.address}"
    context = browser.new_context(base_url=address, extra_http_headers=bearer("guest"))
    opened, requests = context.new_page(), []
    opened.on("request", lambda request: requests.append(request.url))
    complaints = complaints_of(opened)
    yield opened
    assert (complaints, [url for url in requests if not url.startswith(address)]) == ([], [])
    context.close()


def query_of(page):
    return {name: value for name, (value,) in parse_qs(urlsplit(page.url).query).items()}


def test_the_front_page_leads_to_why_the_most_urgent_model_is_unwell(page):
    policy = page.goto("/").headers["content-security-policy"]
    assert "unsafe" not in policy
    headings = [text.split(maxsplit=1) for text in page.locator(".model-card h2").all_inner_texts()]
    assert (headings[0], headings[-1]) == (["shop", "Needs attention"], ["calm", "Healthy"])
    assert {verdict for _, verdict in headings[1:-1]} == {"Unknown"}

    page.get_by_role("link", name="shop", exact=True).click()
    assert page.locator(".model-reason").inner_text() == page.locator(".clamped").first.inner_text()
    assert "site=north" in page.get_by_label("Warnings").inner_text()
    assert page.locator(".heat_map .plot-rows a").all_inner_texts()[0] == "x"
    assert "Paused: stock-taking" in tooltip_at(page, plot_titled(page, "Loss (MAE)"), 7 / HOURS)
    assert "release=v2" in tooltip_at(page, plot_titled(page, "Loss (MAE)"), 20 / HOURS)
    assert "arrived: 120" in tooltip_at(page, plot_titled(page, "Rows in a window"), 0.5)
    assert "1 Jan 2020, 09:00" in tooltip_at(page, plot_titled(page, "Data quality"), 0.005)
    assert painted(plot_titled(page, "x"), "live")

    point(page, plot_titled(page, HEAT_MAP), 0.95, 0.17)
    page.mouse.down()
    page.mouse.up()
    page.wait_for_url("**/warnings/*")


def test_each_choice_of_column_cohort_and_period_has_its_url(page):
    page.goto("/models/shop")
    page.locator(".heat_map").get_by_role("link", name="noise").click()
    page.get_by_label("Cohort").select_option("site=north")
    plot_titled(page, "noise in site=north").wait_for()
    page.get_by_label("Column", exact=True).select_option("x")
    assert "its peers' median" in tooltip_at(page, plot_titled(page, "x in site=north"), 0.9)

    drag(page, plot_titled(page, "x in site=north"), 0.75, 0.9)
    page.wait_for_url("**until=*")
    zoomed = query_of(page)
    assert (zoomed["feature"], zoomed["cohort"]) == ("x", "site=north")
    assert at(44) < zoomed["from"] < at(46) < at(53) < zoomed["until"] < at(55)
    plots = plots_in(page.content())
    lines = lines_of(plots["x in site=north"])
    medians = [np.mean(lines[name]) for name in ("median", "expected median", "its peers' median")]
    assert medians == pytest.approx([75, 50, 50], abs=3)
    assert lines_of(plots["Distribution of x in site=north"])["this period"][-1] > 0.5
    loss = lines_of(plots["Loss (MAE)"])
    assert (np.mean(loss["measured"]), loss["reference"][0]) == pytest.approx((25, 1.6), abs=0.5)

    page.get_by_label("From").fill("2020-01-01T09:00")
    page.get_by_label("Until").fill("2020-01-02T09:00")
    page.get_by_role("button", name="Show period").click()
    page.wait_for_url("**from=2020-01-01T09*")
    plots = plots_in(page.content())
    assert plots["x in site=north"]["edges"][::24] == [HOUR_ZERO, HOUR_ZERO + 24 * 3600]
    assert lines_of(plots["Distribution of x in site=north"])["this period"][-1] < 0.1
    page.get_by_role("link", name="24h").click()
    page.wait_for_url("**last=24h*")
    assert plots_in(page.content())["x in site=north"]["edges"][0] == HOUR_ZERO + (HOURS - 24) * 3600


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_hostile_names_stay_text_and_the_pages_fit_a_phone(page, scheme):
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme=scheme)
    page.goto("/")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.goto("/models/shop?feature=mode")
    page.get_by_label("Cohort").select_option(f"site={HOSTILE}")
    plot = plot_titled(page, f"mode in site={HOSTILE}")
    assert f"{HOSTILE}: " in tooltip_at(page, plot, 0.5)
    assert painted(plot, "category-0")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_a_history_needs_a_token_and_even_then_tells_no_sensitive_value(sidecar):
    for path in ("/models/shop", "/api/v1/models/shop/history"):
        assert sidecar.http.get(path, headers={"Authorization": ""}).status_code == 401
        assert sidecar.http.get(path, headers=bearer("sender")).status_code == 403
    window = sidecar.get("/api/v1/models/shop/history", feature="salary")["windows"][0]
    assert (window["missing"], window["mean"], window["p50"], window["expected_mean"]) == (
        0,
        None,
        None,
        None,
    )
    plots = plots_in(sidecar.http.get("/models/shop?feature=salary").text)
    assert list(lines_of(plots["salary"])) == ["distance from the reference"]
    assert "Distribution of salary" not in plots


def test_a_new_reference_is_marked_when_it_came_into_force(sidecar):
    """The history must begin before then, so it gets a backfill."""
    sidecar.wait_for("daews_windows_closed_total", 1, model="ticker")
    old_row = {"x": 1, "time": time.time() - 7 * 86_400}
    sidecar.http.post("/api/v1/models/ticker/rows", json=[old_row], headers=bearer("sender"))
    page = "/models/ticker?last=all"
    (mark,) = eventually(lambda: plots_in(sidecar.http.get(page).text)["x"]["marks"], "the backfill")
    assert (mark["tag"], mark["link"]) == ("reference 1", "../references/ticker/1")


def test_models_without_rows_a_reference_or_a_clock_have_pages(sidecar):
    assert "No rows have come yet" in sidecar.http.get("/models/idle").text
    job = sidecar.http.get("/models/job").text
    assert "no reference yet" in job
    assert lines_of(plots_in(job)["x"]) == {"mean": [1.5]}
    assert "This period has no history" in sidecar.http.get("/models/shop?until=1999-01-01").text


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("shpo", 404, "shop"),
        ("shop?feature=nosie", 404, "noise"),
        ("shop?from=yesterday", 400, "must be a time"),
        ("shop?from=2020-01-02&until=2020-01-01", 400, "before its end"),
        ("shop?last=ages", 400, "one of"),
    ],
)
def test_a_bad_url_gets_a_page_that_names_the_cause(sidecar, path, status, cause):
    answer = sidecar.http.get(f"/models/{path}")
    assert (answer.status_code, "text/html" in answer.headers["content-type"]) == (status, True)
    assert cause in answer.text
