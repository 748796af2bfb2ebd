"""Simulated tables with a target `y`: single regressions of many kinds, and planted laws."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit

Rng = np.random.Generator
TRIALS = 40


def inputs(rng: Rng, n: int) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """One to six columns, and two standardised ones of them, which may be the same."""
    draws = (rng.normal, rng.uniform, lambda size: rng.gamma(3, size=size))
    X = pd.DataFrame({f"x{j}": draws[rng.integers(3)](size=n) for j in range(rng.integers(1, 7))})
    z = ((X - X.mean()) / X.std()).to_numpy().T
    if rng.random() < 0.3:
        X["kind"] = rng.choice(["p", "q", "r"], n)
    return X, z[0], z[-1]


def _noise(rng: Rng, n: int) -> np.ndarray:
    return rng.normal(0, rng.uniform(0.1, 1), n)


def _size(z: np.ndarray) -> np.ndarray:
    """A positive column, of which z is the standardised form."""
    return z - z.min() + 0.1


def _chance(rng: Rng, log_odds: np.ndarray) -> np.ndarray:
    return rng.random(len(log_odds)) < expit(0.7 + log_odds)


def _successes(rng: Rng, log_odds: np.ndarray) -> np.ndarray:
    """Out of TRIALS."""
    return rng.binomial(TRIALS, expit(log_odds))


Law = Callable[[Rng, np.ndarray, np.ndarray], np.ndarray]

SINGLE: dict[str, Law] = {
    "straight": lambda rng, a, b: a - b / 2 + _noise(rng, len(a)),
    "bent": lambda rng, a, b: a**2 + b + _noise(rng, len(a)),
    "wavy": lambda rng, a, b: np.sin(rng.uniform(1, 3) * a) + _noise(rng, len(a)) / 2,
    "kinked": lambda rng, a, b: 2 * np.abs(a - rng.normal(0, 0.5)) + _noise(rng, len(a)) / 2,
    "interaction": lambda rng, a, b: a + a * b + _noise(rng, len(a)),
    "skewed": lambda rng, a, b: a + rng.gamma(rng.uniform(1, 3), size=len(a)),
    "left-skewed": lambda rng, a, b: a - rng.lognormal(0, rng.uniform(0.4, 1), len(a)),
    "heavy-tailed": lambda rng, a, b: a + rng.standard_t(rng.uniform(1.5, 4), len(a)) / 2,
    "bounded": lambda rng, a, b: a + rng.uniform(-1, 1, len(a)),
    "widening": lambda rng, a, b: a + np.exp(rng.uniform(0.3, 0.8) * b) * _noise(rng, len(a)),
    "lognormal": lambda rng, a, b: np.exp(a / 2 + _noise(rng, len(a))),
    "gamma": lambda rng, a, b: np.exp(a / 2) * rng.gamma(rng.uniform(1, 8), size=len(a)),
    "rounded": lambda rng, a, b: np.round(2 * np.exp(1 + a / 3 + _noise(rng, len(a)) / 2)) / 2,
    "floored": lambda rng, a, b: np.maximum(a + 0.5 + _noise(rng, len(a)), 0),
    "Poisson": lambda rng, a, b: rng.poisson(np.exp(rng.uniform(0, 3) + a / 2)),
    "overdispersed": lambda rng, a, b: rng.poisson(np.exp(2 + a / 2) * rng.gamma(2, 0.5, len(a))),
    "lognormal counts": lambda rng, a, b: rng.poisson(np.exp(1.5 + a / 2 + _noise(rng, len(a)))),
    "extra zeros": lambda rng, a, b: rng.poisson(np.exp(2 + a / 3)) * (rng.random(len(a)) < 0.7),
    "labels": lambda rng, a, b: np.where(rng.random(len(a)) < expit(a**2 - b), "yes", "no"),
    "stepped": lambda rng, a, b: b + 3 * (a > rng.normal(0, 0.5)) + _noise(rng, len(a)) / 2,
    "levelling": lambda rng, a, b: np.tanh(2 * a) + _noise(rng, len(a)) / 4,
    "power": lambda rng, a, b: _size(a) ** 0.7 * _size(b) ** 0.3 * np.exp(_noise(rng, len(a)) / 2),
    "margin": lambda rng, a, b: _size(a) * (0.2 + b / 5 + _noise(rng, len(a)) / 4),
    "spending": lambda rng, a, b: np.exp(a / 2 + _noise(rng, len(a))) * _chance(rng, b),
    "capped": lambda rng, a, b: np.minimum(a + b + _noise(rng, len(a)), 1),
    "rating": lambda rng, a, b: np.round(3.5 + a + _noise(rng, len(a))).clip(1, 5),
    "rare counts": lambda rng, a, b: rng.poisson(np.exp(a - 1.5) * rng.gamma(1, 1, len(a))),
    "driven zeros": lambda rng, a, b: rng.poisson(np.exp(2 + a / 3)) * _chance(rng, b),
    "successes": lambda rng, a, b: _successes(rng, a + _noise(rng, len(a))),
    "outliers": lambda rng, a, b: a + _noise(rng, len(a)) * (1 + 9 * (rng.random(len(a)) < 0.05)),
}

# Each takes the rows' groups, from 0, as well.
Planted = Callable[[Rng, np.ndarray, np.ndarray, np.ndarray], np.ndarray]

PLANTED: dict[str, tuple[int, Planted]] = {
    "parallel": (2, lambda rng, a, b, g: a + rng.uniform(4.5, 7) * g + rng.normal(size=len(a))),
    "crossing": (2, lambda rng, a, b, g: (2 * g - 1) * a + b / 2 + rng.normal(0, 0.25, len(a))),
    "fanning": (2, lambda rng, a, b, g: (1 + g) * (a + 3) + rng.normal(0, 0.4, len(a))),
    "three": (3, lambda rng, a, b, g: 3 * g + (g - 1) * a / 2 + rng.normal(0, 0.4, len(a))),
    "curved": (2, lambda rng, a, b, g: np.sin(1.5 * a) + 2 * g + rng.normal(0, 0.3, len(a))),
    "heavy": (2, lambda rng, a, b, g: a + 4 * g + rng.standard_t(3, len(a)) / 2),
    "costs": (2, lambda rng, a, b, g: np.exp(a / 2 + 1.5 * g + rng.normal(0, 0.25, len(a)))),
    "counts": (2, lambda rng, a, b, g: rng.poisson(np.exp(1.2 + a / 4 + 1.5 * g))),
    "counts with zeros": (
        2,
        lambda rng, a, b, g: rng.poisson(np.exp(1.6 + a / 4 + 1.4 * g)) * _chance(rng, 0 * a),
    ),
    "costs with zeros": (
        2,
        lambda rng, a, b, g: np.exp(rng.normal(a / 2 + 1.5 * g, 0.25)) * _chance(rng, 0 * a),
    ),
    "successes": (2, lambda rng, a, b, g: _successes(rng, a / 2 + 2 * g - 1)),
    "widening": (
        2,
        lambda rng, a, b, g: a + 5 * g + rng.normal(0, 0.6 * np.exp(b.clip(-2, 2) / 3)),
    ),
    "interaction": (2, lambda rng, a, b, g: a * b + 3 * g + rng.normal(0, 0.5, len(a))),
    "line and curve": (2, lambda rng, a, b, g: g * (a**2 + 1) - a + rng.normal(0, 0.3, len(a))),
    "power": (2, lambda rng, a, b, g: _size(a) ** 0.7 * np.exp(rng.normal(g, 0.15))),
    "four": (4, lambda rng, a, b, g: g // 2 * 6 + (g % 2 * 2 - 1) * a + rng.normal(0, 0.3, len(a))),
    "five": (5, lambda rng, a, b, g: a + 3 * g + rng.normal(0, 0.5, len(a))),
    "six": (6, lambda rng, a, b, g: 4 * g + (g - 2.5) * a / 3 + b + rng.normal(0, 0.5, len(a))),
    # In these, b is a level: 0, 1 or 2.
    "levels": (2, lambda rng, a, b, g: a + 1.5 * (b == 1) + 3 * g + rng.normal(0, 0.5, len(a))),
    "levels apart": (2, lambda rng, a, b, g: a + g * (3 + 2 * b) + rng.normal(0, 0.5, len(a))),
}


def settings(kind: str) -> dict[str, str]:
    """Those that the finder needs for a table of this kind."""
    return {"target": "y"} | ({"trials": "trials"} if kind == "successes" else {})


def single(kind: str, n: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng([seed, n, list(SINGLE).index(kind)])
    X, a, b = inputs(rng, n)
    return _as_found(rng, X, SINGLE[kind](rng, a, b), kind)


def planted(kind: str, n: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """The table and its groups. They are unequal, and in half of the tables depend on an input.

    A row that is 0 by chance shows no law, and has the group -1.
    """
    rng = np.random.default_rng([seed, n, 100 + list(PLANTED).index(kind)])
    (X, a, b), (count, law) = inputs(rng, n), PLANTED[kind]
    if kind.startswith("levels"):
        X["region"] = np.take(["north", "south", "west"], b := rng.integers(3, size=n))
    lean = np.linspace(0, 1, count)[:, None] * (b - b.mean()) * rng.choice([0, 0, 1.0, 3.0])
    groups = (rng.normal(0, 0.6, (count, 1)) + lean + rng.gumbel(size=(count, n))).argmax(axis=0)
    y = law(rng, a, b, groups)
    return _as_found(rng, X, y, kind), np.where(kind.endswith("zeros") & (y == 0), -1, groups)


def _as_found(rng: Rng, X: pd.DataFrame, y: np.ndarray, kind: str) -> pd.DataFrame:
    """Some tables have many idle columns, and some have gaps."""
    if rng.random() < 0.2:
        X = X.join(pd.DataFrame(rng.normal(size=(len(X), 25))).add_prefix("idle"))
    if rng.random() < 0.2:
        X = X.mask(rng.random(X.shape) < 0.03)
    return X.assign(y=y, **({"trials": TRIALS} if "trials" in settings(kind) else {}))
