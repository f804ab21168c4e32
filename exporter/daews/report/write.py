"""Writes a replay's alerts.json, report.html and releases.json."""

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
    """Turns a failure to write into the folder into a message about --out."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"--out: cannot write into {folder}: {error.strerror}; name another folder"
        ) from None


def prepare_folder(folder: Path) -> None:
    """Makes the output folder. Commands call this first, so that a bad --out costs no time."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)


def write_outputs(
    results: Sequence[ReplayResult], source: str, notes: Sequence[str], folder: Path
) -> tuple[Path, Path]:
    alerts, report = folder / "alerts.json", folder / "report.html"
    with writing(folder):
        alerts.write_bytes(alerts_json(results))
        report.write_text(render_report(results, source, notes), encoding="utf-8")
        if any(result.history.model.version for result in results):
            releases = [each for result in results for each in result.history.releases]
            (folder / "releases.json").write_bytes(to_json(releases, indent=1) + b"\n")
    return alerts, report


def alerts_json(results: Sequence[ReplayResult]) -> bytes:
    episodes = [(episode, result) for result in results for episode in result.history.episodes]
    entries = [_entry(*each) for each in sorted(episodes, key=lambda each: each[0].raised_at)]
    return to_json(entries, indent=1, inf_nan_mode="null") + b"\n"


def _entry(episode: Episode, result: ReplayResult) -> dict[str, Any]:
    """Returns an episode's entry in alerts.json.

    Without timestamps, each row counts as one second, so the entry also gives its times as row numbers.
    """
    entry = episode.model_dump(mode="json")
    if result.history.model.timestamp is None:
        for name in ("since", "raised_at", "resolved_at"):
            time = getattr(episode, name)
            entry[f"{name}_row"] = time and round(time.timestamp())
    return entry
