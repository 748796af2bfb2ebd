"""What a formula asks of X and y, before a model sees them."""

from typing import Any

import numpy as np
import pandas as pd

from mixtura.data.cells import as_frame, open_table, width_of
from mixtura.data.checks import as_numbers, name_of, refuse
from mixtura.data.collection import is_dask
from mixtura.data.schema import Schema
from mixtura.families.formula import Formula, Part
from mixtura.families.formula.binding import outcome_of
from mixtura.families.formula.parsing import parse
from mixtura.findings import Setting, Text


def read_formula(given: object, X: Any, y: Any) -> tuple[Formula, Any, Any]:
    """The formula, X with the categories that it asks for, and y, from X if it was left out."""
    if not isinstance(given, str | Formula):
        example = Setting("formula", "a * b + log(c)")
        raise ValueError(Text("A formula is text, such as ", example, f", not {given!r}."))
    header = _header(X)
    formula = parse(given, header.names) if isinstance(given, str) else given
    categories = header.positions(formula.categories, "formula")
    if formula.outcome is not None:
        [target] = formula.outcome.columns
        if y is None:
            [j] = header.positions([target], "formula")
            X = _as_frame(X)
            y = X[X.columns[j]]
        elif target in header.names and name_of(y) not in ("", target):
            raise ValueError(f"The formula explains {target!r}, but y is {name_of(y)!r}.")
    if categories:
        X = _as_frame(X)
        X = X.astype({X.columns[j]: "category" for j in categories})
    return formula, X, y


def transformed(outcome: Part | None, y: Any) -> Any:
    """y as the left side of a formula has it. A Dask collection stays lazy."""
    if outcome is None or outcome.is_column or y is None:
        return y
    if is_dask(y):
        if hasattr(y, "map_blocks"):
            return y.map_blocks(_values, outcome, dtype=float)
        return y.map_partitions(_series, outcome, meta=(outcome.text, float))
    if isinstance(y, pd.Series):
        return _series(y, outcome, checked=True)
    return _values(y, outcome, checked=True)


def _series(y: pd.Series, outcome: Part, *, checked: bool = False) -> pd.Series:
    return pd.Series(_values(y, outcome, checked=checked), y.index, name=outcome.text)


def _values(y: Any, outcome: Part, *, checked: bool = False) -> np.ndarray:
    """A partition does not know its rows' numbers, so it leaves the check to the fit."""
    given = as_numbers(y, len(y), "y") if checked else np.asarray(y, dtype=float)
    with np.errstate(all="ignore"):
        values = outcome_of(outcome).values(given[None])
    need, label = f"the formula needs a finite {outcome.text}", f"column {outcome.columns[0]!r}"
    refuse(checked & ~np.isfinite(values), given, label, need, "Correct that row, or the formula.")
    return values


def _header(X: Any) -> Schema:
    if is_dask(X):
        from mixtura.data.partitioned.pieces import zeros_like

        X = zeros_like(X)
    names, cells = open_table(X)
    return Schema.numeric(width_of(cells), names)


def _as_frame(X: Any) -> Any:
    if is_dask(X):
        return X.to_dask_dataframe() if hasattr(X, "map_blocks") else X
    return as_frame(X)
