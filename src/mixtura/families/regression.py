"""Regressions as components: y depends on a linear function of the columns."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import stats as distributions
from scipy.special import expit, gammaln

from mixtura import _rules as rules
from mixtura._kernels import regression as kernels
from mixtura._kernels.gaussian import LOG_ROOT_2PI
from mixtura._text import sentence
from mixtura.data.block import Block
from mixtura.data.checks import check_choice, check_counts, check_number, refuse
from mixtura.data.dataset import Dataset, Moments
from mixtura.data.packing import NOTHING, dense, lines
from mixtura.data.schema import ColumnList
from mixtura.families.base import Family, Measures, Role, Spread, Term, resolution
from mixtura.families.counts import log_binomial_coefficient, log_factorial_size
from mixtura.families.covariances import SD_FLOOR
from mixtura.families.linalg import TINY, apply, solve, symmetric
from mixtura.families.linear import Linear, is_flat, restrained, verify_linear
from mixtura.families.tails import two_sided


class ExpertParams(NamedTuple):
    coef: np.ndarray  # (K, 1 + p), on standardised terms
    sigma: np.ndarray  # (K,), in standard deviations of y; 1 where the mean sets the variance


class ExpertRows(NamedTuple):
    tiles: np.ndarray
    y: np.ndarray
    trials: np.ndarray
    offset: np.ndarray
    constant: np.ndarray | None = None  # the part of the log density that no parameter touches


class Newton(NamedTuple):
    """Taken at the current coefficients, as if sigma were 1."""

    curvature: np.ndarray  # (K, 1 + p, 1 + p), lower triangle
    gradient: np.ndarray  # (K, 1 + p)
    squares: np.ndarray  # (K,) of the residuals


class Regression(Family):
    """What the three responses share. An update is one Newton step for all components."""

    stacks = True
    place = "regression"
    stored = "linear_ is_shared_ labels_"
    records = (ExpertParams,)
    ranges = {"sigma": (rules.POSITIVE, np.inf)}
    response: int
    y_center_, y_scale_, log_rate_ = 0.0, 1.0, 0.0

    def __init__(
        self,
        columns: ColumnList | None = None,
        shared: ColumnList | None = None,
        penalty: float = 0.0,
    ) -> None:
        self.columns = columns
        self.shared = shared
        self.penalty = penalty

    def inspect(self, data: Dataset) -> None:
        check_number("penalty", self.penalty, 0)
        shared = () if self.shared is None else data.schema.positions(self.shared, "shared")
        columns = dict.fromkeys(data.schema.positions(self.columns) + shared)
        self.linear_ = Linear.of(data, list(columns))
        self.columns_, self.notes_ = self.linear_.columns, list(self.linear_.notes)
        self.is_shared_ = np.r_[
            False, np.isin(self.linear_.design.column[self.linear_.kept], shared)
        ]
        self.labels_ = {"y": "y", "trials": "trials", **data.labels}

    def verify(self) -> None:
        super().verify()
        verify_linear(self, self.schema_)
        rules.array(self, "is_shared_", bool, self.linear_.size)
        rules.named_texts(self, "labels_")
        rules.require_of(self, "labels_", {"y", "trials"} <= self.labels_.keys(), "lacks a label")
        rules.numbers(self, "y_center_ log_rate_")
        rules.numbers(self, "y_scale_", low=rules.POSITIVE)

    def n_cells(self, n_components: int) -> int:
        return n_components * len(self.linear_.design)

    def initial(self, n_components: int) -> ExpertParams:
        return ExpertParams(np.zeros((n_components, self.linear_.size)), np.ones(n_components))

    def log_density(self, params: ExpertParams, rows: ExpertRows, out: np.ndarray) -> None:
        sigma = lines(params.sigma, 0)
        kernels.add_expert_log_density(
            *self._inputs(params, rows), sigma**-2, self._constant(sigma), lines(out)
        )
        if rows.constant is not None:
            out += rows.constant

    def statistics(self, params: ExpertParams, rows: ExpertRows, resp: np.ndarray) -> Newton:
        gram = np.zeros((*resp.shape[:-1], self.linear_.size + 1, self.linear_.size + 1))
        kernels.add_expert_statistics(*self._inputs(params, rows), lines(resp), lines(gram, 2))
        return Newton(gram[..., :-1, :-1], gram[..., -1, :-1], gram[..., -1, -1])

    def roles(self, params: ExpertParams) -> ExpertParams:
        coef = np.broadcast_to(np.where(self.is_shared_, Role.SHARED, Role.OWN), params.coef.shape)
        return ExpertParams(coef, np.full(params.sigma.shape, Role.FIXED))

    def attributes(self, params: ExpertParams) -> dict[str, np.ndarray]:
        intercept, coef = self.linear_.to_user(params.coef * self.y_scale_)
        return {"intercept": intercept + self.y_center_, "coef": coef}

    def restore(self, params: ExpertParams, attributes: Mapping[str, np.ndarray]) -> ExpertParams:
        given = {**self.attributes(params), **attributes}
        coef = (
            self.linear_.from_user(given["intercept"] - self.y_center_, given["coef"])
            / self.y_scale_
        )
        return params._replace(coef=np.where(self.is_shared_, coef.mean(axis=0), coef))

    def terms(self, params: ExpertParams) -> list[Term]:
        attributes = self.attributes(params)
        return self.linear_.summary(attributes["intercept"], attributes["coef"])

    def predictor(self, params: ExpertParams, block: Block) -> np.ndarray:
        """(K, n) in the user's units, with the offset."""
        eta = self.linear_.evaluate(params.coef * self.y_scale_, block) + self.y_center_
        return eta if block.offset is None else eta + block.offset

    def mean(self, params: ExpertParams, block: Block) -> np.ndarray:
        """Each component's expected y, (K, n)."""
        raise NotImplementedError

    def distribution(self, params: ExpertParams, block: Block) -> Any:
        """Each component's distribution of y, as a frozen SciPy distribution of shape (K, n)."""
        raise NotImplementedError

    def tails(self, params: ExpertParams, block: Block) -> np.ndarray:
        assert block.y is not None
        return two_sided(self.distribution(params, block), block.y, self.newton)

    def simulate(
        self, params: ExpertParams, block: Block, components: np.ndarray, rng: np.random.Generator
    ) -> Block:
        every = self.distribution(params, block).rvs(
            (len(params.coef), len(block)), random_state=rng
        )
        return replace(block, y=every[components, np.arange(len(block))])

    def _constant(self, sigma: np.ndarray) -> np.ndarray:
        return np.zeros_like(sigma)

    def _inputs(
        self, params: ExpertParams, rows: ExpertRows
    ) -> tuple[Any, Any, Any, Any, Any, int, Any]:
        return (
            rows.tiles,
            self.linear_.kept,
            rows.y,
            rows.trials,
            rows.offset,
            self.response,
            lines(params.coef),
        )

    def _step(self, curvature: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        """Newton's step. Shared coefficients come first, with each component's own eliminated."""
        if not self.is_shared_.any():
            return solve(curvature, gradient)
        shared, own = self.is_shared_, ~self.is_shared_
        own_block, cross = curvature[..., own, :][..., own], curvature[..., shared, :][..., own]
        reach = solve(
            own_block[..., None, :, :], cross
        )  # how the own coefficients follow each shared one
        reduced = (curvature[..., shared, :][..., shared] - reach @ cross.mT).sum(
            axis=-3, keepdims=True
        )
        common = solve(
            reduced,
            (gradient[..., shared] - apply(reach, gradient[..., own])).sum(axis=-2, keepdims=True),
        )
        step = np.empty_like(gradient)
        step[..., shared] = common
        step[..., own] = solve(own_block, gradient[..., own]) - apply(reach.mT, common)
        return step


class LinearRegression(Regression):
    """y ~ N(intercept[k] + coef[k] · x + offset, sigma[k]²)."""

    response = kernels.GAUSSIAN
    stored = f"{Regression.stored} y_center_ y_scale_"

    def __init__(
        self,
        columns: ColumnList | None = None,
        shared: ColumnList | None = None,
        variance: str = "separate",
    ) -> None:
        super().__init__(columns, shared)
        self.variance = variance

    def inspect(self, data: Dataset) -> None:
        check_choice("variance", self.variance, ("separate", "shared"))
        super().inspect(data)
        y = data.reduce(_target_moments) if "offset" in data.labels else data.totals.y
        assert y is not None
        self.y_center_, self.y_scale_ = float(y.mean[0]), float(y.scale[0])
        if not y.varies[0]:
            self.notes_.append(
                f"{sentence(self.labels_['y'])} is constant, so there is nothing to explain."
            )

    def prepare(self, block: Block) -> ExpertRows:
        return ExpertRows(
            self.linear_.design.pack(block), self._standardised(block), NOTHING, NOTHING
        )

    def update(self, params: ExpertParams, stats: Newton) -> ExpertParams:
        curvature, precision = symmetric(stats.curvature), params.sigma[..., None] ** -2
        step = self._step(curvature * precision[..., None], stats.gradient * precision)
        squares = stats.squares - (step * (2 * stats.gradient - apply(curvature, step))).sum(
            axis=-1
        )
        weight = curvature[..., 0, 0]
        if self.variance == "shared":
            squares, weight = (
                squares.sum(axis=-1, keepdims=True),
                weight.sum(axis=-1, keepdims=True),
            )
        variance = np.maximum(squares / np.maximum(weight, TINY), SD_FLOOR**2)
        return ExpertParams(params.coef + step, np.sqrt(variance) * np.ones_like(params.sigma))

    def repair(self, params: ExpertParams) -> ExpertParams:
        return params._replace(sigma=np.maximum(np.abs(params.sigma), SD_FLOOR))

    def roles(self, params: ExpertParams) -> ExpertParams:
        role = Role.SHARED if self.variance == "shared" else Role.OWN
        return super().roles(params)._replace(sigma=np.full(params.sigma.shape, role))

    def gradient(self, params: ExpertParams, stats: Newton) -> ExpertParams:
        sigma, weight = params.sigma, stats.curvature[..., 0, 0]
        return ExpertParams(
            stats.gradient / sigma[..., None] ** 2, (stats.squares / sigma**2 - weight) / sigma
        )

    def attributes(self, params: ExpertParams) -> dict[str, np.ndarray]:
        return {**super().attributes(params), "sigma": params.sigma * self.y_scale_}

    def restore(self, params: ExpertParams, attributes: Mapping[str, np.ndarray]) -> ExpertParams:
        sigma = attributes["sigma"] / self.y_scale_ if "sigma" in attributes else params.sigma
        if (sigma <= 0).any() or (self.variance == "shared" and np.ptp(sigma) > 0):
            raise ValueError(
                "The starting sigma must be positive, and one value where the variance is shared."
            )
        return super().restore(params, attributes)._replace(sigma=sigma)

    def terms(self, params: ExpertParams) -> list[Term]:
        return [*super().terms(params), Term("sigma", params.sigma * self.y_scale_, "positive")]

    def measures(self, block: Block) -> Measures:
        own = int((~self.is_shared_).sum())
        # With fewer rows, a search can split any group into parts that fit far too well.
        rows = (0, 0) if self.variance == "shared" else (max(3 * own - 2, 2), own + 1)
        y = self._standardised(block)[None]
        return Measures(resolution(y), np.ones(y.shape, bool), [self.labels_["y"]], *rows)

    def spread(self, params: ExpertParams) -> Spread:
        return Spread(params.sigma[..., None], params.sigma[..., None] < 10 * SD_FLOOR)

    def mean(self, params: ExpertParams, block: Block) -> np.ndarray:
        return self.predictor(params, block)

    def distribution(self, params: ExpertParams, block: Block) -> Any:
        return distributions.norm(self.mean(params, block), params.sigma[:, None] * self.y_scale_)

    def _constant(self, sigma: np.ndarray) -> np.ndarray:
        return -np.log(sigma * self.y_scale_) - LOG_ROOT_2PI

    def _standardised(self, block: Block) -> np.ndarray:
        return (_less_offset(block) - self.y_center_) / self.y_scale_


def _less_offset(block: Block) -> np.ndarray:
    assert block.y is not None
    return block.y if block.offset is None else block.y - block.offset


def _target_moments(block: Block) -> Moments:
    return Moments.of(_less_offset(block)[None], block.weights, lambda _: "y")


class CountRegression(Regression):
    """Responses with no closed form. A small ridge keeps separated fits finite."""

    newton = True

    def inspect(self, data: Dataset) -> None:
        super().inspect(data)
        data.reduce(self.check)
        assert data.totals.y is not None
        self.cancelling_ = log_factorial_size(data.totals.y)

    def check(self, block: Block) -> None:
        raise NotImplementedError

    def log_constant(self, y: np.ndarray, trials: np.ndarray | None) -> np.ndarray | None:
        raise NotImplementedError

    def prepare(self, block: Block) -> ExpertRows:
        assert block.y is not None
        self.check(block)
        trials, offset = (
            NOTHING if vector is None else dense(vector) for vector in (block.trials, block.offset)
        )
        tiles = self.linear_.design.pack(block)
        return ExpertRows(
            tiles, dense(block.y), trials, offset, self.log_constant(block.y, block.trials)
        )

    def update(self, params: ExpertParams, stats: Newton) -> ExpertParams:
        curvature = symmetric(stats.curvature) + self._ridge(params)[:, None] * np.eye(
            self.linear_.size
        )
        step = self._step(curvature, self.gradient(params, stats).coef)
        length = (step * apply(curvature, step)).sum(axis=-1, keepdims=True) / (
            curvature[..., 0, :1] + TINY
        )
        if self.is_shared_.any():
            length = length.max(axis=-2, keepdims=True)
        return params._replace(coef=params.coef + restrained(step, length))

    def log_prior(self, params: ExpertParams) -> np.ndarray:
        return -0.5 * (self._ridge(params) * params.coef**2).sum(axis=(-2, -1))

    def gradient(self, params: ExpertParams, stats: Newton) -> ExpertParams:
        return ExpertParams(
            stats.gradient - self._ridge(params) * params.coef, np.zeros_like(params.sigma)
        )

    def separated(self, params: ExpertParams, block: Block, resp: np.ndarray) -> np.ndarray:
        curvature = symmetric(self.statistics(params, self.prepare(block), resp).curvature)
        gram = self.linear_.gram(block, resp)
        own = np.ix_(range(len(resp)), ~self.is_shared_, ~self.is_shared_)
        return is_flat(curvature[own], gram[own]) | is_flat(curvature.sum(axis=0), gram.sum(axis=0))

    def _ridge(self, params: ExpertParams) -> np.ndarray:
        """A shared coefficient is penalised once, not once for each component."""
        return self.linear_.ridge(self.penalty) / np.where(
            self.is_shared_, params.coef.shape[-2], 1
        )


class BinomialRegression(CountRegression):
    """y ~ Binomial(trials, 1 / (1 + exp(-(intercept[k] + coef[k] · x + offset))))."""

    response = kernels.BINOMIAL

    def check(self, block: Block) -> None:
        assert block.y is not None
        trials = 1 if block.trials is None else block.trials
        check_counts(block.y, self.labels_["y"], trials, self.labels_["trials"])

    def log_constant(self, y: np.ndarray, trials: np.ndarray | None) -> np.ndarray | None:
        return None if trials is None else log_binomial_coefficient(y, trials)

    def capacity(self, block: Block) -> float:
        """Each distinct setting of the columns shows as many numbers as it has trials."""
        if block.group is not None:
            return np.inf
        settings = block.x if block.offset is None else np.vstack([block.x, block.offset])
        return len(np.unique(settings.T, axis=0)) * (
            1 if block.trials is None else block.trials.max()
        )

    def mean(self, params: ExpertParams, block: Block) -> np.ndarray:
        return self._trials(block) * expit(self.predictor(params, block))

    def distribution(self, params: ExpertParams, block: Block) -> Any:
        return distributions.binom(self._trials(block), expit(self.predictor(params, block)))

    def _trials(self, block: Block) -> np.ndarray | int:
        if block.trials is None:
            return 1
        check_counts(block.trials, self.labels_["trials"])
        return block.trials.astype(np.int64)


class PoissonRegression(CountRegression):
    """y ~ Poisson(exp(intercept[k] + coef[k] · x + offset))."""

    response = kernels.POISSON
    stored = f"{Regression.stored} log_rate_"

    def inspect(self, data: Dataset) -> None:
        super().inspect(data)
        events, exposure = data.reduce(_events_and_exposure)
        self.log_rate_ = float(np.log(events + 0.5) - np.log(exposure))

    def check(self, block: Block) -> None:
        assert block.y is not None
        check_counts(block.y, self.labels_["y"])
        if block.offset is not None:
            remedy = "Pass the logarithm of the exposure."
            refuse(
                np.abs(block.offset) > 100,
                block.offset,
                self.labels_.get("offset", "offset"),
                "an offset is a log rate",
                remedy,
            )

    def log_constant(self, y: np.ndarray, trials: np.ndarray | None) -> np.ndarray:
        return -gammaln(y + 1)

    def initial(self, n_components: int) -> ExpertParams:
        params = super().initial(n_components)
        params.coef[:, 0] = self.log_rate_
        return params

    def mean(self, params: ExpertParams, block: Block) -> np.ndarray:
        return np.exp(np.minimum(self.predictor(params, block), kernels.LARGEST_LOG_RATE))

    def distribution(self, params: ExpertParams, block: Block) -> Any:
        return distributions.poisson(self.mean(params, block))


def _events_and_exposure(block: Block) -> tuple[float, float]:
    assert block.y is not None
    weights = block.weights
    return weights @ block.y, weights.sum() if block.offset is None else weights @ np.exp(
        block.offset
    )
