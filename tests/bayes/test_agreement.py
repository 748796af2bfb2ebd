"""Against scikit-learn, SciPy and plain formulas."""

import pickle
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from packaging.version import Version
from scipy import stats
from scipy.special import softmax
from sklearn import discriminant_analysis, naive_bayes

import mixtura as mx
from mixtura.families import DENSITIES, Family, Gaussian, Histogram, Product
from mixtura.families.shapes import SHAPES

pytestmark = [pytest.mark.kernels, pytest.mark.filterwarnings("error::mixtura.FitWarning")]


def classes(n=300, n_classes=3, d=4, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(n_classes, n, p=softmax(np.arange(n_classes) / 3))
    mixing = np.eye(d) + rng.normal(0, 0.3, (n_classes, d, d))
    noise = np.einsum("nij,nj->ni", mixing[y], rng.normal(size=(n, d)))
    return noise + rng.normal(size=(n_classes, d))[y], y


def mixed(n=400):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=n)
    columns = {
        "height": rng.normal(170 + 8 * y, 7),
        "visits": rng.poisson(1 + 3 * y),
        "smoker": rng.random(n) < 0.2 + 0.4 * y,
        "city": np.where(rng.random(n) < 0.3 + 0.3 * y, "Oslo", rng.choice(["Rome", "Lima"], n)),
    }
    return pd.DataFrame(columns), np.array(["no", "yes"])[y]


maximum_likelihood_peer = pytest.mark.skipif(
    Version(sklearn.__version__) < Version("1.9.1"), reason="its covariances are not yet the MLE"
)

PEERS = [
    (mx.LinearDiscriminantAnalysis(), discriminant_analysis.LinearDiscriminantAnalysis("lsqr")),
    pytest.param(
        mx.QuadraticDiscriminantAnalysis(),
        discriminant_analysis.QuadraticDiscriminantAnalysis(),
        marks=maximum_likelihood_peer,
    ),
    (mx.GaussianNB(), naive_bayes.GaussianNB(var_smoothing=0)),
    (mx.BernoulliNB(binarize=0.3, alpha=0.5), naive_bayes.BernoulliNB(binarize=0.3, alpha=0.5)),
    (mx.BernoulliNB(binarize=0, fit_prior=False), naive_bayes.BernoulliNB(fit_prior=False)),
]


@pytest.mark.parametrize(("n", "n_classes"), [(300, 2), (300, 3), (70_001, 5)])
@pytest.mark.parametrize(("ours", "theirs"), PEERS, ids=str)
def test_probabilities_equal_scikit_learns(ours, theirs, n, n_classes):
    X, y = classes(n, n_classes)
    want = theirs.fit(X, y).predict_proba(X)
    assert_allclose(ours.fit(X, y).predict_proba(X), want, atol=1e-9)
    assert_allclose(np.exp(ours.predict_log_proba(X)), want, atol=1e-9)
    assert_array_equal(ours.predict(X), theirs.predict(X))


@maximum_likelihood_peer
@pytest.mark.parametrize("n_classes", [2, 4])
def test_lda_coefficients_and_coordinates(n_classes):
    X, y = classes(n_classes=n_classes)
    ours = mx.LinearDiscriminantAnalysis().fit(X, y)
    theirs = discriminant_analysis.LinearDiscriminantAnalysis().fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-9)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-9)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-9)
    assert_allclose(np.abs(ours.transform(X)), np.abs(theirs.transform(X)), atol=1e-9)
    assert_allclose(ours.transform(X), (X - ours.xbar_) @ ours.scalings_, atol=1e-9)
    assert_allclose(ours.explained_variance_ratio_, theirs.explained_variance_ratio_)


def test_lda_with_many_classes_and_columns():
    rng = np.random.default_rng(0)
    y = np.arange(6000) % 1000
    X = rng.normal(size=(6000, 250)) + rng.normal(0, 0.1, (1000, 250))[y]
    model = mx.LinearDiscriminantAnalysis().fit(X, y)
    means = X.reshape(6, 1000, 250).mean(axis=0)
    assert_allclose(model.means_, means, atol=1e-12)
    assert_allclose(model.covariance_, np.cov((X - means[y]).T, ddof=0), atol=1e-12)
    assert len(pickle.dumps(model)) < 4 * X.nbytes


def test_lda_coordinates_predict_a_missing_cell():
    X, y = classes()
    model = mx.LinearDiscriminantAnalysis().fit(X, y)
    inputs = np.c_[np.ones(len(X)), X[:, 1:]]
    filled = np.c_[inputs @ np.linalg.lstsq(inputs, X[:, 0])[0], X[:, 1:]]
    assert_allclose(model.transform(X * [np.nan, 1, 1, 1]), model.transform(filled), atol=1e-9)


@pytest.mark.parametrize("priors", [[0.7, 0.2, 0.1], {2: 0.1, 0: 0.7, 1: 0.2}])
def test_priors_only_reweigh_the_posterior(priors):
    X, y = classes()
    plain = mx.LinearDiscriminantAnalysis().fit(X, y)
    want = softmax(plain.predict_log_proba(X) + np.log([0.7, 0.2, 0.1] / plain.priors_), axis=1)
    assert_allclose(mx.LinearDiscriminantAnalysis(priors=priors).fit(X, y).predict_proba(X), want)


@pytest.mark.parametrize("model", [mx.LinearDiscriminantAnalysis, mx.QuadraticDiscriminantAnalysis])
def test_a_missing_cell_is_integrated_out_of_a_prediction(model):
    X, y = classes()
    want = model().fit(X[:, 1:], y).predict_proba(X[:, 1:])
    assert_allclose(model().fit(X, y).predict_proba(X * [np.nan, 1, 1, 1]), want, atol=1e-9)


def test_a_fit_with_missing_cells_reaches_the_known_maximum():
    """With one column incomplete, the maximum is its regression on the other (Anderson, 1957)."""
    X, y = classes(d=2)
    X[(X[:, 0] > 0.3) & (np.arange(len(X)) % 2 == 0), 1] = np.nan
    model = mx.QuadraticDiscriminantAnalysis().fit(X, y)
    for k in range(3):
        a, b = X[y == k].T
        line = stats.linregress(a[~np.isnan(b)], b[~np.isnan(b)])
        assert_allclose(model.means_[k], [a.mean(), line.intercept + line.slope * a.mean()], 1e-4)
        assert_allclose(model.covariance_[k, 0], [a.var(), line.slope * a.var()], 1e-4)


def test_naive_bayes_on_mixed_columns_and_its_explanation():
    X, y = mixed()
    model, by_class = mx.NaiveBayes().fit(X, y), []
    for _, own in X.groupby(y):
        levels = {
            name: X[name].map((own[name].value_counts() + 1) / (len(own) + X[name].nunique()))
            for name in ("smoker", "city")
        }
        chances = {
            "(prior)": len(own) / len(X),
            "height": stats.norm.pdf(X["height"], own["height"].mean(), own["height"].std(ddof=0)),
            "visits": stats.poisson.pmf(X["visits"], own["visits"].mean()),
        }
        by_class.append(np.log(pd.DataFrame(chances | levels)))
    want, shares = by_class[1] - by_class[0], model.explain(X)
    assert list(shares.columns) == list(want.columns)
    assert shares.index[3] == (3, "yes", "no")
    assert_allclose(shares, want, atol=1e-10)
    assert_allclose(model.decision_function(X), want.sum(axis=1), atol=1e-10)
    assert_allclose(model.explain(X, target="no"), -want, atol=1e-10)


@pytest.mark.parametrize("model", [mx.GaussianNB, mx.BernoulliNB, mx.HistogramNB, mx.NaiveBayes])
def test_shares_add_up_to_the_log_odds_against_the_runner_up(model):
    X, y = classes()
    X[::7, 2] = np.nan
    fitted = model().fit(X, y)
    shares, ranked = fitted.explain(X), np.sort(fitted.predict_log_proba(X))
    assert_allclose(shares.sum(axis=1), ranked[:, -1] - ranked[:, -2], atol=1e-10)
    assert_array_equal(shares.index.get_level_values("class"), fitted.predict(X))
    assert not shares["x2"].iloc[::7].any()


def test_histograms_equal_categorical_naive_bayes_on_the_bins():
    X, y = classes()
    model = mx.HistogramNB([-9, -1, 0, 1, 9]).fit(X, y)
    bins = np.digitize(X, [-1, 0, 1])
    want = naive_bayes.CategoricalNB().fit(bins, y).predict_proba(bins)
    assert_allclose(model.predict_proba(X), want)


def test_default_bins_see_what_the_class_means_cannot():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=3000)
    X = rng.normal(size=(3000, 6)) * (1 + y[:, None])
    auto, textbook = (mx.HistogramNB(b).fit(X[::2], y[::2]) for b in ("auto", "class_means"))
    assert auto.score(X[1::2], y[1::2]) > 0.85 > 0.6 > textbook.score(X[1::2], y[1::2])


def checkerboard(n):
    rng = np.random.default_rng(0)
    corners = rng.integers(2, size=(n, 2))
    corners = corners[np.argsort(corners[:, 0] ^ corners[:, 1])]
    return 6 * corners + rng.normal(size=(n, 2)), corners[:, 0] ^ corners[:, 1]


def test_a_class_is_the_mixture_of_its_own_rows():
    X, y = checkerboard(400)
    model = mx.BayesClassifier(Gaussian(), [1, 2, 3], random_state=0).fit(X, y)
    alone = [mx.GaussianMixture(2, random_state=1).fit(X[y == k]) for k in (0, 1)]
    want = alone[1].score_samples(X) - alone[0].score_samples(X) + np.log(y.sum() / (1 - y).sum())
    assert_array_equal(model.n_components_, [2, 2])
    assert_allclose(model.decision_function(X), want, atol=1e-2)


@pytest.mark.parametrize("n", [400, 150_000])  # sorted, so that some blocks lack a class
def test_a_tied_covariance_spans_the_classes(n):
    X, y = checkerboard(n)
    model = mx.BayesClassifier(Gaussian("tied"), 2, n_init=4, random_state=0).fit(X, y)
    # At the maximum, an EM update changes nothing.
    gaussians = [stats.multivariate_normal(mean, model.covariances_) for mean in model.means_]
    resp = np.array([each.pdf(X) for each in gaussians]).T * model.weights_
    resp *= model.component_class_ == y[:, None]
    resp /= resp.sum(axis=1, keepdims=True)
    centred = X[:, None] - model.means_
    pooled = np.einsum("nk,nki,nkj->ij", resp, centred, centred) / n
    assert_allclose(model.covariances_, pooled, atol=1e-5)
    assert model.score(X, y) > 0.98


def test_a_family_of_ones_own():
    class Rates(NamedTuple):
        rates: np.ndarray

    class Exponential(Family):
        def initial(self, n_components):
            return Rates(np.ones((n_components, 1)))

        def log_density(self, params, rows, out):
            out += np.log(params.rates).sum(axis=1, keepdims=True) - params.rates @ rows.x

        def statistics(self, params, rows, resp):
            return resp.sum(axis=1, keepdims=True), resp @ rows.x.T

        def update(self, params, stats):
            return params._replace(rates=stats[0] / stats[1])

    y = np.repeat([0, 1], 50)
    X = np.random.default_rng(0).exponential(1 + 4 * y)[:, None]
    model = mx.BayesClassifier(Exponential()).fit(X, y)
    assert_allclose(model.rates_.ravel(), 1 / X.reshape(2, 50).mean(axis=1))


@pytest.mark.filterwarnings("ignore::mixtura.FitWarning")
@pytest.mark.parametrize("name", DENSITIES)
def test_every_registered_family_classifies(name):
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    family = DENSITIES[name]()
    X = rng.random((400, 4)) < 0.15 + 0.7 * y[:, None]
    X = X * 1.0 if family.discrete else rng.lognormal(X, 0.3)
    model = mx.BayesClassifier(family).fit(X, y)
    assert model.score(X, y) > 0.85
    assert "2 classes" in str(model.summary())


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_reaches_the_maximum_of_a_mixture_whose_labels_are_known(shape):
    X, y = classes()
    model = mx.BayesClassifier(Gaussian(shape)).fit(X, y)
    known = mx.GaussianMixture(3, shape, n_init=1, random_state=0).fit(X, labels=y)
    assert_allclose(model.predict_proba(X), known.predict_proba(X), atol=1e-3)


def test_a_subclass_that_fits_in_its_own_way_climbs_to_its_maximum():
    class Heavy(Gaussian):
        """Student's t with 3 degrees of freedom, in one column."""

        def prepare(self, block):
            return super().prepare(block), self.design_.standardised(block)

        def log_density(self, params, rows, out):
            out += stats.t.logpdf(rows[1], 3, params.mean, 1 / params.whitener)

        def statistics(self, params, rows, resp):
            pull = 4 / (3 + ((rows[1] - params.mean) * params.whitener) ** 2)
            return super().statistics(params, rows[0], resp * pull)

    y = np.repeat([0, 1], 400)
    x = np.random.default_rng(0).standard_t(3, 800) + 3 * y
    model = mx.BayesClassifier(Heavy("diag")).fit(x[:, None], y)
    scales = [stats.t.fit(x[y == k], f0=3)[2] for k in (0, 1)]
    assert_allclose(np.sqrt(model.covariances_.ravel()), scales, rtol=1e-3)
    assert not hasattr(model, "partial_fit")


@pytest.mark.parametrize(
    "model",
    [
        mx.QuadraticDiscriminantAnalysis(priors=[0.5, 0.3, 0.2]),
        mx.LinearDiscriminantAnalysis(),
        mx.BernoulliNB(binarize=0),
        mx.HistogramNB([-9, -1, 0, 1, 9]),
        mx.BayesClassifier(Product({(0, 1): Gaussian(), (2, 3): Histogram([-9, 0, 9])})),
    ],
    ids=str,
)
def test_a_fit_to_a_sample_gives_the_model_back(model):
    X, y = classes()
    want = model.fit(X, y).predict_proba(X)
    rows, labels = model.sample(60_000, random_state=0)
    assert_allclose(np.bincount(labels) / len(labels), model.priors_, atol=0.01)
    assert np.abs(model.fit(rows, labels).predict_proba(X) - want).mean() < 0.005


def test_a_sample_of_a_frame_is_a_frame():
    X, y = mixed()
    rows, labels = mx.NaiveBayes().fit(X, y).sample(200, random_state=0)
    assert list(rows.columns) == list(X.columns)
    assert (set(rows["city"]), set(labels)) == (set(X["city"]), set(y))


def test_summary_has_the_skew_and_tails_of_many_blocks():
    X, y = classes(150_000)
    X[:, 0], X[:, 1] = np.exp(X[:, 0] / 2), np.sort(X[:, 1]) + 1e6
    table = mx.GaussianNB().fit(X, y).summary().tables["Skew and tails"]
    for k, lines in table.groupby("class"):
        assert_allclose(lines["skew"], stats.skew(X[y == k]), atol=1e-6)
        assert_allclose(lines["excess_kurtosis"], stats.kurtosis(X[y == k]), atol=1e-6)
    assert set(table.loc[table["note"] != "", "column"]) == {"x0"}


def test_summary_compares_shared_and_separate_covariance():
    X, y = classes()
    models = [
        mx.LinearDiscriminantAnalysis().fit(X, y),
        mx.QuadraticDiscriminantAnalysis().fit(X, y),
    ]
    want = [
        sum(
            stats.multivariate_normal(model.means_[k], covariance).logpdf(X[y == k]).sum()
            for k, covariance in enumerate(np.broadcast_to(model.covariance_, (3, 4, 4)))
        )
        for model in models
    ]
    summary = models[0].summary()
    table = summary.tables["Shared against separate covariance"]
    assert_allclose(table["log_likelihood"], want)
    assert table["n_parameters"].tolist() == [22, 42]
    assert "favours separate" in str(summary)
    alike = np.random.default_rng(0).normal(size=X.shape) + y[:, None]
    assert "favours shared" in str(models[1].fit(alike, y).summary())
