"""Pruning against a list of every subtree."""

from itertools import product

import numpy as np
import pytest
from sklearn.base import clone

import mixtura as mx
from mixtura._threads import Workers
from mixtura.estimators.trees.inputs import learn_rows
from mixtura.trees.sorted_rows import SortedRows

pytestmark = [pytest.mark.kernels, pytest.mark.filterwarnings("ignore::mixtura.FitWarning")]


def subtrees(tree, node=0):
    """The cost and the number of leaves of every subtree."""
    yield tree.cost[node], 1
    if not tree.is_leaf[node]:
        sides = subtrees(tree, node + 1), subtrees(tree, tree.children_right[node])
        for (a, m), (b, n) in product(*sides):
            yield a + b, m + n


@pytest.mark.parametrize("criterion", ["squared_error", "gini", "entropy", "error"])
@pytest.mark.parametrize("seed", range(5))
def test_the_smallest_best_subtree_is_kept(messy, criterion, seed):
    X, y = messy(seed)
    kind = mx.DecisionTreeRegressor if criterion == "squared_error" else mx.DecisionTreeClassifier
    model = kind(criterion=criterion, max_depth=4).fit(X, y)
    costs, sizes = np.array(list(subtrees(model.tree_))).T
    path = model.pruning_path()

    def best(alpha):
        penalised = costs + alpha * sizes
        return min(
            zip(*(v[penalised <= penalised.min() + 1e-12] for v in (sizes, costs)), strict=True)
        )

    for alpha, size, cost in zip(path.ccp_alphas, path.n_leaves, path.impurities, strict=True):
        assert (size, cost) == pytest.approx(best(alpha))
    for alpha in [*path.ccp_alphas, *path.ccp_alphas * 0.999, 100]:
        tree = clone(model).set_params(ccp_alpha=alpha).fit(X, y).tree_
        assert (tree.n_leaves, tree.cost[tree.is_leaf].sum()) == pytest.approx(best(alpha))


def test_tied_links_go_in_one_step(rng):
    X, y = rng.uniform(size=(300, 2)), np.round(rng.uniform(size=300), 1) + 100
    path = mx.DecisionTreeRegressor().cost_complexity_pruning_path(X, y)
    assert path.ccp_alphas[0] == 0
    assert (np.diff(path.ccp_alphas) > 1e-9 * path.ccp_alphas[1:]).all()
    sizes = [
        mx.DecisionTreeRegressor(ccp_alpha=a).fit(X, y).get_n_leaves() for a in path.ccp_alphas
    ]
    assert sizes == path.n_leaves.tolist()
    assert (np.diff(sizes) < 0).all()


def test_cross_validation_finds_the_true_size(rng):
    X = rng.uniform(size=(1000, 4))
    level = (X[:, 0] > 0.4) * (1 + (X[:, 1] > 0.7))
    regressor = mx.DecisionTreeRegressor(ccp_alpha="cv").fit(X, level + rng.normal(0, 0.3, 1000))
    noisy = np.where(rng.random(1000) < 0.2, rng.integers(0, 3, 1000), level)
    classifier = mx.DecisionTreeClassifier(ccp_alpha="cv").fit(X, noisy)
    assert regressor.get_n_leaves() == classifier.get_n_leaves() == 3


@pytest.mark.parametrize("kind", [mx.DecisionTreeRegressor, mx.DecisionTreeClassifier])
def test_held_out_errors_equal_those_of_refitting(messy, kind):
    X, y = messy(1)
    model = kind(ccp_alpha="cv", cv=3, max_depth=4).fit(X, y)
    alphas = model.cv_results_["ccp_alpha"].to_numpy()
    losses = np.zeros(len(alphas))
    for held in SortedRows.sort(learn_rows(kind(), X, y, None), Workers(1)).folds(3):
        fold = kind(max_depth=4).fit(X, y, 1 - held)
        for step, alpha in enumerate([*np.sqrt(alphas[:-1] * alphas[1:]), 1e9]):
            residual = fold.pruned(alpha).predict(X) - y
            losses[step] += held @ (
                residual**2 if kind is mx.DecisionTreeRegressor else residual != 0
            )
    np.testing.assert_allclose(model.cv_results_["cv_error"], losses / len(y))
