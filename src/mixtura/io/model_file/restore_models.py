"""What each kind of estimator stores, the checks on it, and the attributes that follow from it.

An estimator has the parts of all its base classes, and they are restored in the order of this file.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier

from mixtura import _nested
from mixtura import _rules as rules
from mixtura._rules import ANY, POSITIVE, floats, instance, require, require_of
from mixtura.bayes.fit import ClassFit
from mixtura.bayes.tally import Tally
from mixtura.data.cells import MAX_COLUMNS
from mixtura.data.checks import MAX_CLASSES, check_choice, check_number
from mixtura.data.dataset import Moments
from mixtura.data.profile import Profile
from mixtura.data.schema import Schema
from mixtura.em.candidate import CRITERIA
from mixtura.em.fit import MAX_PARAMETER_CELLS, Fit
from mixtura.em.model import Model, Pair
from mixtura.em.plan import MAX_COMPONENTS
from mixtura.estimators.bayes.base import BaseBayes
from mixtura.estimators.bayes.discriminant import LinearDiscriminantAnalysis
from mixtura.estimators.bayes.naive import BernoulliNB, HistogramNB
from mixtura.estimators.inputs import TableEstimator, take_schema
from mixtura.estimators.mixtures.base import BaseMixture
from mixtura.estimators.mixtures.conditional import ConditionalMixture
from mixtura.estimators.mixtures.density import DensityMixture
from mixtura.estimators.ridge import BayesianRidge
from mixtura.estimators.thresholded import ThresholdedClassifier, gives_scores
from mixtura.estimators.trees.bagging import BaseBagging
from mixtura.estimators.trees.base import BaseTree, TreeModel
from mixtura.estimators.trees.boosting import AdaBoostClassifier
from mixtura.estimators.trees.committee import is_own_tree
from mixtura.families import Family
from mixtura.families.formula import Formula
from mixtura.families.saved import verify_place
from mixtura.io.origin import Origin
from mixtura.ridge.scatter import RootScatter
from mixtura.ridge.spectrum import Spectrum
from mixtura.trees.bag import Resampler
from mixtura.trees.tree import Tree, level_counts

MAX_CELLS = 8 * MAX_PARAMETER_CELLS  # of attributes, which also cover the columns left out


Restore = Callable[[Any], None]


class StoredPart(NamedTuple):
    base: type
    state: str
    optional: str
    restore: Restore


PARTS: list[StoredPart] = []


def stores(base: type, state: str = "", optional: str = "") -> Callable[[Restore], Restore]:
    def register(restore: Restore) -> Restore:
        PARTS.append(StoredPart(base, state, optional, restore))
        return restore

    return register


def origin(value: Origin) -> None:
    rules.named_texts(value, "roles left_out units decimals")
    rules.texts(value, "missing")
    rules.counts(value, "n_rows n_rows_without_target" + " n_trials" * (value.n_trials is not None))
    require("target" in value.roles or not value.n_rows_without_target, "it has no target")


@stores(BaseEstimator, optional="origin_")
def common(model: Any) -> None:
    """The state that several kinds of model have."""
    state = vars(model)
    for name, kind in {"schema_": Schema, "origin_": Origin, "target_name_": str}.items():
        if name in state:
            instance(model, name, kind)
    if "diagnostics_" in state:
        instance(model, "diagnostics_", list)
        rules.texts(model, "diagnostics_")
    if "schema_" in state:
        take_schema(model, model.schema_)


@stores(ClassifierMixin, "classes_")
def classifier(model: Any) -> None:
    instance(model, "classes_", np.ndarray)
    classes = model.classes_
    sound = classes.ndim == 1 and 0 < len(classes) <= MAX_CLASSES
    sound = sound and all(map(np.isscalar, classes)) and (classes == classes).all()
    require(sound and (classes[:-1] < classes[1:]).all(), "its classes are not sorted labels")


def _check_is_its_family(family: Family, asked: list[Family]) -> None:
    """An estimator's methods count on the kind of family that its settings ask for."""
    suits = any(type(own) is type(family) and _facts(own) == _facts(family) for own in asked)
    require(suits, f"its settings do not ask for such a {type(family).__name__}")


def _facts(family: Family) -> tuple[object, ...]:
    return () if family.composite else (family.title, family.correlated, family.pooled)


@stores(BaseMixture, "schema_ fit_")
@stores(ConditionalMixture, "target_name_", "formula_")
def mixture(model: Any) -> None:
    instance(model, "fit_", Fit)
    fit = model.fit_
    instance(fit, "model", Model)
    instance(fit, "params", Pair)
    floats(fit, "shares", ANY, low=0, high=1 + 1e-9)
    k, gate, family = len(fit.shares), fit.model.gate, fit.model.family
    require(0 < k <= MAX_COMPONENTS, "it has an impossible number of components")
    if "formula_" in vars(model):
        instance(model, "formula_", Formula)
    asked = model._models()
    _check_is_its_family(family, [own.family for own in asked])
    _check_is_its_family(gate, [own.gate for own in asked])
    verify_place(family, asked[0].family.place, model.schema_)
    verify_place(gate, "gate", model.schema_)
    gate.verify_params(fit.params.gate, k)
    family.verify_params(fit.params.components, k)
    require(family.n_cells(k) + gate.n_cells(k) <= MAX_CELLS, "it has too many parameters")
    family.verify_uncertainty(fit.uncertainty, k)
    if is_classifier(model):
        require(family.n_predictors == len(model.classes_) - 1, "it has other classes than its fit")
    check_choice("criterion", model.criterion, CRITERIA)
    _check_record(fit)
    model._publish()


@stores(DensityMixture, optional="label_names_")
def density_mixture(model: Any) -> None:
    if (names := vars(model).get("label_names_")) is not None:
        sound = type(names) is np.ndarray and names.ndim == 1 and len(names) <= model.n_components_
        require_of(model, "label_names_", sound, "does not name its components")


def _check_record(fit: Fit) -> None:
    """What a mixture's summary tells of the search."""
    rules.array(fit, "history", np.float64, ANY)
    instance(fit, "converged", bool, np.bool_)
    rules.counts(fit, "n_rows n_starts n_empty" + " n_subjects" * (fit.n_subjects is not None))
    rules.numbers(fit, "weight", low=0)
    rules.texts(fit, "vectors findings withheld")
    if fit.errors is not None:
        n_terms = sum(map(len, fit.model.terms(fit.params)))
        n_terms += fit.model.gate.input_names is not None and len(fit.errors) > n_terms  # weights
        rules.array(fit, "errors", np.float64, n_terms, len(fit.shares))
    if fit.differences is not None:
        floats(fit, "differences", 0 if fit.errors is None else len(fit.errors), 2, low=0)
    if fit.root is not None:
        origins = tuple(chart.origin for chart in fit.model.charts(fit.params))
        floats(fit, "root", len(_nested.flatten(origins, keep=0)), ANY)
    columns = {
        "i": "n_components n_parameters",
        "f": "log_likelihood bic abic aic icl",
        "b": "converged collapsed chosen" + " dropped" * ("dropped" in fit.selection),
    }
    rules.frame(fit, "selection", columns)
    chosen = fit.selection.loc[fit.selection["chosen"], "n_components"].tolist()
    require_of(fit, "selection", chosen == [len(fit.shares)], "does not choose this fit")
    rules.frame(fit, "maxima", {"f": "log_likelihood", "i": "starts", "b": "collapsed converged"})


@stores(BernoulliNB)
@stores(HistogramNB)
def smoothed(model: Any) -> None:
    check_number("alpha", model.alpha, 0)


@stores(BaseBayes, "schema_ priors_ fit_")
def bayes(model: Any) -> None:
    instance(model, "fit_", ClassFit)
    fit, n_classes = model.fit_, len(model.classes_)
    rules.indices(fit, "owner", ANY, below=n_classes)
    k, family = len(fit.owner), fit.family
    each_has_one = (np.diff(fit.owner) >= 0).all() and len(np.unique(fit.owner)) == n_classes > 1
    require_of(fit, "owner", each_has_one, "does not give each class its components")
    require(k == n_classes or max(model._sizes()) > 1, "it has too many components")
    floats(fit, "shares", k, low=0, high=1)
    rules.texts(fit, "findings")
    rules.counts(fit, "n_iter")
    rules.numbers(fit, "shrinkage", low=0)
    terms = encoding.schema if (encoding := model._encoding(model.schema_)) else model.schema_
    _check_is_its_family(family, [model._family_of(terms)])
    verify_place(family, "density", terms)
    family.verify_params(fit.params, k)
    cells = family.n_cells(min(map(len, _nested.arrays(fit.params)))) + k * len(terms)
    require(cells <= MAX_CELLS, "it has too many parameters")
    _check_tally(fit, n_classes, len(terms))
    if isinstance(model, LinearDiscriminantAnalysis) and model.n_components is not None:
        check_number("n_components", model.n_components, 1, min(k - 1, len(terms)), whole=True)
    floats(model, "priors_", n_classes)
    stored = model.priors_
    model._publish()
    require(np.allclose(model.priors_, stored, 1e-12, 0), "its settings ask for other priors")


def _check_tally(fit: ClassFit, n_classes: int, width: int) -> None:
    """What `partial_fit` adds to, and the summary describes."""
    instance(fit, "tally", Tally)
    tally = fit.tally
    instance(tally, "profile", Profile)
    profile = tally.profile
    floats(profile, "n_rows weight", n_classes, low=0)
    require_of(profile, "weight", profile.weight.any(), "is zero")
    rules.array(profile, "anchor skew kurtosis", np.float64, n_classes, width)
    instance(profile, "moments", Moments)
    rules.moments(profile.moments, n_classes, width)
    if profile.products is not None:
        matrices = 1 if len(profile.products) == 1 else n_classes
        rules.array(profile, "products", np.float64, matrices, width, width)
    instance(tally, "storage", np.ndarray)
    rules.counts(tally, "n_missing")
    if tally.counts is not None:
        for own, sums in zip(*map(fit.family.pieces, (fit.params, tally.counts)), strict=True):
            for counts in _nested.arrays(sums.params):
                sound = rules.is_array(counts, np.float64, *own.params[0].shape)
                require_of(tally, "counts", sound, "does not match the parameters")


@stores(
    BayesianRidge,
    "schema_ target_name_ spectrum_ folds_ known_ n_gaps_ n_rows_ n_seen_ penalty_ curves_ "
    "coef_ intercept_ "
    "noise_variance_ residual_variance_ dof_ log_evidence_ effective_terms_ diagnostics_",
    optional="notes_",
)
def ridge(model: Any) -> None:
    rules.texts(model, "notes_")
    model._check_settings()
    p = int(np.maximum(level_counts(model.schema_), 1).sum())
    require(p <= MAX_COLUMNS, "it has too many terms")
    floats(model, "coef_", p)
    rules.counts(model, "n_rows_ n_seen_")
    rules.numbers(model, "intercept_ effective_terms_")
    rules.numbers(model, "penalty_ noise_variance_ residual_variance_", low=0)
    require(type(model.dof_) is float and model.dof_ >= 1, "its degrees of freedom are impossible")
    instance(model, "log_evidence_", float)
    rules.frame(model, "curves_", {"f": " ".join({"penalty", "log_evidence", *model.curves_})})
    instance(model, "spectrum_", Spectrum)
    spectrum = model.spectrum_
    floats(spectrum, "center", p + 1)
    floats(spectrum, "gain", p, low=0)
    floats(spectrum, "singular", ANY, low=0)
    floats(spectrum, "projection", spectrum.rank)
    floats(spectrum, "axes", spectrum.rank, p)
    rules.numbers(spectrum, "residual total", low=0)
    rules.numbers(spectrum, "weight", low=POSITIVE)
    instance(spectrum, "centred", bool)
    require(model.penalty_ or not spectrum.deficient, "its rows do not determine its coefficients")
    require_of(model, "folds_", rules.is_list_of(model.folds_, RootScatter), "holds something else")
    require(any(fold.weight for fold in model.folds_), "it has no rows")
    instance(model, "known_", RootScatter, None)
    rules.indices(model, "n_gaps_", len(model.schema_), below=2**62)
    for fold in filter(None, [*model.folds_, model.known_]):
        rules.numbers(fold, "weight", low=0)
        floats(fold, "mean", p + 1)
        floats(fold, "root", ANY, p + 1)
    model._publish()


@stores(TreeModel, "schema_ diagnostics_", optional="notes_ n_missing_")
def tree_model(model: Any) -> None:
    rules.texts(model, "notes_")
    rules.counts(model, "n_missing_")
    if is_classifier(model):
        model.n_classes_ = len(model.classes_)


@stores(BaseTree, "tree_ has_missing_ ccp_alpha_ cv_results_")
def tree(model: Any) -> None:
    instance(model, "tree_", Tree)
    model.tree_.verify(model.schema_, model.n_classes_ if is_classifier(model) else 1)
    floats(model.tree_, "impurity weighted_n_node_samples", ANY, low=0)
    if is_classifier(model):
        floats(model.tree_, "value", ANY, ANY, low=0, high=1 + 1e-9)
    rules.array(model, "has_missing_", bool, len(model.schema_))
    rules.numbers(model, "ccp_alpha_", low=0)
    if model.cv_results_ is not None:
        rules.frame(model, "cv_results_", {"f": "ccp_alpha cv_error", "i": "n_leaves"})


def _check_member(committee: Any, member: Any, columns: Schema) -> None:
    """A member's answers index the committee's arrays."""
    suits = type(member) is type(committee.estimator_) and isinstance(member, TableEstimator)
    suits = suits and is_classifier(member) == is_classifier(committee)
    require(suits and member.__sklearn_is_fitted__(), "a member is not a fitted model of its kind")
    # Another kind of member reads a decoded table, and has found its own levels in it.
    same = member.schema_ == columns if is_own_tree(member) else len(member.schema_) == len(columns)
    require(same, "a member is for other columns than its committee")
    if is_classifier(committee):
        own, all_classes = member.classes_, committee.classes_
        places = np.searchsorted(all_classes, own)
        known = places.max() < len(all_classes) and np.array_equal(all_classes[places], own)
        complete = len(own) == len(all_classes) or not is_own_tree(member)
        require(known and complete, "a member has other classes than its committee")


@stores(
    BaseBagging,
    "estimator_ estimators_ estimators_features_ resampler_ seeds_",
    optional="oob_score_ oob_decision_function_ oob_prediction_",
)
def bagging(model: Any) -> None:
    instance(model, "estimators_ estimators_features_ seeds_", list)
    sizes = {len(model.estimators_), len(model.estimators_features_), len(model.seeds_)}
    require(len(sizes) == 1 and min(sizes), "its members, their columns and seeds do not match")
    require_of(model, "seeds_", rules.is_list_of(model.seeds_, int), "holds something else")
    for number, columns in enumerate(model.estimators_features_):
        sound = rules.is_array(columns, np.int64, ANY) and len(columns)
        sound = sound and (np.diff(columns, prepend=-1, append=len(model.schema_)) > 0).all()
        sound = sound and 0 <= columns.min() <= columns.max() < len(model.schema_)
        require_of(model, "estimators_features_", sound, "points at nothing")
        _check_member(model, model.estimators_[number], model._member_schema(number))
    instance(model, "resampler_", Resampler)
    draws = model.resampler_
    rules.counts(draws, "n_rows size")
    instance(draws, "replace grouped repeatable", bool)
    require_of(draws, "unit", draws.unit is None, "holds the rows' groups")
    if draws.weight is not None:
        floats(draws, "weight", draws.n_rows, low=0)
    if "oob_score_" in vars(model):
        instance(model, "oob_score_", float)


@stores(
    AdaBoostClassifier,
    "estimator_ estimators_ estimator_errors_ estimator_weights_ seeds_ vote_scale_ leader_bonus_ "
    "history_ n_rows_",
)
def boosting(model: Any) -> None:
    instance(model, "estimators_ seeds_", list)
    n_rounds = len(model.estimators_)
    require(model.n_classes_ > 1, "it has only one class")
    floats(model, "estimator_errors_ estimator_weights_", n_rounds, low=0)
    rules.counts(model, "n_rows_")
    rules.numbers(model, "vote_scale_ leader_bonus_", low=0)
    rules.frame(model, "history_", {"f": "error alpha training_error"}, least_rows=n_rounds)
    for member in model.estimators_:
        _check_member(model, member, model.schema_)


@stores(ThresholdedClassifier, "estimator_ positive_ threshold_ roc_ choice_ diagnostics_")
def thresholded(model: Any) -> None:
    inner = model.estimator_
    sound = type(inner) is type(model.estimator) and inner.__sklearn_is_fitted__()
    sound = sound and gives_scores(inner) and is_classifier(inner) and len(inner.classes_) == 2
    require_of(model, "estimator_", sound, "is not a fitted classifier of two classes")
    require_of(model, "classes_", np.array_equal(model.classes_, inner.classes_), "are not its own")
    known = np.ndim(model.positive_) == 0 and model.positive_ in model.classes_.tolist()
    require_of(model, "positive_", known, "is not one of its classes")
    instance(model, "threshold_", float)
    require_of(model, "threshold_", not np.isnan(model.threshold_), "is not a number")
    instance(model, "choice_", dict)
    rates = "fpr fpr_low fpr_high tpr tpr_low tpr_high"
    if model.roc_ is not None:
        rules.frame(model, "roc_", {"f": f"threshold {rates}", "b": "chosen"})
    if model.choice_:
        told = [model.choice_[name] for name in f"{rates} level held_out_fpr held_out_tpr".split()]
        sound = rules.is_list_of(told, float) and isinstance(model.choice_["rule"], str)
        require_of(model, "choice_", sound, "holds something else")
