"""The generator's labels must be true of its rows."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from daews.config.schema import Model
from daews.errors import InputError
from daews.offline.scenarios.events import DRIFT_KINDS, SHAPES
from daews.offline.scenarios.plan import Planner
from daews.offline.scenarios.scenario import generate, inject
from daews.offline.scenarios.settings import HELD_OUT, TRAINING

SMALL = replace(TRAINING, reference_windows=48, live_windows=160, gap=(10, 20), cohorts=(2, 2))
WHOLE = replace(SMALL, label_chance=1, embedding_chance=1, grounding_chance=1)
PLAIN = replace(
    WHOLE,
    **dict.fromkeys(("cycle", "shared_noise", "cohort_noise", "row_memory"), (0, 0)),
    shapes=("abrupt",),
    size=(1, 1),
    rows=(60, 60),
    confined_chance=0,
    precursor_chance=0,
)


def inside(events, early=False):
    spans = ((each.precursor if early and each.precursor else each.onset, each.end) for each in events)
    return pl.any_horizontal(pl.col("timestamp").is_between(*span, closed="left") for span in spans)


def test_a_seed_gives_one_scenario():
    first, again, other = (generate(WHOLE, seed) for seed in (1, 1, 2))
    assert first.live.equals(again.live)
    assert first.events == again.events != other.events


def test_the_families_share_no_background_and_no_timing():
    same = {"size", "faintness", "cohort_noise", "gap"}
    for name, span in vars(TRAINING).items():
        if isinstance(span, tuple) and not isinstance(span[0], str) and name not in same:
            other = getattr(HELD_OUT, name)
            assert span[1] < other[0] or other[1] < span[0], name
    assert all(each.lead[1] <= each.horizon for each in (TRAINING, HELD_OUT))


def test_every_kind_comes_in_every_shape_with_and_without_a_precursor():
    planner = Planner(generate(WHOLE, 0).model, ["site=s0"], WHOLE, np.random.default_rng(0))
    events, _ = planner.plan(0, 40_000)
    found = {(each.kind, each.shape, bool(each.precursor)) for each in events}
    drifts = {(kind, shape, early) for kind in DRIFT_KINDS for shape in SHAPES for early in (False, True)}
    assert found == drifts | {(kind, None, False) for kind in ("transient", "fault", "false_precursor")}


@pytest.mark.parametrize("kind", ["covariate", "label", "concept", "representation", "grounding"])
def test_each_kind_moves_what_defines_it(kind):
    scenario = generate(replace(PLAIN, kinds=(kind,)), 3)
    event = scenario.events[0]
    before, during = scenario.reference, scenario.live.filter(inside([event]))

    def moved(value):
        a, b = (rows.select(value).to_numpy() for rows in (before, during))
        a, b = (np.stack(each[:, 0]) if each.dtype == object else each for each in (a, b))
        return np.abs([(b.mean(0) - a.mean(0)) / a.std(0), np.log(b.std(0) / a.std(0))]).max() > 0.2

    # While P(Y | X) holds, the errors are uncorrelated with the prediction.
    errors = (pl.col("y") - pl.col("p")) * (pl.col("p") - before["p"].mean())
    found = {
        "features": moved(pl.col("^x.*$")),
        "prevalence": abs(during["y"].mean() - before["y"].mean()) > 0.15,
        "relation": during.select(errors.mean()).item() < -0.025,
        "embedding": moved(pl.col("embedding").arr.to_struct().struct.unnest()),
        "scores": moved(pl.col("unsupported_claims", "contradiction")),
    }
    own = {"covariate": "features", "label": "prevalence", "concept": "relation"}
    own |= {"representation": "embedding", "grounding": "scores"}
    follows = {"covariate": {"prevalence"}, "label": {"features", "relation"}}.get(kind, set())
    assert {name for name, has in found.items() if has} - follows == {own[kind]}


def test_injection_changes_only_the_labelled_times_and_cohorts():
    real = generate(replace(WHOLE, kinds=(), live_windows=1500, rows=(15, 15)), 0)
    made = inject(real.model, real.reference, real.live, SMALL, 4)
    outside = ~inside(made.events, early=True)
    assert made.live.filter(outside).equals(real.live.filter(outside))
    for event in made.events:
        own = pl.col("site") == event.cohorts[0].removeprefix("site=")
        if event.kind != "false_precursor":
            assert not made.live.filter(inside([event])).equals(real.live.filter(inside([event])))
        if event.cohorts != ("all",):
            assert made.live.filter(inside([event]), ~own).equals(real.live.filter(inside([event]), ~own))


def test_injection_keeps_limits_and_codes_for_missing():
    real = generate(replace(SMALL, kinds=()), 0)
    features = {"x": {"type": "numeric", "min": 0, "max": 9, "missing": [-200]}}
    model = Model(name="m", timestamp="timestamp", features=features)
    x = (pl.col("id").cast(pl.Int64) % 11).replace(10, -200)
    reference, live = (rows.select("timestamp", x=x) for rows in (real.reference, real.live))
    made = inject(model, reference, live, replace(SMALL, kinds=("covariate",)), 0).live
    assert (made["x"] != live["x"]).any()
    assert ((made["x"] == -200) == (live["x"] == -200)).all()
    assert made["x"].filter(made["x"] != -200).is_between(0, 9).all()
    with pytest.raises(InputError, match="no column for these events"):
        inject(model, reference, live, replace(SMALL, kinds=("label",)), 0)
