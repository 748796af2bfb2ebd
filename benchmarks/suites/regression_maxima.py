"""How often a default fit of each reference regression reaches its maximum."""

import warnings
from collections.abc import Iterator

from cases import cases
from regression_cases import fitted

from benchmarks.harness import Fact

SEEDS = 10


def rows() -> Iterator[Fact]:
    warnings.simplefilter("ignore")
    for case in cases("regression") + cases("trajectory"):
        gaps = [
            fitted(case, seed).log_likelihood_ - case["log_likelihood"] for seed in range(SEEDS)
        ]
        hits = sum(gap > -0.01 for gap in gaps)
        found = f"{hits} of {SEEDS} seeds, from {min(gaps):+.4f} to {max(gaps):+.4f}"
        yield Fact(f"Maximum of {case['id']}", found, "every seed", hits == SEEDS)
