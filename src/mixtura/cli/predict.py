"""``mixtura predict``."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

import mixtura as mx
from mixtura._text import counted
from mixtura.cli import console, results
from mixtura.cli.models import set_for_run
from mixtura.cli.new_rows import NewRows, read_new_rows
from mixtura.cli.options import Parts, ReadingOptions
from mixtura.cli.outputs import check_outputs
from mixtura.data.levels import Unseen, hushed
from mixtura.estimators.inputs import read_with_unseen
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
    require,
    supports,
    unwrapped,
)
from mixtura.io.tables import Table
from mixtura.io.writing import is_typed, write_table

Columns = dict[str, Any]


def predict_table(
    path: str,
    reading: ReadingOptions,
    parts: Parts,
    output: str,
    level: float | None,
    jobs: int | None,
    force: bool,
) -> None:
    check_outputs(
        {"--output": None if output == "-" else output}, [path, reading.table], force=force
    )
    saved = require(mx.load(path), OwnModel)
    model = saved.mixture_ if supports(saved, Finder) else saved
    if level is not None and not supports(model, Predictive):
        raise ValueError(f"--level does not apply: {type(saved).__name__} gives no intervals.")
    if supports(saved, Formulated) and (left := saved.formula_.outcome) and not left.is_column:
        console.note(f"Predictions and intervals are of {saved.target_name_}, as in the formula.")
    # The threads are for this machine to choose, not for the one that made the fit.
    set_for_run(unwrapped(model), n_jobs=jobs)
    chunks, coverage = read_new_rows(saved, reading, parts), 0.95 if level is None else level

    def frames(first: tuple[Table, NewRows]) -> Iterator[pd.DataFrame]:
        unseen, place, n_strange = Unseen(), "", 0
        for table, rows in chain([first], chunks):
            with results.findings_held():
                added = answers(saved, rows, coverage)
                added |= forecasts(saved, rows, coverage, added)
            own = read_with_unseen(model, rows.X)[1]
            unseen, place = unseen + own, place or (rows.place(own.first) if own else "")
            n_strange += rows.n_strange
            yield beside(table, added, typed=is_typed(output))
        said = [f"{unseen.finding} The first is in {place}."] if unseen else []
        if n_strange:
            blank = counted(n_strange, "row")
            said.append(f"A class that the fit never saw leaves {blank} without memberships.")
        if said:
            console.warn(" ".join(said))

    with console.without_repeats():
        table, _ = first = next(chunks)
        # The file is opened before the first frame is asked for, so a bad name costs no work.
        write_table(frames(first), output, separator=table.separator, decimal=table.decimal)


def answers(model: OwnModel, rows: NewRows, level: float) -> Columns:
    """The columns to add, by name."""
    X, vectors = rows.X, rows.vectors
    with console.rows_of_file(rows.source, rows.place):
        if supports(model, Finder):
            return groups_of(model, rows.by_name) | _beneath(model, rows, level)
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
    model = saved.mixture_ if supports(saved, Finder) else saved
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
    empty, whose = (
        counted(is_ahead.sum(), "empty row"),
        counted(subjects[is_ahead].nunique(), "subject"),
    )
    console.note(f"Forecast {empty} of {whose} from the filled ones.")
    return {name: found[name].where(is_ahead, added.get(name, np.nan)) for name in found.columns}


def groups_of(found: Finder, frame: pd.DataFrame) -> Columns:
    """A stray has the group -1, and no probability."""
    labels, shares = found.predict(frame), found.predict_proba(frame)
    return {"group": labels, "group_probability": np.where(labels < 0, np.nan, shares.max(axis=1))}


def _beneath(found: Finder, rows: NewRows, level: float) -> Columns:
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
