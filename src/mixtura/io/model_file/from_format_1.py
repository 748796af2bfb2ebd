"""What turns each record of format 1 into one of today's.

A record comes with its parts already read, upgraded and checked. A new setting, or a new field with
a default, needs no case here: the older file takes the default.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mixtura.em.candidate import criteria
from mixtura.em.model import Pair
from mixtura.families.gaps.inputs import Inputs
from mixtura.findings import Finding


@dataclass
class Stored:
    """A record as its file has it."""

    kind: str
    settings: dict[str, Any]
    state: dict[str, Any]  # empty for an estimator or a family that is not fitted


_RESPONSES = {
    "LinearRegression": "gaussian",
    "BinomialRegression": "binomial",
    "PoissonRegression": "poisson",
}


def upgrade(record: Stored) -> Stored:
    state = record.state
    for name in state.keys() & {"diagnostics_", "findings", "notes_", "notes"}:
        state[name] = type(state[name])(Finding("unclassified", each) for each in state[name])
    match record.kind:
        case "Gaussian" if state:
            state["rounding_"] = np.zeros(len(state["columns_"]))
        case "Categorical" | "Histogram":
            state.pop("strict", None)
        case "Linear":
            state["inputs"] = Inputs.independent(state["design"])
        case kind if kind in _RESPONSES:
            record.settings["response"], record.kind = _RESPONSES[kind], "Regression"
            state |= {"start_": state.pop("log_rate_", 0.0), "rounding_": 0.0, "n_rows_": 0.0}
            record.state = {"y_center_": 0.0, "y_scale_": 1.0, **state}
        case "ExpertParams":
            state["log_dispersion"] = np.log(state.pop("sigma"))[:, None]
        case "Fit":
            _drop_idle_sigma(state)
            _note_largest_size(state)
            state["n_subjects"] = None
            _add_adjusted_bic(state)
        case "AdaBoostClassifier" if state:
            state["n_rows_"] = next((member.n_rows_ for member in state["estimators_"]), 0)
        case "BayesianRidge" if state:
            state |= {"residual_variance_": state["noise_variance_"], "dof_": float("inf")}
            state |= {"known_": None, "n_gaps_": np.zeros(len(state["schema_"]), np.intp)}
        case "Scatter":
            record.kind = "RootScatter"
        case "ThresholdedClassifier" if state:
            state["classes_"] = state["estimator_"].classes_
    return record


def _drop_idle_sigma(fit: dict[str, Any]) -> None:
    """Counts had a sigma too, which was always 1."""
    family, (gate, params) = fit["model"].family, fit["params"]
    if family.place == "regression" and not family.outcome.dispersions:
        fit["params"] = Pair(gate, params._replace(log_dispersion=params.log_dispersion[:, :0]))


def _add_adjusted_bic(fit: dict[str, Any]) -> None:
    table = fit["selection"]
    scores = criteria(table["log_likelihood"], table["n_parameters"], fit["weight"], 0)
    table.insert(table.columns.get_loc("bic") + 1, "abic", scores["abic"])


def _note_largest_size(fit: dict[str, Any]) -> None:
    """It used to be a sentence that the summary made up."""
    table = fit["selection"]
    sizes, chosen = table["n_components"], table.loc[table["chosen"], "n_components"]
    if sizes.min() < sizes.max() == chosen.max():
        said = f"{sizes.max()} components is the largest number tried, so more may fit better."
        fit["findings"].append(Finding("largest_size", said))
