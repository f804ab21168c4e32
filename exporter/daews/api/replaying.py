"""`daews.replay`, which the command of that name calls too."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, get_args

import polars as pl

from daews.api.guessing import model_for_replay
from daews.api.inputs import AnyData, AnyPath, as_source
from daews.api.report import Report
from daews.config.load import load_config
from daews.config.schema import Model
from daews.config.sources import Source
from daews.errors import InputError
from daews.ingest.reference_file import Reference, read_reference
from daews.ingest.sources.reading import OpenSource
from daews.ingest.standard_order import stream_with_standard_ties
from daews.ingest.traffic_file import Traffic, models_for
from daews.layers.registry import replay_recorded
from daews.monitor.outputs.timeline import History
from daews.report.page import render_report
from daews.report.replay_result import ReplayResult
from daews.report.terminal import terminal_lines
from daews.report.write import alerts_json, prepare_folder, write_outputs
from daews.windows.schedules.recorded import ReplayWindows

AlertKind = Literal["drift", "quality", "any"]
_TIME = pl.Datetime("us", "UTC")
_FRAME_SCHEMA = pl.Schema(
    {
        **dict.fromkeys(("id", "model", "kind", "diagnosis"), pl.String()),
        "level": pl.Int64(),
        "fired": pl.Boolean(),
        **dict.fromkeys(("since", "raised_at", "resolved_at"), _TIME),
        **dict.fromkeys(("features", "cohorts", "segment"), pl.List(pl.String)),
        **dict.fromkeys(("impact", "summary"), pl.String()),
    }
)


@dataclass(frozen=True, repr=False)
class ReplayReport(Report):
    """What would have happened if the sidecar had been sent the data."""

    results: Sequence[ReplayResult]  # one for each model
    source: str
    skipped: Sequence[str] = ()  # a sentence on each model of the config that was not replayed

    @cached_property
    def alerts(self) -> list[dict[str, Any]]:
        """The entries of alerts.json: every episode in order of time, whether or not it fired."""
        entries: list[dict[str, Any]] = json.loads(alerts_json(self.results))
        return entries

    def fired(self, kind: AlertKind = "any") -> list[dict[str, Any]]:
        """Returns the entries of `alerts` that would have notified someone."""
        if kind not in get_args(AlertKind):
            raise InputError(f"{kind!r} is no kind of alert; choose drift, quality or any")
        return [alert for alert in self.alerts if alert["firing"] and kind in ("any", alert["kind"])]

    @property
    def notes(self) -> list[str]:
        """Sentences on what was assumed, left out or could not be checked."""
        return [*self.skipped, *(note for result in self.results for note in result.notes)]

    @property
    def settings(self) -> list[dict[str, Any]]:
        """Each model's keys, the guessed ones included. With a `reference`, they are a config's `models`."""
        models = (result.history.model for result in self.results)
        return [
            model.model_dump(mode="json", exclude={"reference"}, exclude_defaults=True) for model in models
        ]

    def to_frame(self) -> pl.DataFrame:
        """Returns a row for each entry of `alerts`. Without timestamps, the times are row numbers."""
        rows = [
            alert
            | {"fired": bool(alert["firing"]), "impact": alert["impact"]["verdict"]}
            | {name: _time(alert[name]) for name, dtype in _FRAME_SCHEMA.items() if dtype == _TIME}
            for alert in self.alerts
        ]
        frame = pl.DataFrame({name: [row[name] for row in rows] for name in _FRAME_SCHEMA}, _FRAME_SCHEMA)
        if any(result.history.model.timestamp for result in self.results):
            return frame
        return frame.with_columns(pl.col(_TIME).dt.epoch("s"))

    def to_html(self) -> str:
        return render_report(self.results, self.source, self.skipped)

    def save(self, folder: AnyPath) -> tuple[Path, Path]:
        """Writes what `daews replay` writes, and returns the paths of alerts.json and report.html."""
        prepare_folder(Path(folder))
        return write_outputs(self.results, self.source, self.skipped, Path(folder))

    def __repr__(self) -> str:
        lines = (text for result in self.results for text, _ in terminal_lines(result))
        return "\n".join([*self.skipped, *lines])


def replay(
    data: AnyData,
    reference: AnyData | None = None,
    *,
    config: AnyPath | None = None,
    model: str | None = None,
    on_progress: Callable[[str, int, int], None] = lambda *_: None,
    **settings: Any,
) -> ReplayReport:
    """Runs past data through the sidecar's statistics, and reports the alerts that would have fired.

    Args:
        data: A pandas, Polars or Arrow frame; files, globs, folders or s3:// URLs; or a `daews.Query`.
        reference: The rows that show what is normal, in any of those forms. It replaces a config's.
        config: A daews.yaml, in place of `settings`.
        model: The one model of the config to replay. By default, all whose columns the data has.
        on_progress: It is told a model's name, how many windows are scored, and how many there are.
        **settings: A model's config keys, such as `timestamp`, `window`, `cohorts`, `features`,
            `prediction` and `label`. Those left out are guessed, and None switches a guess off.

    Raises:
        InputError: The data or the settings are unusable. The message names the cause.
    """
    source = as_source(data, "data", "the data")
    past = None if reference is None else as_source(reference, "reference", "the reference")
    path = None if config is None else Path(config)
    configured, guesses = configured_models(source, past, path, settings)
    opened = OpenSource(source)
    models, skipped = models_for(opened.first, source, configured, model)
    traffic = [Traffic(opened, each) for each in models]  # A missing column fails before any work.
    results = [_replay_model(each, path, guesses, partial(on_progress, each.model.name)) for each in traffic]
    return ReplayReport(results, source.name, skipped)


def configured_models(
    data: Source, reference: Source | None, config: Path | None, settings: Mapping[str, Any]
) -> tuple[Sequence[Model], list[str]]:
    """Returns the models, and sentences on what was guessed."""
    if config is None:
        model, guesses = model_for_replay(data, reference, settings)
        return [model], guesses
    if settings:
        raise InputError(f"{min(settings)}: pass `config` or settings, and not both; put the key in {config}")
    models = load_config(config, need_files=reference is None).models
    return [each.model_copy(update={"reference": reference or each.reference}) for each in models], []


def _replay_model(
    traffic: Traffic, config: Path | None, guesses: list[str], on_progress: Callable[[int, int], None]
) -> ReplayResult:
    model = traffic.model
    reference = read_reference(model, config) if model.reference else None
    batches: Iterable[pl.DataFrame] = traffic
    if not model.window.rows:  # Such windows are defined by the order of the rows.
        batches, reference = stream_with_standard_ties(traffic), reference and reference.with_standard_ties()
    recorded = ReplayWindows.of_stream(batches, model)
    history = replay_recorded(model, reference, recorded, traffic.source, on_progress)
    return result_of(history, reference, traffic, guesses)


def result_of(
    history: History, reference: Reference | None, traffic: Traffic, guesses: list[str]
) -> ReplayResult:
    notes = [*(reference.notes if reference else []), *traffic.notes, *history.notes, *guesses]
    return ReplayResult(
        history, traffic.rows, dict(traffic.rejected), traffic.examples, list(dict.fromkeys(notes))
    )


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
