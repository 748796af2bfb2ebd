"""Rows that must stay on one side of a split: those of one subject, and copies of one row."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mixtura._text import counted
from mixtura.data.identifiers import FEWEST_LIKELY, may_identify
from mixtura.findings import Finding, Setting, Text

_SERIAL = re.compile(r"([^\W\d_]+[-_ #]?)\d{2,}")  # values such as P001
LARGEST_SHARE = 0.2  # of the rows, that joining two kinds of unit may put into one
BEYOND_CHANCE = 10
MANY_VALUES = 50


class Twins(NamedTuple):
    """Rows with equal inputs share a code."""

    code: np.ndarray
    copied: bool  # whether there are far more of them than chance would give

    @classmethod
    def of(cls, columns: Iterable[np.ndarray], copies: np.ndarray) -> "Twins":
        """Each row stands for so many `copies`."""

        def pairs(codes: np.ndarray) -> float:
            counts = np.bincount(codes, copies)
            return float(counts @ (counts - 1))

        code, total = np.zeros(len(copies), np.intp), copies.sum()
        by_chance = every_pair = total * (total - 1)  # were the columns independent
        finest = 0  # the most values in a column of fractions
        for column in columns:
            if (
                total == len(column)
                and column.dtype.kind == "f"
                and (np.diff(np.sort(column)) > 0).all()
            ):
                return cls(np.arange(len(column)), copied=False)  # a sort is ten times quicker
            own, values = pd.factorize(column, use_na_sentinel=False)
            code, distinct = pd.factorize(code * len(values) + own)
            if len(distinct) >= total:
                return cls(code, copied=False)
            by_chance *= pairs(own) / every_pair
            if values.dtype.kind == "f" and (np.modf(values)[0] > 0).any():
                finest = max(finest, len(values))
        # Where one measurement settles the row, there is no other column to judge chance by.
        settled = finest == code.max() + 1 >= MANY_VALUES
        return cls(code, copied=bool(settled or pairs(code) > BEYOND_CHANCE * by_chance))


class Together(NamedTuple):
    unit: np.ndarray | None  # of each row, numbered from 0. None where every row stands alone
    findings: list[Finding]


def subjects(columns: Mapping[str, np.ndarray]) -> Together:
    """The units that identifiers mark, where those repeat. Several are joined, the finest first."""
    found = {name: code for name in columns if (code := _marks(name, columns[name])) is not None}
    unit, findings = None, []
    for name in sorted(found, key=lambda name: -found[name].max()):
        code, n_rows = found[name], len(found[name])
        said = f"Column {name!r} looks like an identifier, and has {code.max() + 1:,} values in "
        said += counted(n_rows, "row")
        merged = code if unit is None else _joined(unit, code, LARGEST_SHARE * n_rows)
        if merged is None:
            said += ". Its rows cannot stay in one fold as well, so scores may be too good."
            remedy = Text("If it matters most, give it as ", Setting("groups"), ".")
            findings.append(Finding("identifier_spans_folds", said, remedy, column=name))
        else:
            unit = merged
            said += ". The rows of each stay in one fold, so that scores hold for new ones."
            findings.append(Finding("grouped", said, column=name))
    return Together(unit, findings)


def with_copies(together: Together, twins: Twins, copies: np.ndarray, n_folds: int) -> Together:
    """Copies that make up much of a fold would unbalance it, and are a pattern, not a slip."""
    (unit, findings), n_rows = together, copies.sum()
    if not twins.copied or np.bincount(twins.code, copies).max() > n_rows / n_folds / 2:
        return together
    merged = twins.code if unit is None else _joined(unit, twins.code, LARGEST_SHARE * len(unit))
    if merged is None:
        return together
    repeats = n_rows - twins.code.max() - 1
    said = (
        f"Duplicate rows: {repeats:,.0f} of {n_rows:,.0f} repeat an earlier row's inputs. Each "
        "stays in one fold with its copies, so that no model is scored on a row it has seen."
    )
    return Together(
        merged, findings + [Finding("duplicates", said)] * bool(repeats >= n_rows / 100)
    )


def _marks(name: str, column: np.ndarray) -> np.ndarray | None:
    """Each row's unit, if the column is an identifier that repeats. A gap is a unit of its own."""
    fewest, is_number = may_identify(name), column.dtype.kind in "biuf"
    if is_number and not fewest:
        return None
    code, values = pd.factorize(column)
    if not fewest:
        serials = [_SERIAL.fullmatch(str(value)) for value in values[:100]]
        if not all(serials) or len({each[1] for each in serials if each}) != 1:
            return None
    if len(values) < (fewest or FEWEST_LIKELY) or (is_number and (values % 1).any()):
        return None
    code = pd.factorize(np.where(code < 0, -1 - np.arange(len(code)), code))[0]
    return code if 1 < np.bincount(code).max() <= len(code) / 2 else None


def _joined(first: np.ndarray, second: np.ndarray, most_rows: float) -> np.ndarray | None:
    """The least units that split neither kind, unless that makes one too large."""
    size = first.max() + second.max() + 2
    links = coo_array((np.ones(len(first)), (first, first.max() + 1 + second)), shape=(size, size))
    unit = pd.factorize(connected_components(links, directed=False)[1][first])[0]
    return unit if np.bincount(unit).max() <= max(most_rows, np.bincount(first).max()) else None
