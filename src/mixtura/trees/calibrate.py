"""From a committee's votes to probabilities that match frequencies.

The log-probability of a class is scale · its votes, plus a bonus if it has the most. Neither
number can change which class leads. Two classes get no bonus, so that their log-odds stay smooth.
"""

import numpy as np

LEAST_SCALE = 1e-3
MOST_STEPS = 50
DAMPING = 1e-12  # with one member, its votes and its lead are the same feature


def leads(votes: np.ndarray, axis: int) -> np.ndarray:
    """Which classes have the most votes, up to rounding."""
    return votes >= votes.max(axis=axis, keepdims=True) * (1 - 1e-10)


def calibrate(
    shares: np.ndarray, labels: np.ndarray, copies: np.ndarray, weight: np.ndarray
) -> tuple[float, float]:
    """The scale and bonus of least log loss, for `shares` (K, n) of the vote. The rest are (n,).

    One imagined row of each class, as in Laplace's rule, keeps both finite if no label is missed.
    """
    n_classes, weight = len(shares), weight / weight.sum()
    doubt = n_classes / (copies.sum() + n_classes)
    targets = (1 - doubt) * (labels == np.arange(n_classes)[:, None]) + doubt / n_classes
    if n_classes > 2:
        features = np.array([shares, leads(shares, axis=0)])
        scale, bonus = _newton(features, targets, weight)
        if scale < LEAST_SCALE:
            return LEAST_SCALE, max(0.0, *_newton(features[1:], targets, weight))
        if bonus > 0:
            return scale, bonus
    return max(LEAST_SCALE, *_newton(shares[None], targets, weight)), 0.0


def _newton(features: np.ndarray, targets: np.ndarray, weight: np.ndarray) -> list[float]:
    """Minimise the cross-entropy of softmax(coefficients · features), with features (p, K, n)."""
    # Measured from what the targets expect, the loss is a plain log-sum-exp.
    features = features - np.einsum("pkn,kn->pn", features, targets)[:, None]
    best, step, least = np.zeros(len(features)), np.zeros(len(features)), np.inf
    for _ in range(MOST_STEPS):
        logits = np.tensordot(best + step, features, 1)
        top = logits.max(axis=0)
        terms = np.exp(logits - top)
        total = terms.sum(axis=0)
        loss = weight @ (top + np.log(total))
        if loss > least + 1e-12:
            step /= 2
            continue
        best, least = best + step, loss
        expected = features * (terms / total)
        mean = expected.sum(axis=1)
        hessian = np.einsum("pkn,qkn->pqn", expected, features) @ weight - mean * weight @ mean.T
        gradient = mean @ weight
        step = -np.linalg.solve(hessian + DAMPING * np.eye(len(best)), gradient)
        if -step @ gradient < 1e-13:
            return (best + step).tolist()
    return best.tolist()
