"""What all components with linear predictors share: their terms, their ridge and Newton's step."""

from typing import Any, NamedTuple

import numpy as np

from mixtura import _rules as rules
from mixtura.data.block import Block
from mixtura.data.checks import check_number
from mixtura.data.dataset import Dataset
from mixtura.data.schema import ColumnList
from mixtura.families.base import Family, Params, Role
from mixtura.families.formula import Formula
from mixtura.families.gaps.inputs import Covariates
from mixtura.families.linalg import FAINT, TINY, apply, inverse_root, solve, symmetric
from mixtura.families.linear import Linear, is_flat, restrained, verify_linear
from mixtura.families.responses import Response


class Newton(NamedTuple):
    """Taken at the current parameters, for m coefficients and d dispersions."""

    curvature: np.ndarray  # (K, m, m), lower triangle
    gradient: np.ndarray  # (K, m)
    dispersion: np.ndarray  # (K, 2 d): the sums of each one's two terms


class Uncertainty(NamedTuple):
    """Of a fit's m coefficients, with each row's component taken as it was fitted."""

    root: np.ndarray  # (K, m, m); see Experts.covariance_root
    rows: np.ndarray  # (K,) the weight of each component
    unknown: np.ndarray  # (K, m) marks those that its rows do not determine

    def verify(self) -> None:
        rules.floats(self, "rows", rules.ANY, low=0)
        rules.array(self, "unknown", bool, len(self.rows), rules.ANY)
        rules.floats(self, "root", *self.unknown.shape, self.unknown.shape[1])


class Experts(Family):
    """Parameters have ``coef`` (K, m): for each predictor in turn, its intercept and its slopes."""

    allows_missing = True
    stacks = True
    place = "regression"
    stored = "linear_ is_shared_"

    columns: ColumnList | Formula | None
    shared: ColumnList | None
    penalty: float

    @property
    def outcome(self) -> Response:
        raise NotImplementedError

    @property
    def title(self) -> str:
        return self.outcome.title

    @property
    def n_predictors(self) -> int:
        return 1

    def inspect(self, data: Dataset) -> None:
        check_number("penalty", self.penalty, 0)
        shared = () if self.shared is None else data.schema.positions(self.shared, "shared")
        asked = self.columns
        if not isinstance(asked, Formula):
            self.linear_ = Linear.of(data, [*dict.fromkeys(data.schema.positions(asked) + shared)])
        else:
            further = [j for j in shared if j not in data.schema.positions(asked.columns)]
            self.linear_ = Linear.of(data, Formula(asked.terms + Formula.additive(further).terms))
        self.columns_, self.notes_ = self.linear_.columns, list(self.linear_.notes)
        is_own = self.linear_.reading([j for j in self.columns_ if j not in shared])
        self.is_shared_ = np.tile(np.r_[False, ~is_own], self.n_predictors)

    def verify(self) -> None:
        super().verify()
        check_number("penalty", self.penalty, 0)
        verify_linear(self, self.schema_)
        rules.array(self, "is_shared_", bool, self.n_predictors * self.linear_.size)

    def verify_uncertainty(self, uncertainty: Any, n_components: int) -> None:
        shape = n_components, len(self.is_shared_)
        suits = isinstance(uncertainty, Uncertainty) and uncertainty.unknown.shape == shape
        rules.require(suits or uncertainty is None, "its uncertainty is for other coefficients")

    def n_cells(self, n_components: int) -> int:
        return n_components * self.n_predictors * len(self.linear_.design)

    def covariates(self) -> Covariates:
        return Covariates(self.linear_.inputs, self.linear_.bent)

    def ridge(self, params: Params) -> np.ndarray:
        """The prior's precision (m, m). A shared coefficient is penalised once in all."""
        copies = np.where(self.is_shared_[: self.linear_.size], params.coef.shape[-2], 1)
        return np.diag(self.linear_.ridge(self.penalty) / copies)

    def log_prior(self, params: Params) -> np.ndarray | float:
        return -0.5 * (params.coef @ self.ridge(params) * params.coef).sum(axis=(-2, -1))

    def coef_gradient(self, params: Params, stats: Newton) -> np.ndarray:
        return stats.gradient - params.coef @ self.ridge(params)

    def coef_roles(self, params: Params) -> np.ndarray:
        return np.tile(np.where(self.is_shared_, Role.SHARED, Role.OWN), (len(params.coef), 1))

    def with_shared(self, coef: np.ndarray) -> np.ndarray:
        """Each shared coefficient at its mean."""
        return np.where(self.is_shared_, coef.mean(axis=0), coef)

    def term_names(self) -> dict[str, list[str]]:
        """Fitted attributes, without their underscore."""
        return {"terms": self.linear_.names}

    def newton_step(self, curvature: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """Shared coefficients come first, with each component's own eliminated."""
        if not self.is_shared_.any():
            return solve(curvature, gradient)
        shared, own = self.is_shared_, ~self.is_shared_
        own_block, reach, reduced = self._eliminated(curvature)
        pull = gradient[..., shared] - apply(reach, gradient[..., own])
        common = solve(reduced, pull.sum(axis=-2, keepdims=True))
        step = np.empty_like(gradient)
        step[..., shared] = common
        step[..., own] = solve(own_block, gradient[..., own]) - apply(reach.mT, common)
        return step

    def guarded_step(self, params: Params, stats: Newton) -> np.ndarray:
        """Newton's, with the ridge, and no further than the quadratic model can hold."""
        ridge = self.ridge(params)
        curvature = symmetric(stats.curvature) + ridge
        step = self.newton_step(curvature, stats.gradient - params.coef @ ridge)
        length = (step * apply(curvature, step)).sum(axis=-1) / (curvature[..., 0, 0] + TINY)
        longest = length.max(axis=-1, keepdims=True) if self.is_shared_.any() else length
        return restrained(step, longest[..., None])

    def information(self, params: Params, stats: Newton) -> np.ndarray | None:
        """As a `Review` has it. What other components or gaps hide would take from it."""
        if len(params.coef) > 1 or self.linear_.inputs.n_gaps.any():
            return None
        return symmetric(stats.curvature[0]) + self.ridge(params)

    def covariance_root(self, curvature: np.ndarray) -> np.ndarray:
        """R (K, m, m), for which ``R[k].T @ R[k]`` is the covariance of component k's ``coef``."""
        shared, own = np.flatnonzero(self.is_shared_), np.flatnonzero(~self.is_shared_)
        if not len(shared):
            return inverse_root(curvature, FAINT)
        own_block, reach, reduced = self._eliminated(curvature)
        root, common = np.zeros_like(curvature), inverse_root(reduced, FAINT)
        root[:, own[:, None], own] = inverse_root(own_block, FAINT)
        root[:, shared[:, None], shared] = common
        root[:, shared[:, None], own] = -common @ reach
        return root

    def _eliminated(self, curvature: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The own coefficients' block, how they follow each shared one, and what that leaves."""
        shared, own = self.is_shared_, ~self.is_shared_
        own_block, cross = curvature[..., own, :][..., own], curvature[..., shared, :][..., own]
        reach = solve(own_block[..., None, :, :], cross)
        reduced = curvature[..., shared, :][..., shared] - reach @ cross.mT
        return own_block, reach, reduced.sum(axis=-3, keepdims=True)

    def separated(self, params: Params, block: Block, resp: np.ndarray) -> np.ndarray:
        curvature = symmetric(self.statistics(params, self.prepare(block), resp).curvature)
        gram = np.kron(np.eye(self.n_predictors), self.linear_.gram(block, resp))
        own = np.ix_(np.arange(len(resp)), ~self.is_shared_, ~self.is_shared_)
        return is_flat(curvature[own], gram[own]) | is_flat(curvature.sum(axis=0), gram.sum(axis=0))
