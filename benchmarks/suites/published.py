"""The published analyses: how often a default fit finds the best maximum, and flexmix's time."""

import shutil
import subprocess
import warnings
from collections.abc import Iterator
from functools import partial

from published import CASES, arguments, estimator, reaches_best
from reference import DATA

from benchmarks.harness import Fact, Row, timed

SEEDS = 20


def flexmix_call(case: dict) -> str:
    """R code that prints the seconds and the log-likelihood of ten starts."""
    target, family = case["target"], case["family"]
    response = f"cbind({target}, {case['trials']} - {target})" if "trials" in case else target
    own = " + ".join(name for name in case["features"] if name not in case["shared"]) or "1"
    formula = f"{response} ~ {own}" + (f" | {case['groups']}" if "groups" in case else "")
    settings = [f'family = "{family}"']
    settings += [f"offset = d${case['offset']}"] if "offset" in case else []
    settings += [f"fixed = ~ {' + '.join(case['shared'])}"] if case["shared"] else []
    settings += ["varFix = TRUE"] if case.get("variance") == "shared" else []
    driver = "FLXMRglmfix" if case["shared"] or case.get("variance") == "shared" else "FLXMRglm"
    gate = (
        f"FLXPmultinom(~ {' + '.join(case['gate_features'])})" if case["gate_features"] else "NULL"
    )
    return (
        f'd <- read.csv("{(DATA / case["file"]).as_posix()}"); set.seed(1)\n'
        f"time <- system.time(fit <- stepFlexmix({formula}, data = d, k = {case['k']}, nrep = 10, "
        f"verbose = FALSE, model = {driver}({', '.join(settings)}), concomitant = {gate}))\n"
        'cat(time[["elapsed"]], fit@logLik, "\\n")\n'
    )


def beside_flexmix() -> Iterator[Row]:
    def run(code: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            ["Rscript", "-"], input=f"library(flexmix)\n{code}", capture_output=True, text=True
        )

    if shutil.which("Rscript") is None or run("").returncode:
        return
    cases = [case for case in CASES.values() if case["model"] == "regression_mixture"]
    result = run("".join(map(flexmix_call, [cases[0], *cases])))  # the first warms R up
    result.check_returncode()
    theirs = [tuple(map(float, line.split())) for line in result.stdout.splitlines()[1:]]
    ours = [
        timed(partial(estimator(case, random_state=0).fit, **arguments(case))) for case in cases
    ]
    never_lower = all(
        model.log_likelihood_ > peer - 0.01
        for (_, model), (_, peer) in zip(ours, theirs, strict=True)
    )
    times = sum(time for time, _ in ours), sum(time for time, _ in theirs)
    work = f"Default fits, {len(cases)} published regressions"
    yield Row(work, "flexmix, 10 starts", *times, 1, never_lower, "likelihood never lower")


def rows() -> Iterator[Row | Fact]:
    warnings.simplefilter("ignore")
    hits = {}
    for name, case in CASES.items():
        given = arguments(case)
        fits = (estimator(case, random_state=seed).fit(**given) for seed in range(SEEDS))
        hits[name] = sum(reaches_best(case, model.log_likelihood_) for model in fits)
    missed = ", ".join(f"{name} {count}" for name, count in hits.items() if count < SEEDS)
    found = f"{sum(hits.values())} of {SEEDS * len(hits)} default fits" + (
        missed and f" ({missed})"
    )
    yield Fact(
        f"Best known maximum, {len(hits)} published analyses",
        found,
        "19 of 20 seeds each",
        min(hits.values()) >= 19,
    )
    yield from beside_flexmix()
