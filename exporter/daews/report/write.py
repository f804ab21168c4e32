"""Writes a replay's two files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import TypeAdapter

from daews.errors import InputError
from daews.policy.episode import Episode
from daews.report.outcome import Outcome
from daews.report.page import render_report


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"--out: cannot write into {folder}: {error.strerror}; name another folder"
        ) from None


def prepare_folder(folder: Path) -> None:
    """Called before the replay, so that a bad --out costs no time."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)


def write_outputs(
    outcomes: Sequence[Outcome], source: str, notes: Sequence[str], folder: Path
) -> tuple[Path, Path]:
    episodes = [episode for outcome in outcomes for episode in outcome.history.episodes]
    episodes.sort(key=lambda episode: episode.raised_at)
    alerts, report = folder / "alerts.json", folder / "report.html"
    with writing(folder):
        alerts.write_bytes(TypeAdapter(list[Episode]).dump_json(episodes, indent=1) + b"\n")
        report.write_text(render_report(outcomes, source, notes), encoding="utf-8")
    return alerts, report
