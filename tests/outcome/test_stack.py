"""An outcome alert through real Prometheus and Alertmanager, and on the dashboard."""

import polars as pl

from daews.stack.local import run_stack
from support.grafana import View, panels
from support.outcomes import HOUR, flipped, labelled_model, traffic
from support.sidecar import run_sidecar, write_config
from support.stack import eventually


def test_concept_drift_and_a_boundary_notify_and_fill_the_panels(tmp_path):
    boundaries = [
        {"quantity": "accuracy", "below": 0.99, "cohort": "site=west"},
        {"quantity": "window_rows", "below": 1},
    ]
    model = labelled_model(tmp_path, "binary", boundaries=boundaries, consistency={"sane": "x < 9"})
    model["prediction"]["redundant"] = "luck"
    rows = flipped(traffic("binary", 30, 1), 15)
    with (
        run_sidecar(write_config(tmp_path, model)) as sidecar,
        run_stack(tmp_path, [sidecar.address], 40, "250ms") as stack,
    ):
        one_class = (HOUR == 28) & (pl.col("site") == "south")
        sidecar.post("shop", rows.filter(~one_class | (pl.col("y") == 1)).to_dicts())

        def said(name):
            return [each.annotations for each in stack.notifications if each.labels["alertname"] == name]

        emerging = eventually(lambda: said("DaewsEmergingDrift"), "a warning")[0]
        assert emerging["diagnosis"] == "concept"
        assert emerging["description"].startswith("In site=south, the Brier score is")
        critical = eventually(lambda: said("DaewsCriticalDrift"), "a page")[0]
        assert critical["description"].startswith("Outcome evidence. In site=west, accuracy is")
        assert stack.query('cohort_layer:daews_level:max{layer="outcome", cohort="site=south"} == 2')

        view = View(
            stack.prometheus_url, "daews-cohort", {"model": ["shop"], "cohort": ["site=south"]}, seconds=10
        )
        ours = [each for each in panels(view.dashboard) if each["title"].startswith(("Outcomes", "Label"))]
        assert len(ours) == 7
        eventually(
            lambda: all(view.run(target) for each in ours for target in each["targets"]), "every query"
        )
