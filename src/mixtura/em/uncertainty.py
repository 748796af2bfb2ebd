"""Standard errors from the observed information.

The statistics of a pass give the exact gradient of the likelihood. So one pass, over a stack of
runs that each have one parameter nudged, gives the Hessian, and no family needs second derivatives.
Under sampling weights it is the bread of a sandwich.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from mixtura import _nested
from mixtura.data.dataset import Dataset
from mixtura.em.coordinates import Coordinates
from mixtura.em.diagnostics import Diagnosis
from mixtura.em.influence import NUDGE, SINGULAR, chance, scaled_axes, weight_scatter
from mixtura.em.model import Pair
from mixtura.em.objective import Objective
from mixtura.em.stacking import term_values
from mixtura.families.base import Term
from mixtura.families.probabilities import EDGE
from mixtura.findings import Setting, Text

TRIES = 3
STEP, COARSE = 1e-3, 0.05  # in standard errors
SADDLE = 1e-3  # the most that an unfinished climb can take off an eigenvalue of the information
ADRIFT = 1e-5  # the share of a term's squared slope that may lie along a level direction
MOST_PARAMETERS = 2_000
MOST_KEPT = 2**18  # numbers in the root of the covariance, which a model file holds
# Unasked, errors may cost as much as a long fit, or a fraction of a second.
UNASKED_PARAMETERS, UNASKED_WORK = 100, 3e9

FLAT = (
    "The likelihood is flat in some direction here, so these rows do not determine every parameter."
)


class Errors(NamedTuple):
    """Terms are the gate's, the family's, and under a gate the mean weights."""

    by_term: np.ndarray | None  # (terms, K); NaN where withheld
    reason: str = ""  # why some or all are missing
    flat: bool = False  # for a reason that the diagnosis did not know
    differences: np.ndarray | None = None  # (terms, 2): Wald's χ² between components, and its df
    root: np.ndarray | None = None  # (entries of the charts, rank), of the estimates' covariance


def standard_errors(
    objective: Objective, data: Dataset, params: Pair, diagnosis: Diagnosis, *, asked: bool
) -> Errors:
    """What the `diagnosis` holds fixed gets no errors, and the others' are given its values."""
    model, held = objective.model, diagnosis.held
    if reason := _why_not(objective, params, asked=asked):
        return Errors(None, reason)
    free = Coordinates(model, params, held)
    known = None if held.components.any() else diagnosis.information
    if (information := _information(objective, free, known)) is None:
        return Errors(None, "The family has no gradient method.")
    fixed = free.touching(diagnosis.undetermined)
    information[fixed] = information[:, fixed] = 0
    if not np.isfinite(information).all():
        return Errors(None, FLAT, flat=True)
    scale, curvatures, axes = scaled_axes((information + information.T) / 2)
    if curvatures.min(initial=0) < -SADDLE:
        return Errors(None, FLAT, flat=True)
    level = curvatures < SINGULAR

    # The delta method, with steps that are small beside the errors and large beside rounding.
    moved = free.params(free.stepped(STEP / scale))
    of_gate = [[term.values for term in model.gate_terms(run)] for run in _nested.unstack(moved)]
    values = np.hstack([of_gate, term_values(model.family, moved.components)])
    if gated := model.gate.input_names is not None:  # the mean weights are no term of a gate
        sizes = objective.sweep(model.prior_sizes, moved)
        values = np.hstack([values, (sizes / sizes.sum(axis=1, keepdims=True))[:, None]])
    slopes = (values[1:] - values[0]) / STEP
    squares = np.tensordot(axes.T, slopes, 1) ** 2
    adrift = squares[level].sum(axis=0) > ADRIFT * squares.sum(axis=0)
    root = axes[:, ~level] / np.sqrt(curvatures[~level])
    if data.is_survey:
        meat = chance(model, moved, data.reduce, values[0, -1] if gated else None)
        root = root @ root.T @ meat[: len(scale)] / STEP
    spread = np.tensordot(root.T, slopes, 1)
    if gated:  # a population's mean weights depend on who was drawn, too
        if data.is_survey:
            spread[:, -1] += meat[len(scale) :].T / sizes[0].sum()
        else:
            drawn = np.zeros((1, *spread.shape[1:]))
            scatter = data.reduce(partial(weight_scatter, model, params, values[0, -1]))
            drawn[0, -1] = np.sqrt(scatter) / sizes[0].sum()
            spread = np.concatenate([spread, drawn])
    errors = np.sqrt((spread**2).sum(axis=0))

    gate, family = model.terms(params)
    terms = [*gate, *family] + [Term("weight", values[0, -1], "unit")] * gated
    unknown = adrift | (
        [held.gate] * len(gate) + [held.components] * len(family) + [held.gate] * gated
    )
    at_edge = np.array([_at_edge(term) for term in terms])
    differences = _differences(terms, np.where(unknown, np.nan, spread * ~at_edge))
    errors = np.where(unknown | at_edge | (errors == 0), np.nan, errors)
    is_flat = bool(level.sum() > fixed.sum())
    is_kept = len(free.center) * root.shape[1] <= MOST_KEPT
    kept = free.directions.T @ (root / scale[:, None]) if is_kept else None
    return Errors(errors, FLAT * is_flat, is_flat, differences, kept)


def _why_not(objective: Objective, params: Pair, *, asked: bool) -> str:
    count = objective.model.n_parameters(params)
    if count > MOST_PARAMETERS:
        limit = f"the limit for errors is {MOST_PARAMETERS:,}."
        return f"The model has {count:,} parameters, and {limit}"
    if not asked and count > UNASKED_PARAMETERS and count * objective.work(params) > UNASKED_WORK:
        cost = f"They take a pass for each of {count:,} parameters: ask with "
        return Text(cost, Setting("standard_errors", True), ".")
    if not objective.model.family.monotone:
        return Text("With ", Setting("reg_covar"), " the fit is not a maximum of the likelihood.")
    return ""


def _differences(terms: list[Term], spread: np.ndarray) -> np.ndarray:
    """From `spread` (rank, terms, K), a root of each term's covariance over the components.

    Bounded terms are compared on a scale that steadies their variance. Logits would make a
    probability near 0 so uncertain that it differed from nothing.
    """
    values = np.array([term.values for term in terms])
    support = np.array([term.support for term in terms])[:, None]
    kinds = [support == "unit", support == "positive"]
    steady = np.select(kinds, [np.arcsin(np.sqrt(values.clip(0, 1))), np.cbrt(values)], values)
    slope = np.select(kinds, [(values * (1 - values)) ** -0.5 / 2, steady**-2 / 3], 1)
    spread = np.where(spread == 0, 0, spread * slope).swapaxes(0, 1)
    known = np.isfinite(spread).all(axis=(1, 2))
    spread[~known] = 0
    contrasts = spread[..., 1:] - spread[..., :1]
    variances, axes = np.linalg.eigh(contrasts.mT @ contrasts)
    varies = variances > SINGULAR * (spread**2).sum(axis=(1, 2))[:, None]  # unlike a shared term
    gaps = np.einsum("tk,tkj->tj", steady[:, 1:] - steady[:, :1], axes)
    statistic = np.where(varies, gaps**2 / variances, 0).sum(axis=1)
    return np.column_stack([statistic, varies.sum(axis=1)])


def _information(
    objective: Objective, free: Coordinates, known: np.ndarray | None
) -> np.ndarray | None:
    """The leading block may be `known`, and then only the other parameters are nudged.

    A nudge that proves large beside its parameter's error is made again, smaller.
    """
    size, first = NUDGE * free.sizes, 0 if known is None else len(known)
    information = np.zeros((len(size), len(size)))
    for _ in range(TRIES if known is None or first < len(size) else 0):
        nudged = _nested.take(free.stepped(size), np.r_[0, 1 + first : 1 + len(size)])
        if (scores := free.scores(nudged, objective.at(free.params(nudged)).stats)) is None:
            return None
        information[first:] = (scores[0] - scores[1:]) / size[first:, None]
        in_errors = size * np.sqrt(np.abs(np.diag(information)))
        if not (coarse := in_errors > COARSE).any():
            break
        size[coarse] *= STEP / in_errors[coarse]
    if known is not None:
        information[:first] = np.hstack([known, information[first:, :first].T])
    return information


def _at_edge(term: Term) -> np.ndarray:
    return (term.support == "unit") & (term.values * (1 - term.values) < EDGE)
