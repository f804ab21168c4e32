import gzip
import io
import json
from datetime import date, time
from decimal import Decimal

import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import example, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from daews.config.schema import Model
from daews.errors import InputError
from daews.ingest.formats.dispatch import parse_body
from daews.ingest.formats.files import read_table
from daews.ingest.formats.python_records import from_records
from daews.ingest.validation import validate_rows

MODEL = Model(
    name="m", timestamp="t", id="id", cohorts=["fw"], features={"x": "numeric", "ok": "categorical"}
)
TABLE = pl.DataFrame(
    {
        "t": ["2026-01-01T00:00:00Z", "2026-01-01T01:00:00Z", "2026-01-01T02:00:00Z"],
        "id": [1, 2, 3],
        "fw": ["1.1", "1.10", "1.1"],
        "x": [1234.5, None, -2.0],
        "ok": [True, False, True],
    }
)
CSV = TABLE.write_csv()
BODIES = {
    "application/json; charset=utf-8": TABLE.write_json().encode(),
    "application/x-ndjson": TABLE.write_ndjson().encode(),
    "text/csv": CSV.encode(),
    "application/vnd.apache.arrow.stream": TABLE.write_ipc_stream(None).getvalue(),
    "application/vnd.apache.arrow.file": TABLE.write_ipc(None).getvalue(),
    "application/vnd.apache.arrow.file; lz4": TABLE.write_ipc(None, compression="lz4").getvalue(),
    "application/vnd.apache.arrow.stream; zstd": TABLE.cast({"fw": pl.Categorical})
    .write_ipc_stream(None, compression="zstd")
    .getvalue(),
    "text/tab-separated-values": TABLE.write_csv(separator="\t").encode("utf-16"),
    "application/json; charset=utf-16": TABLE.write_json().encode("utf-16"),
}
CLEAN = validate_rows(from_records(TABLE.to_dicts()), MODEL, None).batch


def read(body, content_type=""):
    return validate_rows(
        parse_body(body.encode() if isinstance(body, str) else body, content_type), MODEL, None
    )


@pytest.mark.parametrize("content_type", BODIES)
def test_every_format_gives_the_same_batch_with_or_without_its_content_type(content_type):
    assert CLEAN["cohort:fw"].to_list() == ["1.1", "1.10", "1.1"]
    assert CLEAN["value:x"].to_list() == [1234.5, None, -2]
    assert_frame_equal(read(BODIES[content_type], content_type).batch, CLEAN)
    assert_frame_equal(read(BODIES[content_type], "application/x-www-form-urlencoded").batch, CLEAN)


def test_files_give_the_same_batch(tmp_path):
    TABLE.write_parquet(tmp_path / "a.parquet")
    TABLE.write_ipc(tmp_path / "a.arrow")
    TABLE.write_ndjson(tmp_path / "a.jsonl")
    TABLE.write_json(tmp_path / "a.json")
    TABLE.write_excel(tmp_path / "a.xlsx")
    (tmp_path / "a[1].csv.gz").write_bytes(gzip.compress(CSV.encode()))
    for path in tmp_path.iterdir():
        assert_frame_equal(validate_rows(read_table(path), MODEL, None).batch, CLEAN)


SEMICOLONS = TABLE.write_csv(separator=";", decimal_comma=True)
SAVED_BY_PEOPLE = {
    "semicolons and decimal commas": SEMICOLONS,
    "grouped thousands, European": SEMICOLONS.replace("1234,5", "1.234,5"),
    "grouped thousands, quoted": CSV.replace("1234.5", '"1,234.5"'),
    "tabs": TABLE.write_csv(separator="\t"),
    "byte order mark and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "title rows": "Export of 3 rows, by site\n\n" + CSV,
    "padded title row": "Export;;;;\n;;;;\n" + SEMICOLONS,
    "separator line": "sep=;\n" + SEMICOLONS,
    "empty rows and columns": "".join(f",{line},,\n,,,,,,,\n" for line in CSV.splitlines()),
    "retyped header": CSV.replace("t,id,fw,x,ok", " T ,ID,Fw, X,OK"),
    "spaces after commas": CSV.replace(",", ", "),
    "a negative number in brackets": CSV.replace("-2.0", "(2.0)"),
    "a minus after the number": SEMICOLONS.replace(";-2", ";2-").replace("2-,0", "2,0-"),
    "no time at midnight": CSV.replace("2026-01-01T", "2026/01/01 ")
    .replace(" 00:00:00Z", "")
    .replace("Z", ""),
    "all quoted": TABLE.write_csv(quote_style="always"),
    "two exports joined": CSV.replace("\n2026-01-01T02", "\nt,id,fw,x,ok\n2026-01-01T02"),
    "R's nulls and booleans": CSV.replace(",,", ",NA,").replace("true", "TRUE"),
}


@pytest.mark.parametrize("name", SAVED_BY_PEOPLE)
def test_csv_as_people_save_it_gives_the_clean_batch(name):
    result = read(SAVED_BY_PEOPLE[name], "text/csv")
    assert result.rejected == {}
    assert_frame_equal(result.batch, CLEAN)


@pytest.mark.parametrize(
    ("body", "values"),
    [
        ("x;ok\n1.234;a\n2.5;a\n3.125;a\n", [1.234, 2.5, 3.125]),
        ("x;y\n1.234;2,5\n", [1234]),
        ("x\tok\n1.234\ta\n", [1.234]),
        ("x\tok\n1,234\ta\n", [None]),
        ("x;ok\n1.234;a\n", [1.234]),
        ("x;ok\n1,234;a\n", [1.234]),
        ('x,ok\n"1,234",a\n', [1234]),
    ],
)
def test_the_decimal_mark_follows_the_evidence_or_else_the_separator(body, values):
    assert validate_rows(parse_body(body.encode(), "text/csv"), MODEL, 0).batch["value:x"].to_list() == values


@pytest.mark.parametrize("bad", ["2026-01-01,9,1.1,1,true,extra", '2026-01-01,9,"1.1,1,true'])
@pytest.mark.parametrize("at", [1, 2, 4])
def test_a_malformed_csv_row_costs_only_itself(bad, at):
    lines = CSV.splitlines()
    result = read("\n".join([*lines[:at], bad, *lines[at:]]))
    assert result.rejected == {"malformed_csv": 1}
    assert result.examples[0].startswith(f"row {at}: ")
    assert_frame_equal(result.batch, CLEAN)


def workbook(**sheets):
    data = io.BytesIO()
    with xlsxwriter.Workbook(data) as book:
        formats = {date: book.add_format({"num_format": 14}), time: book.add_format({"num_format": 21})}
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(rows):
                for column, cell in enumerate(cells):
                    sheet.write(row, column + 1, cell, formats.get(type(cell)))
            if name == "hidden":
                sheet.hide()
    return data.getvalue()


SHEET = [
    ["Export"],
    [],
    ["Date", "Time", "FW", "X"],
    *([date(2026, 1, 2), time(hour), 2, 1.23456789e-7] for hour in (0, 9)),
]


def test_a_workbook_is_read_past_its_notes_and_titles_with_every_digit():
    model = MODEL.model_copy(update={"timestamp": "date + time"})
    parsed = parse_body(workbook(notes=[["Read me"]], data=SHEET, hidden=SHEET), "application/vnd.ms-excel")
    assert validate_rows(parsed, model, None).batch.select(
        pl.col("time") // 10**6, "cohort:fw", "value:x"
    ).rows() == [(1_767_312_000 + 3600 * hour, "2", 1.23456789e-7) for hour in (0, 9)]


@pytest.mark.parametrize(
    ("data", "message"),
    [(workbook(May=SHEET, June=SHEET), "'May' and 'June' both hold"), (workbook(May=SHEET)[:999], "damaged")],
    ids=["two tables", "cut short"],
)
def test_an_unreadable_workbook_names_the_cause(tmp_path, data, message):
    (tmp_path / "a.xlsx").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    "array",
    [
        pa.nulls(2),
        pa.array([b"\xff", None]),
        pa.array([Decimal("1.5"), None]),
        pa.array([2**31 - 1, None], pa.date32()),
        pa.array([2**62, None], pa.timestamp("ms", "UTC")),
        pa.array([2**62, None], pa.timestamp("us")),
        pa.array([1, None], pa.timestamp("s", "Nowhere")),
        pa.array([2**62, None], pa.duration("ms")),
        pa.array([1, None], pa.time32("s")),
        pa.array([2**64 - 1, None], pa.uint64()),
        pa.array([1.5, None], pa.float16()),
        pa.array([{"a": 1}, None]),
        pa.array([[{"a": "b"}], None]),
        pa.array([[b"\xff"], None]),
        pa.array([[1.0], None], pa.list_(pa.float32(), 1)),
        pa.array([[("a", 1)], None], pa.map_(pa.string(), pa.int8())),
        pa.array([7, None]).dictionary_encode(),
        pa.array([b"0" * 16, None], pa.uuid()),
    ],
    ids=lambda array: str(array.type),
)
def test_any_arrow_type_in_any_role_is_read_or_refused(array):
    table, body = pa.table(dict.fromkeys([*TABLE.columns, "v"], array)), io.BytesIO()
    with pa.ipc.new_stream(body, table.schema) as writer:
        writer.write(table)
    model = Model(
        **MODEL.model_dump(include={"name", "timestamp", "id", "cohorts"}),
        features={"x": "numeric", "ok": "categorical", "v": "embedding"},
    )
    try:
        result = validate_rows(parse_body(body.getvalue(), ""), model, 0)
    except InputError as error:
        assert "Arrow" in str(error)
    else:
        assert len(result.batch) + sum(result.rejected.values()) == 2


def test_a_sparse_csv_keeps_its_header_and_rows():
    parsed = parse_body(b"t,id,fw,x,ok\n2026-01-01\n2026-01-02\n2026-01-03,,,4\n", "text/csv")
    assert validate_rows(parsed, MODEL, None).batch["value:x"].to_list() == [None, None, 4]


def test_bad_json_lines_cost_only_themselves_and_later_rows_keep_their_numbers():
    result = read(TABLE.write_ndjson() + '{"t": \n\n[1]\n{"t": "soon"}\n', "application/x-ndjson")
    assert result.rejected == {"invalid_json": 1, "not_an_object": 1, "bad_timestamp": 1}
    assert [example.split(":")[0] for example in result.examples] == ["row 4", "row 6", "row 7"]
    assert_frame_equal(result.batch, CLEAN)


def test_a_type_may_change_late_in_a_long_file():
    batch = read('{"t":0,"x":1,"ok":1}\n' * 20_001 + '{"t":0,"x":"n/a","ok":true,"id":7}\n' * 20_000).batch
    assert batch["value:x"].sum() == 20_001
    assert batch["value:ok"].unique(maintain_order=True).to_list() == ["1", "true"]


@pytest.mark.parametrize(
    ("body", "content_type", "message"),
    [
        (b'[{"x": 1}, {"x"', "application/json", "not valid JSON"),
        (b"[" * 5000, "application/json", "not valid JSON"),
        (b"x\n\x81\x8d\n", "text/csv", "not text in UTF-8"),
        (b"x,x\n1,2\n", "text/csv", "'x' 2 times"),
        (BODIES["application/vnd.apache.arrow.file"][:200], "", "not valid Arrow"),
        (b"<rows/>", "application/xml", "cannot read 'application/xml'"),
        (json.dumps([{str(key): 1} for key in range(5001)]).encode(), "", "limit of 5,000"),
        (json.dumps([{str(key % 4000): 1} for key in range(6000)]).encode(), "", "limit of 20,000,000"),
        (",".join(f"c{key}" for key in range(4000)).encode() + b"\n" * 6000, "", "limit of 20,000,000"),
    ],
    ids=range(9),
)
def test_an_unreadable_body_names_the_cause(body, content_type, message):
    with pytest.raises(InputError, match=message):
        parse_body(body, content_type)


def test_a_damaged_arrow_body_never_ends_the_process():
    body = BODIES["application/vnd.apache.arrow.stream"]
    refused = 0
    for at in range(len(body)):
        try:
            read(body[:at] + b"\xff" + body[at + 1 :], "application/vnd.apache.arrow.stream")
        except InputError:
            refused += 1
    assert refused > len(body) / 4


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8) | st.datetimes().map(str),
    lambda inner: st.lists(inner, max_size=2),
    max_leaves=2,
)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.fixed_dictionaries(dict.fromkeys(TABLE.columns, VALUES)), min_size=1, max_size=4))
@example([dict.fromkeys(TABLE.columns, 1e-9), dict.fromkeys(TABLE.columns, "a")])
def test_a_row_is_read_alike_whatever_its_neighbours(rows):
    together = read(json.dumps(rows))
    assert together.batch.height + sum(together.rejected.values()) == len(rows)
    assert_frame_equal(together.batch, pl.concat(read(json.dumps(row)).batch for row in rows))


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.sampled_from(["", "t,x\n", "t;x\n"]), st.text('tx1.,;" \n\t\x00é', max_size=30))
def test_any_csv_is_read_or_refused_with_a_message(header, text):
    try:
        result = read(header + text, "text/csv")
    except InputError:
        return
    assert result.batch.schema == CLEAN.schema
