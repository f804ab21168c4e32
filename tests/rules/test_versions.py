"""`pytest -m stack` stands for the run on the newer programs, so it must not pass on the old ones."""

import re

import pytest

from support.stack import run_tool

OLDEST = {"prometheus": (2, 42), "promtool": (2, 42), "alertmanager": (0, 25), "amtool": (0, 25)}
NEWER = {"prometheus": (3, 5), "promtool": (3, 5), "alertmanager": (0, 33), "amtool": (0, 33)}


@pytest.mark.stack
@pytest.mark.parametrize("name", OLDEST)
def test_the_program_is_as_new_as_this_run_claims(name, pytestconfig):
    wanted = NEWER if pytestconfig.getoption("markexpr") == "stack" else OLDEST
    major, minor = re.search(r"version (\d+)\.(\d+)", run_tool(name, "--version").stdout).groups()
    assert (int(major), int(minor)) >= wanted[name], (
        "Run `python scripts/tools.py newer-stack`, and put .tools/newer/bin first on PATH."
    )
