"""Mixtures of regressions as a careful hand would write them in NumPy: the peer, and a check.

Rows come last and in blocks that stay in cache, each exponential is taken once, and all the Gram
matrices of a block come from one matrix product.
"""

import numpy as np

BLOCK = 2048  # rows


def softmax(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of scores (K, n), and the log of each row's sum."""
    top = scores.max(axis=0)
    shares = np.exp(scores - top)
    mass = shares.sum(axis=0)
    shares /= mass
    return shares, top + np.log(mass)


def log_likelihood_after(
    updates: int, X: np.ndarray, y: np.ndarray, slopes: np.ndarray, *, gated: bool, binary: bool
) -> float:
    """EM from `slopes`, with one Newton step an update for the gate and for logistic experts."""
    k, (n, d) = len(slopes), X.shape
    inputs = np.vstack([np.ones(n), X.T])
    blocks = [(inputs[:, at : at + BLOCK].copy(), y[at : at + BLOCK]) for at in range(0, n, BLOCK)]
    coef, gate = np.column_stack([np.zeros(k), slopes]), np.zeros((k, d + 1))
    weights, variance = np.full((k, 1), 1 / k), np.ones((k, 1))
    first, second = np.tril_indices(k - 1) + np.ones((2, 1), int)  # pairs of the gate's rows
    for update in range(updates + 1):
        total = grams = gradients = sizes = squares = 0.0
        for Z, outcome in blocks:
            eta = coef @ Z
            if binary:
                small = np.exp(-np.abs(eta))
                joint = outcome * eta - np.maximum(eta, 0) - np.log1p(small)
                p = np.where(eta > 0, 1, small) / (1 + small)
                residual = outcome - p
            else:
                residual = outcome - eta
                square = residual * residual
                joint = square * (-0.5 / variance) - 0.5 * np.log(2 * np.pi * variance)
            if gated:
                prior, log_mass = softmax(logits := gate @ Z)
                joint += logits - log_mass
            else:
                joint += np.log(weights)
            resp, evidence = softmax(joint)
            curvature, score = resp * (p * (1 - p)) if binary else resp, resp * residual
            if gated:
                paired = prior[first] * ((first == second)[:, None] - prior[second])
                curvature, score = np.vstack([curvature, paired]), np.vstack([score, resp - prior])
            grams += (curvature[:, None] * Z).reshape(-1, len(outcome)) @ Z.T
            gradients += score @ Z.T
            total, sizes = total + evidence.sum(), sizes + resp.sum(axis=1, keepdims=True)
            squares += 0 if binary else np.vecdot(resp, square)
        if update == updates:
            break
        grams = grams.reshape(-1, d + 1, d + 1)
        step = np.linalg.solve(grams[:k], gradients[:k, :, None])[..., 0]
        coef, weights = coef + step, sizes / n
        if not binary:
            variance = (squares - np.vecdot(step, gradients[:k]))[:, None] / sizes
        if gated:
            hessian = np.empty((k - 1, d + 1, k - 1, d + 1))
            hessian[first - 1, :, second - 1] = hessian[second - 1, :, first - 1] = grams[k:]
            flat = hessian.reshape((k - 1) * (d + 1), -1)
            gate[1:] += np.linalg.solve(flat, gradients[k + 1 :].ravel()).reshape(k - 1, -1)
    return float(total)
