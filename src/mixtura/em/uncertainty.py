"""Standard errors from the observed information.

The statistics of a pass give the exact gradient of the likelihood. So one pass, over a stack of
runs that each have one parameter nudged, gives the Hessian, and no family needs second derivatives.
"""

from typing import NamedTuple

import numpy as np

from mixtura import _nested
from mixtura.em.coordinates import Coordinates
from mixtura.em.diagnostics import Diagnosis
from mixtura.em.model import Pair
from mixtura.em.objective import Objective
from mixtura.families.base import Term
from mixtura.families.counts import EDGE
from mixtura.findings import Setting, Text

NUDGE, TRIES = 1e-6, 3
STEP, COARSE = 1e-3, 0.05  # in standard errors
# Eigenvalues of the information, scaled to a unit diagonal: the least that counts as curvature,
# and the most that an unfinished climb along a ridge can take off.
SINGULAR, SADDLE = 1e-9, 1e-3
ADRIFT = 1e-5  # the share of a term's squared slope that may lie along a level direction
MOST_PARAMETERS = 2_000
# Unasked, errors may cost as much as a long fit, or a fraction of a second.
UNASKED_PARAMETERS, UNASKED_WORK = 100, 3e9

FLAT = (
    "The likelihood is flat in some direction here, so these rows do not determine every parameter."
)


class Errors(NamedTuple):
    by_term: (
        np.ndarray | None
    )  # (terms, K), the gate's, the family's, any mean weights; NaN where withheld
    reason: str = ""  # why some or all are missing
    flat: bool = False  # for a reason that the diagnosis did not know


def standard_errors(
    objective: Objective, params: Pair, diagnosis: Diagnosis, *, asked: bool
) -> Errors:
    """What the `diagnosis` holds fixed gets no errors, and the others' are given its values."""
    model, held = objective.model, diagnosis.held
    count = model.n_parameters(params)
    if count > MOST_PARAMETERS:
        return Errors(
            None,
            f"The model has {count:,} parameters, and the limit for errors is {MOST_PARAMETERS:,}.",
        )
    if not asked and count > UNASKED_PARAMETERS and count * objective.work(params) > UNASKED_WORK:
        cost = f"They take a pass for each of {count:,} parameters: ask with "
        return Errors(None, Text(cost, Setting("standard_errors", True), "."))
    if not model.family.monotone:
        return Errors(
            None,
            Text("With ", Setting("reg_covar"), " the fit is not a maximum of the likelihood."),
        )

    free = Coordinates(model, params, held)
    if (information := _information(objective, free)) is None:
        return Errors(None, "The family has no gradient method.")
    fixed = free.touching(diagnosis.undetermined)
    information[fixed] = information[:, fixed] = 0
    scale = np.sqrt(np.where(np.diag(information) > 0, np.diag(information), 1))
    information = (information + information.T) / 2 / np.outer(scale, scale)
    if not np.isfinite(information).all():
        return Errors(None, FLAT, flat=True)
    curvatures, axes = np.linalg.eigh(information)
    if curvatures.min(initial=0) < -SADDLE:
        return Errors(None, FLAT, flat=True)
    level = curvatures < SINGULAR

    # The delta method, with steps that are small beside the errors and large beside rounding.
    moved = free.params(free.stepped(STEP / scale))
    values = np.array(
        [
            [term.values for part in model.terms(_nested.take(moved, at)) for term in part]
            for at in range(len(scale) + 1)
        ]
    )
    if gated := model.gate.input_names is not None:  # the mean weights are no term of a gate
        sizes = objective.sweep(model.prior_sizes, moved)
        values = np.hstack([values, (sizes / sizes.sum(axis=1, keepdims=True))[:, None]])
    squares = np.tensordot(axes.T, (values[1:] - values[0]) / STEP, 1) ** 2
    errors = np.sqrt(np.tensordot(1 / curvatures[~level], squares[~level], 1))
    adrift = squares[level].sum(axis=0) > ADRIFT * squares.sum(axis=0)
    gate, family = model.terms(params)
    withheld = np.array(
        [held.gate] * len(gate)
        + [held.components | _at_edge(t) for t in family]
        + [held.gate] * gated
    )
    errors = np.where(withheld | adrift | (errors == 0), np.nan, errors)
    return Errors(errors, FLAT, flat=True) if level.sum() > fixed.sum() else Errors(errors)


def _information(objective: Objective, free: Coordinates) -> np.ndarray | None:
    """A nudge that proves large beside its parameter's error is made again, smaller."""
    size = NUDGE * free.sizes
    for _ in range(TRIES):
        nudged = free.stepped(size)
        if (scores := free.scores(nudged, objective.at(free.params(nudged)).stats)) is None:
            return None
        information = (scores[0] - scores[1:]) / size[:, None]
        in_errors = size * np.sqrt(np.abs(np.diag(information)))
        if not (coarse := in_errors > COARSE).any():
            break
        size = np.where(coarse, size * STEP / in_errors, size)
    return information


def _at_edge(term: Term) -> np.ndarray:
    return (term.support == "unit") & (term.values * (1 - term.values) < EDGE)
