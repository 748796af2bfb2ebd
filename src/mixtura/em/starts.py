"""Starts, as labellings of a sample's units.

No one kind finds every maximum: k-means misses a narrow component inside a wide one, random
subsets miss a small remote one, and neither suits parallel lines. So the kinds take turns.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import cycle, islice

import numpy as np

from mixtura.data.block import Block
from mixtura.data.schema import Schema
from mixtura.em.trends import trends
from mixtura.families.linalg import whiten

LLOYD_STEPS = 4
CELLS = 2**16  # distances that are held at once
MOST_INDICATORS = 12  # a column's further levels share them


class Geometry:
    """The units as points (m, n), in three views that do not depend on the columns' units."""

    def __init__(
        self, block: Block, schema: Schema, columns: np.ndarray, clumps: Sequence[np.ndarray] = ()
    ) -> None:
        self.clumps = clumps  # the units of each small, tight group that is known of
        self.weights = block.units.weights / block.units.weights.sum()
        self.size = len(self.weights)
        self._rows = block, schema, columns  # a single component never asks for a view

    @cached_property
    def _points(self) -> np.ndarray:
        return _coordinates(*self._rows)

    @property
    def n_coordinates(self) -> int:
        return len(self._points)

    @cached_property
    def _scaled(self) -> tuple[np.ndarray, np.ndarray]:
        centred = self._points - (self._points @ self.weights)[:, None]
        sd = np.sqrt(centred**2 @ self.weights)[:, None]
        sd[sd == 0] = 1
        return centred / sd, sd

    @property
    def standard(self) -> np.ndarray:
        return self._scaled[0]

    @cached_property
    def robust(self) -> np.ndarray:
        """Outliers and long tails pulled in."""
        centred = self._points - np.median(self._points, axis=1, keepdims=True)
        typical = np.quantile(np.abs(centred), 0.6, axis=1, keepdims=True)
        return np.arcsinh(centred / np.where(typical > 0, typical, self._scaled[1]))

    @cached_property
    def sphered(self) -> np.ndarray:
        """Correlation removed. With a target, the last coordinate is the residual of one fit."""
        if self.n_coordinates > min(self.size, 300):
            return self.standard
        return whiten((self.standard * self.weights) @ self.standard.T, 1e-10)[0] @ self.standard

    def any_view(self, rng: np.random.Generator) -> np.ndarray:
        return (self.standard, self.robust, self.sphered)[rng.integers(3)]

    def around(self, unit: int, count: int, rng: np.random.Generator) -> np.ndarray:
        """The `count` units nearest to one."""
        view = self.any_view(rng)
        return _distances(view, view[:, unit]).argpartition(count - 1)[:count]

    def any_count(self, most: float, rng: np.random.Generator) -> int:
        """A number of units for a new component, as likely to be a few as a great many."""
        least = min(self.n_coordinates + 1, 8)
        count = least * math.pow(max(most / least, 1), rng.random())
        return int(min(round(count), self.size))


def starts(
    geometry: Geometry, n_components: int, count: int, rng: np.random.Generator
) -> list[np.ndarray]:
    if n_components == 1 or not count:
        return [np.zeros(geometry.size, np.intp) for _ in range(count)]
    kinds = (_subsets, _neighbourhoods, _slices, _nearest_seeds, _subsets, _scattered)
    means = partial(_k_means, geometry.weights, n_components, rng)
    found = [*means(geometry.standard, -(-count // 8)), *means(geometry.robust, (count + 5) // 8)]
    found += means(geometry.sphered, (count - 2) // 13)  # for groups across the main axis
    others = islice(cycle(kinds), count - len(found))
    return found + [kind(geometry, n_components, rng) for kind in others]


def _k_means(
    weights: np.ndarray, n_components: int, rng: np.random.Generator, points: np.ndarray, count: int
) -> Iterator[np.ndarray]:
    """Greedy k-means++ seeds, and a few of Lloyd's steps, for several starts at once."""
    at_once = max(1, CELLS // (n_components * len(weights)))
    weighted = np.vstack([points, np.ones(len(weights))]) * weights
    for done in range(0, count, at_once):
        seeds = _seeds(points, weights, n_components, min(at_once, count - done), rng)
        labels = _nearest(points, points.T[seeds])
        for _ in range(LLOYD_STEPS):
            sums = (labels[:, None] == np.arange(n_components)[:, None]).astype(float) @ weighted.T
            labels = _nearest(points, sums[..., :-1] / np.maximum(sums[..., -1:], 1e-300))
        yield from labels


def _seeds(
    points: np.ndarray, weights: np.ndarray, n_components: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """(count, K) units, each the best of a few that are drawn far from those before it."""
    lengths, runs = np.einsum("ji,ji->i", points, points), np.arange(count)
    seeds, nearest = [], np.full((count, len(weights)), np.inf)
    for k in range(n_components):
        running = np.cumsum(weights * nearest if k else weights[None], axis=1)[:, None]
        levels = rng.random((count, 2 + int(np.log(n_components) + 0.5) if k else 1, 1))
        tried = (running[..., :-1] < levels * running[..., -1:]).sum(axis=-1)
        distances = lengths + lengths[tried, None] - 2 * points.T[tried] @ points
        distances = np.minimum(np.maximum(distances, 0), nearest[:, None])
        best = (distances @ weights).argmin(axis=1)
        seeds.append(tried[runs, best])
        nearest = distances[runs, best]
    return np.transpose(seeds)


def _nearest_seeds(geometry: Geometry, n_components: int, rng: np.random.Generator) -> np.ndarray:
    view = geometry.any_view(rng)
    seeds = rng.choice(geometry.size, n_components, replace=geometry.size < n_components)
    return _nearest(view, view.T[seeds])


def _subsets(geometry: Geometry, n_components: int, rng: np.random.Generator) -> np.ndarray:
    """A few random units for each component: by chance, some are all from one group."""
    size = geometry.n_coordinates + int(rng.integers(1, 3 + geometry.n_coordinates))
    chosen = rng.choice(geometry.size, min(size * n_components, geometry.size), replace=False)
    labels = np.full(geometry.size, -1)
    labels[chosen] = np.arange(len(chosen)) % n_components
    return labels


def _neighbourhoods(geometry: Geometry, n_components: int, rng: np.random.Generator) -> np.ndarray:
    """Patches of very different sizes, on a component that takes the rest or on nothing."""
    labels = np.full(geometry.size, rng.integers(-1, 1))
    for k in range(labels[0] + 1, n_components):
        count = geometry.any_count(geometry.size / n_components, rng)
        labels[geometry.around(int(rng.integers(geometry.size)), count, rng)] = k
    return labels


def _slices(geometry: Geometry, n_components: int, rng: np.random.Generator) -> np.ndarray:
    """Cuts across the residual, across its size, or across one column."""
    residual, column = geometry.sphered[-1], geometry.standard[rng.integers(geometry.n_coordinates)]
    order = np.argsort((residual, np.abs(residual), column, column)[rng.integers(4)], kind="stable")
    labels = np.empty(geometry.size, dtype=np.intp)
    cuts = np.cumsum(rng.dirichlet(np.full(n_components, 3.0)))[:-1]
    labels[order] = np.searchsorted(
        cuts, np.cumsum(geometry.weights[order]) - geometry.weights[order] / 2
    )
    return labels


def _scattered(geometry: Geometry, n_components: int, rng: np.random.Generator) -> np.ndarray:
    return rng.integers(n_components, size=geometry.size)


def _distances(points: np.ndarray, center: np.ndarray) -> np.ndarray:
    return np.einsum("ji,ji->i", points, points) - 2 * center @ points


def _nearest(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """The labels (..., n) of points (m, n), for centers (..., K, m)."""
    halves, step = (centers**2).sum(axis=-1)[..., None, :] / 2, max(1, CELLS // centers.shape[-2])
    batches = (
        points[:, at : at + step].T @ centers.mT - halves for at in range(0, points.shape[1], step)
    )
    return np.concatenate([closeness.argmax(axis=-1) for closeness in batches], axis=-1)


def _coordinates(block: Block, schema: Schema, columns: np.ndarray) -> np.ndarray:
    lines = []
    for j in columns:
        x, levels = block.x[j], schema.levels[j]
        if levels is None:
            if block.trials is not None and block.y is None:
                x = x / np.maximum(block.trials, 1)
            seen = ~np.isnan(x)
            lines.append(np.where(seen, x, x[seen].mean() if seen.any() else 0))
        else:
            lines += [
                x % MOST_INDICATORS == level for level in range(min(len(levels), MOST_INDICATORS))
            ]
    if block.y is not None:
        lines += [] if block.offset is None else [block.offset]
        lines.append(block.y if block.trials is None else (block.y + 0.5) / (block.trials + 1))
    points = np.array(lines or [np.zeros(len(block))], dtype=float)
    if block.groups is None:
        return points
    if block.y is not None:
        found = trends(points[:-1], points[-1], block.weights, block.groups)
        return np.array([each.slopes for each in reversed(found)])
    return block.groups.sum(points * block.weights) / block.groups.sum(block.weights)
