"""Standard errors from the observed information.

The statistics of a pass give the exact gradient of the likelihood. So one pass, over a stack of
runs that each have one parameter nudged, gives the Hessian, and no family needs second derivatives.
"""

from itertools import starmap
from typing import NamedTuple

import numpy as np

from mixtura import _nested
from mixtura.em.diagnostics import Diagnosis
from mixtura.em.model import Pair
from mixtura.em.objective import Objective
from mixtura.families.base import Params, Role, Term, stacking
from mixtura.families.counts import EDGE
from mixtura.findings import Setting, Text

NUDGE = 1e-6
SINGULAR = 1e-9  # the least eigenvalue of the information, scaled to a unit diagonal
MOST_PARAMETERS = 2_000
# Unasked, errors may cost as much as a long fit, or a fraction of a second.
UNASKED_PARAMETERS, UNASKED_WORK = 100, 3e9

FLAT = (
    "The likelihood is flat in some direction here, so these rows do not determine every parameter."
)


class Errors(NamedTuple):
    by_term: np.ndarray | None  # (terms, K), the gate's terms first; NaN where withheld
    reason: str = ""  # why there are none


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

    gate_chart, chart = model.charts(params)
    origin, chart = Pair(gate_chart.origin, chart.origin), stacking(model.family, chart)
    center = _nested.flatten(origin, keep=0)
    directions = _directions(_fixing(model.roles(params), diagnosis.undetermined), held)

    def stepped(size: np.ndarray) -> tuple[Pair, Pair]:
        """A stack, as coordinates and as parameters: the maximum, and a step in each direction."""
        free = _nested.unflatten(np.vstack([center, center + size[:, None] * directions]), origin)
        return free, Pair(gate_chart.params(free.gate), chart.params(free.components))

    size = NUDGE * np.maximum(np.abs(directions * center).max(axis=1, initial=0), 0.01)
    free, nudged = stepped(size)
    stats = objective.at(nudged).stats
    gradients = Pair(
        gate_chart.gradient(free.gate, stats.gate),
        chart.gradient(free.components, stats.components),
    )
    if gradients.components is None:
        return Errors(None, "The family has no gradient method.")
    scores = _nested.flatten(gradients) @ directions.T
    information = (scores[0] - scores[1:]) / size[:, None]
    covariance = _inverse((information + information.T) / 2)
    if covariance is None:
        return Errors(None, FLAT)

    # The delta method, with steps that are small beside the errors and large beside rounding.
    size = 1e-3 / np.sqrt(np.diag(information))
    _, moved = stepped(size)
    values = np.array(
        [
            [term.values for part in model.terms(_nested.take(moved, at)) for term in part]
            for at in range(len(size) + 1)
        ]
    )
    slopes = (values[1:] - values[0]).reshape(len(size), values[0].size) / size[:, None]
    errors = np.sqrt((slopes * (covariance @ slopes)).sum(axis=0)).reshape(values[0].shape)
    gate, family = model.terms(params)
    withheld = np.array([held.gate] * len(gate) + [held.components | _at_edge(t) for t in family])
    return Errors(np.where(withheld | (errors == 0), np.nan, errors))


def _at_edge(term: Term) -> np.ndarray:
    return (term.support == "unit") & (term.values * (1 - term.values) < EDGE)


def _fixing(roles: Params, mask: Params | None) -> Params:
    """`mask` has the nesting of `roles`, or None for any part of it."""
    if isinstance(mask, tuple):
        return tuple(starmap(_fixing, zip(roles, mask, strict=True)))
    return roles if mask is None else np.where(mask, Role.FIXED, roles)


def _directions(roles: Pair, held: Pair) -> np.ndarray:
    """(free parameters, entries): 1 at the entries that each free parameter stands for."""
    owners, count = [], 0
    for part, fixed in zip(roles, held, strict=True):
        for role in _nested.arrays(part):
            first = count + np.arange(role.size).reshape(role.shape)
            owner = np.where(role == Role.SHARED, first[:1], first)
            owner = np.where(role == Role.AS_FIRST, first[..., :1], owner)
            free = np.isin(role, (Role.OWN, Role.AS_FIRST)) & ~_nested.along(fixed, role)
            owners.append(
                np.where(free | ((role == Role.SHARED) & ~fixed.all()), owner, -1).ravel()
            )
            count += role.size
    owner = np.concatenate(owners)
    return (owner == np.unique(owner[owner >= 0])[:, None]).astype(float)


def _inverse(information: np.ndarray) -> np.ndarray | None:
    if not np.isfinite(information).all() or (np.diag(information) <= 0).any():
        return None
    scale = np.sqrt(np.diag(information))
    values, vectors = np.linalg.eigh(information / np.outer(scale, scale))
    if (values < SINGULAR).any():
        return None
    return (vectors / values) @ vectors.T / np.outer(scale, scale)
