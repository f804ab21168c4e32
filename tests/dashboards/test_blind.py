"""The ways of being unable to look that take too long for a live test, under promtool with the real rules."""

import pytest
import yaml

from daews.stack.bundle import RULE_FILES
from support.grafana import View, mapped
from support.stack import assert_passes, run_tool

STABLE = {
    "daews_windows_closed_total{": "5x10",
    "daews_last_close_timestamp_seconds{": "1+60x10",
    "daews_window_seconds{": "60x10",
    "daews_model_healthy{": "1x10",
    'daews_unscored_windows{cohort="all",': "0x10",
    'daews_window_score{cohort="all",layer="observable",lag="0",': "0.1x10",
    'daews_smoothed_score{cohort="all",layer="observable",lag="0",': "0.1x10",
    'daews_stored_level{cohort="all",layer="observable",': "0x10",
    'daews_off_threshold{layer="observable",': "0.2x10",
}
# Clusters with one model name, whose scores all say "stable": what differs, the state, and the status.
CLUSTERS = {
    "well": ({}, "stable", "watched"),
    "thin": ({'daews_unscored{cohort="all",reason="thin",': "1x10"}, "unknown", "watched"),
    "stalled": ({"daews_last_close_timestamp_seconds{": "1x10"}, "unknown", "windows stalled"),
    "failing": ({"daews_model_healthy{": "0x10"}, "unknown", "windows failing"),
    "storeless": ({"daews_store_up{": "0x10"}, "unknown", "store down"),
    "down": (dict.fromkeys(STABLE, None), "unknown", "sidecar down"),
}


def inputs():
    for cluster, (changes, *_) in CLUSTERS.items():
        for start, values in (STABLE | changes).items():
            model = "" if start == "daews_store_up{" else 'model="m",'
            yield {
                "series": f'{start}{model}job="daews",cluster="{cluster}",pod="a"}}',
                "values": values or STABLE[start].replace("x10", "x5 stale"),
            }


def expectation(uid, title, labels, names):
    view = View("", uid, step=30)
    panel = view.panel(title)
    value = {result["text"]: value for value, result in mapped(panel).items()}
    return {
        "expr": view.interpolate(panel["targets"][0]["expr"]),
        "eval_time": "10m",
        "exp_samples": [
            {"labels": f'{{{labels}model="m",job="daews",cluster="{cluster}"}}', "value": value[name]}
            for cluster, name in names.items()
        ],
    }


@pytest.mark.stack
def test_a_model_that_is_not_watched_is_unknown_and_says_why(tmp_path):
    states, statuses = ({cluster: each[at] for cluster, each in CLUSTERS.items()} for at in (1, 2))

    def check(rule_files, *expectations):
        test = {"interval": "1m", "input_series": list(inputs()), "promql_expr_test": list(expectations)}
        order = ["daews.levels", "daews.monitor"] if rule_files else []
        path = tmp_path / "test.yaml"
        path.write_text(
            yaml.safe_dump({"rule_files": rule_files, "group_eval_order": order, "tests": [test]})
        )
        assert_passes(run_tool("promtool", "test", "rules", path))

    levels = "daews-overview", "Level of each cohort", 'cohort="all",'
    status = "daews-health", "Status of each model", ""
    check(list(map(str, RULE_FILES)), expectation(*levels, states), expectation(*status, statuses))
    scraped = CLUSTERS.keys() - {"down"}
    check(
        [],
        expectation(*levels, dict.fromkeys(scraped, "unknown")),
        expectation(*status, dict.fromkeys(scraped, "rules not loaded")),
    )
