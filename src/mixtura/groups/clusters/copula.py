"""One population of mixed columns: each is a view of a normal trait, and the traits correlate."""

from collections.abc import Iterator
from math import factorial

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.special import ndtri

from mixtura._kernels.boxes import add_box_log_likelihood
from mixtura._kernels.special import LOG_ROOT_2PI
from mixtura.data.packing import dense
from mixtura.groups.bumps import normal_scores

FAR = 12.0  # stands for an infinite bound
HERMITE_TERMS = 12
MOST_FACTORS = 6
HEAT_ROWS, BEATEN = 200, 4.0  # a structure so many standard errors behind on these goes no further


def copula_score(measured: np.ndarray, ranked: np.ndarray, price: float) -> float:
    """The log-likelihood of measurements (m, n) and ordered levels (c, n), less `price` for each
    parameter. A level is an interval of its trait."""
    margins = [normal_scores(x, price) for x in measured]
    intervals = [_intervals(x) for x in ranked]
    exact = [scores for scores, _ in margins]
    low, high = (np.array(exact + [ends[side] for ends, _, _ in intervals]) for side in (0, 1))
    total = sum(jacobian for _, jacobian in margins)
    total -= price * sum(len(np.unique(x[~np.isnan(x)])) - 1 for x in ranked)
    series = [np.eye(HERMITE_TERMS)[0]] * len(exact) + [own for _, _, own in intervals]
    scores = np.array(exact + [means for _, means, _ in intervals])
    correlation = _latent_correlation(scores, np.array(series))
    fits = list(structures(correlation, low.shape[1], price))
    return total + _best_of(fits, dense(low.T), dense(high.T), price)


def _best_of(
    fits: list[tuple[np.ndarray, int]], low: np.ndarray, high: np.ndarray, price: float
) -> float:
    """The score of the best structure, for bounds (n, d) in random order."""

    def by_row(fit: tuple[np.ndarray, int], rows: slice) -> np.ndarray:
        scores = np.full(len(low[rows]), -price * fit[1] / len(low))
        add_box_log_likelihood(low[rows], high[rows], dense(fit[0]), scores)
        return scores

    heat = np.array([by_row(fit, slice(HEAT_ROWS)) for fit in fits])
    behind = heat[heat.sum(axis=1).argmax()] - heat
    is_out = behind.mean(axis=1) > BEATEN * behind.std(axis=1) / np.sqrt(HEAT_ROWS)
    rest = slice(HEAT_ROWS, None)
    return max(heat[at].sum() + by_row(fits[at], rest).sum() for at in np.flatnonzero(~is_out))


def _intervals(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's bounds (2, n) and mean (n,), and that mean's series in Hermite's polynomials."""
    seen = ~np.isnan(codes)
    _, level, counts = np.unique(codes[seen], return_inverse=True, return_counts=True)
    shares = counts / counts.sum()
    cuts = np.r_[-FAR, ndtri(np.cumsum(shares)[:-1]), FAR]
    height = np.exp(-(cuts**2) / 2 - LOG_ROOT_2PI)
    means = -np.diff(height) / shares
    norms = np.sqrt([float(factorial(k + 1)) for k in range(HERMITE_TERMS)])
    series = (np.diff(means) * height[1:-1]) @ hermevander(cuts[1:-1], HERMITE_TERMS - 1) / norms
    cells = np.full((3, len(codes)), np.nan)
    cells[:, seen] = cuts[level], cuts[level + 1], means[level]
    return cells[:2], cells[2], series


def _latent_correlation(scores: np.ndarray, series: np.ndarray) -> np.ndarray:
    """The traits' correlations that give the scores their covariances, by Mehler's formula."""
    seen, filled = ~np.isnan(scores) * 1.0, np.nan_to_num(scores)
    squares = filled**2 @ seen.T
    sd = np.sqrt(np.maximum(series[:, 0], 1e-12))
    target = filled @ filled.T / np.sqrt(np.maximum(squares * squares.T, 1e-12)) * np.outer(sd, sd)
    terms = series.T[:, :, None] * series.T[:, None, :]
    low, high = -np.ones(target.shape), np.ones(target.shape)
    for _ in range(30 if series[:, 1:].any() else 0):
        middle = (low + high) / 2
        short = middle * np.polynomial.polynomial.polyval(middle, terms, tensor=False) < target
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    correlation = (low + high) / 2 if series[:, 1:].any() else target
    np.fill_diagonal(correlation, 1)
    values, vectors = np.linalg.eigh(correlation)
    # Pairs that were estimated apart need not fit together.
    return _unit((vectors * np.maximum(values, max(-values[0], 1e-9))) @ vectors.T)


def structures(
    correlation: np.ndarray, n_rows: int, price: float
) -> Iterator[tuple[np.ndarray, int]]:
    """Fits to a correlation matrix, each with its number of parameters.

    A mixture can imitate any correlation that it is cheaper to imitate than to state, so the
    frugal ways to state it all get their turn: a few links, a few common factors, or in full.
    """
    d = len(correlation)
    yield _forest(correlation, n_rows, price)
    full = d * (d - 1) // 2
    for rank in range(1, min(d, MOST_FACTORS + 1)):
        if (count := d * rank - rank * (rank - 1) // 2) < full:
            yield _factors(correlation, rank), count
    if 2 < d < n_rows / 2:
        yield correlation, full


def _forest(correlation: np.ndarray, n_rows: int, price: float) -> tuple[np.ndarray, int]:
    """The tree of the strongest links (Chow and Liu, 1968), without those that do not pay."""
    left = np.maximum(1 - correlation**2, 1e-12)
    gain = np.triu(np.maximum(-n_rows / 2 * np.log(left) - price, 0), 1)
    links = minimum_spanning_tree(-gain).toarray() < 0
    links |= links.T
    precision = (
        np.diag(1 + (links * correlation**2 / left).sum(axis=1)) - links * correlation / left
    )
    return np.linalg.inv(precision), int(links.sum()) // 2


def _factors(correlation: np.ndarray, rank: int) -> np.ndarray:
    """Factor analysis by maximum likelihood, in a few steps of Lawley's iteration."""
    own = np.clip(1 / np.diag(np.linalg.inv(correlation)), 1e-4, 1)
    for _ in range(8):
        sd = np.sqrt(own)
        values, vectors = np.linalg.eigh(correlation / np.outer(sd, sd))
        loadings = sd[:, None] * vectors[:, -rank:] * np.sqrt(np.maximum(values[-rank:] - 1, 0))
        own = np.maximum(1 - (loadings**2).sum(axis=1), 1e-4)
    return _unit(loadings @ loadings.T + np.diag(own))


def _unit(covariance: np.ndarray) -> np.ndarray:
    sd = np.sqrt(np.diag(covariance))
    return covariance / np.outer(sd, sd)
