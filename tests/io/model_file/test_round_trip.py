"""A loaded model is the one that was saved."""

import copy
import dataclasses
import io
import json
import pickle
import zipfile

import joblib
import numpy as np
import pandas as pd
import pytest
from saved_models import CASES, FOLDER, answers, arguments, fitted, rows
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

import mixtura as mx
from mixtura.findings import Finding, Setting, Text
from mixtura.io.model_file import FORMAT, MIGRATIONS
from mixtura.io.model_file.discreet import without_rows
from mixtura.io.model_file.kinds import MODELS

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")


def again(model):
    file = io.BytesIO()
    mx.save(model, file)
    return mx.load(file)


def assert_same(a, b, where="model"):
    """All the way down, so that state which the registry has missed is noticed."""
    if isinstance(a, Finding):
        assert (a.parts, a.fields()) == (b.parts, b.fields()), where
    if isinstance(a, str):
        assert a == b, where
        return
    assert type(a) is type(b), where
    if isinstance(a, BaseEstimator | KFold) or dataclasses.is_dataclass(a):
        for name in {*vars(a), *vars(b)}:
            assert_same(getattr(a, name), getattr(b, name), f"{where}.{name}")
    elif isinstance(a, pd.DataFrame):
        pd.testing.assert_frame_equal(a, b, check_exact=True, obj=where)
    elif isinstance(a, dict):
        assert_same(list(a.items()), list(b.items()), where)
    elif isinstance(a, list | tuple):
        for position, pair in enumerate(zip(a, b, strict=True)):
            assert_same(*pair, f"{where}[{position}]")
    else:
        np.testing.assert_array_equal(a, b, err_msg=where, strict=np.asarray(a).dtype.kind != "U")


def test_every_estimator_has_a_case():
    public = [getattr(mx, name) for name in mx.__all__ if name[0].isupper()]
    estimators = {c for c in public if isinstance(c, type) and issubclass(c, BaseEstimator)}
    assert estimators == MODELS == {type(fitted(name)) for name in CASES}


@pytest.mark.parametrize("name", CASES)
def test_a_loaded_model_is_identical(name):
    model = fitted(name)
    loaded = again(model)
    assert_same(without_rows(model), loaded)
    assert_same(answers(name, model, rows()), answers(name, loaded, rows()))
    assert repr(loaded.summary()) == repr(without_rows(model).summary())


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.mixtura")), ids=lambda path: path.stem)
def test_a_kept_file_gives_its_answers(path):
    model = mx.load(path)
    found = answers(path.stem, model, pd.read_csv(path.with_name("rows.csv")))
    for method, expected in json.loads(path.with_suffix(".json").read_text()).items():
        if found[method].dtype.kind == "f":
            np.testing.assert_allclose(found[method], expected, rtol=1e-9, atol=1e-12)
        else:
            assert found[method].tolist() == expected
    assert model.summary().sentences


def test_every_older_format_has_its_files_and_a_way_forward():
    assert all(any(FOLDER.glob(f"format_{number}/*.mixtura")) for number in range(1, FORMAT))
    assert sorted(MIGRATIONS) == list(range(1, FORMAT))


def test_the_sentences_of_format_1_become_findings():
    findings = mx.load(FOLDER / "format_1" / "gaussian_mixture.mixtura").diagnostics_
    assert findings[0] == "Column 'one' is constant, so it is left out."
    assert {type(finding) for finding in findings} == {Finding}


def test_a_finding_keeps_its_fields_and_its_settings():
    model, remedy = copy.deepcopy(fitted("ridge")), Text("Raise ", Setting("cv", 5), ".")
    model.diagnostics_ = [Finding("doubt", "It is odd.", remedy, 1, "a", [3, 4])]
    assert_same(model.diagnostics_, again(model).diagnostics_)


def test_the_file_is_json_and_arrays_and_the_same_each_time(tmp_path):
    first, second = tmp_path / "first.mixtura", tmp_path / "second.mixtura"
    mx.save(fitted("adaboost"), first)
    mx.save(fitted("adaboost"), str(second))
    assert first.read_bytes() == second.read_bytes()
    with zipfile.ZipFile(first) as zipped:
        text = zipped.read("model.json").decode()
        for name in set(zipped.namelist()) - {"model.json"}:
            assert np.load(zipped.open(name), allow_pickle=False).ndim == 1
    assert json.loads(text)["model"]["kind"] == "AdaBoostClassifier"
    assert "mixtura." not in text


@pytest.mark.parametrize("name", ["mixture_regressor", "naive_bayes", "bagging_classifier"])
def test_pickle_and_joblib_work_on_a_loaded_model(name, tmp_path):
    loaded = again(fitted(name))
    joblib.dump(loaded, tmp_path / "model.joblib")
    for other in (pickle.loads(pickle.dumps(loaded)), joblib.load(tmp_path / "model.joblib")):
        assert_same(answers(name, fitted(name), rows()), answers(name, other, rows()))


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (mx.GaussianMixture(np.int64(2), tol=np.float32(1e-3), random_state=0), None),
        (mx.GaussianMixture(np.arange(1, 3), ("full", "tied"), n_init=1, random_state=0), None),
        (mx.GaussianMixture({1, 2}, n_init=1, random_state=0), None),
        (mx.GaussianMixture(2, init={"means": np.eye(2), "weights": [0.5, 0.5]}), None),
        (mx.MixtureRegressor(1, columns=pd.Index(["a"]), gate="all", random_state=0), "y"),
        (mx.GaussianNB(priors=pd.Series({"no": 0.3, "yes": 0.7})), "answer"),
        (mx.HistogramNB([np.array([-9.0, 0, 9]), [-9, 1, 9]]), "answer"),
        (mx.DecisionTreeClassifier(class_weight={0: 2.0, 1: 1}), "flag"),
        (mx.BayesianRidge("cv", cv=KFold(3, shuffle=True, random_state=1)), "y"),
        (mx.BayesianRidge(0, fit_intercept=np.False_), "y"),
        (mx.ThresholdedClassifier(mx.GaussianNB(), np.inf), "answer"),
    ],
)
def test_settings_survive(estimator, target):
    table = rows()
    model = clone(estimator).fit(table[["a", "b"]], table.get(target))
    assert_same(model, again(model))


@pytest.mark.parametrize(
    "seed",
    [
        np.random.default_rng(1),
        np.random.RandomState(1),
        np.random.Generator(np.random.Philox(1)),
        np.random.Generator(np.random.MT19937(1)),
    ],
)
def test_a_random_generator_goes_on_where_it_was(seed):
    model = mx.GaussianMixture(2, n_init=1, random_state=seed).fit(rows()[["a"]].to_numpy())
    loaded = again(model)
    assert type(loaded.random_state) is type(seed)
    np.testing.assert_array_equal(loaded.sample(5)[0], model.sample(5)[0])
    assert not hasattr(loaded, "feature_names_in_")


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["<b>", "é\x00x"]),
        np.array(["no", "yes"], dtype=object),
        np.array([False, True]),
        np.array([-1.0, 1.0], dtype=np.float32),
        np.array([3, 200], dtype=np.uint8),
    ],
)
def test_labels_and_levels_keep_their_type(labels):
    table = rows()
    X = table[["a"]].assign(level=pd.Categorical(labels[table["flag"]]))
    model = mx.NaiveBayes().fit(X, labels[table["grade"] % 2])
    assert_same(model, again(model))


def test_dates_as_labels():
    days = np.array(["2024-01-31", "2024-02-01"], "datetime64[s]")
    model = mx.GaussianNB().fit(rows()[["a"]], days[rows()["flag"]])
    assert_same(model, again(model))


@pytest.mark.parametrize("name", ["lda", "ridge"])
def test_a_loaded_model_takes_more_rows(name):
    X, y, _ = arguments(name, rows(40))
    kept, loaded = copy.deepcopy(fitted(name)), again(fitted(name))
    assert_same(kept.partial_fit(X, y), loaded.partial_fit(X, y))


@pytest.mark.parametrize("name", ["poisson_mixture", "mixture"])
def test_a_loaded_mixture_gives_the_same_bootstrap(name):
    X = arguments(name, rows())[0]
    kept, loaded = (
        mx.bootstrap(model, X, n_resamples=3, random_state=0)
        for model in (fitted(name), again(fitted(name)))
    )
    assert repr(kept) == repr(loaded)


class Mine(mx.families.Poisson):
    pass


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        mx.BaggingClassifier(LogisticRegression(), 2),
        mx.BayesClassifier(Mine()),
    ],
)
def test_what_is_not_ours_is_refused_and_the_old_file_kept(estimator, tmp_path):
    path = tmp_path / "model.mixtura"
    path.write_bytes(b"old")
    model = clone(estimator).fit(rows()[["visits"]], rows()["answer"])
    with pytest.raises(mx.ModelFileError, match=r"cannot hold a (Logistic|Mine).*joblib"):
        mx.save(model, path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_model_that_would_not_load_is_not_saved(tmp_path):
    with pytest.raises(NotFittedError):
        mx.save(mx.GaussianMixture(), tmp_path / "model.mixtura")
    for name, late in {
        "poisson_regressor": {"family": "gaussian"},
        "qda": {"priors": None},
    }.items():
        with pytest.raises(mx.ModelFileError, match="fit it again"):
            mx.save(copy.deepcopy(fitted(name)).set_params(**late), tmp_path / "model.mixtura")
    assert not list(tmp_path.iterdir())
