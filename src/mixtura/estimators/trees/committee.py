"""What bagging and boosting share. A member is our own tree, on rows sorted once, or any other."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from mixtura.data.levels import hushed
from mixtura.data.schema import Schema
from mixtura.estimators.inputs import take_schema
from mixtura.estimators.members import fit_member, seeded
from mixtura.estimators.summary import Summary
from mixtura.estimators.trees.base import BaseTree, TreeModel
from mixtura.estimators.trees.single import DecisionTreeClassifier, DecisionTreeRegressor


def is_own_tree(member: object) -> bool:
    """A subclass may fit in its own way, so it is treated like any other estimator."""
    return type(member) in (DecisionTreeClassifier, DecisionTreeRegressor)


class Committee(TreeModel):
    _fitted_once = "estimators_"
    estimator: BaseEstimator | None
    estimator_: BaseEstimator
    estimators_: list[BaseEstimator]

    @property
    def feature_importances_(self) -> np.ndarray:
        """The mean of the members' importances, where they have them."""
        check_is_fitted(self)
        total = np.zeros(len(self.schema_))
        for member, (columns, say) in zip(self.estimators_, self._says(), strict=True):
            total[columns] += say * member.feature_importances_
        return total / (total.sum() or 1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.estimator is not None:
            tags.input_tags.allow_nan = get_tags(self.estimator).input_tags.allow_nan
        return tags

    def _says(self) -> Iterable[tuple[np.ndarray | slice, float]]:
        """Each member's columns, and how much it counts."""
        raise NotImplementedError

    def _summary(
        self, title: str, sentences: list[str], tables: dict[str, pd.DataFrame]
    ) -> Summary:
        if self.estimators_ and hasattr(self.estimators_[0], "feature_importances_"):
            return super()._summary(title, sentences, tables)
        sentences += [*self.schema_.notes, *self.notes_]
        return Summary(title, sentences, self.diagnostics_, tables)

    def _new_tree(self, seed: int | None, schema: Schema) -> BaseTree:
        """An unfitted tree that has the committee's classes and these columns."""
        tree = object.__new__(type(self.estimator_))
        vars(tree).update(vars(self.estimator_), random_state=seed)  # clone costs more than a stump
        take_schema(tree, schema)
        if is_classifier(self):
            tree.classes_, tree.n_classes_ = self.classes_, self.n_classes_
        return tree

    def _fit_other(
        self,
        seed: int,
        schema: Schema,
        x: np.ndarray,
        target: np.ndarray,
        weight: np.ndarray | None,
    ) -> BaseEstimator:
        y = self.classes_[target] if is_classifier(self) else target
        return fit_member(seeded(self.estimator_, seed), schema.decode(x.copy()), y, weight)

    def _labels_of(
        self, member: BaseEstimator, x: np.ndarray, schema: Schema | None = None
    ) -> np.ndarray:
        """A member's class for each row, as a position among the committee's."""
        if is_own_tree(member):
            return member.tree_.labels(x)
        labels = ask(member.predict, x, schema or self.schema_)
        return np.searchsorted(self.classes_, labels).astype(np.int32)


def ask(method: Callable[..., np.ndarray], x: np.ndarray, schema: Schema) -> np.ndarray:
    """A member's answer. That its own resample lacked a level is no news to the user."""
    with hushed():
        return method(schema.decode(x.copy()))  # an estimator may write to its input
