"""scripts/tools.py, on a machine that has neither apt-get nor micromamba."""

import shutil
import subprocess
import sys

import pytest

from daews.stack.bundle import ROOT


@pytest.fixture
def run_tools(tmp_path):
    (tmp_path / "scripts").mkdir()
    script = shutil.copy(ROOT / "scripts/tools.py", tmp_path / "scripts")

    def run(*names, **env):
        command = [sys.executable, script, *names]
        env["PATH"] = str(tmp_path / "empty")
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120, check=False)

    return run


def test_each_missing_program_is_reported_with_its_reason_and_stops_nothing(run_tools):
    done = run_tools()
    assert done.returncode == 0
    assert "Cannot provide prometheus: there is no apt-get here" in done.stderr
    assert "Cannot provide etcd: there is no micromamba here" in done.stderr
    assert "vmalert" not in done.stdout + done.stderr


@pytest.mark.parametrize("names", [(), ("newer-stack",)])
def test_a_missing_program_is_an_error_only_in_ci(run_tools, names):
    assert run_tools(*names).returncode == 0
    assert run_tools(*names, CI="true").returncode == 1


def test_a_program_that_the_demo_asks_for_by_name_is_an_error(run_tools):
    done = run_tools("prometheus", "alertmanager")
    assert done.returncode == 1
    assert "Install Prometheus 2.42 or newer" in done.stderr
    assert done.stderr.endswith("Cannot go on without prometheus, alertmanager.\n")
