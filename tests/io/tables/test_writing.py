"""Output files are whole or untouched, and the user's text stays text."""

import csv
import io
import os
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import mixtura as mx
from mixtura.io.atomic import atomic_write
from mixtura.io.tables import open_table
from mixtura.io.writing import write_sheets, write_table

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")
FRAME = pd.DataFrame({"a": [0.1 + 0.2, -2.5, np.nan], "b": ["Malmö", np.nan, 'u,"v"\tw\nx']})


def write(path, content=b"new"):
    with atomic_write(path) as file:
        file.write(content)


@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(error, tmp_path):
    def frames():
        yield FRAME
        raise error

    write(tmp_path / "out.csv", b"old")
    with pytest.raises(error):
        write_table(frames(), tmp_path / "out.csv")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@posix
def test_permissions_are_ordinary_or_those_of_the_old_file(tmp_path):
    (tmp_path / "plain").touch()
    write(path := tmp_path / "out")
    assert path.stat().st_mode == (tmp_path / "plain").stat().st_mode
    path.chmod(0o600)
    write(path)
    assert path.stat().st_mode & 0o777 == 0o600


@posix
def test_a_link_stays_a_link(tmp_path):
    (tmp_path / "link").symlink_to("real")
    write(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_bytes() == b"new"


@posix
def test_a_pipe_is_written_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write(pipe)
    assert os.read(reader, 10) == b"new"
    os.close(reader)


@posix
def test_redirected_standard_output_is_appended_to(tmp_path):
    script = (
        "from mixtura.io.atomic import atomic_write\n"
        "print('before')\n"
        "with atomic_write('/dev/stdout') as file: file.write(b'new')"
    )
    write(log := tmp_path / "log", b"old\n")
    with log.open("ab") as output:
        subprocess.run([sys.executable, "-c", script], stdout=output, check=True)
    assert log.read_bytes() == b"old\nbefore\nnew"


def test_standard_output_may_take_only_text_as_in_a_notebook(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.StringIO())
    write_table(FRAME[["b"]].head(1))
    assert sys.stdout.getvalue() == "b\nMalmö\n"


def test_an_error_names_the_file_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        write(tmp_path / "nowhere" / "out")
    assert caught.value.filename == str(tmp_path / "nowhere" / "out")


@pytest.mark.parametrize("name", ["out.csv", "out.TSV", "out.parquet"])
def test_streamed_frames_read_back(name, tmp_path):
    write_table((FRAME.iloc[[i]] for i in range(3)), tmp_path / name)
    assert_frame_equal(mx.read_table(tmp_path / name).dropna(how="all"), FRAME)
    assert (
        (tmp_path / name).read_bytes().startswith((b"a,b", b"a\tb", b"PAR1")["cTp".index(name[4])])
    )


def test_parquet_takes_text_that_starts_with_missing_cells(tmp_path):
    parts = [pd.DataFrame({"a": cells}, dtype=object) for cells in ([None], ["=1+1"])]
    write_table(parts, tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet")["a"][1] == "=1+1"


@pytest.mark.parametrize(
    ("cell", "written"),
    [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("-1+2", "'-1+2"),
        ("\t+x", "'\t+x"),
        ("-1.5e3", "-1.5e3"),
        ("-0,5", "-0,5"),
        ("-", "-"),
        ("-$1,250.50", "-$1,250.50"),
        ("\x1b[31mred\r", "\\x1b[31mred\\r"),
        ("two\r\nlines", "two\r\nlines"),
        ("<b>", "<b>"),
    ],
)
def test_text_stays_text(cell, written, capsys):
    write_table(pd.DataFrame({cell: pd.Categorical([cell]), "n": [-2]}))
    rows = list(csv.reader(io.StringIO(capsys.readouterr().out, newline="")))
    assert rows == [[written, "n"], [written, "-2"]]


@pytest.mark.parametrize(
    ("content", "added"),
    [
        ("id,big,x\n007,1234567890123456789,-5.10\n8,,NA\n", ",0.5"),
        ("id;day;x\n007;31.01.2024;-5,10\n8;;1.200,5\n", ";0,5"),
    ],
)
def test_input_cells_come_out_as_they_went_in(content, added, capsys):
    table = open_table(io.StringIO(content))
    write_table(table.verbatim().assign(p=0.5), separator=table.separator, decimal=table.decimal)
    lines = capsys.readouterr().out.splitlines()
    assert lines[1:] == [line + added for line in content.splitlines()[1:]]


@pytest.mark.parametrize(
    ("frames", "name", "words"),
    [
        (FRAME, "a.xls", "not as .xls"),
        (pd.DataFrame({"a": ["x" * 40_000]}), "a.xlsx", "Row 2"),
        ([], "a.csv", "no frame"),
        ([FRAME, FRAME.T], "a", "same"),
    ],
)
def test_refusals_write_nothing(frames, name, words, tmp_path):
    with pytest.raises(ValueError, match=words):
        write_table(frames, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_text_stays_text_in_a_workbook(tmp_path):
    texts = ["=1+1", "{=A1}", "+1", "007", "https://example.org", "<r>u</r>", "1e5"]
    rows = pd.DataFrame({"=name": texts, "x": [1.5, np.nan, np.inf, 2, 3, 4, 5], "id": 2**60})
    days = pd.DataFrame({"day": pd.to_datetime(["2024-01-31", None]), "ok": [True, False]})
    write_sheets({"Rows": [rows[:3], rows[3:]], "Days": days}, tmp_path / "out.xlsx")
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    cells = [(cell.value, cell.data_type, cell.hyperlink) for cell in book["Rows"]["A"]]
    assert cells == [(text, "s", None) for text in ["=name", *texts]]
    assert [cell.value for cell in book["Rows"]["B"]][1:4] == [1.5, None, "inf"]
    assert book["Rows"]["C2"].value == str(2**60)
    assert list(book["Days"].values)[1:] == [(days["day"][0], True), (None, False)]
