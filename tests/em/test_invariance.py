"""What must not change a fit: weights for repeats, row order, threads, and the kind of table."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import mixtura as mx

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")

MODELS = [
    mx.GaussianMixture(2),
    mx.BinomialMixture(2, 30),
    mx.PoissonMixture(2),
    mx.Mixture(n_components=2),
    mx.MixtureRegressor(2, gate=[0]),
    mx.MixtureRegressor(2, "poisson", shared=[1]),
]


def counts(n):
    rng = np.random.default_rng(1)
    hidden = rng.random(n) < 0.4
    X = rng.binomial(30, 0.2 + 0.3 * hidden[:, None], (n, 2))
    return X, rng.poisson(np.where(rng.random(n) < 0.4, 30 + X[:, 0], 5))


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_weights_are_repeats_in_any_order(model, rng):
    X, y = counts(200)
    weights = rng.integers(0, 4, 200)
    repeats = rng.permutation(np.repeat(np.arange(200), weights))
    weighted = clone(model).set_params(random_state=0).fit(X, y, weights)
    repeated = clone(model).set_params(random_state=0).fit(X[repeats], y[repeats])
    assert weighted.bic() == pytest.approx(repeated.bic(), abs=1e-6)
    found, known = (
        each.summary().parameters[["estimate", "std_error"]].to_numpy()
        for each in (weighted, repeated)
    )
    assert found == pytest.approx(known, rel=1e-4, nan_ok=True)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_scale_of_the_weights_moves_no_estimate(blobs, scale):
    X = blobs[0][20:]
    plain, scaled = (
        mx.GaussianMixture(2, random_state=0).fit(X, sample_weight=each)
        for each in (None, np.full(180, scale))
    )
    assert scaled.means_ == pytest.approx(plain.means_, abs=1e-5)
    assert ["add up to only" in finding for finding in scaled.diagnostics_] == [True] * (scale < 1)


@pytest.mark.parametrize("model", MODELS[::4], ids=repr)
def test_threads_change_no_bit(model):
    X, y = counts(150_000)
    X = X + np.random.default_rng(0).random(X.shape)
    one, three = (
        clone(model).set_params(random_state=0, n_init=3, n_jobs=jobs).fit(X, y) for jobs in (1, 3)
    )
    assert one.history_.tolist() == three.history_.tolist()
    assert (one.responsibilities(X, y) == three.responsibilities(X, y)).all()


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        pd.DataFrame.convert_dtypes,
        lambda frame: frame.astype({"arm": "category"}),
    ],
)
def test_every_kind_of_frame_gives_the_same_fit(rng, convert):
    frame = pd.DataFrame(
        {
            "dose": rng.normal(size=90),
            "arm": rng.choice(["a", "b", "c"], 90),
            "old": rng.random(90) < 0.5,
        }
    )
    y = frame.dose + (frame.arm == "c") + rng.normal(size=90)
    known, found = (mx.MixtureRegressor().fit(X, y) for X in (frame, convert(frame)))
    assert found.terms_ == ["dose", "arm=b", "arm=c", "old"]
    assert found.predict(convert(frame[:2])) == pytest.approx(known.predict(frame)[:2])


def counts_only(estimator):
    if not isinstance(estimator, mx.BinomialMixture | mx.PoissonMixture):
        return {}
    return {"check_sample_weight_equivalence_on_dense_data": "its data are not counts"}


@parametrize_with_checks(
    [
        mx.GaussianMixture(),
        mx.Mixture(),
        mx.MixtureRegressor(),
        mx.MixtureClassifier(),
        mx.PoissonMixture(),
        mx.BinomialMixture(n_trials=1000),
    ],
    expected_failed_checks=counts_only,
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_wide_rows_that_differ_only_in_late_columns_are_not_merged(rng):
    X = np.repeat(rng.normal(size=(50, 30)), 2, axis=0)
    X[::2, 25] += 1
    model = mx.GaussianMixture(1, "diag").fit(np.vstack([X, X[:20]]))
    np.testing.assert_allclose(model.means_[0], np.vstack([X, X[:20]]).mean(axis=0))


@pytest.mark.filterwarnings("ignore::mixtura.FitWarning")
@pytest.mark.parametrize("weighted", [False, True])
def test_a_fused_pass_gives_what_its_steps_give(rng, monkeypatch, weighted):
    X = rng.normal(size=(8707, 5)) + rng.normal(0, 30, (3, 5))[np.sort(rng.integers(3, size=8707))]
    weight, fits = rng.uniform(0.5, 2, len(X)) if weighted else None, []
    for cells in (0, np.inf):
        monkeypatch.setattr("mixtura.em.model.FUSED_CELLS", cells)
        model = mx.GaussianMixture(4, n_init=3, max_iter=3, random_state=0, standard_errors=False)
        fits.append(model.fit(X, sample_weight=weight))
    for name in ("log_likelihood_", "weights_", "means_", "covariances_"):
        np.testing.assert_allclose(*(getattr(fit, name) for fit in fits), rtol=1e-8, atol=1e-10)
