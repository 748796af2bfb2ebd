import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from mixtura.estimators.finder.splits import small_tree


def leaves(node):
    return [rows for side in node.sides for rows in leaves(side)] or [frozenset(node.rows)]


@pytest.mark.parametrize("share_missing", [0, 0.1])
def test_the_leaves_are_those_of_scikit_learn(rng, share_missing):
    x, weights = rng.normal(size=(600, 4)).astype(np.float32), rng.uniform(0.5, 2, 600)
    labels = (x[:, :3] + rng.normal(size=(600, 3))).argmax(axis=1)
    x[rng.random(x.shape) < share_missing] = np.nan
    theirs = DecisionTreeClassifier(max_depth=3, max_leaf_nodes=7).fit(x, labels, weights).apply(x)
    ours = small_tree(x, [False] * 4, labels, weights, deepest=3, most_leaves=7)
    assert set(leaves(ours)) == {frozenset(np.flatnonzero(theirs == leaf)) for leaf in set(theirs)}


def test_levels_are_parted_whatever_their_codes():
    codes = np.tile([0.0, 1, 2, 3, np.nan], 4)
    labels = np.tile([0, 1, 0, 1, 1], 4)
    split = small_tree(codes[:, None], [True], labels, np.ones(20), 3, 5).split
    with_gaps, others = (split.left, split.right)[:: 1 if split.gaps_left else -1]
    assert (sorted(with_gaps), sorted(others)) == ([1, 3], [0, 2])
