"""The group finder: how often it finds the right groups, beside Mclust, and how fast.

MIXTURA_REFERENCE_DATA/labelled holds real tables with their classes in the column `truth`.
"""

import os
import shutil
import subprocess
import tempfile
import time
import tracemalloc
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import mixtura as mx
from benchmarks import populations
from benchmarks.harness import Fact, Row, timed

SEED = 100  # the finder's rules were settled on lower ones
SIZES = ((30, 60, 150), (400, 1_000, 5_000, 100_000))
MCLUST_ROWS = 1_000  # it takes minutes on more
MCLUST = """
suppressMessages(library(mclust)); set.seed(1)
for (file in commandArgs(TRUE)) {
  x <- read.csv(file); time <- system.time(fit <- Mclust(x, verbose = FALSE))
  cat(time[["elapsed"]], fit$classification, "\\n")
}
"""

Case = tuple[pd.DataFrame, np.ndarray]


def ours(table: pd.DataFrame) -> tuple[float, np.ndarray]:
    warnings.simplefilter("ignore")
    start = time.perf_counter()
    labels = mx.find_groups(table).labels_
    return time.perf_counter() - start, labels


def mclust(tables: list[pd.DataFrame]) -> list[tuple[float, np.ndarray]]:
    """The seconds and the labels of its default call. Nothing where R or mclust is missing."""
    if shutil.which("Rscript") is None:
        return []
    with tempfile.TemporaryDirectory() as folder:
        files = [str(Path(folder, f"{number}.csv")) for number in range(len(tables))]
        for table, file in zip(tables, files, strict=True):
            table.to_csv(file, index=False)
        done = subprocess.run(["Rscript", "-e", MCLUST, *files], capture_output=True, text=True)
    lines = [line.split() for line in done.stdout.splitlines() if not done.returncode]
    return [(float(seconds), np.array(labels, int)) for seconds, *labels in lines]


def rand(cases: list[Case], answers: list[tuple[float, np.ndarray]]) -> float:
    pairs = zip(cases, answers, strict=True)
    return np.mean([adjusted_rand_score(t[t >= 0], own[t >= 0]) for (_, t), (_, own) in pairs])


def with_groups(name: str, cases: list[Case], goal: float = 0.0) -> Iterator[Row | Fact]:
    tables = [table for table, _ in cases]
    own, theirs = [ours(table) for table in tables], mclust(tables)
    beside = f"; Mclust {rand(cases, theirs):.2f}" if theirs else ""
    n_single = sum(labels.max() == 0 for _, labels in own)
    found = f"{rand(cases, own):.3f}{beside}; called one population: {n_single}"
    yield Fact(f"Rand index, {len(cases)} {name}", found, str(goal or ""), rand(cases, own) >= goal)
    if theirs:
        seconds = np.array([[each for each, _ in answers] for answers in (own, theirs)])
        note = f"the median table's ratio is {np.median(seconds[1] / seconds[0]):.2g}"
        yield Row("The same, stability included", "Mclust", *seconds.sum(axis=1), 4, True, note)


def without_groups(seed: int = SEED) -> Iterator[Fact]:
    tables = [
        populations.single(shape, sizes[(number + seed) % len(sizes)], seed)
        for number, shape in enumerate(populations.SINGLE)
        for sizes in SIZES
    ]
    claims = [labels.max() > 0 for _, labels in Parallel(-1)(map(delayed(ours), tables))]
    found = f"{sum(claims)} of {len(tables)}"
    yield Fact("Groups claimed in one population", found, "5%", np.mean(claims) <= 0.05)
    plain = [
        table
        for table in tables
        if len(table) <= MCLUST_ROWS and table.select_dtypes("number").dropna().shape == table.shape
    ]
    if theirs := mclust(plain):
        found = f"{sum(labels.max() > 1 for _, labels in theirs)} of {len(plain)}"
        yield Fact("The same by Mclust, on the small complete tables of numbers", found)


def large() -> Iterator[Row | Fact]:
    rng = np.random.default_rng(SEED)
    truth = rng.integers(5, size=1_000_000)
    x = 2.5 * rng.normal(size=(5, 10))[truth] + rng.normal(size=(len(truth), 10))
    own, found = timed(lambda: mx.find_groups(x), repeats=2)
    theirs, _ = timed(lambda: GaussianMixture(5, random_state=0).fit(x), repeats=2)
    agrees = adjusted_rand_score(truth, found.labels_) > 0.99
    work = "Five groups in 1,000,000 × 10"
    yield Row(work, "scikit-learn, told K", own, theirs, 1, agrees, "Rand index above 0.99")
    tracemalloc.start()
    mx.find_groups(x)
    peak = 1 + tracemalloc.get_traced_memory()[1] / x.nbytes
    tracemalloc.stop()
    yield Fact("Its memory, the table included", f"{peak:.1f} times the table", "3", peak <= 3)


def rows() -> Iterator[Row | Fact]:
    ours(populations.planted("strays", 0)[0])  # loads the kernels
    if folder := os.environ.get("MIXTURA_REFERENCE_DATA"):
        tables = map(pd.read_csv, sorted(Path(folder, "labelled").glob("*.csv")))
        cases = [(table.drop(columns="truth"), table["truth"].to_numpy()) for table in tables]
        yield from with_groups("real tables", cases, 0.75)
    planted = [populations.planted(shape, SEED) for shape in populations.PLANTED]
    yield from with_groups("planted tables", planted, 0.95)
    yield from without_groups()
    yield from large()
