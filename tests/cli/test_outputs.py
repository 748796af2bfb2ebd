"""A command replaces only what it wrote, and leaves none of the user's rows behind."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import click
import pytest

import mixtura as mx
from mixtura.cli import main
from mixtura.cli.outputs import check_outputs

FIT = "fit table.csv --target y --columns a --model ridge"
PREDICT = "predict m.mixtura table.csv"
COMPARE = "compare table.csv --target y --columns a --models ridge --folds 2"


@pytest.mark.parametrize(
    "line",
    [
        f"{FIT} --save",
        f"{FIT} --report",
        f"{COMPARE} --save",
        f"{COMPARE} --report",
        f"{PREDICT} -o",
    ],
)
def test_a_file_of_the_user_is_replaced_only_by_force(shell, line):
    shell(f"{FIT} --save m.mixtura")
    Path("other.csv").write_text("day,low,high\n1,2,3\n")
    assert "--force" in shell.error(f"{line} other.csv")
    assert Path("other.csv").read_text() == "day,low,high\n1,2,3\n"
    if "--report" not in line:
        shell(f"{line} other.csv --force")
        shell(f"{line} other.csv")


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize(
    "flags",
    ["-k 2", "--target y -k 2 --gate a", "--target flag --model lda", "--target y --model tree"],
)
def test_answers_replace_earlier_answers(shell, flags, suffix):
    shell(f"fit table.csv --columns a {flags} --save m.mixtura")
    shell(f"{PREDICT} -o out.{suffix}")
    shell(f"{PREDICT} -o out.{suffix}")


def test_answers_that_were_worked_on_are_kept(shell):
    shell(f"{FIT} --save m.mixtura")
    shell.table(PREDICT).assign(checked="yes").to_csv("out.csv", index=False)
    assert "--force" in shell.error(f"{PREDICT} -o out.csv")


def test_each_kind_replaces_itself_or_an_empty_file_and_no_other(shell):
    Path("m.mixtura").touch()
    for _ in range(2):
        shell(f"{FIT} --save m.mixtura --report page.html")
    assert "not a model" in shell.error(f"{FIT} --save page.html")
    assert "not a report" in shell.error(f"{FIT} --report m.mixtura")
    assert "which is read" in shell.error(f"{FIT} --save table.csv --force")


def test_a_name_may_start_with_a_tilde(shell):
    Path("table.csv").rename("~data.csv")
    shell(FIT.replace("table.csv", "~data.csv") + " --save ~m.mixtura")
    shell("predict ~m.mixtura ~data.csv -o ~out.csv")
    assert "prediction" in mx.read_table("~out.csv")


def test_the_file_behind_standard_input_is_not_overwritten(table, monkeypatch):
    with Path("table.csv").open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        with pytest.raises(ValueError, match="which is read"):
            check_outputs({"--save": "table.csv"}, ["-"], force=True)


def test_click_is_told_to_leave_a_glob_alone_on_windows(monkeypatch):
    monkeypatch.setattr(click.Group, "main", lambda _, **settings: settings)
    assert main() == {"windows_expand_args": False}


TERMINATED = """
import os, signal, sys
from mixtura.cli import main
from mixtura.io import writing
from mixtura.io.tables import chunks
import pandas as pd

def frames():
    yield pd.read_csv("table.csv")
    terminate()

def terminate(*_, **__):
    assert os.listdir("scratch")
    os.kill(os.getpid(), signal.SIGTERM)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(
    "work",
    [
        "writing.write_table(frames(), 'scratch/out.csv')",
        "from mixtura.cli import streaming\n"
        "chunks.LARGE_BYTES, streaming.FitSource = 1, terminate\n"
        "main(['fit', 'table.csv'])",
    ],
    ids=["writing", "streaming"],
)
def test_termination_leaves_no_rows_behind(table, work):
    (scratch := Path("scratch").absolute()).mkdir()
    environment = os.environ | {"TMPDIR": str(scratch)}
    run = subprocess.run([sys.executable, "-c", TERMINATED + work], env=environment)
    assert run.returncode == -signal.SIGTERM
    assert not list(scratch.iterdir())
