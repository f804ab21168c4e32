"""What `make check` runs of the tests."""

import os
import shutil
import subprocess
import sys

from daews.stack.bundle import ROOT
from support.quick import QUICK_FOLDERS

TESTS = """
import subprocess, sys

def test_in_process():
    pass

def test_with_a_process():
    subprocess.run([sys.executable, "-c", ""])
"""


def test_each_quick_folder_exists():
    assert [name for name in QUICK_FOLDERS if not list((ROOT / "tests" / name).glob("test_*.py"))] == []


def test_a_new_folder_and_a_test_that_starts_a_process_stay_out(tmp_path):
    for folder in ("support", QUICK_FOLDERS[0], "new"):
        (tmp_path / folder).mkdir()
    shutil.copy(ROOT / "tests/support/quick.py", tmp_path / "support")
    (tmp_path / QUICK_FOLDERS[0] / "test_listed.py").write_text(TESTS)
    (tmp_path / "new/test_new.py").write_text(TESTS)

    def summary(*flags):
        command = [sys.executable, "-m", "pytest", "-q", "-p", "support.quick", *flags]
        env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).splitlines()[-1]

    assert summary().startswith("4 passed in")
    assert summary("--quick").startswith("1 passed, 1 skipped in")
