"""Summaries that are made without a monitor's state, and the format in which they are posted."""

from copy import deepcopy
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl
import pytest

from daews.config.load import model_from
from daews.errors import InputError
from daews.ingest.input_table import InputTable
from daews.ingest.reference_file import reference_from
from daews.ingest.validation import validate_rows
from daews.monitor import summary_format
from daews.monitor.monitor import Monitor
from daews.monitor.summary_format import decode_part, decode_spec, encode_spec, read_posted, reference_id
from daews.monitor.window_inputs import WindowInputs
from daews.windows.cohorts import CohortIndex
from daews.windows.grid import WINDOW, Grid, cut, rows_of
from daews.windows.summaries.row_order import PreviousRows
from daews.windows.summaries.summarise import SummariserState
from daews.windows.summaries.summary import MERGING, RowCount, ValueCount
from support.summaries import summary_of

START = 1_577_836_800
KEYS = {
    "name": "m",
    "timestamp": "time",
    "id": "id",
    "window": "1h",
    "cohorts": ["site", "line"],
    "max_cohorts": 8,
    "features": {
        "x": {"type": "numeric", "max_slew": 0.01},
        "level": "numeric",
        "mode": "categorical",
        "vector": "embedding",
    },
}


def table(hours: range, rows_an_hour: int = 100, sites: int = 2) -> pl.DataFrame:
    numbers = np.arange(hours.start * rows_an_hour, hours.stop * rows_an_hour)
    rng, count = np.random.default_rng(hours.stop), len(numbers)
    columns = {
        "id": numbers - (numbers % 17 == 16),
        "time": START + numbers * 3600 / rows_an_hour,
        "site": [f"site-{number % sites}" for number in numbers],
        "line": rng.choice(["a", "b"], count),
        "unit": numbers % 10,
        "x": np.where(rng.random(count) < 0.05, np.nan, rng.normal(size=count)),
        "level": rng.integers(5, size=count),
        "mode": rng.choice(["auto", "manual", "new"][: 2 + (hours.start >= 0)], count),
        "vector": rng.normal(size=(count, 4)),
    }
    return pl.DataFrame(columns)


def started(**keys: object) -> Monitor:
    model = model_from(KEYS | keys)
    past = table(range(40)).with_columns(pl.col("time") - 40 * 3600, pl.col("mode").replace("new", "auto"))
    return Monitor.start(model, reference_from(InputTable(past), model, "the past"))


@pytest.fixture(scope="module", params=[None, "unit"], ids=["cohorts", "devices"])
def monitor(request) -> Monitor:
    return started(device=request.param)


def windowed(monitor: Monitor, rows: pl.DataFrame) -> pl.DataFrame:
    batch = validate_rows(InputTable(rows), monitor.model, None).batch
    return cut(batch, monitor.model.window, Grid.of(monitor.model), 10)[0]


def read(monitor: Monitor, count: int, chunks: list) -> tuple[WindowInputs, SummariserState]:
    spec = monitor.summary_spec()
    state = SummariserState(deepcopy(spec.cohort_index), PreviousRows(np.empty((len(spec.basis.numeric), 0))))
    return WindowInputs(spec, state, count, chunks), state


def assert_same(found: tuple[WindowInputs, SummariserState], expected: tuple[WindowInputs, SummariserState]):
    (one, its_state), (other, state) = found, expected
    assert its_state.cohort_index.names == state.cohort_index.names
    assert its_state.cohort_overflow == state.cohort_overflow
    assert its_state.devices.names.equals(state.devices.names)
    assert one.closed.unseen == other.closed.unseen
    pairs = [
        (one.closed.summary, other.closed.summary, MERGING),
        (
            one.closed.device_observations,
            other.closed.device_observations,
            vars(one.closed.device_observations),
        ),
        (one.breaks.sampled_rows(), other.breaks.sampled_rows(), ("times", "cohorts", "values")),
        (one.breaks.segment_sums, other.breaks.segment_sums, one.breaks.segment_sums._fields),
        (its_state.streams, state.streams, ("keys", "times", "values")),
    ]
    for left, right, names in pairs:
        for name in names:
            np.testing.assert_allclose(getattr(left, name), getattr(right, name), 0, 2e-3, err_msg=name)


def test_parts_give_what_their_rows_give_wherever_they_are_cut(monitor):
    rows, spec = windowed(monitor, table(range(4), sites=3)), monitor.summary_spec()
    last = rows_of(rows, 3, 4)
    parts = [
        spec.summarise(3, [rows_of(rows, 0, 3)]),
        *(spec.summarise(1, [piece]).at(3) for piece in (last[:1], last[1:45], last[45:])),
    ]
    expected = read(monitor, 4, [rows])
    tallies = expected[0].closed.summary
    assert tallies.row_tallies[..., RowCount.DUPLICATE].any()
    assert (
        tallies.value_tallies[..., [ValueCount.FLAT, ValueCount.STEEP, ValueCount.UNSEEN]]
        .any((0, 1, 2))
        .all()
    )
    assert_same(read(monitor, 4, parts), expected)


def test_a_posted_summary_gives_what_its_rows_give(monitor):
    fetched, rows = decode_spec(encode_spec(monitor.summary_spec())), table(range(1), 3000)
    posted = read_posted(summary_of(fetched, rows))
    assert posted.reference == reference_id(monitor.summary_spec())
    part = decode_part(posted, monitor.summary_spec())
    assert_same(read(monitor, 1, [part]), read(monitor, 1, [windowed(monitor, rows)]))


def test_merged_parts_are_a_part(monitor):
    rows, spec = windowed(monitor, table(range(1), 300)), monitor.summary_spec()
    merged = spec.summarise(1, [spec.summarise(1, [piece]) for piece in (rows[:140], rows[140:])])
    assert_same(read(monitor, 1, [merged]), read(monitor, 1, [rows]))


def test_cohorts_past_the_limit_only_count_for_all(monitor):
    rows = windowed(monitor, table(range(1), 1200, sites=9))
    found, state = read(monitor, 1, [monitor.summary_spec().summarise(1, [rows])])
    summary = found.closed.summary
    assert len(state.cohort_index) == 9
    assert summary.rows[0, 0] == rows["id"].n_unique()
    assert (
        state.cohort_overflow == summary.rows[0, 0] - summary.rows[0, state.cohort_index.members(0)].sum() > 0
    )


def test_a_summary_does_not_grow_with_its_rows_or_their_cohorts(monitor):
    fetched = decode_spec(encode_spec(monitor.summary_spec()))
    few, many = (len(summary_of(fetched, table(range(1), rows, sites=rows))) for rows in (5000, 20_000))
    assert many < 1.1 * few


def test_the_reference_id_follows_what_bins_the_rows_and_nothing_else(monitor):
    spec = monitor.summary_spec()
    same = replace(spec, cohort_index=CohortIndex(), model=spec.model.model_copy(update={"min_effect": 0.5}))
    other_zone = replace(spec, model=spec.model.model_copy(update={"timezone": "Asia/Tokyo"}))
    other_bins = replace(spec, basis=replace(spec.basis, bins=spec.basis.bins[::-1]))
    assert reference_id(same) == reference_id(spec)
    assert len({reference_id(each) for each in (spec, other_zone, other_bins)}) == 3


def test_a_job_without_the_sidecars_sensitive_key_is_told_so(monitor, monkeypatch):
    spec = replace(monitor.summary_spec(), model=model_from(KEYS | {"sensitive": ["id"]}))
    monkeypatch.setenv("DAEWS_SENSITIVE_KEY", "the-key-of-the-sidecar")
    body = encode_spec(spec)
    assert b"the-key" not in body
    monkeypatch.delenv("DAEWS_SENSITIVE_KEY")
    with pytest.raises(InputError, match="set DAEWS_SENSITIVE_KEY"):
        decode_spec(body)


@pytest.fixture(scope="module")
def message(monitor) -> dict:
    return msgspec.msgpack.decode(
        summary_of(decode_spec(encode_spec(monitor.summary_spec())), table(range(1)))
    )


def scaled(message: dict, name: str, factor: float) -> dict:
    values = np.frombuffer(message["summary"][name], "<f4") + np.float32(1)
    return {"summary": message["summary"] | {name: (values * np.float32(factor)).tobytes()}}


def with_rows(message: dict, change: pl.Expr) -> dict:
    return {
        "sample": pl.read_ipc_stream(message["sample"]).with_columns(change).write_ipc_stream(None).getvalue()
    }


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda _: {"format": 2}, "has format 2, and this daews has 1; install the same version"),
        (lambda _: {"extra": 1}, "unknown field `extra`"),
        (lambda _: {"rows": 0}, "no rows"),
        (lambda _: {"rejected": {"whim": 1}}, "Invalid enum value"),
        (lambda found: {"rows": found["rows"] + 1}, "do not add up"),
        (lambda found: {"last": found["first"] + 1}, "outside its span"),
        (lambda found: {"last": found["first"] + 3_600_000_000}, "more than one window of 1h"),
        (lambda found: {"cohorts": found["cohorts"][1:]}, "has not the shape"),
        (lambda found: {"cohorts": [[0, "a\nb"], *found["cohorts"][1:]]}, "a name is not as"),
        (lambda found: {"cohorts": [[7, "a"], *found["cohorts"][1:]]}, "of no split"),
        (lambda found: {"cohorts": found["cohorts"][:1] * 2}, "a cohort twice"),
        (lambda found: {"devices": list(map(str, range(11)))}, "too many devices|has not the shape"),
        (lambda found: scaled(found, "counts", -1), "do not add up"),
        (lambda found: scaled(found, "counts", 3), "do not add up"),
        (lambda found: scaled(found, "waves", np.inf), "`waves` is not finite"),
        (lambda _: {"segment_sums": {}}, "needs the arrays"),
        (lambda _: {"unseen": {99: "a"}}, "names no column"),
        (lambda found: {"looks": found["looks"][:200]}, "no Arrow stream"),
        (lambda found: {"sample": found["looks"]}, "not the model's columns"),
        (lambda found: with_rows(found, pl.col(WINDOW) + 1), "more than one window"),
        (lambda found: with_rows(found, pl.col("value:x") / 0), "not finite"),
    ],
)
def test_a_summary_that_no_rows_could_give_is_refused(monitor, message, change, complaint):
    with pytest.raises(InputError, match=complaint):
        posted = read_posted(msgspec.msgpack.encode(message | change(message)))
        summary_format.span_of(posted, monitor.model)
        decode_part(posted, monitor.summary_spec())


def test_the_arrays_of_format_1_stay_as_they_are(monitor, message):
    """A change here needs a new `FORMAT`, since jobs and sidecars are upgraded at different times."""
    assert message["format"] == 1
    cohorts, columns, bins, terms = 5, 4, monitor.model.bins, sum(monitor.baseline.basis.terms)
    assert {name: len(each) // cohorts for name, each in message["summary"].items()} == {
        "row_tallies": 3 * 8,
        "value_tallies": columns * 10 * 4,
        "counts": (columns + 2) * bins * 4,
        **dict.fromkeys(("totals", "low", "high", "jumps"), columns * 8),
        "waves": terms * 4,
        "newest": 8,
    }
