"""A gate and a family as one mixture, and the pass over a block that all fitting comes down to."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from mixtura import _nested
from mixtura._kernels.tiles import normalise
from mixtura.data.block import Block, Groups
from mixtura.data.dataset import Dataset
from mixtura.data.packing import NOTHING, dense, lines
from mixtura.data.vectors import UNKNOWN
from mixtura.em.stacking import runs_and_components, stacking
from mixtura.exceptions import RowError
from mixtura.families.base import Family, Role, Scored, Term
from mixtura.families.gaps.completions import Completions, complete
from mixtura.families.gaps.inputs import Covariates
from mixtura.families.probabilities import draw_from

_NO_ROWS = np.empty((0, 0))
FUSED_CELLS = 2**16  # a run's responsibilities in a block. Fewer do not repay compiling a kernel.


class Pair(NamedTuple):
    """Parameters, statistics or the like: the gate's and the components'."""

    gate: Any
    components: Any


class Prepared(NamedTuple):
    """A block as a model reads it. A unit is a group, or a row where there are no groups."""

    rows: Pair
    n_units: int
    unit_weight: np.ndarray  # empty for ones
    groups: Groups | None
    row_weight: np.ndarray  # within groups; empty where there are none
    completions: Pair  # of the units and of the rows, which are what gate and family have read
    label: np.ndarray | None = None  # of each unit, where any are known

    @property
    def weights(self) -> np.ndarray:
        return self.unit_weight if len(self.unit_weight) else np.ones(self.n_units)

    def by_row(self, resp: np.ndarray) -> np.ndarray:
        return resp if self.groups is None else self.groups.spread(resp) * self.row_weight


@dataclass(frozen=True)
class Model:
    """Methods marked "stack" take arrays (S, K, ...) for S runs; the others take one run's.

    A unit with a known label may belong only to the components that its label owns. Without an
    `owner` (K,) to say which those are, label k owns component k.
    """

    gate: Family
    family: Family
    owner: np.ndarray | None = None

    def bind(self, data: Dataset) -> "Model":
        family = self.family.bind(data)
        family.for_mixtures(data)
        return replace(self, gate=self.gate.bind(data), family=family)

    @property
    def newton(self) -> bool:
        return self.gate.newton or self.family.newton

    @property
    def columns(self) -> np.ndarray:
        return np.union1d(self.gate.columns_, self.family.columns_).astype(np.intp)

    @property
    def covariates(self) -> Covariates | None:
        """The inputs on which gate or family depend."""
        gate, family = self.gate.covariates(), self.family.covariates()
        if gate is None or family is None:
            return gate or family
        return Covariates(family.inputs, np.r_[gate.bent, family.bent])

    def prepare(self, block: Block) -> Prepared:
        units, (completed, of_rows) = block.units, self._complete(block)
        gate, of_units = self._gate_rows(block, completed, of_rows)
        with of_rows.naming_rows():
            rows = Pair(gate, self.family.prepare(completed))
        unit_weight = NOTHING if units.weight is None else dense(units.weight)
        row_weight = NOTHING
        if block.groups is not None:
            row_weight = np.ones(len(block)) if block.weight is None else block.weight
        completions, label = Pair(of_units, of_rows), unit_labels(block)
        return Prepared(rows, len(units), unit_weight, block.groups, row_weight, completions, label)

    def _complete(self, block: Block) -> tuple[Block, Completions]:
        is_whole = self.family.by_subject and block.groups is not None
        return complete(block, None if is_whole else self.covariates)

    def _gate_rows(
        self, block: Block, completed: Block, of_rows: Completions
    ) -> tuple[Any, Completions]:
        """A gate reads the same completions as the family, unless it reads a row for each group."""
        if block.groups is None:
            return self.gate.prepare(completed), of_rows
        rows = self.gate.prepare(block)  # which checks the groups
        units, of_units = complete(block.units, self.gate.covariates())
        return self.gate.prepare(units) if of_units.splits else rows, of_units

    def initial(self, n_components: int) -> Pair:
        return Pair(self.gate.initial(n_components), self.family.initial(n_components))

    def log_joint(self, params: Pair, block: Prepared) -> np.ndarray:
        """Stack: log p(unit, component), of shape (S, K, units)."""
        return self._log_joint(params, block)[0]

    def _log_joint(self, params: Pair, block: Prepared) -> tuple[np.ndarray, Pair, Prepared]:
        """And each completion's share of its row given the component, and the block as scored."""
        runs, (of_units, of_rows) = runs_and_components(params), block.completions
        joint = np.empty((*runs, of_units.size))
        self.gate.log_density(params.gate, block.rows.gate, joint)
        size = block.n_units if self.family.by_subject else of_rows.size
        by_row = joint if block.groups is None else np.zeros((*runs, size))
        scored = stacking(self.family).log_density(params.components, block.rows.components, by_row)
        if isinstance(scored, Scored):
            block = block._replace(rows=Pair(block.rows.gate, scored))
        joint, unit_shares = of_units.total(joint)
        row_shares = unit_shares
        if block.groups is not None:
            by_row, row_shares = of_rows.total(by_row)
            is_summed = self.family.by_subject
            joint += by_row if is_summed else block.groups.sum(by_row * block.row_weight)
        if block.label is not None:
            joint += np.where(self.allowed(block.label, runs[1]), 0, -np.inf)
        return joint, Pair(unit_shares, row_shares), block

    def allowed(self, label: np.ndarray, n_components: int) -> np.ndarray:
        """The components (K, units) that each unit may belong to."""
        owner = np.arange(n_components) if self.owner is None else self.owner
        return (label == UNKNOWN) | (label == owner[:, None])

    def statistics(
        self, params: Pair, block: Prepared, resp: np.ndarray, shares: Pair | None = None
    ) -> Pair:
        """Stack. `resp` is by unit, and includes the units' weights."""
        of_units, of_rows = block.completions
        if shares is None:
            is_split = of_units.splits or of_rows.splits
            shares = self._log_joint(params, block)[1] if is_split else Pair(None, None)
        by_unit = by_row = of_units.spread(resp, shares.gate)
        if block.groups is not None:
            by_row = resp if self.family.by_subject else block.by_row(resp)
            by_row = of_rows.spread(by_row, shares.components)
        return Pair(
            self.gate.statistics(params.gate, block.rows.gate, by_unit),
            stacking(self.family).statistics(params.components, block.rows.components, by_row),
        )

    @np.errstate(all="ignore")  # a run that goes wrong shows in its likelihood
    def one_pass(self, params: Pair, block: Prepared) -> tuple[np.ndarray, Pair]:
        """Stack: the E step. Each run's log-likelihood, and the statistics for its M step."""
        if fused := self._fused_pass(params, block):
            return fused
        resp, shares, block = self._log_joint(params, block)
        log_likelihood = np.empty(len(resp))
        normalise(lines(resp), block.unit_weight, log_likelihood, _NO_ROWS)
        return log_likelihood, self.statistics(params, block, resp, shares)

    def _fused_pass(self, params: Pair, block: Prepared) -> tuple[np.ndarray, Pair] | None:
        if not (self.gate.fuses and self.family.fuses and block.groups is block.label is None):
            return None
        runs = runs_and_components(params)
        if runs[1] * block.n_units < FUSED_CELLS:
            return None
        self.gate.log_density(params.gate, block.rows.gate, log_weights := np.empty((*runs, 1)))
        rows = block.rows.components, block.n_units, block.unit_weight
        found = self.family.fused_pass(params.components, *rows, log_weights[..., 0])
        return found and (found[0], Pair(*found[1:]))

    def update(self, params: Pair, stats: Pair) -> Pair:
        """Stack: the M step."""
        gate = self.gate.update(params.gate, stats.gate)
        return Pair(gate, stacking(self.family).update(params.components, stats.components))

    def repair(self, params: Pair) -> Pair:
        """Stack."""
        return Pair(self.gate.repair(params.gate), stacking(self.family).repair(params.components))

    def log_prior(self, params: Pair) -> Any:
        """Stack."""
        return self.gate.log_prior(params.gate) + stacking(self.family).log_prior(params.components)

    def posterior(self, params: Pair, block: Prepared) -> tuple[np.ndarray, np.ndarray]:
        """Each unit's log-likelihood (units,) and responsibilities (K, units), without weights."""
        evidence, resp = self.posteriors(_nested.take(params, None), block)
        return evidence[0], resp[0]

    def posteriors(self, params: Pair, block: Prepared) -> tuple[np.ndarray, np.ndarray]:
        """Stack. Responsibilities fall short of 1 by the chance of noise."""
        evidence = bayes_rule(resp := self.log_joint(params, block))
        if (rows := self.family.without_noise(block.rows.components)) is not None:
            own = self.log_joint(params, block._replace(rows=Pair(block.rows.gate, rows)))
            np.exp(own - evidence[:, None], out=resp)
        return evidence, resp

    def prior_sizes(self, params: Pair, block: Prepared) -> np.ndarray:
        """Stack: the units (S, K) that the gate expects in each component."""
        of_units = block.completions.gate
        out = np.empty((*runs_and_components(params), of_units.size))
        self.gate.log_density(params.gate, block.rows.gate, out)
        return np.exp(of_units.total(out)[0]) @ block.weights

    def completed(self, params: Pair, block: Block) -> tuple[Block, Completions, np.ndarray]:
        """The rows' completions, and the gate's log probabilities (K, completions) for them."""
        completed, of_rows = self._complete(block)
        rows, of_units = self._gate_rows(block, completed, of_rows)
        out = np.empty((len(params.gate[0]), of_units.size))
        self.gate.log_density(params.gate, rows, out)
        if block.groups is not None:
            out = of_rows.spread(block.groups.spread(of_units.total(out)[0]))
        return completed, of_rows, out

    def log_weights(self, params: Pair, block: Block) -> np.ndarray:
        """The gate's log probabilities for each row, (K, n)."""
        _, completions, log_weights = self.completed(params, block)
        return completions.total(log_weights)[0]

    def simulate(
        self, params: Pair, block: Block, rng: np.random.Generator
    ) -> tuple[Block, np.ndarray]:
        """The block with its outcomes drawn anew, and each row's component."""
        completed, completions, log_weights = self.completed(params, block)
        chosen = completions.draw(rng)
        components = draw_from(np.exp(log_weights[:, chosen]).T, rng)
        if block.groups is not None:
            components = block.groups.spread(components[block.groups.starts])
        with completions.naming_rows():
            drawn = self.family.simulate(
                params.components, completed, completions.spread(components), rng
            )
        if drawn.y is None:
            return replace(block, x=drawn.x[:, chosen]), components
        return replace(block, y=drawn.y[chosen]), components

    def reordered(self, params: Pair, order: np.ndarray) -> Pair:
        gate, components = _nested.take(params, order)
        return Pair(self.gate.repair(gate), components)  # a softmax has a new reference

    def charts(self, params: Pair) -> Pair:
        return Pair(self.gate.chart(params.gate), self.family.chart(params.components))

    def roles(self, params: Pair) -> Pair:
        return Pair(*(chart.roles for chart in self.charts(params)))

    def n_parameters(self, params: Pair) -> int:
        roles = _nested.flatten(self.roles(params))
        own = (roles == Role.OWN.value) | (roles == Role.EDGE.value)
        return int(own.sum() + (roles[0] == Role.SHARED.value).sum())

    def terms(self, params: Pair) -> tuple[list[Term], list[Term]]:
        return self.gate_terms(params), self.family.terms(params.components)

    def gate_terms(self, params: Pair) -> list[Term]:
        kept = 1 - self.family.noise_weight(params.components)
        return [
            term._replace(values=kept * term.values) if term.quantity == "weight" else term
            for term in self.gate.terms(params.gate)
        ]


def unit_labels(block: Block) -> np.ndarray | None:
    """A group has the label that any of its rows has."""
    if block.label is None or block.groups is None:
        return block.label
    label = np.maximum.reduceat(block.label, block.groups.starts)
    differs = (block.label != UNKNOWN) & (block.label != block.groups.spread(label))
    if differs.any():
        problem = "The rows of a group share a component, but their labels differ"
        raise RowError(problem, int(differs.argmax()), "Correct that label, or leave it empty.")
    return label


def doubts(resp: np.ndarray) -> np.ndarray:
    """The cost of calling each unit's likeliest component, or noise, certain. Shape: (K, units)."""
    return -np.log(np.maximum(resp.max(axis=0), 1 - resp.sum(axis=0)))


def bayes_rule(log_joint: np.ndarray) -> np.ndarray:
    """Turn (S, K, n) into responsibilities in place, and return the log evidence (S, n)."""
    evidence = np.empty((len(log_joint), log_joint.shape[-1]))
    normalise(lines(log_joint), NOTHING, np.empty(len(log_joint)), evidence)
    return evidence
