"""The methods that a `GroupFinder` has only with a target."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.metaestimators import available_if

from mixtura.data.checks import check_level
from mixtura.estimators.finder import target
from mixtura.estimators.finder.law_sentences import law_sentences
from mixtura.estimators.finder.table import ColumnParts, Opened


def _has_target(finder: Any) -> bool:
    return finder.target is not None


def _has_amounts(finder: Any) -> bool:
    return _has_target(finder) and not (
        "mixture_" in vars(finder) and is_classifier(finder.mixture_)
    )


class TargetMethods:
    """Their answers are in the target's own units, whatever scale ``mixture_`` has it on."""

    parts_: ColumnParts
    mixture_: Any
    group_of_: np.ndarray
    units_: dict[str, str]
    _opened: Callable[[Any], Opened]

    @available_if(_has_target)
    def predict_target(self, X: Any) -> np.ndarray:
        """The expected target, or its likeliest class, of shape (n,). It may lie between laws."""
        if is_classifier(self.mixture_):
            X, vectors = self._arguments(self._opened(X))
            return self.mixture_.predict(X, **vectors)
        return self._by_law(self._opened(X), "expected", sees_target=False)

    @available_if(_has_target)
    def predict_laws(self, X: Any) -> np.ndarray:
        """What each group's law expects, of shape (n, groups).

        With two classes that is the probability of the second, and with more (n, groups, classes).
        """
        return self._by_law(self._opened(X), "laws", sees_target=False)

    @available_if(_has_amounts)
    def predict_interval(self, X: Any, level: float = 0.95) -> np.ndarray:
        """The central interval of the target's predictive distribution, of shape (n, 2)."""
        check_level(level)
        X, vectors = self._arguments(self._opened(X))
        return target.interval(self.mixture_, X, level, **vectors)

    @available_if(_has_target)
    def score_samples(self, X: Any) -> np.ndarray:
        """The log predictive density of each row's target, of shape (n,)."""
        X, vectors = self._arguments(self._opened(X), "target", "trials")
        return target.log_density(self.mixture_, X, **vectors)

    @property
    def _membership(self) -> target.LawMembership:
        mixture, name = self.mixture_, self.parts_.roles["target"]
        column = mixture.schema_.names.index(name)
        return target.LawMembership(mixture.fit_, self.group_of_, target.scale_of(mixture), column)

    def _by_law(self, table: Opened, method: str, *, sees_target: bool = True) -> Any:
        """A method of `LawMembership`. Without its target, a row has only its inputs to go by."""
        if sees_target and self.parts_.roles["target"] in table.frame.columns:
            X, vectors = self._arguments(table, "target", "trials")
        else:
            X, vectors = self._arguments(table, needs_exposure=not sees_target)
        return target.by_row(self.mixture_, X, getattr(self._membership, method), **vectors)

    def _arguments(
        self, table: Opened, *needed: str, needs_exposure: bool = True
    ) -> tuple[Any, dict[str, Any]]:
        """X for the mixture, and the vectors: those that are `needed`, and any others at hand."""
        roles, schema, given = self.parts_.roles, self.mixture_.schema_, table.frame.columns
        needed += ("exposure",) * needs_exposure
        taken = {
            role: name
            for role, name in roles.items()
            if role in needed or (role in ("groups", "trials") and name in given)
        }
        vectors = table.vectors(taken)
        if "exposure" in roles:
            vectors.setdefault("offset", 0.0)
        absent = (schema.names[j] for j in schema.unused if schema.names[j] not in given)
        return table.with_gaps(absent), vectors

    def _laws(self) -> list[str]:
        if "target" not in self.parts_.roles:
            return [""] * (self.group_of_.max() + 1)
        return law_sentences(
            self.mixture_, self._membership, self.parts_.roles["target"], self.units_
        )
