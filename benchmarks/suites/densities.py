"""Whole default fits of the mixtures of distributions, each beside its fastest peer.

Times are of the processor, on one thread. Ours include a search over many starts and standard
errors. mclust's default call has one start and no errors.
"""

import shutil
import subprocess
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit
from stepmix.stepmix import StepMix
from studenttmixture import EMStudentMixture
from threadpoolctl import threadpool_limits

import mixtura as mx
from benchmarks.harness import Fact, Row
from benchmarks.suites.responses import cpu_time
from benchmarks.workloads import CLUSTERS, clusters
from mixtura import _nested
from mixtura.data.block import Block
from mixtura.data.rows import spans
from mixtura.families import Categorical, NegativeBinomial, Poisson, ZeroInflated

GOAL = 3
ROWS = {"small": 300, "large": 20_000}
STARTS = {"small": 10, "large": 1}  # of the peers that start at random
OURS = {"random_state": 0, "n_jobs": 1}

Timed = tuple[float, float]  # seconds, and the log-likelihood


def ours(model, X, **vectors) -> Timed:
    return cpu_time(lambda: model.fit(X, **vectors).log_likelihood_, repeats=2)


def row(work: str, peer: str, own: Timed, theirs: Timed, what: str = "log-likelihood") -> Row:
    lead = own[1] - theirs[1]
    return Row(work, peer, own[0], theirs[0], GOAL, not lead < -0.01, f"{what} {lead:+.2f}")


def mclust(X: np.ndarray, call: str, labels: np.ndarray | None = None) -> Timed:
    """`call` gives a number. R's own clock leaves out its start."""
    with TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        pd.DataFrame(X).assign(label=labels).to_csv(path, index=False)
        script = f"""suppressMessages(library(mclust)); rows <- read.csv("{path.as_posix()}")
            X <- as.matrix(rows[-ncol(rows)]); set.seed(1); mclust.options(warn = FALSE)
            invisible(Mclust(X[1:50, ], 2, verbose = FALSE))
            took <- system.time(found <- {call})
            cat("\\n", took[["user.self"]], format(found, digits = 12))"""
        printed = subprocess.run(["Rscript", "-e", script], capture_output=True, text=True)
    seconds, total = map(float, printed.stdout.split()[-2:])
    return seconds, total


def beside_mclust(size: str) -> Iterator[Row]:
    n, rng = ROWS[size], np.random.default_rng(1)
    X, truth = clusters(n, 5, 4, 1.5)
    own = ours(mx.GaussianMixture(4, "VEV", **OURS), X)
    theirs = mclust(X, 'Mclust(X, 4, "VEV", verbose = FALSE)$loglik')
    yield row(f"One shape, VEV, {size}", "mclust", own, theirs)

    top = 9 if size == "small" else 4
    model = mx.GaussianMixture(range(1, top + 1), "all", **OURS)
    own = cpu_time(lambda: -model.fit(X).bic())
    theirs = mclust(X, f"Mclust(X, 1:{top}, verbose = FALSE)$bic")
    yield row(f"The choice among 14 shapes and {top} sizes, {size}", "mclust", own, theirs, "-BIC")

    labels = mx.GaussianMixture(4, init=truth, max_iter=0).fit(X).predict(X).astype(float)
    labels[n // 10 :] = np.nan
    call = 'MclustSSC(X, rows$label, modelNames = "VVV", verbose = FALSE)$loglik'
    own = ours(mx.GaussianMixture(4, **OURS), X, labels=labels)
    yield row(f"A tenth of the rows labelled, {size}", "mclust", own, mclust(X, call, labels))

    X[: n // 10] = rng.uniform(X.min(axis=0), X.max(axis=0), (n // 10, 5))
    call = """Mclust(X, 4, "VVV", Vinv = 1 / prod(apply(X, 2, function(x) diff(range(x)))),
        initialization = list(noise = sample(nrow(X), nrow(X) / 10)), verbose = FALSE)$loglik"""
    own = ours(mx.GaussianMixture(4, noise=True, **OURS), X)
    yield row(f"Clusters and noise, {size}", "mclust", own, mclust(X, call))


def student(size: str) -> Row:
    n, rng = ROWS[size], np.random.default_rng(0)
    X = rng.normal(size=(n, 5)) / np.sqrt(rng.chisquare(4, (n, 1)) / 4)
    X += rng.normal(0, 2, (4, 5))[rng.integers(4, size=n)]
    peer = EMStudentMixture(4, n_init=STARTS[size], fixed_df=False)
    theirs = cpu_time(lambda: (peer.fit(X), peer.score(X) * n)[1])
    own = ours(mx.StudentMixture(4, df="separate", **OURS), X)
    return row(f"Student mixture, {size}", f"studenttmixture, `n_init={STARTS[size]}`", own, theirs)


def gated_classes(size: str) -> Row:
    n, rng = ROWS[size], np.random.default_rng(0)
    age = rng.normal(size=(n, 1))
    second = rng.random((n, 1)) < expit(age)
    items = (rng.random((n, 8)) < np.where(second, 0.3, rng.uniform(0.5, 0.9, 8))).astype(int)
    peer = StepMix(
        2,
        measurement="binary",
        structural="covariate",
        structural_params={"method": "newton-raphson"},
        n_init=STARTS[size],
        random_state=0,
        progress_bar=0,
    )
    theirs = cpu_time(lambda: peer.fit(items, age).score(items, age) * n)
    own = ours(mx.Mixture(Categorical(), 2, gate=[8], **OURS), np.hstack([items, age]))
    peer_name = f"stepmix, `n_init={STARTS[size]}`"
    return row(f"Latent classes with a covariate, {size}", peer_name, own, theirs)


def counts(size: str) -> Iterator[Row]:
    """statsmodels has one component, and one column."""
    n, rng = ROWS[size], np.random.default_rng(0)
    spread, kept = rng.negative_binomial(3, 0.3, n), rng.random(n) > 0.25
    for family, peer, y in [
        (NegativeBinomial(), sm.NegativeBinomial, spread),
        (ZeroInflated(Poisson()), sm.ZeroInflatedPoisson, kept * rng.poisson(3, n)),
        (ZeroInflated(NegativeBinomial()), sm.ZeroInflatedNegativeBinomialP, kept * spread),
    ]:
        fit = partial(peer(y, np.ones(n)).fit, disp=0, maxiter=500)
        theirs = cpu_time(lambda fit=fit: fit().llf, repeats=2)
        own = ours(mx.Mixture(family, **OURS), y[:, None])
        yield row(f"One {family.title} column, {size}", "statsmodels", own, theirs)


def student_pass(work: str) -> Row:
    n, *shape = CLUSTERS[work]
    X, truth = clusters(n // 10, *shape)
    passes = []
    for kind in (mx.StudentMixture, mx.GaussianMixture):
        start = {"means": truth["means"]}
        fit = kind(shape[1], init=start, max_iter=2, standard_errors=False, **OURS).fit(X).fit_
        parts = [X[rows] for rows in spans(len(X), sum(shape[:2]))]
        blocks = [fit.model.prepare(Block(part.T, range(len(part)))) for part in parts]
        one_pass = partial(fit.model.one_pass, _nested.take(fit.params, None))
        passes.append(lambda one_pass=one_pass, blocks=blocks: len(list(map(one_pass, blocks))))
    times = np.min([[cpu_time(each)[0] for each in passes] for _ in range(30)], axis=0).tolist()
    return Row(f"A Student pass, a tenth of {work}", "our Gaussian pass", *times, 0.5, True)


def rows() -> Iterator[Row | Fact]:
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        yield from map(student_pass, CLUSTERS)
        for size in ROWS:
            yield student(size)
            yield gated_classes(size)
            yield from counts(size)
            if shutil.which("Rscript"):
                yield from beside_mclust(size)
            else:
                yield Fact(f"Beside mclust, {size}", "skipped: R is not installed")
