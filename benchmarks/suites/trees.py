"""Trees, bagging and boosting beside scikit-learn and XGBoost's exact method."""

import importlib.util
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import mixtura as mx
from benchmarks.harness import Row, timed

SPAMBASE = Path(__file__).parents[2] / "tests" / "data" / "spambase.csv"
SINGLE_ROWS = 100  # one-row predictions in a timing
SKLEARN = "scikit-learn"

Data = tuple[Any, np.ndarray]


def problem(n_rows: int, *, classes: bool, seed: int = 0) -> Data:
    """20 normal inputs, rounded to float32 so that the peers see the same numbers."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 20)).astype(np.float32).astype(np.float64)
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3:10] @ np.linspace(1, 0.2, 7)
    y += rng.normal(0, 0.5, n_rows)
    return X, (y > 0).astype(int) if classes else y


def fit_row(
    work: str, peer: str, ours: Any, theirs: Any, train: Data, test: Data, goal: float
) -> Row:
    """Time both fits. Our held-out score must be within 0.02 of the peer's, or better."""
    ours.fit(*train)
    our_time, _ = timed(lambda: ours.fit(*train))
    their_time, _ = timed(lambda: theirs.fit(*train), repeats=3 if len(train[1]) < 10_000 else 1)
    scores = ours.score(*test), theirs.score(*test)
    measure = "accuracy" if hasattr(ours, "classes_") else "R²"
    note = f"held-out {measure} {scores[0]:.3f} against {scores[1]:.3f}"
    return Row(work, peer, our_time, their_time, goal, scores[0] > scores[1] - 0.02, note)


def prediction_rows(work: str, ours: Any, theirs: Any, X: Any) -> Iterator[Row]:
    """All of `X` at once, then some rows one at a time, which must give the same answers."""
    singles = [X[i : i + 1] for i in range(SINGLE_ROWS)]
    our_time, whole = timed(lambda: ours.predict(X))
    their_time, _ = timed(lambda: theirs.predict(X))
    our_latency, parts = timed(lambda: [ours.predict(row) for row in singles])
    their_latency, _ = timed(lambda: [theirs.predict(row) for row in singles], repeats=2)
    same = np.array_equal(np.concatenate(parts), whole[:SINGLE_ROWS])
    note = "single rows agree with the batch"
    yield Row(f"{work}: predict {len(X):,} rows", SKLEARN, our_time, their_time, 1.5, same, note)
    latencies = our_latency / SINGLE_ROWS, their_latency / SINGLE_ROWS
    yield Row(f"{work}: predict one row", SKLEARN, *latencies, 1, same, note)


def xgboost_row(work: str, ours: Any, train: Data, test: Data, **settings: Any) -> Iterator[Row]:
    if importlib.util.find_spec("xgboost") is None:
        return
    import xgboost

    kind = xgboost.XGBClassifier if hasattr(ours, "classes_") else xgboost.XGBRegressor
    theirs = kind(
        tree_method="exact", learning_rate=1, reg_lambda=0, min_child_weight=0, **settings
    )
    # Its ties go to the first column and ours to the last, so it gets the columns in reverse.
    mirrored = make_pipeline(FunctionTransformer(np.fliplr), theirs)
    yield fit_row(work, "XGBoost, exact", ours, mirrored, train, test, 1)


def single_trees() -> Iterator[Row]:
    for name in ("DecisionTreeClassifier", "DecisionTreeRegressor"):
        classes = name.endswith("Classifier")
        work = f"Full {'classification' if classes else 'regression'} tree"
        train, test = (problem(200_000, classes=classes, seed=seed) for seed in (0, 1))
        ours, theirs = getattr(mx, name)(), getattr(tree, name)(random_state=0)
        yield fit_row(f"{work}, 200,000 × 20", SKLEARN, ours, theirs, train, test, 15)
        yield from prediction_rows(work, ours, theirs, test[0])
        depth = ours.get_depth()
        yield from xgboost_row(
            f"{work}, 200,000 × 20", ours, train, test, n_estimators=1, max_depth=depth
        )


def committees() -> Iterator[Row]:
    test = problem(100_000, classes=True, seed=1)
    train, work = problem(100_000, classes=True), "AdaBoost, 200 stumps"
    ours = mx.AdaBoostClassifier(n_estimators=200)
    theirs = ensemble.AdaBoostClassifier(n_estimators=200, random_state=0)
    yield fit_row(f"{work}, 100,000 × 20", SKLEARN, ours, theirs, train, test, 80)
    yield from prediction_rows(work, ours, theirs, test[0])
    yield from xgboost_row(
        f"{work}, 100,000 × 20", ours, train, test, n_estimators=200, max_depth=1
    )

    train, work = problem(50_000, classes=True), "Bagging, 50 trees"
    ours = mx.BaggingClassifier(n_estimators=50, random_state=0)
    theirs = ensemble.BaggingClassifier(n_estimators=50, random_state=0, n_jobs=-1)
    yield fit_row(f"{work}, 50,000 × 20", SKLEARN, ours, theirs, train, test, 15)
    yield from prediction_rows(work, ours, theirs, test[0])


def spambase() -> Iterator[Row]:
    """A frame whose columns are mostly zeros."""
    frame = pd.read_csv(SPAMBASE)
    X, y, held = frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy(), np.arange(len(frame)) % 5 == 0
    data = (X[~held], y[~held]), (X[held], y[held])
    pairs = {
        "full tree": (mx.DecisionTreeClassifier(), tree.DecisionTreeClassifier(random_state=0)),
        "AdaBoost, 200 stumps": (
            mx.AdaBoostClassifier(n_estimators=200),
            ensemble.AdaBoostClassifier(n_estimators=200, random_state=0),
        ),
        "bagging, 50 trees": (
            mx.BaggingClassifier(n_estimators=50, random_state=0),
            ensemble.BaggingClassifier(n_estimators=50, random_state=0, n_jobs=-1),
        ),
    }
    for work, (ours, theirs) in pairs.items():
        yield fit_row(f"Spambase, {work}", SKLEARN, ours, theirs, *data, 1)
    _, one_row = prediction_rows("Spambase frame, full tree", *pairs["full tree"], X)
    yield one_row


def scaling() -> Iterator[Row]:
    """Ten times the rows may cost 16 times the time."""
    for ours, classes in ((mx.DecisionTreeClassifier(), True), (mx.DecisionTreeRegressor(), False)):
        times, fitted = [], True
        for n_rows in (100_000, 1_000_000):
            data = problem(n_rows, classes=classes)
            times.append(timed(lambda: ours.fit(*data))[0])  # noqa: B023
            fitted &= np.array_equal(ours.predict(data[0]), data[1])
        work = f"Full {'classification' if classes else 'regression'} tree, 1,000,000 rows"
        note = f"{times[1] / times[0]:.1f} times the time; every training row is fitted"
        yield Row(work, "16 × our time on 100,000", times[1], 16 * times[0], 1, fitted, note)


def pruning() -> Iterator[Row]:
    data = problem(100_000, classes=False)
    ours, theirs = mx.DecisionTreeRegressor(), tree.DecisionTreeRegressor(random_state=0)
    our_time, path = timed(lambda: ours.cost_complexity_pruning_path(*data))
    their_time, peer = timed(lambda: theirs.cost_complexity_pruning_path(*data), repeats=1)
    same = np.allclose(path.ccp_alphas[-500:], peer.ccp_alphas[-500:], rtol=1e-6, atol=0)
    work = f"Pruning path, {path.n_leaves[0]:,} leaves, with growing"
    yield Row(work, SKLEARN, our_time, their_time, 1, same, "the last 500 penalties agree")


def rows() -> Iterator[Row]:
    for part in (single_trees, committees, spambase, scaling, pruning):
        yield from part()
