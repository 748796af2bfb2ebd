"""The bootstrap: errors without the normal approximation, and a test for one more component."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from mixtura._random import Seed, generator
from mixtura._text import counted
from mixtura.data.block import Block
from mixtura.data.checks import check_level, check_order
from mixtura.data.collection import refuse_dask
from mixtura.data.survey import sampling_weights
from mixtura.data.vectors import checked
from mixtura.em.plan import Plan
from mixtura.em.ratio_test import USUAL_RESAMPLES, LikelihoodRatioTest, ratio_test
from mixtura.em.replicates import Refit, repeat
from mixtura.estimators.members import seeded
from mixtura.estimators.mixtures.base import BaseMixture
from mixtura.estimators.mixtures.cases import Cases
from mixtura.estimators.mixtures.summary import estimates
from mixtura.estimators.summary import Summary
from mixtura.exceptions import warn_of
from mixtura.findings import Finding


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
    **vectors: Any,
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
    **vectors
        ``sample_weight``, ``survey_weight``, ``trials``, ``offset``, ``groups`` and ``labels``, as
        in ``fit``.
    """
    check_level(level)
    rng = generator(random_state)
    refit = _refit(mixture, X, y, vectors, int(rng.integers(2**31)))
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
    matched = estimates(model, model.reordered(best.run.params, order), best.shares[order])
    return matched["estimate"].to_numpy()


def likelihood_ratio_test(
    mixture: Any,
    X: Any,
    y: Any = None,
    *,
    n_resamples: int = USUAL_RESAMPLES,
    random_state: Seed = None,
    n_jobs: int | None = None,
    verbose: bool | None = None,
    **vectors: Any,
) -> LikelihoodRatioTest:
    """Test a mixture's K components against K + 1, by parametric bootstrap.

    The usual χ² does not hold here. So tables are simulated from the K-component fit, with the
    inputs, trials, groups and missing cells of the real one, and each is searched as that was.
    Where every fit with K + 1 has a spike, the gain counts as 0.

    The arguments are those of `bootstrap`. Weights must be whole numbers, and no survey's.
    """
    rng = generator(random_state)
    refit = _refit(mixture, X, y, vectors, int(rng.integers(2**31)))
    return ratio_test(refit, n_resamples, rng, n_jobs=n_jobs, verbose=verbose)


def _refit(mixture: Any, X: Any, y: Any, vectors: dict[str, Any], seed: int) -> Refit:
    """If the mixture has not been fitted, a copy is."""
    refuse_dask(X, "Resampling refits the rows hundreds of times in memory")
    check_order(X, y=y, **(vectors := checked(vectors)))
    if not isinstance(mixture, BaseMixture):
        raise ValueError(f"This needs one of mixtura's mixtures, not {type(mixture).__name__}.")
    if not mixture.__sklearn_is_fitted__():
        mixture = seeded(mixture, seed, keep=True).fit(X, y, **vectors)
    Cases(mixture, X, vectors).require_survey()
    block = Block.join(list(mixture._rows(X, y, **vectors).blocks(1)))
    plan = Plan.of(mixture, [mixture.n_components_], float(block.weights.sum()))
    fit, plan = mixture.fit_, replace(plan, verbose=False)
    return Refit(mixture.schema_, fit.model, fit.params, mixture.weights_, plan, block)
