"""`daews.compare`, as a data scientist calls it."""

import html
import re
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import daews
from daews.comparison import two_sample


def customers(seed, count=2000):
    rng = np.random.default_rng(seed)
    base = rng.normal(size=count)
    return pd.DataFrame(
        {
            "age": 40 + 10 * base,
            "spend": np.exp(8 + 0.4 * base + 0.1 * rng.normal(size=count)),
            "visits": rng.poisson(3, count),
            "plan": rng.choice(["free", "plus", "team"], count, p=[0.7, 0.2, 0.1]),
            "site": rng.choice(["north", "south"], count),
        }
    )


REFERENCE, CURRENT = customers(0), customers(1)


@pytest.mark.parametrize(
    "convert", [lambda rows: rows, pl.from_pandas, lambda rows: pl.from_pandas(rows).lazy(), pa.table]
)
def test_any_frame_gives_the_changed_columns_most_changed_first(convert):
    changed = CURRENT.assign(age=CURRENT["age"] + 4, visits=CURRENT["visits"] + 3)
    result = daews.compare(convert(REFERENCE), convert(changed))
    assert (result.state, result.drifted) == ("drift", ["visits", "age"])
    age = result.to_pandas().set_index("column").loc["age"]
    assert age["effect"] == pytest.approx(0.4, abs=0.08)
    assert age["current_mean"] == pytest.approx(changed["age"].mean())
    assert age["finding"].startswith("up by 0.")


@pytest.mark.parametrize(
    ("change", "state", "drifted", "words"),
    [
        (lambda rows: rows, "fine", [], "no difference"),
        (lambda rows: rows.sort_values(["plan", "age"]), "fine", [], "no difference"),
        (lambda rows: rows.head(5), "unjudged", [], "too few"),
        (lambda rows: rows.assign(age=40 + 1.5 * (rows["age"] - 40)), "drift", ["age"], "more spread out"),
        (lambda rows: rows.assign(age=40), "drift", ["age"], "alike"),
        (lambda rows: rows.replace({"plan": {"team": "Team"}}), "drift", ["plan"], "'Team', against 0.0%"),
        (lambda rows: rows.assign(spend=rows["spend"].to_numpy()[::-1]), "drift", [], "no longer fit"),
        (lambda rows: rows.drop(columns="age"), "fault", ["age"], "100% of the rows came without"),
        (lambda rows: rows.assign(age=rows["age"].mask(rows.index % 5 == 0)), "fault", ["age"], "20% of"),
        (lambda rows: rows.assign(age=[*rows["age"][200:], *["n/a"] * 200]), "fault", ["age"], "wrong type"),
    ],
)
def test_each_kind_of_change_is_named(change, state, drifted, words):
    result = daews.compare(REFERENCE.sort_values("spend"), change(CURRENT))
    assert (result.state, result.drifted) == (state, drifted)
    assert words in repr(result)
    assert words in html.unescape(result.to_html())


def test_a_change_in_one_cohort_is_placed_there():
    changed = CURRENT.assign(age=CURRENT["age"] + 10 * (CURRENT["plan"] == "team"))
    found = daews.compare(REFERENCE, changed, cohorts=["plan"]).to_frame()
    assert found.row(0)[:3] == ("age", "plan=team", "drift")
    assert set(found.filter(state="drift")["cohort"]) <= {"plan=team", "all"}


def test_a_constant_and_a_label_are_compared_but_row_numbers_and_times_are_not():
    def rows(frame, first, version, rate):
        positions = np.arange(first, first + len(frame))
        return frame.assign(
            n=positions, at=pd.to_datetime(positions, unit="h"), build=version, target=positions % 100 < rate
        )

    result = daews.compare(rows(REFERENCE, 0, "a", 10), rows(CURRENT, 5000, "b", 40))
    assert result.drifted == ["build", "target"]


def test_a_personal_column_is_compared_without_showing_its_values():
    reference, current = (rows.assign(email=rows["plan"] + "@example.com") for rows in (REFERENCE, CURRENT))
    result = daews.compare(
        reference.assign(salary=47_000 + 1000 * reference["visits"]),
        current.assign(salary=83_000 + 1000 * current["visits"], email="x@example.com"),
    )
    assert set(result.drifted) == {"salary", "email"}
    assert not re.search(
        r"example\.com|[58][0-9],[0-9]{3}|[58][0-9]{4}\.", result.to_html().partition("<script")[0]
    )
    assert result.to_frame().filter(column="salary")["current_mean"].item() is None


def test_a_change_in_a_texts_length_names_the_text():
    reference, current = (
        pl.DataFrame({"prompt": [f"{words} {n}" for n in range(300)]})
        for words in ("how do I reset it", "reset")
    )
    assert daews.compare(reference, current, features={"prompt": "text"}).drifted == ["prompt"]


def test_repeated_ids_are_a_fault():
    reference, current = (rows.assign(id=[f"r{n}" for n in rows.index]) for rows in (REFERENCE, CURRENT))
    result = daews.compare(reference, pd.concat([current, current[:500]]))
    assert (result.state, result.drifted) == ("fault", ["id"])


def test_a_difference_that_is_certain_but_small_needs_a_lower_min_effect():
    rng = np.random.default_rng(0)
    reference, current = (pl.DataFrame({"x": rng.normal(mean, 1, 60_000)}) for mean in (0, 0.05))
    assert daews.compare(reference, current).drifted == []
    assert daews.compare(reference, current, min_effect=0.02).drifted == ["x"]


def test_the_types_and_indexes_of_pandas_are_read():
    def awkward(rows, shift):
        gap = rows.index % 10 == 0
        age = rows["age"] + shift
        columns = {
            "nullable": age.round().astype("Int64").mask(gap),
            "arrow": age.astype("float64[pyarrow]"),
            "decimal": [Decimal(f"{value:.2f}") for value in age],
            "objects": age.astype(object).mask(gap, None),
            "sparse": age.astype(pd.SparseDtype()),
            "half": age.astype("float16"),
            "flag": (age > 40).astype("boolean").mask(gap),
            "band": pd.cut(age, [0, 30, 40, 50, 100]),
            "code": pd.Categorical((age // 10).astype(int)),
            "text": (age // 20).astype("string").radd("group ").mask(gap),
            "waited": pd.to_timedelta(age, unit="s"),
            7: age,
        }
        levels = [pd.period_range("2026-01-01", periods=len(rows), freq="h"), age.rename("level")]
        return pd.DataFrame(columns).set_index(levels)

    result = daews.compare(awkward(REFERENCE, 0), awkward(CURRENT, 8))
    assert result.state == "drift"
    assert set(result.drifted) == {"level", *map(str, awkward(CURRENT, 0).columns)}
    assert daews.compare(awkward(REFERENCE, 0), awkward(CURRENT, 0)).state == "fine"


@pytest.mark.parametrize(
    ("current", "settings", "message"),
    [
        (CURRENT.to_numpy(), {}, "current: cannot read this ndarray"),
        (CURRENT.head(0), {}, "the current data has no rows"),
        (CURRENT.add_prefix("x_"), {}, "has no column 'age'"),
        (CURRENT[["age", "age"]], {}, "two columns named 'age'"),
        (CURRENT, {"features": ["agee"]}, "did you mean 'age'"),
        (CURRENT, {"cohort": ["site"]}, "did you mean 'cohorts'"),
        (CURRENT, {"min_effect": -1}, "min_effect: must be greater"),
        (CURRENT, {"boundaries": []}, "boundaries: one comparison has no use"),
    ],
)
def test_bad_arguments_are_refused_with_their_cause(current, settings, message):
    with pytest.raises(daews.InputError, match=message):
        daews.compare(REFERENCE, current, **settings)


def test_a_users_text_stays_text_in_the_notebook_and_the_file(tmp_path):
    name = '"><img src=x>'
    reference, current = (pl.DataFrame({name: ["a", value] * 100}) for value in ("b", "</iframe><b>"))
    result = daews.compare(reference, current)
    result.save_html(tmp_path / "new/report.html")
    page = (tmp_path / "new/report.html").read_text()
    assert result.drifted == [name]
    assert "<img src=x" not in page
    assert "</iframe>" not in page
    framed = re.fullmatch(r'<iframe [^<>]*srcdoc="([^"<>]*)"[^<>]*></iframe>', result._repr_html_())
    assert html.unescape(framed[1]).endswith(page.partition("<head>")[2])


@pytest.mark.parametrize("sizes", [(100, 100), (5000, 40), (3000, 3000)])
@pytest.mark.parametrize("weights", [np.ones(32), 1 / np.arange(1, 33) ** 2, np.array([99, 1])])
def test_p_values_are_seldom_smaller_than_chance_allows(sizes, weights):
    rng = np.random.default_rng(0)
    first, second = (rng.multinomial(size, weights / weights.sum(), 5000).astype(float) for size in sizes)
    assert (two_sample.p_values(first, second, np.array(True)) < 0.01).mean() < 0.016


def test_rare_categories_raise_no_false_alarm():
    """Bins from the reference alone would hold its luckiest values, which then seem to fall."""
    rng = np.random.default_rng(0)
    for _ in range(5):
        reference, current = (pl.DataFrame({"shop": rng.integers(0, 800, 1000)}) for _ in range(2))
        assert daews.compare(reference, current, features={"shop": "categorical"}).state == "fine"


def test_importing_daews_loads_no_library_and_polars_frames_need_no_pandas():
    program = """
import sys, daews, daews.client
assert not {"numpy", "polars", "pydantic"} & set(sys.modules)
import polars as pl
rows = pl.DataFrame({"x": [n * 7 % 100 / 3 for n in range(100)]})
assert daews.compare(rows, rows)._repr_html_()
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
