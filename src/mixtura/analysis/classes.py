"""The latent classes of a mixture or of a group finder, beside the rows to analyse."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from mixtura.data.checks import check_order
from mixtura.data.vectors import checked, present
from mixtura.estimators.mixtures.base import BaseMixture
from mixtura.estimators.mixtures.cases import Cases
from mixtura.estimators.protocols import Finder, supports


class Classes(NamedTuple):
    cases: Cases
    class_of: np.ndarray  # (K,) each component's class, or -1 for none
    noun: str  # for a class

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, vectors: dict[str, Any]) -> "Classes":
        check_is_fitted(model)
        given = present(y=y) | checked(vectors)
        check_order(X, **given)
        if supports(model, Finder):
            for name in given:
                raise TypeError(f"A finder takes its whole table as X, and so no {name}.")
            found = cls(model._cases(X), model.group_of_, "group")
        elif isinstance(model, BaseMixture):
            found = cls(Cases(model, X, given), np.arange(model.n_components_), "component")
        else:
            raise TypeError(
                f"This needs a mixture or a GroupFinder, since a {type(model).__name__} has no "
                "hidden classes."
            )
        found.cases.require_survey()
        if found.cases.fit.n_subjects and "groups" not in found.cases.vectors:
            raise ValueError(
                "The model was fitted with groups, so pass groups= here too, or the rows of a "
                "subject would count as independent."
            )
        return found
