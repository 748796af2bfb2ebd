"""Simulated tables whose groups are known: single populations of many shapes, and planted ones."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import stats

Shape = Callable[[np.random.Generator, int, int], np.ndarray]


def correlated(rng: np.random.Generator, n: int, d: int) -> np.ndarray:
    """Standard normal columns that share up to three traits."""
    loadings = rng.normal(size=(rng.integers(1, 4), d)) * rng.uniform(0, 1.2)
    z = rng.normal(size=(n, len(loadings))) @ loadings + rng.normal(size=(n, d))
    return z / np.sqrt(1 + (loadings**2).sum(axis=0))


def margins(distribution: stats.rv_continuous) -> Shape:
    return lambda rng, n, d: distribution.ppf(stats.norm.cdf(correlated(rng, n, d)))


def blend(distribution: stats.rv_continuous) -> Shape:
    """Linear combinations of independent sources."""
    return lambda rng, n, d: distribution.rvs((n, d), random_state=rng) @ rng.normal(size=(d, d))


def ball(rng: np.random.Generator, n: int, d: int) -> np.ndarray:
    z = rng.normal(size=(n, d))
    return z / np.linalg.norm(z, axis=1, keepdims=True) * rng.random((n, 1)) ** (1 / d)


def bent(rng: np.random.Generator, n: int, d: int) -> np.ndarray:
    z = rng.normal(size=(n, max(d, 2)))
    z[:, 1] = rng.uniform(0.3, 0.8) * z[:, 1] + rng.uniform(0.3, 1) * z[:, 0] ** 2
    return z @ stats.ortho_group.rvs(z.shape[1], random_state=rng) if rng.random() < 0.5 else z


def wave(rng: np.random.Generator, n: int, d: int) -> np.ndarray:
    z = rng.normal(size=(n, max(d, 2)))
    z[:, 0] = rng.uniform(0, rng.uniform(3, 7), n)
    z[:, 1] = np.sin(z[:, 0]) + 0.3 * z[:, 1]
    return z


def funnel(rng: np.random.Generator, n: int, d: int) -> np.ndarray:
    z = rng.normal(size=(n, max(d, 2)))
    z[:, 1:] *= np.exp(0.5 * z[:, :1])
    return z


def with_outliers(rng: np.random.Generator, n: int, d: int) -> np.ndarray:
    wild = rng.random((n, 1)) < rng.uniform(0.005, 0.04)
    return np.where(wild, rng.normal(0, rng.uniform(5, 40), (n, d)), correlated(rng, n, d))


def ratings(rng: np.random.Generator, n: int, d: int) -> np.ndarray:
    steps = np.linspace(-1.3, 1.3, rng.choice([2, 4, 6])) + rng.normal(0, 0.3)
    return np.digitize(correlated(rng, n, 2 * d + 2), steps).astype(float)


def mixed(rng: np.random.Generator, n: int, d: int) -> pd.DataFrame:
    z = correlated(rng, n, d + 3)
    table = pd.DataFrame(np.exp(0.6 * z[:, :d]).round(2)).add_prefix("x")
    return table.assign(
        member=np.where(z[:, d] > 0.4, "yes", "no"),
        channel=np.array(["web", "shop", "phone"])[np.digitize(z[:, d + 1], [-0.5, 0.6])],
        visits=rng.poisson(np.exp(1 + 0.6 * z[:, d + 2])),
    )


def student(rng: np.random.Generator, n: int, d: int) -> np.ndarray:
    df = rng.uniform(2, 6)
    return correlated(rng, n, d) / np.sqrt(rng.chisquare(df, (n, 1)) / df)


SINGLE: dict[str, Callable[[np.random.Generator, int, int], np.ndarray | pd.DataFrame]] = {
    "normal": correlated,
    "student": student,
    "lognormal": margins(stats.lognorm(0.9)),
    "exponential": margins(stats.expon()),
    "pareto": margins(stats.pareto(2.5)),
    "left skew": margins(stats.gumbel_l()),
    "beta": margins(stats.beta(5, 1.5)),
    "uniform": margins(stats.uniform()),
    "laplace": margins(stats.laplace()),
    "counts": margins(stats.nbinom(2, 0.2)),
    "blended skew": blend(stats.gamma(2)),
    "blended uniform": blend(stats.uniform()),
    "blended tails": blend(stats.t(4)),
    "shares": lambda rng, n, d: rng.dirichlet(rng.uniform(1, 4, d + 1), n),
    "ball": ball,
    "bent": bent,
    "wave": wave,
    "funnel": funnel,
    "outliers": with_outliers,
    "rounded": lambda rng, n, d: (correlated(rng, n, d) * rng.uniform(1, 4)).round(),
    "zeros": lambda rng, n, d: np.exp(correlated(rng, n, d)) * (rng.random((n, d)) > 0.3),
    "ceiling": lambda rng, n, d: np.minimum(correlated(rng, n, d), rng.uniform(0.5, 1.5)),
    "gaps": lambda rng, n, d: np.where(rng.random((n, d)) < 0.1, np.nan, student(rng, n, d)),
    "ratings": ratings,
    "mixed": mixed,
}


def single(shape: str, n_rows: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng([seed, n_rows, *shape.encode()])
    return pd.DataFrame(SINGLE[shape](rng, n_rows, rng.choice([1, 2, 2, 3, 4, 6, 10]))).rename(
        columns=str
    )


PLANTED = ("normal", "student", "exponential", "uniform", "left skew", "logged", "noisy", "strays")


def planted(shape: str, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Two to eight groups whose centres lie at least four to seven standard deviations apart."""
    rng = np.random.default_rng([seed, *shape.encode()])
    k, d = rng.choice([2, 2, 3, 3, 4, 5, 8]), rng.choice([2, 3, 4, 6, 10])
    truth = rng.choice(k, k * rng.choice([50, 100, 300]), p=rng.dirichlet(np.full(k, 5)))
    tries = rng.normal(size=(30, k, d))
    gaps = np.linalg.norm(tries[:, :, None] - tries[:, None], axis=-1) + 1e9 * np.eye(k)
    least = gaps.min(axis=(1, 2))
    x = (tries[least.argmax()] * rng.uniform(4, 7) / least.max())[truth]
    for group in range(k):
        cloud = SINGLE.get(shape, correlated)(rng, (truth == group).sum(), d)
        spread = np.subtract(*np.quantile(cloud, [0.84, 0.16], axis=0)) / 2
        x[truth == group] += (cloud - np.median(cloud, axis=0)) / spread * rng.uniform(0.6, 1.1, d)
    if shape == "logged":
        x = np.exp(x / 3)
    if shape == "noisy":
        x = np.column_stack([x, rng.normal(size=(len(x), 12))])
    if shape == "strays":
        stray = rng.random(len(x)) < 0.07
        x[stray] = rng.uniform(x.min(axis=0) - 4, x.max(axis=0) + 4, (stray.sum(), d))
        truth[stray] = -1
    return pd.DataFrame(x).rename(columns=str), truth
