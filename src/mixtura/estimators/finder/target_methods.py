"""The methods that a `GroupFinder` has only with a target."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils.metaestimators import available_if

from mixtura.data.checks import check_level
from mixtura.estimators.finder import target
from mixtura.estimators.finder.law_sentences import Laws, LawWords
from mixtura.estimators.finder.table import ColumnParts, Opened
from mixtura.estimators.mixtures.forecast import COLUMNS, framed

MOST_SPEAKING = 5_000  # rows, from which the laws are put into words


def _has_target(finder: Any) -> bool:
    return finder.target is not None


class TargetMethods:
    """Their answers are in the target's own units, whatever scale ``mixture_`` has it on."""

    parts_: ColumnParts
    mixture_: Any
    group_of_: np.ndarray
    columns_: list[str]
    units_: dict[str, str]
    _opened: Callable[[Any], Opened]

    def _has_amounts(self) -> bool:
        return _has_target(self) and not ("mixture_" in vars(self) and is_classifier(self.mixture_))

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
        answer = partial(target.amounts, target.scale_of(self.mixture_), level)
        return framed(self.mixture_._outlooks(X, y, answer, **vectors), COLUMNS, X)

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

    def _law_words(self, sample: Opened, labels: np.ndarray, weights: np.ndarray) -> LawWords:
        """From the rows that have a target and a group, each as often as its weight says."""
        roles, mixture, n_groups = self.parts_.roles, self.mixture_, int(self.group_of_.max()) + 1
        if "target" not in roles:
            return LawWords([""] * n_groups, [""] * n_groups, [])
        per = next((role for role in ("trials", "exposure") if role in roles), "")
        sizes = sample.frame[roles[per]].to_numpy(float) if per else np.ones(len(labels))
        weights = weights * (sample.frame[roles["target"]].notna().to_numpy() & (sizes > 0))
        weights = weights * (labels >= 0) if weights[labels >= 0].any() else weights
        count, ends = min(int((weights > 0).sum()), MOST_SPEAKING), np.cumsum(weights)
        at = np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count)
        rows, y = sample.frame.iloc[at].copy(), sample.frame[roles["target"]].iloc[at]
        if per:
            rows[roles[per]] = 1

        def ask(method: str, frame: pd.DataFrame) -> np.ndarray:
            if "groups" in roles:
                frame = frame.assign(**{roles["groups"]: np.arange(len(frame))})
            return self._by_law(replace(sample, frame=frame), method, sees_target=False)

        classes = mixture.classes_.tolist() if is_classifier(mixture) else []
        scale, schema = target.scale_of(mixture), mixture.schema_
        return Laws(
            rows,
            np.maximum(labels[at], 0),
            pd.Index(classes).get_indexer(y) if classes else y.to_numpy(float) / sizes[at],
            partial(ask, "laws"),
            ask("expected", rows),
            roles["target"],
            {name: schema.levels[schema.names.index(name)] is not None for name in self.columns_},
            self.units_,
            lambda values: scale(mixture.response_.link(values)),
            list(map(str, classes)),
            per,
            not classes and not mixture.response_.discrete,
        ).words(n_groups)
