"""Counts of which some are zero whatever the regressions say."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from mixtura import _rules as rules
from mixtura._kernels.regression import set_gate_log_density
from mixtura._kernels.zeros import add_inflated, split_zeros
from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.data.packing import lines
from mixtura.families.allowance import Allowance
from mixtura.families.base import Family, Review, Role, Scored, Term, Total, or_scored
from mixtura.families.experts import Newton, Uncertainty
from mixtura.families.gaps.inputs import Covariates
from mixtura.families.gates import all_pairs
from mixtura.families.indicators import Terms
from mixtura.families.linalg import TINY, solve, symmetric
from mixtura.families.linear import FLAT, Linear, is_flat, restrained, verify_linear
from mixtura.families.regression import ExpertParams, ExpertRows, Regression
from mixtura.families.responses import Response
from mixtura.families.responses.distributions import Distribution, inflated
from mixtura.families.saved import verify_place
from mixtura.findings import Finding, Setting, Text

START = -1.5  # log-odds
SETTING = Setting("zero_inflation")


class InflatedParams(NamedTuple):
    counts: ExpertParams
    zero_coef: np.ndarray  # (K, 1 + q), with all its rows the same


class InflatedRows(NamedTuple):
    counts: ExpertRows
    terms: Terms


class InflatedStats(NamedTuple):
    counts: Newton
    gradient: np.ndarray  # (1, 1 + q)
    curvature: np.ndarray  # (1, 1 + q, 1 + q), lower triangle


class ZeroInflatedRegression(Family):
    """y is 0 with the probability ``expit(intercept + coef · x[columns])``, else one of `counts`.

    The components share that probability: a zero could not tell whose it is. To EM, the split is a
    gate with two sides, within each component.
    """

    allows_missing = newton = stacks = True
    place = "regression"
    stored = "counts_ linear_"
    records = (InflatedParams,)

    def __init__(self, counts: Regression, columns: tuple[int, ...] = ()) -> None:
        self.counts = counts
        self.columns = columns

    @property
    def outcome(self) -> Response:
        return self.counts.outcome

    @property
    def title(self) -> str:
        return f"zero-inflated {self.counts.title}"

    def inspect(self, data: Dataset) -> None:
        if not self.outcome.discrete:
            raise ValueError(Text(SETTING, f" is for counts, not a {self.counts.title} response."))
        if self.outcome.takes_trials and "trials" not in data.labels:
            problem = "In a single trial a structural zero is like any other, so "
            raise ValueError(Text(problem, SETTING, " needs ", Setting("trials"), "."))
        self.counts_, self.linear_ = self.counts.bind(data), Linear.of(data, self.columns)
        self.columns_ = np.union1d(self.counts_.columns_, self.linear_.columns)
        self.notes_ = list(dict.fromkeys(self.counts_.notes_ + self.linear_.notes))
        self.cancelling_ = self.counts_.cancelling_

    def verify(self) -> None:
        super().verify()
        rules.instance(self, "counts counts_", Regression)
        verify_place(self.counts_, self.place, self.schema_)
        verify_linear(self, self.schema_)
        sound = self.counts_.outcome is self.outcome and self.outcome.discrete
        rules.require_of(self, "counts_", sound, "has another response")

    def verify_params(self, params: Any, n_components: int) -> None:
        rules.require(type(params) is InflatedParams, "its zeros have no parameters")
        self.counts_.verify_params(params.counts, n_components)
        rules.floats(params, "zero_coef", n_components, self.linear_.size)

    def verify_uncertainty(self, uncertainty: Any, n_components: int) -> None:
        self.counts_.verify_uncertainty(uncertainty, n_components)

    def n_cells(self, n_components: int) -> int:
        return self.counts_.n_cells(n_components) + n_components * len(self.linear_.design)

    # Fitting

    def covariates(self) -> Covariates:
        inputs, bent = self.counts_.covariates()
        return Covariates(inputs, np.r_[self.linear_.columns, bent])

    def prepare(self, block: Block) -> InflatedRows:
        return InflatedRows(self.counts_.prepare(block), Terms.of(self.linear_, block))

    def initial(self, n_components: int) -> InflatedParams:
        coef = np.zeros((n_components, self.linear_.size))
        coef[:, 0] = START
        return InflatedParams(self.counts_.initial(n_components), coef)

    def log_density(self, params: InflatedParams, rows: InflatedRows, out: np.ndarray) -> Scored:
        scored = self._scored(params, rows)
        y, counts, shares = scored.found
        add_inflated(y, counts, shares, lines(out))
        return scored

    def statistics(
        self, params: InflatedParams, rows: InflatedRows | Scored, resp: np.ndarray
    ) -> InflatedStats:
        own, parts = rows if isinstance(rows, Scored) else self._scored(params, rows)
        counted, sides = _split(parts, resp)
        gradient, gram = own.terms.softmax_sums(self._sides(params), all_pairs(2), sides)
        counts = self.counts_.statistics(params.counts, own.counts, counted)
        return InflatedStats(counts, gradient[..., 1:, :], gram)

    def _sides(self, params: InflatedParams) -> np.ndarray:
        """As a gate's coefficients (..., 2, 1 + q): the counts' side, and the zeros'."""
        return params.zero_coef[..., :1, :] * [[0.0], [1.0]]

    def _scored(self, params: InflatedParams, rows: InflatedRows) -> Scored:
        """With y, the counts' log densities (S · K, n), and the logs of the shares (S · 2, n)."""
        y, coef = rows.counts.y, lines(self._sides(params))
        counts = np.zeros((*params.zero_coef.shape[:-1], len(y)))
        shares = np.empty((len(coef), len(y)))
        own = or_scored(rows.counts, self.counts_.log_density(params.counts, rows.counts, counts))
        set_gate_log_density(rows.terms.tiles, self.linear_.kept, coef, 2, shares)
        return Scored(InflatedRows(own, rows.terms), (y, lines(counts), shares))

    def update(self, params: InflatedParams, stats: InflatedStats) -> InflatedParams:
        gradient = self._zero_gradient(params, stats)
        step = solve(stats.curvature + np.diag(self._ridge), gradient)
        length = (step * gradient).sum(axis=-1) / (stats.curvature[..., 0, 0] + TINY)
        counts = self.counts_.update(params.counts, stats.counts)
        return InflatedParams(counts, params.zero_coef + restrained(step, length[..., None]))

    def repair(self, params: InflatedParams) -> InflatedParams:
        return params._replace(counts=self.counts_.repair(params.counts))

    def log_prior(self, params: InflatedParams) -> np.ndarray:
        own = -0.5 * params.zero_coef[..., 0, :] ** 2 @ self._ridge
        return own + self.counts_.log_prior(params.counts)

    def gradient(self, params: InflatedParams, stats: InflatedStats) -> InflatedParams:
        own = self._zero_gradient(params, stats) / params.zero_coef.shape[-2]
        counts = self.counts_.gradient(params.counts, stats.counts)
        return InflatedParams(counts, np.broadcast_to(own, params.zero_coef.shape))

    def _zero_gradient(self, params: InflatedParams, stats: InflatedStats) -> np.ndarray:
        return stats.gradient - self._ridge * params.zero_coef[..., :1, :]

    @property
    def _ridge(self) -> np.ndarray:
        return self.linear_.ridge(self.counts.penalty)

    def roles(self, params: InflatedParams) -> InflatedParams:
        shared = np.full(params.zero_coef.shape, Role.SHARED)
        return InflatedParams(self.counts_.roles(params.counts), shared)

    # In the user's units

    def term_names(self) -> dict[str, list[str]]:
        return self.counts_.term_names() | {"zero_terms": self.linear_.names}

    def dispersions(self, params: InflatedParams) -> dict[str, np.ndarray]:
        return self.counts_.dispersions(params.counts)

    def attributes(self, params: InflatedParams) -> dict[str, np.ndarray]:
        intercept, coef = self.linear_.to_user(params.zero_coef)
        own = {"zero_intercept": intercept, "zero_coef": coef}
        return self.counts_.attributes(params.counts) | own

    def restore(
        self, params: InflatedParams, attributes: Mapping[str, np.ndarray]
    ) -> InflatedParams:
        given = {**self.attributes(params), **attributes}
        coef = self.linear_.from_user(given["zero_intercept"], given["zero_coef"])
        counts = self.counts_.restore(params.counts, attributes)
        return InflatedParams(counts, np.tile(coef.mean(axis=0), (len(coef), 1)))

    def terms(self, params: InflatedParams) -> list[Term]:
        return self.counts_.terms(params.counts) + self.linear_.summary(params.zero_coef, "zero:")

    # What can go wrong

    def capacity(self, block: Block) -> float:
        return self.counts_.capacity(block)

    def separated(self, params: InflatedParams, block: Block, resp: np.ndarray) -> np.ndarray:
        return self._on_counts(params, partial(self.counts_.separated, params.counts), block, resp)

    def review(self, params: InflatedParams, total: Total) -> Review:
        findings, held, uncertainty, _ = self.counts_.review(
            params.counts, lambda function: total(partial(self._on_counts, params, function))
        )
        curvature, gram, zeros = total(partial(self._zero_sums, params))
        absent = zeros < FLAT * gram[0, 0]
        if flat := absent or is_flat(symmetric(curvature), gram).any():
            findings.append(_NO_EXCESS if absent else _STEP)
        zero_held = np.full(params.zero_coef.shape, flat)
        return Review(findings, (held, zero_held), uncertainty)

    def _on_counts(
        self, params: InflatedParams, function: Callable[..., Any], block: Block, resp: np.ndarray
    ) -> Any:
        """`function`, with the structural zeros taken out of the responsibilities."""
        return function(block, _split(self._scored(params, self.prepare(block)).found, resp)[0])

    def _zero_sums(
        self, params: InflatedParams, block: Block, resp: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, float]:
        share, weight = self._share(params, block)[0], resp.sum(axis=0)
        curvature, gram = self.linear_.gram(block, np.array([weight * share * (1 - share), weight]))
        return curvature[None], gram, weight @ share

    def allowance(
        self, params: InflatedParams, rows: np.ndarray, uncertainty: Uncertainty | None
    ) -> Allowance:
        counts = self.counts_.allowance(params.counts, rows, uncertainty)
        return counts.padded(len(self.counts_.terms(params.counts)), len(rows), self.linear_.size)

    # Prediction

    def _share(self, params: InflatedParams, block: Block) -> np.ndarray:
        """Of structural zeros, (1, n)."""
        return expit(self.linear_.evaluate(params.zero_coef[:1], block))

    def mean(self, params: InflatedParams, block: Block) -> np.ndarray:
        return (1 - self._share(params, block)) * self.counts_.mean(params.counts, block)

    def distribution(
        self, params: InflatedParams, block: Block, uncertainty: Uncertainty | None = None
    ) -> Distribution:
        counts = self.counts_.distribution(params.counts, block, uncertainty)
        return inflated(self._share(params, block), counts)

    def tails(self, params: InflatedParams, block: Block) -> np.ndarray:
        return self.distribution(params, block).tails(block.y)

    def simulate(
        self, params: InflatedParams, block: Block, components: np.ndarray, rng: np.random.Generator
    ) -> Block:
        counts = self.counts_.simulate(params.counts, block, components, rng).y
        return replace(block, y=counts * (rng.random(len(block)) >= self._share(params, block)[0]))


def _split(scored: tuple[np.ndarray, ...], resp: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The part of `resp` that is the counts', and each side's weight (S · 2, n)."""
    y, counts, shares = scored
    sides = np.zeros(shares.shape)
    split_zeros(y, counts, shares, lines(resp), sides)
    return counts.reshape(resp.shape), sides


_NO_EXCESS = Finding(
    "no_excess_zeros",
    "The counts explain all the zeros, so the share of structural ones is 0.",
    Text("Leave out ", SETTING, "."),
)
_STEP = Finding(
    "step_zeros",
    "The share of structural zeros is 0 or 1 for some rows, so its coefficients have no finite "
    "maximum.",
    Text("Give ", SETTING, " fewer columns, or raise the ", Setting("penalty"), "."),
)
