"""Do 95% intervals cover 95%? Each table is simulated, fitted by default, and held to its truth."""

import warnings
from collections.abc import Iterator

import numpy as np
from joblib import Parallel, delayed
from scipy.special import expit

import mixtura as mx
from benchmarks.harness import Fact

TABLES, ROWS, TRIALS = 300, 500, 20
TRUTH = {"intercept": np.array([0.5, 1.5]), "coef": np.array([[1.0], [-0.5]])}
SIGMA = np.array([0.3, 0.5])


def simulate(family: str, gated: bool, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    x = rng.normal(size=ROWS)
    hidden = (rng.random(ROWS) < expit(-0.4 + gated * x)).astype(int)
    eta = TRUTH["intercept"][hidden] + TRUTH["coef"][hidden, 0] * x
    draw = {
        "gaussian": lambda: rng.normal(eta, SIGMA[hidden]),
        "binomial": lambda: rng.binomial(TRIALS, expit(eta)),
        "poisson": lambda: rng.poisson(np.exp(eta)),
    }
    return x[:, None], draw[family]()


def covered(family: str, gated: bool, seed: int) -> tuple[float, float]:
    """The share of coefficients, and of new outcomes, inside their intervals."""
    warnings.simplefilter("ignore", mx.FitWarning)
    rng, vectors = np.random.default_rng(seed), {"trials": TRIALS} if family == "binomial" else {}
    model = mx.MixtureRegressor(
        2, family, gate="all" if gated else None, random_state=seed, n_jobs=1
    )
    model.fit(*simulate(family, gated, rng), **vectors)
    order = mx.match_components(model, TRUTH).order
    table = model.summary().parameters.set_index(["term", "component"])
    table = table.loc[[(term, k) for term in ("intercept", "x0") for k in order]]
    truth = np.r_[TRUTH["intercept"], TRUTH["coef"][:, 0]]
    X, y = simulate(family, gated, rng)
    low, high = model.predict_interval(X, **vectors).T
    return ((table["low"] <= truth) & (truth <= table["high"])).mean(), (
        (low <= y) & (y <= high)
    ).mean()


def rows() -> Iterator[Fact]:
    for family, gated in [
        ("gaussian", False),
        ("gaussian", True),
        ("binomial", False),
        ("poisson", False),
    ]:
        shares = Parallel(-1)(delayed(covered)(family, gated, seed) for seed in range(TABLES))
        coefficients, outcomes = np.mean(shares, axis=0)
        model = f"{family} {'experts' if gated else 'regressions'}"
        yield Fact(
            f"95% intervals for coefficients, {model}",
            f"cover {coefficients:.1%}",
            "93% to 97%",
            0.93 <= coefficients <= 0.97,
        )
        # An interval of whole numbers includes its ends, so it can only cover too much.
        most, goal = (0.97, "93% to 97%") if family == "gaussian" else (1, "at least 93%")
        yield Fact(
            f"95% intervals for predictions, {model}",
            f"cover {outcomes:.1%}",
            goal,
            0.93 <= outcomes <= most,
        )
