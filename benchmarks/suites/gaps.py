"""Gaps in the inputs: do slopes, intervals and the number of components survive them?

A fifth of one of two correlated inputs is hidden: by chance, by the other input, or by y.
"""

import time
import warnings
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit

import mixtura as mx
from benchmarks.harness import Fact, Row

TABLES, ROWS = 100, 600
SLOPES = np.array([1.0, 0.5])
CAUSES = ("chance", "the other input", "y")
MODELS = {
    "linear": mx.MixtureRegressor(1, n_jobs=1),
    "linear, little noise": mx.MixtureRegressor(1, n_jobs=1),
    "logistic": mx.MixtureRegressor(1, "binomial", n_jobs=1),
    "Poisson": mx.MixtureRegressor(1, "poisson", n_jobs=1),
    "ridge": mx.BayesianRidge(n_jobs=1),
}


def inputs(rng: np.random.Generator, n: int, shape: str = "normal") -> pd.DataFrame:
    a, own = rng.normal(size=(2, n))
    b = 0.7 * a + 0.714 * own
    shapes = {
        "normal": a,
        "skewed": np.exp(a),
        "flag": 1.0 * (a > 0),
        "rating": np.round(a).clip(-2, 2),
    }
    return pd.DataFrame({"a": shapes[shape], "b": b})


def outcome(rng: np.random.Generator, eta: np.ndarray, kind: str) -> np.ndarray:
    if kind == "logistic":
        return rng.binomial(1, expit(eta))
    if kind == "Poisson":
        return rng.poisson(np.exp(eta + 1))
    return rng.normal(eta, 0.02 if "little" in kind else 1)


def hide(rng: np.random.Generator, X: pd.DataFrame, y: np.ndarray, cause: str) -> pd.DataFrame:
    """The chance of a gap is a fifth on average, and rises from 0 to 60% with its cause."""
    rank = pd.Series(y if cause == "y" else X["b"]).rank(pct=True).to_numpy()
    chance = 0.2 if cause == "chance" else 0.2 * rank**2 / np.mean(rank**2)
    return X.assign(a=X["a"].mask(rng.random(len(X)) < chance))


def trial(kind: str, cause: str, seed: int, n: int = ROWS) -> list[float]:
    """Each slope over the complete table's, and the shares of slopes and of new rows with gaps that
    their intervals cover."""
    rng, model = np.random.default_rng(seed), MODELS[kind]
    X, new = inputs(rng, n), inputs(rng, 200)
    y, later = (outcome(rng, each.to_numpy() @ SLOPES, kind) for each in (X, new))
    whole = model.fit(X, y).coef_.ravel()
    slopes = (
        model.fit(hide(rng, X, y, cause), y).summary().parameters.set_index("term").loc[["a", "b"]]
    )
    low, high = model.predict_interval(new.assign(a=np.nan)).T
    covered = (slopes["low"] <= SLOPES) & (slopes["high"] >= SLOPES)
    shift = (slopes["estimate"] - whole) / SLOPES
    return [*shift, covered.mean(), np.mean((low <= later) & (later <= high))]


def components(shape: str, cause: str, seed: int) -> int:
    """How many BIC finds in one line whose noise is a fiftieth of its slope."""
    rng = np.random.default_rng(seed)
    X = inputs(rng, ROWS, shape)
    y = outcome(rng, X.to_numpy() @ SLOPES, "little")
    model = mx.MixtureRegressor(range(1, 4), n_init=6, random_state=seed, n_jobs=1)
    return model.fit(hide(rng, X, y, cause), y).n_components_


def two_lines(cause: str, gated: bool, seed: int, n: int = 2000) -> np.ndarray:
    """How far gaps move the slopes of two crossing lines, as a share of each."""
    rng = np.random.default_rng(seed)
    X, slopes = inputs(rng, n), np.array([[-1.0, 1.0], SLOPES])
    hidden = 1 * (rng.random(n) < expit(0.5 + 2 * gated * X["a"].to_numpy()))
    y = rng.normal(hidden + (X.to_numpy() * slopes[hidden]).sum(axis=1), 0.4)
    start = {"intercept": np.arange(2.0), "coef": slopes}
    model = mx.MixtureRegressor(2, gate=["a"] if gated else None, init=start, n_jobs=1)
    whole = model.fit(X, y).coef_
    return ((model.fit(hide(rng, X, y, cause), y).coef_ - whole) / slopes).ravel()


def cost(family: str, n: int = 50_000) -> Row:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 10)) + rng.normal(size=(n, 1))
    eta = X @ np.linspace(-0.4, 0.5, 10) * rng.choice([-1, 1], n, p=[0.3, 0.7])
    y = outcome(rng, eta, family)
    model = mx.MixtureRegressor(2, MODELS[family].family, random_state=0, n_jobs=1)
    times = []
    for table in (np.where(rng.random(X.shape) < 0.05, np.nan, X), X):
        model.fit(table[:500], y[:500])
        start = time.process_time()
        model.fit(table, y)
        times.append(time.process_time() - start)
    work = f"2 {family} regressions, {n:,} × 10, 5% of cells missing"
    return Row(work, "no gaps", times[0], times[1], 0.5, True, "processor time")


def rows() -> Iterator[Fact | Row]:
    warnings.simplefilter("ignore", mx.FitWarning)
    for kind, cause in product(MODELS, CAUSES):
        *shift, slopes, new = np.mean([trial(kind, cause, seed) for seed in range(TABLES)], axis=0)
        moved = np.abs(shift).max()
        yield Fact(
            f"{kind}, hidden by {cause}",
            f"slopes move {moved:.1%}; intervals cover {slopes:.1%} of them, and {new:.1%} of new "
            "rows with gaps",
            "5%, and at least 91% and 93%",
            moved < 0.05 and slopes >= 0.91 and new >= 0.93,
        )
    for gated, cause in product((False, True), CAUSES):
        moved = np.abs(np.mean([two_lines(cause, gated, seed) for seed in range(10)], axis=0)).max()
        work = f"two {'experts' if gated else 'lines'}, hidden by {cause}"
        yield Fact(work, f"slopes move {moved:.1%}", "5%", moved < 0.05)
    for shape in ("normal", "skewed", "flag", "rating"):
        found = [components(shape, cause, seed) for cause in CAUSES for seed in range(3)]
        work = f"one line with little noise, gaps in a {shape} input"
        yield Fact(work, f"1 component in {found.count(1)} of 9 tables", "9", set(found) == {1})
    yield from map(cost, ("linear", "logistic", "Poisson"))
