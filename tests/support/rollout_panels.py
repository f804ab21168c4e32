"""Checks the dashboards' panels for releases, loss and harm against a sidecar that has a canary."""

import pytest

from support.grafana import View
from support.stack import eventually


def _drawn(view, title, *labels, query=0):
    """What a panel shows last, by the values of these labels."""
    found = view.run(view.panel(title)["targets"][query])
    assert len({tuple(map(each.labels.get, labels)) for each in found}) == len(found)
    return {tuple(each.labels[name] for name in labels): each.last for each in found}


def assert_panels_show_a_bad_canary(stack, sidecar):
    """The model `shop` has served `bad` beside `v1`, with labels, and no window is closing."""
    overview = View(stack.prometheus_url, "daews-overview", seconds=1)
    whole = View(stack.prometheus_url, "daews-cohort", {"model": ["shop"], "cohort": ["all"]}, seconds=1)

    def exported(name, *labels, **only):
        found = {key[1]: value for key, value in sidecar.series(**only).items() if key[0] == f"daews_{name}"}
        assert found, name
        return {tuple(dict(key)[label] for label in labels): value for key, value in found.items()}

    def assert_shows(view, title, labels, expected, query=0):
        eventually(lambda: _drawn(view, title, *labels, query=query) == pytest.approx(expected), title, 30)

    pair = "candidate", "incumbent", "evidence"
    gates = {("bad", "v1", "predictions", "differs"): -1, ("bad", "v1", "outcomes", "worse"): -1}
    assert_shows(overview, "Releases compared", (*pair, "state"), gates)
    assert_shows(overview, "Releases compared", pair, exported("release_compared_rows", *pair), query=1)
    for evidence in ("predictions", "outcomes"):
        line = "candidate", "incumbent", "measure", "bound"
        differences = exported("release_difference", *line, evidence=evidence)
        assert {key[-1] for key in differences} == {"lower", "estimate", "upper"}
        assert_shows(overview, f"Releases: {evidence}", line, differences)

    forecast = "Probability of harm in the coming week"
    assert_shows(overview, forecast, ("model",), exported("harm_probability", "model", cohort="all"))
    for title, name, labels, query in (
        (forecast, "harm_probability", ("cohort",), 0),
        ("Loss against the reference's", "loss", ("cohort",), 0),
        ("Loss against the reference's", "reference_loss", ("cohort",), 1),
    ):
        assert_shows(whole, title, labels, exported(name, *labels, cohort="all"), query)
