"""The group finder on Parquet files that are larger than the memory that it may use.

It writes 3.2 GB under the temporary folder, and removes it.
"""

import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import dask.dataframe as dd
import numpy as np
import pandas as pd

import mixtura as mx
from benchmarks.harness import Fact
from benchmarks.memory import MEMORY_GOAL, with_peak

FILE_ROWS, D = 1_000_000, 8
SHARES = np.array([0.4, 0.3, 0.17, 0.1, 0.03])  # falling, as the finder numbers its groups
_RNG = np.random.default_rng(0)
MEANS = _RNG.normal(0, 3, (len(SHARES), D))
ROOTS = np.eye(D) + _RNG.normal(0, 0.15, (len(SHARES), D, D))


def truth(number: int) -> np.ndarray:
    return np.random.default_rng([number, 0]).choice(len(SHARES), FILE_ROWS, p=SHARES)


def write(folder: Path, number: int) -> Path:
    labels, X = truth(number), np.random.default_rng([number, 1]).normal(size=(FILE_ROWS, D))
    for k, (mean, root) in enumerate(zip(MEANS, ROOTS, strict=True)):
        X[labels == k] = X[labels == k] @ root + mean
    path = folder / f"part.{number}.parquet"
    pd.DataFrame(X).add_prefix("x").to_parquet(path, use_dictionary=False)
    return path


def find(paths: list[Path]) -> tuple[float, int, float]:
    """The seconds, the number of groups, and the share of the rows that are in the right one."""
    start = time.perf_counter()
    found = mx.find_groups(dd.read_parquet(paths), random_state=0)
    seconds, by_file = time.perf_counter() - start, found.labels_.reshape(len(paths), -1)
    right = np.mean([np.mean(labels == truth(number)) for number, labels in enumerate(by_file)])
    return seconds, found.n_groups_, float(right)


def measured(paths: list[Path]) -> Fact:
    (seconds, n_groups, right), peak = with_peak(find, paths)
    return Fact(
        f"Groups in {len(paths) * FILE_ROWS // 10**6}M × {D} from Parquet",
        f"{seconds:.0f} s, {peak / 1e9:.2f} GB at the peak; {n_groups} groups, with {right:.2%} of "
        "the rows in the right one",
        f"1.5 GB, and the {len(SHARES)} true groups",
        peak <= MEMORY_GOAL and n_groups == len(SHARES) and right > 0.99,
    )


def rows() -> Iterator[Fact]:
    with TemporaryDirectory() as folder:
        paths = [write(Path(folder), number) for number in range(50)]
        yield measured(paths[:5])
        yield measured(paths)
