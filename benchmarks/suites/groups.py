"""The group finder: how often it finds the right groups, beside Mclust, and how fast.

MIXTURA_REFERENCE_DATA/labelled holds real tables with their classes in the column `truth`.
"""

import os
import subprocess
import time
import tracemalloc
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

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
MCLUST_SECONDS = 60  # for one table
MCLUST = """
suppressMessages(library(mclust)); set.seed(1)
x <- read.csv(file("stdin")); time <- system.time(fit <- Mclust(x, verbose = FALSE))
cat(time[["elapsed"]], fit$classification)
"""

Case = tuple[pd.DataFrame, np.ndarray]


class Answer(NamedTuple):
    seconds: float
    labels: np.ndarray


def ours(table: pd.DataFrame) -> Answer:
    warnings.simplefilter("ignore")
    start = time.perf_counter()
    labels = mx.find_groups(table).labels_
    return Answer(time.perf_counter() - start, labels)


def mclust(table: pd.DataFrame) -> Answer | None:
    """Of its default call. None where R or mclust is missing, or where it fails or never ends."""
    command, rows = ["Rscript", "-e", MCLUST], table.to_csv(index=False)
    try:
        said = subprocess.check_output(command, input=rows, text=True, timeout=MCLUST_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return None
    seconds, *labels = said.split()
    return Answer(float(seconds), np.array(labels, int))


def rand(answers: list[Answer], truths: list[np.ndarray]) -> float:
    pairs = zip(answers, truths, strict=True)
    return np.mean([adjusted_rand_score(t[t >= 0], own.labels[t >= 0]) for own, t in pairs])


def with_groups(name: str, cases: list[Case], goal: float = 0.0) -> Iterator[Row | Fact]:
    tables, truths = zip(*cases, strict=True)
    for _ in range(2):  # the first round compiles what each table needs
        own = list(map(ours, tables))
    score, n_single = rand(own, truths), sum(each.labels.max() == 0 for each in own)
    found = f"{score:.3f}; called one population: {n_single}"
    yield Fact(f"Rand index, {len(cases)} {name}", found, str(goal or ""), score >= goal)
    if both := [each for each in zip(own, map(mclust, tables), truths, strict=True) if each[1]]:
        own, theirs, truths = zip(*both, strict=True)
        seconds = np.array([[each.seconds for each in answers] for answers in (own, theirs)])
        note = (
            f"Rand index {rand(own, truths):.2f} against {rand(theirs, truths):.2f}; the median "
            f"table's ratio is {np.median(seconds[1] / seconds[0]):.2g}"
        )
        work = f"The {len(both)} that Mclust finished, stability included"
        yield Row(work, "Mclust", *seconds.sum(axis=1), 4, True, note)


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
    if theirs := list(filter(None, map(mclust, plain))):
        found = f"{sum(labels.max() > 1 for _, labels in theirs)} of {len(theirs)}"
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
    if folder := os.environ.get("MIXTURA_REFERENCE_DATA"):
        tables = map(pd.read_csv, sorted(Path(folder, "labelled").glob("*.csv")))
        cases = [(table.drop(columns="truth"), table["truth"].to_numpy()) for table in tables]
        yield from with_groups("real tables", cases, 0.75)
    planted = [populations.planted(shape, SEED) for shape in populations.PLANTED]
    yield from with_groups("planted tables", planted, 0.95)
    yield from without_groups()
    yield from large()
