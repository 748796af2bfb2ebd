"""AdaBoost, and the losses."""

import numpy as np
import pytest
import reference
from sklearn import ensemble
from sklearn import tree as sklearn_tree
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mixtura as mx

pytestmark = pytest.mark.kernels

EXPECTED = reference.expected("adaboost")
quiet = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")


@pytest.fixture(scope="module")
def book():
    """150 rounds on the points of Bishop's Figure 14.2, which an 80-digit search confirmed."""
    table = reference.table("boosting_points.csv")
    X, t = table[["x1", "x2"]], table["t"].to_numpy()
    return mx.AdaBoostClassifier(n_estimators=150).fit(X, t), X, t


def test_the_stumps_of_the_book(book):
    model, rounds = book[0], EXPECTED["all_rounds"]
    trees = [member.tree_ for member in model.estimators_]
    assert [tree.feature[0] for tree in trees] == rounds["feature"]
    assert [model.classes_[tree.value[2].argmax()] for tree in trees] == rounds["sign"]
    np.testing.assert_allclose([tree.threshold[0] for tree in trees], rounds["threshold"])
    np.testing.assert_allclose(model.estimator_errors_, rounds["eps"], rtol=1e-9)


def test_the_history_of_the_book(book):
    model, X, t = book
    history = model.history_.set_index("round")
    for facts in EXPECTED["selected_rounds"]:
        row = history.loc[facts["round"]]
        assert row["training_error"] * 30 == pytest.approx(facts["training_errors"])
        assert row["exponential_loss"] == pytest.approx(facts["mean_exponential_loss"])
        for name in ("alpha", "product_bound", "exponential_bound"):
            assert row[name] == pytest.approx(facts[name])
    flawed = history.index[history["training_error"] > 0].tolist()
    first_clean = EXPECTED["first_round_with_zero_training_error"]
    assert flawed == [*range(1, first_clean), *EXPECTED["later_rounds_with_nonzero_training_error"]]
    weights = list(model.staged_row_weights(X, t))
    np.testing.assert_allclose(weights[2], EXPECTED["weights_used_in_round_3"])
    np.testing.assert_allclose(model.votes(X) @ [-0.5, 0.5], EXPECTED["scores_after_round_150"])


@pytest.mark.parametrize("labels", [(0, 1), ("no", "yes"), (False, True)])
def test_labels_of_any_kind(book, labels):
    model, X, t = book
    again = mx.AdaBoostClassifier(n_estimators=150).fit(X, np.where(t > 0, *labels[::-1]))
    np.testing.assert_array_equal(again.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(("n_classes", "rate"), [(2, 1), (2, 0.3), (3, 1)])
def test_the_history_describes_the_stages(messy, n_classes, rate):
    X, y = messy(0)
    y, w = y.astype(int) % n_classes, np.linspace(0, 2, len(y))
    model = mx.AdaBoostClassifier(learning_rate=rate).fit(X, y, w)
    margins = [
        votes[np.arange(len(y)), y] - votes.sum(axis=1) / 2 for votes in model.staged_votes(X)
    ]
    losses = np.average(mx.losses.exponential(margins), axis=1, weights=w)
    np.testing.assert_allclose(model.history_["exponential_loss"], losses)
    np.testing.assert_allclose(
        1 - model.history_["training_error"], list(model.staged_score(X, y, w))
    )
    np.testing.assert_array_equal(list(model.staged_predict_proba(X))[-1], model.predict_proba(X))
    assert ("product_bound" in model.history_) == (n_classes == 2 and rate == 1)


@pytest.mark.parametrize("kind", [mx.DecisionTreeClassifier, sklearn_tree.DecisionTreeClassifier])
def test_samme_matches_scikit_learn(rng, kind):
    y = np.repeat([0, 1, 2], 200)
    X = (rng.normal(size=(600, 3)) + np.eye(3)[y]).astype(np.float32)
    settings = {"n_estimators": 20, "learning_rate": 0.7}
    ours = mx.AdaBoostClassifier(kind(max_depth=2), **settings).fit(X, y)
    member = sklearn_tree.DecisionTreeClassifier(max_depth=2)
    theirs = ensemble.AdaBoostClassifier(member, **settings).fit(X, y)
    np.testing.assert_allclose(ours.estimator_weights_, theirs.estimator_weights_)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


@quiet
@pytest.mark.parametrize(
    ("n_classes", "size", "gap", "depth"),
    [(10, 30, 4, 3), (2, 100, 1, 3), (2, 100, 1, None), (3, 100, 2, None), (2, 100, 1, 99)],
)
def test_probabilities_match_frequencies(rng, n_classes, size, gap, depth):
    y = np.repeat(np.arange(n_classes), size)
    X, new = rng.normal(size=(2, len(y), n_classes)) + gap * np.eye(n_classes)[y]
    member = depth and mx.DecisionTreeClassifier(max_depth=depth)
    model = mx.AdaBoostClassifier(member, n_estimators=200).fit(X, y)
    proba = model.predict_proba(new)
    assert log_loss(y, proba) < min(1, np.log(n_classes))
    assert proba.max(axis=1).mean() == pytest.approx(model.score(new, y), abs=0.1)
    np.testing.assert_array_equal(proba.argmax(axis=1), model.predict(new))


def test_log_odds_on_a_large_table(rng):
    X = rng.normal(size=(30_000, 2))
    log_odds = X @ [1.5, -1] + 0.5
    model = mx.AdaBoostClassifier().fit(X, rng.logistic(size=len(X)) < log_odds)
    assert np.polyfit(model.decision_function(X), log_odds, 1) == pytest.approx([1, 0], abs=0.07)


def test_a_large_learning_rate(rng):
    y = np.repeat([0, 1, 2], 50)
    X = rng.normal(size=(150, 2)) + 2 * y[:, None]
    with pytest.warns(mx.FitWarning) as caught:
        model = mx.AdaBoostClassifier(n_estimators=200, learning_rate=5).fit(X, y)
    assert "stopped at round" in str(caught[0].message)
    assert np.isfinite(model.estimator_weights_).all()
    assert np.isfinite(model.predict_proba(X)).all()
    np.testing.assert_allclose([w.sum() for w in model.staged_row_weights(X, y)], 1)


@pytest.mark.parametrize(
    "X", [np.tile([[0.0, 0], [0, 1], [1, 0], [1, 1]], (25, 1)), np.ones((100, 2))]
)
def test_a_useless_first_learner(X):
    with pytest.warns(mx.FitWarning, match="first learner is no better than chance"):
        model = mx.AdaBoostClassifier().fit(X, np.tile([0, 1, 1, 0], 25))
    assert (model.predict_proba(X) == 0.5).all()
    assert "0 rounds" in str(model.summary())


def test_a_perfect_learner():
    X, y = np.arange(100.0)[:, None], np.arange(100) > 40
    with pytest.warns(mx.FitWarning, match="stopped at round 1 of 50.*every training row"):
        model = mx.AdaBoostClassifier().fit(X, y)
    assert (model.predict_proba(X)[np.arange(100), y * 1] > 0.95).all()


@quiet
def test_yes_or_no_columns_learn_that_a_class_is_rare(rng):
    X = rng.integers(0, 2, (5000, 3))
    y = rng.logistic(size=5000) < X.sum(axis=1) - 3.5
    assert (
        log_loss(y, mx.AdaBoostClassifier().fit(X, y).predict_proba(X))
        < log_loss(y, 1 / (1 + np.exp(3.5 - X.sum(axis=1)))) + 0.01
    )


def test_classes_that_stumps_cannot_reach_are_named(rng):
    y = np.repeat(np.arange(6), 50)
    with pytest.warns(mx.FitWarning, match="No training row is given the label.*deeper tree"):
        mx.AdaBoostClassifier().fit(rng.normal(size=(300, 6)) + 9 * np.eye(6)[y], y)


@quiet
@pytest.mark.parametrize("member", [None, mx.DecisionTreeClassifier(max_depth=1)])
def test_missing_values(rng, member):
    y = np.repeat([0, 1], 100)
    X = rng.normal(size=(200, 2)) + 4 * y[:, None]
    X[::10, 0] = np.nan
    assert mx.AdaBoostClassifier(member).fit(X, y).score(X, y) > 0.95


@quiet
def test_a_pipeline_passes_weights_to_its_last_step(book):
    _, X, t = book
    member = make_pipeline(StandardScaler(), LogisticRegression())
    model = mx.AdaBoostClassifier(member, n_estimators=2).fit(X, t)
    weights = list(model.staged_row_weights(X, t))[1]
    member.fit(X, t, logisticregression__sample_weight=30 * weights)
    np.testing.assert_allclose(model.estimators_[1][-1].coef_, member[-1].coef_)


def test_a_member_without_weights_is_refused(book):
    with pytest.raises(ValueError, match="KNeighborsClassifier takes no sample_weight"):
        mx.AdaBoostClassifier(KNeighborsClassifier()).fit(*book[1:])


@pytest.mark.parametrize("name", ["exponential", "cross_entropy", "hinge", "misclassification"])
def test_classification_losses(name):
    table = EXPECTED["loss_table"]
    np.testing.assert_allclose(getattr(mx.losses, name)(table["z"]), table[name])


def test_regression_losses_and_extreme_margins():
    assert mx.losses.squared([-2, 0.5]).tolist() == [4, 0.25]
    assert mx.losses.absolute([-2, 0.5]).tolist() == [2, 0.5]
    assert mx.losses.cross_entropy([-1e4, 1e4]) == pytest.approx([1e4 / np.log(2), 0])


@quiet
@pytest.mark.parametrize(
    "model", [mx.AdaBoostClassifier(), mx.DecisionTreeClassifier(ccp_alpha="cv")], ids=repr
)
def test_constant_columns_do_not_move_the_inner_folds(model):
    y = np.arange(150) % 3
    X = np.random.default_rng(0).normal(size=(150, 3)) + y[:, None]
    padded = np.c_[np.full(150, 0.1), X, np.full(150, np.nan)]
    expected = model.fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.fit(padded, y).predict_proba(padded), expected)
