"""`daews export`, from the checkout and from a wheel."""

import os
import subprocess
import sys
import zipfile

import pytest
import yaml
from hatchling.builders.wheel import WheelBuilder
from typer.testing import CliRunner

from daews.cli.main import app
from daews.stack.bundle import ROOT, bundled_files
from support.stack import assert_passes, run_tool


def export(*arguments):
    return CliRunner().invoke(app, ["export", *map(str, arguments)])


def rules_in(path):
    return [rule for group in yaml.safe_load(path.read_bytes())["groups"] for rule in group["rules"]]


def test_a_wheel_writes_out_the_files_of_the_checkout(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    program = "import daews; print(daews.__file__); from daews.cli.main import app; app()"
    printed = subprocess.check_output(
        [sys.executable, "-c", program, "export", "out"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        text=True,
    )
    assert printed.startswith(str(tmp_path / "site"))
    out = tmp_path / "out"
    assert {path.relative_to(out): path.read_bytes() for path in out.rglob("*.*")} == bundled_files()
    assert {path.name for path in out.iterdir()} == {"rules", "alertmanager", "dashboards", "docs"}
    assert_passes(run_tool("amtool", "check-config", out / "alertmanager/alertmanager.yml"))


def test_an_edited_file_is_replaced_only_on_request(tmp_path):
    assert export(tmp_path).exit_code == export(tmp_path).exit_code == 0
    routes = tmp_path / "alertmanager/alertmanager.yml"
    routes.write_text("mine")
    refused = export(tmp_path)
    assert (refused.exit_code, routes.read_text()) == (1, "mine")
    assert str(routes) in refused.output
    assert export(tmp_path, "--force").exit_code == 0
    assert routes.read_text() != "mine"


def test_alerts_link_to_the_published_runbook(tmp_path):
    url = r"https://wiki.example/a\1?b='c'&d"
    assert export(tmp_path, "--runbook-url", url).exit_code == 0
    for path in tmp_path.glob("rules/*.rules.yaml"):
        alerts = [rule for rule in rules_in(path) if "alert" in rule]
        assert {rule["annotations"]["runbook_url"] for rule in alerts} == {
            f"{url}#{rule['alert'].lower()}" for rule in alerts
        }
    assert_passes(run_tool("promtool", "check", "rules", *tmp_path.glob("rules/*.rules.yaml")))


@pytest.mark.parametrize("url", ["wiki", "https://wiki.example/{{ x }}", "https://wiki.example/#top"])
def test_a_bad_url_is_refused(url, tmp_path):
    assert "--runbook-url" in export(tmp_path, "--runbook-url", url).output
    assert not list(tmp_path.iterdir())


def test_a_file_in_place_of_the_folder_is_named(tmp_path):
    (tmp_path / "taken").touch()
    result = export(tmp_path / "taken")
    assert result.exit_code == 1
    assert f"cannot write {tmp_path / 'taken'}" in result.output


def test_every_alert_of_an_episode_links_to_its_page(tmp_path):
    assert export(tmp_path, "--daews-url", "https://ops.example/daews/").exit_code == 0
    for name in ("levels", "review"):
        rules = rules_in(tmp_path / f"rules/{name}.rules.yaml")
        alerts = [rule for rule in rules if rule.get("alert") not in (None, "DaewsReferenceAwaitingApproval")]
        assert {rule["annotations"]["warning_url"] for rule in alerts} == {
            "https://ops.example/daews/warnings/{{ $labels.episode }}"
        }
    assert "--daews-url" in export(tmp_path, "--daews-url", "https://x/{{ y }}").output
