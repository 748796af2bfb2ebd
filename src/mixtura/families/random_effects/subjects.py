"""Subjects' rows, and what they tell of each one's q random effects.

Subjects run along the last axis of every array, so that a small matrix for each, (..., q, q, n),
costs a few operations on long vectors.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mixtura.data.block import Groups
from mixtura.families.linalg import apply, outer

NEGLIGIBLE = 1e-14  # of a subject's largest standardised value
LONG = 10  # rows for a subject, from which condensing repays a climb. Half as many repay a search.


class EffectParams(NamedTuple):
    """On standardised terms, and in units of y_scale_."""

    coef: np.ndarray  # (K, m)
    noise: np.ndarray  # (K, 1), a variance
    covariance: np.ndarray  # (K, q, q)

    @property
    def log_dispersion(self) -> np.ndarray:
        return np.log(self.noise) / 2


class Gaps(NamedTuple):
    """The covariances of the terms that gaps hide, each flattened to a line."""

    fixed: sparse.csr_array  # (rows, m²)
    random: sparse.csr_array  # (rows, q²)
    steady: sparse.csr_array  # (subjects, m²), of terms that hide one value for the whole subject


@dataclass(frozen=True, eq=False)
class Subjects:
    """Rows by subject, each multiplied by the root of its weight."""

    z: np.ndarray  # (q, rows): 1, and the terms that have random slopes
    xy: np.ndarray  # (m + 1, rows): 1, the fixed terms, and y
    groups: Groups
    count: np.ndarray  # (subjects,) the weight of each one's rows
    weight: np.ndarray  # (rows,), which is read only where there are gaps
    gaps: Gaps | None

    @classmethod
    def of(
        cls, z: np.ndarray, xy: np.ndarray, weight: np.ndarray, groups: Groups, gaps: Gaps | None
    ) -> "Subjects":
        root = np.sqrt(weight)
        return cls(z * root, xy * root, groups, groups.sum(weight), weight, gaps)

    @cached_property
    def owner(self) -> np.ndarray:
        return self.groups.spread(np.arange(len(self.count)))

    @cached_property
    def moments(self) -> np.ndarray:
        return self.weighted_moments(np.ones(1))

    def weighted_moments(self, weight: np.ndarray) -> np.ndarray:
        """Each subject's sums of z times z, x and y, of shape (..., q, q + m + 1, subjects)."""
        every = np.vstack([self.z, self.xy]) * weight[..., None, :]
        return np.stack([self.groups.sum(every * line) for line in self.z], axis=-3)

    def quickest_for(self, n_components: int) -> "Subjects":
        is_long = len(self.weight) * min(n_components, 2) > LONG * len(self.count)
        return self.condensed if is_long else self

    @cached_property
    def condensed(self) -> "Subjects":
        """Each subject's complete rows as the triangular factor of their QR decomposition.

        That has the same sums of products in fewer rows, three for a random line however many
        there were. Unlike those sums it keeps its digits when the noise is small.
        """
        table, q = np.vstack([self.z, self.xy[::-1]]).T, len(self.z)
        is_whole = np.ones(len(table), bool)
        if self.gaps is not None:
            is_whole = np.diff(self.gaps.fixed.indptr) + np.diff(self.gaps.random.indptr) == 0
        whole, gapped = np.flatnonzero(is_whole), np.flatnonzero(~is_whole)
        sizes = np.bincount(self.owner[whole], minlength=len(self.count))
        starts, rows, owners = np.cumsum(sizes) - sizes, [table[gapped]], [self.owner[gapped]]
        for size in np.unique(sizes[sizes > 0]):
            who = np.flatnonzero(sizes == size)
            factors = np.linalg.qr(table[whole[starts[who, None] + np.arange(size)]], mode="r")
            largest = np.abs(factors).max(axis=2)
            kept = largest >= NEGLIGIBLE * largest.max(axis=1, keepdims=True)
            rows.append(factors[kept])
            owners.append(who.repeat(kept.sum(axis=1)))
        owner = np.concatenate(owners)
        order = np.argsort(owner, kind="stable")
        lines = np.vstack(rows)[order].T
        source = np.where(order < len(gapped), np.append(gapped, 0).take(order, mode="clip"), -1)
        at = np.flatnonzero(source >= 0)
        picks = sparse.csr_array((np.ones(len(at)), (at, source[at])), (len(order), len(table)))
        gaps = self.gaps and Gaps(picks @ self.gaps.fixed, picks @ self.gaps.random, self.gaps[2])
        z, xy = lines[:q].copy(), lines[q:][::-1].copy()
        groups, weight = Groups.of(owner[order]), picks @ self.weight
        return replace(self, z=z, xy=xy, groups=groups, weight=weight, gaps=gaps)


class Posterior:
    """Of each subject's effects in each component, for `params` with any leading axes.

    The effects are ``root @ u`` for independent u with the variance of the noise. Nothing inverts
    their covariance, so it may be singular.

    Attributes
    ----------
    hidden : ndarray of shape (..., rows), or None
        The variance that gaps add to a row's noise, as a multiple of that.
    precision, cross : ndarray of shapes (..., q, q, n) and (..., q, m + 1, n)
        The rows' sums of z times z, and of z times x and y.
    mean, spread : ndarray of shapes (..., q, n) and (..., q, q, n)
        The effects' mean, and their covariance over the variance of the noise.
    residual : ndarray of shape (..., rows)
        What is left of y once the effects are at their mean.
    """

    def __init__(self, params: EffectParams, subjects: Subjects) -> None:
        self.params, self.subjects, q = params, subjects, len(subjects.z)
        root = matrix_root(params.covariance / params.noise[..., None])[..., None]
        self.hidden, self.steady = None, None
        if (gaps := subjects.gaps) is not None:
            squares = outer(params.coef, params.coef)
            if gaps.fixed.nnz or gaps.random.nnz:
                variance = _against(gaps.fixed, squares) + _against(gaps.random, params.covariance)
                self.hidden = np.maximum(variance, 0) / params.noise
            if gaps.steady.nnz:  # a further random intercept
                self.steady = np.maximum(_against(gaps.steady, squares), 0) / params.noise
                further = np.sqrt(self.steady)[..., None, None, :] * np.eye(q)[:, :1, None]
                root = np.broadcast_to(root, (*root.shape[:-1], len(subjects.count)))
                root = np.concatenate([root, further], axis=-2)
        self.root = root
        self.trust = None if self.hidden is None else 1 / (1 + self.hidden)
        moments = subjects.moments if self.trust is None else subjects.weighted_moments(self.trust)
        self.precision, self.cross = moments[..., :q, :], moments[..., q:, :]

        line = np.concatenate([-params.coef, np.ones(params.noise.shape)], axis=-1)
        self.pull = (line[..., None, None, :] @ self.cross)[..., 0, :]
        inner = times(transposed(root), times(self.precision, root))
        self.inverse, self.log_determinant = _inverse_of_one_plus(inner)
        self.scores = applied(self.inverse, applied(transposed(root), self.pull))
        self.mean = applied(root, self.scores)
        own = np.einsum("...ai,ai->...i", self.mean.take(subjects.owner, axis=-1), subjects.z)
        self.residual = line @ subjects.xy - own

    @property
    def added_noise(self) -> np.ndarray | float:
        return 0.0 if self.hidden is None else self.hidden

    @cached_property
    def spread(self) -> np.ndarray:
        return times(self.root, times(self.inverse, transposed(self.root)))

    @cached_property
    def left(self) -> np.ndarray:
        """The share (..., q, q, n) of the effects' prior covariance that the rows leave."""
        return np.eye(len(self.subjects.z))[..., None] - times(self.precision, self.spread)

    @cached_property
    def squares(self) -> np.ndarray:
        """Each subject's squared residuals, in units of their variance."""
        squares = self.residual**2 if self.trust is None else self.residual**2 * self.trust
        return self.subjects.groups.sum(squares) / self.params.noise

    def log_likelihood(self, unit: float) -> np.ndarray:
        """Of each subject, (..., n), where y is measured in this `unit`."""
        subjects, noise = self.subjects, self.params.noise
        total = self.squares + np.einsum("...ai,...ai->...i", self.scores, self.scores) / noise
        total += self.log_determinant
        total += subjects.count * (np.log(2 * np.pi * noise) + 2 * np.log(unit))
        if self.hidden is not None:
            total += subjects.groups.sum(np.log1p(self.hidden) * subjects.weight)
        return total / -2

    def sums(self, resp: np.ndarray) -> "Scoring":
        """For Fisher's scoring, with each subject weighted by resp (..., n)."""
        subjects, noise, q = self.subjects, self.params.noise, len(self.subjects.z)
        x, cross = subjects.xy[:-1], self.cross[..., :-1, :]
        by_row = resp.take(subjects.owner, axis=-1)
        trusted = by_row if self.trust is None else by_row * self.trust
        gradient = (trusted * self.residual) @ x.T
        moved = times(self.spread * resp[..., None, None, :], cross)
        curvature = (trusted[..., None, :] * x) @ x.T - (moved @ cross.mT).sum(axis=-3)

        # With V the covariance of a subject's rows over that of the noise, and e their residuals:
        surprise = self.pull - applied(self.precision, self.mean)  # zᵀ V⁻¹ e
        expected = times(self.left, self.precision)  # zᵀ V⁻¹ z
        mean_expected = _total(expected, resp)
        of_effects = (surprise * resp[..., None, :]) @ surprise.mT / noise[..., None]
        of_effects -= mean_expected
        spare = subjects.count - q + np.einsum("...aai->...i", self.left)
        of_noise = np.vecdot(self.squares - spare, resp)
        flat = expected.reshape(*resp.shape[:-1], q * q, -1)
        pairs = ((flat * resp[..., None, :]) @ flat.mT).reshape(*resp.shape[:-1], q, q, q, q)
        mixed = _total(times(expected, transposed(self.left)), resp)
        # Weights below 1 could make this negative.
        least = np.maximum(subjects.count, np.minimum(subjects.groups.sizes, q)) - q
        own = np.vecdot(least + np.einsum("...abi,...bai->...i", self.left, self.left), resp)

        if self.hidden is not None and self.trust is not None and subjects.gaps is not None:
            gaps, z, weight = subjects.gaps, subjects.z, subjects.weight
            known = np.einsum("...abi,ai,bi->...i", self.spread.take(subjects.owner, -1), z, z)
            slope = trusted * (self.trust * (self.residual**2 / noise + known) - weight)
            gradient += apply(_summed(gaps.fixed, slope), self.params.coef)
            curvature += 2 * _summed(gaps.fixed, trusted * weight * (1 - self.trust))
            of_effects += _summed(gaps.random, slope)
            of_noise -= np.vecdot(slope, self.hidden)
        if self.steady is not None and subjects.gaps is not None:
            steady, first = subjects.gaps.steady, expected[..., 0, 0, :]
            slope = resp * (surprise[..., 0, :] ** 2 / noise - first)
            gradient += apply(_summed(steady, slope), self.params.coef)
            curvature += 2 * _summed(steady, resp * self.steady * first**2)

        score = np.concatenate([_flat(of_effects), of_noise[..., None]], axis=-1)
        information = np.empty((*score.shape, q * q + 1))
        information[..., :-1, :-1] = pairs.swapaxes(-3, -2).reshape(*own.shape, q * q, q * q)
        information[..., -1, :-1] = information[..., :-1, -1] = _flat(mixed)
        information[..., -1, -1] = own
        return Scoring(
            curvature / noise[..., None],
            gradient / noise,
            score / (2 * noise),
            information / (2 * noise[..., None] ** 2),
            mean_expected / noise[..., None],
        )


class Scoring(NamedTuple):
    """The variances are the q² entries of the effects' covariance, and then that of the noise."""

    curvature: np.ndarray  # (K, m, m), of the coefficients
    gradient: np.ndarray  # (K, m)
    score: np.ndarray  # (K, q² + 1), the gradient in the variances
    information: np.ndarray  # (K, q² + 1, q² + 1)
    metric: np.ndarray  # (K, q, q), whose Kronecker square is about that of the covariance


def times(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("...abi,...bci->...aci", first, second)


def applied(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("...abi,...bi->...ai", matrices, vectors)


def transposed(matrices: np.ndarray) -> np.ndarray:
    return matrices.swapaxes(-3, -2)


def matrix_root(covariance: np.ndarray) -> np.ndarray:
    """L with ``L @ L.T`` the nearest matrix that has no negative variance in any direction."""
    if covariance.shape[-1] == 1:
        return np.sqrt(np.maximum(covariance, 0))
    variances, axes = np.linalg.eigh(np.where(np.isfinite(covariance), covariance, 0))
    return axes * np.sqrt(np.maximum(variances, 0))[..., None, :]


def _inverse_of_one_plus(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """And its log determinant, by elimination in place. No pivot is less than 1."""
    size, determinant = matrices.shape[-2], np.ones(1)
    for a in range(size):
        matrices[..., a, a, :] += 1
    for a in range(size):
        pivot = np.maximum(matrices[..., a, a, :], 1)
        determinant = determinant * pivot
        matrices[..., a, a, :] = 1
        matrices[..., a, :, :] /= pivot[..., None, :]
        for b in (b for b in range(size) if b != a):
            factor = matrices[..., b, a, None, :].copy()
            matrices[..., b, a, :] = 0
            matrices[..., b, :, :] -= factor * matrices[..., a, :, :]
    return matrices, np.log(determinant)


def _total(matrices: np.ndarray, resp: np.ndarray) -> np.ndarray:
    return np.vecdot(matrices, resp[..., None, None, :])


def _flat(matrices: np.ndarray) -> np.ndarray:
    return matrices.reshape(*matrices.shape[:-2], -1)


def _against(covariances: sparse.csr_array, squares: np.ndarray) -> np.ndarray:
    """The variances (..., lines) of sums whose coefficients have these second moments."""
    flat = squares.reshape(-1, covariances.shape[1])
    return (covariances @ flat.T).T.reshape(*squares.shape[:-2], -1)


def _summed(covariances: sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    """Their weighted sum, as matrices."""
    size = round(covariances.shape[1] ** 0.5)
    total = covariances.T @ weights.reshape(-1, weights.shape[-1]).T
    return total.T.reshape(*weights.shape[:-1], size, size)
