"""Regressions as components: y depends on a linear function of the columns."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mixtura import _rules as rules
from mixtura._kernels.regression import ExpertKernels, expert_kernels
from mixtura._text import sentence
from mixtura.data.block import Block
from mixtura.data.checks import check_choice, check_counts, check_number
from mixtura.data.dataset import Dataset, Moments
from mixtura.data.packing import NOTHING, dense, lines
from mixtura.data.schema import ColumnList
from mixtura.families.base import Family, Measures, Role, Spread, Term, resolution
from mixtura.families.counts import log_factorial_size
from mixtura.families.gaps.inputs import Covariates
from mixtura.families.gaps.integral import NODES_FOR_A_MEAN, Integral, normal_nodes
from mixtura.families.linalg import TINY, apply, solve, symmetric
from mixtura.families.linear import Linear, is_flat, restrained, verify_linear
from mixtura.families.responses import RESPONSES, Response
from mixtura.families.responses.base import Distribution
from mixtura.families.responses.dispersions import Dispersion, Width
from mixtura.families.responses.links import IDENTITY, LOG
from mixtura.families.tails import two_sided
from mixtura.findings import Finding, Setting, Text


class ExpertParams(NamedTuple):
    coef: np.ndarray  # (K, 1 + p), on standardised terms
    log_dispersion: np.ndarray  # (K, d); a width is in units of y_scale_


class ExpertRows(NamedTuple):
    tiles: np.ndarray
    y: np.ndarray
    trials: np.ndarray  # this and the next two are empty where there are none
    offset: np.ndarray
    constant: np.ndarray  # the part of the log density that no parameter touches
    gaps: Integral | None


class Newton(NamedTuple):
    """Taken at the current parameters."""

    curvature: np.ndarray  # (K, 1 + p, 1 + p), lower triangle
    gradient: np.ndarray  # (K, 1 + p)
    dispersion: np.ndarray  # (K, 2 d): the sums of each one's two terms


class Regression(Family):
    """y follows the named `response`, around ``intercept[k] + coef[k] · x + offset``.

    An update is one Newton step for all components. For counts, a small ridge keeps separated fits
    finite.
    """

    allows_missing = True
    stacks = True
    place = "regression"
    stored = "linear_ is_shared_ labels_ y_center_ y_scale_ start_"
    records = (ExpertParams,)
    ranges = {"log_dispersion": (-700, 700)}

    def __init__(
        self,
        response: str,
        columns: ColumnList | None = None,
        shared: ColumnList | None = None,
        variance: str = "separate",
        penalty: float = 0.0,
    ) -> None:
        self.response = response
        self.columns = columns
        self.shared = shared
        self.variance = variance
        self.penalty = penalty

    @property
    def outcome(self) -> Response:
        return RESPONSES[self.response]

    @property
    def title(self) -> str:
        return self.outcome.title

    @property
    def newton(self) -> bool:  # type: ignore[override]
        return not self.outcome.exact

    def check_settings(self) -> None:
        check_choice("family", self.response, RESPONSES)
        check_choice("variance", self.variance, ("separate", "shared"))
        check_number("penalty", self.penalty, 0)
        if self.variance != "separate" and not self.outcome.dispersions:
            problem = f"The mean of a {self.title} response sets its variance, so "
            raise ValueError(Text(problem, Setting("variance", self.variance), " does not apply."))

    def inspect(self, data: Dataset) -> None:
        self.check_settings()
        shared = () if self.shared is None else data.schema.positions(self.shared, "shared")
        columns = dict.fromkeys(data.schema.positions(self.columns) + shared)
        self.linear_ = Linear.of(data, list(columns))
        self.columns_, self.notes_ = self.linear_.columns, list(self.linear_.notes)
        self.is_shared_ = np.r_[False, self.linear_.reading(shared)]
        self.labels_ = {"y": "y", "trials": "trials", **data.labels}
        self.y_center_, self.y_scale_, self.start_ = 0.0, 1.0, 0.0
        (self._inspect_counts if self.outcome.discrete else self._inspect_measurements)(data)

    def _inspect_counts(self, data: Dataset) -> None:
        assert data.totals.y is not None
        data.reduce(partial(self.outcome.check, labels=self.labels_))
        self.cancelling_ = log_factorial_size(data.totals.y)
        if self.outcome.link is LOG:
            events, exposure = data.reduce(_events_and_exposure)
            self.start_ = float(np.log(events + 0.5) - np.log(exposure))

    def _inspect_measurements(self, data: Dataset) -> None:
        has_units = self.outcome.link is IDENTITY
        as_given = has_units and "offset" not in data.labels
        y = data.totals.y if as_given else data.reduce(self._outcome_moments)
        assert y is not None
        self.y_center_, self.y_scale_ = float(y.mean[0]), float(y.scale[0]) if has_units else 1.0
        if not y.varies[0]:
            problem = f"{sentence(self.labels_['y'])} is constant, so there is nothing to explain."
            self.notes_.append(Finding("constant_target", problem))

    def _outcome_moments(self, block: Block) -> Moments:
        return Moments.of(self.outcomes(block)[None], block.weights, lambda _: "y")

    def verify(self) -> None:
        super().verify()
        self.check_settings()
        verify_linear(self, self.schema_)
        rules.array(self, "is_shared_", bool, self.linear_.size)
        rules.named_texts(self, "labels_")
        rules.require_of(self, "labels_", {"y", "trials"} <= self.labels_.keys(), "lacks a label")
        rules.numbers(self, "y_center_ start_")
        rules.numbers(self, "y_scale_", low=rules.POSITIVE)

    def n_cells(self, n_components: int) -> int:
        return n_components * len(self.linear_.design)

    # Fitting

    def outcomes(self, block: Block) -> np.ndarray:
        """y, checked, as the kernels read it."""
        assert block.y is not None
        self.outcome.check(block, self.labels_)
        if self.outcome.discrete:
            return dense(block.y)
        linked = self.outcome.link(block.y)
        linked = linked if block.offset is None else linked - block.offset
        return (linked - self.y_center_) / self.y_scale_

    def prepare(self, block: Block) -> ExpertRows:
        assert block.y is not None
        y, offset = self.outcomes(block), block.offset if self.outcome.discrete else None
        optional = block.trials, offset, self.outcome.log_constant(block.y, block.trials)
        vectors = (NOTHING if vector is None else dense(vector) for vector in optional)
        trials, offset, constant = vectors
        gaps = Integral.of(self.outcome, self.linear_.hidden(block), y, block)
        return ExpertRows(self.linear_.pack(block), y, trials, offset, constant, gaps)

    def covariates(self) -> Covariates:
        return Covariates(self.linear_.inputs, self.linear_.bent)

    def initial(self, n_components: int) -> ExpertParams:
        coef = np.zeros((n_components, self.linear_.size))
        coef[:, 0] = self.start_
        starts = np.log([each.start for each in self.outcome.dispersions])
        return ExpertParams(coef, np.tile(starts, (n_components, 1)))

    def log_density(self, params: ExpertParams, rows: ExpertRows, out: np.ndarray) -> None:
        constants = rows.constant, -math.log(self.y_scale_)
        if rows.gaps:
            rows.gaps.add_log_density(self._inputs(params, rows), *constants, lines(out))
        else:
            self._kernels.add_log_density(*self._inputs(params, rows), *constants, lines(out))

    def statistics(self, params: ExpertParams, rows: ExpertRows, resp: np.ndarray) -> Newton:
        gram = np.zeros((*resp.shape[:-1], self.linear_.size + 1, self.linear_.size + 1))
        sums = np.zeros((*resp.shape[:-1], 2 * params.log_dispersion.shape[-1]))
        arrays = lines(resp), lines(gram, 2), lines(sums)
        if rows.gaps:
            rows.gaps.add_statistics(self._inputs(params, rows), *arrays)
        else:
            self._kernels.add_statistics(*self._inputs(params, rows), *arrays)
        return Newton(gram[..., :-1, :-1], gram[..., -1, :-1], sums)

    def row_terms(
        self, params: ExpertParams, eta: np.ndarray, y: np.ndarray, trials: np.ndarray
    ) -> np.ndarray:
        """The response's terms (3 + 2 d, ..., K, n), at predictors (..., K, n) and `outcomes`."""
        out = np.empty((3 + 2 * params.log_dispersion.shape[-1], *lines(eta).shape))
        self._kernels.set_row_terms(lines(eta), dense(y), dense(trials), _natural(params), out)
        out[0] -= math.log(self.y_scale_)
        return out.reshape(len(out), *eta.shape)

    def update(self, params: ExpertParams, stats: Newton) -> ExpertParams:
        curvature, gradient = symmetric(stats.curvature), stats.gradient
        if self.outcome.discrete:
            ridge = self._ridge(params)
            curvature, gradient = curvature + np.diag(ridge), gradient - ridge * params.coef
        step = self._step(curvature, gradient)
        length = (step * apply(curvature, step)).sum(axis=-1)
        if self.outcome.link is IDENTITY:  # a step of least squares, whose gain is known
            explained = 2 * (step * gradient).sum(axis=-1) - length
        else:
            explained, length = np.zeros_like(length), length / (curvature[..., 0, 0] + TINY)
            longest = length.max(axis=-1, keepdims=True) if self.is_shared_.any() else length
            step = restrained(step, longest[..., None])
        logs = params.log_dispersion.copy()
        for j, each in enumerate(self.outcome.dispersions):
            sums = stats.dispersion[..., 2 * j], stats.dispersion[..., 2 * j + 1], explained
            if self._role(each) == Role.OWN:
                logs[..., j] += each.step(*sums)
            elif self._role(each) == Role.SHARED:
                logs[..., j] += each.step(*(own.sum(axis=-1, keepdims=True) for own in sums))
        return self.repair(ExpertParams(params.coef + step, logs))

    def repair(self, params: ExpertParams) -> ExpertParams:
        logs = params.log_dispersion.copy()
        for j, each in enumerate(self.outcome.dispersions):
            logs[..., j] = logs[..., j].clip(math.log(each.low), math.log(each.high))
        return ExpertParams(params.coef, logs)

    def log_prior(self, params: ExpertParams) -> np.ndarray | float:
        if not self.outcome.discrete:
            return 0.0
        return -0.5 * (self._ridge(params) * params.coef**2).sum(axis=(-2, -1))

    def gradient(self, params: ExpertParams, stats: Newton) -> ExpertParams:
        slopes = np.empty_like(params.log_dispersion)
        for j, each in enumerate(self.outcome.dispersions):
            slopes[..., j] = each.slope(
                stats.dispersion[..., 2 * j], stats.dispersion[..., 2 * j + 1]
            )
        return ExpertParams(stats.gradient - self._ridge(params) * params.coef, slopes)

    def roles(self, params: ExpertParams) -> ExpertParams:
        coef = np.where(self.is_shared_, Role.SHARED, Role.OWN)
        dispersions = np.array([self._role(each) for each in self.outcome.dispersions], dtype=int)
        return ExpertParams(*(np.tile(own, (len(params.coef), 1)) for own in (coef, dispersions)))

    def _role(self, dispersion: Dispersion) -> Role:
        return Role.SHARED if vars(self)[dispersion.setting] == "shared" else Role.OWN

    def _ridge(self, params: ExpertParams) -> np.ndarray:
        """A shared coefficient is penalised once, not once for each component."""
        ridge = self.linear_.ridge(self.penalty * self.outcome.discrete)
        return ridge / np.where(self.is_shared_, params.coef.shape[-2], 1)

    @property
    def _kernels(self) -> ExpertKernels:
        return expert_kernels(self.outcome.row_terms)

    def _inputs(self, params: ExpertParams, rows: ExpertRows) -> tuple[np.ndarray, ...]:
        vectors = rows.y, rows.trials, rows.offset
        return rows.tiles, self.linear_.kept, *vectors, lines(params.coef), _natural(params)

    def _step(self, curvature: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """Newton's step. Shared coefficients come first, with each component's own eliminated."""
        if not self.is_shared_.any():
            return solve(curvature, gradient)
        shared, own = self.is_shared_, ~self.is_shared_
        own_block, cross = curvature[..., own, :][..., own], curvature[..., shared, :][..., own]
        reach = solve(own_block[..., None, :, :], cross)  # how the own follow each shared one
        reduced = curvature[..., shared, :][..., shared] - reach @ cross.mT
        pull = gradient[..., shared] - apply(reach, gradient[..., own])
        common = solve(reduced.sum(axis=-3, keepdims=True), pull.sum(axis=-2, keepdims=True))
        step = np.empty_like(gradient)
        step[..., shared] = common
        step[..., own] = solve(own_block, gradient[..., own]) - apply(reach.mT, common)
        return step

    # In the user's units

    def dispersions(self, params: ExpertParams) -> dict[str, np.ndarray]:
        """Each is (K,)."""
        pairs = zip(self.outcome.dispersions, np.exp(params.log_dispersion.T), strict=True)
        return {each.name: values * self._unit(each) for each, values in pairs}

    def _unit(self, dispersion: Dispersion) -> float:
        return self.y_scale_ if isinstance(dispersion, Width) else 1.0

    def attributes(self, params: ExpertParams) -> dict[str, np.ndarray]:
        intercept, coef = self.linear_.to_user(params.coef * self.y_scale_)
        return {"intercept": intercept + self.y_center_, "coef": coef, **self.dispersions(params)}

    def restore(self, params: ExpertParams, attributes: Mapping[str, np.ndarray]) -> ExpertParams:
        given, logs = {**self.attributes(params), **attributes}, params.log_dispersion.copy()
        for j, each in enumerate(self.outcome.dispersions):
            values = given[each.name]
            if (values <= 0).any() or (self._role(each) != Role.OWN and np.ptp(values) > 0):
                raise ValueError(
                    f"The starting {each.name} must be positive, and one value where the "
                    f"{each.setting} is shared."
                )
            logs[:, j] = np.log(values / self._unit(each))
        coef = self.linear_.from_user(given["intercept"] - self.y_center_, given["coef"])
        coef /= self.y_scale_
        return ExpertParams(np.where(self.is_shared_, coef.mean(axis=0), coef), logs)

    def terms(self, params: ExpertParams) -> list[Term]:
        intercept, coef, *_ = self.attributes(params).values()
        dispersions = [Term(*named, "positive") for named in self.dispersions(params).items()]
        return [*self.linear_.summary(intercept, coef), *dispersions]

    # What can go wrong

    def measures(self, block: Block) -> Measures | None:
        if self.outcome.discrete:
            return None
        own = int((~self.is_shared_).sum())
        # With fewer rows, a search can split any group into parts that fit far too well.
        rows = (0, 0) if self.variance == "shared" else (max(3 * own - 2, 2), own + 1)
        y = self.outcomes(block)[None]
        return Measures(resolution(y), np.ones(y.shape, bool), [self.labels_["y"]], *rows)

    def spread(self, params: ExpertParams) -> Spread:
        width = self.outcome.dispersions[0]
        assert isinstance(width, Width)
        sd = np.exp(width.power * params.log_dispersion[..., :1])
        return Spread(sd, sd < 10 * min(width.low**width.power, width.high**width.power))

    def capacity(self, block: Block) -> float:
        """Each distinct setting of the columns shows as many numbers as it has trials."""
        if block.group is not None or not self.outcome.takes_trials:
            return np.inf
        settings = block.x if block.offset is None else np.vstack([block.x, block.offset])
        return len(np.unique(settings.T, axis=0)) * np.max(self._trials(block))

    def separated(self, params: ExpertParams, block: Block, resp: np.ndarray) -> np.ndarray:
        if not self.outcome.discrete:
            return np.zeros(len(resp), dtype=bool)
        curvature = symmetric(self.statistics(params, self.prepare(block), resp).curvature)
        gram = self.linear_.gram(block, resp)
        own = np.ix_(range(len(resp)), ~self.is_shared_, ~self.is_shared_)
        return is_flat(curvature[own], gram[own]) | is_flat(curvature.sum(axis=0), gram.sum(axis=0))

    # Prediction

    def predictor(self, params: ExpertParams, block: Block) -> np.ndarray:
        """(K, n) in the user's units, with the offset."""
        eta = self.linear_.evaluate(params.coef * self.y_scale_, block) + self.y_center_
        return eta if block.offset is None else eta + block.offset

    def hidden_variance(self, params: ExpertParams, block: Block) -> np.ndarray | float:
        """What gaps leave unknown of the `predictor`."""
        return self.linear_.hidden_variance(params.coef * self.y_scale_, block)

    def predictors(self, params: ExpertParams, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """Its values (Q, K, n) over what gaps hide, and the logs of their weights (Q, 1, 1)."""
        variance = self.hidden_variance(params, block)
        points, log_weights = normal_nodes(NODES_FOR_A_MEAN if np.any(variance) else 1)
        eta = self.predictor(params, block) + np.sqrt(variance) * points[:, None, None]
        return eta, log_weights[:, None, None]

    def mean(self, params: ExpertParams, block: Block) -> np.ndarray:
        """Each component's expected y, (K, n)."""
        if self.outcome.link is IDENTITY or self.linear_.inputs.is_known(block):
            mean = self.outcome.link.inverse(self.predictor(params, block))
        else:
            eta, log_weights = self.predictors(params, block)
            mean = (np.exp(log_weights) * self.outcome.link.inverse(eta)).sum(axis=0)
        return mean if block.trials is None else mean * self._trials(block)

    def distribution(self, params: ExpertParams, block: Block) -> Distribution:
        """Each component's distribution of y, of shape (K, n)."""
        dispersions = np.array(list(self.dispersions(params).values()))[..., None]
        eta = self.predictor(params, block)
        return self.outcome.distribution(eta, self._trials(block), dispersions)

    def tails(self, params: ExpertParams, block: Block) -> np.ndarray:
        assert block.y is not None
        return two_sided(self.distribution(params, block), block.y, self.outcome.discrete)

    def simulate(
        self, params: ExpertParams, block: Block, components: np.ndarray, rng: np.random.Generator
    ) -> Block:
        every = self.distribution(params, block).rvs(
            (len(params.coef), len(block)), random_state=rng
        )
        return replace(block, y=every[components, np.arange(len(block))])

    def _trials(self, block: Block) -> np.ndarray | int:
        if block.trials is None:
            return 1
        check_counts(block.trials, self.labels_["trials"])
        return block.trials.astype(np.int64)


def _natural(params: ExpertParams) -> np.ndarray:
    return lines(np.exp(params.log_dispersion))


def _events_and_exposure(block: Block) -> tuple[float, float]:
    assert block.y is not None
    weights = block.weights
    exposure = weights.sum() if block.offset is None else weights @ np.exp(block.offset)
    return weights @ block.y, exposure
