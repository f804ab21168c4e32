"""Builds a scenario: a model, its reference, live rows and the labelled events in them."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import yaml

from daews.config.schema import Model
from daews.config.sources import InMemory
from daews.errors import InputError
from daews.ingest.input_table import InputTable
from daews.ingest.reference_file import read_reference
from daews.ingest.traffic_file import Traffic
from daews.layers.registry import replay_with_layers
from daews.monitor.outputs.timeline import History
from daews.offline.scenarios.background import START, draw_model, draw_rows, with_outcomes
from daews.offline.scenarios.changes import apply, times_of
from daews.offline.scenarios.effects import EffectContext
from daews.offline.scenarios.events import Event
from daews.offline.scenarios.plan import Planner
from daews.offline.scenarios.settings import Settings
from daews.windows.grid import Grid

_REFERENCE = "reference.parquet"


@dataclass(frozen=True)
class Scenario:
    model: Model
    reference: pl.DataFrame
    live: pl.DataFrame
    events: list[Event]
    horizon: int  # microseconds

    def replay(self) -> History:
        """Replays the live rows through every layer, as `daews replay` would."""
        model = self.model.model_copy(update={"reference": InMemory(_REFERENCE, self.reference)})
        traffic = Traffic.of_table(InputTable(self.live), "the scenario", model)
        return replay_with_layers(model, read_reference(model), traffic)

    def write(self, folder: Path) -> None:
        """Writes daews.yaml, reference.parquet, live.parquet and events.json into the folder."""
        keys = self.model.model_dump(mode="json", exclude_defaults=True) | {"reference": _REFERENCE}
        (folder / "daews.yaml").write_text(yaml.safe_dump({"models": [keys]}, sort_keys=False), "utf-8")
        self.reference.write_parquet(folder / _REFERENCE)
        self.live.write_parquet(folder / "live.parquet")
        events = [each.model_dump(mode="json", exclude_none=True) for each in self.events]
        (folder / "events.json").write_text(json.dumps(events, indent=2) + "\n", "utf-8")


def generate(settings: Settings, seed: int) -> Scenario:
    """Generates a whole scenario. The same settings and seed give the same one."""
    rng = _generator(settings, seed)
    model = draw_model(settings, rng)
    rows = draw_rows(model, settings, rng)
    start = START + settings.reference_windows * model.window.micros
    reference_rows = int(np.searchsorted(rows["timestamp"].dt.epoch("us").to_numpy(), start))
    events, changes = Planner(model, _cohorts(model, rows), settings, rng).plan(start, settings.live_windows)
    # Features move before the labels are drawn from them, so that covariate drift leaves P(Y | X) alone.
    before_labels = [each for each in changes if each.effect in ("shift", "spread")]
    after_labels = [each for each in changes if each.effect not in ("shift", "spread")]
    rows = with_outcomes(
        apply(rows, before_labels, EffectContext(model, rows[:reference_rows], rng)),
        model,
        reference_rows,
        rng,
    )
    live = apply(rows[reference_rows:], after_labels, EffectContext(model, rows[:reference_rows], rng))
    return Scenario(model, rows[:reference_rows], live, events, settings.horizon * model.window.micros)


def inject(
    model: Model, reference: pl.DataFrame, live: pl.DataFrame, settings: Settings, seed: int
) -> Scenario:
    """Adds generated events to real rows.

    Their timestamp must be a Datetime with a zone. The settings of the background are not used.
    """
    if not (model.timestamp and model.window.micros):
        raise InputError(f"model {model.name}: injecting events needs `timestamp` and a `window` of time")
    rng = _generator(settings, seed)
    live = live.drop_nulls(model.timestamp).sort(model.timestamp, maintain_order=True)
    context = EffectContext(model, reference, rng)
    times, length = times_of(live, context), model.window.micros
    grid = Grid.of(model)
    start = int(grid.start(grid.number(times[:1]))[0])
    events, changes = Planner(model, _cohorts(model, live), settings, rng).plan(
        start, int(times[-1] - start) // length
    )
    return Scenario(model, reference, apply(live, changes, context), events, settings.horizon * length)


def _generator(settings: Settings, seed: int) -> np.random.Generator:
    """Returns a random generator. One seed gives unrelated streams in different families."""
    return np.random.default_rng([seed, zlib.crc32(settings.name.encode())])


def _cohorts(model: Model, rows: pl.DataFrame) -> list[str]:
    """Returns the cohorts that have enough rows for an event in them to be scored."""
    assert model.timestamp
    times = rows[model.timestamp].dt.epoch("us") // model.window.micros
    enough = times.n_unique() * model.min_rows
    cohorts = []
    for column in model.cohorts:
        sizes = rows[column].drop_nulls().cast(pl.String).value_counts(name="_rows").sort(column)
        cohorts += [f"{column}={value}" for value, size in sizes.rows() if size >= enough]
    return cohorts
