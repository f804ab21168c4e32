"""`daews init` on a table about people."""

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from daews.cli.main import app
from daews.config.load import load_config

PERSONAL = {
    "contact": [f"someone{n}@example.org" for n in range(5)] + ["none"] * 5,
    "reach": ["+44 20 7946 0001", "(202) 555-0100", "202-555-0199"],
    "source": ["192.0.2.1", "192.0.2.2", "2001:db8::1"],
    "paid_with": [4111111111111111, 5555555555554444, 378282246310005],
    "paid_to": ["GB33BUKB20201555555555", "DE75 5121 0800 1245 1261 99", "FR7630006000011234567890189"],
    "lastName": ["a", "b", "c"],
    "annual_salary": list(range(30_000, 90_000, 100)),
    "patient_id": ["p1", "p2", "p3"],
}
IMPERSONAL = {
    "email_count": list(range(30)),
    "has_phone": [0, 1],
    "product_name": ["tea", "rice"],
    "firmware": ["1.2.3.4", "1.2.3.5"],
    "x": list(np.linspace(0, 1, 500)),
}


@pytest.fixture
def people(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DAEWS_SENSITIVE_KEY", raising=False)
    rng, columns = np.random.default_rng(0), PERSONAL | IMPERSONAL | {"predicted_income": range(1000)}
    pl.DataFrame({name: rng.choice(each, 3000) for name, each in columns.items()}).write_parquet("t.parquet")
    return tmp_path / "daews.yaml"


def daews(*arguments: str) -> str:
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return " ".join(result.output.split())


def test_personal_columns_are_left_out_and_named_and_the_config_needs_no_key(people):
    said = daews("init", "t.parquet").partition("look personal")[2]
    (model,) = load_config(people).models
    assert {*model.features, *model.cohorts} == IMPERSONAL.keys()
    assert (model.prediction.column, model.device, model.hidden) == ("predicted_income", None, set())
    assert all(repr(name) in said for name in PERSONAL)
    daews("check", "--config", str(people))

    people.write_text(people.read_text().replace("# annual_salary:", "annual_salary:"))
    assert load_config(people).models[0].hidden == {"annual_salary"}


def test_a_personal_column_that_a_flag_asks_for_is_watched_with_a_warning(people):
    assert "though they look personal: 'contact'" in daews("init", "t.parquet", "--feature", "contact")
    assert list(load_config(people).models[0].features) == ["contact"]
