"""Gaussian and coin mixtures, fitted to simulated rows and set against the true parameters."""

import numpy as np
import pandas as pd
from common import options, panels, save, table
from sklearn.mixture import GaussianMixture

import mixtura as mx

out = options(__doc__).parse_args().out
PLAIN = {"accelerate": False, "tol": 1e-6}  # textbook EM, whose climb is worth seeing
UPRIGHT, TILTED, ROUND = [[1, 0], [0, 3]], [[1, 0.5], [0.5, 1]], [[1, 0.2], [0.2, 1]]
gaussians = {
    "two Gaussians": mx.datasets.gaussian_mixture(
        6000, [[3, 3], [7, 4]], [UPRIGHT, TILTED], [1, 2], random_state=0
    ),
    "three Gaussians": mx.datasets.gaussian_mixture(
        10_000, [[3, 3], [7, 4], [5, 7]], [UPRIGHT, TILTED, ROUND], [2, 3, 5], random_state=0
    ),
}
coins = {  # a column of the table, and the truth behind it
    "two coins": ("setting_1", [[0.4], [0.75]], [0.2, 0.8]),
    "three coins": ("three_coins", [[0.15], [0.5], [0.85]], [0.3, 0.4, 0.3]),
}
climbs = {}

for ax, (name, (rows, _, _, truth)) in zip(
    panels(1, 2, (4.4, 4.4)), gaussians.items(), strict=True
):
    X, k = pd.DataFrame(rows, columns=["x1", "x2"]), len(truth["weights"])
    model = mx.GaussianMixture(k, random_state=0).fit(X)
    peer = GaussianMixture(k, random_state=0).fit(X)
    found = mx.match_components(model, truth).table[["component", "term", "true", "estimate"]]
    found["scikit-learn"] = mx.match_components(peer, truth).table["estimate"]
    print(f"{name}: log-likelihood {model.log_likelihood_:.2f}, ", end="")
    print(f"and scikit-learn's {peer.score(X) * len(X):.2f}")
    print(found.round(3).to_string(index=False), end="\n\n")
    mx.plot.clusters(model, X, contours=True, ax=ax).set_title(name)
    start = {"means": rows[:k], "covariances": [np.cov(rows.T)] * k}
    climbs[name] = mx.GaussianMixture(k, init=start, **PLAIN).fit(X)
save(out, "contours")

for ax, (name, (column, heads, weights)) in zip(panels(1, 2), coins.items(), strict=True):
    X, k = table("coin_heads")[column].to_frame("heads in 10 tosses"), len(weights)
    truth = {"probabilities": heads, "weights": weights}
    model = mx.BinomialMixture(k, n_trials=10, random_state=0).fit(X)
    found = mx.match_components(model, truth).table[["component", "term", "true", "estimate"]]
    print(f"{name}: log-likelihood {model.log_likelihood_:.2f}; scikit-learn has no such model")
    print(found.round(3).to_string(index=False), end="\n\n")
    mx.plot.clusters(model, X, ax=ax).set_title(name)
    start = {"probabilities": np.linspace(0.53, 0.63, k)}
    climbs[name] = mx.BinomialMixture(k, n_trials=10, init=start, **PLAIN).fit(X)
save(out, "coins")

for ax, (name, model) in zip(panels(2, 2, (4.4, 2.8)).flat, climbs.items(), strict=True):
    mx.plot.convergence(model, ax=ax).set_title(name)
save(out, "convergence")
