"""Pairing the components of two mixtures, whose order means nothing."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.utils.validation import check_is_fitted

from mixtura._text import listing
from mixtura.estimators.protocols import Clusters, supports

LOCATIONS = ("means", "probabilities", "rates", "level_probabilities", "intercept", "coef")
SPREADS = ("weights", "sigma", "covariances")


class Match(NamedTuple):
    """``estimated[order]`` lines up with the truth.

    Attributes
    ----------
    order : ndarray of shape (K,)
        The estimated component for each true one.
    table : DataFrame
        ``component``, ``matched``, ``term``, ``true``, ``estimate`` and ``error``.
    """

    order: np.ndarray
    table: pd.DataFrame


def match_components(estimated: Any, truth: Any) -> Match:
    """Pair components so that the total squared distance is least, not one by one.

    Distance is between means, probabilities, rates or coefficients, each over its spread among
    the components, so that no column's units decide. Variances and weights only break ties.

    Parameters
    ----------
    estimated, truth : fitted mixture, dict or array
        A dict is keyed like the fitted attributes without their underscore, as `datasets` returns
        it. An array has a row for each component. There may be more estimated components than true.
    """
    found, true = _parameters(estimated), _parameters(truth)
    if "values" in found or "values" in true:  # a bare array stands for the other's locations
        found, true = (
            {"values": _side_by_side(each, ["values", *LOCATIONS])} for each in (found, true)
        )
    names = [name for name in true if name in found]
    if not any(name not in SPREADS for name in names):
        raise ValueError(
            f"The two have nothing to match on. Both need one of {listing(LOCATIONS)}."
        )
    for name in names:
        if found[name].shape[1:] != true[name].shape[1:] or len(found[name]) < len(true[name]):
            raise ValueError(
                f"The estimated {name} have shape {found[name].shape}, and the true ones "
                f"{true[name].shape}."
            )
    cost = sum(
        (1e-6 if name in SPREADS else 1) * _distances(true[name], found[name]) for name in names
    )
    order = linear_sum_assignment(cost)[1]
    table = pd.DataFrame(
        [
            (k, matched, f"{name}{list(at) or ''}", true[name][k, *at], found[name][matched, *at])
            for k, matched in enumerate(order)
            for name in names
            for at in np.ndindex(true[name].shape[1:])
        ],
        columns=["component", "matched", "term", "true", "estimate"],
    )
    return Match(order, table.assign(error=table["estimate"] - table["true"]))


def _parameters(source: Any) -> dict[str, np.ndarray]:
    names = (*LOCATIONS, *SPREADS)
    if isinstance(source, Mapping):
        return {name: np.asarray(source[name], dtype=float) for name in names if name in source}
    if not hasattr(source, "fit"):
        return {"values": np.asarray(source, dtype=float)}
    check_is_fitted(source)
    found = {name: getattr(source, f"{name}_") for name in names if hasattr(source, f"{name}_")}
    if "covariances" not in found or "means" not in found:
        return found
    (k, d), covariances = found["means"].shape, found["covariances"]
    if (
        supports(source, Clusters)
        and d == len(source.schema_)
        and (own := source.ellipsoids(range(d)))
    ):
        covariances = own.scatters
    elif covariances.ndim < 3 and source.get_params().get("covariance_type") != "tied":
        covariances = covariances.reshape(k, -1, 1) * np.eye(d)  # as scikit-learn keeps variances
    return found | {"covariances": np.broadcast_to(covariances, (k, d, d))}


def _side_by_side(parameters: dict[str, np.ndarray], names: list[str]) -> np.ndarray:
    return np.column_stack([parameters[name] for name in names if name in parameters])


def _distances(true: np.ndarray, found: np.ndarray) -> np.ndarray:
    true, found = true.reshape(len(true), -1), found.reshape(len(found), -1)
    spread = np.vstack([true, found]).std(axis=0)
    varies = spread > 0
    return cdist(true[:, varies] / spread[varies], found[:, varies] / spread[varies], "sqeuclidean")
