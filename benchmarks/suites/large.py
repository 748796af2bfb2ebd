"""Beyond memory: default fits from Parquet, and a pass on a cluster beside one in memory.

It writes 3.5 GB under the temporary folder, and removes it.
"""

import os
import pickle
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.callbacks import Callback
from distributed import Client, LocalCluster

import mixtura as mx
from benchmarks.harness import Fact, Row, timed
from benchmarks.memory import MEMORY_GOAL, with_peak
from benchmarks.workloads import CLUSTERS, clusters
from mixtura import _nested
from mixtura._threads import Workers
from mixtura.data.dataset import Dataset
from mixtura.data.rows import Rows
from mixtura.em.objective import Objective
from mixtura.estimators.inputs import learn_columns

_, D, K, SPREAD = CLUSTERS["G1"]
TRUTH = clusters(K, D, K, SPREAD)[1]
FILE_ROWS = 1_000_000


def partition(number: int, n_rows: int = FILE_ROWS) -> np.ndarray:
    """Rows of equal-weighted Gaussians, sorted by component."""
    X = np.random.default_rng(number).normal(size=(K, n_rows // K, D))
    return (X @ np.linalg.cholesky(TRUTH["covariances"]).mT + TRUTH["means"][:, None]).reshape(
        -1, D
    )


def write(folder: Path, number: int) -> Path:
    path = folder / f"part.{number}.parquet"
    pd.DataFrame(partition(number)).add_prefix("x").to_parquet(path, use_dictionary=False)
    return path


def fit_files(paths: list[Path]) -> tuple[mx.GaussianMixture, float, int]:
    """The model, the seconds and the passes."""
    mx.GaussianMixture(2, n_init=1).fit(partition(0, 800))  # loads the kernels
    passes = []

    def counted_sweep(self: Objective, *arguments: object) -> object:
        in_memory = not hasattr(self.blocks, "parts")  # those on Dask are counted as graphs
        passes.extend([None] * (in_memory and self.n_rows == len(paths) * FILE_ROWS))
        return sweep(self, *arguments)

    def counted_graph(graph: dict) -> None:
        passes.extend([None] * (not any("mixtura-head" in str(key) for key in graph)))

    sweep, Objective.sweep = Objective.sweep, counted_sweep
    start = time.perf_counter()
    with Callback(start=counted_graph):
        model = mx.GaussianMixture(K, random_state=0).fit(dd.read_parquet(paths))
    return model, time.perf_counter() - start, len(passes)


def default_fit(paths: list[Path]) -> Fact:
    (model, seconds, passes), peak = with_peak(fit_files, paths)
    n_rows = len(paths) * FILE_ROWS
    reading, _ = timed(dd.read_parquet(paths).map_partitions(np.size, meta=(None, int)).compute, 1)
    nearest = np.linalg.norm(TRUTH["means"][:, None] - model.means_, axis=2).argmin(axis=1)
    error = max(np.abs(getattr(model, f"{name}_")[nearest] - TRUTH[name]).max() for name in TRUTH)
    return Fact(
        f"Default fit of {n_rows // 10**6}M × {D} from Parquet, K = {K}",
        f"{seconds:.0f} s in {passes} passes, where Dask takes {reading:.1f} s to read the files "
        f"once; {peak / 1e9:.2f} GB at the peak; no parameter is further than {error:.4f} from "
        "the truth",
        "1.5 GB, and the truth",
        # Some ten standard errors of a covariance.
        bool(model.converged_ and peak <= MEMORY_GOAL and error < 20 * np.sqrt(K / n_rows)),
    )


def one_pass(model: mx.GaussianMixture, X: object) -> tuple[float, object]:
    """The seconds of a pass over packed blocks, and what it found."""
    params = _nested.take(model.fit_.params, None)
    rows = Rows.of(learn_columns(mx.GaussianMixture(n_jobs=2), X))
    with Workers(2) as workers:
        data = Dataset.scan(model.schema_, rows.source(workers, K), {}, allow_nan=False)
        objective = Objective.on(model.fit_.model, data)
        seconds, point = timed(partial(objective.at, params), repeats=8)
    rows.close()
    return seconds, point


def generated(n_partitions: int, n_rows: int) -> da.Array:
    parts = [dask.delayed(partition)(number, n_rows) for number in range(n_partitions)]
    return da.concatenate([da.from_delayed(part, (n_rows, D), float) for part in parts])


def passes_on_a_cluster() -> Iterator[Row | Fact]:
    model = mx.GaussianMixture(K, init=TRUTH).fit(partition(0, 80_000))
    theirs, expected = one_pass(model, np.vstack([partition(number) for number in range(10)]))
    closed = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "silence_logs": 40}
    with (
        patch.dict(os.environ),  # a cluster leaves its workers' limit of one thread there
        LocalCluster(**settings, dashboard_address=None, scheduler_kwargs=closed) as cluster,
        Client(cluster),
    ):
        ours, found = one_pass(model, generated(10, FILE_ROWS))
        few, many = (one_pass(model, generated(count, K))[0] for count in (2, 402))
    agrees = bool(np.allclose(found.log_likelihood, expected.log_likelihood, rtol=1e-12))
    work = f"A pass over 10M × {D} held on two workers"
    yield Row(work, "in memory, two threads", ours, theirs, 0.5, agrees, "log-likelihood to 1e-12")
    out = len(pickle.dumps(partial(model.fit_.model.one_pass, found.params)))
    back = len(pickle.dumps((found.log_likelihood, found.stats)))
    each = (many - few) / 400
    yield Fact(
        "What a partition costs in a pass",
        f"{out / 1e3:.1f} kB out, {back / 1e3:.1f} kB back, {each * 1e3:.2f} ms of scheduling, "
        f"and {2 * theirs / 10 * 1e3:.0f} ms of one thread for a million rows",
    )


def rows() -> Iterator[Row | Fact]:
    yield from passes_on_a_cluster()
    with TemporaryDirectory() as folder:
        paths = [write(Path(folder), number) for number in range(50)]
        yield default_fit(paths[:5])
        yield default_fit(paths)
