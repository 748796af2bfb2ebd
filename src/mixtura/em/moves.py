"""Starts made from a maximum: dissolve one component, and put it where the fit is poor."""

from typing import NamedTuple

import numpy as np

from mixtura import _nested
from mixtura.data.dataset import ratio
from mixtura.em.model import Model, Pair, Prepared
from mixtura.em.search_rows import Sample
from mixtura.em.starts import Geometry
from mixtura.families.categorical import draw_from

CERTAIN = 50.0  # log odds beyond which a unit is no more its component's own


class Standing(NamedTuple):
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
    """Labellings near to `params`. Where those have a component fewer, none need be dissolved."""
    standing = _nested.join(
        [_standing(sample.model, params, part.block, rng) for part in sample.parts.items]
    )
    present = len(_nested.flatten(params))
    weights = geometry.weights
    # The component that is least needed is likeliest to go, and the loosest one to be split.
    need = np.bincount(standing.label, weights * np.clip(standing.margin, 0, CERTAIN), present)
    sizes = np.bincount(standing.label, weights, present)
    tightness = ratio(np.bincount(standing.label, weights * standing.log_density, present), sizes)
    labellings = []
    for move in range(count):
        freed = present if present < n_components else _lowish(need, rng)
        labels = np.where(standing.label == freed, standing.second, standing.label)
        hosts = np.unique(labels)
        host = np.flatnonzero(labels == hosts[_lowish(tightness[hosts], rng)])
        labels[_PLACES[move % len(_PLACES)](geometry, standing, host, rng)] = freed
        labellings.append(labels)
    return labellings


def _standing(model: Model, params: Pair, block: Prepared, rng: np.random.Generator) -> Standing:
    [joint] = model.log_joint(_nested.take(params, None), block)
    units = np.arange(block.n_units)
    drawn = joint + rng.gumbel(size=joint.shape)
    label = drawn.argmax(axis=0)
    drawn[label, units] = -np.inf
    second, own = drawn.argmax(axis=0), joint[label, units]
    rows = 1 if block.groups is None else block.groups.sizes
    return Standing(label, second, own - joint[second, units], own / rows)


def _lowish(values: np.ndarray, rng: np.random.Generator) -> int:
    """The position of one of the lowest values, most likely."""
    return int(values.argsort()[draw_from(np.arange(2, len(values) + 2) ** -2.0, rng)])


def _poorly_fitted(standing: Standing, rng: np.random.Generator) -> int:
    rank = int(rng.random() ** 3 * len(standing.label))
    return int(np.argpartition(standing.log_density, rank)[rank])


def _half(
    geometry: Geometry, standing: Standing, host: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """One side of the host, cut across a direction in which it is long."""
    points = geometry.any_view(rng)[:, host]
    points = points - points.mean(axis=1, keepdims=True)
    along = points[:, rng.integers(len(host))] @ points
    for _ in range(rng.integers(4)):  # power iterations, towards its principal axis
        along = (points @ np.sign(along)) @ points
    return host[along > 0]


def _core(
    geometry: Geometry, standing: Standing, host: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The host's best-fitted units, for a narrow component inside a wide one."""
    return host[
        np.argsort(-standing.log_density[host])[: int(len(host) * rng.uniform(0.1, 0.7)) + 1]
    ]


def _misfits(
    geometry: Geometry, standing: Standing, host: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    count = geometry.any_count(len(host) / 2, rng)
    return np.argpartition(standing.log_density, count - 1)[:count]


def _patch(
    geometry: Geometry, standing: Standing, host: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    return geometry.around(_poorly_fitted(standing, rng), geometry.any_count(len(host), rng), rng)


def _handful(
    geometry: Geometry, standing: Standing, host: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    return rng.choice(host, min(len(host), geometry.n_coordinates + 2), replace=False)


_PLACES = (_half, _misfits, _patch, _half, _core, _patch, _handful)
