"""Reading clean CSV files, long, wide and of words, with all our checks."""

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
    numbers = pd.DataFrame(rng.normal(size=(N_ROWS, 8)).round(5)).add_prefix("x")
    numbers = numbers.assign(count=rng.poisson(20, N_ROWS), label=rng.integers(2, size=N_ROWS))
    levels = rng.choice(["Yes", "No", "Month to month", "Credit card"], size=(N_ROWS // 5, 10))
    wide = pd.DataFrame(rng.random((200, 5000)).round(4)).add_prefix("x")
    tables = {
        "1M rows × 10 numbers": numbers,
        "200k rows × 10 words": pd.DataFrame(levels).add_prefix("x").assign(x=numbers["x0"]),
        "200 rows × 5,000 numbers": wide,
        "the same with a column of names": wide.assign(name=[f"s{i}" for i in range(200)]),
    }
    with TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for shape, frame in tables.items():
            frame.to_csv(path, index=False)
            ours, result = timed(lambda: mx.read_table(path), repeats=5)
            theirs, expected = timed(lambda: pd.read_csv(path), repeats=5)
            work, is_same = f"Read a CSV, {shape}", result.equals(expected)
            yield Row(work, "pandas.read_csv", ours, theirs, 1, is_same, "same frame")
