"""The registry: each kind of record that a file may hold, and the state that defines it.

The names here, and the arguments of each record's class, are the format. To rename or drop one,
add a step to the migration.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from sklearn.model_selection import KFold, LeaveOneOut, PredefinedSplit, StratifiedKFold

from mixtura._rules import require
from mixtura.bayes.fit import ClassFit
from mixtura.bayes.products import ByKind
from mixtura.bayes.tally import Tally
from mixtura.data.dataset import Moments
from mixtura.data.levels import Pool
from mixtura.data.profile import Profile
from mixtura.data.schema import Schema
from mixtura.em.fit import Fit
from mixtura.em.model import Model, Pair
from mixtura.estimators.bayes import discriminant
from mixtura.estimators.bayes import general as bayes
from mixtura.estimators.bayes import naive as naive_bayes
from mixtura.estimators.mixtures import density, regression
from mixtura.estimators.ridge import BayesianRidge
from mixtura.estimators.thresholded import ThresholdedClassifier
from mixtura.estimators.trees import bagging
from mixtura.estimators.trees import single as tree
from mixtura.estimators.trees.boosting import AdaBoostClassifier
from mixtura.families import DENSITIES, STORED, Family
from mixtura.findings import Finding, Setting
from mixtura.io.model_file import restore_models as models
from mixtura.io.origin import Origin
from mixtura.ridge.scatter import RootScatter
from mixtura.ridge.spectrum import Spectrum
from mixtura.trees.bag import Resampler
from mixtura.trees.tree import Tree

Fields = dict[str, Any]


@dataclass(frozen=True)
class Record:
    """A value whose fields are the arguments of its class. Without a check, its owner checks it."""

    cls: type
    check: Callable[[Any], None] | None = None

    def take_apart(self, value: Any) -> dict[str, Fields]:
        return {"state": _arguments(self.cls, value)}

    def put_together(self, settings: Fields, state: Fields) -> Any:
        value = self.cls(**state)  # a field that came after the file takes its default
        if self.check:
            self.check(value)
        return value


@dataclass(frozen=True)
class Fitted:
    """An estimator or a family: settings, and once it has seen data, state.

    `restore` checks the state, and then derives the other attributes from it.
    """

    cls: type
    state: str = ""
    restore: Callable[[Any], None] | None = None
    optional: str = ""

    def take_apart(self, value: Any) -> dict[str, Fields]:
        settings = _arguments(self.cls, value)
        needed = self.state.split()
        if not needed or not all(hasattr(value, name) for name in needed):
            return {"settings": settings}
        present = [name for name in self.optional.split() if name in vars(value)]
        state = {name: getattr(value, name) for name in needed + present}
        return {"settings": settings, "state": state}

    def put_together(self, settings: Fields, state: Fields) -> Any:
        value = self.cls(**settings)  # a setting that came after the file takes its default
        if state and self.restore:
            _check_names(self.cls, state, self.state, self.optional)
            vars(value).update(state)
            self.restore(value)
        return value


def _arguments(cls: type, value: Any) -> Fields:
    return {name: getattr(value, name) for name in _parameters(cls)}


@cache
def _parameters(cls: type) -> tuple[str, ...]:
    return tuple(inspect.signature(cls).parameters)


def _check_names(cls: type, state: Fields, needed: str, optional: str = "") -> None:
    for name in sorted({*needed.split()} - {*state}):
        require(False, f"a {cls.__name__} lacks its {name}")
    for name in sorted({*state} - {*needed.split(), *optional.split()}):
        require(False, f"a {cls.__name__} has an unknown part, {name!r:.60}")


def _declared(cls: type) -> dict[str, Record | Fitted]:
    """The kinds of a class that says itself what it stores, and checks that in ``verify``."""
    if not issubclass(cls, Family):
        return {cls.__name__: Record(cls, getattr(cls, "verify", None))}
    state = f"schema_ moments_ columns_ notes_ {cls.stored}"
    records = {name: kind for each in cls.records for name, kind in _declared(each).items()}
    return {cls.__name__: Fitted(cls, state, cls.verify, "cancelling_ floor"), **records}


def _model(cls: type, state: str, restore: Callable[[Any], None], optional: str = "") -> Fitted:
    return Fitted(cls, state, restore, f"origin_ {optional}")


_MIXTURE = "schema_ fit_"
_BAYES = "schema_ classes_ priors_ fit_"
_TREE = "schema_ tree_ has_missing_ ccp_alpha_ cv_results_ diagnostics_"
_BAGGING = "schema_ estimator_ estimators_ estimators_features_ resampler_ seeds_ diagnostics_"

_MODELS = {
    "GaussianMixture": _model(density.GaussianMixture, _MIXTURE, models.mixture),
    "BinomialMixture": _model(density.BinomialMixture, _MIXTURE, models.mixture),
    "PoissonMixture": _model(density.PoissonMixture, _MIXTURE, models.mixture),
    "Mixture": _model(density.Mixture, _MIXTURE, models.mixture),
    "MixtureRegressor": _model(
        regression.MixtureRegressor, f"{_MIXTURE} target_name_", models.mixture
    ),
    "MixtureClassifier": _model(
        regression.MixtureClassifier, f"{_MIXTURE} target_name_ classes_", models.mixture
    ),
    "BayesClassifier": _model(bayes.BayesClassifier, _BAYES, models.bayes),
    "LinearDiscriminantAnalysis": _model(
        discriminant.LinearDiscriminantAnalysis, _BAYES, models.bayes
    ),
    "QuadraticDiscriminantAnalysis": _model(
        discriminant.QuadraticDiscriminantAnalysis, _BAYES, models.bayes
    ),
    "GaussianNB": _model(naive_bayes.GaussianNB, _BAYES, models.bayes),
    "BernoulliNB": _model(naive_bayes.BernoulliNB, _BAYES, models.bayes),
    "HistogramNB": _model(naive_bayes.HistogramNB, _BAYES, models.bayes),
    "NaiveBayes": _model(naive_bayes.NaiveBayes, _BAYES, models.bayes),
    "BayesianRidge": _model(
        BayesianRidge,
        "schema_ target_name_ spectrum_ folds_ n_rows_ n_seen_ penalty_ curves_ coef_ intercept_ "
        "noise_variance_ residual_variance_ dof_ log_evidence_ effective_terms_ diagnostics_",
        models.ridge,
    ),
    "DecisionTreeClassifier": _model(tree.DecisionTreeClassifier, f"{_TREE} classes_", models.tree),
    "DecisionTreeRegressor": _model(tree.DecisionTreeRegressor, _TREE, models.tree),
    "BaggingClassifier": _model(
        bagging.BaggingClassifier,
        f"{_BAGGING} classes_",
        models.bagging,
        "oob_score_ oob_decision_function_",
    ),
    "BaggingRegressor": _model(
        bagging.BaggingRegressor, _BAGGING, models.bagging, "oob_score_ oob_prediction_"
    ),
    "AdaBoostClassifier": _model(
        AdaBoostClassifier,
        "schema_ classes_ estimator_ estimators_ estimator_errors_ estimator_weights_ seeds_ "
        "vote_scale_ leader_bonus_ history_ n_rows_ diagnostics_",
        models.boosting,
    ),
    "ThresholdedClassifier": _model(
        ThresholdedClassifier,
        "estimator_ positive_ threshold_ roc_ choice_ diagnostics_",
        models.thresholded,
    ),
}

_DECLARING = *(type(make()) for make in DENSITIES.values()), *STORED, ByKind

KINDS: dict[str, Record | Fitted] = {
    **_MODELS,
    **{name: kind for cls in _DECLARING for name, kind in _declared(cls).items()},
    # Columns
    "Pool": Record(Pool),
    "Schema": Record(Schema, models.schema),
    "Moments": Record(Moments),
    "Origin": Record(Origin, models.origin),
    # Fits
    "Finding": Record(Finding),
    "Setting": Record(Setting),
    "Model": Record(Model),
    "Pair": Record(Pair),
    "Fit": Record(Fit),
    "ClassFit": Record(ClassFit),
    "Tally": Record(Tally),
    "Profile": Record(Profile),
    "Spectrum": Record(Spectrum),
    "Scatter": Record(RootScatter),
    "Tree": Record(Tree),
    "Resampler": Record(Resampler),
    # The splitters that BayesianRidge takes as `cv`
    "KFold": Fitted(KFold),
    "StratifiedKFold": Fitted(StratifiedKFold),
    "LeaveOneOut": Fitted(LeaveOneOut),
    "PredefinedSplit": Fitted(PredefinedSplit),
}
NAMES = {kind.cls: name for name, kind in KINDS.items()}
MODELS = {kind.cls for kind in _MODELS.values()}
