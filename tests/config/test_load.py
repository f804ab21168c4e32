import re
from pathlib import Path

import pytest

from daews.config.durations import DAY
from daews.config.load import load_config
from daews.drift.detectors.registry import detector_set
from daews.errors import InputError

MODEL = "models:\n  - name: m\n    features: {x: numeric}\n"
TWO = MODEL + "  - name: n\n    features: {x: numeric}\n"
MANUAL = Path(__file__).parents[2] / "docs/reference/config.md"


@pytest.fixture
def load(tmp_path):
    (tmp_path / "training.csv").write_text("x\n1\n")

    def load(text):
        (tmp_path / "daews.yaml").write_text(text)
        return load_config(tmp_path / "daews.yaml")

    return load


def test_paths_are_relative_to_the_file(load, tmp_path):
    config = load(MODEL + "    reference: training.csv\n")
    assert config.models[0].reference == tmp_path / "training.csv"
    assert config.store == f"sqlite:///{tmp_path}/daews.db"


@pytest.mark.parametrize(
    "url", ["sqlite:////var/daews.db", "sqlite:///:memory:", "postgresql://u:p@db/daews"]
)
def test_other_stores_are_kept(load, url):
    assert load(f"store: '{url}'\n{MODEL}").store == url


def test_names_that_yaml_would_convert_stay_as_written(load):
    text = "models:\n- {name: 1.10, reversible: no, cohorts: [on], features: {NO: numeric, 010: numeric}}"
    model = load(text).models[0]
    assert (model.name, model.cohorts, list(model.features)) == ("1.10", ("on",), ["NO", "010"])
    assert model.reversible is False


def test_models_can_share_settings_by_merge_keys(load):
    config = load("models:\n- &a {name: a, bins: 8, features: {x: numeric}}\n- {<<: *a, name: b}\n")
    assert [(model.name, model.bins) for model in config.models] == [("a", 8), ("b", 8)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MODEL + "    windw: 1h", ":4: models[0].windw: unknown key; did you mean 'window'?"),
        (
            MODEL + "    detectors: {ks: {wieght: 1}}",
            "detectors.ks.wieght: unknown key; did you mean 'weight'?",
        ),
        (
            MODEL + "    boundaries: [{quantity: q, abov: 1}]",
            "boundaries[0].abov: unknown key; did you mean 'above'?",
        ),
        (MODEL + "    reference: trainng.csv", "did you mean 'training.csv'?"),
        (MODEL + "    name: n", ":4: not valid YAML: the key 'name' repeats that of line 2"),
        (
            MODEL
            + "    detectors: {"
            + ", ".join(f"{name}: {{weight: 0}}" for name in detector_set().names)
            + "}",
            "every detector has weight 0",
        ),
        (MODEL + "    cohorts: origin", "models[0].cohorts: must be a list"),
        (MODEL + "    window: 60", "models[0].window: 60 is not a window"),
        (MODEL + "    bins:", "models[0].bins: has no value"),
        (MODEL + "window: 1h", "window: this key belongs to a model"),
        (MODEL + "\tbins: 8", ":4: not valid YAML"),
        (
            MODEL.replace("numeric", "numerc"),
            "features.x.type: 'numerc' is not valid; did you mean 'numeric'?",
        ),
        (MODEL.replace("numeric", "{typ: numeric}"), "features.x.typ: unknown key; did you mean 'type'?"),
        (MODEL.replace("name: m", "name: a b"), "models[0].name: 'a b' is not a name"),
        ("store: daews.db\n" + MODEL, ":1: store: must be a URL"),
        (MODEL + "    labels: {severity: low}", ":4: models[0].labels.severity: daews or Prometheus sets"),
        (MODEL + "    labels: {on-call: a}", "'on-call' is not a label's name"),
        (MODEL + "    labels: {__name__: a}", "is not a label's name"),
        (MODEL + "    labels: {team: ''}", "labels.team: a label's value must be one line"),
        (MODEL + "    mode: shadw", "did you mean 'shadow'?"),
        ("default: {}\n" + MODEL, "did you mean 'defaults'?"),
        ("defaults: [a]\n" + MODEL, ":1: defaults: must be a mapping"),
        ("defaults: {name: a}\n" + MODEL, "cannot share a `name`"),
        (TWO + "defaults:\n  windw: 1h", ":7: defaults.windw: unknown key; did you mean 'window'?"),
        (TWO + "defaults:\n  persistence:\n    k: 0", ":8: defaults.persistence.k: must be"),
        (TWO + "defaults:\n  features:\n    y: numerc", ":8: defaults.features.y.type: 'numerc'"),
        (TWO + "defaults:\n  boundaries:\n  - {quantity: q}", ":8: defaults.boundaries[0]: a boundary"),
        (TWO + "    bins: 1\ndefaults: {bins: 8}", ":6: models[1].bins: must be"),
        (TWO + "defaults:\n  reference: trainng.csv", ":7: defaults.reference: there is no file"),
        (
            MODEL + "    boundaries: [{above: 1}]\ndefaults: {boundaries: [{quantity: q, above: 1}]}",
            ":4: models[0].boundaries[0].quantity: this key is required",
        ),
        (
            TWO + "    false_alert_every: 5d\nbudget: {false_alert_every: 7d}",
            ":7: budget.false_alert_every: the models' own `false_alert_every` allow a false alert every 5d",
        ),
        ("", "a config begins with `models:`"),
    ],
)
def test_one_mistake_gives_one_line_with_file_key_and_fix(load, tmp_path, text, message):
    with pytest.raises(InputError) as error:
        load(text)
    assert str(error.value).startswith(str(tmp_path / "daews.yaml"))
    assert message in str(error.value)
    assert "\n" not in str(error.value)


def test_mappings_merge_with_the_defaults_lists_replace_them_and_null_removes_them(load):
    a, b = load("""
defaults:
  window: 5m
  cohorts: [site]
  device: unit
  labels: {team: core, tier: 1.10}
  features: {x: numeric, y: numeric}
models:
  - name: a
  - {name: b, cohorts: [line], device: null, labels: {team: NO}, features: {x: {min: 0}, y: null, z: numeric}}
""").models
    assert a.window == b.window
    assert (a.cohorts, a.device, list(a.features)) == (("site",), "unit", ["x", "y"])
    assert (b.cohorts, b.device, list(b.features), b.features["x"].min) == (("line",), None, ["x", "z"], 0)
    assert b.labels == {"team": "NO", "tier": "1.10"}


def test_notifying_models_share_what_is_left_of_the_budget(load):
    models = load("""
budget: {false_alert_every: 7d}
defaults: {features: {x: numeric}}
models: [{name: a, false_alert_every: 14d}, {name: b}, {name: c}, {name: d, mode: shadow}]
""").models
    assert [model.false_alert_every / DAY for model in models] == [14, 28, 28, 28]


def test_a_missing_config_suggests_its_neighbour(load, tmp_path):
    load(MODEL)
    with pytest.raises(InputError, match=r"did you mean 'daews\.yaml'"):
        load_config(tmp_path / "daews.yml")


def test_the_manuals_example_loads(load):
    example = re.search(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    assert load(example).models[0].cohorts == ("origin",)
