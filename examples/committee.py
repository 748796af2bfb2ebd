"""Bagging on a noisy sine: a committee errs less than its average member, by their spread."""

import numpy as np
import pandas as pd
from common import options, panels, save, table
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures
from sklearn.tree import DecisionTreeRegressor

import mixtura as mx

out = options(__doc__).parse_args().out
rows, grid = table("sinusoid"), pd.DataFrame({"x": np.linspace(0, 1, 201)})
X, t, truth = rows[["x"]], rows["t"], np.sin(2 * np.pi * grid["x"])

polynomial = make_pipeline(
    FunctionTransformer(lambda x: 2 * x - 1), PolynomialFeatures(9), Ridge(1e-3)
)
members = {  # ours, and scikit-learn's
    "trees of depth 3": (mx.DecisionTreeRegressor(max_depth=3), DecisionTreeRegressor(max_depth=3)),
    "polynomials of degree 9": (polynomial, polynomial),
}
errors = {}
for ax, (name, (ours, theirs)) in zip(panels(1, 2), members.items(), strict=True):
    committee = mx.BaggingRegressor(ours, 25, random_state=0).fit(X, t)
    peers = [clone(theirs).fit(X.iloc[drawn], t[drawn]) for drawn in committee.estimators_samples_]
    peer_mean = np.mean([peer.predict(grid) for peer in peers], axis=0)
    each = committee.member_predictions(grid)
    errors[name] = mx.committee_errors(each, truth)._asdict()
    errors[name]["scikit-learn's committee"] = np.mean((peer_mean - truth) ** 2)

    ax.plot(grid, each.T, color="lightgrey", linewidth=0.7)[0].set_label("25 members")
    ax.plot(grid, committee.predict(grid), color=mx.plot.color(1), linewidth=2, label="their mean")
    ax.plot(grid, truth, "--", color=mx.plot.color(0), label="sin 2πx")
    ax.plot(X, t, "k.")
    ax.set(title=name, xlabel="x", ylabel="t", ylim=(-2, 2))
    ax.legend()

print("Mean squared error against the sine. scikit-learn's members get the same resamples.")
print(pd.DataFrame(errors).round(4))
save(out, "committee")
