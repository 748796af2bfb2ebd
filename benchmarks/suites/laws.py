"""The group finder with a target: does it leave one law whole, and find laws that were planted?"""

import warnings
from collections.abc import Iterator
from itertools import product

import numpy as np
from joblib import Parallel, delayed
from sklearn.metrics import adjusted_rand_score

import mixtura as mx
from benchmarks import laws
from benchmarks.harness import Fact

SINGLE_ROWS, PLANTED_ROWS = (30, 200, 1_500, 100_000), (100, 400, 3_000)
SEED = 7  # the rules were settled on other seeds


def find(table: object) -> mx.GroupFinder:
    warnings.simplefilter("ignore", mx.FitWarning)
    return mx.find_groups(table, target="y", n_jobs=1)


def is_cut(kind: str, n: int) -> bool:
    return find(laws.single(kind, n, SEED)).n_groups_ > 1


def recovery(kind: str, n: int) -> tuple[bool, float]:
    table, groups = laws.planted(kind, n, SEED)
    found = find(table)
    return found.n_groups_ == laws.PLANTED[kind][0], adjusted_rand_score(groups, found.labels_)


def rows() -> Iterator[Fact]:
    tables = list(product(laws.SINGLE, SINGLE_ROWS))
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
        found = (
            f"the right number in {right.sum():.0f} of {len(right)}; Rand index {index.mean():.2f}"
        )
        yield Fact(f"Planted laws, {n:,} rows", found)
