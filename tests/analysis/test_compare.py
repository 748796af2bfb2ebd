"""`compare` against scikit-learn's cross-validation, and the ways in which folds can leak."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn import linear_model
from sklearn.datasets import load_diabetes, load_iris, make_classification
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import (
    KFold,
    RepeatedKFold,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_predict,
    cross_validate,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import mixtura as mx
from mixtura.analysis import compare_models

pytestmark = pytest.mark.filterwarnings("ignore::mixtura.FitWarning")


@pytest.fixture
def two():
    return make_classification(200, 5, flip_y=0.1, weights=[0.7], random_state=0)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_class_scores_are_those_of_scikit_learn(n_classes):
    X, y = make_classification(200, 6, n_informative=4, n_classes=n_classes, random_state=0)
    model, folds = (
        linear_model.LogisticRegression(),
        StratifiedKFold(4, shuffle=True, random_state=3),
    )
    names = {"accuracy": "accuracy", "auc": "roc_auc_ovr", "log_loss": "neg_log_loss"}
    wanted = cross_validate(model, X, y, cv=folds, scoring=names, return_train_score=True)
    result = mx.compare(X, y, [model], cv=4, random_state=3)
    line = result.loc["LogisticRegression"]
    for name in names:
        for ours, theirs in ((name, f"test_{name}"), (f"train_{name}", f"train_{name}")):
            assert line[ours] == pytest.approx(abs(wanted[theirs].mean()))
            assert line[f"{ours}_sd"] == pytest.approx(wanted[theirs].std(ddof=1))
    assert_array_equal(result.out_of_fold()["predicted"], cross_val_predict(model, X, y, cv=folds))
    assert list(result.index) == ["LogisticRegression", "baseline"]
    assert not hasattr(model, "coef_")


def test_regression_scores():
    X, y = load_diabetes(return_X_y=True)
    models = {
        "ours": make_pipeline(StandardScaler(), mx.BayesianRidge(noise_variance=3000)),
        "theirs": linear_model.BayesianRidge(),
        "plain": linear_model.Ridge(),
    }
    result = mx.compare(X, y, models, cv=3, level=0.8)
    for name in ("ours", "theirs"):
        wanted = []
        for train, test in KFold(3, shuffle=True, random_state=0).split(X):
            mean, std = models[name].fit(X[train], y[train]).predict(X[test], return_std=True)
            error = y[test] - mean
            inside = np.abs(error) <= norm.ppf(0.9) * std
            wanted.append(
                [np.mean(error**2) ** 0.5, norm.logpdf(error, 0, std).mean(), inside.mean()]
            )
        got = result.loc[name, ["rmse", "log_likelihood", "coverage"]].astype(float)
        assert_allclose(got, np.mean(wanted, axis=0))
    assert np.isnan(result.at["plain", "coverage"])
    assert result.at["baseline", "rmse"] == pytest.approx(y.std(), rel=0.02)


def test_spambase_on_the_reference_folds():
    table = reference.table("spambase.csv")
    models = {"bernoulli": mx.BernoulliNB(), "histogram": mx.HistogramNB("class_means")}
    folds = StratifiedKFold(10, shuffle=True, random_state=42)
    with pytest.warns(mx.FitWarning, match="Duplicate rows span folds"):
        result = mx.compare(table.iloc[:, :-1].to_numpy(), table["type"], models, cv=folds)
    for name in models:
        wanted = reference.expected("naive_bayes_spambase")[name]["cross_validation"]
        assert result.at[name, "accuracy"] == pytest.approx(wanted["mean_test_accuracy"])
        assert result.at[name, "train_accuracy"] == pytest.approx(wanted["mean_train_accuracy"])


def test_all_our_classifiers_take_part(two):
    result = mx.compare(*two, cv=3)
    ours = {name for name in mx.__all__ if hasattr(getattr(mx, name), "predict_proba")}
    ours = {name for name in ours if name.endswith(("Classifier", "NB", "Analysis", "Bayes"))}
    assert set(result.index) == ours - {"ThresholdedClassifier"} | {"baseline"}
    assert (result["reason"] == "").all()
    assert result["auc"].is_monotonic_decreasing
    assert result.index[-1] == "baseline"


def test_log_likelihood_sees_crossing_lines_where_rmse_cannot():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 300)
    y = np.where(np.arange(300) % 2, 2, -2) * x + rng.normal(0, 0.2, 300)
    result = mx.compare(x[:, None], y, cv=3, rank_by="log_likelihood")
    assert result.best.startswith("MixtureRegressor")
    assert (
        result.at[result.best, "log_likelihood"] > result.at["BayesianRidge", "log_likelihood"] + 1
    )
    assert result.refit().n_components_ == 2


def test_selecting_columns_inside_the_folds_finds_nothing_in_noise():
    rng = np.random.default_rng(0)
    model = make_pipeline(SelectKBest(k=20), mx.GaussianNB())
    with pytest.warns(mx.FitWarning, match="no model clearly beats the baseline"):
        result = mx.compare(rng.normal(size=(100, 2000)), np.arange(100) % 2, model, cv=5)
    assert result.at["GaussianNB", "train_auc"] > 0.95
    assert result.at["GaussianNB", "auc"] < 0.65


@pytest.mark.parametrize("n_units", [150, 1500])
def test_copies_and_groups_stay_in_one_fold(n_units):
    rng = np.random.default_rng(0)
    unit = rng.permutation(np.repeat(np.arange(n_units), rng.integers(1, 5, n_units)))
    X, y = rng.normal(size=(n_units, 3))[unit], rng.integers(2, size=n_units)[unit]
    noisy, memoriser = X + rng.normal(0, 1e-3, X.shape), KNeighborsClassifier(1)
    with pytest.warns(mx.FitWarning, match="Duplicate rows: .* one fold"):
        copies = mx.compare(X, y, memoriser, cv=3)
    for result in (copies, mx.compare(noisy, y, memoriser, cv=3, groups=unit)):
        assert (result.out_of_fold().groupby(unit)["fold"].nunique() == 1).all()
        assert result.at["KNeighborsClassifier", "accuracy"] < 0.62
        assert result.at["baseline", "accuracy_sd"] < 0.02
    with pytest.warns(mx.FitWarning, match="span folds.*too good"):
        assert mx.compare(X, y, memoriser, cv=KFold(3))["accuracy"].max() > 0.8
    with pytest.raises(ValueError, match="a group on both sides"):
        mx.compare(X, y, memoriser, cv=list(KFold(3).split(X)), groups=unit)


def test_rows_that_agree_by_chance_are_split_like_any_others():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(300, 2))
    y = (X[:, 0] + (rng.random(300) < 0.1)) % 2
    with pytest.warns(mx.FitWarning, match="chance explains it"):
        assert mx.compare(X, y, mx.BernoulliNB(), cv=3)["accuracy"].max() > 0.85


def test_weights_count_in_fits_and_scores(two):
    X, y = two
    weights = np.arange(200) % 3
    result = mx.compare(
        X, y, [mx.GaussianNB(), KNeighborsClassifier()], cv=3, sample_weight=weights
    )
    copy_of = np.repeat(np.arange(200), weights)
    splits = [[np.flatnonzero(np.isin(copy_of, rows)) for rows in pair] for pair in result.splits]
    repeated = mx.compare(X[copy_of], y[copy_of], mx.GaussianNB(), cv=splits)
    assert_allclose(result.fold_scores, repeated.fold_scores)
    assert "takes no sample_weight" in result.at["KNeighborsClassifier", "reason"]


def test_a_model_that_cannot_fit_gives_its_reason_and_the_tables_row(two):
    X, y = two
    X[:, 2], X[177, 2] = np.arange(200) % 4, 0.5
    counts = mx.NaiveBayes({2: mx.families.Poisson()})
    result = mx.compare(X, y, [counts, mx.GaussianNB()], cv=3)
    assert "column 2 has 0.5 in row 177" in result.at["NaiveBayes", "reason"]
    assert result.index[-1] == "NaiveBayes"
    assert result.best == "GaussianNB"
    assert "row 177" in str(result)
    with pytest.raises(ValueError, match=r"No model could be scored.*row 177"):
        mx.compare(X, y, counts, cv=3).refit()


def test_a_warning_from_a_fold_names_the_tables_row(two):
    X, y = two
    X[177, 2] = 9999
    warning = mx.compare(X, y, mx.GaussianNB(), cv=3).at["GaussianNB", "warning"]
    assert warning.startswith("In 2 of 3 folds: Column 2 has 9999 in row 177")


def test_a_class_that_a_fold_never_saw():
    X, y = load_iris(return_X_y=True)
    y = np.array(["b", "c", "d"])[y]
    y[0] = "a"
    with pytest.warns(mx.FitWarning, match=r"'a' \(1 row\)"):
        result = mx.compare(X, y, [mx.LinearDiscriminantAnalysis(), SVC()], cv=3)
    assert (result["accuracy"].drop("baseline") > 0.9).all()
    assert result.roc("SVC", positive="b").query("fpr <= 0.01")["tpr"].max() > 0.9
    assert "log_odds_d" in result.out_of_fold()


@pytest.mark.parametrize(
    "form", [pl.DataFrame, pa.table, lambda d: pd.DataFrame(d).to_numpy().tolist()]
)
def test_any_table(two, form):
    X, y = two
    columns = {"size": X[:, 0], "kind": np.where(X[:, 1] > 0, "p", "q").tolist()}
    frame = pd.DataFrame(columns, index=np.arange(200)[::-1])
    wanted = mx.compare(frame, pd.Series(y, frame.index), mx.NaiveBayes(), cv=3)
    assert_allclose(
        mx.compare(form(columns), y, mx.NaiveBayes(), cv=3).fold_scores, wanted.fold_scores
    )


@pytest.mark.parametrize(
    ("cv", "held_out"), [(TimeSeriesSplit(3), 150), (RepeatedKFold(n_splits=2, n_repeats=2), 200)]
)
def test_splitters_that_are_no_partition(two, cv, held_out):
    assert len(mx.compare(*two, mx.GaussianNB(), cv=cv).out_of_fold()) == held_out


def test_the_result_is_a_frame_that_repeats_and_pickles(two):
    models = [mx.BaggingClassifier(), mx.BaggingClassifier(n_estimators=3)]
    result = pickle.loads(pickle.dumps(mx.compare(*two, models, cv=3)))
    assert_array_equal(result.fold_scores, mx.compare(*two, models, cv=3).fold_scores)
    assert type(result.sort_values("accuracy")) is type(result.head()) is pd.DataFrame
    assert result.refit("BaggingClassifier 2").n_estimators == 3
    with pytest.raises(ValueError, match="Did you mean 'BaggingClassifier'"):
        result.roc("baggingclasifier")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": [mx.GaussianNB(), mx.BayesianRidge()]}, "all classification or all regression"),
        ({"models": [mx.GaussianNB]}, "must be a classifier or a regressor"),
        ({"rank_by": "rmse"}, "rank_by must be"),
        ({"cv": 1}, "cv must be"),
        ({"groups": np.zeros(200)}, "at least 2 groups"),
        ({"y": np.ones(200)}, "one class"),
        ({"y": [*map(str, range(199)), "?"]}, r"'\?' in row 199"),
        ({"y": [0, 1, None, 1] * 50}, "row 2"),
    ],
)
def test_bad_calls(two, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mx.compare(**{"X": two[0], "y": two[1], **settings})


def test_the_short_search_still_finds_two_experts():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    y = X[:, 0] * X[:, 1] > 0
    result = mx.compare(X, y, cv=3)
    assert result.at["MixtureClassifier", "auc"] > 0.95
    assert result.at["LinearDiscriminantAnalysis", "auc"] < 0.65


def test_the_boosted_entrant_can_tell_many_classes_apart():
    y = np.arange(480) % 12
    X = np.random.default_rng(0).normal(size=(480, 2)) + 6 * np.c_[y % 4, y // 4]
    model = compare_models.ours(np.arange(12), 1)["AdaBoostClassifier"]
    assert model.fit(X[:240], y[:240]).score(X[240:], y[240:]) > 0.9
    assert compare_models.ours(np.arange(2), 1)["AdaBoostClassifier"].estimator is None


def test_a_table_of_counts_scores_as_its_repeated_rows_do():
    cells = np.array([[a, b, label] for a in (0, 1) for b in (0, 1) for label in (0, 1)])
    counts = np.array([90, 10, 60, 40, 40, 60, 10, 90])
    repeated, models = np.repeat(cells, counts, axis=0), [mx.BernoulliNB()]
    found = mx.compare(cells[:, :2], cells[:, 2], models, sample_weight=counts, random_state=0)
    known = mx.compare(repeated[:, :2], repeated[:, 2], models, random_state=0)
    assert found[["auc", "log_loss"]].to_numpy() == pytest.approx(
        known[["auc", "log_loss"]].to_numpy()
    )
    ours, theirs = (each.choose_threshold("BernoulliNB", max_fpr=0.3) for each in (found, known))
    assert ours.roc_["tpr"].to_numpy() == pytest.approx(theirs.roc_["tpr"].to_numpy())


def visits(n_patients=60):
    rng = np.random.default_rng(0)
    patient = rng.permutation(np.repeat(np.arange(n_patients), 5))
    x = rng.normal(size=(n_patients, 4))[patient] + rng.normal(0, 0.01, (len(patient), 4))
    return pd.DataFrame(x, columns=list("abcd")), rng.integers(2, size=n_patients)[patient], patient


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("patient_id", int),
        ("CustomerNo", float),
        ("subject", "s{}".format),
        ("ref", "P{:03}".format),
    ],
)
def test_a_repeating_identifier_keeps_its_rows_in_one_fold(name, form):
    X, y, patient = visits()
    X[name], X["visit_id"] = [*map(form, patient)], np.arange(300)
    model = mx.BaggingClassifier(oob_score=True, n_estimators=20)
    result = mx.compare(X, y, model, cv=3)
    assert (result.out_of_fold().groupby(patient)["fold"].nunique() == 1).all()
    assert result.at["BaggingClassifier", "auc"] < 0.7
    assert (result.diagnostics[0].kind, result.diagnostics[0].column) == ("grouped", name)
    assert result.refit().oob_score_ < 0.7
    assert mx.choose_threshold(model, X, y, max_fpr=0.1, cv=3).choice_["auc"] < 0.7
    assert mx.compare(X, y, model, cv=KFold(3)).diagnostics[0].kind == "identifier_spans_folds"


@pytest.mark.parametrize("name", ["region_id", "student", "age", "days_as_customer"])
def test_a_category_or_a_measurement_is_no_identifier(two, name):
    X = pd.DataFrame(two[0]).add_prefix("x")
    X[name] = np.arange(200) % (6 if name in ("region_id", "student") else 40)
    assert mx.compare(X, two[1], mx.GaussianNB(), cv=3).diagnostics == []


def test_of_two_identifiers_that_cross_the_finer_one_is_kept_whole():
    X, y, patient = visits()
    X = X.assign(doctor_id=np.arange(300) % 20, patient_id=patient)
    findings = mx.compare(X, y, mx.GaussianNB(), cv=3).diagnostics[:2]
    assert [(each.kind, each.column) for each in findings] == [
        ("grouped", "patient_id"),
        ("identifier_spans_folds", "doctor_id"),
    ]


@pytest.mark.parametrize("classes", [True, False])
def test_every_model_of_ours_is_scored_on_gaps_and_rare_levels(classes):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=200), "city": rng.zipf(1.5, 200).astype(str) + "ville"})
    y = X["x"] + rng.normal(size=200)
    result = mx.compare(X.mask(rng.random(X.shape) < 0.1), y > 0 if classes else y, cv=2)
    assert result.errors == {}
    assert len(result.refit().schema_.levels[1]) < 10 < X["city"].nunique()


def lines_with_a_redundant_column():
    X, y, *_ = mx.datasets.crossing_lines(240, random_state=0)
    return pd.DataFrame({"x": X[:, 0], "twice": 2 * X[:, 0], "kind": np.resize([*"aab"], 240)}), y


@pytest.mark.filterwarnings("ignore::mixtura.FitWarning")
def test_folds_side_by_side_give_the_same_scores_and_warnings():
    one, two = (mx.compare(*lines_with_a_redundant_column(), cv=3, n_jobs=n) for n in (1, 2))
    assert "In 3 of 3 folds: Column 'twice'" in one.at["MixtureRegressor", "warning"]
    pd.testing.assert_frame_equal(one.drop(columns="seconds"), two.drop(columns="seconds"))


@pytest.mark.filterwarnings("ignore::mixtura.FitWarning")
def test_a_dear_table_cuts_short_the_folds_but_not_the_last_fit(monkeypatch):
    monkeypatch.setattr(compare_models, "FOLD_WORK", 1)
    monkeypatch.setattr(compare_models, "FEWEST_UPDATES", 3)
    X, y, *_ = mx.datasets.crossing_lines(240, random_state=0)
    result = mx.compare(X, y, cv=2, n_jobs=1)
    assert "gave mixtures 3 updates" in result.summary().sentences[0]
    assert not result["warning"].str.contains("converge").any()
    last = result.refit("MixtureRegressor")
    assert last.converged_
    assert last.summary().parameters["std_error"].notna().all()


@pytest.mark.filterwarnings("ignore::mixtura.FitWarning")
def test_the_rows_behind_a_training_score_keep_the_shares_of_the_classes(monkeypatch):
    monkeypatch.setattr(compare_models, "MOST_TRAINED", 20)
    monkeypatch.setattr(compare_models, "ours", lambda *_: {"naive": mx.GaussianNB()})
    y = np.arange(400) % 20 == 7
    X = np.random.default_rng(0).normal(20 * y)[:, None]
    assert (mx.compare(X, y).fold_scores.loc["naive", "train_auc"] == 1).all()
