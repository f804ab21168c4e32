from pathlib import Path

import pytest

from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.reference_file import read_reference, reference_digest


@pytest.fixture
def model(tmp_path):
    def model(text, **settings):
        (tmp_path / "r.csv").write_text(text)
        return Model(
            **{"name": "m", "reference": tmp_path / "r.csv", "features": {"x": "numeric"}} | settings
        )

    return model


def test_a_training_set_needs_no_timestamp_id_or_device(model):
    reference = read_reference(model("x\n1\n2\n", timestamp="timestamp", id="id", device="sensor"))
    assert not reference.timed
    assert reference.batch.select("time", "id", "device").rows() == [(0, None, None), (10**6, None, None)]
    assert len(reference.notes) == 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cohorts": ["orgin"]}, "cohorts: r.csv has no column 'orgin'; did you mean 'origin'?"),
        ({"features": {"xx": "numeric"}}, "features: r.csv has no column 'xx'; did you mean 'x'?"),
        ({"timestamp": "timestmp"}, "timestamp: r.csv has no column 'timestmp'; did you mean 'timestamp'?"),
        ({"timestamp": "timestamp"}, "set `timestamp_format`"),
    ],
)
def test_errors_name_the_config_the_key_and_the_fix(model, settings, message):
    with pytest.raises(InputError) as error:
        read_reference(model("timestamp,origin,x\n03/04/2026,a,1\n", **settings), Path("daews.yaml"))
    assert str(error.value).startswith("daews.yaml: model m: ")
    assert message in str(error.value)


def test_bad_rows_and_an_empty_column_are_noted_and_the_rest_is_kept(model):
    text = "t,x,y\n2026-01-01,1,\n2026-01-02,oops,\nTotal,1,\n"
    reference = read_reference(model(text, timestamp="t", features={"x": "numeric", "y": "numeric"}))
    assert (reference.timed, reference.batch.height) == (True, 2)
    notes = " ".join(reference.notes)
    assert all(
        part in notes for part in ("1 bad_timestamp", "1 of 2 values of 'x'", "'y' has no usable value")
    )


def test_an_empty_reference_is_refused(model):
    with pytest.raises(InputError, match="has no rows"):
        read_reference(model("x\n"))


def test_the_digest_follows_the_bytes(model):
    first, changed, again = (reference_digest(model(text)) for text in ("x\n1\n", "x\n2\n", "x\n1\n"))
    assert first == again != changed
