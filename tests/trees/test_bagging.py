"""Bagging, and the committee's errors."""

import numpy as np
import pytest
import reference
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, PolynomialFeatures

import mixtura as mx


def legendre(degree):
    basis = FunctionTransformer(lambda x: np.polynomial.legendre.legvander(2 * x[:, 0] - 1, degree))
    return make_pipeline(basis, Ridge(alpha=30e-8, fit_intercept=False))


def blobs(rng):
    y = np.repeat([0, 1], 100)
    return rng.normal(size=(200, 2)) + 4 * y[:, None], y


@pytest.mark.parametrize(
    ("case", "member"),
    [(f"polynomial_degree_{degree}", legendre(degree)) for degree in (3, 5, 9)]
    + [(f"tree_depth_{depth}", mx.DecisionTreeRegressor(max_depth=depth)) for depth in (3, 8)],
)
def test_committees_on_the_sinusoid(case, member):
    """25 members on listed resamples of 30 points, judged against sin(2πx) at 201 points."""
    expected, table = reference.expected("committee")[case], reference.table("sinusoid.csv")
    x, t, grid = table[["x"]].to_numpy(), table["t"].to_numpy(), np.linspace(0, 1, 201)[:, None]
    resamples = reference.table("sinusoid_bootstrap_rows.csv").to_numpy().T
    predictions = [clone(member).fit(x[rows], t[rows]).predict(grid) for rows in resamples]
    errors = mx.committee_errors(predictions, np.sin(2 * np.pi * grid[:, 0]))
    for name, value in errors._asdict().items():
        assert value == pytest.approx(expected[name])


@pytest.mark.parametrize(
    "member",
    [
        mx.DecisionTreeRegressor(max_depth=2),
        make_pipeline(PolynomialFeatures(2), LinearRegression()),
        KNeighborsRegressor(1),
    ],
)
@pytest.mark.parametrize(
    "settings", [{}, {"bootstrap": False, "max_samples": 0.6, "max_features": 2}]
)
def test_members_equal_fits_to_their_resamples(rng, member, settings):
    X, new = rng.normal(size=(2, 80, 3))
    y = X[:, 0] ** 2 + rng.normal(size=80)
    model = mx.BaggingRegressor(member, 30, oob_score=True, random_state=0, **settings).fit(X, y)
    draws = list(zip(model.estimators_samples_, model.estimators_features_, strict=True))
    refits = [(clone(member).fit(X[rows][:, cols], y[rows]), cols) for rows, cols in draws]
    on_new, on_old = (np.array([m.predict(x[:, cols]) for m, cols in refits]) for x in (new, X))
    np.testing.assert_allclose(model.member_predictions(new), on_new, atol=1e-9)
    np.testing.assert_allclose(model.predict(new), on_new.mean(axis=0), atol=1e-9)
    left_out = [~np.isin(np.arange(80), rows) for rows, _ in draws]
    np.testing.assert_allclose(
        model.oob_prediction_, on_old.mean(axis=0, where=left_out), atol=1e-9
    )


def test_the_errors_of_class_probabilities_add_up(messy):
    X, y = messy(0)
    model = mx.BaggingClassifier(random_state=0).fit(X, y)
    truth = y[:, None] == model.classes_
    errors = mx.committee_errors(model.member_predictions(X), truth)
    brier = ((model.predict_proba(X) - truth) ** 2).sum(axis=1).mean()
    assert errors.committee_error == pytest.approx(brier)
    assert errors.average_member_error == pytest.approx(brier + errors.spread)


def test_committee_errors_refuses_bad_input():
    with pytest.raises(ValueError, match=r"\(4, 2\) and \(4,\)"):
        mx.committee_errors(np.ones((4, 2)), np.ones(4))
    with pytest.raises(mx.RowError, match="member 1 has NaN in row 0"):
        mx.committee_errors([[1, 2], [np.nan, 2]], [1, 2])


def test_rows_that_are_never_out_of_bag(rng):
    X = rng.uniform(size=(200, 1))
    y = 100 + 10 * X[:, 0] + rng.normal(0, 0.3, 200)
    with pytest.warns(mx.FitWarning, match="Every member drew"):
        model = mx.BaggingRegressor(oob_score=True, random_state=1).fit(X, y)
    always = set.intersection(*map(set, model.estimators_samples_))
    assert set(np.flatnonzero(np.isnan(model.oob_prediction_))) == always
    assert model.oob_score_ > 0.9


def test_a_zero_weight_is_never_drawn(rng):
    model = mx.BaggingClassifier(bootstrap=False, max_samples=200)
    model.fit(*blobs(rng), np.r_[0, np.ones(199)])
    assert all(rows.tolist() == list(range(1, 200)) for rows in model.estimators_samples_)


@pytest.mark.parametrize("bootstrap", [True, False])
@pytest.mark.parametrize("weight", [1 / 200, 1e6])
def test_equal_weights_of_any_size(rng, bootstrap, weight):
    X, y = blobs(rng)
    model = mx.BaggingClassifier(max_samples=0.8, bootstrap=bootstrap, random_state=0)
    assert model.fit(X, y, np.full(200, weight)).score(X, y) > 0.95


@pytest.mark.parametrize("member", [None, LogisticRegression(), RidgeClassifier()])
def test_a_class_that_some_resamples_lack(rng, member):
    X, y = blobs(rng)
    X, y = np.r_[[[-30, 30]], X], np.array(["a", "b", "c"])[np.r_[0, y + 1]]
    model = mx.BaggingClassifier(member, 20, random_state=0).fit(X, y)
    drew = np.array([0 in rows for rows in model.estimators_samples_])
    assert 0 < drew.sum() < 20
    np.testing.assert_allclose(model.member_predictions(X[:1])[:, 0, 0], drew, atol=0.05)
    assert model.score(X, y) > 0.95


def test_a_pipeline_gets_names_and_levels(messy):
    X, _ = messy(0)
    y = X["colour"].isna() + 2.0 * (X["colour"] == "a")
    member = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["colour"])), LinearRegression()
    )
    assert mx.BaggingRegressor(member, random_state=0).fit(X, y).score(X, y) == pytest.approx(1)
