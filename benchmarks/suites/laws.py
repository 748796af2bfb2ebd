"""The group finder with a target: does it leave one law whole, and find laws that were planted?"""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.metrics import adjusted_rand_score

import mixtura as mx
from benchmarks import laws
from benchmarks.harness import Fact

SINGLE_ROWS = (30, 60), (200, 500), (1_500, 5_000, 100_000)  # each kind has one of each
PLANTED_ROWS = 150, 1_500
SEED = 100  # the rules were settled on lower ones


def find(table: pd.DataFrame, kind: str) -> mx.GroupFinder:
    warnings.simplefilter("ignore", mx.FitWarning)
    return mx.find_groups(table, n_jobs=1, **laws.settings(kind))


def is_cut(kind: str, n: int) -> bool:
    return find(laws.single(kind, n, SEED), kind).n_groups_ > 1


def recovery(kind: str, n: int) -> tuple[bool, float]:
    table, groups = laws.planted(kind, n, SEED)
    found, known = find(table, kind), groups >= 0
    index = adjusted_rand_score(groups[known], found.labels_[known])
    return found.n_groups_ == laws.PLANTED[kind][0], index


def rows() -> Iterator[Fact]:
    tables = [
        (kind, sizes[number % len(sizes)])
        for number, kind in enumerate(laws.SINGLE)
        for sizes in SINGLE_ROWS
    ]
    cut = Parallel(-1)(delayed(is_cut)(*table) for table in tables)
    wrong = "".join(
        f"; {kind}, {n:,} rows" for (kind, n), bad in zip(tables, cut, strict=True) if bad
    )
    yield Fact(
        f"{len(laws.SINGLE)} kinds of single regression, 30 to 100,000 rows",
        f"groups in {sum(cut)} of {len(cut)}{wrong}",
        "at most 5%",
        bool(np.mean(cut) <= 0.05),
    )
    for n in PLANTED_ROWS:
        right, index = np.transpose(
            Parallel(-1)(delayed(recovery)(kind, n) for kind in laws.PLANTED)
        )
        missed = ", ".join(kind for kind, own in zip(laws.PLANTED, right, strict=True) if not own)
        found = f"the right number in {right.sum():.0f} of {len(right)}"
        found += f" (not {missed})" * bool(missed)
        yield Fact(f"2 to 6 planted laws, {n:,} rows", f"{found}; Rand index {index.mean():.2f}")
