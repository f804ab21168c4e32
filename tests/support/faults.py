"""A sidecar whose clock a test can set, and a look into its store."""

import sqlite3
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import polars as pl
from typer.testing import CliRunner, Result

from daews.cli.main import app
from support.sidecar import Sidecar

_MARK = 16  # characters before the rows of a kept sample


class ShiftedSidecar(Sidecar):
    def __init__(self, config: Path, *flags: str, env: Mapping[str, str] | None = None, shift: float = 0):
        super().__init__(config, *flags, env=env)
        self._clock = config.with_name(f"clock-{id(self)}")
        launcher = Path(__file__).with_name("clock_launcher.py")
        self._command[:1] = [sys.executable, "-P", str(launcher), str(self._clock)]
        self.set_clock(shift)

    def set_clock(self, shift: float) -> None:
        """In seconds from the true time."""
        (draft := self._clock.with_suffix(".new")).write_text(repr(shift))
        draft.replace(self._clock)


@contextmanager
def meanwhile(act: Callable[[], object], pause: float = 0) -> Iterator[None]:
    """Repeats `act` on another thread until the block ends, and then raises what it raised."""
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(pause):
            act()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(repeat)
        try:
            yield
        finally:
            stop.set()
            running.result()


def daews(config: Path, *arguments: object, url: str | None = None, **options) -> Result:
    """A command on the store, in this process, which saves a start."""
    words = [*map(str, arguments), "--config", str(config)]
    return CliRunner().invoke(app, words, env={"DAEWS_STORE": url}, **options)


def execute(directory: Path, statement: str, *values: object) -> list[tuple]:
    with closing(sqlite3.connect(directory / "daews.db", timeout=60)) as database, database:
        return database.execute(statement, values).fetchall()


def scored_rows(directory: Path, model: str) -> pl.DataFrame:
    """What the engine was given for its latest windows. It keeps all the rows of windows this small."""
    found = execute(
        directory, "SELECT content FROM daews_parts WHERE model = ? AND name LIKE 'sample/%'", model
    )
    return pl.concat([pl.read_ipc_stream(part[_MARK:]) for (part,) in found]) if found else pl.DataFrame()
