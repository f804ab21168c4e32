"""The families of generated streams that the shipped encoders learn from.

None draws from a held-out range.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from hashlib import sha256
from pathlib import Path

import numpy as np
import polars as pl

from daews.offline.scenarios.background import seasons
from daews.offline.scenarios.changes import Change, apply, times_of
from daews.offline.scenarios.effects import EffectContext
from daews.offline.scenarios.events import ALL
from daews.offline.scenarios.scenario import Scenario, generate
from daews.offline.scenarios.settings import TRAINING, Settings
from daews.offline.training import tuning
from daews.offline.training.recording_cache import cached
from daews.offline.training.recordings import Recording, record

# Gaps vary widely, or the network would learn that nothing happens soon after a start or an event.
_LAYERED = replace(TRAINING, embedding_chance=0.5, grounding_chance=0.5, gap=(8, 112))
_FEATURES_ONLY = replace(_LAYERED, label_chance=0, embedding_chance=0, grounding_chance=0)
_STORMY = replace(
    _FEATURES_ONLY,
    name="stormy",
    window_minutes=1440,
    reference_windows=168,
    cohorts=(1, 4),
    features=(2, 5),
    shared_noise=(0.26, 0.6),
    cohort_noise=(0.03, 0.2),
    tail=(2.6, 3.9),
    size=(0.3, 1.5),
)
_SLOW = replace(
    _LAYERED,
    name="slow",
    window_memory=(0.81, 0.88),
    duration=(41, 60),
    ramp=(61, 80),
    ramp_power=(0.8, 1.2),
    period=(23, 28),
)
# A reference of a few weeks knows one season only.
_SEASONAL = replace(_STORMY, name="seasonal", reference_windows=56, shared_noise=(0.02, 0.18))
FAMILIES = (
    _LAYERED,
    _STORMY,
    replace(_LAYERED, name="noisy", shared_noise=(0.26, 0.4), window_memory=(0.3, 0.65), tail=(3, 3.9)),
    _SLOW,
    _LAYERED,
    replace(
        _STORMY, name="stormy hours", window_minutes=60, reference_windows=672, shared_noise=(0.02, 0.18)
    ),
    replace(
        _STORMY, name="stormy fleet", reference_windows=364, cohorts=(7, 12), features=(8, 10), rows=(16, 24)
    ),
    _SEASONAL,
    replace(_SEASONAL, name="seasonal quarter days", window_minutes=360, reference_windows=168),
)


def recordings(
    families: tuple[Settings, ...], seeds: Iterable[int], cache: Path | None
) -> Iterator[Recording]:
    """Yields a recording for each seed, taking the families in turn."""
    for seed in seeds:
        settings = families[seed % len(families)]
        key = f"{settings.name} {seed} {sha256(repr(settings).encode()).hexdigest()[:8]}"
        yield cached(cache, key, partial(_recording, settings, seed))


def _recording(settings: Settings, seed: int) -> Recording:
    scenario = generate(settings, seed)
    if settings.name.startswith(("stormy", "seasonal")):
        seasonal = settings.name.startswith("seasonal")
        scenario = _with_disturbances(scenario, np.random.default_rng(seed), seasonal=seasonal)
    if scenario.reference["site"].n_unique() == 1:
        scenario = replace(scenario, model=scenario.model.model_copy(update={"cohorts": ()}))
    return record(scenario.replay, scenario.events, scenario.horizon)


def _with_disturbances(scenario: Scenario, rng: np.random.Generator, *, seasonal: bool) -> Scenario:
    """Adds unusual days, weeks and seasons that are not drift, to the reference and the live rows."""
    model, rows = scenario.model, pl.concat([scenario.reference, scenario.live], how="vertical_relaxed")
    context, length = EffectContext(model, scenario.reference, rng), model.window.micros
    first, last = times_of(rows, context)[[0, -1]] // length
    windows, height = int(last - first) + 1, rng.uniform(*tuning.BURST_HEIGHT)
    shifts = np.zeros((len(model.features), windows))
    for start in np.flatnonzero(rng.random(windows) < tuning.BURST_CHANCE):
        loadings = rng.normal(size=(len(shifts), 1)) * (
            rng.random((len(shifts), 1)) < tuning.BURST_FEATURE_CHANCE
        )
        shifts[:, start : start + rng.integers(*tuning.BURST_LENGTH)] += height * rng.exponential() * loadings
    if rng.random() < tuning.SPELL_CHANCE:
        spell = int(rng.integers(*tuning.SPELL_LENGTH))
        levels = rng.standard_t(tuning.SPELL_TAIL, (len(shifts) + 1, windows // spell + 1))
        levels = levels.repeat(spell, axis=1)[:, :windows]
        spell_height = rng.uniform(*tuning.SPELL_HEIGHT)
        common = rng.normal(size=(len(shifts), 1)) * levels[0]
        shifts += spell_height * (levels[1:] + common) / 2
    if seasonal:
        shifts += seasons(rng, len(shifts), np.arange(windows) * length)
    changes = [
        Change("shift", (name,), ALL, int(first) * length, length, strengths)
        for name, strengths in zip(model.features, shifts, strict=True)
    ]
    rows, past = apply(rows, changes, context), scenario.reference.height
    return replace(scenario, reference=rows[:past], live=rows[past:])
