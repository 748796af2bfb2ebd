"""A finder's forecasts, in the target's own units."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils.metaestimators import available_if

from mixtura.data.checks import check_level
from mixtura.estimators.finder.target import mean_in_units, scale_of
from mixtura.estimators.finder.target_methods import TargetMethods, _has_target
from mixtura.estimators.mixtures.forecast import COLUMNS, framed
from mixtura.estimators.mixtures.predictive import Outlook
from mixtura.groups.laws.outcomes import TargetScale


class Forecasts(TargetMethods):
    @available_if(_has_target)
    def forecast(
        self, X: Any, y: Any = None, groups: Any = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Each row's ``prediction``, ``low`` and ``high``, given what its subject has shown.

        As `MixtureRegressor.forecast`, or for classes `MixtureClassifier.forecast`. By default `y`
        and `groups` are those columns of `X` that the fit had for them.
        """
        check_level(level)
        X, vectors = self._arguments(self._opened(X), "trials", *["target"] * (y is None))
        y = vectors.pop("y", y)
        vectors["groups"] = vectors.get("groups") if groups is None else groups
        if is_classifier(self.mixture_):
            return self.mixture_.forecast(X, y, **vectors)
        answer = partial(_amounts, scale_of(self.mixture_), level)
        return framed(self.mixture_._outlooks(X, y, answer, **vectors), COLUMNS, X)


def _amounts(scale: TargetScale, level: float, outlook: Outlook) -> np.ndarray:
    if not scale.function:
        return outlook.amounts(level)
    expected = outlook.expected(mean_in_units(scale, outlook.laws()))
    return np.column_stack([expected, scale.inverse(outlook.interval(level))])
