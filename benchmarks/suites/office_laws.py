"""The group finder with a target, on real tables in MIXTURA_REFERENCE_DATA/office.

Each is fitted to four fifths of its rows with three seeds, and once more by the command, in other
units and with its rows and columns in another order.
"""

import contextlib
import io
import os
import tempfile
import time
import warnings
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import is_classifier
from sklearn.metrics import adjusted_rand_score

import mixtura as mx
from benchmarks.harness import Fact
from mixtura.cli import main

TARGETS = {
    "superstore.csv": ["Profit"],
    "taxis.csv": ["tip", "payment"],
    "ccgeneral.csv": ["CREDIT_LIMIT"],
    "telco.csv": ["Churn", "TotalCharges"],
    "marketing.csv": ["Response", "MntWines"],
    "insurance.csv": ["charges"],
    "credit.csv": ["default", "amount"],
    "titanic.csv": ["survived", "fare"],
    "financial.xlsx": ["Profit"],
    "wholesale.csv": ["Channel", "Grocery"],
    "mpg.csv": ["mpg", "origin"],
    "tips.csv": ["tip"],
}
AGREED, HEAP = 0.8, 0.9  # the Rand index between seeds; Jaccard's between a group and one value
GOAL = "seeds agree or unstable; no heap; not 2 errors behind; the command agrees"


def gains(found: mx.GroupFinder, fitted: pd.DataFrame, held: pd.DataFrame) -> np.ndarray:
    """For each held-out row, in log-likelihood, over one regression on all the columns."""
    columns, target = found.parts_.fitted, found.target
    plain = mx.MixtureClassifier() if is_classifier(found.mixture_) else mx.MixtureRegressor()
    plain.set_params(n_jobs=1).fit(mx.pool_rare_levels(fitted[columns]), fitted[target])
    return found.score_samples(held) - plain.score_samples(held[columns], held[target])


def has_heap(table: pd.DataFrame, labels: np.ndarray) -> bool:
    """Whether some group is just the rows with one value of a column."""
    for _, column in table.items() if labels.max() > 0 else ():
        crossed = (
            pd.crosstab(column.to_numpy(), labels).drop(columns=-1, errors="ignore").to_numpy()
        )
        either = crossed.sum(axis=0) + crossed.sum(axis=1, keepdims=True) - crossed
        if (crossed > HEAP * either).any():
            return True
    return False


def by_command(table: pd.DataFrame, target: str) -> np.ndarray:
    """The labels of the table upside down, back to front and in other units."""
    amounts = [name for name in table.select_dtypes(float) if table[name].nunique() > 12]
    other = table.assign(**{name: 2.54 * table[name] for name in amounts}).iloc[::-1, ::-1]
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        other.to_csv(given := Path(folder, "given.csv"), index=False)
        written = Path(folder, "groups.csv")
        with contextlib.suppress(SystemExit), contextlib.redirect_stderr(io.StringIO()):
            main(["fit", str(given), "--target", target, "-o", str(written), "-q", "--jobs", "1"])
        return pd.read_csv(written)["group"].to_numpy()[::-1]


def judged(work: str, table: pd.DataFrame, target: str, n_seeds: int = 3) -> Fact:
    warnings.simplefilter("ignore")
    table = table.dropna(subset=target)
    is_held = np.random.default_rng(0).random(len(table)) < 0.2
    fitted, held, start = table[~is_held], table[is_held], time.process_time()
    fits = [mx.find_groups(fitted, target=target, random_state=s, n_jobs=1) for s in range(n_seeds)]
    seconds, first = (time.process_time() - start) / n_seeds, fits[0]
    steady = [each.stability_.min() >= 0.8 for each in fits]
    pairs = list(combinations(range(n_seeds), 2))
    labels = np.array([each.labels_ for each in fits])
    labels = labels[:, (labels >= 0).all(axis=0)]
    indices = [adjusted_rand_score(labels[a], labels[b]) for a, b in pairs]
    agree = all(
        index > AGREED or not (steady[a] and steady[b])
        for index, (a, b) in zip(indices, pairs, strict=True)
    )
    gain = gains(first, fitted, held)
    error = gain.std() / np.sqrt(len(gain))
    is_heap = any(has_heap(fitted[[*each.columns_, target]], each.labels_) for each in fits)
    moved = (by_command(fitted[[*first.parts_.fitted, target]], target) != first.labels_).mean()
    counts = "/".join(f"{f.n_groups_}{'?' * (not s)}" for f, s in zip(fits, steady, strict=True))
    found = (
        f"groups {counts}, Rand index {min(indices, default=1):.2f}; held out {gain.mean():+.3f} ± "
        f"{error:.3f}; {moved:.1%} of rows move; {seconds:.1f} s{'; a heap' * is_heap}"
    )
    return Fact(
        work, found, GOAL, agree and not is_heap and gain.mean() > -2 * error and moved < 0.01
    )


def rows() -> Iterator[Fact]:
    """A question mark stands for groups that are called unstable."""
    if not (folder := os.environ.get("MIXTURA_REFERENCE_DATA")):
        return
    yield from Parallel(-1, return_as="generator")(
        delayed(judged)(f"{file}, {target}", mx.read_table(Path(folder, "office", file)), target)
        for file, targets in TARGETS.items()
        for target in targets
    )
