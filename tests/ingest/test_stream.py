from pathlib import Path

import pytest

from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.formats.dispatch import parse_body
from daews.ingest.traffic_file import Traffic, models_for

PATH = Path("past.csv")
PARSED = parse_body(b"t,site,x\n2026-01-01,a,1\n2026-01-02,a,2\n", "text/csv")


def model(name, *features, **settings):
    return Model(name=name, features=dict.fromkeys(features, "numeric"), **{"timestamp": "t"} | settings)


def test_of_several_models_those_that_suit_the_data_are_replayed():
    models = [model("fits", "x", id="id"), model("other", "x", "y")]
    assert models_for(PARSED, PATH, models, None) == (models[:1], ["Skipped other: past.csv lacks y."])
    assert models_for(PARSED, PATH, models, "other") == (models[1:], [])


def test_no_suitable_model_and_a_misspelt_one_are_errors():
    models = [model("first", "y"), model("second", "z")]
    with pytest.raises(InputError, match="suits no model"):
        models_for(PARSED, PATH, models, None)
    with pytest.raises(InputError, match="did you mean 'first'"):
        models_for(PARSED, PATH, models, "frist")


def test_one_lacking_feature_is_a_note():
    traffic = Traffic.of_table(PARSED, PATH.name, model("m", "x", "y"))
    assert [batch.height for batch in traffic] == [2]
    assert "has no column 'y'" in traffic.notes[0]


@pytest.mark.parametrize(
    ("unfit", "message"),
    [
        (model("m", "x", cohorts=["sit"]), "did you mean 'site'"),
        (model("m", "x", timestamp="when"), "has no column 'when'"),
        (model("m", "y"), "has no column 'y'"),
        (model("m", "x", timestamp="site"), r"no row is usable \(2 bad_timestamp\)"),
    ],
)
def test_data_that_cannot_be_replayed_is_refused(unfit, message):
    with pytest.raises(InputError, match=message):
        list(Traffic.of_table(PARSED, PATH.name, unfit))
