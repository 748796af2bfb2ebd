"""Pictures of a Bayesian ridge."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mixtura.data.checks import as_numbers
from mixtura.estimators.protocols import Ridge, require
from mixtura.estimators.summary import number
from mixtura.plot import style
from mixtura.plot.style import FAINT, GREY, INK, color

MOST_TERMS = 20


def evidence(model: Ridge, *, ax: Axes | None = None) -> Axes:
    """The log evidence of a `BayesianRidge` against its penalty λ, with the highest marked."""
    require(model, Ridge)
    ax, values = style.axes(ax), model.curves_["log_evidence"].to_numpy()
    best = model.curves_["penalty"].iloc[values.argmax()]
    best = model.penalty_ if model.penalty == "evidence" else best
    style.legend(ax, _curve(ax, model, values, best, "log evidence", color(0), "--"))
    ax.set_ylabel("log evidence")
    return ax


def cross_validation(model: Ridge, X: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """The squared error of a `BayesianRidge` against its penalty λ, with the lowest marked.

    Parameters
    ----------
    model : BayesianRidge
        With ``penalty="cv"``, its cross-validated error is drawn, give or take a standard error.
    X, y : optional
        Test rows, whose error is drawn too.
    ax : Axes, optional
    """
    require(model, Ridge)
    curves, entries = model.curves_, []
    if "cv_mse" not in curves and X is None:
        raise ValueError('There is no error to draw. Fit with penalty="cv", or give test rows.')
    ax = style.axes(ax)
    if "cv_mse" in curves:
        error, reach = curves["cv_mse"], curves["cv_std_error"]
        ax.fill_between(
            curves["penalty"], error - reach, error + reach, color=FAINT, alpha=0.5, lw=0
        )
        entries += _curve(ax, model, error, model.penalty_, "cross-validated", color(2), "--")
    if X is not None:
        predicted = model.predict_path(X)
        error = np.mean((predicted - as_numbers(y, len(predicted), "y")[:, None]) ** 2, axis=0)
        best = curves["penalty"].iloc[error.argmin()]
        entries += _curve(ax, model, error, best, "test rows", color(4), ":")
    ax.set_ylabel("mean squared error")
    style.legend(ax, entries)
    return ax


def coefficients(model: Ridge, level: float = 0.95, *, ax: Axes | None = None) -> Axes:
    """The clearest coefficients of a `BayesianRidge`, with `level` intervals, in its own units."""
    require(model, Ridge)
    table = model.summary(level).parameters.iloc[int(model.fit_intercept) :]
    if table.empty:
        raise ValueError("Every column is constant, so there are no coefficients to draw.")
    clarity = (table["estimate"] / table["std_error"]).abs()
    kept = table.loc[clarity.sort_values(ascending=False, kind="stable").index[:MOST_TERMS]]
    ax, at = style.axes(ax), np.arange(len(kept))
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.hlines(at, kept["low"], kept["high"], INK, linewidth=1.5)
    ax.plot(kept["estimate"], at, "o", color=INK, markeredgecolor="white")
    style.list_rows(ax, kept["term"].tolist())
    ax.set_xlabel(f"change in {style.plain(model.target_name_, 30)} per unit")
    if len(kept) < len(table):
        style.note(ax, f"Only the {len(kept)} clearest of {len(table):,} terms are listed.")
    return ax


def _curve(
    ax: Axes, model: Ridge, values: Any, best: float, name: str, ink: str, dash: str
) -> list[tuple[Any, str]]:
    [line] = ax.plot(model.curves_["penalty"], values, "o-", color=ink, linewidth=1.2, ms=2.5)
    upright = ax.axvline(best, color=ink, linestyle=dash, linewidth=1.2)
    ax.set(xscale="log", xlabel="penalty λ")
    return [(line, name), (upright, f"best: λ = {number(best)}")]
