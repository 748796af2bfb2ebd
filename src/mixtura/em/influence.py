"""How each unit's likelihood moves with the parameters, and how far chance has moved those."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mixtura import _nested
from mixtura.data.block import Block
from mixtura.data.survey import sampling_weights
from mixtura.em.coordinates import Coordinates
from mixtura.em.model import Model, Pair, Prepared, bayes_rule
from mixtura.em.objective import few_at_a_time

Reduce = Callable[[Callable[[Block], Any]], Any]  # sums a function over all the blocks

NUDGE = 1e-6
SINGULAR = 1e-9  # an eigenvalue of the information, scaled to a unit diagonal


def displaced(model: Model, params: Pair, steps: np.ndarray) -> Pair:
    """A stack of parameters, at `steps` (S, entries) from these in the model's charts."""
    free = Coordinates(model, params)
    return free.params(_nested.unflatten(free.center + steps, free.origin))


def changes(model: Model, stack: Pair, block: Prepared) -> np.ndarray:
    """Each unit's log-likelihood in the later runs of a stack, less that in its first: (S-1, n)."""
    parts = few_at_a_time(stack, block.n_units)
    evidence = np.vstack([bayes_rule(model.log_joint(some, block)) for some in parts])
    return evidence[1:] - evidence[0]


def chance(
    model: Model, stack: Pair, total: Reduce, mean_weights: np.ndarray | None = None
) -> np.ndarray:
    """A root of the covariance of the sums of those `changes`: the meat of a sandwich.

    Given a gate's `mean_weights`, it has K more lines, for the sums of the units' own weights.
    """
    variances, axes = np.linalg.eigh(total(partial(_products, model, stack, 1, mean_weights)))
    return axes * np.sqrt(np.maximum(variances, 0))


def _products(
    model: Model, stack: Pair, power: int, mean_weights: np.ndarray | None, block: Block
) -> np.ndarray:
    scores = changes(model, stack, model.prepare(block))
    if mean_weights is not None:
        own = np.exp(unit_log_weights(model, _nested.take(stack, 0), block))
        scores = np.vstack([scores, own - mean_weights[:, None]])
    scores *= np.sqrt(block.units.weights * sampling_weights(block) ** power)
    return scores @ scores.T


def weight_scatter(model: Model, params: Pair, mean: np.ndarray, block: Block) -> np.ndarray:
    """The squares (K,) of the units' own mixing weights about their `mean`."""
    own = np.exp(unit_log_weights(model, params, block))
    return (own - mean[:, None]) ** 2 @ block.units.weights


def unit_log_weights(model: Model, params: Pair, block: Block) -> np.ndarray:
    """The gate's, (K, units)."""
    by_row = model.log_weights(params, block)
    return by_row if block.groups is None else by_row[:, block.groups.starts]


def scaled_axes(information: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The scale that gives it a unit diagonal, and its curvatures and their axes on that scale."""
    scale = np.sqrt(np.where(np.diag(information) > 0, np.diag(information), 1))
    return scale, *np.linalg.eigh(information / np.outer(scale, scale))


def inverse_root(information: np.ndarray) -> np.ndarray:
    """R, where R Rᵀ is the inverse in the directions that have any information."""
    scale, curvatures, axes = scaled_axes(information)
    kept = curvatures > SINGULAR
    return axes[:, kept] / np.sqrt(curvatures[kept]) / scale[:, None]


def root_from_scores(model: Model, params: Pair, total: Reduce, *, is_survey: bool) -> np.ndarray:
    """A root (entries, rank) of the covariance of estimates from rows like these.

    The scores' outer products stand in for the curvature, since they need no exact maximum.
    """
    free = Coordinates(model, params)
    size = NUDGE * free.sizes
    stack = free.params(free.stepped(size))
    root = inverse_root(total(partial(_products, model, stack, 0, None)))
    if is_survey:
        root = root @ root.T @ chance(model, stack, total)
    return free.directions.T @ (size[:, None] * root)
