"""Bayesian ridge: how often its intervals hold, and three ways to choose the penalty λ."""

import numpy as np
import pandas as pd
from common import options, panels, save
from sklearn import linear_model
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mixtura as mx

parser = options(__doc__)
parser.add_argument("table", nargs="?", help="by default, scikit-learn's diabetes data")
parser.add_argument("--target", help="by default, the last column")
arguments = parser.parse_args()
if arguments.table:
    rows = mx.read_table(arguments.table)
else:
    rows = load_diabetes(as_frame=True, scaled=False).frame.rename(
        columns={"target": "progression"}
    )
if (target := arguments.target or rows.columns[-1]) not in rows.select_dtypes("number"):
    parser.error(f"--target must be one of {', '.join(rows.select_dtypes('number'))}")
used = rows.select_dtypes("number").dropna()  # what scikit-learn takes too
print(f"Using {len(used)} of {len(rows)} rows (the complete ones), and ", end="")
print(f"{used.shape[1]} of {rows.shape[1]} columns (the numeric ones).")
X, X_test, y, y_test = train_test_split(used.drop(columns=target), used[target], random_state=0)

grid = np.logspace(-2, 3, 40)
by_evidence = mx.BayesianRidge("evidence", penalties=grid).fit(X, y)
by_folds = mx.BayesianRidge("cv", penalties=grid).fit(X, y)
test_errors = np.mean((by_folds.predict_path(X_test).T - y_test.to_numpy()) ** 2, axis=1)
by_test = mx.BayesianRidge(grid[test_errors.argmin()]).fit(X, y)
peer = make_pipeline(StandardScaler(), linear_model.BayesianRidge()).fit(X, y)
peer_penalty = peer[-1].lambda_ / peer[-1].alpha_

results = {}
for name, model, penalty in (
    ("evidence", by_evidence, by_evidence.penalty_),
    ("scikit-learn's evidence", peer, peer_penalty),
    ("cross-validation", by_folds, by_folds.penalty_),
    ("one test split", by_test, by_test.penalty_),
):
    mean, sd = model.predict(X_test, return_std=True)
    inside = np.mean(abs(y_test - mean) <= 1.96 * sd)
    results[name] = {
        "λ": penalty,
        "test MSE": np.mean((y_test - mean) ** 2),
        "95% coverage": inside,
    }
print(pd.DataFrame(results).T.round(3))
print("The last line was tuned on the rows that score it, so its error is too good to be true.")

left, right = panels(1, 2)
mx.plot.evidence(by_evidence, ax=left)
left.lines[-1].set_color(mx.plot.color(1))
left.axvline(peer_penalty, color=mx.plot.color(2), linestyle=":")
names = [text.get_text() for text in left.get_legend().get_texts()]
left.legend(left.lines, [*names, f"scikit-learn: λ = {peer_penalty:.4g}"], fontsize="small")
mx.plot.cross_validation(by_folds, X_test, y_test, ax=right)
save(arguments.out, "penalty")
mx.plot.intervals(by_evidence, X_test, y_test, ax=panels(size=(6, 4)))
save(arguments.out, "intervals")
