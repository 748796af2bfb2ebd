"""Single trees: published values, awkward numbers, rules and the check of a stored tree."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import reference

import mixtura as mx

XOR = np.tile([[0.0, 0], [0, 1], [1, 0], [1, 1]], (25, 1)), np.tile([0, 1, 1, 0], 25)


def housing(part):
    table = np.loadtxt(reference.outside(f"housing_{part}.txt"))
    return table[:, :-1], table[:, -1]


def node_at(tree, path):
    node = 0
    for turn in path.removeprefix("root"):
        node = (tree.children_left if turn == "L" else tree.children_right)[node]
    return node


def assert_same_split(tree, node, expected):
    assert tree.n_node_samples[node] == expected["n"]
    assert tree.feature[node] == expected.get("feature", -1)
    assert tree.threshold[node] == pytest.approx(expected.get("threshold", np.nan), nan_ok=True)


def mse(model, X, y):
    return np.mean((model.predict(X) - y) ** 2)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_spambase(criterion):
    """Depth 2 on all rows, with midpoint thresholds, as scikit-learn and a plain search find it."""
    expected, table = (
        reference.expected("cart_spambase")[criterion],
        reference.table("spambase.csv"),
    )
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    model = mx.DecisionTreeClassifier(criterion=criterion, max_depth=2).fit(X, y)
    assert (model.predict(X) == y).sum() == expected["correct"]
    for facts in expected["nodes"]:
        node = node_at(model.tree_, facts["path"])
        assert_same_split(model.tree_, node, facts)
        assert model.tree_.value[node, 1] * facts["n"] == pytest.approx(facts["spam"])


@pytest.mark.parametrize(
    ("case", "depth", "leaf"),
    [("depth_3_min_leaf_5", 3, 5), ("unlimited_depth_min_leaf_10", None, 10)],
)
def test_housing(case, depth, leaf):
    """Trees and weakest-link paths as rpart and scikit-learn find them. λ is in summed error."""
    expected, train, test = (
        reference.expected("cart_housing")[case],
        *map(housing, ["train", "test"]),
    )
    model = mx.DecisionTreeRegressor(max_depth=depth, min_samples_leaf=leaf).fit(*train)
    assert mse(model, *train) == pytest.approx(expected["train_mse"])
    assert mse(model, *test) == pytest.approx(expected["test_mse"])
    for facts in expected.get("nodes", []):
        node = node_at(model.tree_, facts["path"])
        assert_same_split(model.tree_, node, facts)
        assert model.tree_.value[node, 0] == pytest.approx(facts["mean"])
        assert model.tree_.impurity[node] * facts["n"] == pytest.approx(facts["sse"])
    path, steps = model.pruning_path(), expected["pruning_path"]
    np.testing.assert_allclose(path.ccp_alphas * 433, steps["lambda"], rtol=1e-9)
    np.testing.assert_allclose(path.impurities * 433, steps["train_sse"], rtol=1e-9)
    assert path.n_leaves.tolist() == steps["leaves"]
    errors = [mse(model.pruned(penalty / 433), *test) for penalty in steps["lambda"]]
    np.testing.assert_allclose(errors, steps["test_mse"], rtol=1e-9)


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e8), (1, 1e9), (1e-9, 0)])
def test_housing_in_other_units(scale, offset):
    X, y = housing("train")
    y = y * scale + offset
    model = mx.DecisionTreeRegressor(max_depth=3, min_samples_leaf=5).fit(X, y)
    assert mse(model, X, y) / scale**2 == pytest.approx(16.54894048)


def test_timestamps():
    X, y = 1.7e9 + np.arange(60.0)[:, None], np.arange(60) >= 30
    model = mx.DecisionTreeClassifier().fit(X, y)
    assert (model.get_n_leaves(), model.tree_.threshold[0], model.score(X, y)) == (
        2,
        1.7e9 + 29.5,
        1,
    )


def test_the_printed_rule_is_the_applied_rule(rng):
    for pair in np.sort(rng.uniform(size=(200, 2)), axis=1):
        model = mx.DecisionTreeClassifier().fit(pair[:, None], [0, 1])
        printed = float(model.rules().split()[2].rstrip(":"))
        assert model.predict([[printed], [np.nextafter(printed, np.inf)]]).tolist() == [0, 1]


@pytest.mark.parametrize("start", [1.0, -1.0, 1.7e308, -1e-322])
def test_adjacent_floats_are_told_apart(rng, start):
    x = [start]
    for _ in range(99):
        x.append(np.nextafter(x[-1], np.inf))
    X, y = rng.permutation(x)[:, None], rng.normal(size=100)
    np.testing.assert_array_equal(mx.DecisionTreeRegressor().fit(X, y).predict(X), y)


def test_both_zeros_are_one_value():
    model = mx.DecisionTreeRegressor().fit([[0.0], [-0.0], [1.0]], [1, 3, 9])
    assert model.predict([[0.0], [-0.0]]).tolist() == [2, 2]


def test_a_target_with_a_large_offset(rng):
    X = rng.uniform(size=(200, 3))
    y = (X[:, 0] > 0.5) + rng.normal(0, 0.05, 200)
    plain, shifted = (mx.DecisionTreeRegressor(max_depth=1).fit(X, t) for t in (y, y + 1.7e9))
    assert shifted.conditions(0) == plain.conditions(0)
    assert shifted.score(X, y + 1.7e9) > 0.95
    np.testing.assert_allclose(shifted.tree_.impurity, plain.tree_.impurity, rtol=1e-5)


def test_a_tie_goes_to_the_last_column_and_the_highest_threshold():
    x = np.arange(4.0)
    model = mx.DecisionTreeClassifier(max_depth=1).fit(np.c_[x, -x, x], [0, 1, 1, 0])
    assert model.conditions(0) == ("x2 <= 2.5", "x2 > 2.5")


def test_tied_splits_owe_nothing_to_seed_or_row_order(rng):
    X, y, new = rng.integers(0, 4, (40, 5)), rng.integers(0, 2, 40), rng.integers(0, 4, (200, 5))
    first = mx.DecisionTreeClassifier().fit(X, y).predict(new)
    for seed in range(10):
        order = rng.permutation(40)
        model = mx.DecisionTreeClassifier(random_state=seed).fit(X[order], y[order])
        np.testing.assert_array_equal(model.predict(new), first)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "error"])
@pytest.mark.parametrize("alpha", [0, 0.01, "cv"])
def test_a_split_without_gain_does_not_stop_growth(criterion, alpha):
    model = mx.DecisionTreeClassifier(criterion=criterion, ccp_alpha=alpha).fit(*XOR)
    assert (model.get_n_leaves(), model.score(*XOR)) == (4, 1)


def test_depth_has_no_limit():
    X, y = np.arange(3000.0)[:, None], np.arange(3000) % 2
    model = mx.DecisionTreeClassifier().fit(X, y)
    assert (model.get_depth(), model.score(X, y)) == (2999, 1)
    assert model.pruning_path().n_leaves[-1] == 1
    assert model.rules().count("\n") == 2 * 2999 - 1


def test_missing_values_go_where_they_belong():
    X = np.array([1, 2, 3, 4, np.nan, np.nan])[:, None]
    for y, rule in [
        ([0, 0, 1, 1, 0, 0], ("x0 <= 2.5 or missing", "x0 > 2.5")),
        ([0, 0, 1, 1, 1, 1], ("x0 <= 2.5", "x0 > 2.5 or missing")),
        ([0, 0, 0, 0, 1, 1], ("x0 is present", "x0 is missing")),
    ]:
        model = mx.DecisionTreeClassifier().fit(X, y)
        assert (model.conditions(0), model.predict(X).tolist()) == (rule, y)


@pytest.mark.parametrize("y", [[0, 0, 0, 1], [1, 0, 0, 0]])
def test_an_unexpected_missing_value_follows_most_rows(y):
    model = mx.DecisionTreeClassifier().fit(np.arange(4.0)[:, None], y)
    assert model.predict([[np.nan]]) == [0]


def test_rules_and_a_new_level():
    X = pd.DataFrame({"pet": ["cat", "dog", "eel", "cat", "eel"], "age": [1, 5, 1, 9, 9]})
    model = mx.DecisionTreeRegressor().fit(X, [1, 20, 1, 3, 3])
    assert model.rules().splitlines() == [
        "pet not in {dog}",
        "|   age <= 5.0: 1 (2 rows)",
        "|   age > 5.0: 3 (2 rows)",
        "pet in {dog}: 20 (1 row)",
    ]
    assert model.rules(max_depth=1).startswith("pet not in {dog}: 2 (4 rows, split further)")
    assert "pet not in {dog} and age > 5 " in str(model.summary())
    with pytest.warns(mx.FitWarning, match="1 row .*'pet' .'fox'.*unknown"):
        assert model.predict(pd.DataFrame({"pet": ["fox"], "age": [9]})) == [3]


def test_suspect_trees_say_so(rng):
    with pytest.warns(mx.FitWarning, match="only one value"):
        mx.DecisionTreeRegressor().fit(rng.normal(size=(9, 2)), np.ones(9))
    with pytest.warns(mx.FitWarning, match="single leaf"):
        mx.DecisionTreeRegressor().fit(np.ones((9, 2)), rng.normal(size=9))
    with pytest.warns(mx.FitWarning, match="'id'.*identifier"):
        mx.DecisionTreeRegressor().fit(
            pd.DataFrame({"id": [f"r{i}" for i in range(50)]}), range(50)
        )


def test_a_sound_tree_verifies(messy):
    model = mx.DecisionTreeRegressor().fit(*messy(0))
    for alpha in model.pruning_path().ccp_alphas:
        model.pruned(alpha).tree_.verify(model.schema_, 1)


def with_root(value):
    return lambda array: np.concatenate([[value], array[1:]]).astype(array.dtype)


@pytest.mark.parametrize(
    ("field", "damage", "fault"),
    [
        ("children_right", with_root(0), "out of place"),
        ("children_right", with_root(-2), "out of place"),
        ("children_right", with_root(10**6), "out of place"),
        ("children_right", with_root(2), "one parent"),
        ("children_right", with_root(-1), "one parent"),
        ("children_right", lambda array: array.astype(float), "array of int32"),
        ("feature", with_root(4), "no column"),
        ("feature", with_root(-1), "no column"),
        ("threshold", lambda array: array * np.nan, "suit its column"),
        ("threshold", lambda array: array[:-1], "wrong length"),
        ("threshold", list, "array of float64"),
        ("subset", lambda array: array * 0 - 1, "suit its column"),
        ("left_levels", lambda array: array[:-1], "no subset"),
        ("left_levels", lambda array: array[:, :0], "lacks some levels"),
        ("value", lambda array: np.c_[array, array], "wrong width"),
        ("value", lambda array: array * np.nan, "not finite"),
    ],
)
def test_a_damaged_tree_is_refused(messy, field, damage, fault):
    model = mx.DecisionTreeRegressor().fit(*messy(0))
    damaged = replace(model.tree_, **{field: damage(getattr(model.tree_, field))})
    with pytest.raises(ValueError, match=fault):
        damaged.verify(model.schema_, 1)
