"""Do the analyses of latent classes keep their word? Intervals cover 95%, and tests reject 5%.

Fits start from the truth, which saves the search and keeps the classes in order. For a longer
run, call ``rows(tables)``.
"""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from scipy.special import softmax

import mixtura as mx
from benchmarks.harness import Fact

TABLES = 200
SHARES = np.array([0.5, 0.3, 0.2])
CORNERS = np.array([[1] * 9, [1] * 4 + [-1] * 5, [-1] * 8 + [0]]) * 1.0
CORNERS[:, 8] = 0  # the last item tells nothing
MEANS, CHANCES = np.array([0.0, 1.0, 0.5]), np.array([0.1, 0.5, 0.7])
LEVELS = np.array([[0.6, 0.3, 0.1], [0.2, 0.5, 0.3], [0.3, 0.3, 0.4]])

Found = dict[str, Any]  # by what was judged: whether each interval covers, or each test rejects


def covers(table: pd.DataFrame, truth: Any) -> np.ndarray:
    """An interval that is withheld, as at a probability of 0, is not counted."""
    inside = (table["low"] <= np.ravel(truth)) & (np.ravel(truth) <= table["high"])
    return inside[table["low"].notna()].to_numpy()


def sampled(rng: np.random.Generator, size: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """About n rows, each with a chance in proportion to its `size`, and their sampling weights."""
    chance = np.minimum(size * n / size.sum(), 1)
    rows = np.flatnonzero(rng.random(len(size)) < chance)
    return rows, 1000 / chance[rows]


class Survey(NamedTuple):
    """Three classes of nine yes/no items, a tenth of them unanswered."""

    n: int
    sharpness: float  # an item's probabilities are 0.5 ± this
    gated: bool = False  # by a covariate, which also acts on the outcomes
    weighted: bool = False  # sampled by class, answer and outcome

    def __call__(self, rng: np.random.Generator) -> Found:
        n = self.n * (30 if self.weighted else 1)
        member, chances = rng.choice(3, n, p=SHARES), 0.5 + self.sharpness * CORNERS
        table = pd.DataFrame(rng.binomial(1, chances[member])).add_prefix("item")
        z, noise = rng.normal(size=(2, n))
        null = (noise + self.gated * z) / np.sqrt(1 + self.gated)
        levels = (rng.random((n, 1)) > LEVELS[member].cumsum(axis=1)).sum(axis=1)
        outcomes = {
            "a number": (MEANS[member] + null, MEANS),
            "yes or no": (rng.binomial(1, CHANCES[member]), CHANCES),
            "three levels": (np.array([*"abc"])[levels], LEVELS),
        }
        rows, given, gate = np.arange(n), {}, {}
        if self.weighted:
            size = np.exp(0.5 * (member + table["item0"].to_numpy() + noise.clip(-2, 2)))
            rows, given["survey_weight"] = sampled(rng, size, self.n)
        table = table.mask(rng.random(table.shape) < 0.1)
        if self.gated:
            table, gate = (
                table.assign(z=z + 0.6 * member, idle=rng.normal(size=n)),
                {"gate": ["z", "idle"]},
            )
        X, start = table.iloc[rows], {"probabilities": chances, "weights": SHARES}
        model = mx.BinomialMixture(3, init=start, n_jobs=1, **gate).fit(X, **given)
        if model.fit_.errors is None:
            return {}
        by_class = partial(mx.outcome_by_class, model, X, **given)
        seen = rng.random(len(rows)) < 0.8
        found: Found = {
            f"covers: outcome, {name}": covers(by_class(pd.Series(y[rows]).where(seen)), truth)
            for name, (y, truth) in outcomes.items()
        }
        summary = model.summary()
        terms, differences = (
            each.set_index("term") for each in (summary.parameters, summary.differences)
        )
        found["entropy"] = model.selection_["entropy"]
        found["covers: item probabilities"] = covers(model.item_probabilities(), chances.T)
        found["covers: class sizes"] = covers(terms.loc["weight"], SHARES)
        found["rejects: outcomes alike"] = [
            by_class(y[rows]).attrs["p_value"] < 0.05 for y in (null, rng.random(n) < 0.3)
        ]
        idle = differences.index.intersection(["p(item8)", "gate:idle"])
        found["rejects: components alike"] = differences.loc[idle, "p_value"] < 0.05
        if self.gated:
            found["rejects: no effect"] = terms.loc["gate:idle", "p_value"] < 0.05
        if rng.random() < 0.25:  # it has 36 tests, and takes longer
            found["rejects: local independence"] = (
                mx.local_dependence(model, X, **given)["p_value"] < 0.05
            )
        return found


def mixed_dependence(rng: np.random.Generator) -> Found:
    member = rng.integers(2, size=600)
    chances = softmax(np.outer([1, -1], [0.9, 0.3, -0.3, -1.2]), axis=1)[member].cumsum(axis=1)
    table = pd.DataFrame({j: (rng.random((600, 1)) > chances).sum(axis=1) for j in "abcd"})
    table = table.assign(e=rng.normal(2 * member, 1 + member), f=rng.poisson(3 + 3 * member))
    family = mx.families.Product({"f": mx.families.Poisson()})
    model = mx.Mixture(family, 2, n_init=2, random_state=0, n_jobs=1).fit(table)
    return {"rejects: local independence": mx.local_dependence(model, table)["p_value"] < 0.05}


def weighted_lines(rng: np.random.Generator, rows_each: int) -> Found:
    """Two lines, whose rows or subjects are sampled by their class and their residuals."""
    member, (x, noise) = rng.integers(2, size=20_000), rng.normal(size=(2, 20_000, rows_each))
    size = np.exp(member + 0.5 * noise.mean(axis=1) * np.sqrt(rows_each))
    units, weights = sampled(rng, size, 800 // rows_each**0.5)
    truth = {"intercept": [0, 4], "coef": [[1], [-1]], "sigma": [1, 1], "weights": [0.5, 0.5]}
    y = (4 * member[:, None] + x * (1 - 2 * member[:, None]) + noise)[units]
    groups = units.repeat(rows_each) if rows_each > 1 else None
    model = mx.MixtureRegressor(2, init=truth, n_jobs=1).fit(
        x[units].reshape(-1, 1), y.ravel(), survey_weight=weights.repeat(rows_each), groups=groups
    )
    values = [[0, 1, 1, 0.5], [4, -1, 1, 0.5]]
    return {"covers: all parameters": covers(model.summary().parameters, values)}


def weighted_choice(rng: np.random.Generator) -> Found:
    member = rng.integers(2, size=20_000)
    X = rng.binomial(1, 0.25 + 0.5 * member[:, None], (20_000, 8))
    rows, weights = sampled(rng, np.exp(1.5 * member + rng.normal(0, 0.7, 20_000)), 800)
    model = mx.BinomialMixture([1, 2, 3], n_init=4, standard_errors=False, random_state=0, n_jobs=1)
    as_copies = model.fit(X[rows], sample_weight=weights / weights.mean()).n_components_
    return {
        "right K": model.fit(X[rows], survey_weight=weights).n_components_ == 2,
        "right K with the weights as sample_weight, of mean 1": as_copies == 2,
    }


def imputed(rng: np.random.Generator) -> Found:
    """Two fifths of y and of an answer are missing, more often where x is large."""
    member = rng.integers(2, size=300)
    x = rng.normal(3 * member)
    table = pd.DataFrame(
        {"x": x, "y": rng.normal(x / 2 + member), "yes": rng.binomial(1, 0.2 + 0.5 * member)}
    )
    gaps = rng.random((2, 300)) < np.where(x > 1.5, 0.6, 0.2)
    table[["y", "yes"]] = table[["y", "yes"]].mask(gaps.T)
    model = mx.Mixture(None, 2, n_init=2, random_state=0, n_jobs=1).fit(table)
    estimates, errors = [], []
    for each in model.impute(table, 10, rng):
        values = each.to_numpy()
        line = stats.linregress(values[:, 0], values[:, 1])
        estimates.append([*values[:, 1:].mean(axis=0), line.slope])
        errors.append([*(values[:, 1:].std(axis=0, ddof=1) / np.sqrt(300)), line.stderr])
    inside = covers(mx.pool_estimates(estimates, errors, df=298), [1.25, 0.45, 0.5 + 0.75 / 3.25])
    return dict(zip(("covers: a mean", "covers: a share", "covers: a slope"), inside, strict=True))


def one_class(rng: np.random.Generator) -> Found:
    X = rng.binomial(1, 0.3, (200, 5))
    model = mx.BinomialMixture(n_init=2, tol=0.01, n_jobs=1)
    test = mx.likelihood_ratio_test(
        model, X, n_resamples=19, random_state=rng, verbose=False, n_jobs=1
    )
    return {"rejects: one class": test.p_value <= 0.05}


# Each with the share of the tables that it gets.
SCENARIOS: dict[str, tuple[Callable[[np.random.Generator], Found], float]] = {
    "500 rows, clear classes": (Survey(500, 0.38), 1),
    "1,500 rows, blurred classes": (Survey(1500, 0.24), 1),
    "1,000 rows, covariates": (Survey(1000, 0.3, gated=True), 1),
    "1,500 rows, informative weights": (Survey(1500, 0.33, weighted=True), 1),
    "Ratings, a number and a count": (mixed_dependence, 0.25),
    "Lines, informative weights": (partial(weighted_lines, rows_each=1), 1),
    "Lines by subject, informative weights": (partial(weighted_lines, rows_each=4), 1),
    "BIC under unequal weights": (weighted_choice, 0.25),
    "Ten pooled imputations": (imputed, 1),
    "The bootstrap test": (one_class, 0.25),
}


def run(name: str, seed: int) -> Found:
    warnings.simplefilter("ignore")
    return SCENARIOS[name][0](np.random.default_rng([list(SCENARIOS).index(name), seed]))


def judged(name: str, what: str, by_table: list[np.ndarray]) -> Fact:
    """A goal is missed if the rate lies outside it by more than two standard errors."""
    means = np.array([np.mean(each) for each in by_table if np.size(each)])
    mean, error = means.mean(), means.std() / np.sqrt(len(means))
    if what == "entropy":
        return Fact(f"{name}: entropy", f"{mean:.2f}")
    low, high = {"covers": (0.93, 0.97), "rejects": (0, 0.05)}.get(what.partition(":")[0], (0, 1))
    goal = "" if high == 1 else f"{low:.0%} to {high:.0%}"
    found = f"{mean:.1%} ± {error:.1%}, in {len(means)} tables"
    return Fact(f"{name}; {what}", found, goal, low - 2 * error <= mean <= high + 2 * error)


def rows(tables: int = TABLES, n_jobs: int = -1) -> Iterator[Fact]:
    for name, (_, share) in SCENARIOS.items():
        results = defaultdict(list)
        for found in Parallel(n_jobs)(
            delayed(run)(name, seed) for seed in range(int(tables * share))
        ):
            for what, values in found.items():
                results[what].append(values)
        yield from (judged(name, what, values) for what, values in results.items())
