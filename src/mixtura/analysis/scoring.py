"""Scoring a model by its whole predictive distribution."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import log_loss
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from mixtura.data.checks import as_labels, as_weights
from mixtura.data.vectors import present
from mixtura.estimators.lazy import averaged
from mixtura.estimators.mixtures.base import BaseMixture


@averaged
def log_likelihood_scorer(
    estimator: Any,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    trials: Any = None,
    offset: Any = None,
    groups: Any = None,
) -> float:
    """The mean log predictive density of the rows: pass it as ``scoring`` to cross-validation.

    R² judges only the mean, which for two crossing lines lies where no data are.

    Parameters
    ----------
    estimator : fitted estimator or Pipeline
        A density model, a classifier with probabilities, or a regressor of ours.
    X, y, sample_weight
    trials, offset, groups : optional
        Those of the rows. With metadata routing on, these and the weights come unasked.

    Returns
    -------
    float
        Higher is better.
    """
    estimator, X = innermost(estimator, X)
    groups = groups if groups is not None and _scores_by_group(estimator) else None
    vectors = present(trials=trials, offset=offset, groups=groups)
    if is_classifier(estimator) and not vectors:
        chances = estimator.predict_proba(X)
        y, weights = as_labels(y, len(chances), "y"), as_weights(sample_weight, len(chances))
        return -float(log_loss(y, chances, sample_weight=weights, labels=estimator.classes_))
    if not hasattr(estimator, "score_samples"):
        raise ValueError(
            f"{type(estimator).__name__} has no predictive distribution. Score it by its error."
        )
    outcomes = (y,) if is_regressor(estimator) or is_classifier(estimator) else ()
    densities = estimator.score_samples(X, *outcomes, **vectors)
    return float(np.average(densities, weights=as_weights(sample_weight, len(densities))))


def _scores_by_group(estimator: Any) -> bool:
    """Routed groups may be meant for the splitter alone, or for the folds within a fit."""
    if not isinstance(estimator, BaseMixture):
        return False
    return estimator.get_metadata_routing().fit.requests["groups"] is not False


def _requests() -> MetadataRequest:
    requests = MetadataRequest(owner="log_likelihood_scorer")
    for name in ("sample_weight", "trials", "offset", "groups"):
        requests.score.add_request(param=name, alias=True)
    return requests


log_likelihood_scorer.get_metadata_routing = _requests  # type: ignore[attr-defined]


def innermost(model: Any, X: Any) -> tuple[Any, Any]:
    """The estimator at the end of any pipelines and searches, and `X` as it reaches that."""
    while isinstance(model := getattr(model, "best_estimator_", model), Pipeline):
        X, model = model[:-1].transform(X) if len(model) > 1 else X, model[-1]
    return model, X
