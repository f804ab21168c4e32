"""What `daews replay` prints and writes. Only the command and its files are used."""

from concurrent.futures import ProcessPoolExecutor
from html.parser import HTMLParser
from multiprocessing import get_context
from pathlib import Path

import pytest

from daews.offline.training.portable_arithmetic import PORTABLE_ARITHMETIC
from support.golden_streams import STREAMS
from support.sidecar import write_config
from support.worker_commands import run_command


class PageText(HTMLParser):
    """A page's words, with those of its charts, as a line for each block."""

    BLOCKS = frozenset(("h1", "h2", "h3", "h4", "p", "li", "tr", "dt", "div", "summary", "title"))

    def __init__(self, page: str) -> None:
        super().__init__()
        self.blocks, self._in_style = [[]], False
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self._in_style = tag in ("style", "script")
        if tag in self.BLOCKS:
            self.blocks.append([])

    def handle_data(self, data):
        if not self._in_style:
            self.blocks[-1] += data.split()

    def __str__(self) -> str:
        return "".join(" ".join(words) + "\n" for words in self.blocks if words)


@pytest.fixture(scope="module")
def worker():
    """One process for all replays, since NumPy has already chosen its routines in this one."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in PORTABLE_ARITHMETIC.items():
            patch.setenv(name, value)
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            yield pool


@pytest.mark.parametrize("stream", STREAMS, ids=lambda stream: stream.__name__)
def test_a_replay_gives_its_golden_output(stream, worker, entry_point, assert_golden, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keys, reference, traffic = stream()
    traffic.write_parquet("traffic.parquet")
    if reference is not None:
        reference.write_parquet("reference.parquet")
        keys = keys | {"reference": "reference.parquet"}
    write_config(tmp_path, {"name": stream.__name__} | keys)

    status, printed = worker.submit(
        run_command, entry_point, tmp_path, ["replay", "traffic.parquet"]
    ).result()

    assert status == 0, printed
    outputs = {file.name: file.read_text("utf-8") for file in Path("report").iterdir()}
    outputs["report.txt"] = str(PageText(outputs.pop("report.html")))
    assert_golden(stream.__name__, outputs | {"terminal.txt": printed})
