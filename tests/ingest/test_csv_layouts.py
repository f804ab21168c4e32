"""CSV as pandas, R, Excel and old archives write it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from daews.ingest.formats.dispatch import parse_body, parse_file


def columns(text, encoding="utf-8"):
    parsed = parse_file(text.encode(encoding), "")
    assert not parsed.rejected
    return parsed.table.to_dict(as_series=False)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (",x\n2026-01-01,1.5\n2026-01-02,2.5\n", ["column_1", "x"]),
        (",0\n2026-01-01,1.5\n2026-01-02,2.5\n", ["column_1", "0"]),
        (",,x\na,1,1.5\na,2,2.5\n", ["column_1", "column_2", "x"]),
        (",x\n0,1.5\n,x\n0,2.5\n", ["column_1", "x"]),
        ("0,1\n7,1.5\n3,2.5\n", ["0", "1"]),
        ("place,1990,1991,1992\nnorth,3,1,1.5\nsouth,1,4,2.5\n", ["place", "1990", "1991", "1992"]),
        ("# made by, a tool\n# v2\nt,x,y\n1,0,1.5\n2,0,2.5\n", ["t", "x", "y"]),
        ("#,x\n7,1.5\n3,2.5\n", ["#", "x"]),
        ("Title,,\nt,x,\n1,1.5,\n2,2.5,\n", ["t", "x"]),
        ('"t","x"\n"1","2026-01-01",1.5\n"2","2026-01-02",2.5\n', ["column_1", "t", "x"]),
        ("t\tx\nfirst\t2026-01-01\t1.5\nsecond\t2026-01-02\t2.5\n", ["column_1", "t", "x"]),
        ('"t" "x"\n"1" "2026-01-01 10:00" 1.5\n"2" "2026-01-01 11:00" 2.5\n', ["column_1", "t", "x"]),
        ("  t     x\n  7   1.5 \n 10   2.5\n", ["t", "x"]),
        ("0.3,1.5\n0.1,2.5\n", ["column_1", "column_2"]),
        ("2026-01-01 10:00;a;1.5\n2026-01-01 11:00;b;2.5\n", ["column_1", "column_2", "column_3"]),
        ("1.5\n2.5\n", ["column_1"]),
    ],
)
def test_every_row_and_column_is_found(text, names):
    found = columns(text)
    assert (list(found), found[names[-1]]) == (names, ["1.5", "2.5"])


def test_a_missing_value_in_the_first_row_is_no_name():
    assert columns("?,1.5\n3,2.5\n?,1\n4,2\n")["column_1"] == ["?", "3", "?", "4"]


def test_one_column_of_phrases_is_not_split_at_its_spaces():
    assert columns("sent at\n2026-01-01 10:00\n2026-01-01 11:00\n").keys() == {"sent at"}


def test_decimal_commas_between_commas_are_not_taken_for_row_names():
    assert parse_file(b"t,x\n2026-01-01,1,5\n2026-01-02,2,5\n", "").rejected == {"malformed_csv": 2}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Température", "Größe (m²)", "°C", "Preis €", "año"])
def test_a_name_is_the_same_in_every_encoding(name, encoding):
    text = f"{name};x\n" + "1,5;2\n" * 500
    assert list(columns(text, encoding)) == [name, "x"]
    assert bool(parse_file(text.encode(encoding), "").assumptions) == (encoding == "cp1252")


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text("ab°µ²€é¶©\u2212東😀\x1b", min_size=1, max_size=20))
def test_text_that_is_valid_utf8_is_never_read_as_anything_else(value):
    assert columns(f"{value},z\nc,{value}\n") == {value: ["c"], "z": [value]}


def test_a_damaged_byte_in_json_lines_costs_only_its_line():
    parsed = parse_body('{"a": "é"}\n'.encode() + b'{"a": "\xc3\n', "application/x-ndjson")
    assert (parsed.table["a"].to_list(), parsed.rejected) == (["é"], {"invalid_json": 1})
