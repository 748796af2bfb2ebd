"""What only a real process shows."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

COMMAND = [sys.executable, "-m", "mixtura"]


@pytest.mark.parametrize("words", [["--help"], ["fit", "--help"]])
def test_help_imports_nothing_heavy(words):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "mixtura", *words],
        capture_output=True,
        text=True,
    )
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0
    assert "Examples:" in result.stdout
    assert "click" in imported
    assert not imported & {"numba", "sklearn", "numpy", "pandas"}


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_ends_quietly_and_leaves_the_old_model(table):
    np.savetxt("noise.txt", np.random.default_rng(0).normal(size=(4000, 6)))
    Path("m.mixtura").write_text("old")
    process = subprocess.Popen(
        [
            *COMMAND,
            *["fit", "noise.txt", "--model", "gmm", "-k", "1-40", "--save", "m.mixtura", "--force"],
        ],
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background would otherwise hand down its deafness to the signal.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        next(line for line in process.stderr if "Searching" in line)
        process.send_signal(signal.SIGINT)
        rest = process.communicate(timeout=120)[1]
    finally:
        process.kill()
    assert process.returncode == 130
    assert "Traceback" not in rest
    assert Path("m.mixtura").read_text() == "old"


def test_a_terminal_without_unicode_and_a_table_on_standard_input(table):
    flags = ["fit", "-", "--target", "y", "--columns", "colour", "--model", "ridge"]
    narrow = os.environ | {"PYTHONIOENCODING": "latin-1"}
    Path("table.csv").write_text(Path("table.csv").read_text("utf-8").replace("red", "红"), "utf-8")
    with Path("table.csv").open() as file:
        printed = subprocess.check_output([*COMMAND, *flags], stdin=file, env=narrow)
    assert b"colour=\\u7ea2" in printed


LOADING = """
import sys
from mixtura.cli import main

def run(line):
    main(line.split(), standalone_mode=False)
    print("Loaded:", *sys.modules)

run("fit table.csv --target y --columns a --family gaussian -k 1")
run("fit table.csv --columns a,b")
run("fit table.csv --target y --columns a --model ridge")
run("fit table.csv --target answer --columns a --model lda")
"""


def test_a_fit_loads_only_what_it_uses(table):
    printed = subprocess.check_output([sys.executable, "-c", LOADING], text=True).splitlines()
    regression, groups, _, last = ({*x.split()} for x in printed if x.startswith("Loaded:"))
    others = {f"mixtura.estimators.{name}" for name in ("trees", "bayes", "ridge", "thresholded")}
    assert "mixtura.estimators.mixtures" in regression
    assert "mixtura.groups" in groups - regression
    assert not groups & {*others, "mixtura.analysis", "mixtura.io.model_file", "sklearn.metrics"}
    assert not last & {"matplotlib", "dask", "distributed", "formulaic"}


def test_ctrl_c_in_a_finaliser_is_not_lost():
    program = (
        "import signal, time\n"
        "from mixtura.cli.console import plain_failures\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "class Doomed:\n"
        "    def __del__(self): raise KeyboardInterrupt\n"
        "with plain_failures():\n"
        "    Doomed()\n"
        "    for _ in range(500): time.sleep(0.01)\n"
    )
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (run.returncode, run.stderr.strip()) == (130, "Interrupted.")
