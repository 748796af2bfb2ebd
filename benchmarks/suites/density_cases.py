"""Default fits of densities on ten seeds, against the maxima that R and SciPy found."""

import warnings
from collections.abc import Iterator

import pytest
from cases import DENSITY_KINDS, cases, fit_density, table

from benchmarks.harness import Fact

SEEDS = 10


def rows() -> Iterator[Fact]:
    warnings.simplefilter("ignore")
    for kind in DENSITY_KINDS:
        tried, short = 0, []
        for case in cases(kind):
            try:
                given = table(case)
            except pytest.skip.Exception:
                continue
            for seed in range(SEEDS):
                model = fit_density(case, given, random_state=seed, standard_errors=False)
                gap, tried = case["log_likelihood"] - model.log_likelihood_, tried + 1
                if gap > 0.01 or model.selection_["collapsed"].any():
                    short.append(f"{case['id']} by {gap:.2f} with seed {seed}")
        found = "; ".join([f"{tried - len(short)} of {tried} fits", *short])
        yield Fact(f"Known maxima, {kind.replace('_', ' ')}", found, "all", not short)
