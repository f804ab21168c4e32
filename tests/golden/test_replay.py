"""What `daews replay` prints and writes. Only the command and its files are used."""

from html.parser import HTMLParser
from pathlib import Path

import pytest
from typer.testing import CliRunner

from support.golden_streams import STREAMS
from support.sidecar import write_config


class PageText(HTMLParser):
    """A page's words, with those of its charts, as a line for each block."""

    BLOCKS = frozenset(("h1", "h2", "h3", "h4", "p", "li", "tr", "dt", "div", "summary", "svg", "title"))

    def __init__(self, page: str) -> None:
        super().__init__()
        self.blocks, self._in_style = [[]], False
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self._in_style = tag == "style"
        if tag in self.BLOCKS:
            self.blocks.append([])

    def handle_data(self, data):
        if not self._in_style:
            self.blocks[-1] += data.split()

    def __str__(self) -> str:
        return "".join(" ".join(words) + "\n" for words in self.blocks if words)


@pytest.mark.parametrize("stream", STREAMS, ids=lambda stream: stream.__name__)
def test_a_replay_gives_its_golden_output(stream, app, assert_golden, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keys, reference, traffic = stream()
    traffic.write_parquet("traffic.parquet")
    if reference is not None:
        reference.write_parquet("reference.parquet")
        keys = keys | {"reference": "reference.parquet"}
    write_config(tmp_path, {"name": stream.__name__} | keys)

    result = CliRunner().invoke(app, ["replay", "traffic.parquet"], catch_exceptions=False)

    assert result.exit_code == 0, result.output
    outputs = {file.name: file.read_text("utf-8") for file in Path("report").iterdir()}
    outputs["report.txt"] = str(PageText(outputs.pop("report.html")))
    assert_golden(stream.__name__, outputs | {"terminal.txt": result.output})
