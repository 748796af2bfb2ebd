"""A test of local independence, for each pair of columns.

It is Neyman's C(α) form of the score test for a direct tie between the two. The sum of the products
of their residuals is cleared of what the model's own parameters could take up, and its variance
comes from rows that are simulated from the fit. Pearson's χ² of the pair's table ignores the first,
and the rows' own variance is unreliable where cells are sparse.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from mixtura import _nested
from mixtura._threads import Workers
from mixtura.analysis.classes import Classes
from mixtura.data.block import Block
from mixtura.data.sample import distinct
from mixtura.data.survey import sampling_weights
from mixtura.em.coordinates import Coordinates
from mixtura.em.dependence import Features, has_independent_columns
from mixtura.em.fit import Fit
from mixtura.em.influence import NUDGE, changes, inverse_root
from mixtura.em.model import Pair, Prepared
from mixtura.estimators.mixtures.cases import Cases

FEWEST_SIMULATED, MOST_SIMULATED = 5_000, 40_000  # rows
PER_ROW, PER_PARAMETER = 8, 10
MOST_WORK = 3e12  # multiply-adds
SPARSE = 2  # a cell that is expected in fewer rows, real or simulated, has the variance of so many
TAKEN_UP = 1e-4  # a pair with no more of its variance left cannot be tested


class Observed(NamedTuple):
    """Sums over the real rows."""

    products: np.ndarray  # (K, F, F)
    stats: Pair
    sizes: np.ndarray  # (2, columns, columns): of a pair's terms, by weight and by its square
    simulated: list[Block]


class Simulated(NamedTuple):
    """Rows from the fit, with the real ones' gaps, covariates and groups."""

    block: Block
    weighted: np.ndarray  # (K, F, n) the residuals, times the responsibilities
    residuals: np.ndarray
    scores: np.ndarray  # (rank, units), orthonormal
    pull: np.ndarray  # (rank,) their sums over the real rows


def local_dependence(model: Any, X: Any, **vectors: Any) -> pd.DataFrame:
    """Test each pair of columns that a mixture takes to be independent within its components.

    Parameters
    ----------
    model : fitted mixture of distributions, or GroupFinder
    X : array, frame, Arrow table or Dask collection
    **vectors
        ``sample_weight``, ``survey_weight``, ``trials`` and ``groups``, as in ``fit``.

    Returns
    -------
    DataFrame
        A row for each pair, worst first: the columns ``first`` and ``second``, the χ² ``statistic``
        with its ``df`` and ``p_value``, ``p_adjusted`` for all the pairs by Holm's method, and the
        ``strength`` of the tie. That is Cohen's w: for numbers or yes/no items, the size of their
        correlation within the components.
    """
    cases = Classes.of(model, X, None, vectors).cases
    fit, family = cases.fit, cases.fit.model.family
    if family.place == "regression":
        raise ValueError("A mixture of regressions has one outcome, and so no pairs to test.")
    if not has_independent_columns(family):
        raise ValueError(
            "This model takes no two columns for independent: its components allow for their "
            "correlation, or describe a single column."
        )
    weight, squares, n_rows = cases.total(_size)
    n_units = weight**2 / squares  # effective
    size = np.clip(PER_ROW * n_rows, FEWEST_SIMULATED, MOST_SIMULATED)
    size = max(size, PER_PARAMETER * cases.mixture.n_parameters_ * n_rows / n_units)
    _check_work(fit, cases.mixture.n_parameters_, size)
    features = Features.of(family, family.columns_, partial(_total, cases))
    first, second = features.pairs()
    observed = Observed(
        *cases.total(partial(_observed, fit, features, size / n_rows * n_units / weight))
    )
    sums = observed.products.sum(axis=0) * weight / squares
    with Workers(1):  # the products are small, and BLAS's idle threads would spin between them
        simulated = _simulated(fit, features, observed, weight / squares)
        found = list(_tests(features, first, second, sums, simulated, n_units))
    tests = np.reshape(found, (-1, 2))
    by_weight, by_square = observed.sizes[:, first, second]
    statistic = tests[:, 0] * (squares / weight) * by_weight / np.maximum(by_square, 1e-300)
    # The fit is sharper than the truth, and so understates a variance, as residuals do.
    statistic *= max(1 - len(simulated.pull) / n_units, 0.5)
    strength = features.by_pair(features.whitened(observed.products, 0).sum(axis=0) ** 2)
    names = np.take(family.schema_.names, features.column[features.starts]).astype(object)
    table = pd.DataFrame(
        {
            "first": names[first],
            "second": names[second],
            "statistic": statistic,
            "df": tests[:, 1].astype(int),
            "p_value": chdtrc(tests[:, 1], statistic),
            "strength": np.sqrt(strength[first, second]),
        }
    )
    return _worst_first(table[table["df"] > 0])


def _worst_first(table: pd.DataFrame) -> pd.DataFrame:
    if not len(table):
        raise ValueError(
            "No pair can be tested: the model has parameters enough to fit any tie between these "
            "columns, or no two are seen together. Use fewer components, or more columns."
        )
    table = table.sort_values(["p_value", "statistic"], ascending=[True, False], ignore_index=True)
    holm = (table["p_value"] * np.arange(len(table), 0, -1)).cummax().clip(upper=1)
    table.insert(table.columns.get_loc("p_value") + 1, "p_adjusted", holm)
    return table


def _check_work(fit: Fit, n_parameters: int, size: float) -> None:
    width = max(len(fit.model.family.columns_), n_parameters / len(fit.shares) / 2)
    if width**2 / 2 * size * (n_parameters + 50) > MOST_WORK:
        raise ValueError(
            f"With {len(fit.model.family.columns_):,} columns and {n_parameters:,} parameters, "
            "there are too many pairs to test. Fit fewer columns."
        )


def _size(block: Block) -> np.ndarray:
    weights, sampling = block.units.weights, sampling_weights(block)
    rows = (weights / sampling).sum() if block.groups is None else len(block)
    return np.array([weights.sum(), weights @ sampling, rows])


def _total(cases: Cases, function: Callable[[Block, np.ndarray], Any]) -> Any:
    return cases.total(partial(_with_responsibilities, cases.fit, function))


def _with_responsibilities(fit: Fit, function: Callable[..., Any], block: Block) -> Any:
    return function(block, _weighted(fit, block, fit.model.prepare(block)))


def _weighted(fit: Fit, block: Block, prepared: Prepared) -> np.ndarray:
    """The rows' responsibilities, times their units' weights."""
    return prepared.by_row(fit.model.posterior(fit.params, prepared)[1] * block.units.weights)


def _observed(fit: Fit, features: Features, rate: float, block: Block) -> tuple[Any, ...]:
    """`rate` is the number of units to simulate, for a unit of weight."""
    prepared = fit.model.prepare(block)
    resp = _weighted(fit, block, prepared)
    stats = fit.model.one_pass(_nested.take(fit.params, None), prepared)[1]
    sizes = np.ones((2, len(features.starts), len(features.starts)))
    if block.survey is not None:  # for Rao and Scott's correction
        lengths = np.array(
            [np.add.reduceat(own**2, features.starts) for own in features.residuals(block)]
        )
        sizes = np.array(
            [(lengths * (resp * by)[:, None] @ lengths.mT).sum(axis=0) for by in (1, block.survey)]
        )
    return features.products(block, resp), stats, sizes, [_copies(block, rate)]


def _copies(block: Block, rate: float) -> Block:
    """Each unit about `rate` times its weight, in an order that its values decide."""
    if block.groups is None:
        block = distinct(replace(block, weight=block.weights, survey=None))
    counts = np.diff(np.rint(np.cumsum(block.units.weights * rate)), prepend=0).astype(np.intp)
    units = np.repeat(np.arange(len(counts)), counts)
    if (groups := block.groups) is None:
        return replace(block.take(units), weight=None)
    sizes = groups.sizes[units]
    within = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    copies = block.take(np.repeat(groups.starts[units], sizes) + within)
    return replace(copies, group=(within == 0) * 1, group_weight=None, survey=None)


def _simulated(fit: Fit, features: Features, observed: Observed, scale: float) -> Simulated:
    model, params, like = fit.model, fit.params, Block.join(observed.simulated)
    if like.group is not None:
        like = replace(like, group=np.cumsum(like.group))  # it has marked each one's first row
    try:
        drawn = model.simulate(params, like, np.random.default_rng(0))[0]
    except NotImplementedError as error:
        raise ValueError(f"This test simulates rows from the fit, but {error}") from None
    gaps = np.isnan(like.x)
    gaps[model.family.columns_] |= np.isnan(model.family.as_read(like))[model.family.columns_]
    block = replace(drawn, x=np.where(gaps, np.nan, drawn.x), label=None)
    prepared, free = model.prepare(block), Coordinates(model, params)
    nudged = free.stepped(size := NUDGE * free.sizes)
    scores = changes(model, free.params(nudged), prepared)
    root = inverse_root(scores @ scores.T)
    gradient = free.scores(_nested.take(nudged, slice(1)), observed.stats)
    pull = np.zeros(root.shape[1]) if gradient is None else scale * gradient[0] * size @ root
    residuals = np.array(list(features.residuals(block)))
    resp = prepared.by_row(model.posterior(params, prepared)[1])
    return Simulated(block, residuals * resp[:, None], residuals, root.T @ scores, pull)


def _tests(
    features: Features,
    first: np.ndarray,
    second: np.ndarray,
    sums: np.ndarray,
    simulated: Simulated,
    n_units: float,
) -> Iterator[tuple[float, int]]:
    """Each pair's statistic and degrees of freedom, which are 0 where it cannot be tested."""
    spans = list(map(slice, features.starts, [*features.starts[1:], None]))
    groups, ratio = simulated.block.groups, n_units / simulated.scores.shape[1]
    for a, b in zip(first, second, strict=True):
        parts = simulated.weighted[:, spans[a]], simulated.residuals[:, spans[b]]
        terms = np.einsum("kai,kbi->abi", *parts).reshape(-1, len(simulated.block))
        terms = terms if groups is None else groups.sum(terms)
        whole, shared = ratio * terms @ terms.T, terms @ simulated.scores.T
        variance = whole - ratio * shared @ shared.T
        variance /= 1 - len(simulated.pull) / terms.shape[1]
        if np.trace(variance) <= TAKEN_UP * np.trace(whole):
            yield 0.0, 0
            continue
        counts, axes = np.linalg.eigh(whole)
        lacking = np.maximum(SPARSE * max(0.5, 2 * ratio) - counts, 0) + TAKEN_UP * counts
        inverse = np.linalg.inv(variance + axes * lacking @ axes.T)
        excess = sums[spans[a], spans[b]].ravel() - shared @ simulated.pull
        yield excess @ inverse @ excess, max(1, round(np.trace(inverse @ variance) + 0.25))
