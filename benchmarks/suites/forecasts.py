"""Do the 95% intervals of forecasts cover 95%? Each subject's last rows are hidden from the fit."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed

import mixtura as mx
from benchmarks.cohorts import SLOPES, Cohort
from benchmarks.harness import Fact

TABLES = 2_400  # over the number of subjects, and at least 40
TWO = (10, 1, 0), (13, -0.5, 0)


class Scenario(NamedTuple):
    cohort: Cohort
    settings: dict[str, Any]
    sizes: tuple[int, ...]
    gaps: bool = False


SCENARIOS = {
    "a random intercept": Scenario(Cohort(), {"random_effects": True}, (5, 12, 60)),
    "random slopes": Scenario(Cohort(sds=SLOPES), {"random_effects": ["t"]}, (5, 12, 60)),
    "random slopes of variance 0": Scenario(Cohort(), {"random_effects": ["t"]}, (8, 60)),
    "uneven visits, covariates and gaps": Scenario(
        Cohort(sds=SLOPES, visits=8, uneven=True, covariates=True),
        {"random_effects": ["t"], "formula": "arm * t + dose"},
        (15, 60),
        gaps=True,
    ),
    "two classes": Scenario(Cohort(TWO, (0.0, 0.0)), {}, (8, 60)),
    "two classes with random intercepts": Scenario(Cohort(TWO), {"random_effects": True}, (12, 60)),
    "two classes with random slopes": Scenario(
        Cohort(TWO, SLOPES), {"random_effects": ["t"]}, (16, 40, 200)
    ),
}


def covered(scenario: Scenario, n_subjects: int, seed: int) -> tuple[float, float]:
    """For the fitted subjects, and for new ones of whom 0 to 3 rows are known."""
    warnings.simplefilter("ignore", mx.FitWarning)
    cohort, rng = scenario.cohort, np.random.default_rng(seed)
    model = mx.MixtureRegressor(len(cohort.curves), n_init=6, standard_errors=False, n_jobs=1)
    model.set_params(random_state=seed, **scenario.settings)
    shares = []
    for table, _ in (cohort.draw(n_subjects, seed), cohort.draw(50, seed + 10**6)):
        X, y, who = table.drop(columns=["y", "subject"]), table["y"], table["subject"]
        if scenario.gaps:
            X = X.assign(dose=X["dose"].mask(rng.random(len(X)) < 0.15))
        visit, size = table.groupby("subject").cumcount(), who.map(who.value_counts())
        is_known = visit < (who % 4 if shares else np.maximum(size - 1 - who % 2, 1))
        if not shares:
            model.fit(X[is_known], y[is_known], groups=who[is_known])
        found = model.forecast(X, y.where(is_known), groups=who)
        shares.append(y.between(found["low"], found["high"])[~is_known].mean())
    return shares[0], shares[1]


def rows() -> Iterator[Fact]:
    for name, scenario in SCENARIOS.items():
        for n in scenario.sizes:
            seeds = range(max(TABLES // n, 40))
            shares = np.array(Parallel(-1)(delayed(covered)(scenario, n, seed) for seed in seeds))
            (own, new), error = shares.mean(axis=0), shares.std(axis=0).max() / len(seeds) ** 0.5
            yield Fact(
                f"Forecasts: {name}, {n} subjects",
                f"cover {own:.1%}, and {new:.1%} for new subjects (± {error:.1%})",
                "93 to 97%",
                all(0.93 <= round(each, 3) <= 0.97 for each in (own, new)),
            )
