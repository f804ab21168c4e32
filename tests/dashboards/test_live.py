"""Every query of every dashboard, on real Prometheus, while the real sidecar has incidents open."""

import math
import re
import time

import pytest

from support.grafana import DASHBOARDS, View, mapped, panels, variables
from support.incidents import END, HOSTILE, ONSET, run_incidents
from support.stack import eventually

DRIFTING = f"site={HOSTILE}"
STATES = {
    DRIFTING: "2 emerging",
    "site=hot": "4 critical",
    "site=broken": "pipeline fault",
    "site=a.b": "stable",
    "site=a-b": "stable",
    "site=tiny": "unknown",
}
# Panels of what this model lacks.
TESTED_APART = (
    "Kafka",
    "Grounding",
    "Outcomes",
    "Label",
    "Releases",
    "Loss",
    "Harm",
    "Probability of harm",
    "Importance",
    "Models harmed",
)
# Labels that a legend may name although some series lack them.
OPTIONAL = {"cluster", "namespace"}


def view(stack, name, **chosen):
    return View(stack.prometheus_url, f"daews-{name}", chosen, seconds=60)


def cohort_view(stack, cohort, **chosen):
    return view(stack, "cohort", model=["plant"], cohort=[cohort], **chosen)


def answers(shown):
    """The queries that gave data. Checks that each panel could draw it."""
    answered, now = set(), time.time()
    for panel in panels(shown.dashboard):
        results = [shown.run(target, now) for target in panel["targets"]]
        where = shown.uid, shown.chosen, panel["title"]
        legends = []
        for target, result in zip(panel["targets"], results, strict=True):
            answered |= {(panel["title"], target["refId"])} if result else set()
            named = re.findall(r"\{\{(\w+)\}\}", target["legendFormat"])
            for series in result:
                assert "__name__" not in series.labels or "instance" in named, where
                assert all(math.isfinite(value) for _, value in series.points), where
                of_rows = {"feature"} if "check" in series.labels else set()
                assert set(named) - OPTIONAL - of_rows <= series.labels.keys(), where
                legends.append((target["legendFormat"], *map(series.labels.get, named)))
        if panel["type"] == "table":  # its columns are joined by their labels
            assert len({frozenset(str(series.labels) for series in result) for result in results}) == 1, where
        else:  # so replicas are not repeated, and a stat has one value
            assert len(legends) == len(set(legends)), where
        if names := mapped(panel):
            assert {value for series in results[0] for _, value in series.points} <= names.keys(), where
    return answered


def every_query_gives_data_for_one_value_several_and_all(stack):
    one, several = {"model": ["plant"], "job": ["daews"]}, {"model": ["plant", "bare"], "job": ["daews", "x"]}
    replicas = view(stack, "health").options("instance")
    views = [
        *(view(stack, name) for name in ("overview", "quality", "health")),
        view(stack, "overview", **one),
        view(stack, "overview", **several),
        view(stack, "quality", **one, cohort=["site=broken"]),
        view(stack, "quality", **several, cohort=["site=broken", DRIFTING]),
        view(stack, "health", **one, instance=replicas[:1]),
        view(stack, "health", **several, instance=replicas[:2]),
        cohort_view(stack, DRIFTING),
        cohort_view(stack, DRIFTING, feature=["x"], job=["daews"]),
        cohort_view(stack, DRIFTING, feature=["x", "(dependence)"], job=["daews", "x"]),
    ]
    for shown in views:
        every = {
            (panel["title"], each["refId"]) for panel in panels(shown.dashboard) for each in panel["targets"]
        }
        silent = {title for title, _ in every - answers(shown)}
        # The drifting cohort has every score, and only the model without a reference has an alert pending.
        healthy = {"Not scored"} | (
            {"Alerts on daews itself"} if shown.chosen.get("model") == ["plant"] else set()
        )
        healthy |= {title for title in silent if title.startswith(TESTED_APART)}
        assert silent <= healthy, (shown.uid, shown.chosen)
    assert ("Not scored", "A") in answers(cohort_view(stack, "site=tiny"))
    answers(view(stack, "cohort", model=["bare"]))


def variables_offer_what_exists(stack):
    offered = {
        "cluster": [],
        "namespace": [],
        "job": ["daews"],
        "model": ["bare", "plant"],
        "cohort": sorted(["all", *STATES]),
    }
    for uid, dashboard in DASHBOARDS.items():
        shown = View(stack.prometheus_url, uid, {"model": ["plant"], "cohort": [DRIFTING]})
        for name in variables(dashboard).keys() & offered.keys():
            assert shown.options(name) == offered[name], (uid, name)
    assert {"x", "mode"} <= set(cohort_view(stack, DRIFTING).options("feature"))
    assert len(view(stack, "health").options("instance")) == 3


def the_incidents_show(stack):
    overview = view(stack, "overview", model=["plant"])
    assert overview.shows("Level of each cohort", "cohort").items() >= STATES.items()
    assert (
        overview.shows("Open incidents", "cohort").items()
        >= {cohort: STATES[cohort] for cohort in (DRIFTING, "site=hot", "site=broken")}.items()
    )
    for title in ("Critical", "Pipeline faults", "Cohorts unknown"):
        assert overview.shows(title) == {"": 1}, title
    assert overview.shows("Drifting")[""] >= 1
    worst = overview.run(overview.panel("Worst cohorts")["targets"][0])
    leading = {each.labels["cohort"]: each.labels["feature"] for each in worst if each.last > 0.9}
    assert leading.items() >= {DRIFTING: "x", "site=hot": "heat"}.items()

    drifting = cohort_view(stack, DRIFTING)
    assert drifting.shows("Level in each layer", "layer") == {
        "observable": "2 emerging",
        "quality": "stable",
        "boundary": "stable",
    }
    assert [drifting.shows("2. q of the last k must breach", query=query) for query in (1, 2)] == [
        {"": 5},
        {"": 3},
    ]
    distances = drifting.shows("Distance from peers", "feature")
    assert distances["x"] > 2 * distances["heat"]

    quality = view(stack, "quality", model=["plant"])
    shown = quality.shows("Data quality of each cohort", "cohort")
    assert [shown[f"site={name}"] for name in ("broken", "tiny", "a.b")] == [
        "pipeline fault",
        "check failed",
        "sound",
    ]
    assert (
        view(stack, "quality", cohort=["site=broken"]).shows("Checks over their limit", "check")["missing"]
        == 1
    )


def names_are_matched_exactly(stack):
    for cohort, state in STATES.items():
        assert cohort_view(stack, cohort).shows("State", "cohort") == {cohort: state}
    both = view(stack, "quality", cohort=["site=a.b", DRIFTING]).shows(
        "Data quality of each cohort", "cohort"
    )
    assert set(both) == {"site=a.b", DRIFTING}


def replicas_count_once_and_a_frozen_one_not_at_all(stack):
    assert sorted(view(stack, "health", model=["plant"]).shows("Replicas", "instance").values()) == [
        0,
        0,
        END - ONSET + 1,
    ]
    assert cohort_view(stack, "site=tiny").shows("Rows in the last window") == {
        "": 1
    }  # the frozen one says 96
    assert view(stack, "overview").shows("Cohorts stable") == {"": 2}
    shown, now = view(stack, "overview", model=["plant"]), time.time()
    (drawn,) = shown.run(shown.panel("Rows accepted")["targets"][0], now)
    each = shown.run({"expr": 'rate(daews_rows_accepted_total{model="plant"}[4s])', "instant": False}, now)
    assert (
        0 < max(value for _, value in drawn.points) == max(value for one in each for _, value in one.points)
    )


def alerts_link_to_their_own_view(stack):
    def link(name):
        sent = eventually(
            lambda: [each for each in stack.notifications if each.labels["alertname"] == name], name
        )
        return [View.of_link(stack.prometheus_url, each.annotations["dashboard_url"]) for each in sent]

    assert {DRIFTING: "2 emerging"} in [
        shown.shows("State", "cohort") for shown in link("DaewsEmergingDrift")
    ]
    assert link("DaewsCriticalDrift")[0].shows("Incidents that include this cohort", "diagnosis") == {
        "boundary": "4 critical"
    }
    assert "site=broken" in link("DaewsDataQualityIncident")[0].shows(
        "Open pipeline faults, in any cohort", "cohort"
    )


def nothing_is_green_once_the_sidecar_is_gone(stack):
    """The frozen replica still answers, and calls every cohort stable."""
    health, overview = view(stack, "health"), view(stack, "overview", model=["plant"])
    eventually(lambda: health.shows("Models not watched") == {"": 2}, "the sidecar to be missed")
    eventually(lambda: len(stack.query('episode:daews_level:max{held="true"}')) >= 3, "the hold")
    assert health.shows("Status of each model", "model") == dict.fromkeys(["plant", "bare"], "sidecar behind")
    held = {cohort: state.replace("stable", "unknown") for cohort, state in STATES.items()}
    assert overview.shows("Level of each cohort", "cohort").items() >= held.items()
    assert overview.shows("Critical") == {"": 1}
    assert overview.shows("Cohorts stable") == view(stack, "overview", model=["bare"]).shows("Drifting") == {}
    assert cohort_view(stack, "site=hot").shows("Incidents that include this cohort", "held") == {
        "true": "4 critical"
    }
    for shown in (overview, health, view(stack, "quality"), cohort_view(stack, "site=a.b")):
        now = time.time()
        for panel in panels(shown.dashboard):
            green = {value for value, result in mapped(panel).items() if result["color"] == "green"}
            ends = [series.points[-1] for series in shown.run(panel["targets"][0], now)] if green else []
            assert not [value for at, value in ends if at > now - 0.1 and value in green], panel["title"]


# One test, so that parallel workers do not each start a stack.
@pytest.mark.stack
def test_dashboards_during_incidents(tmp_path, subtests: pytest.Subtests):
    with run_incidents(tmp_path) as (stack, sidecar):
        eventually(
            lambda: view(stack, "health").shows("Alerts on daews itself", "alertname"), "a pending alert"
        )
        for check in (
            alerts_link_to_their_own_view,
            variables_offer_what_exists,
            every_query_gives_data_for_one_value_several_and_all,
            the_incidents_show,
            names_are_matched_exactly,
            replicas_count_once_and_a_frozen_one_not_at_all,
        ):
            with subtests.test(check.__name__):
                check(stack)
        sidecar.kill()
        nothing_is_green_once_the_sidecar_is_gone(stack)
