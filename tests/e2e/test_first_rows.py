"""A fresh install and 1,000 rows give gauges and a filled dashboard, whichever program starts first."""

import numpy as np
import polars as pl

from daews.stack.local import run_stack
from daews.stack.programs import free_address
from support.grafana import View, panels
from support.sidecar import Sidecar, run_sidecar, run_sidecars, write_config
from support.stack import eventually


def rows(count, seed):
    random = np.random.default_rng(seed)
    return pl.DataFrame({"x": random.normal(size=count), "site": random.choice(["north", "south"], count)})


def install(directory, name):
    """A model with a training set, and one with no reference, whose first window is still open."""
    plain = {"name": f"{name}-plain", "features": {"x": "numeric"}}
    trained = plain | {"name": name, "reference": "training.csv", "window": "500 rows", "cohorts": ["site"]}
    config = write_config(directory / name, trained, plain | {"window": "52w"})
    rows(5000, seed=1).write_csv(config.with_name("training.csv"))
    return config


def send(sidecar, name):
    for model in (name, f"{name}-plain"):
        assert sidecar.post(model, rows(1000, seed=2).to_dicts())["accepted"] == 1000
    sidecar.wait_for("daews_windows_closed_total", 2, model=name)


def assert_filled(stack, name):
    overview = View(stack.prometheus_url, "daews-overview", {"model": [name]}, seconds=10)
    stable = dict.fromkeys(["all", "site=north", "site=south"], "stable")
    eventually(lambda: overview.shows("Level of each cohort", "cohort") == stable, f"the levels of {name}")
    # These models have no incident, labels or `version`.
    empty = ("Open incidents", "Releases", "Loss of", "Harmed cohorts", "Probability of harm")
    empty += ("Models harmed",)
    filled = [panel for panel in panels(overview.dashboard) if not panel["title"].startswith(empty)]
    eventually(lambda: all(overview.run(panel["targets"][0]) for panel in filled), f"every panel of {name}")
    assert stack.query(f'daews_window_rows{{model="{name}", cohort="all"}} == 500')

    waiting = View(stack.prometheus_url, "daews-overview", {"model": [f"{name}-plain"]})
    assert waiting.shows("Level of each cohort", "cohort") == {"all": "unknown"}
    assert stack.query(f'daews_rows_accepted_total{{model="{name}-plain"}} == 1000')


def test_a_thousand_rows_fill_the_overview_in_any_start_order(tmp_path):
    late = Sidecar(install(tmp_path, "late"))
    late.port = int(free_address().rpartition(":")[2])
    with run_sidecar(install(tmp_path, "early")) as early:
        send(early, "early")
        with run_stack(tmp_path, [early.address, late.address], 40, "250ms") as stack, run_sidecars(late):
            send(late, "late")
            assert_filled(stack, "early")
            assert_filled(stack, "late")
