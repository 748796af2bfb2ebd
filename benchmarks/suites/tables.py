"""Reading clean CSV files of many shapes with all our checks, and writing a result."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import mixtura as mx
from benchmarks.harness import Row, timed
from mixtura.io.writing import write_table

N_ROWS = 1_000_000
EUROPEAN = {"sep": ";", "decimal": ","}


def tables() -> Iterator[tuple[str, pd.DataFrame, dict[str, Any]]]:
    """Each with what pandas must be told to write it and to read the same frame."""
    rng, n = np.random.default_rng(0), N_ROWS // 5
    numbers = pd.DataFrame(rng.normal(size=(N_ROWS, 8)).round(5)).add_prefix("x")
    numbers = numbers.assign(count=rng.poisson(20, N_ROWS), label=rng.integers(2, size=N_ROWS))
    levels = rng.choice(["Yes", "No", "Month to month", "Credit card"], size=(n, 10))
    wide = pd.DataFrame(rng.random((200, 5000)).round(4)).add_prefix("x")
    some, notes = numbers[:n], [f"order {i}, call back" for i in rng.integers(10**6, size=n)]
    moments = pd.Timestamp(2020, 1, 1) + pd.to_timedelta(rng.integers(10**8, size=n), "s")
    yield "1M rows × 10 numbers", numbers, {}
    yield "200k rows × 10 words", pd.DataFrame(levels).add_prefix("x").assign(x=numbers["x0"]), {}
    yield "200 rows × 5,000 numbers", wide, {}
    yield "the same with a column of names", wide.assign(name=[f"s{i}" for i in range(200)]), {}
    yield "200k rows × 10 numbers with gaps", some.mask(rng.random(some.shape) < 0.05), {}
    yield "200k rows × 10 numbers with decimal commas", some, EUROPEAN
    yield "200k rows × 10 numbers and quoted text", some.assign(note=notes), {}
    yield "200k rows × 10 numbers and a time", some.assign(at=moments), {}
    yield "300 rows × 10 numbers", numbers[:300], {}


def rows() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for shape, frame, style in tables():
            frame.to_csv(path, index=False, **style)
            dates = {"parse_dates": ["at"]} if "at" in frame else {}
            ours, result = timed(partial(mx.read_table, path), repeats=5)
            theirs, expected = timed(partial(pd.read_csv, path, **style, **dates), repeats=5)
            work, is_same = f"Read a CSV, {shape}", result.equals(expected)
            yield Row(work, "pandas.read_csv", ours, theirs, 1, is_same, "same frame")
        yield from _written(Path(folder))


def _written(folder: Path) -> Iterator[Row]:
    rng, n = np.random.default_rng(0), 100_000
    result = pd.DataFrame(rng.random((n, 4))).add_prefix("p")
    result = result.assign(group=rng.integers(4, size=n), city=rng.choice(["Oslo", "New York"], n))
    for name, frame, peer in (
        ("result.csv", result, result.to_csv),
        ("result.xlsx", (some := result[:20_000]), partial(some.to_excel, engine="xlsxwriter")),
    ):
        theirs, _ = timed(partial(peer, path := folder / name, index=False))
        ours, _ = timed(partial(write_table, frame, path))
        back = mx.read_table(path)
        agrees = back["city"].equals(frame["city"]) and np.allclose(back["p0"], frame["p0"], 1e-14)
        work = f"Write {len(frame):,} rows × 6 as {path.suffix[1:]}"
        yield Row(work, "pandas", ours, theirs, 1, agrees, "it reads back")
