"""From a table to the arguments of an estimator. Every command reads its rows through here."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mixtura._text import listing
from mixtura.cli import console
from mixtura.cli.columns import check_apart, find_column, find_columns, find_roles, means_all
from mixtura.cli.options import Parts, ReadingOptions, gathered
from mixtura.data.pooling import pool_rare_levels
from mixtura.data.together import Together, subjects
from mixtura.data.vectors import VECTORS
from mixtura.families.formula.parsing import parse
from mixtura.findings import Text
from mixtura.io.origin import Origin
from mixtura.io.screening import telltale_columns, unfit_columns
from mixtura.io.tables import Like, Options, Table, open_table

# By flag, the argument of `fit` that takes a column of values beside X.
ARGUMENTS = {vector.flag: name for name, vector in VECTORS.items()}


@dataclass(frozen=True, eq=False)
class ModelInputs:
    """The rows to fit."""

    X: pd.DataFrame
    y: pd.Series | None
    vectors: dict[str, Any]  # keyed like the arguments of `fit`
    lists: dict[str, list[str]]  # by setting, such as columns or gate, where they were given
    origin: Origin
    source: str
    place: Callable[[int], str]  # a row of X, as the user sees it in the file
    aside: pd.DataFrame  # the columns that play no part
    formula: str | None
    outcomes: dict[str, Any]  # by name

    def pooled(self) -> "ModelInputs":
        return replace(self, X=pool_rare_levels(self.X, self.vectors.get("sample_weight")))

    def subjects(self) -> Together:
        """The rows that a repeating identifier binds, used or not, unless --groups says which."""
        columns = {} if "groups" in self.vectors else {**self.aside, **self.X}
        return subjects({name: np.asarray(column) for name, column in columns.items()})


def options_of(reading: ReadingOptions) -> Options:
    return gathered(Options, asdict(reading))


def load_table(reading: ReadingOptions, like: Like | None = None) -> Table:
    """Read the table, and say what was decided on the way."""
    table = open_table(reading.table, options_of(reading), like)
    tell_of(table)
    return table


def tell_of(table: Table) -> None:
    for note in table.notes:
        console.note(Text(table.name, ": ", note))
    for doubt in table.doubts:
        console.warn(Text(table.name, ": ", doubt))


def read_inputs(
    table: Table,
    reading: ReadingOptions,
    parts: Parts,
    screen: Callable[[pd.DataFrame], dict[str, str]] = unfit_columns,
) -> ModelInputs:
    """The columns in their parts, without those that suit no model or the rows with no target."""
    frame, names = table.frame, list(table.frame.columns)
    roles = find_roles(parts, names)
    written, has_dot = _in_formula(parts, names, roles)
    lists = {
        flag: find_columns(filter(None, given), names, flag)
        for flag, given in sorted(parts.lists.items())
        if flag == "outcome" or not means_all(given, names)
    }
    if parts.formula is not None:
        lists["formula"] = written
    check_apart(roles, lists)
    outcomes = lists.pop("outcome", [])
    barred = {*roles.values(), *lists.pop("exclude", ()), *outcomes}
    named = list(dict.fromkeys(name for listed in lists.values() for name in listed))
    is_listed = "columns" in lists or (lists.pop("formula", None) is not None and not has_dot)
    offered = named if is_listed else [name for name in names if name not in barred]
    if is_listed and not named:  # the intercept alone: X needs a column, though none is read
        offered = named = [roles["target"]]
    # This comes first, or measurements with a stray word would be left out as free text.
    table.check([*roles.values(), *offered, *outcomes])
    left_out = screen(unasked := frame[offered].drop(columns=named))
    trials = frame[roles["trials"]] if "trials" in roles else parts.n_trials
    if "target" in roles and trials is not None:
        left_out |= telltale_columns(unasked, frame[roles["target"]], trials)
    used = [name for name in offered if name not in left_out]
    if not offered:
        taken = listing(f"{name!r} is for --{flag}" for flag, name in roles.items())
        raise ValueError(f"{table.name} has no column left to fit on{': ' * bool(taken)}{taken}.")
    if not used:
        reasons = "".join(f" In {name!r}, {why}." for name, why in list(left_out.items())[:3])
        advice = " Name one in --columns to use it all the same."
        raise ValueError(f"{table.name} has no column left to fit on.{reasons}{advice}")
    for flag in ("gate", "shared"):
        if flag in parts.lists:
            lists.setdefault(flag, lists.get("columns", used))

    y, kept = None, np.arange(len(frame))
    if target := roles.get("target"):
        kept = np.flatnonzero(frame[target].notna())
        if not len(kept):
            raise ValueError(f"The target, column {target!r}, has no values.")
        if len(kept) < len(frame):
            frame = frame.iloc[kept].reset_index(drop=True)
        y = as_typed(frame[target])
    vectors = vectors_of(frame, roles)
    n_without = len(table.frame) - len(kept)
    origin = Origin(roles, parts.n_trials, list(reading.missing), len(kept), n_without, left_out)
    origin = replace(origin, units=table.units, decimals=table.decimals)
    aside = frame.drop(columns=[*used, *roles.values()])
    return ModelInputs(
        frame[used],
        y,
        vectors,
        lists,
        origin,
        table.name,
        lambda row: table.place(kept[row]),
        aside,
        parts.formula,
        {name: frame[name] for name in outcomes},
    )


def _in_formula(parts: Parts, names: list[str], roles: dict[str, str]) -> tuple[list[str], bool]:
    """The inputs that it names, and whether a dot asks for all. Its left side joins `roles`."""
    if parts.formula is None:
        return [], False
    if "columns" in parts.lists:
        raise ValueError("Give --formula or --columns, not both: a formula names its own columns.")
    formula = parse(parts.formula, names, dot=False)
    for name in map(str, formula.outcome.columns if formula.outcome else ()):
        if roles.setdefault("target", find_column(name, names, "formula")) != name:
            raise ValueError(f"--formula explains {name!r}, but --target is {roles['target']!r}.")
    if "target" not in roles:
        raise ValueError("--formula needs a column to explain: write 'y ~ a + b', or add --target.")
    written = [find_column(str(name), names, "formula") for name in formula.columns]
    return written, parse(parts.formula, names) != formula


def vectors_of(frame: Any, roles: Mapping[str, str]) -> dict[str, Any]:
    """The columns that go beside X, keyed like the arguments of `fit`."""
    vectors = {ARGUMENTS[flag]: frame[name] for flag, name in roles.items() if flag in ARGUMENTS}
    if name := roles.get("exposure"):
        if frame[name].dtype.kind not in "iuf":
            raise ValueError(f"--exposure needs numbers, and column {name!r} holds something else.")
        # The model refuses what is not finite, and names the row.
        with np.errstate(divide="ignore"):
            vectors["offset"] = np.log(frame[name].clip(lower=0)).rename(f"log({name})")
    return vectors


def as_typed(y: pd.Series) -> pd.Series:
    """Labels such as 0 and 1 turn into 0.0 and 1.0 beside a missing cell. This turns them back."""
    is_whole = y.dtype.kind == "f" and ((y.abs() < 2**53) & (y == y.round())).all()
    return y.astype(np.int64) if is_whole else y.infer_objects()
