"""Reading a clean CSV file of a million rows, with all our checks."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import mixtura as mx
from benchmarks.harness import Row, timed

N_ROWS = 1_000_000


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(N_ROWS, 8)).round(5)).add_prefix("x")
    frame = frame.assign(count=rng.poisson(20, N_ROWS), label=rng.integers(2, size=N_ROWS))
    with TemporaryDirectory() as folder:
        path = Path(folder) / "numbers.csv"
        frame.to_csv(path, index=False)
        ours, result = timed(lambda: mx.read_table(path), repeats=5)
        theirs, expected = timed(lambda: pd.read_csv(path), repeats=5)
    work = "Read a CSV, 1M rows × 10 numbers"
    yield Row(work, "pandas.read_csv", ours, theirs, 1 / 1.5, result.equals(expected), "same frame")
