"""The mean of an outcome in each latent class, though no row's class is known.

If the outcome depends on the rows only through their class, its expectation in a row is
Σ p[k] μ[k], where p holds the row's responsibilities. Regressing it on p gives μ, which is the
estimator of Bolck, Croon and Hagenaars (BCH) with proportional assignment. Under a gate, the
responsibilities without the covariates are instruments, so that those may act on the outcome too.
"""

from functools import partial
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from mixtura import _nested
from mixtura._text import suggestion
from mixtura.analysis.classes import Classes
from mixtura.data.block import Block
from mixtura.data.cells import as_frame, numbers, plain
from mixtura.data.checks import as_column, check_finite, check_level, check_order, label_of, name_of
from mixtura.data.collection import is_dask
from mixtura.data.levels import Levels, all_levels, codes
from mixtura.data.survey import sampling_weights
from mixtura.em.fit import Fit
from mixtura.em.influence import displaced, unit_log_weights
from mixtura.em.model import Pair, Prepared
from mixtura.em.objective import few_at_a_time
from mixtura.estimators.mixtures.summary import f_test
from mixtura.estimators.protocols import AnyMixture, Finder, require, supports
from mixtura.families.base import MIXED
from mixtura.findings import Setting, Text
from mixtura.io.tables import read_table

MOST_LEVELS = 50
STEP = 1e-3  # in standard errors
FEWEST = 2  # units of a class that have the outcome
FAINT = 1e-3  # of a unit: noise with less is no class
SINGULAR = 1e-9


class Outcome(NamedTuple):
    values: np.ndarray  # (n,) standardised numbers, or positions in the levels; NaN for a gap
    levels: Levels | None
    label: str
    center: float = 0.0
    scale: float = 1.0

    @classmethod
    def of(cls, given: Any, n_rows: int) -> "Outcome":
        label, cells = label_of(given, "the outcome"), as_column(given, n_rows, "outcome")
        column = plain(given) if isinstance(given, pd.Series) else pd.Series(cells).infer_objects()
        if column.isna().all():
            raise ValueError(f"There are no values in {label}.")
        if (levels := all_levels(column)) is None:
            values = numbers(column, label).astype(float)
            check_finite(values, label, allow_nan=True)
            if not np.isin(values[~np.isnan(values)], (0, 1)).all():
                center, scale = np.nanmean(values), np.nanstd(values)
                found = cls((values - center) / (scale or 1), None, label, center, scale)
            else:
                found = cls(values, (0, 1), label)
        elif len(levels) > MOST_LEVELS:
            raise ValueError(
                f"There are {len(levels):,} different values in {label}, and the limit for "
                f"categories is {MOST_LEVELS}. Merge the rare ones."
            )
        else:
            found = cls(codes(column, levels).astype(float), levels, label)
        if np.nanmin(found.values) == np.nanmax(found.values):
            raise ValueError(f"Every row has the same value in {label}, so classes cannot differ.")
        return found


class Seen(NamedTuple):
    """A block's units that have the outcome."""

    y: np.ndarray  # (levels or 1, m): a subject's is the mean over its rows
    instruments: np.ndarray  # (K, m)
    weights: np.ndarray
    sampling: np.ndarray
    units: np.ndarray

    @classmethod
    def of(
        cls, fit: Fit, n_levels: int, block: Block, prepared: Prepared, values: np.ndarray
    ) -> tuple["Seen", np.ndarray]:
        """And their responsibilities."""
        known = ~np.isnan(values)
        y = (
            values == np.arange(n_levels)[:, None] if n_levels else np.nan_to_num(values)[None]
        ) * 1.0
        if block.groups is not None:
            own = known * block.weights
            known = (rows := block.groups.sum(own)) > 0
            y = block.groups.sum(y * own) / np.where(known, rows, 1)
        resp = instruments = _responsibilities(fit, _nested.take(fit.params, None), prepared)[0]
        if len(fit.model.gate.columns_):
            log_prior, count = unit_log_weights(fit.model, fit.params, block), len(fit.shares)
            instruments = resp.copy()
            instruments[:count] *= fit.shares[:, None] * np.exp(-np.maximum(log_prior, -600))
            instruments /= instruments.sum(axis=0)
        units = np.flatnonzero(known)
        weights, sampling = block.units.weights[units], sampling_weights(block)[units]
        return cls(y[:, units], instruments[:, units], weights, sampling, units), resp[:, units]


def outcome_by_class(
    model: Any, X: Any, outcome: Any, *, y: Any = None, level: float = 0.95, **vectors: Any
) -> pd.DataFrame:
    """Each class's mean of an outcome, or its shares of one's levels, and a test that they differ.

    Sorting the rows into classes and then comparing those understates every difference. This
    corrects for it, and its errors allow for those of the fit. It takes the outcome to be related
    to the columns that define the classes only through the class.

    Parameters
    ----------
    model : fitted mixture or GroupFinder
    X : array, frame, Arrow table or Dask collection
    outcome : array of shape (n,), or the name of a column of X
        Numbers, or categories. Rows in which it is missing are left out. With `groups`, each
        subject counts once, with the mean of its rows.
    y : array of shape (n,), optional
        The target of a mixture of regressions.
    level : float, default=0.95
    **vectors
        ``sample_weight``, ``survey_weight``, ``groups`` and the like, as in ``fit``.

    Returns
    -------
    DataFrame
        ``component`` (for a finder, ``group``), ``estimate``, ``std_error``, ``low`` and ``high``.
        Categories add ``level``: of two, the second is shown. ``p_value`` is the same in each row,
        and tests that all the classes are alike. ``attrs`` has it too, with Wald's ``statistic``,
        its ``df``, and ``n_units``, the rows or subjects that have the outcome.
    """
    check_level(level)
    X, outcome = _apart(model, X, outcome)
    cases, class_of, noun = Classes.of(model, X, y, vectors)
    fit, count = cases.fit, int(class_of.max()) + 1
    if supports(model, Finder) and model.verdict_ == "one" and count > 1:
        raise ValueError(
            "The table holds one population, so these groups are cuts through it and no hidden "
            "classes. Compare them as they are, as the profile does."
        )
    if fit.model.family.place == "regression" and "y" not in cases.vectors:
        raise ValueError("A regression's target tells the classes apart, so pass it as y=.")
    _check_classes(fit, count, noun, name_of(outcome))
    check_order(X, outcome=outcome)
    read = Outcome.of(outcome.compute() if is_dask(outcome) else outcome, len(cases.X))
    root = cases.root("An outcome by class")
    stack = displaced(fit.model, fit.params, np.vstack([0 * root[:, :1].T, STEP * root.T]))
    n_levels = len(read.levels or ())

    crossed, moments, n_units = cases.total(partial(_sums, fit, stack, n_levels), read.values)
    members = np.pad(
        class_of == np.arange(count)[:, None], [(0, 0), (0, len(moments) - len(class_of))]
    )
    _check_seen(crossed[0], members, n_units, noun, read.label)
    members = members * np.pad(fit.shares, (0, len(moments) - len(class_of)))
    members /= members.sum(axis=1, keepdims=True)
    inverse = np.linalg.pinv(crossed[0], SINGULAR)
    means = inverse @ moments

    second_pass = partial(_squares, fit, n_levels, inverse, means, members)
    covariance, own, (squares, fourths) = cases.total(second_pass, read.values)
    moved = members @ inverse @ (crossed[1:] - crossed[0]) @ means / STEP
    moved = moved.reshape(len(moved), -1)
    covariance = covariance + moved.T @ moved
    estimate, df = members @ means, np.maximum(squares**2 / fourths - 1, 1)
    error = np.sqrt(np.diag(covariance)).reshape(estimate.shape)
    test = _equality(estimate, covariance, df.min()) | {"n_units": round(n_units)}

    quantile = stdtrit(df, (1 + level) / 2)[:, None]
    if read.levels is None:
        estimate, error = read.center + read.scale * estimate, read.scale * error
        low, high = estimate - quantile * error, estimate + quantile * error
    else:
        low, high = _wilson(estimate, error**2, own[:, None], quantile)
        estimate = estimate.clip(0, 1) / estimate.clip(0, 1).sum(axis=1, keepdims=True)
    columns = {"estimate": estimate, "std_error": error, "low": low, "high": high}
    return _table(noun, read.levels, columns, test)


def _apart(model: Any, X: Any, outcome: Any) -> tuple[Any, Any]:
    """An outcome that is a name is taken from X, which keeps it only if the fit had it."""
    if not isinstance(outcome, str):
        return X, outcome
    frame = X if is_dask(X) else as_frame(read_table(X) if isinstance(X, str | PathLike) else X)
    if outcome not in (names := list(frame.columns)):
        advice = suggestion(outcome, list(map(str, names)))
        raise ValueError(f"The outcome is {outcome!r}, but X has no such column. {advice}")
    had = supports(model, Finder) or outcome in require(model, AnyMixture).schema_.names
    return frame if had else frame.drop(columns=outcome), frame[outcome]


def _check_classes(fit: Fit, count: int, noun: str, name: str) -> None:
    if count < 2:
        plain = (
            Text(" For latent classes all the same, use ", MIXED, ".") if noun == "group" else ""
        )
        raise ValueError(Text(f"There is only one {noun}, so nothing to compare.", plain))
    if name in np.take(fit.model.family.schema_.names, fit.model.family.columns_):
        problem = f"Column {name!r} helps to define the classes, so it cannot be their outcome. "
        raise ValueError(Text(problem, "Fit again without it in ", Setting("columns"), "."))


def _check_seen(
    crossed: np.ndarray, members: np.ndarray, n_units: float, noun: str, label: str
) -> None:
    sizes = crossed.sum(axis=0)
    for k in np.flatnonzero(members @ sizes * n_units < FEWEST * sizes.sum() * 0.999 + SINGULAR):
        raise ValueError(f"Next to no rows of {noun} {k} have a value in {label}.")
    real = np.flatnonzero(members.any(axis=0))
    if np.linalg.cond(crossed[np.ix_(real, real)] / sizes[real]) * SINGULAR > 1e-2:
        raise ValueError(f"The rows that have a value in {label} do not tell the classes apart.")


def _responsibilities(fit: Fit, stack: Pair, block: Prepared) -> np.ndarray:
    """(S, K, units), with a further line for any noise."""
    resp = fit.model.posteriors(stack, block)[1]
    if fit.model.family.noise_weight(fit.params.components) * fit.weight < FAINT:
        return resp
    return np.concatenate([resp, np.maximum(1 - resp.sum(axis=1, keepdims=True), 0)], axis=1)


def _sums(
    fit: Fit, stack: Pair, n_levels: int, block: Block, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """The instruments times each run's responsibilities (S, K, K), and times the outcome."""
    prepared = fit.model.prepare(block)
    seen, _ = Seen.of(fit, n_levels, block, prepared, values)
    weighted = np.zeros((len(seen.instruments), prepared.n_units))
    weighted[:, seen.units] = seen.instruments * seen.weights
    crossed = [
        weighted @ _responsibilities(fit, some, prepared).mT
        for some in few_at_a_time(stack, prepared.n_units)
    ]
    n_units = float((seen.weights / seen.sampling).sum())
    return np.concatenate(crossed), weighted[:, seen.units] @ seen.y.T, n_units


def _squares(
    fit: Fit,
    n_levels: int,
    inverse: np.ndarray,
    means: np.ndarray,
    members: np.ndarray,
    block: Block,
    values: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sandwich's covariance of the classes' means, as if the fit were exact.

    Then what a unit variance among a class's own members gives its mean, and the sums from which
    Satterthwaite's degrees of freedom follow.
    """
    seen, resp = Seen.of(fit, n_levels, block, fit.model.prepare(block), values)
    pull, copies = inverse @ seen.instruments * seen.sampling, seen.weights / seen.sampling
    leverage = np.clip((pull * resp).sum(axis=0), 0, 0.75)
    residuals = (seen.y - means.T @ resp) * np.sqrt(copies / (1 - leverage))
    pull = members @ pull
    influence = (pull[:, None] * residuals).reshape(len(pull) * len(residuals), -1)
    own = (pull**2 * ((members > 0) @ resp)) @ copies
    return influence @ influence.T, own, np.array([pull**2 @ copies, pull**4 @ copies])


def _equality(estimate: np.ndarray, covariance: np.ndarray, df_left: float) -> dict[str, float]:
    count, width = estimate.shape
    contrasts = np.kron(np.diff(np.eye(count), axis=0), np.eye(width))
    variances, axes = np.linalg.eigh(contrasts @ covariance @ contrasts.T)
    gaps = (contrasts @ estimate.ravel()) @ axes
    df = (count - 1) * max(width - 1, 1)  # shares add up to 1
    floor = max(SINGULAR * variances.max(), np.finfo(float).eps ** 2)
    statistic = float((gaps**2 / np.maximum(variances, floor))[-df:].sum())
    return {"statistic": statistic, "df": df, "p_value": float(f_test(statistic, df, df_left))}


def _wilson(
    share: np.ndarray, variance: np.ndarray, own: np.ndarray, quantile: np.ndarray
) -> np.ndarray:
    """The shares at which the estimate would not be surprising. Of its variance, `own` times
    p (1 - p) changes with the share. Where classes are certain, this is Wilson's interval."""
    within = share.clip(0, 1)
    rest = np.maximum(variance - own * within * (1 - within), 0)
    a, b = 1 + quantile**2 * own, within + quantile**2 * own / 2
    reach = np.sqrt(b**2 - a * (within**2 - quantile**2 * rest))
    return np.clip([(b - reach) / a, (b + reach) / a], 0, 1)


def _table(
    noun: str, levels: Levels | None, columns: dict[str, np.ndarray], test: dict[str, float]
) -> pd.DataFrame:
    count, width = columns["estimate"].shape
    shown = np.arange(width)[width == 2 :]
    table = pd.DataFrame({noun: np.repeat(np.arange(count), len(shown))})
    if levels is not None:
        table["level"] = [levels[at] for at in shown] * count
    table = table.assign(**{name: own[:, shown].ravel() for name, own in columns.items()})
    table["p_value"] = test["p_value"]
    table.attrs.update(test)
    return table
