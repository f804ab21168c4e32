"""On a machine without the programs, their tests are skipped with the reason, and fail under CI=true."""

import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from daews.stack.bundle import ROOT

TESTS = """
import pytest
from daews.errors import InputError
from daews.stack.programs import serving
from support.answers import needs_models
from support.browser import open_browser
from support.kubernetes import render
from support.postgres import run_postgres
from support.stack import run_tool

@pytest.fixture(scope="session")
def postgres():
    with run_postgres() as server:
        yield server

def test_promtool():
    run_tool("promtool", "--version")

def test_prometheus(tmp_path):
    with serving("prometheus", [], tmp_path, bool):
        pass

def test_postgres(postgres):
    pass

def test_helm():
    render({})

def test_chromium():
    with open_browser():
        pass

@needs_models
def test_MiniLM():
    pass

def test_another_error():
    raise InputError("prometheus did not start")
"""
WITHOUT_TOOLS = """
from pathlib import Path
import daews.stack.bundle
daews.stack.bundle.ROOT = Path.cwd()
"""


@pytest.mark.parametrize(("ci", "outcomes"), [("", {"skipped"}), ("true", {"failure", "error"})])
def test_each_way_to_need_a_program_names_it(tmp_path, ci, outcomes):
    (tmp_path / "test_needs.py").write_text(TESTS)
    (tmp_path / "without_tools.py").write_text(WITHOUT_TOOLS)
    shutil.copy(ROOT / "tests/conftest.py", tmp_path)
    bare_machine = {
        "CI": ci,
        "PATH": str(tmp_path),
        "HOME": str(tmp_path),
        "HF_HUB_OFFLINE": "1",
        "PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), str(ROOT / "exporter")]),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    command = [sys.executable, "-m", "pytest", "-p", "without_tools", "--junitxml=report.xml"]
    done = subprocess.run(
        command, cwd=tmp_path, env=bare_machine, capture_output=True, text=True, check=False
    )
    cases = ElementTree.parse(tmp_path / "report.xml").iter("testcase")
    results = {case.attrib["name"].removeprefix("test_"): case[0] for case in cases}
    assert results.pop("another_error").tag == "failure", done.stdout
    assert len(results) == 6
    for name, result in results.items():
        assert result.tag in outcomes, done.stdout
        assert name in result.attrib["message"], done.stdout
        assert ("With CI=true" in result.attrib["message"]) == bool(ci)
