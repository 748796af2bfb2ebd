"""What turns each record of format 1 into one of today's.

A step gets a record whose parts are already read, upgraded and checked, and changes it in place.
A new setting, or a new field with a default, needs none: the older file takes the default.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from mixtura.em.model import Pair
from mixtura.families.gaps.inputs import Inputs
from mixtura.findings import Finding


@dataclass
class Stored:
    """A record as its file has it."""

    kind: str
    settings: dict[str, Any]
    state: dict[str, Any]  # empty for an estimator or a family that is not fitted


Step = TypeVar("Step", bound=Callable[[Stored], Any])

_STEPS: dict[str, list[Callable[[Stored], Any]]] = defaultdict(list)


def step(*kinds: str) -> Callable[[Step], Step]:
    """Run on records of these kinds. Where a kind is no more, return what stands in its place."""

    def register(function: Step) -> Step:
        for kind in kinds:
            _STEPS[kind].append(function)
        return function

    return register


def upgrade(record: Stored) -> Any:
    """The record, changed, or else the value that a step has put in its place."""
    for name in record.state.keys() & {"diagnostics_", "findings", "notes_", "notes"}:
        sentences = record.state[name]
        record.state[name] = type(sentences)(Finding("unclassified", each) for each in sentences)
    for change in _STEPS.get(record.kind, ()):
        if (value := change(record)) is not None:
            return value
    return record


# Columns and tables


# Densities


@step("Gaussian")
def _gaussian(record: Stored) -> None:
    if record.state:
        record.state["rounding_"] = np.zeros(len(record.state["columns_"]))


@step("Categorical", "Histogram")
def _levels(record: Stored) -> None:
    record.state.pop("strict", None)


# Terms and gates


@step("Linear")
def _linear(record: Stored) -> None:
    record.state["inputs"] = Inputs.independent(record.state["design"])


# Responses

_RESPONSES = {
    "LinearRegression": "gaussian",
    "BinomialRegression": "binomial",
    "PoissonRegression": "poisson",
}


@step(*_RESPONSES)
def _regression(record: Stored) -> None:
    record.settings["response"], record.kind = _RESPONSES[record.kind], "Regression"
    start = record.state.pop("log_rate_", 0.0)
    record.state = {"y_center_": 0.0, "y_scale_": 1.0, **record.state}
    record.state |= {"start_": start, "rounding_": 0.0, "n_rows_": 0.0}


@step("ExpertParams")
def _expert_params(record: Stored) -> None:
    with np.errstate(all="ignore"):
        record.state["log_dispersion"] = np.log(record.state.pop("sigma"))[:, None]


@step("Fit")
def _idle_sigma(record: Stored) -> None:
    """Counts had a sigma too, which was always 1."""
    family, (gate, params) = record.state["model"].family, record.state["params"]
    if family.place == "regression" and not family.outcome.dispersions:
        params = params._replace(log_dispersion=params.log_dispersion[:, :0])
        record.state["params"] = Pair(gate, params)


# The search


@step("Fit")
def _largest_size(record: Stored) -> None:
    """It used to be a sentence that the summary made up."""
    table = record.state["selection"]
    sizes, chosen = table["n_components"], table.loc[table["chosen"], "n_components"]
    if sizes.min() < sizes.max() == chosen.max():
        said = f"{sizes.max()} components is the largest number tried, so more may fit better."
        record.state["findings"].append(Finding("largest_size", said))


# Classifiers by Bayes' rule, the ridge and trees


@step("AdaBoostClassifier")
def _boosting(record: Stored) -> None:
    if record.state:
        record.state["n_rows_"] = next((m.n_rows_ for m in record.state["estimators_"]), 0)


@step("BayesianRidge")
def _ridge(record: Stored) -> None:
    if record.state:
        record.state |= {
            "residual_variance_": record.state["noise_variance_"],
            "dof_": float("inf"),
            "known_": None,
            "n_gaps_": np.zeros(len(record.state["schema_"]), np.intp),
        }


@step("Scatter")
def _scatter(record: Stored) -> None:
    record.kind = "RootScatter"


@step("ThresholdedClassifier")
def _thresholded(record: Stored) -> None:
    if record.state:
        record.state["classes_"] = record.state["estimator_"].classes_
