"""The names by which the command line knows the models. Nothing heavy is imported here."""

import re

from mixtura._text import suggestion

# Where a short name has two classes, the first is for labels and the second for numbers.
SHORT_NAMES = {
    "gmm": ["GaussianMixture"],
    "binomial": ["BinomialMixture"],
    "poisson": ["PoissonMixture"],
    "mixture": ["Mixture"],
    "regression": ["MixtureRegressor"],
    "logistic": ["MixtureClassifier"],
    "lda": ["LinearDiscriminantAnalysis"],
    "qda": ["QuadraticDiscriminantAnalysis"],
    "gaussian-nb": ["GaussianNB"],
    "bernoulli-nb": ["BernoulliNB"],
    "histogram-nb": ["HistogramNB"],
    "naive-bayes": ["NaiveBayes"],
    "bayes": ["BayesClassifier"],
    "ridge": ["BayesianRidge"],
    "tree": ["DecisionTreeClassifier", "DecisionTreeRegressor"],
    "bagging": ["BaggingClassifier", "BaggingRegressor"],
    "adaboost": ["AdaBoostClassifier"],
    "thresholded": ["ThresholdedClassifier"],
}
CLASS_NAMES = [name for names in SHORT_NAMES.values() for name in names]
FAMILIES = ["gaussian", "binomial", "poisson", "categorical", "histogram"]

# Settings that --set leaves to a flag of their own.
OWN_FLAGS = {
    "columns": "--columns",
    "gate": "--gate",
    "shared": "--shared",
    "family": "--family",
    "random_state": "--seed",
    "n_jobs": "--jobs",
    "verbose": "--quiet",
}


def classes_named(name: str) -> list[str]:
    """The class, or the two, that a name stands for. Case, hyphens and underscores do not count."""
    known = SHORT_NAMES | {name: [name] for name in CLASS_NAMES}
    for key, classes in known.items():
        if _plain(key) == _plain(name):
            return classes
    raise ValueError(f"There is no model named {name!r}. {suggestion(name, known)}")


def _plain(name: str) -> str:
    return re.sub(r"[-_ ]", "", name).casefold()
