"""What few subjects leave unknown, for intervals.

Maximum likelihood understates the variances, since the coefficients were fitted to the same rows.
Intervals therefore use restricted estimates (REML), with Satterthwaite's degrees of freedom. Each
subject's component is taken as it was fitted.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from mixtura import _rules as rules
from mixtura.families.experts import Uncertainty
from mixtura.families.linalg import FAINT, TINY, inverse_root, solve
from mixtura.families.random_effects.subjects import (
    EffectParams,
    Posterior,
    Scoring,
    Subjects,
    applied,
    times,
)
from mixtura.families.random_effects.variances import NONE, symmetric_basis
from mixtura.families.responses.doubt import Doubt
from mixtura.families.responses.gaussian import AS_GOOD_AS_NORMAL

FEWEST_DF, MOST_DF = 2.0, 1e9


class Restricted(NamedTuple):
    """What a fit with random effects keeps for its intervals."""

    coef: Uncertainty  # at the restricted variances
    params: EffectParams  # with those variances
    wobble: np.ndarray  # (K, q² + 1, q² + 1), their own covariance
    allowance: np.ndarray  # (3, terms, K), the parts of an `Allowance`

    def verify(self) -> None:
        rules.instance(self, "coef", Uncertainty)
        rules.instance(self, "params", EffectParams)
        rules.array(self, "allowance", np.float64, 3, rules.ANY, len(self.coef.rows))


def sums(params: EffectParams, subjects: Subjects, resp: np.ndarray) -> tuple[Scoring, np.ndarray]:
    """Those for scoring, and minus the derivatives (K, q² + 1, m, m) of their curvature."""
    posterior = Posterior(params, subjects)
    stats, reach = posterior.sums(resp), times(posterior.left, posterior.cross[..., :-1, :])
    count, q, m, _ = reach.shape
    flat = reach.reshape(count, q * m, -1) / params.noise[..., None]
    total = ((flat * resp[:, None]) @ flat.mT).reshape(count, q, m, q, m)
    return stats, with_noise(params, total.swapaxes(2, 3).reshape(count, -1, m, m), stats.curvature)


def with_noise(params: EffectParams, of_covariance: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """The derivatives (K, q² + 1, ...) of a `whole` that grows in proportion to all the variances,
    from those in the covariance."""
    flat = params.covariance.reshape(len(params.noise), -1)
    rest = whole - np.einsum("ka,ka...->k...", flat, of_covariance)
    of_noise = np.einsum("k,k...->k...", 1 / params.noise[:, 0], rest)
    return np.concatenate([of_covariance, of_noise[:, None]], axis=1)


def restriction(
    stats: Scoring, slopes: np.ndarray, root: np.ndarray, subjects: np.ndarray
) -> np.ndarray:
    """What restricting adds to the score. The `slopes` are those of `sums`.

    The borders between components are fitted to the `subjects` (K,) too, and trim the effects as a
    coefficient does. So each component gives up one more subject.
    """
    added = np.einsum("kaij,kij->ka", slopes, root.mT @ root)
    if len(subjects) > 1:
        added[:, :-1] += stats.metric.reshape(len(subjects), -1) / np.maximum(subjects, 2)[:, None]
    return added / 2


def wobble_of(stats: Scoring, added: np.ndarray, *, shared: bool) -> np.ndarray:
    """The covariance of the restricted variances, given their `restriction`."""
    sums = stats.information, stats.metric, added
    information, metric, added = (
        np.broadcast_to(each.sum(axis=0), each.shape) if shared else each for each in sums
    )
    q = metric.shape[-1]
    # The share of the subjects that the coefficients use up.
    spent = np.einsum("kaa->k", solve(metric[:, None], 2 * added[:, :-1].reshape(-1, q, q))) / q
    information = information * np.maximum(1 - spent, 0.1)[:, None, None]
    basis = block_diag(symmetric_basis(q), 1)
    root = inverse_root(np.nan_to_num(basis @ information @ basis.T), FAINT) @ basis
    return root.mT @ root


def degrees_of_freedom(variance: np.ndarray, slopes: np.ndarray, wobble: np.ndarray) -> np.ndarray:
    """Of estimated variances (K, n), with these derivatives (K, q² + 1, n)."""
    relative = slopes / (variance[:, None] + TINY)  # far out, the variance's square overflows
    unsteadiness = ((wobble @ relative) * relative).sum(axis=1)
    return np.maximum(2 / np.maximum(unsteadiness, 2 / MOST_DF), FEWEST_DF)


def doubt_about(
    posterior: Posterior, z: np.ndarray, x: np.ndarray, variance: np.ndarray, known: Restricted
) -> Doubt:
    """Of forecasts for the rows of the subjects, whose `variance` (K, n) takes the fit as true."""
    params, owner, q = posterior.params, posterior.subjects.owner, len(z)
    spread, left = posterior.spread.take(owner, -1), posterior.left.take(owner, -1)
    # The subject's own rows make up for part of any error in the coefficients.
    made_up = np.einsum("...abi,...ai->...bi", posterior.cross.take(owner, -1), applied(spread, z))
    errors = known.coef.root @ (x - made_up[..., :-1, :])
    unknown = applied(left, z)
    slopes = (unknown[:, :, None] * unknown[:, None]).reshape(len(left), q * q, -1)
    df = degrees_of_freedom(variance, with_noise(params, slopes, variance), known.wobble)

    # Whether a normal stands in for t must not depend on the other rows that are asked about.
    is_ample = known.allowance[0].min() > AS_GOOD_AS_NORMAL
    df = df.clip(AS_GOOD_AS_NORMAL + 1, 1e5) if is_ample else df.clip(max=AS_GOOD_AS_NORMAL)

    # Kackar and Harville's term, for how far the forecast is drawn towards those rows.
    ratio = (params.covariance / params.noise[..., None]).reshape(len(left), -1, 1)
    change = np.concatenate([np.broadcast_to(np.eye(q * q), (len(left), q * q, q * q)), -ratio], 2)
    wobble = (change @ known.wobble @ change.mT).reshape(-1, q, q, q, q).swapaxes(2, 3)
    expected = times(posterior.left, posterior.precision).take(owner, -1).reshape(slopes.shape)
    drawn = (slopes * (wobble.reshape(-1, q * q, q * q) @ expected)).sum(axis=1) / params.noise
    # A variance of 0 holds still.
    drawn *= (np.linalg.eigvalsh(params.covariance) > NONE * params.noise).mean(axis=1)[:, None]
    return Doubt((errors**2).sum(axis=1) + drawn, df)
