"""What a model can do, as the plots, the report and the command line ask for it.

An estimator takes part by having a protocol's members. Each docstring names such a model in an
error.
"""

from collections.abc import Callable, Iterator
from inspect import get_annotations
from typing import TYPE_CHECKING, Any, Protocol, TypeGuard, TypeVar

import numpy as np
import pandas as pd
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from mixtura.data.schema import ColumnList, Schema
from mixtura.estimators.summary import Summary
from mixtura.families.base import Ellipsoids
from mixtura.families.formula import Formula
from mixtura.families.responses import Response
from mixtura.findings import Finding

if TYPE_CHECKING:
    from mixtura.estimators.finder.summary import GroupSummary
    from mixtura.estimators.finder.table import ColumnParts
    from mixtura.estimators.mixtures.cases import Cases
    from mixtura.trees.tree import Tree

Able = TypeVar("Able")
ByRow = Callable[..., np.ndarray]  # takes X, perhaps y, and the vectors that the fit took


class Estimator(Protocol):
    """an estimator of scikit-learn's kind"""

    fit: Callable[..., Any]
    get_params: Callable[..., dict[str, Any]]
    set_params: Callable[..., Any]
    predict: ByRow


class Summarised(Estimator, Protocol):
    """a model of mixtura"""

    diagnostics_: list[Finding]
    summary: Callable[..., Summary]


class OwnModel(Summarised, Protocol):
    """a model of mixtura, with no member from elsewhere"""

    schema_: Schema


class Counted(Protocol):
    """a model that knows how many rows it was fitted to"""

    n_rows_: int


class Targeted(Protocol):
    """a model that knows its target's name"""

    target_name_: str


class Folding(Protocol):
    """a model that may hold rows out within its fit, and keeps any groups whole when it does"""

    holds_out: bool


class Classifier(Estimator, Protocol):
    """a classifier"""

    classes_: np.ndarray


class Probabilities(Classifier, Protocol):
    """a classifier with probabilities"""

    predict_proba: ByRow


class LogProbabilities(Classifier, Protocol):
    """a classifier with probabilities that do not round to 1"""

    predict_log_proba: ByRow


class Decisions(Classifier, Protocol):
    """a classifier with decision_function or predict_proba"""

    decision_function: ByRow


class Thresholded(Classifier, Protocol):
    """a ThresholdedClassifier"""

    estimator_: Estimator
    positive_: Any
    threshold_: float
    roc_: pd.DataFrame | None
    choice_: dict[str, Any]


class Searches(Protocol):
    """a model, fitted or not, that chooses among numbers of components"""

    n_components: Any
    n_init: int | str


class HiddenClasses(Searches, Protocol):
    """a mixture, fitted or not"""

    responsibilities: ByRow


class AnyMixture(OwnModel, Protocol):
    """a mixture"""

    criterion: str
    n_components_: int
    n_parameters_: int
    n_subjects_: int | None
    weights_: np.ndarray
    vectors_: list[str]
    log_likelihood_: float
    converged_: bool
    history_: np.ndarray
    selection_: pd.DataFrame
    responsibilities: ByRow
    tail_probability: ByRow
    score_samples: ByRow
    bic: Callable[..., float]
    aic: Callable[..., float]
    icl: Callable[..., float]


class Clusters(AnyMixture, Protocol):
    """a mixture of distributions, such as a GaussianMixture"""

    ellipsoids: Callable[[ColumnList], Ellipsoids | None]
    item_probabilities: Callable[..., pd.DataFrame]


class Labelled(Clusters, Protocol):
    """a mixture that was fitted with labels="""

    label_names_: np.ndarray


class AnyRegression(OwnModel, Protocol):
    """a regression, or a mixture of them"""

    terms_: list[str]
    coef_: np.ndarray


class Regressions(AnyMixture, AnyRegression, Protocol):
    """a mixture of regressions"""

    response_: Response
    predict_components: ByRow


class Formulated(Regressions, Protocol):
    """a mixture that was fitted with formula="""

    formula_: Formula
    target_name_: str
    as_modelled: ByRow


class Gated(AnyMixture, Protocol):
    """a mixture that was fitted with gate="""

    gate_terms_: list[str]
    gate_coef_: np.ndarray
    gate_proba: ByRow


class Predictive(AnyRegression, Protocol):
    """a MixtureRegressor or a BayesianRidge"""

    predict_interval: ByRow
    score_samples: ByRow


class Ridge(Predictive, Targeted, Protocol):
    """a BayesianRidge"""

    penalty: float | str
    fit_intercept: bool
    penalty_: float
    curves_: pd.DataFrame
    predict_path: ByRow


class Finder(OwnModel, Protocol):
    """a GroupFinder"""

    n_groups_: int
    verdict_: str
    group_of_: np.ndarray
    mixture_: AnyMixture
    parts_: "ColumnParts"
    summary: Callable[[], "GroupSummary"]
    units_: dict[str, str]
    predict_proba: ByRow
    _cases: Callable[[Any], "Cases"]


class Laws(Finder, Protocol):
    """groups that were found with a target"""

    predict_laws: ByRow
    predict_target: ByRow


class Forecasts(OwnModel, Protocol):
    """a mixture of regressions, or groups that were found with a target"""

    forecast: Callable[..., pd.DataFrame]


class Importances(OwnModel, Protocol):
    """a tree or a committee of trees"""

    feature_importances_: np.ndarray


class AnyTree(Importances, Protocol):
    """a DecisionTreeClassifier or a DecisionTreeRegressor"""

    tree_: "Tree"
    ccp_alpha_: float
    cv_results_: pd.DataFrame | None
    apply: ByRow
    has_missing_: np.ndarray
    pruning_path: Callable[[], Bunch]


class Boosted(OwnModel, Classifier, Protocol):
    """an AdaBoostClassifier"""

    estimators_: list[Estimator]
    history_: pd.DataFrame
    staged_votes: Callable[..., Iterator[np.ndarray]]
    staged_row_weights: Callable[..., Iterator[np.ndarray]]


def supports(model: object, protocol: type[Able]) -> TypeGuard[Able]:
    """Unlike `isinstance`, this sees that scikit-learn withdraws members that do not apply."""
    return all(hasattr(model, name) for base in protocol.__mro__ for name in get_annotations(base))


def require(model: object, protocol: type[Able]) -> Able:
    """The model, if it is fitted and has this protocol."""
    check_is_fitted(model)
    if not supports(model, protocol):
        raise TypeError(f"This needs {protocol.__doc__}, and not a {type(model).__name__}.")
    return model


def likeliest(shares: np.ndarray) -> np.ndarray:
    """Each row's component, from responsibilities (n, K); -1 for noise, which has the rest."""
    return np.where(1 - shares.sum(axis=1) > shares.max(axis=1), -1, shares.argmax(axis=1))


def holds_out(model: object) -> bool:
    return supports(model, Folding) and model.holds_out


def unwrapped(model: Estimator) -> Estimator:
    """The classifier beneath a threshold. Any other model stands for itself."""
    return model.estimator_ if supports(model, Thresholded) else model
