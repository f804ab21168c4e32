import json
import re
from dataclasses import replace

import numpy as np
import pytest

from daews.config.durations import SECOND
from daews.episodes.episode import Finding, Histogram, instant
from daews.report.distributions import outline, pairs
from daews.report.page import render_report
from daews.report.terminal import terminal_lines
from daews.report.timeline import timeline_chart
from daews.report.write import write_outputs
from support.browser import open_browser
from support.replayed import crowded_outcome, episode, outcome, shifted_histogram

HOSTILE = '"><script>alert(1)</script><img src=x onerror=alert(1)>{{7*7}}' + "W" * 60


def painted(strip, style):
    """The columns that a style covers."""
    columns = set()
    for stroke in strip.strokes:
        at = 0
        for gap, length in re.findall(r"m(\d+) 0h(\d+)", stroke.path) if stroke.style == style else ():
            at += int(gap) + int(length)
            columns |= set(range(at - int(length), at))
    return columns


@pytest.fixture(scope="module")
def browser():
    with open_browser() as opened:
        yield opened


def test_levels_and_incidents_are_painted_where_they_happened():
    result = outcome(100, ["a", "b", "c"], [episode(20, "c"), episode(50, "b", "quality")])
    chart = timeline_chart(result)
    assert [strip.cohort for strip in chart.strips] == ["all", "c", "b", "a"]
    assert painted(chart.strips[1], "l2") == set(range(20, 30))
    assert painted(chart.strips[2], "quality") == set(range(50, 60))
    assert [(mark.left, mark.width) for mark in chart.marks] == [(20, 10), (50, 10)]


def test_an_unscored_window_is_not_green():
    result = outcome(100, [], [])
    result.history.timeline.scored[40:45] = False
    strip = timeline_chart(result).strips[0]
    assert painted(strip, "unknown") == set(range(40, 45))
    assert painted(strip, "l0") == set(range(100)) - set(range(40, 45))


def test_single_windows_stay_visible_in_a_long_history():
    result = outcome(9000, [], [])
    result.history.timeline.scored[100] = False
    result.history.timeline.levels[4500] = 4
    strip = timeline_chart(result).strips[0]
    assert (painted(strip, "unknown"), painted(strip, "l4")) == ({4}, {180})


def test_a_level_held_through_unscored_windows_shows_both():
    result = outcome(100, [], [episode(20, "all")])
    result.history.timeline.scored[25:30] = False
    strip = timeline_chart(result).strips[0]
    assert set(range(25, 30)) == painted(strip, "unknown") < painted(strip, "l2")


def test_equal_share_bins_are_drawn_as_the_distribution_that_they_came_from():
    shape = outline(shifted_histogram(shift=1))
    reference, live = (
        100 - np.array(re.findall(r"V(\d+)H", path), int) for path in (shape.reference, shape.live)
    )
    assert 8 <= reference.argmax() <= 15
    assert reference.max() > 3 * reference[0]
    assert live.argmax() > reference.argmax()


def test_bars_lead_with_the_largest_change_and_account_for_the_rest():
    histogram = Histogram(
        kind="categorical", labels=list("abcdefghij"), reference=[0.1] * 10, live=[0.05] * 9 + [0.55]
    )
    bars = pairs(Finding(cohort="all", feature="x", signal="psi", text="", score=1, histogram=histogram))
    assert (bars[0].label, bars[0].live, bars[-1].label, bars[-1].live) == ("j", "55.0%", "2 more", "10.0%")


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
    page.set_content(render_report([outcome(50, [HOSTILE], episodes)], HOSTILE, [HOSTILE]))
    assert page.locator("script, img").count() == 0
    assert page.locator(".strip > span").last.inner_text() == HOSTILE
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_crowded_report_is_small_needs_nothing_and_can_be_navigated(browser, tmp_path):
    report = write_outputs([crowded_outcome()], "x.csv", [], tmp_path)[1]
    assert report.stat().st_size < 1_500_000
    page = browser.new_page(viewport={"width": 360, "height": 740})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    assert requests == [report.as_uri()]
    assert page.locator(".episode figure").count() == 500
    page.locator(".marks a").last.click()
    page.locator(".episode figure").last.wait_for(state="visible")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_pause_is_painted():
    result = outcome(100, [], [])
    result.history.timeline.paused[40:45] = True
    assert painted(timeline_chart(result).strips[0], "paused") == set(range(40, 45))


def test_alerts_of_a_model_without_a_clock_give_their_rows(tmp_path):
    raised = episode(20, "all").model_copy(update={"raised_at": instant(4000 * SECOND), "resolved_at": None})
    result = outcome(100, [], [raised])
    model = result.history.model.model_copy(update={"timestamp": None})
    alerts, _ = write_outputs(
        [replace(result, history=replace(result.history, model=model))], "", [], tmp_path
    )
    (entry,) = json.loads(alerts.read_text())
    assert (entry["raised_at_row"], entry["resolved_at_row"]) == (4000, None)
