"""The models that can be asked for by name. Nothing heavy is imported until one is made."""

import re
from typing import NamedTuple

from mixtura._text import suggestion


class Kind(NamedTuple):
    """A public class, or one for labels and one for numbers."""

    classes: tuple[str, ...]
    family: str | None = None  # the one that it is made for
    streams: bool = True  # whether it takes a table that is larger than memory
    wraps: bool = False  # whether it is nothing without an `estimator`
    member: str | None = None  # the kind of that, where it has a usual one


KINDS = {
    "gmm": Kind(("GaussianMixture",), "gaussian"),
    "student": Kind(("StudentMixture",), "student"),
    "binomial": Kind(("BinomialMixture",), "binomial"),
    "poisson": Kind(("PoissonMixture",), "poisson"),
    "mixture": Kind(("Mixture",)),
    "regression": Kind(("MixtureRegressor",)),
    "logistic": Kind(("MixtureClassifier",), "binomial"),
    "lda": Kind(("LinearDiscriminantAnalysis",)),
    "qda": Kind(("QuadraticDiscriminantAnalysis",)),
    "gaussian-nb": Kind(("GaussianNB",)),
    "bernoulli-nb": Kind(("BernoulliNB",)),
    "histogram-nb": Kind(("HistogramNB",)),
    "naive-bayes": Kind(("NaiveBayes",)),
    "bayes": Kind(("BayesClassifier",)),
    "ridge": Kind(("BayesianRidge",)),
    "tree": Kind(("DecisionTreeClassifier", "DecisionTreeRegressor"), streams=False),
    "bagging": Kind(("BaggingClassifier", "BaggingRegressor"), streams=False, member="tree"),
    "adaboost": Kind(("AdaBoostClassifier",), streams=False),
    "thresholded": Kind(("ThresholdedClassifier",), wraps=True),
}


def kind_named(name: str) -> Kind:
    """By its short name or its class. Case, hyphens and underscores do not count."""
    known = KINDS | {
        each: kind._replace(classes=(each,)) for kind in KINDS.values() for each in kind.classes
    }
    for key, kind in known.items():
        if _plain(key) == _plain(name):
            return kind
    raise ValueError(f"There is no model named {name!r}. {suggestion(name, known)}")


def _plain(name: str) -> str:
    return re.sub(r"[-_ ]", "", name).casefold()
