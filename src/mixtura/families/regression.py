"""Regressions as components: y depends on a linear function of the columns."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit, logsumexp

from mixtura import _rules as rules
from mixtura._kernels.regression import ExpertKernels, expert_kernels
from mixtura._text import sentence
from mixtura.data.block import Block
from mixtura.data.checks import check_choice, check_counts
from mixtura.data.dataset import Dataset, Moments
from mixtura.data.packing import NOTHING, dense, lines
from mixtura.data.rounding import least_variance, steps
from mixtura.data.schema import ColumnList
from mixtura.families.allowance import Allowance, left_over
from mixtura.families.base import Review, Scored, Term, Total
from mixtura.families.expert_review import Seen, overdispersion, squares, undetermined
from mixtura.families.experts import Experts, Newton, Uncertainty
from mixtura.families.formula import Formula
from mixtura.families.gaps.integral import NODES_FOR_A_MEAN, Integral, normal_nodes
from mixtura.families.indicators import Terms
from mixtura.families.linalg import apply, symmetric
from mixtura.families.measures import Measures, Spread, resolution
from mixtura.families.positive import check_df
from mixtura.families.probabilities import log_factorial_size
from mixtura.families.responses import RESPONSES, Response
from mixtura.families.responses.dispersions import Scheme, Support, Width
from mixtura.families.responses.distributions import Distribution
from mixtura.families.responses.doubt import Doubt
from mixtura.families.responses.links import IDENTITY, LOG
from mixtura.findings import Finding, Setting, Text


class ExpertParams(NamedTuple):
    coef: np.ndarray  # (K, 1 + p), on standardised terms
    log_dispersion: np.ndarray  # (K, d); a width is in units of y_scale_


class ExpertRows(NamedTuple):
    terms: Terms
    y: np.ndarray
    trials: np.ndarray  # this and the next two are empty where there are none
    offset: np.ndarray
    constant: np.ndarray  # the part of the log density that no parameter touches
    gaps: Integral | None


class Regression(Experts):
    """y follows the named `response`, around ``intercept[k] + coef[k] · x + offset``.

    An update is one Newton step for all components. For counts, a small ridge keeps separated fits
    finite.
    """

    stored = f"{Experts.stored} labels_ y_center_ y_scale_ start_ rounding_ n_rows_"
    records = (ExpertParams, Uncertainty)
    ranges = {"log_dispersion": (-700, 700)}

    def __init__(
        self,
        response: str,
        columns: ColumnList | Formula | None = None,
        shared: ColumnList | None = None,
        variance: str = "separate",
        penalty: float = 0.0,
        df: float | str = "shared",
    ) -> None:
        self.response = response
        self.columns = columns
        self.shared = shared
        self.variance = variance
        self.penalty = penalty
        self.df = df

    @property
    def outcome(self) -> Response:
        return RESPONSES[self.response]

    @property
    def newton(self) -> bool:  # type: ignore[override]
        return not self.outcome.exact

    @property
    def _scheme(self) -> Scheme:
        settings = {"variance": self.variance, "df": self.df}
        return Scheme.of(self.outcome.dispersions, self.y_scale_, **settings)

    def check_settings(self) -> None:
        check_choice("family", self.response, RESPONSES)
        check_choice("variance", self.variance, ("separate", "shared"))
        check_df(self.df, 0.1)
        taken = {each.setting for each in self.outcome.dispersions}
        if self.variance != "separate" and "variance" not in taken:
            problem = f"The mean of a {self.title} response sets its variance, so "
            raise ValueError(Text(problem, Setting("variance", self.variance), " does not apply."))
        if self.df != "shared" and "df" not in taken:
            problem = f"A {self.title} response has no degrees of freedom, so "
            raise ValueError(Text(problem, Setting("df", self.df), " does not apply."))

    def inspect(self, data: Dataset) -> None:
        self.check_settings()
        super().inspect(data)
        self.labels_ = {"y": "y", "trials": "trials", **data.labels}
        self.rounding_ = 0.0  # the least spread of a component among others, on the kernels' scale
        self.n_rows_ = float(max(data.totals.n_rows, data.totals.weight))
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

    def for_mixtures(self, data: Dataset) -> None:
        if (y := data.totals.y) is not None and not self.outcome.discrete:
            sd = math.sqrt(least_variance(steps(data).y, y)[0])
            linked = self.outcome.link(np.array([y.high[0], y.high[0] + sd]))
            self.rounding_ = float(np.ptp(linked)) / self.y_scale_

    def _outcome_moments(self, block: Block) -> Moments:
        return Moments.of(self.outcomes(block)[None], block.weights, lambda _: "y")

    def verify(self) -> None:
        super().verify()
        self.check_settings()
        rules.named_texts(self, "labels_")
        rules.require_of(self, "labels_", {"y", "trials"} <= self.labels_.keys(), "lacks a label")
        rules.numbers(self, "y_center_ start_ rounding_ n_rows_")
        rules.numbers(self, "y_scale_", low=rules.POSITIVE)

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
        trials, offset, constant = (NOTHING if each is None else dense(each) for each in optional)
        gaps = Integral.of(self.outcome, self.linear_.hidden(block), y, block)
        return ExpertRows(Terms.of(self.linear_, block), y, trials, offset, constant, gaps)

    def initial(self, n_components: int) -> ExpertParams:
        coef = np.zeros((n_components, self.linear_.size))
        coef[:, 0] = self.start_
        return ExpertParams(coef, np.tile(self._scheme.start(), (n_components, 1)))

    def log_density(self, params: ExpertParams, rows: ExpertRows, out: np.ndarray) -> Scored | None:
        inputs, constants = self._inputs(params, rows), (rows.constant, -math.log(self.y_scale_))
        if rows.gaps:
            return Scored(rows, rows.gaps.add_log_density(inputs, *constants, lines(out)))
        self._kernels.add_log_density(*inputs, *constants, lines(out))
        return None

    def statistics(
        self, params: ExpertParams, scored: ExpertRows | Scored, resp: np.ndarray
    ) -> Newton:
        rows, found = scored if isinstance(scored, Scored) else (scored, None)
        gram = np.zeros((*resp.shape[:-1], self.linear_.size + 1, self.linear_.size + 1))
        sums = np.zeros((*resp.shape[:-1], 2 * params.log_dispersion.shape[-1]))
        inputs, resp, flat = self._inputs(params, rows), lines(resp), lines(gram, 2)
        if rows.gaps:
            found = found or rows.gaps.over_gaps(inputs)
            resp = rows.gaps.take_statistics(found, resp, flat, lines(sums))
        rows.terms.add_grams(
            partial(self._kernels.add_statistics, *inputs, resp, lines(sums)), flat
        )
        return Newton(gram[..., :-1, :-1], gram[..., -1, :-1], sums)

    def update(self, params: ExpertParams, stats: Newton) -> ExpertParams:
        if self.outcome.link is IDENTITY:  # a step of least squares, whose gain is known
            curvature = symmetric(stats.curvature)
            step = self.newton_step(curvature, stats.gradient)
            explained = (step * (2 * stats.gradient - apply(curvature, step))).sum(axis=-1)
        else:
            step, explained = self.guarded_step(params, stats), np.zeros(params.coef.shape[:-1])
        logs = self._scheme.stepped(params.log_dispersion, stats.dispersion, explained)
        return self.repair(ExpertParams(params.coef + step, logs))

    def repair(self, params: ExpertParams) -> ExpertParams:
        logs = self._scheme.clipped(params.log_dispersion, self._support(params))
        return ExpertParams(params.coef, logs)

    def _support(self, params: ExpertParams) -> Support:
        *_, n_components, size = params.coef.shape
        spent = n_components * size - (n_components - 1) * np.count_nonzero(self.is_shared_)
        crowding = spent / max(self.n_rows_ - spent, 1)
        return Support(self.rounding_ if n_components > 1 else 0.0, crowding)

    def log_prior(self, params: ExpertParams) -> np.ndarray | float:
        return super().log_prior(params) if self.outcome.discrete else 0.0

    def ridge(self, params: ExpertParams) -> np.ndarray:
        return super().ridge(params) * self.outcome.discrete

    def gradient(self, params: ExpertParams, stats: Newton) -> ExpertParams:
        slopes = self._scheme.slopes(stats.dispersion)
        return ExpertParams(self.coef_gradient(params, stats), slopes)

    def roles(self, params: ExpertParams) -> ExpertParams:
        dispersions = np.full(params.log_dispersion.shape, self._scheme.roles, int)
        return ExpertParams(self.coef_roles(params), dispersions)

    @property
    def _kernels(self) -> ExpertKernels:
        return expert_kernels(self.outcome.row_terms)

    def _inputs(self, params: ExpertParams, rows: ExpertRows) -> tuple[np.ndarray, ...]:
        vectors = rows.y, rows.trials, rows.offset
        dispersions = lines(np.exp(params.log_dispersion))
        return rows.terms.tiles, self.linear_.kept, *vectors, lines(params.coef), dispersions

    # In the user's units

    def dispersions(self, params: ExpertParams) -> dict[str, np.ndarray]:
        """Each is (K,)."""
        return self._scheme.to_user(params.log_dispersion)

    def attributes(self, params: ExpertParams) -> dict[str, np.ndarray]:
        intercept, coef = self.linear_.to_user(params.coef * self.y_scale_)
        return {"intercept": intercept + self.y_center_, "coef": coef, **self.dispersions(params)}

    def restore(self, params: ExpertParams, attributes: Mapping[str, np.ndarray]) -> ExpertParams:
        given = {**self.attributes(params), **attributes}
        logs = self._scheme.from_user(given, len(params.coef))
        coef = self.linear_.from_user(given["intercept"] - self.y_center_, given["coef"])
        coef /= self.y_scale_
        return ExpertParams(self.with_shared(coef), logs)

    def terms(self, params: ExpertParams) -> list[Term]:
        own = self.linear_.summary(params.coef * self.y_scale_, origin=self.y_center_)
        return own + [Term(*named, "positive") for named in self.dispersions(params).items()]

    # What can go wrong

    def measures(self, block: Block) -> Measures | None:
        if self.outcome.discrete:
            return None
        own = int((~self.is_shared_).sum())
        # With fewer rows, a search can split any group into parts that fit far too well.
        rows = (0, 0) if self.variance == "shared" else (max(3 * own - 2, 2), own + 1)
        y = self.outcomes(block)[None]
        return Measures(
            resolution(y), np.ones(y.shape, bool), [self.labels_["y"]], *rows, self.rounding_ > 0
        )

    def spread(self, params: ExpertParams) -> Spread:
        width = self.outcome.dispersions[0]
        assert isinstance(width, Width)
        sd = np.exp(width.power * params.log_dispersion[..., :1])
        least = math.exp(min(width.power * bound for bound in width.log_bounds(Support())))
        return Spread(sd, sd < max(10 * least, 1.001 * self._support(params).spread))

    def capacity(self, block: Block) -> float:
        """Each distinct setting of the columns shows as many numbers as it has trials."""
        if block.group is not None or not self.outcome.takes_trials:
            return np.inf
        settings = block.x if block.offset is None else np.vstack([block.x, block.offset])
        return len(np.unique(settings.T, axis=0)) * np.max(self._trials(block))

    def separated(self, params: ExpertParams, block: Block, resp: np.ndarray) -> np.ndarray:
        if not self.outcome.discrete:
            return np.zeros(len(resp), dtype=bool)
        return super().separated(params, block, resp)

    def review(self, params: ExpertParams, total: Total) -> Review:
        seen, sums = total(partial(self._reviewed, params))
        findings, held, uncertainty = undetermined(self, params, seen)
        if sums is not None:
            findings += overdispersion(self.outcome, self.labels_["y"], sums)
        logs, support = params.log_dispersion, self._support(params)
        at_limit = self._scheme.at_limit(logs, seen.stats.dispersion, support)
        information = self.information(params, seen.stats) if self.outcome.true_curvature else None
        return Review(findings, ExpertParams(held, at_limit), uncertainty, information)

    def _reviewed(
        self, params: ExpertParams, block: Block, resp: np.ndarray
    ) -> tuple[Seen, np.ndarray | None]:
        seen, outcome = Seen.of(self, params, block, resp), self.outcome
        if outcome.dispersions or (outcome.takes_trials and block.trials is None):
            return seen, None  # the mean does not set the variance, or nothing can exceed it
        is_whole = ~np.isnan(block.x[self.columns_].sum(axis=0))
        rate = outcome.link.inverse(self.predictor(params, block))
        return seen, squares(block, rate, resp * is_whole)

    def allowance(
        self, params: ExpertParams, rows: np.ndarray, uncertainty: Uncertainty | None
    ) -> Allowance:
        if uncertainty is None:
            return Allowance()
        df, optimism = self._left_over(params, uncertainty)
        powers = [
            each.power if isinstance(each, Width) else np.inf for each in self.outcome.dispersions
        ]
        shift = optimism ** (0.5 / np.r_[np.full(self.linear_.size, np.inf), powers][:, None])
        unknown = np.pad(uncertainty.unknown, ((0, 0), (0, len(powers)))).T
        # Overfitting beyond least squares narrows the spread, and sharpens the peak as much again.
        stretch = optimism ** (1 - 0.5 / self.outcome.overfitting(self._by_component(params)))
        return Allowance(df, np.where(unknown, np.nan, stretch), shift)

    def _left_over(
        self, params: ExpertParams, uncertainty: Uncertainty
    ) -> tuple[np.ndarray, np.ndarray]:
        """The `df` and the `optimism` of `Doubt`, each (K,)."""
        rows, known = uncertainty.rows, ~uncertainty.unknown & ~self.is_shared_
        if not self.outcome.dispersions:
            return np.full(len(rows), np.inf), np.ones(len(rows))
        spent = known.sum(axis=1) + self.is_shared_.sum() * rows / rows.sum()
        if self.variance == "shared":
            rows, spent = np.full(len(rows), rows.sum()), spent.sum()
        df, optimism = left_over(rows, spent)
        return df, optimism ** self.outcome.overfitting(self._by_component(params))

    # Prediction

    def predictor(self, params: ExpertParams, block: Block) -> np.ndarray:
        """(K, n) in the user's units, with the offset."""
        eta = self.linear_.evaluate(params.coef * self.y_scale_, block) + self.y_center_
        return eta if block.offset is None else eta + block.offset

    def hidden_variance(self, params: ExpertParams, block: Block) -> np.ndarray | float:
        """What gaps leave unknown of the `predictor`."""
        return self.linear_.hidden_variance(params.coef * self.y_scale_, block)

    def _predictors(self, params: ExpertParams, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """Its values (Q, K, n) over what gaps hide, and the logs of their weights (Q, 1, 1)."""
        variance = self.hidden_variance(params, block)
        points, log_weights = normal_nodes(NODES_FOR_A_MEAN if np.any(variance) else 1)
        eta = self.predictor(params, block) + np.sqrt(variance) * points[:, None, None]
        return eta, log_weights[:, None, None]

    def mean(self, params: ExpertParams, block: Block) -> np.ndarray:
        """Each component's expected y, (K, n)."""
        mean = self._mean_of_one(params, block)
        return mean if block.trials is None else mean * self._trials(block)

    def _mean_of_one(self, params: ExpertParams, block: Block) -> np.ndarray:
        if self.outcome.link is IDENTITY or self.linear_.inputs.is_known(block):
            return self.outcome.link.inverse(self.predictor(params, block))
        eta, log_weights = self._predictors(params, block)
        return (np.exp(log_weights) * self.outcome.link.inverse(eta)).sum(axis=0)

    def log_probabilities(self, params: ExpertParams, block: Block) -> np.ndarray:
        """Under the logit link: of a failure and of a success in one trial, (K, 2, n)."""
        eta, log_weights = self._predictors(params, block)
        both = log_weights[:, None] + log_expit(np.stack([-eta, eta], axis=2))
        return both[0] if len(both) == 1 else logsumexp(both, axis=0)

    def distribution(
        self, params: ExpertParams, block: Block, uncertainty: Uncertainty | None = None
    ) -> Distribution:
        """Each component's distribution of y, (K, n). With `uncertainty`, that of a new row."""
        eta, hidden = self.predictor(params, block), self.hidden_variance(params, block)
        known = self._trials(block), self._by_component(params)
        if uncertainty is None and not np.any(hidden):
            return self.outcome.distribution(eta, *known)
        if np.any(hidden) and self.outcome.discrete:  # their conjugate forms are set by the mean
            with np.errstate(divide="ignore"):
                eta = np.where(hidden, self.outcome.link(self._mean_of_one(params, block)), eta)
        if uncertainty is None:
            return self.outcome.predictive(eta, *known, Doubt(hidden))
        spreads = (self.linear_.evaluate(root, block) for root in uncertainty.root * self.y_scale_)
        variance = np.array([np.einsum("ji,ji->i", each, each) for each in spreads])
        df, optimism = self._left_over(params, uncertainty)
        doubt = Doubt(hidden + variance, df[:, None], optimism[:, None])
        return self.outcome.predictive(eta, *known, doubt)

    def _by_component(self, params: ExpertParams) -> np.ndarray:
        """The dispersions as (d, K, 1)."""
        return np.array(list(self.dispersions(params).values()))[..., None]

    def tails(self, params: ExpertParams, block: Block) -> np.ndarray:
        return self.distribution(params, block).tails(block.y)

    def simulate(
        self, params: ExpertParams, block: Block, components: np.ndarray, rng: np.random.Generator
    ) -> Block:
        eta = self.predictor(params, block)
        if np.any(hidden := self.hidden_variance(params, block)):
            eta = rng.normal(eta, np.sqrt(hidden))
        given = self.outcome.distribution(eta, self._trials(block), self._by_component(params))
        every = given.rvs(eta.shape, rng)
        return replace(block, y=every[components, np.arange(len(block))])

    def _trials(self, block: Block) -> np.ndarray | int:
        if block.trials is None:
            return 1
        check_counts(block.trials, self.labels_["trials"])
        return block.trials.astype(np.int64)


def _events_and_exposure(block: Block) -> tuple[float, float]:
    assert block.y is not None
    weights = block.weights
    exposure = weights.sum() if block.offset is None else weights @ np.exp(block.offset)
    return weights @ block.y, exposure
