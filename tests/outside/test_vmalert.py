"""vmalert parses the rules' expressions and templates. It cannot evaluate their chains."""

import subprocess

import pytest

from daews.stack.bundle import ROOT, RULE_FILES
from support.programs import unavailable
from support.stack import assert_passes

VMALERT = ROOT / ".tools/newer/bin/vmalert"


def parse(*paths):
    if not VMALERT.exists():
        unavailable("vmalert is missing; `python scripts/tools.py newer-stack` provides it or says why not.")
    command = [VMALERT, "-dryRun", *(f"-rule={path}" for path in paths)]
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=120, check=False
    )


def test_vmalert_parses_the_rules():
    assert_passes(parse(*RULE_FILES))


@pytest.mark.parametrize("function", ["label_replace(", "urlquery "])
def test_vmalert_notices_an_unknown_function_in_an_expression_or_a_template(function, tmp_path):
    rules = (ROOT / "rules/levels.rules.yaml").read_text()
    (tmp_path / "rules.yaml").write_text(rules.replace(function, f"no_{function}"))
    done = parse(tmp_path / "rules.yaml")
    assert done.returncode
    assert f"no_{function[:-1]}" in done.stdout
