"""The bootstrap: errors without the normal approximation, and a test for one more component."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from mixtura._random import Seed, generator
from mixtura._text import counted
from mixtura.analysis.replicates import Refit, repeat
from mixtura.data.block import Block, naming_rows
from mixtura.data.checks import check_level, refuse
from mixtura.data.survey import sampling_weights
from mixtura.data.vectors import present
from mixtura.em.model import Pair
from mixtura.estimators.mixtures.summary import estimates
from mixtura.estimators.summary import Summary
from mixtura.exceptions import warn_of
from mixtura.findings import Finding

MAX_SIMULATED_ROWS = 50_000_000


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap(Summary):
    """A `Summary` whose ``parameters`` have bootstrap errors and percentile intervals.

    Attributes
    ----------
    replicates : ndarray of shape (resamples, parameters)
        In the order of ``parameters``, without the resamples that collapsed.
    """

    replicates: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))


def bootstrap(
    mixture: Any,
    X: Any,
    y: Any = None,
    *,
    n_resamples: int = 200,
    level: float = 0.95,
    search: bool = False,
    random_state: Seed = None,
    n_jobs: int | None = None,
    verbose: bool | None = None,
    sample_weight: Any = None,
    survey_weight: Any = None,
    trials: Any = None,
    offset: Any = None,
    groups: Any = None,
    labels: Any = None,
) -> Bootstrap:
    """Refit a mixture to rows drawn with replacement; with `groups`, to whole groups.

    Each refit's components are matched to the original's by the rows that they share, optimally.

    Parameters
    ----------
    mixture : mixture estimator
        Fitted to `X` and `y`, or else a copy is fitted first.
    n_resamples : int, default=200
    level : float, default=0.95
    search : bool, default=False
        Search each resample afresh, instead of climbing from the original fit. That is slower,
        and it also shows whether another maximum would sometimes win.
    random_state, n_jobs : int, optional
    verbose : bool, optional
        Show progress. By default only a long run does.
    sample_weight, survey_weight, trials, offset, groups, labels : optional
        Those of the fit.
    """
    check_level(level)
    rng = generator(random_state)
    vectors = present(
        sample_weight=sample_weight, trials=trials, offset=offset, groups=groups, labels=labels
    )
    vectors |= present(survey_weight=survey_weight)
    refit = Refit.of(mixture, X, y, vectors, int(rng.integers(2**31)))
    results = repeat(
        partial(_resampled_fit, refit, search), n_resamples, rng, n_jobs, verbose, "Bootstrap"
    )
    replicates = np.array([values for values in results if values is not None])
    if len(replicates) < 2:
        raise ValueError("A component collapsed in nearly every resample. Use fewer components.")
    low, high = np.quantile(replicates, [(1 - level) / 2, (1 + level) / 2], axis=0)
    table = estimates(refit.model, refit.params, refit.weights).drop(columns="support")
    table = table.assign(std_error=replicates.std(axis=0, ddof=1), low=low, high=high)
    findings = []
    if lost := n_resamples - len(replicates):
        said = (
            f"A component collapsed in {lost} of {n_resamples} resamples. Those are left out, so "
            "the errors may be too small."
        )
        findings.append(Finding("collapsed", said))
    warn_of(findings)
    drawn = "rows" if refit.block.groups is None else "groups"
    sentences = [f"From {counted(len(replicates), 'resample')} of the {drawn}."]
    tables = {f"Estimates, with {100 * level:g}% percentile intervals": table}
    return Bootstrap("Bootstrap", sentences, findings, tables, table, replicates)


def _resampled_fit(refit: Refit, search: bool, rng: np.random.Generator) -> np.ndarray | None:
    block, model = refit.block, refit.model
    weights = block.units.weights
    draws = round(weights.sum()) if weights.mean() >= 1 else len(weights)
    counts = rng.multinomial(draws, weights / weights.sum()) * (weights.sum() / draws)
    if block.survey is not None:  # units are drawn as they were sampled, and keep their weights
        survey = sampling_weights(block)
        relative = survey * (weights @ survey) / (weights @ survey**2)
        counts, weights = counts * relative, weights * relative
    if block.groups is None:
        resample = replace(block, weight=counts)
    else:
        counts = block.groups.spread(counts)
        resample = replace(block, weight=block.weights * (counts > 0), group_weight=counts)
    best = refit.on(
        resample, init=None if search else refit.params, seed=int(rng.integers(2**62))
    ).chosen.best
    if not best.verdict.sound:
        return None
    prepared = model.prepare(block)
    before, after = (
        model.posterior(params, prepared)[1] for params in (refit.params, best.run.params)
    )
    order = linear_sum_assignment((before * weights) @ after.T, maximize=True)[1]
    return estimates(model, model.reordered(best.run.params, order), best.shares[order])[
        "estimate"
    ].to_numpy()


@dataclass(frozen=True, repr=False, eq=False)
class LikelihoodRatioTest:
    """K components against K + 1.

    Attributes
    ----------
    n_components : int
        K.
    statistic : float
        Twice the gain in log-likelihood.
    null_statistics : ndarray
        The same for each table that was simulated with K components.
    p_value : float
    """

    n_components: int
    statistic: float
    null_statistics: np.ndarray

    @property
    def p_value(self) -> float:
        as_large = int((self.null_statistics >= self.statistic - 1e-6).sum())
        return (as_large + 1) / (len(self.null_statistics) + 1)

    def __repr__(self) -> str:
        return (
            f"{counted(self.n_components, 'component')} against {self.n_components + 1}: "
            f"statistic {self.statistic:.2f}, p = {self.p_value:.3g} from "
            f"{len(self.null_statistics)} simulations."
        )


def likelihood_ratio_test(
    mixture: Any,
    X: Any,
    y: Any = None,
    *,
    n_resamples: int = 199,
    random_state: Seed = None,
    n_jobs: int | None = None,
    verbose: bool | None = None,
    sample_weight: Any = None,
    trials: Any = None,
    offset: Any = None,
    groups: Any = None,
    labels: Any = None,
) -> LikelihoodRatioTest:
    """Test a mixture's K components against K + 1, by parametric bootstrap.

    The usual χ² does not hold here. So tables are simulated from the K-component fit, with the
    inputs, trials, groups and missing cells of the real one, and each is searched as that was.
    Where every fit with K + 1 has a spike, the gain counts as 0.

    The arguments are those of `bootstrap`. Weights must be whole numbers.
    """
    rng = generator(random_state)
    vectors = present(
        sample_weight=sample_weight, trials=trials, offset=offset, groups=groups, labels=labels
    )
    refit = Refit.of(mixture, X, y, vectors, int(rng.integers(2**31)))
    statistic, null = _gain(refit, refit.block, rng)
    replicate = partial(_simulated_gain, replace(refit, params=null, block=_repeated(refit.block)))
    gains = repeat(replicate, n_resamples, rng, n_jobs, verbose, "Likelihood ratio test")
    return LikelihoodRatioTest(len(refit.weights), statistic, np.array(gains))


def _gain(refit: Refit, block: Block, rng: np.random.Generator) -> tuple[float, Pair]:
    [size] = refit.plan.sizes
    selection = refit.on(block, sizes=[size, size + 1], init=None, seed=int(rng.integers(2**62)))
    null, larger = (candidate.best for candidate in selection.candidates)
    gain = larger.run.log_likelihood - null.run.log_likelihood if larger.verdict.sound else 0.0
    return max(2 * gain, 0.0), null.run.params


def _simulated_gain(refit: Refit, rng: np.random.Generator) -> float:
    drawn, _ = refit.model.simulate(refit.params, refit.block, rng)
    y = None if drawn.y is None else drawn.y.astype(float)
    return _gain(
        refit, replace(drawn, x=np.where(np.isnan(refit.block.x), np.nan, drawn.x), y=y), rng
    )[0]


def _repeated(block: Block) -> Block:
    """Each row as many times as its weight, since the copies get outcomes of their own."""
    if block.weight is None:
        return block
    weight, need = block.weight, "simulating rows takes whole weights"
    naming_rows(lambda _: refuse(weight % 1 != 0, weight, "sample_weight", need, "Round them."))(
        block
    )
    if weight.sum() > MAX_SIMULATED_ROWS:
        raise ValueError(
            f"The weights add up to more than the {MAX_SIMULATED_ROWS:,} rows that can be "
            "simulated."
        )
    return replace(
        block.take(np.repeat(np.arange(len(block)), weight.astype(np.intp))), weight=None
    )
