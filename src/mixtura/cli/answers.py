"""A model's answers for some rows, as columns to write beside them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mixtura._text import counted
from mixtura.cli import console
from mixtura.cli.new_rows import NewRows, beneath
from mixtura.data.levels import hushed
from mixtura.estimators.protocols import (
    AnyMixture,
    Clusters,
    Finder,
    Forecasts,
    Formulated,
    Gated,
    Labelled,
    Laws,
    OwnModel,
    Predictive,
    Probabilities,
    Regressions,
    likeliest,
    supports,
)
from mixtura.io.tables import Table

Columns = dict[str, Any]


def answers(model: OwnModel, rows: NewRows, level: float) -> Columns:
    """The columns to add, by name."""
    X, vectors = rows.X, rows.vectors
    with console.rows_of_file(rows.source, rows.place):
        if supports(model, Finder):
            return groups_of(model, rows.by_name) | _of_mixture(model, rows, level)
        gates = {}
        if supports(model, Gated):
            gates = _named("gate", range(model.n_components_), model.gate_proba(X))
        if supports(model, Clusters):
            columns = _memberships(model, rows)
            if supports(model, Labelled):
                names = dict(enumerate(model.label_names_))
                columns["component_label"] = columns["component"].map(names)
            return columns | gates | {"log_density": model.score_samples(X, **vectors)}
        columns = {"prediction": model.predict(X, **vectors)}
        if supports(model, Probabilities):
            labels = model.classes_.tolist()
            columns |= _named("probability", labels, model.predict_proba(X, **vectors))
        if supports(model, Predictive) and not rows.lacks_trials:
            columns["low"], columns["high"] = model.predict_interval(X, level, **vectors).T
        if supports(model, Regressions):
            means = model.predict_components(X, **vectors)
            if means.ndim == 2:  # with many classes, there is one for each
                columns |= _named("mean", range(model.n_components_), means)
            columns |= gates
            if rows.y is not None and not rows.lacks_trials:
                columns |= _memberships(model, rows)
    return columns


def forecasts(saved: OwnModel, rows: NewRows, level: float, added: Columns) -> Columns:
    """The columns that change when a subject's empty rows are forecast from its filled ones.

    A filled row keeps the prediction that has not seen it.
    """
    model = beneath(saved)
    if not (supports(saved, Forecasts) and supports(model, Regressions)) or model.n_subjects_ == 0:
        return {}
    if rows.y is None or rows.lacks_trials or (subjects := rows.vectors.get("groups")) is None:
        return {}
    is_ahead = rows.y.isna() & rows.y.notna().groupby(subjects).transform("any")
    if not is_ahead.any():
        return {}
    settings = {"level": level} if supports(model, Predictive) else {}
    with console.rows_of_file(rows.source, rows.place), hushed():
        if saved is not model:
            found = saved.forecast(rows.by_name, **settings)
        else:
            found = saved.forecast(
                rows.X, rows.y, sample_weight=rows.weights, **rows.vectors, **settings
            )
    empty = counted(is_ahead.sum(), "empty row")
    whose = counted(subjects[is_ahead].nunique(), "subject")
    console.note(f"Forecast {empty} of {whose} from the filled ones.")
    return {name: found[name].where(is_ahead, added.get(name, np.nan)) for name in found.columns}


def groups_of(found: Finder, frame: pd.DataFrame) -> Columns:
    """A stray has the group -1, and no probability."""
    labels, shares = found.predict(frame), found.predict_proba(frame)
    return {"group": labels, "group_probability": np.where(labels < 0, np.nan, shares.max(axis=1))}


def _of_mixture(found: Finder, rows: NewRows, level: float) -> Columns:
    """The answers of a finder's mixture, in the target's own units whatever scale it models."""
    mixture = found.mixture_
    if not (supports(found, Laws) and supports(mixture, Formulated)):
        return answers(mixture, rows, level)
    from mixtura.groups.laws.outcomes import TargetScale  # it loads the finder

    if not (scale := TargetScale.of(mixture.formula_.outcome)).function:
        return answers(mixture, rows, level)
    if rows.y is not None and rows.y.dtype.kind in "iuf":
        with np.errstate(all="ignore"):
            rows = replace(rows, y=rows.y.where(np.isfinite(scale(rows.y.to_numpy(float)))))
    columns = answers(mixture, rows, level)
    for name in ("low", "high", *(f"mean_{k}" for k in range(mixture.n_components_))):
        columns[name] = scale.inverse(columns[name])
    return columns | {"prediction": found.predict_target(rows.by_name)}


def _memberships(model: AnyMixture, rows: NewRows) -> Columns:
    """They stay blank for a row with no outcome, or of weight 0, unless its subject has others."""
    known = np.ones(len(rows.X), bool) if rows.y is None else rows.y.notna().to_numpy()
    if rows.weights is not None:
        known = known & (rows.weights != 0).to_numpy()
    shares, tails = np.full((len(known), model.n_components_), np.nan), np.full(len(known), np.nan)
    if known.any():
        part = rows if known.all() else _taken(rows, np.flatnonzero(known))
        given = [part.X] if part.y is None else [part.X, part.y]
        with console.rows_of_file(part.source, part.place):
            shares[known] = model.responsibilities(
                *given, sample_weight=part.weights, **part.vectors
            )
            tails[known] = model.tail_probability(*given, **part.vectors)
        if (subjects := rows.vectors.get("groups")) is not None:
            shares = pd.DataFrame(shares).groupby(subjects.to_numpy()).transform("first").to_numpy()
            known = ~np.isnan(shares[:, 0])
    return {
        "component": pd.Series(likeliest(shares), dtype="Int64").where(known),
        **_named("membership", range(shares.shape[1]), shares),
        "tail_probability": tails,
    }


def _taken(rows: NewRows, positions: np.ndarray) -> NewRows:
    def take(values: Any) -> Any:
        return values.iloc[positions] if isinstance(values, pd.Series | pd.DataFrame) else values

    return replace(
        rows,
        X=take(rows.X),
        y=take(rows.y),
        weights=take(rows.weights),
        vectors={name: take(vector) for name, vector in rows.vectors.items()},
        place=lambda row: rows.place(positions[row]),
    )


def _named(stem: str, labels: Any, values: np.ndarray) -> Columns:
    return {f"{stem}_{label}": column for label, column in zip(labels, values.T, strict=True)}


def beside(table: Table, added: Columns, *, typed: bool) -> pd.DataFrame:
    """The table as it came, and then the new columns. A name that is taken is never replaced."""
    frame = table.frame if typed else table.verbatim()
    prefix = ""
    while any(prefix + name in frame.columns for name in added):
        prefix += "new_"
    if prefix:
        console.note(f"The table has columns of the same names, so ours start with {prefix!r}.")
    return pd.concat([frame, pd.DataFrame(added).add_prefix(prefix)], axis=1)
