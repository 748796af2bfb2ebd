"""Pictures of models for an outcome: their lines, their gate and what they predict."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from sklearn.base import is_classifier

from mixtura.estimators.protocols import (
    AnyMixture,
    ByRow,
    Classifier,
    Estimator,
    Formulated,
    Gated,
    Predictive,
    Regressions,
    require,
    supports,
)
from mixtura.families.responses import RESPONSES, Response
from mixtura.families.responses.links import LOG
from mixtura.plot import style
from mixtura.plot.directions import own_spread, standardised
from mixtura.plot.rows import Shown, padded
from mixtura.plot.style import GREY, INK, color, note, plain

HAZE = LinearSegmentedColormap.from_list("haze", ["white", "#F0B6E4", "#D65CBC"])
MOST_INTERVALS = 300


def lines(
    model: Regressions,
    X: Any,
    y: Any,
    column: str | int | None = None,
    *,
    ax: Axes | None = None,
    **vectors: Any,
) -> Axes:
    """Each component's regression along one column, with the rows by component.

    The other columns are held at typical values. Measurements and counts are moved to where their
    own component would put them there, so that the points can be judged against the lines.

    Parameters
    ----------
    model : MixtureRegressor or MixtureClassifier
    X : array or frame
    y : array
    column : name or position, optional
        By default the one with the largest effect.
    ax : Axes, optional
    **vectors
        ``sample_weight``, ``trials``, ``offset`` and ``groups``, as in ``fit``.
    """
    require(model, Regressions)
    if supports(model, Classifier) and len(model.classes_) > 2:
        raise ValueError("Lines suit two classes. For more, use probability_surface.")
    shown = Shown(model, X, y, vectors)
    j = _along(shown, column, model.terms_, model.coef_)
    members = shown.responsibilities().argmax(axis=1)
    ax, (outcome, moved) = style.axes(ax), _outcome(shown, j, members)
    style.points(ax, shown.spread(j), outcome, members, shown.weights)
    _curves(ax, shown, j, _component_means(shown, j, shown.steps(j, 200)))
    ax.set_ylim(padded(np.r_[outcome, (0, 1) if is_classifier(model) else ()], 0.08))
    _label(ax, shown, j, moved)
    style.component_key(ax, model)
    return ax


def predictive_density(
    model: Predictive,
    X: Any,
    y: Any,
    column: str | int | None = None,
    *,
    ax: Axes | None = None,
    **vectors: Any,
) -> Axes:
    """The density of the outcome along one column, shaded up to its peak.

    `model` is a `MixtureRegressor` or a `BayesianRidge`. The other arguments are as in `lines`.
    """
    require(model, Predictive)
    shown = Shown(model, X, y, vectors)
    mixture = supports(model, Regressions)
    j = _along(shown, column, model.terms_, model.coef_)
    members = shown.responsibilities().argmax(axis=1) if mixture else np.zeros(len(shown), int)
    (outcome, moved), usual = _outcome(shown, j, members), shown.usual_vectors()
    side, response = shown.resolution(300), _response(model)
    across, up = shown.steps(j, side, 0.03), np.linspace(*padded(outcome, 0.15), side)
    trials = max(usual.get("trials", 1), 1)
    if response.discrete:
        top = trials if response.takes_trials else np.inf
        up = np.unique(np.clip(np.round(up * trials), 0, top))
    elif response.link is LOG:
        up = up[up > 0]
    asked = up
    if supports(model, Formulated) and not response.discrete:  # it takes y, and models log(y)
        order = np.argsort(shown.observed)
        asked = np.unique(np.interp(up, shown.observed[order], shown.y[order].astype(float)))
        up = model.as_modelled(asked)
    grid = np.meshgrid(across, asked)
    log_density = model.score_samples(shown.typical([j], grid[:1]), grid[1].ravel(), **usual)

    ax = style.axes(ax)
    shade = np.exp(log_density - log_density.max()).reshape(grid[0].shape)
    ax.pcolormesh(across, up / trials, shade, cmap=HAZE, vmin=0, rasterized=True)
    style.points(ax, shown.spread(j), outcome, None, shown.weights, scale=0.5)
    if mixture:
        ax.set_ylim(ax.get_ylim())
        _curves(ax, shown, j, _component_means(shown, j, shown.steps(j, 200)), width=1)
    _label(ax, shown, j, moved)
    return ax


def gate(
    model: Gated, X: Any, column: str | int | None = None, *, ax: Axes | None = None, **vectors: Any
) -> Axes:
    """Each component's probability along one column, before the outcome is seen.

    `model` is a mixture with a gate. The other arguments are as in `lines`.
    """
    require(model, Gated)
    shown = Shown(model, X, None, {"sample_weight": vectors.get("sample_weight")})
    j = _along(shown, column, model.gate_terms_, model.gate_coef_)
    ax = style.axes(ax)
    _curves(ax, shown, j, model.gate_proba(shown.typical([j], [shown.steps(j, 400)])))
    ax.plot(
        shown.spread(j), np.full(len(shown), -0.04), "|", color=GREY, alpha=0.4, rasterized=True
    )
    ax.set(ylim=(-0.08, 1.04), ylabel="probability of the component")
    shown.label(ax.xaxis, j)
    style.component_key(ax, model)
    shown.note_left_out(ax)
    if len(model.gate_terms_) > len(shown.schema.levels[j] or "-"):
        note(ax, "The gate's other columns are held at typical values.")
    return ax


def predictions(
    model: Estimator, X: Any, y: Any, *, ax: Axes | None = None, **vectors: Any
) -> Axes:
    """The outcome against what a regressor predicts: in a mixture, the row's own component.

    The arguments are as in `lines`.
    """
    shown = Shown(model, X, y, vectors)
    observed, ax = shown.observed, style.axes(ax)
    if supports(model, Regressions):
        members = shown.responsibilities().argmax(axis=1)
        predicted = _own_means(shown, members)
        style.component_key(ax, model)
    else:
        members, predicted = None, shown.ask(model.predict)
    style.points(ax, predicted, observed, members, shown.weights)
    _against_prediction(ax, shown, predicted)
    return ax


def intervals(
    model: Predictive,
    X: Any,
    y: Any,
    level: float = 0.95,
    *,
    ax: Axes | None = None,
    **vectors: Any,
) -> Axes:
    """Predictive intervals, the outcomes, and the share of them that lie inside.

    With one numeric column they are a band along it. Otherwise each row has a bar at its
    prediction. `model` is a `MixtureRegressor` or a `BayesianRidge`; the rest is as in `lines`.
    """
    require(model, Predictive)
    many = Shown(model, X, y, vectors)
    [j, *others] = many.varying()
    band = not (others or many.schema.levels[j] or many.vectors)
    shown = many if band else Shown(model, X, y, vectors, MOST_INTERVALS)
    bounds, outside = _misses(shown, level)

    ax = style.axes(ax)
    if band:
        across, at = shown.values[:, j], shown.steps(j, 200)
        table = shown.typical([j], [at])
        low, high = model.predict_interval(table, level).T
        reach: Any = ax.fill_between(at, low, high, color=style.FAINT, linewidth=0)
        ax.plot(at, model.predict(table), color=INK, linewidth=1.2)
        ax.set_ylabel(plain(shown.target))
        shown.label(ax.xaxis, j)
        shown.note_left_out(ax)
    else:
        across = shown.ask(model.predict)
        reach = ax.vlines(across, bounds[:, 0], bounds[:, 1], style.FAINT, linewidth=1.5, zorder=1)
        _against_prediction(ax, shown, across)
    observed = shown.observed
    inner = ax.plot(across[~outside], observed[~outside], "o", color=GREY, ms=3, rasterized=True)
    outer = ax.plot(across[outside], observed[outside], "x", color=INK, markersize=5)
    missed = np.average(_misses(many, level)[1], weights=many.weights)
    texts = f"{100 * level:g}% interval", f"inside: {1 - missed:.1%}", f"outside: {missed:.1%}"
    style.legend(ax, zip([reach, *inner, *outer], texts, strict=True))
    if len(many) > len(shown):
        note(ax, f"The shares are of {len(many):,} rows.")
    return ax


def _misses(shown: Shown[Predictive], level: float) -> tuple[np.ndarray, np.ndarray]:
    bounds = shown.ask(shown.model.predict_interval, level=level)
    observed = shown.observed
    return bounds, (observed < bounds[:, 0]) | (observed > bounds[:, 1])


def _against_prediction(ax: Axes, shown: Shown, predicted: np.ndarray) -> None:
    ends = padded(predicted, 0.02)
    ax.plot(ends, ends, color=INK, linewidth=1)
    ax.set(xlabel=f"predicted {plain(shown.target)}", ylabel=plain(shown.target))
    shown.note_left_out(ax)


def _along(shown: Shown, column: str | int | None, terms: list[str], coef: np.ndarray) -> int:
    """The column asked for, or the one that moves the outcome most while the others stand still.

    Columns with two values make poor lines, so they come last.
    """
    shares = shown.model.weights_ if supports(shown.model, AnyMixture) else np.ones(1)
    if supports(shown.model, Formulated) and terms is shown.model.terms_:
        merit = np.zeros(len(shown.schema))
        for j in shown.varying() if column is None else ():
            at = shown.values[~np.isnan(shown.values[:, j]), j][:200]
            merit[j] = shares @ _component_means(shown, j, at).std(axis=0) if len(at) else 0
            merit[j] *= 1 if len(np.unique(at)) > 2 else 1e-6
        return shown.choose(column, 1, merit)[0]
    slope = dict(zip(terms, shares @ np.abs(np.atleast_2d(coef)), strict=True))
    found = [
        (j, x, slope[name])
        for j in shown.varying()
        for names, values in [shown.terms(j)]
        for name, x in zip(names, values.T, strict=True)
        if name in slope
    ]
    merit = np.full(len(shown.schema), -1.0)
    if found and column is None:
        inputs = np.column_stack([x for _, x, _ in found])
        rooms = standardised(inputs, shown.counts)[2] * own_spread(inputs, shown.counts)
        for (j, x, size), room in zip(found, rooms, strict=True):
            merit[j] = max(merit[j], size * room * (1 if len(np.unique(x)) > 2 else 1e-6))
    return shown.choose(column, 1, merit)[0]


def _response(model: Estimator) -> Response:
    return model.response_ if supports(model, Regressions) else RESPONSES["gaussian"]


def _means(model: Estimator) -> ByRow:
    return model.predict_components if supports(model, Regressions) else model.predict


def _component_means(shown: Shown, j: int, at: np.ndarray) -> np.ndarray:
    """(len(at), K), with all else typical. A binomial's is its probability."""
    usual = shown.usual_vectors()
    usual.pop("trials", None)
    return _means(shown.model)(shown.typical([j], [at]), **usual).reshape(len(at), -1)


def _outcome(shown: Shown, j: int, members: np.ndarray) -> tuple[np.ndarray, bool]:
    """What stands for each row's outcome in a picture along column `j`, and whether it is moved."""
    model, response = shown.model, _response(shown.model)
    if is_classifier(model):
        return shown.classes().astype(float), False
    y = shown.observed
    if response.takes_trials or (shown.varying() == [j] and "offset" not in shown.vectors):
        return y / np.maximum(shown.vectors.get("trials", 1), 1).astype(float), False
    here = _own_means(shown, members)
    there = _component_means(shown, j, shown.values[:, j])[np.arange(len(y)), members]
    if response.link is LOG:
        moved = y * np.divide(there, here, out=np.ones(len(y)), where=here > 0)
    else:
        moved = y + there - here
    # Columns that go together, such as an interaction, can send rows where no outcome ever was.
    return (moved, True) if np.ptp(moved) <= 3 * np.ptp(y) else (y, False)


def _own_means(shown: Shown, members: np.ndarray) -> np.ndarray:
    """What each row's own component expects of it."""
    means = shown.ask(_means(shown.model))
    return means.reshape(len(shown), -1)[np.arange(len(shown)), members]


def _curves(ax: Axes, shown: Shown, j: int, heights: np.ndarray, width: float = 2) -> None:
    at = shown.steps(j, len(heights))
    for k, curve in enumerate(heights.T):
        if shown.schema.levels[j]:
            ax.hlines(curve, at - 0.35, at + 0.35, color(k), linewidth=width, zorder=3)
        else:
            ax.plot(at, curve, color=color(k), linewidth=width, zorder=3)


def _label(ax: Axes, shown: Shown, j: int, moved: bool) -> None:
    model, name = shown.model, plain(shown.target, 30)
    if supports(model, Classifier):
        name = f"probability that {name} is {plain(model.classes_[1], 20)}"
    elif "trials" in shown.vectors:
        name += " per trial"
    ax.set_ylabel(name + ", adjusted" * moved)
    shown.label(ax.xaxis, j)
    shown.note_left_out(ax)
    shown.note_held(ax, [j])
    if moved:
        note(ax, "Each row is moved to those values along its own regression.")
