"""Whole default fits of awkward tables: with gaps, with many levels, many components or many items.

Each is beside an outside peer, and the first three also beside our own time on a plainer table.
Times are of the processor, on one thread.
"""

import os
import shutil
import subprocess
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.mixture import GaussianMixture
from stepmix.stepmix import StepMix
from threadpoolctl import threadpool_limits

import mixtura as mx
from benchmarks.harness import Row
from mixtura.families import Categorical

OURS = {"random_state": 0, "n_jobs": 1}
STEPMIX = {"random_state": 0, "progress_bar": 0}
FLEXMIX = """suppressMessages(library(flexmix)); rows <- read.csv(commandArgs(TRUE)); set.seed(1)
took <- system.time(fit <- stepFlexmix(y ~ ., data = rows, k = 2, nrep = 3, verbose = FALSE))
cat(took[["user.self"]], format(fit@logLik, digits = 12))"""


def seconds(call: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def beside(work: str, peer: str, times: tuple[float, float], goal: float, lead: float) -> Row:
    return Row(work, peer, *times, goal, lead > -0.01, f"log-likelihood {lead:+.2f}")


def gappy_table() -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2500, 9)) @ rng.normal(0, 0.5, (9, 9))
    X += rng.normal(0, 3, (3, 9))[rng.integers(3, size=len(X))]
    return X, np.where(rng.random(X.shape) < 0.05, np.nan, X)


def with_gaps() -> Iterator[Row]:
    """No peer to hand fits full covariances with gaps, so scikit-learn gets the complete table."""
    (X, holed), model = gappy_table(), mx.GaussianMixture(range(1, 6), **OURS)
    complete, ours = seconds(lambda: model.fit(X), 3), seconds(lambda: model.fit(holed), 3)
    work, found = "2,500 × 9 with 5% gaps, K from 1 to 5", model.n_components_ == 3
    yield Row(work, "twice the complete table", ours, 2 * complete, 1, found)
    peers = [GaussianMixture(k, n_init=10, tol=1e-6, random_state=0) for k in range(1, 6)]
    theirs = seconds(lambda: [peer.fit(X) for peer in peers])
    yield Row(work, "scikit-learn without the gaps, 10 starts", ours, theirs, 2, found)


def table_of_levels(n_levels: int, n: int = 3000) -> tuple[pd.DataFrame, np.ndarray]:
    rng = np.random.default_rng(0)
    x, level, side = (
        rng.normal(size=(n, 3)),
        rng.integers(n_levels, size=n),
        rng.integers(2, size=n),
    )
    slopes, effects = rng.normal(0, 2, (2, 3)), rng.normal(size=n_levels)
    y = (x * slopes[side]).sum(axis=1) + effects[level] + rng.normal(size=n)
    return pd.DataFrame(x, columns=list("abc")).assign(shop=[f"shop {j}" for j in level]), y


def many_levels() -> Iterator[Row]:
    model, (X, y), few = mx.MixtureRegressor(2, **OURS), table_of_levels(60), table_of_levels(6)
    plain, ours = seconds(lambda: model.fit(*few), 3), seconds(lambda: model.fit(X, y), 3)
    work = "Two regressions, 3,000 rows with 60 levels"
    yield Row(work, "four times 6 levels", ours, 4 * plain, 1, model.converged_)
    if shutil.which("Rscript"):
        with TemporaryDirectory() as folder:
            X.assign(y=y).to_csv(path := Path(folder, "table.csv"), index=False)
            run = subprocess.run(
                ["Rscript", "-", path], input=FLEXMIX, capture_output=True, text=True
            )
        if not run.returncode:
            theirs, total = map(float, run.stdout.split())
            yield beside(
                work, "flexmix, 3 starts", (ours, theirs), 2, model.log_likelihood_ - total
            )


def scattered_clusters(k: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    centres = rng.uniform(0, 12 * k**0.5, (k, 2))
    return centres[rng.integers(k, size=5000)] + rng.normal(size=(5000, 2)), centres


def many_components() -> Iterator[Row]:
    (X, centres), few = scattered_clusters(100), scattered_clusters(10)[0]
    plain = seconds(lambda: mx.GaussianMixture(10, **OURS).fit(few), 2)
    model, work = mx.GaussianMixture(100, **OURS), "5,000 × 2, K = 100"
    ours = seconds(lambda: model.fit(X))
    truth = {"means": centres, "covariances": np.tile(np.eye(2), (100, 1, 1))}
    gain = model.log_likelihood_ - mx.GaussianMixture(100, init=truth).fit(X).log_likelihood_
    note = f"{gain:+.1f} on the maximum nearest the truth"
    yield Row(work, "ten times K = 10", ours, 10 * plain, 1, gain > -1, note)
    peer = GaussianMixture(100, n_init=10, random_state=0)
    theirs = seconds(lambda: peer.fit(X))
    lead = model.log_likelihood_ - peer.score(X) * len(X)
    yield beside(work, "scikit-learn, 10 starts", (ours, theirs), 2, lead)


def election() -> Iterator[Row]:
    if not (folder := os.environ.get("MIXTURA_REFERENCE_DATA")):
        return
    items = pd.read_csv(Path(folder, "surveys", "election.csv")).iloc[:, :12]
    items = items.dropna().astype(int) - 1  # stepmix is several times slower with gaps
    model = mx.Mixture(Categorical(), 3, **OURS)
    peer = StepMix(3, measurement="categorical", n_init=10, **STEPMIX)
    times = seconds(lambda: model.fit(items), 3), seconds(lambda: peer.fit(items))
    lead = model.log_likelihood_ - peer.score(items) * len(items)
    work = "Three latent classes of the election survey"
    yield beside(work, "stepmix, 10 starts", times, 15, lead)


def rows() -> Iterator[Row]:
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for part in (with_gaps, many_levels, many_components, election):
            yield from part()
