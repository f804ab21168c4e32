"""The dashboards' JSON: built by the pinned SDK, valid for Grafana, and within dashboard-linter's rules."""

import itertools
import json
import os
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import promql_parser
import pytest
from jsonschema import Draft7Validator

from daews.metrics.catalog import METRICS
from daews.stack.bundle import DAEWS_URL, ROOT, RULE_FILES
from support.grafana import DASHBOARDS, View, mapped, panels, variables

RULES = "".join(path.read_text() for path in RULE_FILES)
OF_PROMETHEUS = {"ALERTS", "scrape_duration_seconds", "scrape_samples_scraped"}
DATASOURCE = {"type": "prometheus", "uid": "${datasource}"}

each_dashboard = pytest.mark.parametrize("dashboard", DASHBOARDS.values(), ids=DASHBOARDS)


def targets(dashboard):
    return [target for panel in panels(dashboard) for target in panel["targets"]]


def settings(panel, name):
    """A field setting's default, and each override of it."""
    config = panel["fieldConfig"]
    overrides = [each for override in config.get("overrides", []) for each in override["properties"]]
    return [config["defaults"].get(name), *(each["value"] for each in overrides if each["id"] == name)]


# ---- Built, and valid ----


def test_the_json_is_what_the_pinned_sdk_builds(tmp_path):
    installed = version("grafana-foundation-sdk").removeprefix("v")
    assert f'"grafana-foundation-sdk=={installed}"' in (ROOT / "pyproject.toml").read_text()
    subprocess.run([sys.executable, "-m", "dashboards.builder", tmp_path], cwd=ROOT, check=True)
    built = {path.stem: json.loads(path.read_bytes()) for path in tmp_path.iterdir()}
    assert len(built) == 4
    assert built == DASHBOARDS, "run `python -m dashboards.builder`"


@pytest.fixture
def schema():
    if "DAEWS_SCHEMA_DIR" not in os.environ:
        pytest.skip(
            "needs jsonschema/ of github.com/grafana/grafana-foundation-sdk in $DAEWS_SCHEMA_DIR/grafana"
        )
    folder = Path(os.environ["DAEWS_SCHEMA_DIR"], "grafana")
    return lambda name: json.loads((folder / f"{name}.jsonschema.json").read_bytes())


def validate(value, schema, definition):
    Draft7Validator({"definitions": schema["definitions"], "$ref": f"#/definitions/{definition}"}).validate(
        value
    )


@each_dashboard
def test_grafanas_schemas_accept_it(dashboard, schema):
    whole = schema("dashboard")
    # Grafana takes any value in these two places, which its schema generator renders as "object".
    whole["definitions"]["MatcherConfig"]["properties"]["options"] = {}
    whole["definitions"]["DynamicConfigValue"]["properties"]["value"] = {}
    validate(dashboard | {"panels": []}, whole, "Dashboard")
    for row in (panel for panel in dashboard["panels"] if panel["type"] == "row"):
        validate(row, whole, "RowPanel")
    units = {each["const"] for each in schema("units")["definitions"].values()}
    for panel in panels(dashboard):
        validate(panel, whole, "Panel")
        plugin = schema(panel["type"].replace("-", ""))
        validate(panel["options"], plugin, "Options")
        defaults = panel["fieldConfig"]["defaults"]
        if "custom" in defaults:
            validate(defaults["custom"], plugin, "FieldConfig")
        for override in panel["fieldConfig"].get("overrides", []):
            given = {each["id"]: each["value"] for each in override["properties"]}
            custom = {name.removeprefix("custom."): given.pop(name) for name in list(given) if "." in name}
            validate(given, whole, "FieldConfig")
            # A table's cell options overlap, so that `oneOf` can hold for none of them.
            validate(
                defaults["custom"] | custom,
                json.loads(json.dumps(plugin).replace("oneOf", "anyOf")),
                "FieldConfig",
            )
        assert set(settings(panel, "unit")) <= units
        for target in panel["targets"]:
            validate(target, schema("prometheus"), "Dataquery")


# ---- dashboard-linter's rules, and ours ----


@each_dashboard
def test_variables(dashboard):
    first = dashboard["templating"]["list"][0]
    assert [first[key] for key in ("type", "name", "label", "query")] == [
        "datasource",
        "datasource",
        "Data source",
        "prometheus",
    ]
    assert dashboard["editable"] is False
    for variable in variables(dashboard).values():
        assert (variable["datasource"], variable["refresh"]) == (DATASOURCE, 2)  # on a change of time range
        assert variable["label"] == variable["name"].capitalize()
    # Waived: `instance` on the other dashboards, whose every query aggregates replicas away, as the rules do.
    for name in ("job", "instance") if dashboard["uid"] == "daews-health" else ("job",):
        assert (variables(dashboard)[name]["multi"], variables(dashboard)[name]["allValue"]) == (True, ".+")


@each_dashboard
def test_panels_are_described_and_stand_alone(dashboard):
    for panel in panels(dashboard):
        assert panel["title"] and panel["description"] and panel["fieldConfig"]["defaults"]["unit"]
        assert not panel.keys() & {"repeat", "libraryPanel"}
        references = [target["refId"] for target in panel["targets"]]
        assert 0 < len(references) == len(set(references))
        assert all(each["datasource"] == DATASOURCE for each in (panel, *panel["targets"]))
    for key in ("id", "title"):
        assert len({panel[key] for panel in dashboard["panels"]}) == len(dashboard["panels"])


@each_dashboard
def test_panels_fill_the_grid_without_overlap(dashboard):
    boxes = [panel["gridPos"] for panel in dashboard["panels"]]
    cells = [
        cell
        for box in boxes
        for cell in itertools.product(
            range(box["y"], box["y"] + box["h"]), range(box["x"], box["x"] + box["w"])
        )
    ]
    assert sorted(cells) == list(itertools.product(range(max(cells)[0] + 1), range(24)))


def selectors(dashboard, target):
    found = []

    def visit(node):
        if isinstance(node, promql_parser.VectorSelector | promql_parser.MatrixSelector):
            found.append(getattr(node, "vector_selector", node))

    view = View("", dashboard["uid"], {"job": ["chosen"], "model": ["chosen"]})
    promql_parser.walk(promql_parser.parse(view.interpolate(target["expr"])), pre_visit=visit)
    return found


@each_dashboard
def test_queries_read_series_that_exist_of_the_chosen_job(dashboard):
    found = [each for target in targets(dashboard) for each in selectors(dashboard, target)]
    assert found
    for selector in found:
        matchers = {each.name: each.value for each in selector.matchers.matchers}
        # Waived: DaewsAbsent says that there is no job at all.
        assert matchers.get("job") == "chosen" or (selector.name, matchers.get("model")) == ("ALERTS", "")
        if selector.name in METRICS:
            assert set(matchers) <= {
                "cluster",
                "namespace",
                "job",
                "instance",
                *METRICS[selector.name].labels,
            }
        else:
            assert selector.name in OF_PROMETHEUS or f"record: {selector.name}\n" in RULES


@each_dashboard
def test_counters_are_read_as_rates(dashboard):
    for target in targets(dashboard):
        for function, counter in re.findall(r"(\w+\()?(daews_\w+_total)", target["expr"]):
            # Waived: this counter's value tells which replica is newest, and that a model exists.
            assert function in ("rate(", "increase(") or counter == "daews_windows_closed_total"
        # Waived: a total over the time range takes $__range.
        assert set(re.findall(r"\brate\(.*?\[(.*?)\]", target["expr"])) <= {"$__rate_interval"}


@each_dashboard
def test_queries_drop_the_replica_labels_that_the_rules_drop(dashboard):
    assert set(re.findall(r"instance, pod[^)]*", json.dumps(dashboard))) == set(
        re.findall(r"instance, pod[^)]*", re.sub(r"\bon \(.*?\)", "", RULES))
    )


@each_dashboard
def test_only_a_named_good_state_is_green(dashboard):
    for panel in panels(dashboard):
        good = [each["text"] for each in mapped(panel).values() if "green" in each["color"]]
        assert set(good) <= {"stable", "sound", "watched"}
        assert json.dumps(panel["fieldConfig"]).count("green") == len(good)
        defaults = panel["fieldConfig"]["defaults"]
        # Grafana's default colours start with green, and would paint a missing value.
        assert defaults["noValue"]
        if panel["type"] != "timeseries":
            assert (
                defaults["color"]["mode"] == "fixed" or defaults["thresholds"]["steps"][0]["color"] == "text"
            )
        if panel["type"] in ("stat", "table"):
            assert all(target["instant"] and not target.get("range") for target in panel["targets"])


@each_dashboard
def test_links_lead_to_a_dashboard_or_a_page_and_encode_names(dashboard):
    of_panels = [links or [] for panel in panels(dashboard) for links in settings(panel, "links")]
    urls = [link["url"] for links in (dashboard["links"], *of_panels) for link in links if link.get("url")]
    pages = [url.removeprefix(DAEWS_URL) for url in urls if url.startswith(DAEWS_URL)]
    assert pages
    for page in pages:
        assert re.fullmatch(r"/(models/\$\{[\w.]*model|warnings/\$\{[\w.]*episode):percentencode\}|/", page)
    for url in (url for url in urls if not url.startswith(DAEWS_URL)):
        uid = re.match(r"/d/([\w-]+)\?", url)[1]
        given = dict(re.findall(r"var-(\w+)=([^&]*)", url))
        assert set(given) <= set(variables(DASHBOARDS[uid]))
        assert all(value.endswith(f".{name}:percentencode}}") for name, value in given.items())
