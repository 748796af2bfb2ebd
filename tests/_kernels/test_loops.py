"""Kernels against SciPy and NumPy, at sizes on both sides of a vector and of a tile."""

from functools import partial

import numpy as np
import pytest
from row_terms import row_terms
from scipy import special, stats

from mixtura._kernels import gaussian, regression, tiles
from mixtura._kernels.categorical import add_lookups, add_tallies
from mixtura.data.packing import NOTHING, pack
from mixtura.families.indicators import Terms
from mixtura.families.linalg import principal, solve, whiten
from mixtura.families.responses import RESPONSES

pytestmark = pytest.mark.kernels

SHAPES = [(1, 1, 1), (15, 2, 3), (16, 3, 2), (17, 4, 5), (239, 7, 1), (241, 5, 17), (500, 53, 2)]
shapes = pytest.mark.parametrize(("n", "d", "k"), SHAPES)


def close(found, known):
    np.testing.assert_allclose(found, known, rtol=1e-10, atol=1e-10)


def covariances(rng, k, d):
    factors = rng.normal(size=(k, d, 2 * d))
    return factors @ factors.mT / d + 0.1 * np.eye(d)


@shapes
@pytest.mark.parametrize("weighted", [False, True])
def test_normalise(rng, n, d, k, weighted):
    scores = rng.normal(0, 10 ** rng.uniform(-1, 3, n), (2, k, n))
    scores[:, 1:2, ::3] = -np.inf
    weight = rng.random(n) if weighted else np.ones(n)
    known = special.logsumexp(scores, axis=1)
    for by_row in (np.empty((0, 0)), np.empty((2, n))):
        resp, totals = scores.copy(), np.empty(2)
        tiles.normalise(resp.reshape(-1, n), weight if weighted else NOTHING, totals, by_row)
        np.testing.assert_allclose(
            resp, special.softmax(scores, axis=1) * weight, rtol=1e-14, atol=1e-200
        )
        np.testing.assert_allclose(totals, known @ weight, rtol=1e-12)
    np.testing.assert_allclose(by_row, known, rtol=1e-15, atol=1e-15)


@shapes
@pytest.mark.parametrize("gaps", [False, True])
def test_full_gaussian(rng, n, d, k, gaps):
    x, mean, resp, cov = (
        rng.normal(size=(d, n)),
        rng.normal(size=(k, d)),
        rng.random((k, n)),
        covariances(rng, k, d),
    )
    x[rng.random(x.shape) < 0.3 * gaps] = np.nan
    density, gram = np.ones((k, n)), np.zeros((k, d + 1, d + 1))
    precision = np.linalg.inv(cov) if gaps else None
    gaussian.add_full_log_density(pack(x), mean, whiten(cov, 0)[0], np.zeros(d), precision, density)
    gaussian.add_full_moments(pack(x), mean, precision, resp, gram)
    for c in {0, k - 1}:
        known = np.zeros((d + 1, d + 1))
        for i, row in enumerate(x.T):
            seen = ~np.isnan(row)
            block, centred = cov[c][np.ix_(seen, seen)], (row - mean[c])[seen]
            if i % 7 == 0 or i == n - 1:
                close(
                    density[c, i] - 1,
                    stats.multivariate_normal.logpdf(centred, cov=block) if seen.any() else 0,
                )
            gain = cov[c][:, seen] @ np.linalg.inv(block)
            z = np.r_[gain @ centred, 1]
            known += resp[c, i] * (np.outer(z, z) + np.pad(cov[c] - gain @ cov[c][seen], (0, 1)))
        close(gram[c], np.tril(known))


@shapes
def test_diagonal_gaussian(rng, n, d, k):
    x, mean, sd, resp = (
        rng.normal(size=(d, n)),
        rng.normal(size=(k, d)),
        rng.uniform(0.5, 2, (k, d)),
        rng.random((k, n)),
    )
    x[rng.random(x.shape) < 0.2] = np.nan
    density, moments = np.zeros((k, n)), np.zeros((3, k, d))
    gaussian.add_diagonal_log_density(
        pack(x), mean, 1 / sd, -np.log(sd) - np.log(2 * np.pi) / 2, density
    )
    gaussian.add_diagonal_moments(pack(x), mean, resp, moments)
    close(density, np.nansum(stats.norm.logpdf(x, mean[..., None], sd[..., None]), axis=1))
    for power in range(3):
        close(
            moments[power],
            np.nansum(resp[:, None] * ((x - mean[..., None]) ** power + 0 * x), axis=2),
        )


@shapes
@pytest.mark.parametrize("response", RESPONSES.values(), ids=RESPONSES)
def test_experts_sum_the_terms_of_their_rows(rng, n, d, k, response):
    x, coef = rng.normal(size=(d, n)), rng.normal(size=(k, d + 1)) / d**0.5
    trials, offset = rng.integers(1, 9, n).astype(float), rng.normal(size=n)
    y, z = np.floor(rng.random(n) * (trials + 1)), np.vstack([np.ones(n), x])
    resp, dispersions = rng.random((k, n)), rng.lognormal(size=(k, len(response.dispersions)))
    kernels = regression.expert_kernels(response.row_terms)
    terms = row_terms(response, coef @ z + offset, y, trials, dispersions)
    value, score, curvature = terms[:3]
    inputs = pack(x), np.arange(d), y, trials, offset, coef, dispersions
    density, gram, sums = (
        np.ones((k, n)),
        np.zeros((k, d + 2, d + 2)),
        np.zeros((k, len(terms) - 3)),
    )
    kernels.add_log_density(*inputs, offset, 2.0, density)
    add = partial(kernels.add_statistics, *inputs, resp, sums)
    Terms(pack(x), np.arange(d), np.arange(d)).add_grams(add, gram)
    close(density, value + offset + 3)
    close(gram[:, :-1, :-1], np.tril(np.einsum("ki,ai,bi->kab", resp * curvature, z, z)))
    close(gram[:, -1, :-1], resp * score @ z.T)
    close(sums, (resp * terms[3:]).sum(axis=-1).T)


@shapes
def test_gate(rng, n, d, k):
    x, coef, resp = rng.normal(size=(d, n)), rng.normal(size=(k, d + 1)), rng.random((k, n))
    z, pairs = np.vstack([np.ones(n), x]), np.array([[0, 0], [0, k - 1]])
    p = special.softmax(coef @ z, axis=0)
    out = np.empty((k, n))
    regression.set_gate_log_density(pack(x), np.arange(d), coef, k, out)
    gradient, gram = Terms(pack(x), np.arange(d), np.arange(d)).softmax_sums(coef, pairs, resp)
    close(out, special.log_softmax(coef @ z, axis=0))
    close(gradient, (resp - resp.sum(axis=0) * p) @ z.T)
    close(gram[0], np.tril(z * resp.sum(axis=0) * p[0] * (1 - p[0]) @ z.T))
    close(gram[1], np.tril(z * resp.sum(axis=0) * p[0] * p[-1] * (k > 1) @ z.T))


@shapes
def test_linear_sums_and_tables(rng, n, d, k):
    x, coef, resp = rng.normal(size=(n, d)).T, rng.normal(size=(k, d + 1)), rng.random((k, n))
    z, out, sums = np.vstack([np.ones(n), x]), np.zeros((k, n)), np.zeros((k, d + 1))
    tiles.add_linear(pack(x), np.arange(d), coef, out)
    tiles.add_weighted_sums(pack(x), resp, sums)
    close(out, coef @ z)
    close(sums, resp @ z.T)
    cells, out, sums = rng.integers(d + 1, size=(3, n), dtype=np.uint32), out * 0, sums * 0
    add_lookups(cells, coef, out)
    add_tallies(cells, resp, sums)
    close(out, coef[:, cells].sum(axis=1))
    close(sums, resp @ np.eye(d + 1)[cells].sum(axis=0))


@pytest.mark.parametrize("d", [2, 5, 40])
def test_singular_systems_are_solved_where_they_can_be(rng, d):
    z = rng.normal(size=(d, 3 * d))
    z[-1] = z[0]
    matrix, truth = z @ z.T, np.r_[rng.normal(size=d - 1), 0]
    close(solve(matrix, matrix @ truth), truth)


def test_wide_systems_drop_what_is_singular_as_narrow_ones_do(rng):
    terms = rng.normal(size=(3, 45, 90))
    terms[1, 30] = terms[1, 2] - terms[1, 7]
    matrices, truth = terms @ terms.mT, rng.normal(size=(3, 45))
    truth[1, 30] = 0
    whitener, floored = whiten(np.tril(matrices), 1e-9)
    assert np.argwhere(floored).tolist() == [[1, 30]]
    close(whitener[::2].mT @ whitener[::2], np.linalg.inv(matrices[::2]))
    close(solve(np.tril(matrices), (matrices @ truth[..., None])[..., 0]), truth)


@pytest.mark.parametrize("d", [0, 1, 2, 5, 12, 45])
def test_principal_axes_keep_small_variances_and_outlast_a_broken_matrix(rng, d):
    scale = 10.0 ** np.linspace(-5, 0, d)
    matrices = covariances(rng, 11, max(d, 1))[:, :d, :d] * np.outer(scale, scale)
    matrices[3] = np.eye(d)
    values, axes = (each[1:] for each in principal(np.tril([matrices[0] * np.nan, *matrices])))
    assert (np.diff(values) >= 0).all()
    close(axes @ axes.mT, np.broadcast_to(np.eye(d), axes.shape))
    close(axes.mT * values[:, None] @ axes, matrices)
    np.testing.assert_allclose(np.log(values).sum(axis=1), np.linalg.slogdet(matrices)[1], 1e-7)
