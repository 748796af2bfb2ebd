"""Workbooks and Parquet files."""

import datetime
import io
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlsxwriter
from pandas.testing import assert_frame_equal

import mixtura as mx
from mixtura.io.tables import open_table
from mixtura.io.tables.grid import TableError

ROWS = [["dose", "n", "city"], [1.234, 3, "Oslo"], [2.5, 12, "None"], [-0.125, 7, "Oslo"]]
FRAME = pd.DataFrame(ROWS[1:], columns=ROWS[0])


def workbook(edit=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if edit:
        edit(book)
    book.save(file := io.BytesIO())
    file.seek(0)
    return file


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [["Survey"], [], *ROWS],
        [["Exported", datetime.date(2024, 1, 31)], ["Rows", 3], *ROWS],
        [[], [], *([None, *row] for row in ROWS)],
        [*ROWS[:2], [], [" "], *ROWS[2:]],
        [[f" {cell} " for cell in row] for row in ROWS],
        [[str(cell).replace(".", ",") for cell in row] for row in ROWS],
        [*ROWS[:2], ["2.5", "12", "None"], ROWS[3]],
    ],
)
def test_every_layout_gives_the_same_table(rows):
    assert_frame_equal(mx.read_table(workbook(Data=rows)), FRAME)


def test_a_sheet_without_a_header():
    assert mx.read_table(workbook(Data=ROWS[1:])).columns.tolist() == ["x1", "x2", "x3"]


def test_kinds_of_cell():
    day = datetime.datetime(2024, 1, 31)
    rows = [["day", "ok", "id", "x"], [day, True, "007", "#DIV/0!"], [None, False, 12, 1.5]]
    found = open_table(workbook(Data=rows))
    assert found.frame["day"].tolist() == [day, pd.NaT]
    assert found.frame["id"].tolist() == ["007", "12"]
    np.testing.assert_array_equal(found.frame["x"], [np.nan, 1.5])
    assert found.verbatim().iloc[0, :3].tolist() == ["2024-01-31", "TRUE", "007"]


def test_an_error_names_the_sheet_and_its_row():
    with pytest.raises(TableError, match="'dose' has 'oops' in row 7 of sheet 'Data'"):
        mx.read_table(workbook(Data=[[], ["Title"], *ROWS, ["oops", 1, "Oslo"]]))


def test_a_row_of_totals_is_left_out():
    rows = [*ROWS, [3.609, 22, "Total"]]
    assert_frame_equal(mx.read_table(workbook(Data=rows)), FRAME)
    assert len(mx.read_table(workbook(Data=rows), footer=0)) == 4


def merged(*ranges):
    return lambda book: [book["Data"].merge_cells(each) for each in ranges]


def test_a_header_of_several_rows_gives_distinct_names():
    above = [["Harvest"], [None, "Spring", None, "Autumn"], ["farm", *["kg", "share"] * 2], []]
    rows = [[f"F{i}", i * i, 0.5, 3, 0.25] for i in range(6)]
    edit = merged("A1:E1", "B2:C2", "D2:E2", *(f"{x}3:{x}4" for x in "ABCDE"))
    frame = mx.read_table(workbook(edit, Data=above + rows))
    assert list(frame) == ["farm", "Spring kg", "Spring share", "Autumn kg", "Autumn share"]
    assert frame.to_numpy().tolist() == rows


def test_notes_in_several_cells_are_no_header():
    above = [["Trial"], ["kept by", "the farm", "office"], ["draft"]]
    assert_frame_equal(mx.read_table(workbook(Data=above + ROWS)), FRAME)


def test_a_label_merged_across_and_down_fills_its_cells():
    rows = [["land", "town", "n"], ["Monaco", None, 1], [None, None, 5], ["Peru", "Lima", 3]]
    frame = mx.read_table(workbook(merged("A2:B3"), Data=rows))
    assert frame["land"].tolist() == ["Monaco", "Monaco", "Peru"]
    assert frame["town"].tolist() == ["Monaco", "Monaco", "Lima"]


def test_a_formula_with_no_stored_value_is_named(tmp_path):
    with pytest.raises(TableError, match="Cell B5 of sheet 'Data' has a formula"):
        mx.read_table(workbook(Data=[*ROWS, [1.5, "=A5*2", "Oslo"]]))
    for value in (0, 3):  # XlsxWriter stores 0 unless it is told the value
        with xlsxwriter.Workbook(tmp_path / f"{value}.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_column(0, 0, ["a", 1.5])
            sheet.write_formula(2, 0, "=A2*2", None, value)
    assert mx.read_table(tmp_path / "3.xlsx")["a"].tolist() == [1.5, 3]
    with pytest.raises(TableError, match="Cell A3"):
        mx.read_table(tmp_path / "0.xlsx")


@pytest.mark.filterwarnings("ignore:.*dates or times")
def test_a_negative_duration_keeps_its_length():
    rows = [["late", "n"], *([datetime.timedelta(minutes=x), x] for x in (-30, 90))]
    assert mx.read_table(workbook(Data=rows))["late"].tolist() == ["-0:30:00", "1:30:00"]


def test_zip_headers_may_differ_in_their_time():
    data = bytearray(workbook(Data=ROWS).getvalue())
    data[10] ^= 1
    assert_frame_equal(mx.read_table(io.BytesIO(data)), FRAME)


def test_choosing_a_sheet():
    sheets = {"Blank": [], "Data": ROWS, "More": ROWS[:2]}
    with pytest.warns(UserWarning, match="Only the sheet 'Data'.*sheet='More'"):
        assert len(mx.read_table(workbook(**sheets))) == 3
    for wanted in ("More", 3, "3"):
        assert len(mx.read_table(workbook(**sheets), sheet=wanted)) == 1
    with pytest.raises(TableError, match="Did you mean 'More'"):
        mx.read_table(workbook(**sheets), sheet="mor")


def test_a_cover_sheet_is_passed_over():
    with pytest.warns(UserWarning, match="Only the sheet 'Data'"):
        frame = mx.read_table(
            workbook(A=[["Survey"]], B=[["Version", 3]], C=[["By"], ["us"]], Data=ROWS)
        )
    assert_frame_equal(frame, FRAME)


def test_a_numeric_cell_is_not_regrouped_because_text_elsewhere_has_decimal_commas():
    rows = [["a", "b"], ["1,5", 1.234], ["2,5", "NA"]]
    with pytest.raises(TableError, match="decimal="):
        mx.read_table(workbook(Data=rows))
    assert mx.read_table(workbook(Data=rows), decimal=",").iloc[0].tolist() == [1.5, 1.234]


def test_a_merged_label_belongs_to_all_its_rows():
    file = workbook(lambda book: book["Data"].merge_cells("C3:C4"), Data=ROWS)
    assert mx.read_table(file)["city"].tolist() == ["Oslo", "None", "None"]


def test_a_stray_cell_in_the_far_corner_is_refused():
    with pytest.raises(TableError, match="limit"):
        mx.read_table(workbook(lambda book: book["Data"].cell(2**20, 2**14, 1), Data=ROWS))


def test_parquet_keeps_its_types(tmp_path):
    frame = FRAME.assign(
        code=["1", "2", "NA"], ok=[True, False, True], kind=pd.Categorical(["u", "v", "u"])
    )
    frame.to_parquet(tmp_path / "table.parquet")
    assert_frame_equal(mx.read_table(tmp_path / "table.parquet"), frame)


def test_parquet_loses_no_digit_of_an_id(tmp_path):
    columns = {"id": [2**62 + 1, None], "price": [Decimal("1.50"), Decimal("2.25")]}
    pq.write_table(pa.table(columns), tmp_path / "table.parquet")
    frame = mx.read_table(tmp_path / "table.parquet")
    assert frame["id"][0] == str(2**62 + 1)
    assert frame["price"].tolist() == [1.5, 2.25]


def test_parquet_with_damaged_text_is_refused():
    data = FRAME.to_parquet(compression=None).replace(b"Oslo", b"Os\x9ao")
    with pytest.raises(TableError, match="damaged"):
        mx.read_table(io.BytesIO(data))


@pytest.mark.parametrize(("kind", "refused"), [("sav", 99), ("dta", "a")])
def test_labels_and_missing_codes_of_a_survey(kind, refused, tmp_path):
    coded = pd.DataFrame(
        {"vote": [2, 1, refused], "age": [31, refused, 90], "town": ["Ay", "", "B"]}
    )
    labels = {"vote": {1: "Yes", 2: "No"}, "age": {90: "90 or more"}}
    missing = {
        "missing_ranges" if kind == "sav" else "missing_user_values": {
            name: [refused] for name in labels
        }
    }
    write, path = getattr(pyreadstat, f"write_{kind}"), tmp_path / "survey"
    write(coded, path, variable_value_labels=labels, **missing)
    frame = mx.read_table(path)
    vote = pd.Categorical(["No", "Yes", None], ["Yes", "No"])
    expected = pd.DataFrame({"vote": vote, "age": [31, np.nan, 90], "town": ["Ay", np.nan, "B"]})
    assert_frame_equal(frame, expected)
    assert [note.column for note in frame.attrs["notes"]] == ["age"]
    np.testing.assert_array_equal(mx.read_table(path, numbers="vote")["vote"], [2, 1, np.nan])
    assert open_table(path).verbatim().iloc[1].tolist() == ["Yes", "", ""]
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(TableError, match="damaged"):
        mx.read_table(path)


def test_a_sas_transport_file(tmp_path):
    pyreadstat.write_xport(FRAME, tmp_path / "table.xpt")
    assert_frame_equal(mx.read_table(tmp_path / "table.xpt"), FRAME)
