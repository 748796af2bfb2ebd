"""From a table to the arguments of an estimator. Every command reads its rows through here."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mixtura._text import listing, suggestion
from mixtura.cli import console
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
    reading: ReadingOptions,
    parts: Parts,
    table: Table | None = None,
    screen: Callable[[pd.DataFrame], dict[str, str]] = unfit_columns,
) -> ModelInputs:
    """The columns in their parts, without those that suit no model or the rows with no target."""
    table = table or load_table(reading)
    frame, names = table.frame, list(table.frame.columns)
    roles = find_roles(parts, names)
    written, has_dot = _in_formula(parts, names, roles)
    lists = {
        flag: find_columns(filter(None, given), names, flag.replace("_", "-"))
        for flag, given in sorted(parts.lists.items())
        if given != ("all",) or "all" in names or flag == "outcome"
    }
    if parts.formula is not None:
        lists["formula"] = written
    _check_apart({flag: [name] for flag, name in roles.items()}, lists)
    outcomes = lists.pop("outcome", [])
    barred = {*roles.values(), *lists.pop("exclude", ()), *outcomes}
    named = list(dict.fromkeys(name for listed in lists.values() for name in listed))
    is_listed = "columns" in lists or (lists.pop("formula", None) is not None and not has_dot)
    offered = named if is_listed else [name for name in names if name not in barred]
    if is_listed and not named:  # the intercept alone: X needs a column, though none is read
        offered = named = [roles["target"]]
    # This comes first, or measurements with a stray word would be left out as free text.
    table.check([*roles.values(), *offered, *outcomes])
    left_out = screen(frame[offered].drop(columns=named))
    trials = frame[roles["trials"]] if "trials" in roles else parts.n_trials
    if "target" in roles and trials is not None:
        unasked = frame[offered].drop(columns=named)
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
        if roles.setdefault("target", _find(name, names, "formula")) != name:
            raise ValueError(f"--formula explains {name!r}, but --target is {roles['target']!r}.")
    if "target" not in roles:
        raise ValueError("--formula needs a column to explain: write 'y ~ a + b', or add --target.")
    written = [_find(str(name), names, "formula") for name in formula.columns]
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


def find_roles(parts: Parts, names: Sequence[str]) -> dict[str, str]:
    """The column that each of the flags for one column names."""
    if "trials" in parts.roles and parts.n_trials is not None:
        raise ValueError("Give --trials or --n-trials, not both.")
    if {"offset", "exposure"} <= parts.roles.keys():
        raise ValueError("Give --offset or --exposure, not both.")
    return {flag: _find(text, names, flag.replace("_", "-")) for flag, text in parts.roles.items()}


def find_columns(texts: Iterable[str], names: Sequence[str], flag: str) -> list[str]:
    """Names, positions and ranges of positions, with commas between. A name may hold a comma."""
    found = []
    for text in texts:
        for item in [text] if text in names else map(str.strip, text.split(",")):
            ends = re.fullmatch(r"(\d{1,6})-(\d{1,6})", item)
            if item in names or not ends or int(ends[1]) > int(ends[2]):
                found.append(_find(item, names, flag))
            else:
                first, last = (_at(int(end), names, flag) for end in ends.groups())
                found += names[first : last + 1]
    return list(dict.fromkeys(found))


def _find(text: str, names: Sequence[str], flag: str) -> str:
    if text in names:
        return text
    if text.isdecimal():
        return names[_at(int(text), names, flag)]
    raise ValueError(
        f"--{flag} names {text!r}, but there is no such column. {suggestion(text, names)}"
    )


def _at(position: int, names: Sequence[str], flag: str) -> int:
    if not 1 <= position <= len(names):
        fixed = f" For {position} trials in every row, use --n-trials." * (flag == "trials")
        raise ValueError(
            f"--{flag} names column {position}, but positions run from 1 to {len(names)}.{fixed}"
        )
    return position - 1


def _check_apart(roles: Mapping[str, list[str]], lists: Mapping[str, list[str]]) -> None:
    """A target among the inputs would explain itself."""
    flags = {**roles, **lists}
    for alone in {"target", "exclude", "outcome"} & flags.keys():
        for name in flags[alone]:
            if (
                len(
                    users := [
                        f"--{flag}".replace("_", "-") for flag in flags if name in flags[flag]
                    ]
                )
                > 1
            ):
                raise ValueError(f"Column {name!r} is named by {listing(users)}. Keep one.")


def as_typed(y: pd.Series) -> pd.Series:
    """Labels such as 0 and 1 turn into 0.0 and 1.0 beside a missing cell. This turns them back."""
    is_whole = y.dtype.kind == "f" and ((y.abs() < 2**53) & (y == y.round())).all()
    return y.astype(np.int64) if is_whole else y.infer_objects()
