import difflib
import json
import os
import tomllib
from pathlib import Path

import pytest

from support.differences import differences, listed, same_text

EXPECTED = Path(__file__).with_name("expected")
ADVICE = "If that is intended, run `DAEWS_REWRITE_GOLDEN=1 pytest tests/golden` and review git's diff."


@pytest.fixture(scope="session")
def entry_point():
    """The command, found as an installer finds it."""
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    return project["scripts"]["daews"]


def _changes(file: Path, text: str) -> list[str]:
    if not file.exists():
        return ["is new"]
    if file.suffix == ".json":
        return list(differences(json.loads(text), json.loads(file.read_text("utf-8"))))
    found, expected = text.splitlines(), file.read_text("utf-8").splitlines()
    if len(found) == len(expected) and all(map(same_text, found, expected)):
        return []
    return list(difflib.unified_diff(expected, found, "golden", "now", n=1, lineterm=""))


@pytest.fixture
def assert_golden():
    """Compares texts, by file name, with all the files of a folder under expected/."""

    def compare(name: str, outputs: dict[str, str]) -> None:
        folder = EXPECTED / name
        changes = {file: ["is gone"] for file in folder.glob("*") if file.name not in outputs}
        for file_name, text in outputs.items():
            if lines := _changes(folder / file_name, text):
                changes[folder / file_name] = lines
        if os.environ.get("DAEWS_REWRITE_GOLDEN") == "1":
            folder.mkdir(parents=True, exist_ok=True)
            for file in changes:  # the others stay, so that another CPU's last digits make no diff
                if file.name in outputs:
                    file.write_text(outputs[file.name], "utf-8")
                else:
                    file.unlink()
        elif changes:
            told = [f"{name}/{file.name}:\n{listed(lines)}" for file, lines in changes.items()]
            pytest.fail("\n\n".join([*told, ADVICE]), pytrace=False)

    return compare
