"""One table as people save it, and the files that must be refused with their cause."""

import gzip
import io
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from reference import DATA, table

import mixtura as mx
from mixtura.io.tables import Like, chunks, grid, open_table
from mixtura.io.tables.grid import TableError

NAN = np.nan
CLEAN = pd.DataFrame(
    {
        "length": [5.1, 4.9, 6.3, 5.8, 7.2, 4.4],
        "weight": [0.25, 1.75, -0.5, 2.125, 3.5, -1.25],
        "price": [1250.5, 980.25, 15300.75, 2210.5, 430.75, 8765.25],
        "count": [3, 12, 7, 0, 25, 9],
        "city": ["Genève", "Malmö – Süd", "New York", "None", "Genève", "España"],
        "label": ["yes", "no", "yes", "no", "yes", "no"],
    }
)
CSV = CLEAN.to_csv(index=False, lineterminator="\n")
EUROPEAN = CLEAN.to_csv(index=False, lineterminator="\n", sep=";", decimal=",")
NUMBERS = CLEAN.iloc[:, :4]

pytestmark = pytest.mark.filterwarnings("ignore:.*Western European")


def read(content, **options):
    data = content.encode() if isinstance(content, str) else content
    return mx.read_table(io.BytesIO(data), **options)


def assert_holds(frame, columns):
    assert_frame_equal(frame, pd.DataFrame(columns), check_exact=True)


SAME = {
    "plain": CSV,
    "bom": CSV.encode("utf-8-sig"),
    "utf-16 tabs": CSV.replace(",", "\t").encode("utf-16"),
    "cp1252": CSV.encode("cp1252"),
    "cp1252 european": EUROPEAN.encode("cp1252"),
    "gzip": gzip.compress(CSV.encode()),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "mixed line ends": CSV.replace("\n", "\r\n", 2).replace("yes\n", "yes\r", 1),
    "stray quote in a title": 'Our 5" nails, "a,"\n\n' + CSV,
    "no last line end": CSV.rstrip(),
    "pipes": CSV.replace(",", "|"),
    "quoted": CLEAN.to_csv(index=False, quoting=1),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "spaces around": CSV.replace(",", " , "),
    "sep line": "sep=;\n" + EUROPEAN,
    "title": "Survey, 2024\n\n" + CSV,
    "padded title": "Survey;;;;;\n;;;;;\n" + EUROPEAN,
    "export details": "Exported,2024-01-31\nRows,6\n" + CSV,
    "comments": "# made by a, b and c\n# second\n" + CSV,
    "group names": "Size,,Money,,Place,\n" + CSV,
    "empty rows": CSV.replace("no\n", "no\n\n  \n,,,,,\n"),
    "trailing separator": CSV.replace("\n", ",\n"),
    "trailing separator in rows": CSV.replace("\n", ",\n").replace("label,", "label"),
    "trailing separator in header": CSV.replace("label", "label,"),
    "margin": "".join(f",{line}\n" for line in CSV.splitlines()),
    "thousands commas": CSV.replace("1250.5", '"1,250.5"'),
    "thousands points": EUROPEAN.replace("15300,75", "15.300,75"),
    "thousands spaces": EUROPEAN.replace("15300,75", "15\u00a0300,75"),
    "minus sign": CSV.replace("-", "−"),
    "combining accent": CSV.replace("è", "e\u0300", 1),
    "nul padding": CSV.replace("York", "York\0"),
    "aligned with gaps": CSV.replace(",", "   "),
    "spaces and quotes": CLEAN.to_csv(index=False, sep=" "),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_table(form, tmp_path):
    content = SAME[form]
    path = tmp_path / "table.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    assert_holds(mx.read_table(path), CLEAN)


@pytest.mark.parametrize(
    "content",
    [
        NUMBERS.to_csv(index=False, header=False),
        NUMBERS.to_csv(index=False, header=False, sep=" "),
        NUMBERS.to_csv(index=False, header=False, sep=";", decimal=","),
        NUMBERS.to_csv(index=False, header=False, sep=" ", decimal=","),
        NUMBERS.to_csv(index=False, header=False).replace(",", ", "),
        NUMBERS.to_string(index=False, header=False),
        "# a run\n\n" + NUMBERS.to_string(index=False, header=False),
    ],
)
def test_the_first_row_is_data_where_there_is_no_header(content):
    assert_holds(read(content), NUMBERS.set_axis(["x1", "x2", "x3", "x4"], axis=1))


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("a\n5.1\n4.9\n", {"a": [5.1, 4.9]}),
        ("body length\n5,1\n4\n6,25\n", {"body length": [5.1, 4, 6.25]}),
        ("5.1\n4.9\n", {"x1": [5.1, 4.9]}),
        ("city\nNew York\nSan Jose\nArea 51\n", {"city": ["New York", "San Jose", "Area 51"]}),
        ("a,b\n1,2\n", {"a": [1], "b": [2]}),
        ("1,2\n3,4\n", {"x1": [1, 3], "x2": [2, 4]}),
        ("a b\n1 2\n3 4\n", {"a": [1, 3], "b": [2, 4]}),
        ("a\t\tb\n1\t2\n3\t\t4\n5\t6\n", {"a": [1, 3, 5], "b": [2, 4, 6]}),
        ("a\tb\n1\t\n\t4\n5\t6\n", {"a": [1, NAN, 5], "b": [NAN, 4, 6]}),
        ("# a b\n1 2\n3 4\n", {"a": [1, 3], "b": [2, 4]}),
        ("# a,b\n1,2\n3,4\n", {"a": [1, 3], "b": [2, 4]}),
        ("#,b\n1,2\n3,4\n", {"#": [1, 3], "b": [2, 4]}),
        (",a\n0,2.5\n1,4\n", {"x1": [0, 1], "a": [2.5, 4]}),
        ('"a" "b"\n"1" 2 3\n"2" 4 5\n', {"x1": [1, 2], "a": [2, 4], "b": [3, 5]}),
        ("1.5,,\n2,3,4\n5,6,8\n", {"x1": [1.5, 2, 5], "x2": [NAN, 3, 6], "x3": [NAN, 4, 8]}),
        ("0,1,2\n.5,.1,.2\n.3,.4,.6\n", {"0": [0.5, 0.3], "1": [0.1, 0.4], "2": [0.2, 0.6]}),
        ("id,2023,2024\n7,5,3\n8,1,9\n", {"id": [7, 8], "2023": [5, 1], "2024": [3, 9]}),
        ("y,n\nn,n\ny,y\n", {"x1": ["y", "n", "y"], "x2": ["n", "n", "y"]}),
        ("a,b\nu,v\nu,w\n", {"a": ["u", "u"], "b": ["v", "w"]}),
        ("u,2023,2024\nv,5,3\nw,1,9\n", {"u": ["v", "w"], "2023": [5, 1], "2024": [3, 9]}),
        ("u,1\nv,2\n", {"x1": ["u", "v"], "x2": [1, 2]}),
        ("Source,Lab\nRows,2\n\na,b\n1,2\n3,4\n5,6\n", {"a": [1, 3, 5], "b": [2, 4, 6]}),
        ("a,b\n1,u;v\n2,w;x\n", {"a": [1, 2], "b": ["u;v", "w;x"]}),
        ("room,n\nHall 1,5\nHall 2,6\n", {"room": ["Hall 1", "Hall 2"], "n": [5, 6]}),
        ('a,b\n1,"u,\nv"\n2,5" nail\n', {"a": [1, 2], "b": ["u,\nv", '5" nail']}),
        ('a,b\n1,"Hill 3\nOslo, Norway"\n', {"a": [1], "b": ["Hill 3\nOslo, Norway"]}),
        ("a,b\n1,2\nNA,NA\n3,4\n", {"a": [1, NAN, 3], "b": [2, NAN, 4]}),
        ("a,b\n1,NA\n2,cat\n", {"a": [1, 2], "b": [NAN, "cat"]}),
        ("a,b\n1,NA\n2,EU\n", {"a": [1, 2], "b": ["NA", "EU"]}),
        ("a,b\n1,True\n2,false\n", {"a": [1, 2], "b": ["True", "false"]}),
        ("a,b\n1,1st\n2,2nd\n", {"a": [1, 2], "b": ["1st", "2nd"]}),
        ("a,b\n1,18-25\n2,26-40\n", {"a": [1, 2], "b": ["18-25", "26-40"]}),
        ("a,b\n007,1\n12,2\n", {"a": ["007", "12"], "b": [1, 2]}),
        ("a,b\n1234567890123456789,1\n,2\n", {"a": ["1234567890123456789", NAN], "b": [1, 2]}),
        ("a,b\n1e30,1\n2,2\n", {"a": [1e30, 2], "b": [1, 2]}),
        ("a,b\n1.234,1\n2.345,2\n", {"a": [1.234, 2.345], "b": [1, 2]}),
        ("a;b\n1.234;1,5\n987;2\n", {"a": [1234, 987], "b": [1.5, 2]}),
        ("a;b\n1.234;1.5\n987;2\n", {"a": [1.234, 987], "b": [1.5, 2]}),
    ],
)
def test_small_tables(content, columns):
    assert_holds(read(content), columns)


@pytest.mark.parametrize("mark", ["", "NA", "n/a", "NULL", "NaN", "#N/A", "?", "#DIV/0!", " NA "])
def test_a_missing_number_loses_no_row(mark):
    assert_holds(read(CSV.replace("4.9", mark)), CLEAN.replace(4.9, NAN))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CSV.replace("6.3", "about 6"), ["'length'", "'about 6'", "line 4", "text=", "missing="]),
        (CSV.replace(",3,", ",3,4,"), ["Line 2", "7 cells", "6 columns"]),
        (CSV.replace(",7,", ","), ["Line 4", "5 cells"]),
        (CSV.replace(",label", ""), ["Line 2", "6 cells"]),
        (CSV.replace("New", '"New'), ["line 4", "quotation mark"]),
        (CSV.replace("New", '"New').replace("None", '"None'), ["line 4", "quotation mark"]),
        (CSV.replace("yes\n", '"yes\n', 1), ["line 2", "quotation mark"]),
        ('a,b,c\n1,u,2\n3,",4\n5,",6\n', ["line 3", "quotation mark"]),
        ('a,b\n"1,234",1\n5,2\n', ["'a'", "'1,234'", "line 2", "1.234 or 1234", "decimal="]),
        ("a;b\n1.234;1\n5;2\n", ["'1.234'", "line 2", "decimal="]),
        ("a\tb\n1.234\t1\n987\t2\n", ["'1.234'", "line 2"]),
        ("a;b\n1,5;1\n2,5;1\n2.5;2\n", ["'2.5'", "line 4", "decimal mark"]),
        ("a,b\nND,1\nND,1\nND,1\n1.5,2\n2.5,3\n", ["'ND'", "line 2"]),
        ("oops,1.5,2\n1,2,3\n4,5,6\n", ["Line 1", "header=False"]),
        ("Title\n\n" + CSV.replace("6.3", "<5"), ["'<5'", "line 6"]),
        ("a,b\n5 kg,1\n6 lb,2\n7 kg,3\n", ["'a'", "'6 lb'", "line 3", "one unit"]),
        ("a,b\n$5,1\n€6,2\n$7,3\n", ["'€6'", "line 3", "one unit"]),
        ("a,b\n50%,1\n0.6,2\n70%,3\n", ["'50%'", "'0.6'", "one unit"]),
        (CSV.replace("Genève,yes", "Genève\nyes", 1), ["Line 2", "5 cells"]),
        (b"a,b\n1,\x8d\xe8\n", ["encoding="]),
        ("", ["empty"]),
        ("a,b\n", ["no rows"]),
        ('[{"a": 1}]', ["not CSV"]),
        (b"\x1f\x8b broken", ["gzip"]),
        (b"PK\x03\x04 broken", ["workbook"]),
        (b"PAR1 broken PAR1", ["Parquet"]),
        pytest.param("a,b\n1," + "x" * 200_000, ["line 2", "longer than"], id="long cell"),
        pytest.param(("1," * 100_001 + "\n") * 2, ["limit is 100,000"], id="wide"),
    ],
)
def test_refusals_name_the_place_and_the_remedy(content, words):
    with pytest.raises(TableError) as caught:
        read(content)
    for word in words:
        assert word in str(caught.value)


@pytest.mark.parametrize(
    ("content", "options", "columns"),
    [
        ("a;b\n1.234;1\n5;2\n", {"decimal": ","}, {"a": [1234, 5], "b": [1, 2]}),
        ("a;b\n1.234;1\n5;2\n", {"decimal": "."}, {"a": [1.234, 5], "b": [1, 2]}),
        ("5,1\n4,9\n", {"decimal": ","}, {"x1": [5.1, 4.9]}),
        ("a:b\n1:2\n", {"separator": ":"}, {"a": [1], "b": [2]}),
        ("a b\nu v\n", {"separator": "space"}, {"a": ["u"], "b": ["v"]}),
        ("1,2\n3,4\n", {"header": True}, {"1": [3], "2": [4]}),
        ("a,b\nu,v\n", {"header": False}, {"x1": ["a", "u"], "x2": ["b", "v"]}),
        ("a\nŁódź\n".encode("cp1250"), {"encoding": "cp1250"}, {"a": ["Łódź"]}),
        ("g,h,i\na,b,c\n1,2,3\n", {"skip": 1}, {"a": [1], "b": [2], "c": [3]}),
        ("a,b\r\n1,2\r\n\r\nThe end\r\n\r\n", {"footer": 1}, {"a": [1], "b": [2]}),
        ("a\n1\n2.50\n4+\nNA\n", {"text": "a"}, {"a": ["1", "2.50", "4+", "NA"]}),
        ("a\n090\n180\n", {"numbers": ["a"]}, {"a": [90, 180]}),
        (
            "a,b\n1,-999\nND,2\n3,4\n",
            {"missing": ["ND", -999]},
            {"a": [1, NAN, 3], "b": [NAN, 2, 4]},
        ),
    ],
)
def test_options_override_each_guess(content, options, columns):
    assert_holds(read(content, **options), columns)


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ({"text": "citty"}, "Did you mean 'city'"),
        ({"header": 2}, "skip="),
        ({"decimal": ";"}, "decimal must"),
        ({"separator": "::"}, "one ASCII character"),
        ({"encoding": "nonesuch"}, "nonesuch"),
        ({"skip": -1}, "number of lines"),
        ({"sheet": "Data"}, "not a workbook"),
    ],
)
def test_bad_options(options, word):
    with pytest.raises(TableError, match=word):
        read(CSV, **options)


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-01-31", "2024-02-01"),
        ("31/01/2024", "01/02/2024"),
        ("1/31/2024", "2/1/2024"),
        ("31.01.2024", "01.02.2024"),
        ("31 Jan 2024", "1 Feb 2024"),
    ],
)
def test_dates_are_dates(cells):
    days = read("day,n\n{},1\n,2\n{},3\n".format(*cells))["day"]
    assert days.tolist() == [pd.Timestamp(2024, 1, 31), pd.NaT, pd.Timestamp(2024, 2, 1)]


@pytest.mark.parametrize(
    ("content", "words", "columns"),
    [
        ("a\n01/02/2024\n03/04/2024\n", "dates", {"a": ["01/02/2024", "03/04/2024"]}),
        ("a,a,a_2\n1,2,3\n", "Several columns", {"a": [1], "a_3": [2], "a_2": [3]}),
        ("a\ncafé\n".encode("cp1252"), "Western", {"a": ["café"]}),
    ],
)
def test_doubtful_guesses_warn(content, words, columns):
    with pytest.warns(UserWarning, match=words):
        assert_holds(read(content), columns)


@pytest.mark.parametrize(
    ("encoding", "towns"),
    [
        ("cp1251", "Москва Казань Київ"),
        ("koi8-r", "Москва Казань Тверь"),
        ("shift_jis", "東京 大阪 さいたま"),
        ("gbk", "北京市 上海市 广州市"),
        ("big5", "台北市 高雄市 台中市"),
        ("euc-kr", "서울 부산 대구"),
        ("cp1253", "Αθήνα Πάτρα Λάρισα"),
        ("cp1254", "İstanbul Muğla Aydın"),
    ],
)
def test_other_code_pages_are_refused_until_they_are_named(encoding, towns):
    rows = [f"{town},{i}.5\n" for i, town in enumerate(towns.split())]
    content = "".join(["town,size\n", *rows]).encode(encoding)
    with pytest.raises(TableError, match=r"neither Unicode nor Western.*encoding="):
        read(content)
    assert read(content, encoding=encoding)["town"].tolist() == towns.split()


@pytest.mark.parametrize("towns", ["Genève Liège Sète", "Málaga Logroño León", "Köln Göteborg Åre"])
def test_western_text_is_not_taken_for_central_european(towns):
    with pytest.warns(UserWarning, match=f"Western European text: '{towns.split()[0]}'"):
        frame = read("\n".join(["town", *towns.split()]).encode("cp1252"))
    assert frame["town"].tolist() == towns.split()


def test_utf_16_needs_no_mark_though_its_bytes_look_like_ascii():
    frame = read(("town,size\n" + "Москва,1.5\n" * 9).encode("utf-16-le"))
    assert set(frame["town"]) == {"Москва"}


@pytest.mark.parametrize("control", "\x0b\x0c\x1a\x1b\x7f")
def test_a_control_character_makes_no_code_page_of_ascii(control):
    frame = read((f"note,size\na{control}b,0.5\n" + "c,1.5\n" * 80).encode())
    assert frame["note"][0] == f"a{control}b"


def test_central_european_text_shows_in_the_warning_how_it_was_spelt():
    content = "town\nŁódź\nKraków\nGdańsk\n".encode("cp1250")
    with pytest.warns(UserWarning, match="'£ódŸ'.*encoding='cp1250'"):
        read(content)


def test_chunks_warn_of_their_code_page_once(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1000)
    (path := tmp_path / "towns.csv").write_text("town,size\n" + "Köln,12.5\n" * 400, "cp1252")
    with pytest.warns(UserWarning, match="Western") as caught:
        towns = [set(frame["town"]) for frame in mx.read_chunks(path)]
    assert (len(caught), towns) == (1, [{"Köln"}] * 3)


@pytest.mark.parametrize("last", [[], ["fat"]])
@pytest.mark.parametrize("units", ["", "mg"])
def test_wavelengths_name_the_columns_of_a_wide_table(rng, last, units):
    names = [*map(str, range(1100, 1700, 2)), *last]
    frame = pd.DataFrame(rng.random((12, len(names))).round(3), columns=names)
    header, body = frame.to_csv(index=False).split("\n", 1)
    assert_holds(read(f"{header}\n{','.join([units] * len(names))}\n{body}"), frame)


@pytest.mark.parametrize("n_whole", [0, 2, 40])
def test_a_wide_table_keeps_each_column_as_it_is(rng, n_whole):
    frame = pd.DataFrame(rng.random((12, 120)).round(3)).add_prefix("v")
    frame.iloc[3, 50] = np.nan
    for j in range(n_whole):
        frame.insert(3 * j, f"count {j}", rng.integers(100, size=12))
    if n_whole:
        frame.insert(1, "code", [f"{i:03}" for i in range(12)])
        frame.insert(70, "site", ["north", "None", "Unknown"] * 4)
    found = read(frame.to_csv(index=False))
    assert_frame_equal(found, frame, check_exact=True)
    found.iloc[0] = found.iloc[1]  # and it can be edited


def test_a_wide_table_of_counts_keeps_its_few_other_columns(rng):
    frame = pd.DataFrame(rng.poisson(3, (12, 120))).add_prefix("v")
    frame = frame.assign(v5=frame["v5"] + 0.5, v60="north", v70=2**60 + frame["v70"])
    assert_holds(read(frame.to_csv(index=False)), frame.astype({"v70": str}))


@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}, {"decimal": ","}])
def test_the_middle_of_a_wide_table_may_differ_from_its_ends(rng, style):
    frame = pd.DataFrame(rng.poisson(3, (4, 260))).add_prefix("v")
    middle = [[1.5, 2.25, NAN, 4], ["None", "mild"] * 2, ["007", "12"] * 2, ["True", "False"] * 2]
    frame = frame.assign(**{f"v{120 + j}": cells for j, cells in enumerate(middle)})
    assert_holds(read(frame.to_csv(index=False, **style)), frame)


def test_years_are_names_though_one_is_lacking():
    assert list(read("1990,1991,1992,1994,1995\n0,3,1,0,7\n5,2,0,0,1\n"))[3] == "1994"


def test_the_frame_can_be_edited():
    frame = read(CSV)
    frame.iloc[0] = frame.iloc[1]
    assert frame.iloc[0].equals(frame.iloc[1])


LONG = "a,b,c\n" + "1,2,3\n" * 300_000


@pytest.mark.parametrize(
    ("line", "last"), [("1.5,2,3", 1.5), ("007,2,3", "007"), ("4,2,3,", 4), ("\n4,2,3", 4)]
)
def test_what_comes_after_the_first_rows_counts_too(line, last, tmp_path):
    (tmp_path / "long.csv").write_text(f"{LONG}{line}\n")
    frame = mx.read_table(tmp_path / "long.csv")
    assert frame.shape == (300_001, 3)
    assert frame["a"].iloc[-1] == last


@pytest.mark.parametrize("line", ["1,2", "1,2,3,4", "1,x,3", "1,True,3"])
def test_a_late_fault_is_found_and_placed(line):
    with pytest.raises(TableError, match="ine 300002"):
        read(f"{LONG}{line}\n1,2,3\n")


@pytest.mark.parametrize("path", sorted(DATA.glob("*.csv")), ids=lambda path: path.name)
def test_clean_files_read_as_in_pandas(path):
    assert_frame_equal(mx.read_table(path), table(path.name), check_dtype=False, rtol=1e-15)


def test_lines_longer_than_the_longest_cell():
    frame = pd.DataFrame(np.full((2, 800), 1.5)).add_prefix("a long name " * 15)
    assert_holds(read(frame.to_csv(index=False)), frame)


def test_a_blank_first_line_ended_the_old_mac_way_costs_no_row(tmp_path):
    (tmp_path / "table.csv").write_bytes(b"\r11\r1")
    assert_holds(mx.read_table(tmp_path / "table.csv"), {"x1": [11, 1]})


def test_rows_are_numbered_as_an_editor_numbers_them():
    found = open_table(io.StringIO('Title\n\na,b\n1,"u\nv"\n\n2,w\n3,x\n'))
    assert found.rows.tolist() == [4, 7, 8]
    assert found.place(1) == "line 7"
    assert found.notes == ["Passed over 1 row above line 3."]


def test_a_refused_column_stops_only_those_who_need_it():
    found = open_table(io.StringIO(CSV.replace("6.3", "oops")))
    found.check(["weight", "city"])
    assert found.frame["length"][2] == "oops"
    with pytest.raises(TableError, match="oops"):
        found.check(["length"])


def test_a_new_file_is_read_like_the_fitted_one():
    like = {"month": ("01", "12"), "region": ("EU", "NA"), "pet": ("cat",), "n": None, "gone": None}
    found = open_table(
        io.StringIO("month,region,pet,n\n12,NA,NA,090\n12,NA,cat,1\n"), like=Like(like)
    )
    columns = {"month": ["12", "12"], "region": ["NA", "NA"], "pet": [NAN, "cat"], "n": [90, 1]}
    assert_holds(found.frame, columns)


def test_a_gzip_past_the_limit_is_refused_without_being_held(monkeypatch):
    monkeypatch.setattr(grid, "MAX_BYTES", 2**25)
    packed = gzip.compress(LONG.encode())
    assert len(read(packed)) == 300_000
    tracemalloc.start()
    with pytest.raises(TableError, match="limit"):
        read(packed * 20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**23


def test_leading_zeros_cost_no_digit():
    assert read("a\n0.000000000000000012345\n1.5\n")["a"][0] == 1.2345e-17


@pytest.mark.parametrize("source", ["-", "/dev/stdin"] if sys.platform != "win32" else ["-"])
def test_standard_input_is_read_without_loading_the_models(source):
    script = (
        f"import sys, mixtura; print(mixtura.read_table({source!r}).shape,"
        "{'sklearn', 'numba'} & set(sys.modules))"
    )
    run = subprocess.run([sys.executable, "-c", script], input=CSV.encode(), capture_output=True)
    assert run.stdout.strip() == b"(6, 6) set()"


@pytest.mark.parametrize("title", ["", "Bounds\n\n"])
@pytest.mark.parametrize("names", ["inf,sup", "low,Inf,high", "x,INF,Infinity,NaN", "a,inf,2020"])
def test_a_name_may_spell_a_number(title, names):
    width = len(names.split(","))
    body = "".join(",".join([f"{i}.5"] * width) + "\n" for i in range(6))
    frame = mx.read_table(io.StringIO(f"{title}{names}\n{body}"))
    assert (list(frame), len(frame)) == (names.split(","), 6)


@pytest.mark.parametrize(
    ("first", "n_rows"), [("group,inf", 6), ("a,inf", 7), ("c,-inf", 7), ("c,2.5", 7)]
)
def test_inf_beside_levels_is_a_name_only_under_a_new_word(first, n_rows):
    assert len(mx.read_table(io.StringIO(f"{first}\n" + "a,1.5\nb,2.5\n" * 3))) == n_rows


@pytest.mark.parametrize("first", ["inf,2.5", "inf,inf", "inf,NA"])
def test_inf_among_numbers_is_data(first):
    frame = mx.read_table(io.StringIO(f"{first}\n1.5,2\n3.5,4\n"))
    assert frame["x1"].tolist() == [np.inf, 1.5, 3.5]


def test_spaces_before_a_quoted_cell_may_first_come_late(tmp_path):
    path = tmp_path / "late.csv"
    path.write_text("size in cm,place\n" + "1.5,Oslo\n" * 500 + ' NA, "Bergen, west"\n')
    last = mx.read_table(path).iloc[-1]
    assert np.isnan(last["size in cm"])
    assert last["place"] == "Bergen, west"
