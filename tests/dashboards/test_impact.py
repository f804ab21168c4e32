"""How the dashboards show impact, settled episodes and breaks, under promtool with the real rules."""

import pytest
import yaml

from daews.stack.bundle import ROOT
from support.grafana import View, mapped
from support.stack import assert_passes, run_tool

# By cohort, which is also the episode's id: the level by scores, the member's layer and level, and the kind.
EPISODES = {
    "firing": (2, "observable", 2, "drift"),
    "settled": (2, "observable", 2, "drift"),
    "never_fired": (2, "observable", 1, "drift"),
    "step": (0, "step", 2, "drift"),
    "segment": (0, "segment", 2, "drift"),
    "gross": (0, "break", 2, "quality"),
}


def gauges():
    yield "daews_windows_closed_total{", 5
    yield 'daews_off_threshold{layer="observable",', 0.2
    yield 'daews_episode_settled{episode="settled",', 1
    for action, is_due in (("a", 1), ("b", 0)):
        yield f'daews_rollback_due{{episode="firing",action="retrain",action_id="{action}",', is_due
    yield 'daews_feature_importance{feature="x",', 0.75
    for name, (scored, layer, level, kind) in EPISODES.items():
        cohort = f'cohort="{name}",'
        yield f"daews_unscored_windows{{{cohort}", 0
        yield f'daews_smoothed_score{{{cohort}layer="observable",lag="0",', 0.9
        yield f'daews_stored_level{{{cohort}layer="observable",', scored
        yield f'daews_episode_member_level{{{cohort}episode="{name}",layer="{layer}",', level
        yield f'daews_episode_info{{{cohort}episode="{name}",kind="{kind}",', 1
        yield f'daews_episode_notification_info{{episode="{name}",impact="unknown",', 1
        yield f'daews_episode_since_timestamp_seconds{{episode="{name}",', 1
    for cohort, loss, harmed in (("all", 0.25, 0), ("firing", 0.75, 1)):
        yield f'daews_loss{{cohort="{cohort}",', loss
        yield f'daews_reference_loss{{cohort="{cohort}",', 0.25
        yield f'daews_harmed{{cohort="{cohort}",', harmed


def shows(view, title, label, values, query=0):
    expression = view.interpolate(view.panel(title)["targets"][query]["expr"])
    return {
        "expr": f"sum by ({label}) ({expression})",
        "eval_time": "1m",
        "exp_samples": [
            {"labels": f'{{{label}="{name}"}}' if name else "{}", "value": value}
            for name, value in values.items()
        ],
    }


@pytest.mark.stack
def test_only_what_fires_is_shown_above_level_1_and_the_loss_is_shown(tmp_path):
    overview = View("", "daews-overview", step=30)
    cohort = View("", "daews-cohort", {"model": ["m"], "cohort": ["firing"]}, step=30)
    value = {name["text"]: value for value, name in mapped(overview.panel("Level of each cohort")).items()}
    states = {
        "firing": 2,
        "settled": 1,
        "never_fired": 1,
        "step": 2,
        "segment": 2,
        "gross": value["pipeline fault"],
    }
    checks = [
        shows(overview, "Level of each cohort", "cohort", states | {"all": value["unknown"]}),
        shows(overview, "Open incidents", "cohort", states),
        shows(overview, "Open incidents", "settled", {"true": 1000, "": 5000}, query=1),
        shows(overview, "Open incidents", "impact", {"unknown": 6000}, query=1),
        shows(overview, "Open incidents", "episode", states),
        shows(overview, "Models harmed", "model", {"": 1}),
        shows(overview, "Rollbacks due", "model", {"": 1}),
        shows(overview, "Harmed cohorts", "cohort", {"firing": 3}),
        shows(overview, "Loss of each model, as a multiple of the reference's", "cohort", {"all": 1}),
        shows(cohort, "Loss against the reference's", "cohort", {"firing": 0.75}),
        shows(cohort, "Loss against the reference's", "cohort", {"firing": 0.25}, query=1),
        shows(cohort, "Harm", "cohort", {"firing": 1}),
        shows(cohort, "Importance of each feature, in the whole model", "feature", {"x": 0.75}),
    ]
    series = [
        {"series": f'{start}model="m",job="daews",pod="a"}}', "values": f"{value}x2"}
        for start, value in gauges()
    ]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": checks}
    path = tmp_path / "test.yaml"
    rules = [str(ROOT / f"rules/{name}.rules.yaml") for name in ("levels", "review")]
    path.write_text(yaml.safe_dump({"rule_files": rules, "tests": [test]}))
    assert_passes(run_tool("promtool", "test", "rules", path))
