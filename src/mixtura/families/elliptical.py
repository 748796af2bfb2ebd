"""What Gaussian and Student components share. They work on standardised columns, so that no floor
depends on units."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar, Generic, TypeVar

import numpy as np

from mixtura import _nested
from mixtura import _rules as rules
from mixtura.data.block import Block
from mixtura.data.checks import check_choice, check_number
from mixtura.data.dataset import Dataset
from mixtura.data.rounding import least_variance, steps
from mixtura.families.base import Chart, Ellipsoids, Family, Role, Term, refuse_categories
from mixtura.families.basis import Basis, independent_terms, varying_terms
from mixtura.families.constraints import Constraint, ShapeCoordinates
from mixtura.families.covariances import (
    SD_FLOOR,
    GaussianParams,
    GaussianRows,
    Located,
    Scatter,
    Storage,
)
from mixtura.families.design import MAX_TERMS, Design
from mixtura.families.gaps.conditional import conditional
from mixtura.families.linalg import diagonal
from mixtura.families.measures import Measures, Spread, resolution
from mixtura.families.shapes import SHAPES
from mixtura.findings import Setting, Text

P = TypeVar("P", bound=Located)


class Elliptical(Family, Generic[P]):
    """Its density depends on a row's distance from a mean, as measured by a matrix."""

    allows_missing = True
    stacks = True
    stored = "basis_ design_ rounding_"
    spread_names: ClassVar[tuple[str, str]]  # of the matrices, and of the roots of their diagonals
    floors_one: ClassVar[bool]  # whether a lone component can close in on ties

    def __init__(self, covariance_type: str = "full", reg_covar: float = 0.0) -> None:
        self.covariance_type = covariance_type
        self.reg_covar = reg_covar

    @property
    def monotone(self) -> bool:  # type: ignore[override]
        return not self.reg_covar

    @property
    def constraint(self) -> Constraint:
        if not isinstance(self.covariance_type, str) or self.covariance_type not in SHAPES:
            check_choice("covariance_type", self.covariance_type, SHAPES)
        return SHAPES[self.covariance_type]

    @property
    def storage(self) -> Storage:
        return self.constraint.storage

    @property
    def pooled(self) -> bool:  # type: ignore[override]
        return self.constraint.pooled

    def inspect(self, data: Dataset) -> None:
        check_number("reg_covar", self.reg_covar, 0)
        refuse_categories(data.schema, f"a {self.title} needs numbers. Leave it out")
        if self.constraint.publishes_matrices and not self.storage.correlated:
            _check_width(len(data.schema), self.covariance_type)
        design = Design.of(data, range(len(data.schema)))
        choose = independent_terms if self.storage.correlated else varying_terms
        self.keep(design, choose(design, data))

    def keep(self, design: Design, basis: Basis) -> None:
        """Model the terms of `design` that `basis` keeps."""
        self.basis_, self.columns_, self.notes_ = basis, basis.kept, basis.notes
        self.design_ = design[self.columns_]
        self.rounding_ = np.zeros(len(self.design_))  # the variance that it adds to each term
        if self.constraint.one_unit and len(self.design_):
            common = np.sqrt(np.mean(self.design_.scale**2))
            self.design_ = replace(self.design_, scale=np.full(len(self.design_), common))

    def for_mixtures(self, data: Dataset) -> None:
        variance = least_variance(steps(data).x, self.moments_)
        self.rounding_ = variance[self.columns_] / self.design_.scale**2

    def packed(self, block: Block) -> GaussianRows:
        tiles = self.design_.pack(block)
        has_gaps = self.storage.correlated and bool(np.isnan(tiles.sum()))
        return GaussianRows(tiles, np.log(self.design_.scale), has_gaps)

    def neutral(self, n_components: int) -> GaussianParams:
        d = len(self.design_)
        whitener = np.eye(d) if self.storage.correlated else np.ones(d)
        return GaussianParams(np.zeros((n_components, d)), np.stack([whitener] * n_components))

    def whitener_for(self, params: P, scatter: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """From sums of squares about the new means."""
        if self.reg_covar:
            added = weight * self.reg_covar / self.design_.scale**2
            scatter = scatter + self.storage.of_variances(added)
        return self.constraint.fit(scatter, weight, params.whitener, self._floor(params))

    def _floor(self, params: P) -> np.ndarray:
        has_floor = self.floors_one or params.mean.shape[-2] > 1
        return np.maximum(self.rounding_ if has_floor else 0 * self.rounding_, SD_FLOOR**2)

    def repair(self, params: P) -> P:
        signs = np.sign(self.storage.scales(params.whitener))
        return params._replace(whitener=self.storage.rescaled(params.whitener, signs))

    def chart(self, params: P) -> Chart:
        constraint, whitener = self.constraint, params.whitener
        origin, roles = constraint.origin(whitener)

        def at(free: tuple[np.ndarray, ShapeCoordinates]) -> GaussianParams:
            return GaussianParams(free[0], constraint.moved(whitener, free[1]))

        def gradient(
            free: tuple[np.ndarray, ShapeCoordinates], stats: Scatter
        ) -> tuple[object, ...]:
            pull = self.storage.precision_times(at(free).whitener, stats.first)
            return pull, constraint.gradient(whitener, free[1], stats)

        means = np.full(params.mean.shape, Role.OWN)
        return Chart((params.mean, origin), (means, roles), at, gradient)

    def measures(self, block: Block) -> Measures | None:
        if not (d := len(self.design_)):
            return None
        labels = [self.design_.label(term) for term in range(d)]
        values = self.design_.standardised(block)
        seen = ~np.isnan(values)
        if self.storage.correlated:  # each coordinate is a column given the earlier ones
            seen = np.logical_and.accumulate(seen)
        rounded = self.rounding_ > 0
        return Measures(resolution(values), seen, labels, *self.rows_needed(), rounded)

    def rows_needed(self) -> tuple[int, int]:
        return self.constraint.rows_needed(len(self.design_))

    def scatter(self, params: P) -> np.ndarray:
        return self.storage.covariances(params.whitener)

    def with_scatter(self, params: P, scatter: np.ndarray) -> P:
        return params._replace(whitener=self.storage.whiten(scatter))

    def centred(self, params: P, offsets: np.ndarray) -> P:
        return params._replace(mean=offsets[:, self.columns_] / self.design_.scale)

    def spread(self, params: P) -> Spread:
        at_floor = self.constraint.at_floor(params.whitener, self._floor(params))
        return Spread(1 / self.storage.scales(params.whitener), at_floor)

    def capacity(self, block: Block) -> float:
        return np.inf if len(self.design_) else 0

    def means(self, params: P) -> np.ndarray:
        """(K, d) in the user's units, with the columns that were left out."""
        return self._expand(params.mean)

    def covariances(self, params: P) -> np.ndarray:
        """(K, d, d), or (K, d) where columns are independent, likewise."""
        covariances = self.storage.covariances(params.whitener)
        if self.storage.correlated:
            loadings = self._loadings()
            return loadings @ covariances @ loadings.T
        variances = np.zeros((len(covariances), len(self.schema_)))
        variances[:, self.columns_] = covariances * self.design_.scale**2
        return variances

    def attributes(self, params: P) -> dict[str, np.ndarray]:
        return {
            "means": self.means(params),
            self.spread_names[0]: self.constraint.published(self.covariances(params)),
        }

    def restore(self, params: P, attributes: Mapping[str, np.ndarray]) -> P:
        kept, scale = self.columns_, self.design_.scale
        if "means" in attributes:
            params = params._replace(
                mean=(attributes["means"][:, kept] - self.design_.center) / scale
            )
        if (name := self.spread_names[0]) in attributes:
            given = self.constraint.stored(attributes[name], len(params.mean), len(self.schema_))
            given = given[:, kept[:, None], kept] if self.storage.correlated else given[:, kept]
            given = given / self.storage.squares(scale, scale)
            whitener = self.storage.whiten(given)
            if self.storage.at_floor(whitener, np.zeros(1)).any():
                raise ValueError(f"The starting {name} must be positive definite.")
            if self.constraint.at_floor(whitener, self._floor(params) / 2).any():
                self.rounding_ = 0 * self.rounding_  # a start under that floor is left there
            # No update could keep a start that breaks the constraint.
            weight, floor = np.ones((len(given), 1)), self._floor(params)
            params = params._replace(whitener=self.constraint.fit(given, weight, whitener, floor))
        return params

    def terms(self, params: P) -> list[Term]:
        means, covariances = self.means(params), self.covariances(params)
        sd = np.sqrt(diagonal(covariances) if self.storage.correlated else covariances)
        names = self.schema_.names
        return [
            *(Term.of("mean", names[j], means[:, j], "real") for j in self.columns_),
            *(Term.of(self.spread_names[1], names[j], sd[:, j], "positive") for j in self.columns_),
        ]

    def ellipsoids(self, params: P, columns: np.ndarray) -> Ellipsoids:
        own = self.covariances(params)[:, columns]
        own = own[:, :, columns] if own.ndim == 3 else own[:, None] * np.eye(len(columns))
        return Ellipsoids(self.means(params)[:, columns], own, np.full(len(own), np.inf))

    def sample(self, params: P, components: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        z = self.standard_scores(params, components, rng)
        for k, whitener in enumerate(params.whitener):
            z[components == k] = params.mean[k] + self.storage.colour(whitener, z[components == k])
        return self._expand(z).T

    def fill(
        self, params: P, block: Block, resp: np.ndarray, rng: np.random.Generator | None
    ) -> np.ndarray:
        if not self.correlated:
            return super().fill(params, block, resp, rng)
        x, varying = self.means(params).T @ resp, np.flatnonzero(self.moments_.varies)
        x[varying] = 0
        for shares, center, scatter, df in zip(
            resp, *self.ellipsoids(params, varying), strict=True
        ):
            cells = np.ix_(varying, rows := np.flatnonzero(shares))
            x[cells] += shares[rows] * conditional(block.x[cells], center, scatter, df, rng)
        return x

    def standard_scores(
        self, params: P, components: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return rng.standard_normal((len(components), len(self.design_)))

    def verify(self) -> None:
        super().verify()
        check_number("reg_covar", self.reg_covar, 0)
        rules.instance(self, "design_", Design)
        rules.instance(self, "basis_", Basis)
        width, basis, own = len(self.schema_), self.basis_, self.design_
        rules.indices(basis, "kept", len(own), below=width)
        agree = np.array_equal(own.column, self.columns_) and np.array_equal(own.column, basis.kept)
        is_numeric = own.schema == self.schema_ and not any((*own.schema.levels, *own.compounds))
        rules.require(agree and is_numeric, f"a {self.title} disagrees with itself on its columns")
        square = self.constraint.publishes_matrices
        rules.require(not square or width <= MAX_TERMS, f"a {self.title} has too many columns")
        rules.floats(self, "rounding_", len(own), low=0)
        rules.floats(basis, "intercept", width)
        if basis.loadings is not None:
            rules.floats(basis, "loadings", width, len(own))

    def verify_params(self, params: P, n_components: int) -> None:
        if self.pooled and len(params.whitener) == 1:  # a classifier holds it just once
            rules.floats(params, "mean", n_components, len(self.design_))
            params, n_components = _nested.take(params, slice(1)), 1
        super().verify_params(params, n_components)
        scales = self.storage.scales(params.whitener)
        is_triangle = params.whitener.ndim == 2 or not np.triu(params.whitener, 1).any()
        rules.require(is_triangle and (scales > 0).all(), "a covariance is not positive definite")

    def n_cells(self, n_components: int) -> int:
        return n_components * len(self.schema_) ** (1 + self.constraint.publishes_matrices)

    def _loadings(self) -> np.ndarray:
        """The change in every column, in its own units, for a unit of each standardised term."""
        loadings = self.basis_.loadings
        relative = self.design_.scale / self.moments_.scale[self.columns_]  # 1, but with one unit
        if loadings is None:
            loadings = np.eye(len(self.schema_))[:, self.columns_]
        return self.moments_.scale[:, None] * loadings * relative

    def _expand(self, z: np.ndarray) -> np.ndarray:
        """Standardised terms (n, kept) as whole rows (n, d)."""
        origin = np.where(self.moments_.weight > 0, self.moments_.mean, np.nan)
        if self.basis_.loadings is not None:
            return origin + self.moments_.scale * self.basis_.intercept + z @ self._loadings().T
        rows = np.tile(origin, (len(z), 1))
        rows[:, self.columns_] += z * self.design_.scale
        return rows


def _check_width(width: int, code: str) -> None:
    if width > MAX_TERMS:
        limit = f"{code} gives whole matrices, so its limit is {MAX_TERMS:,} columns. Use "
        raise ValueError(Text(limit, Setting("covariance_type", "diag"), f" for {width:,}."))
