"""Mixtures of regressions as one would write them in vectorised NumPy: the peer, and a check."""

import numpy as np
from scipy.special import expit, log_softmax, logsumexp


def log_likelihood_after(
    updates: int, X: np.ndarray, y: np.ndarray, slopes: np.ndarray, *, gated: bool, binary: bool
) -> float:
    """EM from `slopes`, with one Newton step an update for the gate and for logistic experts."""
    k, (n, d) = len(slopes), X.shape
    Z = np.column_stack([np.ones(n), X])
    coef, gate = np.column_stack([np.zeros(k), slopes]), np.zeros((k, d + 1))
    weights, sigma = np.full(k, 1 / k), np.ones(k)
    for update in range(updates + 1):
        eta = Z @ coef.T
        prior = log_softmax(Z @ gate.T, axis=1) if gated else np.log(weights)
        if binary:
            joint = prior + y[:, None] * eta - np.logaddexp(0, eta)
        else:
            joint = (
                prior - 0.5 * ((y[:, None] - eta) / sigma) ** 2 - np.log(sigma * np.sqrt(2 * np.pi))
            )
        evidence = logsumexp(joint, axis=1, keepdims=True)
        if update == updates:
            break
        resp = np.exp(joint - evidence)
        weights = resp.mean(axis=0)
        for j, r in enumerate(resp.T):
            if binary:
                p = expit(eta[:, j])
                coef[j] += np.linalg.solve((Z.T * (r * p * (1 - p))) @ Z, Z.T @ (r * (y - p)))
            else:
                coef[j] = np.linalg.solve((Z.T * r) @ Z, Z.T @ (r * y))
                sigma[j] = np.sqrt(r @ (y - Z @ coef[j]) ** 2 / r.sum())
        if gated:
            p = np.exp(prior)
            blocks = {
                (a, b): (Z.T * (p[:, a] * ((a == b) - p[:, b]))) @ Z
                for a in range(1, k)
                for b in range(1, a + 1)
            }
            hessian = np.block(
                [[blocks[max(a, b), min(a, b)] for b in range(1, k)] for a in range(1, k)]
            )
            gate[1:] += np.linalg.solve(hessian, ((resp - p).T @ Z)[1:].ravel()).reshape(k - 1, -1)
    return float(evidence.sum())
