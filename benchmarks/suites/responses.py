"""Whole default fits of each response, standard errors included, beside its fastest peer.

One component is compared with statsmodels, and two with R's flexmix where it has the model.
Times are CPU seconds.
"""

import contextlib
import shutil
import subprocess
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit, softmax
from statsmodels.base.model import GenericLikelihoodModel
from statsmodels.miscmodels.tmodel import TLinearModel
from threadpoolctl import threadpool_limits

import mixtura as mx
from benchmarks.harness import Fact, Row

TRIALS, GOAL = 20, 3
NAMES = (
    "student",
    "gamma",
    "negative_binomial",
    "beta_binomial",
    "zero-inflated poisson",
    "zero-inflated negative_binomial",
    "multinomial",
)
SIZES = {"small": (500, 4), "large": (50_000, 8)}
MIXED_SIZES = {"small": (500, 2), "large": (10_000, 4)}
STARTS = {"small": 10, "large": 1}  # of flexmix; our default makes far more


class BetaBinomial(GenericLikelihoodModel):
    """statsmodels has no such model, and this is how its users add one."""

    def loglikeobs(self, params: np.ndarray) -> np.ndarray:
        mean, both = expit(self.exog @ params[:-1]), np.exp(params[-1])
        return stats.betabinom.logpmf(self.endog, TRIALS, both * mean, both * (1 - mean))


def outcomes(name: str, eta: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    n, mean = len(eta), np.exp(eta)
    kept = rng.random(n) > 0.25
    draws = {
        "student": lambda: eta + 0.3 * rng.standard_t(4, n),
        "gamma": lambda: rng.gamma(8, mean / 8),
        "negative_binomial": lambda: rng.negative_binomial(3, 3 / (3 + mean)),
        "beta_binomial": lambda: rng.binomial(TRIALS, rng.beta(8 * expit(eta), 8 * expit(-eta))),
        "zero-inflated poisson": lambda: kept * rng.poisson(mean),
        "zero-inflated negative_binomial": lambda: kept * rng.negative_binomial(3, 3 / (3 + mean)),
        "multinomial": lambda: rng.multinomial(
            1, softmax([0 * eta, 3 * (eta - 1), 3 * other], axis=0).T
        ).argmax(axis=1),
    }
    return draws[name]()


def simulated(name: str, n: int, p: int, n_components: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X, sign = rng.normal(size=(n, p)), 1 - 2 * rng.integers(n_components, size=n)
    return X, outcomes(name, 1 + 0.6 * sign * X.sum(axis=1) / p**0.5, sign * X[:, 0], rng)


def ours(name: str, n_components: int, X: np.ndarray, y: np.ndarray) -> float:
    if name == "multinomial":
        return mx.MixtureClassifier(n_components, random_state=0).fit(X, y).log_likelihood_
    family = name.removeprefix("zero-inflated ")
    model = mx.MixtureRegressor(n_components, family, zero_inflation=family != name, random_state=0)
    return model.fit(X, y, trials=TRIALS if family == "beta_binomial" else None).log_likelihood_


def statsmodels(name: str, X: np.ndarray, y: np.ndarray) -> float:
    X, quiet = sm.add_constant(X), {"disp": 0, "maxiter": 500}
    fits: dict[str, Callable[[], Any]] = {
        "student": lambda: TLinearModel(y, X).fit(method="bfgs", **quiet),
        "gamma": lambda: sm.GLM(y, X, sm.families.Gamma(sm.families.links.Log())).fit(),
        "negative_binomial": lambda: sm.NegativeBinomial(y, X).fit(**quiet),
        "beta_binomial": lambda: BetaBinomial(y, X, extra_params_names=["both"]).fit(
            np.zeros(X.shape[1] + 1), method="bfgs", **quiet
        ),
        "zero-inflated poisson": lambda: sm.ZeroInflatedPoisson(y, X).fit(**quiet),
        "zero-inflated negative_binomial": lambda: sm.ZeroInflatedNegativeBinomialP(y, X).fit(
            **quiet
        ),
        "multinomial": lambda: sm.MNLogit(y, X).fit(**quiet),
    }
    with contextlib.redirect_stdout(None):
        fit = fits[name]()
    return float(fit.llf) if np.isfinite(fit.bse).all() else np.nan


# flexmix's own gamma has the inverse link, and stops on these tables. This is it with the log link.
LOG_GAMMA = """log_gamma <- new("FLXMR", weighted = TRUE, formula = . ~ ., name = "gamma")
log_gamma@fit <- function(x, y, w, ...) {
  fit <- glm.fit(x, y, w, family = Gamma("log")); coef <- fit$coefficients
  shape <- sum(w) / fit$deviance
  new("FLXcomponent", parameters = list(coef, shape), df = ncol(x) + 1,
    logLik = function(x, y) dgamma(y, shape, shape / exp(x %*% coef), log = TRUE))
}
"""
FLEXMIX = {
    "gamma": ("y", 2, "log_gamma"),
    "zero-inflated poisson": ("y", 3, 'FLXMRziglm(family = "poisson")'),
    "multinomial": ("factor(y)", 2, "FLXMRmultinom()"),
}


def flexmix(name: str, X: np.ndarray, y: np.ndarray, starts: int) -> tuple[float, float]:
    """Its own clock leaves out R's start."""
    target, size, model = FLEXMIX[name]
    terms = " + ".join(f"X{j}" for j in range(X.shape[1]))
    with TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        pd.DataFrame(X).add_prefix("X").assign(y=y).to_csv(path, index=False)
        script = f"""suppressMessages(library(flexmix)); rows <- read.csv("{path.as_posix()}")
            {LOG_GAMMA}
            set.seed(1); took <- system.time(fit <- stepFlexmix({target} ~ {terms}, data = rows,
            k = {size}, model = {model}, nrep = {starts}, verbose = FALSE))
            cat("\\n", took[["user.self"]], fit@logLik)"""
        printed = subprocess.run(
            ["Rscript", "-"], input=script, capture_output=True, text=True, check=True
        )
    seconds, total = map(float, printed.stdout.split()[-2:])
    return seconds, total


def cpu_time(call: Callable[[], float], repeats: int = 1) -> tuple[float, float]:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = call()
        times.append(time.process_time() - start)
    return min(times), result


def row(work: str, peer: str, own: tuple[float, float], theirs: tuple[float, float]) -> Row:
    lead = own[1] - theirs[1]
    note = f"log-likelihood {lead:+.3f} on theirs"
    return Row(work, peer, own[0], theirs[0], GOAL, not lead < -0.01, note, unit="s")


def beside_statsmodels() -> Iterator[Row]:
    for name in NAMES:
        for size, shape in SIZES.items():
            X, y = simulated(name, *shape, 1)
            own = cpu_time(partial(ours, name, 1, X, y), 5 if size == "small" else 2)
            theirs = cpu_time(partial(statsmodels, name, X, y), 3 if size == "small" else 1)
            yield row(f"One {name} regression, {size}", "statsmodels", own, theirs)


def beside_flexmix() -> Iterator[Row | Fact]:
    if not shutil.which("Rscript"):
        yield Fact("Mixtures beside flexmix", "skipped: R is not installed")
        return
    for name in FLEXMIX:
        for size, shape in MIXED_SIZES.items():
            X, y = simulated(name, *shape, 2)
            own = cpu_time(partial(ours, name, 2, X, y), 2)
            peer = f"flexmix, `nrep={STARTS[size]}`"
            yield row(
                f"Two {name} regressions, {size}", peer, own, flexmix(name, X, y, STARTS[size])
            )


def rows() -> Iterator[Row | Fact]:
    warnings.simplefilter("ignore")
    with threadpool_limits(1):  # idle BLAS threads would count as the peer's time
        yield from beside_statsmodels()
        yield from beside_flexmix()
