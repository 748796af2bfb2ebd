"""What holds for all the estimators alike."""

import multiprocessing
import os
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
import sklearn
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from threadpoolctl import threadpool_info, threadpool_limits

import mixtura as mx

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")

SEARCH = {"n_init": 4, "random_state": 0}
COUNTING = [mx.BinomialMixture(2, 40, **SEARCH), mx.PoissonMixture(2, **SEARCH)]
RESAMPLING = [mx.BaggingClassifier(random_state=0), mx.BaggingRegressor(random_state=0)]
MODELS = [
    *COUNTING,
    *RESAMPLING,
    mx.GaussianMixture(2, **SEARCH),
    mx.StudentMixture(2, **SEARCH),
    mx.Mixture(n_components=2, **SEARCH),
    mx.MixtureRegressor(2, gate="all", **SEARCH),
    mx.MixtureClassifier(),
    mx.BayesClassifier(),
    mx.LinearDiscriminantAnalysis(),
    mx.QuadraticDiscriminantAnalysis(),
    mx.GaussianNB(),
    mx.BernoulliNB(),
    mx.HistogramNB(),
    mx.NaiveBayes(),
    mx.BayesianRidge(),
    mx.DecisionTreeClassifier(max_depth=4),
    mx.DecisionTreeRegressor(max_depth=4),
    mx.AdaBoostClassifier(n_estimators=10, random_state=0),
]


def every(models=MODELS):
    return pytest.mark.parametrize("model", models, ids=lambda model: type(model).__name__)


def rows(model, n=240):
    rng = np.random.default_rng(0)
    hidden = rng.random(n) < 0.4
    X = rng.normal(2.5 * hidden[:, None], 1, (n, 3))
    y = np.where(hidden, 4 - X[:, 0], X[:, 1]) + rng.normal(0, 0.7, n)
    if isinstance(model, mx.BinomialMixture | mx.PoissonMixture):
        X = rng.binomial(40, 0.2 + 0.2 * hidden[:, None], (n, 3)).astype(float)
    return X, y > 0.8 if is_classifier(model) else y


def answers(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def fit_and_answer(model):
    X, y = rows(model)
    return answers(clone(model).fit(X, y), X)


def test_the_list_is_whole():
    public = [getattr(mx, name) for name in mx.__all__]
    estimators = {
        each for each in public if isinstance(each, type) and issubclass(each, BaseEstimator)
    }
    assert estimators - {mx.ThresholdedClassifier, mx.GroupFinder} == {
        type(model) for model in MODELS
    }


@every([model for model in MODELS if model not in COUNTING])
def test_units_and_origin(model):
    X, y = rows(model)
    moved = X * [1e-7, 3.0, 1e9] + [0, 1e6, -1e12]
    assert answers(clone(model).fit(moved, y), moved) == pytest.approx(
        fit_and_answer(model), abs=1e-4
    )


@every([model for model in MODELS if model not in RESAMPLING])
def test_weights_are_repeats_in_any_order(model):
    (X, y), rng = rows(model), np.random.default_rng(1)
    weights = rng.integers(0, 4, len(X))
    repeats = rng.permutation(np.repeat(np.arange(len(X)), weights))
    weighted, repeated = (
        clone(model).fit(X, y, sample_weight=weights),
        clone(model).fit(X[repeats], y[repeats]),
    )
    assert answers(weighted, X) == pytest.approx(answers(repeated, X), abs=1e-6)


@every()
def test_thread_count(model):
    X, y = rows(model, 70_000)
    one, three = (answers(clone(model).set_params(n_jobs=jobs).fit(X, y), X) for jobs in (1, 3))
    assert (one == three).all()


@every()
def test_saved_and_pickled_models_answer_the_same(model, tmp_path):
    X, y = rows(model)
    model = clone(model).fit(X, y)
    mx.save(model, tmp_path / "model.mixtura")
    for copy in (mx.load(tmp_path / "model.mixtura"), pickle.loads(pickle.dumps(model))):
        assert (answers(copy, X) == answers(model, X)).all()
        assert str(copy.summary()) == str(model.summary())


@every([model for model in MODELS if hasattr(model, "predict_proba")])
def test_probabilities_sum_to_one_even_far_away(model):
    X, y = rows(model)
    far = X if model in COUNTING else np.r_[X, X * 1e3, X * -1e40]
    chances = clone(model).fit(X, y).predict_proba(far)
    assert chances.min() >= 0
    assert chances.sum(axis=1) == pytest.approx(1)


@pytest.fixture
def two_blas_threads():
    """With one, a limit that was never lifted would not show."""
    with threadpool_limits(2, "blas"):
        yield


@every()
def test_nothing_of_the_callers_changes(model, two_blas_threads):
    def settings():
        threads = [library["num_threads"] for library in threadpool_info()]
        return (
            threads,
            np.geterr(),
            np.random.get_state()[1].tolist(),  # noqa: NPY002
            sklearn.get_config(),
            list(warnings.filters),
            dict(os.environ),
            numba.config.NUMBA_NUM_THREADS,
        )

    X, y = rows(model)
    weights = np.ones(len(X))
    fit_and_answer(model)  # imports may add filters and libraries
    before, copies = settings(), [X.copy(), y.copy(), weights.copy()]
    unseeded = clone(model).set_params(
        **{"random_state": None} if hasattr(model, "random_state") else {}
    )
    answers(unseeded.fit(X, y, sample_weight=weights), X)
    assert settings() == before
    assert all((given == copy).all() for given, copy in zip((X, y, weights), copies, strict=True))


@every()
def test_sparse_input_is_refused_clearly(model):
    X, y = rows(model)
    with pytest.raises(TypeError, match="Sparse input is not supported"):
        clone(model).fit(sparse.csr_array(X), y)


@every()
def test_pipelines_and_parallel_searches(model):
    X, y = rows(model)
    pipeline = make_pipeline(FunctionTransformer(), model)
    scores = cross_validate(pipeline, X, y, cv=2, error_score="raise")["test_score"]
    grid = {f"{pipeline.steps[-1][0]}__n_jobs": [None, 1]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise").fit(X, y)
    assert search.cv_results_["mean_test_score"] == pytest.approx(scores.mean())


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_from_several_threads_and_after_a_fork(two_blas_threads):
    known, limits = list(map(fit_and_answer, MODELS)), threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        results = [list(pool.map(fit_and_answer, MODELS))]
    assert threadpool_info() == limits
    if "fork" in multiprocessing.get_all_start_methods():
        context = multiprocessing.get_context("fork")
        queue = context.Queue()
        child = context.Process(target=lambda: queue.put(list(map(fit_and_answer, MODELS))))
        child.start()
        results.append(queue.get(timeout=120))
        child.join()
    for found in results:
        assert all((a == b).all() for a, b in zip(found, known, strict=True))
