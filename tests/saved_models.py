"""A small model of every kind, and the files of them that each later release must still open.

``python tests/saved_models.py`` writes the files of the current format, each with its answers.
Once a format has been released, its folder is never written again.
"""

import json
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import mixtura as mx
from mixtura.families import (
    Binomial,
    Categorical,
    Gaussian,
    Histogram,
    NegativeBinomial,
    Poisson,
    Product,
    ZeroInflated,
)
from mixtura.io.model_file import FORMAT

FOLDER = Path(__file__).parent / "io" / "model_file" / "saved"
QUICK = {"n_init": 2, "random_state": 0}
MEASURED, MIXED = ["a", "b"], ["a", "b", "visits", "flag", "colour"]
METHODS = [
    *("predict", "predict_proba", "decision_function", "predict_interval", "transform"),
    *("gate_proba", "score_samples"),
]

# For each name: the estimator, its columns, its target, and the vectors that it takes.
CASES = {
    "gaussian_mixture": (mx.GaussianMixture(range(1, 3), **QUICK), ["a", "b", "sum", "one"]),
    "gaussian_mixture_diag": (mx.GaussianMixture(2, ["diag", "spherical"], **QUICK), ["a", "gaps"]),
    "student_mixture": (mx.StudentMixture(2, "VEV", noise=True, **QUICK), ["a", "gaps"]),
    "gated_classes": (
        mx.Mixture(Product({"visits": ZeroInflated(NegativeBinomial())}), 2, gate=["a"], **QUICK),
        ["a", "visits", "flag", "colour"],
    ),
    "binomial_mixture": (mx.BinomialMixture(2, **QUICK), ["hits"], None, "trials"),
    "poisson_mixture": (mx.PoissonMixture(2, **QUICK), ["visits", "hits"]),
    "mixture": (mx.Mixture(None, 2, **QUICK), [*MIXED, "gaps"]),
    "mixture_of_parts": (
        mx.Mixture(Product({"a": Histogram(3), ("hits",): Binomial(20)}), 2, **QUICK),
        ["a", "b", "hits"],
    ),
    "mixture_regressor": (
        mx.MixtureRegressor(2, columns=["a", "colour"], gate=["b"], shared=["colour"], **QUICK),
        MIXED,
        "y",
    ),
    "binomial_regressor": (mx.MixtureRegressor(2, "binomial", **QUICK), ["a"], "hits", "trials"),
    "poisson_regressor": (mx.MixtureRegressor(2, "poisson", **QUICK), ["a"], "visits", "offset"),
    "student_regressor": (mx.MixtureRegressor(2, "student", df="separate", **QUICK), ["a"], "y"),
    "inflated_regressor": (
        mx.MixtureRegressor(1, "negative_binomial", ["a"], zero_inflation=["b"], **QUICK),
        ["a", "b"],
        "visits",
    ),
    "growth_mixture": (
        mx.MixtureRegressor(2, random_effects=["a"], **QUICK),
        ["a", "gaps"],
        "y",
        "groups",
    ),
    "multinomial_classifier": (mx.MixtureClassifier(2, penalty=1, **QUICK), MEASURED, "grade"),
    "mixture_classifier": (mx.MixtureClassifier(2, penalty=1, **QUICK), MEASURED, "answer"),
    "bayes_classifier": (mx.BayesClassifier(n_components=[1, 2], **QUICK), MIXED, "answer"),
    "bayes_of_levels": (mx.BayesClassifier(Categorical(1)), ["colour", "flag"], "grade"),
    "lda": (mx.LinearDiscriminantAnalysis(), ["a", "b", "sum"], "grade"),
    "qda": (mx.QuadraticDiscriminantAnalysis(priors="uniform"), ["a", "gaps"], "grade"),
    "gaussian_nb": (mx.GaussianNB(), ["a", "b", "one"], "flag"),
    "bernoulli_nb": (mx.BernoulliNB(), MEASURED, "answer"),
    "histogram_nb": (mx.HistogramNB(), ["a", "colour"], "answer"),
    "naive_bayes": (mx.NaiveBayes({"visits": Poisson(), "a": Gaussian("diag")}), MIXED, "grade"),
    "ridge": (mx.BayesianRidge("cv", cv=3), MIXED, "y"),
    "tree_classifier": (mx.DecisionTreeClassifier(ccp_alpha="cv", cv=3), MIXED, "grade"),
    "tree_regressor": (mx.DecisionTreeRegressor(max_depth=3), ["gaps", "colour"], "visits"),
    "bagging_classifier": (
        mx.BaggingClassifier(n_estimators=3, max_features=3, oob_score=True, random_state=0),
        MIXED,
        "grade",
    ),
    "bagging_regressor": (mx.BaggingRegressor(mx.BayesianRidge(), 2, random_state=0), MIXED, "y"),
    "adaboost": (mx.AdaBoostClassifier(n_estimators=4), MIXED, "grade"),
    "adaboost_of_bayes": (
        mx.AdaBoostClassifier(mx.GaussianNB(), n_estimators=2, random_state=0),
        ["a"],
        "answer",
    ),
    "thresholded": (mx.GaussianNB(), MEASURED, "answer"),
    "groups": (mx.GroupFinder(2, describe="answer", n_jobs=1), [*MIXED, "sum", "answer"]),
    "groups_with_target": (mx.GroupFinder(target="y", n_jobs=1), ["a", "colour", "y"]),
}


def rows(n=80):
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=n)
    a, b = (rng.normal(size=(2, n)) + [[3], [2]] * group[None]).round(3)
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "sum": a + b,
            "one": 1.0,
            "gaps": np.where(np.arange(n) % 7 == 3, np.nan, b),
            "visits": rng.poisson(1 + 6 * group),
            "flag": rng.binomial(1, 0.2 + 0.6 * group),
            "colour": np.where(rng.random(n) < 0.5, "red", np.array(["blue", "grün"])[group]),
            "trials": 10 + np.arange(n) % 5,
            "hits": rng.binomial(10, 0.2 + 0.5 * group),
            "offset": rng.random(n).round(2),
            "y": (a * (2 * group - 1) + rng.normal(size=n) / 3).round(3),
            "answer": np.where(a + rng.normal(size=n) > 1.5, "yes", "no"),
            "grade": np.digitize(b + rng.normal(size=n) / 2, [0.2, 1.8]),
            "groups": 2 * (np.arange(n) // 10) + group,
        }
    )


def arguments(name, table):
    """X, y and the vectors of a case."""
    _, columns, target, *vectors = (*CASES[name], None)
    y = None if target is None else table[target]
    return table[columns], y, {vector: table[vector] for vector in vectors if vector}


@cache
def fitted(name):
    estimator, (X, y, vectors) = CASES[name][0], arguments(name, rows())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", mx.FitWarning)
        if name == "thresholded":
            return mx.choose_threshold(estimator, X, y, max_fpr=0.2, cv=3)
        return estimator.fit(X, y, **vectors)


def answers(name, model, table):
    """What each of the model's methods says of these rows."""
    X, y, vectors = arguments(name, table)
    found = {}
    for method in (method for method in METHODS if hasattr(model, method)):
        outcome = [y] * (method == "score_samples" and y is not None)
        found[method] = getattr(model, method)(
            X, *outcome, **({} if method == "gate_proba" else vectors)
        )
    return found


def write():
    folder = FOLDER / f"format_{FORMAT}"
    folder.mkdir(parents=True, exist_ok=True)
    rows().head(8).to_csv(folder / "rows.csv", index=False)
    table = pd.read_csv(folder / "rows.csv")
    for name in CASES:
        mx.save(fitted(name), folder / f"{name}.mixtura")
        expected = {
            key: value.tolist() for key, value in answers(name, fitted(name), table).items()
        }
        (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write()
