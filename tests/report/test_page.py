import json
from dataclasses import replace

import numpy as np
import pytest

from daews.config.durations import HOUR, SECOND
from daews.episodes.episode import Finding, Histogram, Impact, instant
from daews.plots.distributions import distribution_plot
from daews.report.levels import levels_plot
from daews.report.page import render_report
from daews.report.ranking import ranked
from daews.report.terminal import terminal_lines
from daews.report.write import write_outputs
from support.browser import open_browser
from support.plots import complaints_of, painted, plot_titled, tooltip_at
from support.replayed import START, crowded_outcome, episode, outcome, shifted_histogram

HOSTILE = '"><script>alert(1)</script><img src=x onerror=alert(1)>{{7*7}}' + "W" * 60


def levels(result):
    """By cohort and style, the cells that are painted."""
    return {
        row.label: {layer.style: set(np.flatnonzero([bool(v) for v in layer.values])) for layer in row.layers}
        for row in levels_plot(result.history.timeline, "", "UTC").rows
    }


@pytest.fixture(scope="module")
def browser():
    with open_browser() as opened:
        yield opened


def test_levels_incidents_and_pauses_are_painted_where_they_happened():
    result = outcome(100, ["a", "b", "c"], [episode(20, "c"), episode(50, "b", "quality")])
    result.history.timeline.paused[40:45] = True
    rows = levels(result)
    assert list(rows) == ["all", "c", "b", "a"]
    assert rows["c"]["l2"] == set(range(20, 30))
    assert rows["b"]["quality"] == set(range(50, 60))
    assert rows["all"]["paused"] == set(range(40, 45))


def test_an_unscored_window_is_not_green():
    result = outcome(100, [], [])
    result.history.timeline.scored[40:45] = False
    assert levels(result)["all"]["l0"] == set(range(100)) - set(range(40, 45))


def test_single_windows_stay_visible_in_a_long_history():
    result = outcome(9000, [], [])
    result.history.timeline.scored[100] = False
    result.history.timeline.levels[4500] = 4
    row = levels(result)["all"]
    assert (row["unknown"], row["l4"]) == ({2}, {120})


def test_equal_share_bins_are_drawn_as_the_distribution_that_they_came_from():
    reference, live = (np.array(each.values) for each in distribution_plot(shifted_histogram(shift=1)).series)
    assert (reference.sum(), live.sum()) == pytest.approx((1, 1), abs=0.002)
    reference, live = reference[1:-1], live[1:-1]
    assert 8 <= reference.argmax() <= 15
    assert reference.max() > 3 * reference[0]
    assert live.argmax() > reference.argmax()


def test_bars_lead_with_the_largest_change_and_account_for_the_rest():
    histogram = Histogram(
        kind="categorical", labels=list("abcdefghij"), reference=[0.1] * 10, live=[0.05] * 9 + [0.55]
    )
    plot = distribution_plot(histogram)
    bars = list(zip(plot.x_labels, plot.series[1].values, strict=True))
    assert (bars[0], bars[-1]) == (("j", 0.55), ("2 more", 0.1))


def test_a_long_outage_leads_trivial_incidents_and_a_large_change_that_settled():
    trivial = [episode(10 + 20 * number, "all", "quality") for number in range(48)]
    silence = Finding(cohort="all", feature=None, signal="freshness", text="no rows arrive", score=1)
    start, end = (instant(START + hours * HOUR) for hours in (1000, 1000 + 307 * 24))
    changes = {
        "id": "outage",
        "since": start,
        "raised_at": start,
        "resolved_at": end,
        "firing": [(start, end)],
    }
    outage = trivial[0].model_copy(update=changes | {"evidence": [silence]})
    settled = episode(5, "all").model_copy(update={"resolved_at": None})
    result = outcome(9000, [], [*trivial, settled, outage])
    result.history.timeline.rows[1000 : 1000 + 307 * 24] = 0
    first, *others = ranked(result.alerts, result.history.timeline)
    assert first.episode is outage
    assert (first.duration_text, first.rows_text) == ("307 days", "about 368,400 rows missing")
    assert {(each.duration_text, each.rows_text) for each in others} == {
        ("14 hours", "up to 700 rows affected")
    }
    page = render_report([result], "x.csv")
    assert page.index("307 days") < page.index("14 hours")


def test_measured_harm_and_boundaries_outrank_changes_of_the_same_size():
    verdicts = ("harmless", "unknown", "harmful")
    same_size = [
        episode(20 * number, "all").model_copy(update={"id": verdict, "impact": Impact(verdict=verdict)})
        for number, verdict in enumerate(verdicts, 1)
    ]
    bystander = {"id": "bystander", "impact": Impact(verdict="harmful", importance={"temp": 0.2})}
    same_size.insert(0, episode(5, "all").model_copy(update=bystander))
    result = outcome(100, [], [*same_size, episode(80, "all", level=4)])
    order = [each.episode.id for each in ranked(result.alerts, result.history.timeline)]
    assert order == ["drift-80", "harmful", "bystander", "unknown", "harmless"]


def test_a_history_without_windows_has_a_page():
    assert "fills no window" in render_report([outcome(0, [], [])], "x.csv")


def test_the_terminal_counts_weak_signals_and_alerts_json_lists_them(tmp_path):
    episodes = [
        episode(60, "all", level=1, feature="faint"),
        episode(20, "all"),
        episode(40, "all", "quality", 0),
    ]
    result = outcome(100, [], episodes)
    text = "\n".join(line for line, _ in terminal_lines(result))
    assert "1 drift alert, 1 data-quality incident, 1 weak signal" in text
    assert "Level 2, emerging drift (covariate): 2026-01-01 21:00 to 2026-01-02 07:00" in text
    assert "faint" not in text
    alerts = json.loads(write_outputs([result], "x.csv", [], tmp_path)[0].read_text())
    assert [alert["id"] for alert in alerts] == ["drift-20", "quality-40", "drift-60"]
    assert alerts[0]["raised_at"] == "2026-01-01T21:00:00+00:00"


def test_hostile_names_stay_text_and_fit_a_phone(browser):
    episodes = [episode(9, HOSTILE, feature=HOSTILE), episode(30, HOSTILE, "quality", feature=HOSTILE)]
    page = browser.new_page(viewport={"width": 360, "height": 740})
    complaints = complaints_of(page)
    page.set_content(render_report([outcome(50, [HOSTILE], episodes)], HOSTILE, [HOSTILE]))
    assert HOSTILE in tooltip_at(page, plot_titled(page, "Levels by cohort"), 0.25, 0.8)
    assert page.locator(".heat_map .plot-rows li").last.inner_text() == HOSTILE
    assert (page.locator("script").count(), page.locator("img").count(), complaints) == (1, 0, [])
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_crowded_report_is_small_needs_nothing_and_unfolds_what_a_link_names(browser, tmp_path):
    report = write_outputs([crowded_outcome()], "x.csv", [], tmp_path)[1]
    assert report.stat().st_size < 1_500_000
    page = browser.new_page(viewport={"width": 360, "height": 740})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(f"{report.as_uri()}#m1-20")
    assert requests == [report.as_uri()]
    assert page.locator(".episode").count() == 500
    assert painted(page.locator("#m1-20 .plot-canvas").last, "live")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_alerts_of_a_model_without_a_clock_give_their_rows(tmp_path):
    raised = episode(20, "all").model_copy(update={"raised_at": instant(4000 * SECOND), "resolved_at": None})
    result = outcome(100, [], [raised])
    model = result.history.model.model_copy(update={"timestamp": None})
    alerts, _ = write_outputs(
        [replace(result, history=replace(result.history, model=model))], "", [], tmp_path
    )
    (entry,) = json.loads(alerts.read_text())
    assert (entry["raised_at_row"], entry["resolved_at_row"]) == (4000, None)
