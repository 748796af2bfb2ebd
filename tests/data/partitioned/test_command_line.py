"""Folders, streaming and clusters on the command line, against the same table read at once."""

import gzip
import json
import shlex
import socket
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from mixtura.cli import main, streaming
from mixtura.io.tables import chunks

FIT = "--target y --columns a,town --weights weight --family gaussian -k 1 --json"


def run(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def save(frame):
    """As one text file, one Parquet file, and a folder of twelve with an empty one."""
    frame.to_csv("table.csv", index=False, sep=";", decimal=",")
    Path("table.csv.gz").write_bytes(gzip.compress(Path("table.csv").read_bytes()))
    frame.to_parquet("table.parquet", row_group_size=400)
    Path("folder").mkdir(exist_ok=True)
    Path("folder/_SUCCESS").touch()
    for number in range(12):
        frame.iloc[140 * number : 140 * (number + 1)].to_parquet(f"folder/part.{number}.parquet")


@pytest.fixture
def saved(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = table.assign(row=np.arange(len(table)), remark='two\n"lines"')
    frame.loc[[5, 800], "y"] = np.nan
    save(frame)
    return frame


@pytest.fixture
def make_large(monkeypatch):
    def make_large():
        monkeypatch.setattr(chunks, "LARGE_BYTES", 1000)
        monkeypatch.setattr(chunks, "CHUNK_BYTES", 40_000)

    return make_large


def assert_same_fit(ours, theirs):
    ours, theirs = json.loads(ours.stdout), json.loads(theirs.stdout)
    for key in ("model", "n_rows", "columns", "columns_left_out", "n_rows_without_target"):
        assert ours[key] == theirs[key]
    assert ours["log_likelihood"] == pytest.approx(theirs["log_likelihood"], rel=1e-9)


@pytest.mark.parametrize("name", ["folder", "'folder/*.parquet'"])
def test_a_small_folder_is_read_at_once_in_the_order_of_its_numbers(saved, name):
    assert_same_fit(run(f"fit {name} {FIT}"), run(f"fit table.parquet {FIT}"))
    run(f"fit {name} --target y --columns a --model tree --save tree.mixtura")
    ours, theirs = (run(f"predict tree.mixtura {each}").stdout for each in (name, "table.parquet"))
    assert ours == theirs


@pytest.mark.parametrize("name", ["folder", "table.parquet", "table.csv.gz"])
def test_a_large_table_is_streamed_without_a_port(saved, make_large, monkeypatch, name):
    flags = "--target y --exclude shop,grade,remark --family gaussian -k 1 --json"
    expected = run(f"fit {name} {flags} --save m.mixtura")
    assert "row" in json.loads(expected.stdout)["columns_left_out"]
    predicted = run(f"predict m.mixtura {name}").stdout
    make_large()
    monkeypatch.setattr(socket.socket, "bind", lambda *_: pytest.fail("A port."), raising=False)
    streamed = run(f"fit {name} {flags}")
    assert "Streaming" in streamed.stderr
    assert_same_fit(streamed, expected)

    run(f"predict m.mixtura {name} -o out.csv")
    Path("whole.csv").write_text(predicted)
    style = {"sep": ";", "decimal": ","} if "csv" in name else {}
    pd.testing.assert_frame_equal(*(pd.read_csv(f, **style) for f in ("out.csv", "whole.csv")))
    run(f"predict m.mixtura {name} -o out.parquet")
    assert pd.read_parquet("out.parquet")["row"].tolist() == list(range(1500))


def test_subfolders_add_the_same_column_when_streamed(saved, make_large):
    saved.assign(year=2020 + saved["row"] // 500).to_parquet("years", partition_cols=["year"])
    line = "fit years --target y --columns a,year --model regression -k 1 --json"
    expected = run(line)
    make_large()
    assert_same_fit(run(line), expected)


def test_a_subfolder_with_no_key_is_streamed(saved, make_large):
    saved.assign(town=saved["town"].where(saved["row"] % 7 > 0)).to_parquet(
        "hive", partition_cols=["town"]
    )
    line = "fit hive --model mixture --columns a,town -k 1 --json"
    at_once = run(line)
    make_large()
    assert_same_fit(run(line), at_once)


def test_unseen_levels_get_one_warning_for_all_the_chunks(saved, make_large):
    run("fit table.csv --model tree --target grade --columns a,town --save m.mixtura")
    saved.loc[[700, 1200, 1499], "town"] = ["Rome", "Lima", " YORK"]
    save(saved)
    make_large()
    [warning] = [
        line for line in run("predict m.mixtura folder").stderr.splitlines() if "never saw" in line
    ]
    assert (
        "2 rows have a level that the fit never saw, in column 'town' ('Rome', 'Lima')" in warning
    )


def test_groups_labels_and_a_report_from_a_streamed_table(saved, make_large):
    line = "fit folder --target bought --columns a --groups shop --model logistic -k 2 --json"
    expected = run(line)
    make_large()
    assert_same_fit(run(f"{line} --report page.html"), expected)
    assert "a sample of" in Path("page.html").read_text()


def test_a_streamed_table_has_the_same_groups(saved, make_large):
    save(saved.assign(a=saved["a"] + 20 * (saved["row"] % 3 == 0)))
    line = "fit table.csv --columns a,y --describe town --json"
    expected = json.loads(run(f"{line} -o whole.csv").stdout)
    make_large()
    found = json.loads(run(f"{line} -o streamed.csv --report page.html").stdout)
    sizes = [[group["n_rows"] for group in each["groups"]] for each in (found, expected)]
    assert sizes[0] == sizes[1]
    assert len(sizes[0]) > 1
    ours, theirs = (pd.read_csv(name, sep=";")["group"] for name in ("streamed.csv", "whole.csv"))
    assert ours.tolist() == theirs.tolist()
    assert "could not be drawn" not in Path("page.html").read_text()


@pytest.mark.parametrize(
    ("name", "value", "place"),
    [
        ("folder", np.inf, "row 66 of part.6.parquet"),
        ("table.csv", np.inf, "line 1812"),
        ("table.csv", "oops", "ine 1812"),
    ],
)
def test_an_error_names_the_place_in_the_file(saved, make_large, name, value, place):
    frame = saved.astype({"hits": object if value == "oops" else float})
    frame.loc[905, "hits"] = value
    if value == "oops":
        frame.to_csv("table.csv", index=False)
    else:
        save(frame)
    line = f"fit {name} --target y --columns hits --model ridge"
    assert place in run(line, 1).stderr
    make_large()
    assert place in run(line, 1).stderr


def test_what_cannot_be_streamed_says_why(saved, make_large, monkeypatch):
    make_large()
    monkeypatch.setattr(streaming, "MAX_BYTES", 2000)
    assert "Trees and committees" in run("fit folder --target y --model tree", 1).stderr
    monkeypatch.setattr(streaming, "find_spec", lambda _: None)
    assert "pip install 'mixtura[dask]'" in run("fit folder", 1).stderr
    saved[["a"]].to_parquet("folder/other.parquet")
    assert "same columns" in run("fit folder", 1).stderr
    assert "no Parquet file" in run("fit 'folder/*.pq'", 1).stderr


@pytest.mark.parametrize("is_large", [False, True])
def test_a_fit_on_a_cluster(saved, running_cluster, make_large, is_large):
    def tasks_run():
        return running_cluster.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)

    expected, before = run(f"fit folder {FIT}"), tasks_run()
    if is_large:
        make_large()
    address = running_cluster.scheduler.address
    assert_same_fit(run(f"fit folder {FIT} --scheduler {address}"), expected)
    assert tasks_run() > before


def test_an_unreachable_scheduler(saved, monkeypatch):
    monkeypatch.setattr(streaming, "CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
    start = time.monotonic()
    error = run(f"fit folder --scheduler {address}", 1).stderr
    assert f"No Dask scheduler answers at {address}" in error
    assert time.monotonic() - start < 20


def test_a_streamed_table_has_the_same_outcomes_and_imputations(saved, make_large):
    late = saved["town"].where(saved["row"] > 900)  # the first chunks cannot tell its type
    save(saved.assign(a=saved["a"] + 20 * (saved["row"] % 3 == 0), late=late))
    line = "fit table.csv --model gmm --columns a,y -k 2 --outcome late --json"
    expected = json.loads(run(f"{line} --impute whole.csv").stdout)["outcomes"]["late"]
    make_large()
    found = json.loads(run(f"{line} --impute streamed.csv -o out.parquet").stdout)["outcomes"]
    pd.testing.assert_frame_equal(
        *(pd.DataFrame(x["estimates"]) for x in (found["late"], expected))
    )
    files = (pd.read_csv(name, sep=";", decimal=",") for name in ("streamed.csv", "whole.csv"))
    pd.testing.assert_frame_equal(*files)
    assert pd.read_parquet("out.parquet")["late"].count() == late.count()
