"""The JSON Schema is current, accepts what the docs show, and finds common mistakes."""

import json
import re

import pytest
import yaml
from jsonschema import Draft202012Validator
from typer.testing import CliRunner

from daews.cli.main import app
from daews.config.json_schema import config_schema
from daews.config.schema import Config, Model
from daews.stack.bundle import ROOT

VALIDATOR = Draft202012Validator(config_schema())


class AsEditors(yaml.SafeLoader):
    """They read YAML 1.2, which has no dates, and no `yes` or `off`."""


AsEditors.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
AsEditors.add_constructor(
    "tag:yaml.org,2002:bool", lambda _, node: {"true": True, "false": False}.get(node.value, node.value)
)


def shown():
    """Whole configs, and the snippets that hold only a model's keys."""
    texts = [path.read_text() for path in ROOT.glob("examples/**/daews.yaml")]
    for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")):
        texts += re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)
    for document in (yaml.load(text, AsEditors) for text in texts):
        if not isinstance(document, dict):
            continue
        if "models" in document:
            yield document
        elif document.keys() <= {*Config.model_fields, "defaults"}:
            yield document | {"models": [{"name": "m"}]}
        elif document.keys() <= Model.model_fields.keys():
            yield {"models": [{"name": "m"} | document]}


def test_the_committed_file_is_what_the_command_prints():
    printed = CliRunner().invoke(app, ["schema"]).stdout
    Draft202012Validator.check_schema(json.loads(printed))
    assert (ROOT / "daews.schema.json").read_text() == printed, "run: daews schema > daews.schema.json"


def test_it_accepts_the_docs_and_the_examples():
    documents = list(shown())
    assert len(documents) > 8
    assert [each.message for document in documents for each in VALIDATOR.iter_errors(document)] == []


@pytest.mark.parametrize(
    "text",
    [
        "models: [{name: m, windw: 1h}]",
        "models: [{window: 1h}]",
        "models: [{name: m, grace: 60}]",
        "models: [{name: m, features: {x: numerc}}]",
        "models: [{name: m, labels: {severity: low}}]",
        "models: [{name: m, pauses: [{from: 2027-12-24}]}]",
        "{defaults: {name: m}, models: [{name: m}]}",
        "{defaults: {mode: shadw}, models: [{name: m}]}",
    ],
)
def test_it_finds_mistakes(text):
    assert not VALIDATOR.is_valid(yaml.load(text, AsEditors))
