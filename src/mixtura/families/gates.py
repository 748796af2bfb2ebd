"""Gates: how likely each component is before a row's outcome is seen.

A gate is a family whose target is the responsibilities. It goes first in a pass, so its
`log_density` overwrites `out` instead of adding to it.
"""

from collections.abc import Mapping
from functools import cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from mixtura import _rules as rules
from mixtura._kernels.regression import set_gate_log_density
from mixtura._text import sentence
from mixtura.data.block import Block
from mixtura.data.checks import check_number, refuse
from mixtura.data.dataset import Dataset
from mixtura.data.packing import lines
from mixtura.data.schema import ColumnList
from mixtura.exceptions import RowError
from mixtura.families.base import Family, Role, Term
from mixtura.families.gaps.inputs import Covariates
from mixtura.families.indicators import Terms
from mixtura.families.linalg import TINY, solve, symmetric
from mixtura.families.linear import Linear, is_flat, restrained, verify_linear
from mixtura.families.probabilities import starting

# Past either size, Newton's step uses only each component's own block of the curvature.
MOST_COUPLED_COMPONENTS, MOST_COUPLED_COEFFICIENTS = 12, 500


class WeightParams(NamedTuple):
    weights: np.ndarray  # (K,)


class Weights(Family):
    """The same mixing weights for every row."""

    stacks = True
    fuses = True
    place = "gate"
    records = (WeightParams,)
    ranges = {"weights": (rules.POSITIVE, 1)}

    def inspect(self, data: Dataset) -> None:
        self.columns_ = np.arange(0)

    def prepare(self, block: Block) -> None:
        return None

    def initial(self, n_components: int) -> WeightParams:
        return WeightParams(np.full(n_components, 1 / n_components))

    def log_density(self, params: WeightParams, rows: Any, out: np.ndarray) -> None:
        out[...] = np.log(_shares(params.weights))[..., None]

    def statistics(self, params: WeightParams, rows: Any, resp: np.ndarray) -> np.ndarray:
        return np.einsum("...i->...", resp)  # vectorised, unlike sum

    def update(self, params: WeightParams, stats: np.ndarray) -> WeightParams:
        return WeightParams(_shares(np.maximum(stats, TINY)))

    def repair(self, params: WeightParams) -> WeightParams:
        return self.update(params, np.abs(params.weights))

    def restore(self, params: WeightParams, attributes: Mapping[str, np.ndarray]) -> WeightParams:
        return self.repair(WeightParams(starting(attributes, "weights", params.weights, 1)))

    def roles(self, params: WeightParams) -> WeightParams:
        largest = np.arange(len(params.weights)) == params.weights.argmax()
        return WeightParams(np.where(largest, Role.FIXED, Role.OWN))

    def gradient(self, params: WeightParams, stats: np.ndarray) -> WeightParams:
        mean = stats.sum(axis=-1, keepdims=True) / params.weights.sum(axis=-1, keepdims=True)
        return WeightParams(stats / params.weights - mean)

    def terms(self, params: WeightParams) -> list[Term]:
        return [Term("weight", _shares(params.weights), "unit", "weight")]


def _shares(weights: np.ndarray) -> np.ndarray:
    """Normalised on use, so that one weight can be varied alone for its standard error."""
    return weights / np.add.reduce(weights, -1, keepdims=True)


class GateParams(NamedTuple):
    coef: np.ndarray  # (K, 1 + p); the first component is the reference, and its row is 0


class GateStats(NamedTuple):
    gradient: np.ndarray  # (K, 1 + p)
    grams: np.ndarray  # (pairs, 1 + p, 1 + p), lower triangles


class Softmax(Family):
    """Mixing weights that depend on the row: the softmax of linear functions of `columns`.

    The ridge is on each coefficient's distance from its mean over the components, so it does not
    matter which component is the reference.
    """

    newton = True
    stacks = True
    place = "gate"
    stored = "linear_"
    records = (GateParams,)

    def __init__(self, columns: ColumnList = "all", penalty: float = 1e-6) -> None:
        self.columns = columns
        self.penalty = penalty

    def inspect(self, data: Dataset) -> None:
        check_number("penalty", self.penalty, 0)
        columns = data.schema.positions(self.columns, "gate")
        self.linear_ = Linear.of(data, columns)
        self.columns_ = self.linear_.columns
        self.notes_ = [
            note.but(statement=f"In the gate, {note.statement[:1].lower()}{note.statement[1:]}")
            for note in self.linear_.notes
        ]
        if data.totals.n_units < data.totals.n_rows:
            data.reduce(self._check_groups)

    def verify(self) -> None:
        super().verify()
        verify_linear(self, self.schema_)

    def n_cells(self, n_components: int) -> int:
        return n_components * len(self.linear_.design)

    @property
    def input_names(self) -> list[str]:
        return self.linear_.names

    def covariates(self) -> Covariates:
        return Covariates(self.linear_.inputs, self.columns_)

    def _check_groups(self, block: Block) -> None:
        if block.groups is None:
            return
        units = block.units
        for j in self.columns_:
            x, levels, label = block.x[j], self.schema_.levels[j], self.schema_.label(j)
            differs = np.abs(x - block.groups.spread(units.x[j])) > 0  # and a gap does not
            need = "a gate column must be the same throughout a group"
            remedy = "Its group starts with another value. Gate on a column that describes groups."
            if levels is not None and differs.any():
                row = int(differs.argmax())
                raise RowError(
                    f"{sentence(need)}, but {label} has {levels[int(x[row])]!r}", row, remedy
                )
            refuse(differs, x, label, need, remedy)

    def prepare(self, block: Block) -> Terms:
        self._check_groups(block)
        return Terms.of(self.linear_, block.units)

    def initial(self, n_components: int) -> GateParams:
        return GateParams(np.zeros((n_components, self.linear_.size)))

    def log_density(self, params: GateParams, rows: Terms, out: np.ndarray) -> None:
        set_gate_log_density(rows.tiles, rows.kept, lines(params.coef), out.shape[-2], lines(out))

    def statistics(self, params: GateParams, rows: Terms, resp: np.ndarray) -> GateStats:
        return GateStats(*rows.softmax_sums(params.coef, self._pairs(resp.shape[-2]), resp))

    def update(self, params: GateParams, stats: GateStats) -> GateParams:
        *runs, n_components, size = params.coef.shape
        if n_components == 1:
            return params
        gradient = self.gradient(params, stats).coef
        ridge = np.diag(self.linear_.ridge(self.penalty))
        if self._is_coupled(n_components):
            curvature = softmax_curvature(stats.grams + ridge / n_components, n_components)
            step, pull = np.zeros_like(gradient), gradient[..., 1:, :].reshape(*runs, -1)
            step[..., 1:, :] = solve(curvature, pull).reshape(*runs, -1, size)
        else:
            step = solve(2 * stats.grams + ridge, gradient)  # twice its blocks bound the curvature
        mass = stats.grams[..., 0, 0].sum(axis=-1) + TINY
        length = (step * gradient).sum(axis=(-2, -1)) / mass
        return self.repair(GateParams(params.coef + restrained(step, length[..., None, None])))

    def repair(self, params: GateParams) -> GateParams:
        return GateParams(params.coef - params.coef[..., :1, :])

    def log_prior(self, params: GateParams) -> np.ndarray:
        return -0.5 * (self.linear_.ridge(self.penalty) * _centred(params) ** 2).sum(axis=(-2, -1))

    def roles(self, params: GateParams) -> GateParams:
        roles = np.full(params.coef.shape, Role.OWN)
        roles[0] = Role.FIXED
        return GateParams(roles)

    def gradient(self, params: GateParams, stats: GateStats) -> GateParams:
        return GateParams(stats.gradient - self.linear_.ridge(self.penalty) * _centred(params))

    def attributes(self, params: GateParams) -> dict[str, np.ndarray]:
        intercept, slopes = self.linear_.to_user(params.coef)
        return {"gate_intercept": intercept, "gate_coef": slopes}

    def restore(self, params: GateParams, attributes: Mapping[str, np.ndarray]) -> GateParams:
        intercept, slopes = self.linear_.to_user(params.coef)
        if "weights" in attributes:
            intercept = np.log(np.maximum(starting(attributes, "weights", intercept, 1), TINY))
        coef = self.linear_.from_user(
            attributes.get("gate_intercept", intercept), attributes.get("gate_coef", slopes)
        )
        return self.repair(GateParams(coef))

    def terms(self, params: GateParams) -> list[Term]:
        return self.linear_.summary(params.coef, "gate:")

    def separated(self, params: GateParams, block: Block, resp: np.ndarray) -> np.ndarray:
        """Whether the gate is a step, for all components alike. `block` and `resp` are by unit."""
        n_components = len(resp)
        if n_components == 1:
            return np.zeros(1, dtype=bool)
        grams = symmetric(self.statistics(params, self.prepare(block), resp).grams)
        plain = self.linear_.gram(block, resp)
        if self._is_coupled(n_components):
            flat = is_flat(softmax_curvature(grams, n_components), block_diag(*plain[1:]))
        else:
            flat = is_flat(grams, plain)
        return np.full(n_components, flat.any())

    def _is_coupled(self, n_components: int) -> bool:
        few = n_components * self.linear_.size <= MOST_COUPLED_COEFFICIENTS
        return n_components <= 2 or (few and n_components <= MOST_COUPLED_COMPONENTS)

    def _pairs(self, n_components: int) -> np.ndarray:
        if self._is_coupled(n_components):
            return all_pairs(n_components)
        return np.arange(n_components).repeat(2).reshape(-1, 2)


@cache
def all_pairs(count: int) -> np.ndarray:
    return np.array(list(combinations(range(count), 2)), dtype=np.intp).reshape(-1, 2)


def softmax_curvature(grams: np.ndarray, count: int) -> np.ndarray:
    """Minus the Hessian without the reference, from the Gram matrices of `all_pairs`. Each pair
    acts on the difference of its coefficients."""
    *runs, _, size, _ = grams.shape
    (first, second), every = all_pairs(count).T, np.arange(count)
    blocks = np.zeros((*runs, count, count, size, size))
    blocks[..., first, second, :, :] = blocks[..., second, first, :, :] = -symmetric(grams)
    blocks[..., every, every, :, :] = -blocks.sum(axis=-3)
    return blocks[..., 1:, 1:, :, :].swapaxes(-3, -2).reshape(*runs, (count - 1) * size, -1)


def _centred(params: GateParams) -> np.ndarray:
    return params.coef - params.coef.mean(axis=-2, keepdims=True)
