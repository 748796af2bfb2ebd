"""Splits and stumps against a search of every candidate."""

from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy
from sklearn import tree as sklearn_tree

import mixtura as mx

pytestmark = [pytest.mark.kernels, pytest.mark.filterwarnings("ignore::mixtura.FitWarning")]


def candidates(X):
    """Every way to send some rows left: any threshold or subset, and missing either way."""
    for _, column in X.items():
        values, missing = column.dropna().unique(), column.isna().to_numpy()
        if column.dtype.kind == "f":
            sides = [column <= value for value in values]
        else:
            picks = product([False, True], repeat=len(values))
            sides = [column.isin(np.array(values)[list(pick)]) for pick in picks]
        for side, with_missing in product(sides, {False, missing.any()}):
            left = side.to_numpy() | (missing & with_missing)
            if 0 < left.sum() < len(left):
                yield left


def cost(criterion, y, w):
    if criterion == "squared_error":
        return w @ (y - np.average(y, weights=w)) ** 2
    p = np.bincount(y, w) / w.sum()
    return (
        w.sum()
        * {"gini": p @ (1 - p), "entropy": entropy(p, base=2), "error": 1 - p.max()}[criterion]
    )


def split_cost(criterion, y, w, left):
    return cost(criterion, y[left], w[left]) + cost(criterion, y[~left], w[~left])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("criterion", "n_classes"),
    [("squared_error", 0), *product(["gini", "entropy", "error"], [2, 4])],
)
def test_every_split_is_the_best(messy, criterion, n_classes, seed):
    X, y = messy(seed, 70)
    w = np.random.default_rng(seed).uniform(0.1, 3, len(y)) if seed % 2 else np.ones(len(y))
    if n_classes:
        y = y.astype(int) % n_classes
    if n_classes > 2:  # subsets of levels are exact for two classes only
        X = X.drop(columns="colour")
    kind = mx.DecisionTreeClassifier if n_classes else mx.DecisionTreeRegressor
    model = kind(criterion=criterion, max_depth=4).fit(X, y, w)
    reached, tree = model.decision_path(X).toarray().astype(bool), model.tree_
    assert tree.n_leaves > 2
    for node, rows in enumerate(reached.T):
        assert tree.n_node_samples[node] == rows.sum()
        stored = tree.impurity[node] * tree.weighted_n_node_samples[node]
        assert stored == pytest.approx(cost(criterion, y[rows], w[rows]), abs=1e-9)
        if not tree.is_leaf[node]:
            best = min(split_cost(criterion, y[rows], w[rows], c) for c in candidates(X[rows]))
            found = split_cost(criterion, y[rows], w[rows], reached[rows, node + 1])
            assert found == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("seed", range(5))
def test_the_best_split_within_limits(messy, criterion, seed):
    X, y = messy(seed, 60)
    X, y = X.drop(columns="colour"), (y > 2).astype(int)
    w = np.random.default_rng(seed).uniform(0.1, 3, len(y))
    limits = {"min_samples_leaf": 21, "min_weight_fraction_leaf": 0.37}
    model = mx.DecisionTreeClassifier(criterion=criterion, **limits).fit(X, y, w)
    allowed = [c for c in candidates(X) if 21 <= c.sum() <= 39 and 0.37 <= w @ c / w.sum() <= 0.63]
    best = min(split_cost(criterion, y, w, left) for left in allowed)
    assert split_cost(criterion, y, w, model.apply(X) == 1) == pytest.approx(best)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_every_stump_has_the_least_error(messy, n_classes, seed):
    X, y = messy(seed, 300)
    y, given = y.astype(int) % n_classes, np.random.default_rng(seed).uniform(0.1, 3, len(y))
    model = mx.AdaBoostClassifier(n_estimators=40).fit(X, y, given)
    lefts = np.array(list(candidates(X)))
    wrong = np.vstack([np.where(lefts, a, b) != y for a, b in permutations(range(n_classes), 2)])
    weights = model.staged_row_weights(X, y, given)
    assert len(model.estimators_) == 40
    for member, error, w in zip(model.estimators_, model.estimator_errors_, weights, strict=True):
        member.tree_.verify(model.schema_, n_classes)
        assert error == pytest.approx(w @ (member.predict(X) != y), abs=1e-12)
        assert error == pytest.approx((wrong @ w).min(), abs=1e-11)


@pytest.mark.parametrize(
    "settings",
    [
        {"max_depth": 4},
        {"min_samples_leaf": 7},
        {"min_samples_leaf": 0.03, "min_samples_split": 0.1},
        {"min_samples_split": 30},
        {"min_weight_fraction_leaf": 0.04},
        {"max_leaf_nodes": 17},
        {"min_impurity_decrease": 0.004},
        {"ccp_alpha": 0.004},
    ],
    ids=str,
)
def test_limits_mean_what_they_do_in_scikit_learn(rng, settings):
    X = rng.normal(size=(400, 4)).astype(np.float32)
    y, w = X[:, 0] * X[:, 1] + rng.normal(size=400), rng.uniform(0.5, 2, 400)
    ours = mx.DecisionTreeRegressor(**settings).fit(X, y, w)
    theirs = sklearn_tree.DecisionTreeRegressor(**settings).fit(X, y, w)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-12)


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3.5, 2: 0.5}])
def test_class_weights_and_importances_match_scikit_learn(rng, class_weight):
    X = rng.normal(size=(2000, 4)).astype(np.float32)
    y = np.digitize(X @ [1, 0.5, -1, 0] + rng.normal(size=2000), [-1.5, 0])
    settings = {"criterion": "entropy", "max_depth": 3, "class_weight": class_weight}
    ours = mx.DecisionTreeClassifier(**settings).fit(X, y)
    theirs = sklearn_tree.DecisionTreeClassifier(**settings).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-12)


def test_many_classes_are_separated_by_levels(rng):
    level = rng.integers(0, 300, 5000)
    X, y = pd.DataFrame({"shop": pd.Categorical(level)}), rng.integers(0, 5, 300)[level]
    model = mx.DecisionTreeClassifier().fit(X, y)
    assert (model.score(X, y), model.get_n_leaves()) == (1, 5)


def test_columns_are_drawn_evenly_from_those_that_vary(rng):
    X, y = rng.normal(size=(30, 6)) * [1, 0, 1, 0, 1, 1], rng.normal(size=30)
    stumps = (
        mx.DecisionTreeRegressor(max_depth=1, max_features=1, random_state=seed)
        for seed in range(400)
    )
    counts = np.bincount([stump.fit(X, y).tree_.feature[0] for stump in stumps])
    np.testing.assert_allclose(counts, [100, 0, 100, 0, 100, 100], rtol=0.3)
