"""The gaps of a row, given its other cells, in Gaussian or Student components."""

import numpy as np

from mixtura.families.gaps.normal import fill, patterns, precision_of
from mixtura.families.linalg import apply, diagonal, outer


def conditional(
    x: np.ndarray,
    center: np.ndarray,
    scatter: np.ndarray,
    df: float,
    rng: np.random.Generator | None,
) -> np.ndarray:
    """x (d, n) with its gaps at their means in one component, or with `rng` drawn from it."""
    scale = np.sqrt(diagonal(scatter))
    z = (x - center[:, None]) / scale[:, None]
    precision = precision_of(scatter / outer(scale, scale))
    batches = patterns(np.isnan(z))
    covariances = fill(z, np.zeros(len(z)), precision, batches)
    if rng is None:
        return center[:, None] + scale[:, None] * z
    for batch, covariance in zip(batches, covariances, strict=True):
        noise = rng.standard_normal((len(batch.rows), batch.hidden.shape[1]))
        noise = apply(np.linalg.cholesky(covariance)[batch.pattern], noise)
        if np.isfinite(df):  # a row that is far out in what is seen is likely so in the rest
            own, seen = z[:, batch.rows], len(z) - batch.hidden.shape[1]
            distance = np.einsum("ji,ji->i", own, precision @ own)
            noise *= np.sqrt((df + distance) / rng.chisquare(df + seen, len(noise)))[:, None]
        z[batch.cells] += noise
    return center[:, None] + scale[:, None] * z
