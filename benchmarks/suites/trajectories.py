"""Whole default fits with random effects, and forecasts, beside nlme, statsmodels and flexmix.

Times are CPU seconds. R's own clock leaves out its start.
"""

import shutil
import subprocess
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import statsmodels.formula.api as smf
from threadpoolctl import threadpool_limits

import mixtura as mx
from benchmarks.cohorts import PLANTED, SINGLE
from benchmarks.harness import Fact, Row
from benchmarks.suites.responses import cpu_time, row

ONE, TWO = SINGLE["random slopes, uneven visits"], PLANTED["crossing, with random slopes"]
LME = 'lme(y ~ t, rows, random = ~ t | subject, method = "ML", control = list(opt = "optim"))'
FLEXMIX = """stepFlexmix(y ~ t | subject, data = rows, k = 2, model = FLXMRlmm(random = ~ t),
    nrep = {}, verbose = FALSE)"""


def in_r(table: pd.DataFrame, timed: str, answer: str, before: str = "") -> tuple[float, float]:
    with TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        table.to_csv(path, index=False)
        script = f"""suppressMessages({{library(nlme); library(flexmix)}}); set.seed(1)
            rows <- read.csv("{path.as_posix()}"); {before}
            took <- system.time(fit <- {timed})[["user.self"]]
            if (took < 0.2) took <- system.time(for (i in 1:10) {timed})[["user.self"]] / 10
            cat("\\n", took, format({answer}, digits = 12))"""
        printed = subprocess.run(
            ["Rscript", "-"], input=script, capture_output=True, text=True, check=True
        )
    seconds, found = map(float, printed.stdout.split()[-2:])
    return seconds, found


def fitted(table: pd.DataFrame, n_components: int) -> mx.MixtureRegressor:
    model = mx.MixtureRegressor(n_components, random_effects=["t"], random_state=0, n_jobs=1)
    return model.fit(table[["t"]], table["y"], groups=table["subject"])


def ours(table: pd.DataFrame, n_components: int) -> float:
    return fitted(table, n_components).log_likelihood_


def statsmodels(table: pd.DataFrame) -> float:
    return smf.mixedlm("y ~ t", table, groups="subject", re_formula="~t").fit(reml=False).llf


def forecast(model: mx.MixtureRegressor, table: pd.DataFrame) -> float:
    found = model.forecast(table[["t"]], table["y"], groups=table["subject"])
    return float((found["prediction"] * table["t"]).mean())


def beside_r() -> Iterator[Row]:
    for n in (50, 20_000):
        table, subjects = ONE.draw(n, 0)[0], f"{n:,} subjects"
        own, theirs = cpu_time(partial(ours, table, 1), 3), in_r(table, LME, "c(logLik(fit))")
        yield row(f"One linear mixed model, {subjects}", "nlme", own, theirs)
        own = cpu_time(partial(forecast, fitted(table, 1), table), 3)
        theirs = in_r(table, "predict(model, rows)", "mean(fit * rows$t)", f"model <- {LME}")
        note, agrees = (
            "the same predictions; nlme gives no intervals",
            abs(own[1] - theirs[1]) < 1e-4,
        )
        yield Row(f"Forecasts, {subjects}", "nlme", own[0], theirs[0], None, agrees, note)
    for n, starts in ((50, 3), (1_000, 1)):
        table = TWO.draw(n, 0)[0]
        own = cpu_time(partial(ours, table, 2), 2)
        theirs = in_r(table, FLEXMIX.format(starts), "fit@logLik")
        yield row(f"Two growth classes, {n:,} subjects", f"flexmix, `nrep={starts}`", own, theirs)


def rows() -> Iterator[Row | Fact]:
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for n in (50, 2_000):
            table = ONE.draw(n, 0)[0]
            own, theirs = (
                cpu_time(partial(ours, table, 1), 3),
                cpu_time(partial(statsmodels, table), 1),
            )
            yield row(f"One linear mixed model, {n:,} subjects", "statsmodels", own, theirs)
        if shutil.which("Rscript"):
            yield from beside_r()
        else:
            yield Fact("Random effects beside nlme and flexmix", "skipped: R is not installed")
