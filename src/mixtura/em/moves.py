"""Starts made from a maximum: dissolve one component, and put it where the fit is poor."""

from typing import NamedTuple

import numpy as np

from mixtura import _nested
from mixtura.data.dataset import ratio
from mixtura.em.model import Model, Pair, Prepared
from mixtura.em.search_rows import Sample
from mixtura.em.starts import Geometry

CERTAIN = 50.0  # log odds beyond which a unit is no more its component's own


class Footing(NamedTuple):
    """Of each unit under a fit. Labels are drawn, not the likeliest: that keeps overlaps whole."""

    label: np.ndarray
    second: np.ndarray  # its label if that component were gone
    margin: np.ndarray  # the log odds between the two
    log_density: np.ndarray  # under its own component, for a row


def moves(
    sample: Sample,
    geometry: Geometry,
    params: Pair,
    n_components: int,
    count: int,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """Labellings near to `params`. Those may have a component fewer, so that none need be
    dissolved, or one more, so that none is put back.
    """
    footing = _nested.join(
        [_footing(sample.model, params, part.block, rng) for part in sample.parts.items]
    )
    present = len(params.gate[0])
    weights = geometry.weights
    # The component that is least needed is likeliest to go, and the loosest one to be split.
    need = np.bincount(footing.label, weights * np.clip(footing.margin, 0, CERTAIN), present)
    sizes = np.bincount(footing.label, weights, present)
    tightness = ratio(np.bincount(footing.label, weights * footing.log_density, present), sizes)
    if present < n_components:
        freed = np.full(count, present)
    else:
        freed = need.argsort()[_early(present, count, rng)]
    labellings = list(np.where(footing.label == freed[:, None], footing.second, footing.label))
    if present > n_components:
        return [labellings[at] - (labellings[at] > freed[at]) for at in _firsts(freed)]
    loosest = [k for k in tightness.argsort().tolist() if sizes[k]]
    choices = _early(len(loosest), count, rng)
    for move, (labels, gone, choice) in enumerate(zip(labellings, freed, choices, strict=True)):
        hosts = [k for k in loosest if k != gone] or [labels[0]]
        host = np.flatnonzero(labels == hosts[choice % len(hosts)])
        labels[_PLACES[move % len(_PLACES)](geometry, footing, host, rng)] = gone
    return labellings


def _footing(model: Model, params: Pair, block: Prepared, rng: np.random.Generator) -> Footing:
    [joint] = model.log_joint(_nested.take(params, None), block)
    units = np.arange(block.n_units)
    drawn = joint - np.log(-np.log(1 - rng.random(joint.shape)))  # rng.gumbel is not vectorised
    label = drawn.argmax(axis=0)
    drawn[label, units] = -np.inf
    second, own = drawn.argmax(axis=0), joint[label, units]
    rows = 1 if block.groups is None else block.groups.sizes
    return Footing(label, second, own - joint[second, units], own / rows)


def _early(size: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Positions below `size`, most likely among the first."""
    running = np.cumsum(np.arange(2, size + 2) ** -2.0)
    return np.searchsorted(running, rng.random(count) * running[-1])


def _firsts(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_index=True)[1]


def _poorly_fitted(footing: Footing, rng: np.random.Generator) -> int:
    rank = int(rng.random() ** 3 * len(footing.label))
    return int(np.argpartition(footing.log_density, rank)[rank])


def _half(
    geometry: Geometry, footing: Footing, host: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """One side of the host, cut across a direction in which it is long."""
    points = geometry.any_view(rng)[:, host]
    points = points - points.mean(axis=1, keepdims=True)
    along = points[:, rng.integers(len(host))] @ points
    for _ in range(rng.integers(4)):  # power iterations, towards its principal axis
        along = (points @ np.sign(along)) @ points
    return host[along > 0]


def _core(
    geometry: Geometry, footing: Footing, host: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The host's best-fitted units, for a narrow component inside a wide one."""
    count = int(len(host) * rng.uniform(0.1, 0.7)) + 1
    return host[np.argsort(-footing.log_density[host])[:count]]


def _misfits(
    geometry: Geometry, footing: Footing, host: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    count = geometry.any_count(len(host) / 2, rng)
    return np.argpartition(footing.log_density, count - 1)[:count]


def _patch(
    geometry: Geometry, footing: Footing, host: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    return geometry.around(_poorly_fitted(footing, rng), geometry.any_count(len(host), rng), rng)


def _handful(
    geometry: Geometry, footing: Footing, host: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    return rng.choice(host, min(len(host), geometry.n_coordinates + 2), replace=False)


_PLACES = (_half, _misfits, _patch, _half, _core, _patch, _handful)
