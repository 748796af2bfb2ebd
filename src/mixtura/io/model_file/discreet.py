"""What a model keeps in memory of single rows, and a file does not: files get passed around."""

import copy
from dataclasses import replace
from functools import reduce, singledispatch
from operator import add

import numpy as np
from sklearn.model_selection import PredefinedSplit

from mixtura.estimators.finder.estimator import GroupFinder
from mixtura.estimators.ridge import BayesianRidge
from mixtura.estimators.thresholded import ThresholdedClassifier
from mixtura.estimators.trees.bagging import BaseBagging

FEWEST_ROWS = 5  # behind any number that is kept
MOST_ROC_POINTS = 200


@singledispatch
def without_rows(model: object) -> object:
    """The model, or a copy that holds nothing for each training row unless it predicts from it."""
    return model


@without_rows.register
def _bagging(model: BaseBagging) -> BaseBagging:
    if not model.__sklearn_is_fitted__():
        return model
    model = copy.copy(model)
    model.resampler_ = model.resampler_.without_rows()
    for name in ("oob_prediction_", "oob_decision_function_"):
        model.__dict__.pop(name, None)
    return model


@without_rows.register
def _finder(model: GroupFinder) -> GroupFinder:
    model = copy.copy(model)
    for name in ("labels_", "_examples"):
        model.__dict__.pop(name, None)
    return model


@without_rows.register
def _thresholded(model: ThresholdedClassifier) -> ThresholdedClassifier:
    """Each point of a whole curve is one row's score, and its step is that row's label."""
    if not model.__sklearn_is_fitted__() or (roc := model.roc_) is None:
        return model
    flagged = (roc["false_positives"] + roc["true_positives"]).to_numpy()
    step = max(FEWEST_ROWS, flagged[-1] / MOST_ROC_POINTS)
    kept = (np.diff(flagged // step, prepend=-1) > 0) | roc["chosen"].to_numpy()
    kept[-1] = True
    model = copy.copy(model)
    model.roc_ = roc[kept].reset_index(drop=True)
    return model


@without_rows.register
def _ridge(model: BayesianRidge) -> BayesianRidge:
    model = copy.copy(model)
    if isinstance(model.cv, PredefinedSplit):
        model.cv = int(model.cv.get_n_splits())
    elif isinstance(model.cv, list | tuple):
        model.cv = len(model.cv)
    if model.__sklearn_is_fitted__():
        if model.n_rows_ < FEWEST_ROWS * len(model.folds_):
            model.folds_ = [reduce(add, model.folds_)]
        if len((whole := model.folds_[0]).root) == model.n_rows_:  # about their mean, one is spare
            _, lengths, axes = np.linalg.svd(whole.root, full_matrices=False)
            model.folds_ = [replace(whole, root=(lengths[:, None] * axes)[:-1])]
    return model
