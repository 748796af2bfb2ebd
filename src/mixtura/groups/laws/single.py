"""The fair chance of one population: how well a single law can do, if it may bend, widen, and have
noise of any shape with one peak. Scores are log-likelihoods, less BIC's price."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from mixtura._kernels.special import LOG_ROOT_2PI
from mixtura.groups.bumps import bump_score, normal_scores
from mixtura.groups.growth import Trial, price_for
from mixtura.groups.laws.attempt import LawAttempt
from mixtura.groups.laws.bends import Step, choose_bends
from mixtura.groups.laws.least_squares import fitted, forward
from mixtura.groups.laws.regressors import Regressors

DF, STEPS = 6.0, 8  # of the robust fit


def single_scores(own: LawAttempt, rows: np.ndarray) -> Iterator[float]:
    """For these rows of the pool, on the scale of `own`."""
    table = Regressors(own.data.schema, own.pool.x[:, rows], own.terms.used)
    price, here = price_for(len(rows)), own.outcome.log_slope
    score = partial(_of_measurements, table, own.terms.bends.steps, price)
    if here is None:  # the best of its own kinds, and what a shape gains on the quantile residuals
        growth = own.on(rows)
        growth.grow(1)
        residuals = _quantile_residuals(growth.best())
        plain = -residuals @ residuals / 2 - len(rows) * LOG_ROOT_2PI
        yield growth.best().score + max(score(residuals) - plain, 0)
        return
    for each in sorted(own.problem.outcomes, key=lambda each: each is not own.outcome):
        if (there := each.log_slope) is not None:
            yield score(each.y[rows]) + (there - here)[rows].sum()
    z, jacobian = normal_scores(own.outcome.y[rows], price)
    yield score(z) + jacobian + 2 * price


def _of_measurements(table: Regressors, steps: list[Step], price: float, z: np.ndarray) -> float:
    lines = choose_bends(table, z, steps=steps).lines(table)
    cost, ones = np.linalg.matrix_rank(lines @ lines.T, hermitian=True) - 1, table.of([])
    mean, log_sd = _scaled_fit(lines, ones, z)
    best = bump_score(z - mean, price) - cost * price

    rank = rankdata(mean) / len(z) - 0.5
    by_mean = {-1: rank[None], -2: np.array([rank**2, rank**3]), -3: _standard(mean)[None]}
    offered = by_mean | table.spreads()
    offered |= {-4 - j: table.lines[j] for j in table.numeric}
    size = np.log(np.abs(z - mean) + 0.2 * np.exp(log_sd))
    if chosen := forward(ones, offered, size, 1.5 * price, 0, len(z) / 10):
        spreads = np.vstack([ones, *(offered[key] for key in chosen)])
        mean, log_sd = _scaled_fit(lines, spreads, z)
        score = bump_score((z - mean) * np.exp(-log_sd), price) - log_sd.sum()
        best = max(best, score - (cost + len(spreads) - 1) * price)
    return float(best)


def _scaled_fit(
    lines: np.ndarray, spreads: np.ndarray, z: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A Student regression whose log scale is linear in `spreads`: its mean, and that."""
    mean = fitted(lines, z)
    log_sd = np.full(len(z), np.log(np.abs(z - mean).mean() + 1e-9 * z.std() + 1e-300))
    for _ in range(STEPS):
        squares = ((z - mean) * np.exp(-log_sd)) ** 2
        weights = (DF + 1) / (DF + squares)
        log_sd = log_sd + fitted(spreads, weights * squares - 1).clip(-2, 2) * (DF + 3) / (2 * DF)
        mean = fitted(lines, z, weights * np.exp(-2 * (log_sd - log_sd.min())))
    return mean, log_sd


def _quantile_residuals(trial: Trial) -> np.ndarray:
    """Dunn and Smyth's (1996), which are standard normal under the model."""
    block, params = trial.rows.block, trial.run.params.components
    law = trial.model.family.distribution(params, block)
    assert block.y is not None
    below, upto = law.cdf(block.y - law.discrete)[0], law.cdf(block.y)[0]
    share = below + np.random.default_rng(0).random(len(block)) * (upto - below)
    return ndtri(share.clip(1e-12, 1 - 1e-12))


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)
