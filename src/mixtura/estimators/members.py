"""Fitting an estimator of any library inside one of ours."""

from contextlib import suppress
from typing import Any

from sklearn import config_context
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from mixtura.data.vectors import present
from mixtura.estimators.protocols import holds_out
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


def last_step(member: BaseEstimator) -> tuple[str, BaseEstimator]:
    """The estimator at the end of any pipelines, and the prefix that reaches it."""
    if not isinstance(member, Pipeline):
        return "", member
    name, step = member.steps[-1]
    prefix, last = last_step(step)
    return f"{name}__{prefix}", last


def takes_weights(member: BaseEstimator) -> bool:
    return bool(has_fit_parameter(last_step(member)[1], "sample_weight"))


def fit_member(
    member: BaseEstimator, X: Any, y: Any, sample_weight: Any, groups: Any = None
) -> BaseEstimator:
    """Fit any estimator, and never drop the weights. `groups` are for those of ours that hold out.

    A pipeline whose steps have all said whether they want weights routes them itself. In any other
    they go to the last step. Neither rests on scikit-learn's switch, which threads lack.
    """
    prefix, last = last_step(member)
    given = present(sample_weight=sample_weight, groups=groups if holds_out(last) else None)
    if prefix and given:
        with config_context(enable_metadata_routing=True), suppress(UnsetMetadataPassedError):
            if member.get_metadata_routing().consumes("fit", given) == given.keys():
                return member.fit(X, y, **given)
    if sample_weight is not None and not takes_weights(member):
        raise ValueError(f"The fit of {type(member).__name__} takes no sample_weight.")
    if not (prefix and given):
        return member.fit(X, y, **given)
    with config_context(enable_metadata_routing=False):
        return member.fit(X, y, **{prefix + name: value for name, value in given.items()})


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
