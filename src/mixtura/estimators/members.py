"""Fitting an estimator of any library inside one of ours."""

from typing import Any

from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from mixtura.findings import Finding


def check_member(owner: BaseEstimator, member: object) -> None:
    kind, suits = (
        ("classifier", is_classifier) if is_classifier(owner) else ("regressor", is_regressor)
    )
    if isinstance(member, type) or not hasattr(member, "__sklearn_tags__") or not suits(member):
        raise TypeError(
            f"The estimator of {type(owner).__name__} must be an instance of a scikit-learn "
            f"{kind}, not {member!r}."
        )


def weight_argument(member: BaseEstimator) -> str | None:
    """The keyword by which ``fit`` takes weights. A pipeline passes them to its last step."""
    if isinstance(member, Pipeline):
        name, last = member.steps[-1]
        argument = weight_argument(last)
        return argument and f"{name}__{argument}"
    return "sample_weight" if has_fit_parameter(member, "sample_weight") else None


def fit_weighted(member: BaseEstimator, X: Any, y: Any, sample_weight: Any) -> BaseEstimator:
    """Fit any estimator or pipeline, and never drop the weights."""
    if sample_weight is None:
        return member.fit(X, y)
    if (argument := weight_argument(member)) is None:
        raise ValueError(f"The fit of {type(member).__name__} takes no sample_weight.")
    return member.fit(X, y, **{argument: sample_weight})


def seeded(template: BaseEstimator, seed: int, *, keep: bool = False) -> BaseEstimator:
    """An unfitted copy with `seed` for every random state in it, or with `keep` every unset one."""
    member = clone(template)
    names = [
        name
        for name, value in member.get_params().items()
        if name.split("__")[-1] == "random_state" and (value is None or not keep)
    ]
    return member.set_params(**dict.fromkeys(names, seed))


def findings_of(member: BaseEstimator) -> list[Finding]:
    """None, if it is another library's."""
    return [each for each in vars(member).get("diagnostics_", ()) if isinstance(each, Finding)]
