"""Do 95% intervals cover 95%? Each table is simulated, fitted, and held to its truth."""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy.special import expit

import mixtura as mx
from benchmarks.harness import Fact

TABLES, TRIALS = 300, 20
SIGMA = np.array([0.3, 0.5])


class Scenario(NamedTuple):
    family: str
    intercept: tuple[float, ...] = (0.5, 1.5)
    rows: int = 500
    columns: int = 1  # only the first has a slope
    gated: bool = False
    zeros: float = 0.0
    starts: int | str = "auto"

    @property
    def truth(self) -> dict[str, np.ndarray]:
        size = len(self.intercept)
        coef = np.outer([1.0, -0.5][:size], np.eye(self.columns)[0])
        return {"intercept": np.array(self.intercept), "coef": coef}

    def __str__(self) -> str:
        family = "zero-inflated " * bool(self.zeros) + self.family
        if len(self.intercept) == 1:
            return f"one {family} regression, {self.rows} rows and {self.columns} columns"
        return f"{family} {'experts' if self.gated else 'regressions'}"


APART = (0.5, 3.0)  # an overdispersed response blurs components that lie closer
SCENARIOS = [
    Scenario("gaussian"),
    Scenario("gaussian", gated=True),
    Scenario("binomial"),
    Scenario("poisson"),
    Scenario("student", starts=8),
    Scenario("gamma", starts=8),
    Scenario("negative_binomial", APART, starts=8),
    Scenario("beta_binomial", (-1.0, 1.5), starts=8),
    Scenario("poisson", APART, zeros=0.2, starts=8),
    *(Scenario(family, (1.5,), 60, 20) for family in ("gaussian", "poisson", "gamma")),
]


def simulate(scenario: Scenario, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    X, n, truth = rng.normal(size=(scenario.rows, scenario.columns)), scenario.rows, scenario.truth
    hidden = (rng.random(n) < expit(-0.4 + scenario.gated * X[:, 0])) * (
        len(scenario.intercept) - 1
    )
    eta = truth["intercept"][hidden] + truth["coef"][hidden, 0] * X[:, 0]
    sigma, size = SIGMA[hidden], SIGMA[hidden] ** -2
    draw = {
        "gaussian": lambda: rng.normal(eta, sigma),
        "student": lambda: eta + sigma * rng.standard_t(4, n),
        "gamma": lambda: rng.gamma(size, np.exp(eta) / size),
        "binomial": lambda: rng.binomial(TRIALS, expit(eta)),
        "beta_binomial": lambda: rng.binomial(TRIALS, rng.beta(15 * expit(eta), 15 * expit(-eta))),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "negative_binomial": lambda: rng.poisson(rng.gamma(size, np.exp(eta) / size)),
    }
    return X, draw[scenario.family]() * (rng.random(n) >= scenario.zeros)


def covered(scenario: Scenario, seed: int) -> tuple[float, float, bool, bool]:
    """The shares of coefficients and of new outcomes inside their intervals, whether those are
    counts, and whether the fit was called overdispersed."""
    warnings.simplefilter("ignore", mx.FitWarning)
    rng, truth = np.random.default_rng(seed), scenario.truth
    vectors = {"trials": TRIALS} if scenario.family in ("binomial", "beta_binomial") else {}
    model = mx.MixtureRegressor(
        len(scenario.intercept),
        scenario.family,
        gate="all" if scenario.gated else None,
        zero_inflation=bool(scenario.zeros),
        n_init=scenario.starts,
        random_state=seed,
        n_jobs=1,
    )
    model.fit(*simulate(scenario, rng), **vectors)
    order = mx.match_components(model, truth).order
    table = model.summary().parameters.set_index(["term", "component"])
    table = table.loc[[(term, k) for term in ("intercept", *model.terms_) for k in order]]
    true = np.r_[truth["intercept"], truth["coef"].T.ravel()]
    X, y = simulate(scenario, rng)
    low, high = model.predict_interval(X, **vectors).T
    return (
        ((table["low"] <= true) & (true <= table["high"])).mean(),
        ((low <= y) & (y <= high)).mean(),
        model.response_.discrete,
        any(finding.kind == "overdispersed" for finding in model.diagnostics_),
    )


def choices_covered(seed: int) -> float:
    """Of 150 subjects, who each choose six times among three classes."""
    rng, coef = np.random.default_rng(seed), np.array([[[1.5], [-1.0]], [[-1.5], [1.0]]])
    groups = np.repeat(np.arange(150), 6)
    x, hidden = rng.normal(size=(900, 1)), (rng.random(150) < 0.4).astype(int)[groups]
    logits = np.c_[np.zeros(900), coef[hidden, :, 0] * x]
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    model = mx.MixtureClassifier(2, n_init=8, random_state=seed, n_jobs=1).fit(x, y, groups=groups)
    order = mx.match_components(model, {"coef": coef}).order
    table = model.summary().parameters.set_index(["component", "term"])
    table = table.loc[
        [(k, f"{c}:{term}") for k in order for c in "12" for term in ("intercept", "x0")]
    ]
    true = np.pad(coef, ((0, 0), (0, 0), (1, 0))).ravel()
    return ((table["low"] <= true) & (true <= table["high"])).mean()


def fact(work: str, share: float, most: float = 0.97) -> Fact:
    goal = "93% to 97%" if most < 1 else "at least 93%"
    return Fact(f"95% intervals for {work}", f"cover {share:.1%}", goal, 0.93 <= share <= most)


def rows() -> Iterator[Fact]:
    for scenario in SCENARIOS:
        found = Parallel(-1)(delayed(covered)(scenario, seed) for seed in range(TABLES))
        coefficients, outcomes, discrete, alarms = np.mean(found, axis=0)
        yield fact(f"coefficients, {scenario}", coefficients)
        # An interval of whole numbers includes its ends, so it can only cover too much.
        yield fact(f"predictions, {scenario}", outcomes, 1 if discrete else 0.97)
        if scenario.family in ("binomial", "poisson"):
            work = f"False alarms of overdispersion, {scenario}"
            yield Fact(work, f"{alarms:.1%}", "under 5%", alarms < 0.05)
    shares = Parallel(-1)(delayed(choices_covered)(seed) for seed in range(TABLES))
    yield fact("coefficients, multinomial regressions", float(np.mean(shares)))
