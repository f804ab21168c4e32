"""Writes a replay's two files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from daews.episodes.episode import Episode
from daews.errors import InputError
from daews.report.page import render_report
from daews.report.replay_result import ReplayResult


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
    outcomes: Sequence[ReplayResult], source: str, notes: Sequence[str], folder: Path
) -> tuple[Path, Path]:
    episodes = [(episode, outcome) for outcome in outcomes for episode in outcome.history.episodes]
    entries = [_entry(*each) for each in sorted(episodes, key=lambda each: each[0].raised_at)]
    alerts, report = folder / "alerts.json", folder / "report.html"
    with writing(folder):
        alerts.write_bytes(to_json(entries, indent=1, inf_nan_mode="null") + b"\n")
        report.write_text(render_report(outcomes, source, notes), encoding="utf-8")
        if any(outcome.history.model.version for outcome in outcomes):
            releases = [each for outcome in outcomes for each in outcome.history.releases]
            (folder / "releases.json").write_bytes(to_json(releases, indent=1) + b"\n")
    return alerts, report


def _entry(episode: Episode, outcome: ReplayResult) -> dict[str, Any]:
    """Without a clock, the engine counts each row as one second, so its times are numbers of rows."""
    entry = episode.model_dump(mode="json")
    if outcome.history.model.timestamp is None:
        for name in ("since", "raised_at", "resolved_at"):
            time = getattr(episode, name)
            entry[f"{name}_row"] = time and round(time.timestamp())
    return entry
