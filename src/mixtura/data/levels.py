"""The levels of a column of categories, and what becomes of one that the fit never saw.

Such a level is unknown, like a missing cell. A call that meets any says so once.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import reduce
from itertools import compress
from numbers import Real
from operator import or_
from typing import Any, Self

import numpy as np
import pandas as pd

from mixtura._text import counted, listing
from mixtura.data.identifiers import written_as
from mixtura.exceptions import RowError, warn_of
from mixtura.findings import Finding

MAX_LEVELS = 1_000
UNSEEN = -1  # from `codes`
MOST_NAMED = 3  # of a column's unseen levels, in the warning

Levels = tuple[Any, ...]

_hushed = ContextVar("hushed", default=False)


class Pool(str):
    """A level that stands for several rare ones.

    It is a category like any other, so it follows its column through folds, partitions and
    committees into a schema, and from there into the model file.
    """

    name: str
    members: Levels

    def __new__(cls, name: str, members: Iterable[Any] = ()) -> Self:
        pool = super().__new__(cls, name)
        pool.name, pool.members = str(name), tuple(members)
        return pool


def as_level(value: Any) -> Any:
    return value if isinstance(value, str | Real) else str(value)


def all_levels(column: pd.Series) -> Levels | None:
    """The levels that occur in a text or categorical column; None for any other."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        cells = column.array
        counts = np.bincount(cells.codes.astype(np.intp) + 1)  # the first is of missing cells
        levels = list(compress(cells.categories.tolist(), counts[1:]))
    elif pd.api.types.infer_dtype(column, skipna=True) == "string":
        levels = sorted(str(cell) for cell in column.unique().tolist() if isinstance(cell, str))
        if written_as(levels) == "amounts":
            return None  # measurements with a stray word: reading them as numbers points at it
    else:
        return None
    return tuple(map(as_level, levels)) or None


def levels_of(column: pd.Series, label: str, *, all_seen: bool = True) -> Levels | None:
    """`all_levels`, if a model can hold so many."""
    levels = all_levels(column)
    if levels and len(levels) > MAX_LEVELS:
        raise ValueError(
            f"There are {'' if all_seen else 'at least '}{len(levels):,} different values in "
            f"{label}, and the limit for categories is {MAX_LEVELS:,}. Leave it out if it is an "
            "identifier, or merge its rare levels, as mixtura.pool_rare_levels does."
        )
    return levels


def codes(column: np.ndarray | pd.Series, levels: Levels) -> np.ndarray:
    """Each cell's position among the levels, NaN for a missing one, or else `UNSEEN`.

    Letter case and stray spaces count only where they tell fitted levels apart.
    """
    found, distinct = pd.factorize(column)
    values = list(map(as_level, distinct.tolist()))
    code_of = {level: code for code, level in enumerate(levels)}
    for code, level in enumerate(levels):
        if isinstance(level, Pool) and not code_of.keys() >= {*values}:
            code_of = dict.fromkeys(level.members, code) | code_of
    if strange := [value for value in values if value not in code_of]:
        spelled = {(folded(level), code) for level, code in code_of.items()}
        meanings = Counter(spelling for spelling, _ in spelled)
        near = {spelling: code for spelling, code in spelled if meanings[spelling] == 1}
        code_of |= {value: near.get(folded(value), UNSEEN) for value in strange}
    known = [code_of[value] for value in values]
    return np.array([*known, np.nan], dtype=np.float32)[found]  # a missing cell is found at -1


def categorical(found: np.ndarray, levels: Levels) -> pd.Categorical:
    """Undo `codes`."""
    has_pool = any(isinstance(level, Pool) for level in levels)  # a text type would drop its class
    categories = pd.Index(levels, dtype=object if has_pool else None)
    return pd.Categorical.from_codes(np.nan_to_num(found, nan=-1).astype(int), categories)


def folded(level: Any) -> str:
    """What the spellings of one level have in common."""
    text = str(level).removesuffix(".0") if isinstance(level, float) else str(level)
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


@dataclass(frozen=True)
class Unseen:
    """The levels of some rows that the fit never saw. Those of further rows are added with +."""

    n_rows: int = 0  # all of them, so that `first` can count from the start
    n_affected: int = 0
    first: int = 0  # the first row that has one
    examples: dict[str, Levels] = field(default_factory=dict)  # by the name of the column

    @classmethod
    def among(cls, n_rows: int, columns: Iterable[tuple[str, Any, np.ndarray]]) -> "Unseen":
        """From the name of each column, its cells, and which of those are new."""
        found = sorted(
            (each for each in columns if each[2].any()), key=lambda each: each[2].argmax()
        )
        if not found:
            return cls(n_rows)
        examples = {
            name: tuple(map(as_level, pd.unique(cells[new])[: MOST_NAMED + 1].tolist()))
            for name, cells, new in found
        }
        affected = reduce(or_, (new for _, _, new in found))
        return cls(n_rows, int(affected.sum()), int(affected.argmax()), examples)

    def __bool__(self) -> bool:
        return self.n_affected > 0

    def __add__(self, later: "Unseen") -> "Unseen":
        examples = dict(self.examples)
        for name, own in later.examples.items():
            examples[name] = tuple(dict.fromkeys(examples.get(name, ()) + own))[: MOST_NAMED + 1]
        first = self.first if self else self.n_rows + later.first
        n_affected = self.n_affected + later.n_affected
        return Unseen(self.n_rows + later.n_rows, n_affected, first, examples)

    @property
    def finding(self) -> Finding:
        columns = [
            f"column {name!r} ({', '.join(f'{level!r:.40}' for level in own[:MOST_NAMED])}"
            f"{', ...' * (len(own) > MOST_NAMED)})"
            for name, own in self.examples.items()
        ]
        return Finding(
            "unseen_level",
            f"{counted(self.n_affected, 'row')} {'has' if self.n_affected == 1 else 'have'} a "
            f"level that the fit never saw, in {listing(columns, most=50)}. Such a level is taken "
            "for unknown, like a missing cell.",
            column=next(iter(self.examples)) if len(columns) == 1 else None,
        )

    def warn(self) -> None:
        if self and not _hushed.get():
            warn_of([self.finding])

    def refuse(self, remedy: str) -> None:
        """For where unknown will not do."""
        if self:
            name, own = next(iter(self.examples.items()))
            problem = f"The fit never saw the level {own[0]!r} that column {name!r} has"
            raise RowError(problem, self.first, remedy)


@contextmanager
def hushed() -> Iterator[None]:
    """No warning of unseen levels from this thread: the caller speaks for the whole table."""
    token = _hushed.set(True)
    try:
        yield
    finally:
        _hushed.reset(token)
