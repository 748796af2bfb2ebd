"""How often a sound fit has a finding: tables are simulated from the model that is fitted."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import mixtura as mx
from benchmarks.harness import Fact

TABLES = 20  # of each kind
GOAL = 0.95

Case = tuple[Any, dict[str, Any]]  # an estimator, and the arguments of its fit


class Setup(NamedTuple):
    """What every kind of table varies."""

    rng: np.random.Generator
    k: int
    member: np.ndarray  # each row's component
    sizes: int | range  # the true number, or a range around it
    gaps: float  # the share of cells

    @classmethod
    def drawn(cls, rng: np.random.Generator) -> "Setup":
        k = int(rng.integers(1, 4))
        n = k * int(np.exp(rng.uniform(np.log(80), np.log(800))))
        member = rng.choice(k, n, p=rng.dirichlet(np.full(k, 20)))
        return cls(
            rng, k, member, k if rng.random() < 0.7 else range(1, k + 2), rng.choice([0, 0, 0.05])
        )

    def centres(self, d: int, apart: float) -> np.ndarray:
        """For each row, a corner of a cube: those of two components differ in half the columns."""
        corners = np.array([np.zeros(d), np.arange(d) % 2 == 0, np.arange(d) % 4 > 0])
        return apart * corners[self.member]

    def normal(self, d: int) -> np.ndarray:
        return self.rng.normal(size=(len(self.member), d))

    def holed(self, X: np.ndarray) -> np.ndarray:
        return np.where(self.rng.random(X.shape) < self.gaps, np.nan, X)


def gaussian(setup: Setup) -> Case:
    d, shape = setup.rng.integers(2, 7), setup.rng.choice(["full", "tied", "diag", "VEV", "VEE"])
    X = setup.normal(d) + (shape != "diag") * setup.normal(1) / 2 + setup.centres(d, 5)
    return mx.GaussianMixture(setup.sizes, str(shape)), {"X": setup.holed(X)}


def rounded(setup: Setup) -> Case:
    X = np.round(50 + 4 * (setup.normal(3) + setup.centres(3, 4)))
    return mx.GaussianMixture(setup.sizes), {"X": setup.holed(X)}


def student(setup: Setup) -> Case:
    scale = np.sqrt(setup.rng.chisquare(4, (len(setup.member), 1)) / 4)
    X = setup.normal(3) / scale + setup.centres(3, 7)
    return mx.StudentMixture(setup.sizes), {"X": setup.holed(X)}


def poisson(setup: Setup) -> Case:
    X = setup.rng.poisson(2 + setup.centres(4, 7))
    return mx.PoissonMixture(setup.sizes), {"X": setup.holed(X)}


def answers(setup: Setup) -> Case:
    X = setup.rng.binomial(1, 0.15 + setup.centres(10, 0.7))
    return mx.BinomialMixture(setup.sizes), {"X": setup.holed(X)}


def mixed(setup: Setup) -> Case:
    table = pd.DataFrame(setup.holed(setup.normal(2) + setup.centres(2, 4)), columns=["a", "b"])
    level = (setup.member + setup.rng.choice(3, len(table), p=[0.6, 0.2, 0.2])) % 3
    return mx.Mixture(n_components=setup.sizes), {"X": table.assign(c=np.array([*"xyz"])[level])}


def lines(setup: Setup) -> Case:
    X = setup.normal(3)
    y = 4 * setup.member + (X * (setup.centres(3, 3) - 1)).sum(axis=1) + setup.normal(1)[:, 0]
    return mx.MixtureRegressor(setup.sizes), {"X": setup.holed(X), "y": y}


def experts(setup: Setup) -> Case:
    X = setup.normal(2) + np.outer(setup.member, [1, 0])
    y = 5 * setup.member + X[:, 1] * (setup.member - 1) + setup.normal(1)[:, 0]
    return mx.MixtureRegressor(setup.sizes, gate=[0]), {"X": X, "y": y}


def rates(setup: Setup) -> Case:
    X = setup.normal(2)
    y = setup.rng.poisson(np.exp(0.5 + 1.3 * setup.member + X @ [0.3, -0.2]))
    return mx.MixtureRegressor(setup.sizes, "poisson"), {"X": X, "y": y}


def subjects(setup: Setup) -> Case:
    subject = np.arange(len(setup.member)) // 4
    X = setup.normal(2)
    y = setup.rng.binomial(10, expit(1.5 * (setup.member[subject] - 1) + X @ [0.5, -0.5]))
    given = {"X": X, "y": y, "trials": 10, "groups": subject}
    return mx.MixtureRegressor(setup.sizes, "binomial"), given


KINDS: dict[str, Callable[[Setup], Case]] = {
    "Gaussian": gaussian,
    "Gaussian, in whole numbers": rounded,
    "Student": student,
    "Poisson": poisson,
    "yes/no items": answers,
    "mixed columns": mixed,
    "lines": lines,
    "gated lines": experts,
    "Poisson regressions": rates,
    "binomial regressions by subject": subjects,
}


def rows(seed: int = 0) -> Iterator[Fact]:
    warnings.simplefilter("ignore")
    alarms: Counter[str] = Counter()
    quiet = 0
    for number, (name, kind) in enumerate(KINDS.items()):
        for table in range(TABLES):
            model, given = kind(Setup.drawn(np.random.default_rng([seed, number, table])))
            findings = model.set_params(random_state=table, n_jobs=1).fit(**given).diagnostics_
            alarms.update({f"{finding.kind} ({name})" for finding in findings})
            quiet += not findings
    total = TABLES * len(KINDS)
    said = "".join(f"; {count} {alarm}" for alarm, count in alarms.most_common())
    work = f"Sound fits without a finding, {len(KINDS)} kinds"
    yield Fact(work, f"{quiet} of {total}{said}", f"{GOAL:.0%}", quiet >= GOAL * total)
