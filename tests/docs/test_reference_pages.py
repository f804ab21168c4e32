"""The reference pages say what the code says, and the manual names only commands and options that exist."""

import re
import runpy

import pytest
import typer.main

from daews.cli.main import app
from daews.config.json_schema import config_schema
from daews.stack.bundle import ROOT

SCRIPT = runpy.run_path(str(ROOT / "scripts/reference_pages.py"))
MANUAL = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])


@pytest.mark.parametrize("name", SCRIPT["PAGES"])
def test_the_page_is_current(name):
    page = (SCRIPT["FOLDER"] / name).read_text()
    assert page == SCRIPT["current_text"](name), "run: python scripts/reference_pages.py"
    assert not re.search(r"^- .*: $", page, re.MULTILINE), "an entry lacks its description in the code"


def test_editors_get_a_description_of_every_key():
    schema = config_schema()
    keys = [key for section in (schema, *schema["$defs"].values()) for key in section["properties"].items()]
    assert len(keys) > 100
    assert [name for name, key in keys if not key.get("description")] == []


def unknown_words(line):
    """Gives the subcommands and options in a line after `daews` that the CLI lacks."""
    command, words = typer.main.get_command(app), line.partition(" #")[0].split()
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        if words[0] not in command.commands and command.name == "pause":
            words.insert(0, "add")
        if words[0] not in command.commands:
            return words[:1]
        command = command.commands[words.pop(0)]
    options = {"--help", *(name for each in command.params for name in each.opts + each.secondary_opts)}
    return [word for word in words if word.startswith("--") and word not in options]


def test_every_command_that_the_manual_shows_exists():
    text = "\n".join(page.read_text() for page in MANUAL).replace("\\\n", "")
    in_blocks = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    lines = re.findall(r"`daews ([^`]+)`", text) + re.findall(
        r"^(?:\S+=\S+ )?daews (.*)", in_blocks, re.MULTILINE
    )
    assert len(lines) > 50
    assert {line: unknown for line in lines if (unknown := unknown_words(line))} == {}
    assert unknown_words("warning lsit") == ["lsit"]
    assert unknown_words("replay data --output x") == ["--output"]
