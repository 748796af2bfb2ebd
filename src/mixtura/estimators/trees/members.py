"""Members of a committee: our own trees, on a shared sample, or any other estimator."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from mixtura.data.schema import Schema
from mixtura.estimators.trees.single import DecisionTreeClassifier, DecisionTreeRegressor


def is_own_tree(member: Any) -> bool:
    """A subclass may fit in its own way, so it is treated like any other estimator."""
    return type(member) in (DecisionTreeClassifier, DecisionTreeRegressor)


def check_member(committee: Any, member: Any) -> None:
    kind, suits = (
        ("classifier", is_classifier) if is_classifier(committee) else ("regressor", is_regressor)
    )
    if isinstance(member, type) or not hasattr(member, "__sklearn_tags__") or not suits(member):
        raise TypeError(
            f"The estimator of {type(committee).__name__} must be an instance of a scikit-learn "
            f"{kind}, not {member!r}."
        )


def allows_nan(member: Any) -> bool:
    return member is None or get_tags(member).input_tags.allow_nan


def weight_argument(member: Any) -> str | None:
    """The keyword by which ``fit`` takes weights. A pipeline passes them to its last step."""
    if isinstance(member, Pipeline):
        name, last = member.steps[-1]
        argument = weight_argument(last)
        return argument and f"{name}__{argument}"
    return "sample_weight" if has_fit_parameter(member, "sample_weight") else None


def new_member(template: Any, seed: int) -> Any:
    """An unfitted copy, with `seed` for every random state in it."""
    member = clone(template)
    names = [name for name in member.get_params() if name.split("__")[-1] == "random_state"]
    return member.set_params(**dict.fromkeys(names, seed))


def new_tree(template: Any, seed: int | None, committee: Any, schema: Schema) -> Any:
    """An unfitted tree that has the committee's classes and these columns, ready for a sample."""
    tree = object.__new__(type(template))
    tree.__dict__.update(template.__dict__, random_state=seed)  # clone costs more than a stump
    tree.schema_, tree.n_features_in_ = schema, len(schema)
    if schema.named:
        tree.feature_names_in_ = np.array(schema.names, dtype=object)
    if is_classifier(committee):
        tree.classes_, tree.n_classes_ = committee.classes_, committee.n_classes_
    return tree


def as_table(x: np.ndarray, schema: Schema) -> np.ndarray | pd.DataFrame:
    """Encoded rows as another estimator expects them: a frame if they had names or levels."""
    return schema.decode(x.copy())  # an estimator may write to its input


def labels_of(member: Any, x: np.ndarray, schema: Schema, classes: np.ndarray) -> np.ndarray:
    """A member's class for each row, as a position among `classes`."""
    if is_own_tree(member):
        return member._labels(x)
    return np.searchsorted(classes, member.predict(as_table(x, schema))).astype(np.int32)
