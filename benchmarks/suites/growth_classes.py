"""The group finder with subjects: does it call their differences classes, and find real ones?"""

import warnings
from collections.abc import Iterator
from itertools import product

import numpy as np
from joblib import Parallel, delayed
from sklearn.metrics import adjusted_rand_score

import mixtura as mx
from benchmarks.cohorts import PLANTED, SINGLE, Cohort
from benchmarks.harness import Fact

SINGLE_SUBJECTS, PLANTED_SUBJECTS = (15, 40, 150, 1_000), (40, 100, 1_000)
SEED = 1_000  # the rules were settled on other seeds


def found(cohort: Cohort, n_subjects: int, seed: int = SEED) -> tuple[int, float]:
    """How many groups, and their agreement with the classes."""
    warnings.simplefilter("ignore", mx.FitWarning)
    table, classes = cohort.draw(n_subjects, seed)
    finder = mx.find_groups(table, target="y", groups="subject", n_jobs=1)
    curves = [cohort.curves.index(cohort.curves[k]) for k in classes]
    return finder.n_groups_, adjusted_rand_score(curves, finder.labels_)


def rows() -> Iterator[Fact]:
    tables = list(product(SINGLE, SINGLE_SUBJECTS))
    answers = Parallel(-1)(
        delayed(found)(SINGLE[kind], n, seed) for seed, (kind, n) in enumerate(tables, SEED)
    )
    wrong = [
        f"; {kind}, {n:,}" for (kind, n), own in zip(tables, answers, strict=True) if own[0] > 1
    ]
    yield Fact(
        f"{len(SINGLE)} kinds of single population, 15 to 1,000 subjects",
        f"groups in {len(wrong)} of {len(tables)}{''.join(wrong)}",
        "at most 5%",
        len(wrong) <= 0.05 * len(tables),
    )
    for n in PLANTED_SUBJECTS:
        counts, index = np.transpose(Parallel(-1)(delayed(found)(c, n) for c in PLANTED.values()))
        right = (counts == [len(set(cohort.curves)) for cohort in PLANTED.values()]).sum()
        said = f"the right number in {right} of {len(PLANTED)}; Rand index {index.mean():.2f}"
        yield Fact(f"Planted classes of trajectories, {n:,} subjects", said)
