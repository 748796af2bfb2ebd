"""The analyses of latent classes, on a small and a large table, in processor time on one thread.

The bootstrap test is on the election survey of poLCA, where MIXTURA_REFERENCE_DATA has it.
"""

import io
import os
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from stepmix.bootstrap import blrt_sweep
from stepmix.stepmix import StepMix
from threadpoolctl import threadpool_limits

import mixtura as mx
from benchmarks.harness import Fact, Row

ROWS = {"small": 1_000, "large": 50_000}
RESAMPLES, DRAWS = 2, 5  # stepmix takes a quarter of a minute for each resample of the survey
OURS = {"random_state": 0, "n_jobs": 1}
PEER = {"random_state": 0, "progress_bar": 0, "verbose": 0}


def cpu(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.process_time()
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        result = call()
    return time.process_time() - start, result


def calls(size: str, n: int) -> Iterator[Row | Fact]:
    rng = np.random.default_rng(0)
    member = rng.choice(3, n, p=[0.5, 0.3, 0.2])
    chances = np.where([[1] * 10, [1, 0] * 5, [0] * 10], 0.85, 0.15)
    whole = rng.binomial(1, chances[member]).astype(float)
    gaps = rng.random(whole.shape) < 0.05
    X, y, w = np.where(gaps, np.nan, whole), rng.normal(member), rng.lognormal(0, 0.5, n)

    def fit(sizes: int | range = 3, rows: np.ndarray = X, **vectors: Any) -> mx.BinomialMixture:
        return mx.BinomialMixture(sizes, **OURS).fit(rows, **vectors)

    mx.outcome_by_class(model := fit(), X, y)  # loads its kernels and modules
    ours, found = cpu(lambda: mx.outcome_by_class(fit(), X, y)["estimate"])
    steps = {"n_steps": 3, "correction": "BCH", "assignment": "soft"}
    peer = StepMix(3, measurement="binary_nan", structural="gaussian_unit", **steps, **PEER)
    theirs, _ = cpu(lambda: peer.fit(X, y[:, None]))
    apart = np.abs(np.sort(peer.get_parameters()["structural"]["means"].ravel()) - np.sort(found))
    work, note = f"A fit and `outcome_by_class`, {size}", f"means within {apart.max():.2g}"
    yield Row(work, "stepmix, one start, no errors", ours, theirs, None, apart.max() < 0.02, note)

    ours, weighted = cpu(lambda: fit(survey_weight=w))
    peer = StepMix(3, measurement="binary_nan", **PEER)
    theirs, _ = cpu(lambda: peer.fit(X, sample_weight=w))
    lead = weighted.score(X, sample_weight=w) - peer.score(X, sample_weight=w)
    work, note = f"A fit with `survey_weight`, {size}", f"log-likelihood {lead:+.2g} a row"
    yield Row(work, "stepmix, one start, no errors", ours, theirs, None, lead > -1e-4, note)

    ours, filled = cpu(lambda: fit().impute(X, DRAWS))
    imputers = (IterativeImputer(sample_posterior=True, random_state=k) for k in range(DRAWS))
    theirs, others = cpu(lambda: [each.fit_transform(X) for each in imputers])
    own, other = (np.mean((np.mean(t, axis=0) - whole)[gaps] ** 2) for t in (filled, others))
    work, note = f"A fit and {DRAWS} imputations, {size}", f"squared error {own:.3f}; {other:.3f}"
    yield Row(work, "`IterativeImputer`", ours, theirs, None, own < 1.15 * other, note)

    def within_likeliest_classes() -> list[float]:
        labels = model.predict(X)
        return [
            sum(
                chi2_contingency(pd.crosstab(X[labels == k, a], X[labels == k, b])).statistic
                for k in range(3)
            )
            for a, b in combinations(range(10), 2)
        ]

    ours, pairs = cpu(lambda: mx.local_dependence(model, X))
    theirs, least = cpu(within_likeliest_classes)[0], pairs["p_adjusted"].min()
    work, note = f"`local_dependence`, {size}", f"no tie, and Holm's least p is {least:.2g}"
    yield Row(work, "SciPy's χ² in each likeliest class", ours, theirs, None, least > 0.01, note)

    alone = {
        "`selection_` with G², K from 1 to 4": lambda: fit(range(1, 5), whole),
        "`summary` and `item_probabilities`": lambda: (model.summary(), model.item_probabilities()),
        "`impute`": lambda: model.impute(X),
        "The bootstrap test of 2 against 3, 19 resamples": lambda: mx.likelihood_ratio_test(
            mx.BinomialMixture(2, **OURS), X, n_resamples=19, verbose=False, **OURS
        ),
    }
    for name, call in alone.items():
        yield Fact(f"{name}, {size}", f"{cpu(call)[0]:.2g} s")


def election() -> Row | Fact:
    work = f"The bootstrap test for K from 1 to 5 on the election survey, {RESAMPLES} resamples"
    path = Path(os.environ.get("MIXTURA_REFERENCE_DATA", "")) / "surveys" / "election.csv"
    if not path.exists():
        return Fact(work, "skipped: MIXTURA_REFERENCE_DATA does not have the survey")
    X = pd.read_csv(path).iloc[:, :12] - 1
    model = mx.Mixture(None, range(1, 6), bootstrap_test=RESAMPLES, **OURS)
    ours, found = cpu(lambda: model.fit(X).selection_["bootstrap_p"][1:])
    peer = StepMix(measurement="categorical_nan", **PEER)
    theirs, other = cpu(lambda: blrt_sweep(peer, X.to_numpy(), n_repetitions=RESAMPLES))
    agree = (found == 1 / (RESAMPLES + 1)).all() and not other["p"].any()
    return Row(work, "stepmix", ours, theirs, 10, agree, "no resample reaches a real statistic")


def rows() -> Iterator[Row | Fact]:
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        mx.Mixture(None, 2, **OURS).fit(np.random.default_rng(0).integers(3, size=(99, 4)))
        list(calls("to compile", 300))
        for size, n in ROWS.items():
            yield from calls(size, n)
        yield election()
