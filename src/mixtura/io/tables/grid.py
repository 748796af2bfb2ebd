"""What the readers of each format share: the user's options, their result and their error."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

MAX_BYTES = 4 * 2**30
MAX_COLUMNS = 100_000

Names = str | Iterable[str]


class TableError(ValueError):
    """A file that cannot be read as a table, or not in one way only."""


@dataclass(frozen=True)
class Options:
    """What the user said about a file. None means that it is to be guessed."""

    separator: str | None = None
    header: bool | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    skip: int | None = None
    footer: int | None = None
    text: Names = ()
    numbers: Names = ()
    missing: Names = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise TableError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.header is not None and not isinstance(self.header, bool):
            raise TableError(
                f"header must be True or False, not {self.header!r}. "
                f"To pass over lines above the table, use {option('skip', 2)}."
            )
        for name, count in (("skip", self.skip), ("footer", self.footer)):
            if count is not None and not (isinstance(count, int) and 0 <= count <= MAX_BYTES):
                raise TableError(f"{name} must be a number of lines, not {count!r}.")


@dataclass
class Grid:
    """A table cut out of its file. A column holds numbers already, or its cells' text."""

    names: list[str]  # blank where the file gives none
    columns: list[pd.Series]
    rows: np.ndarray  # the number that the user sees beside each row
    verbatim: Callable[[list[int]], list[pd.Series]]  # the text of the columns at these positions
    sheet: str | None = None
    separator: str | None = None  # None where the file is not text
    decimals: set[str] = field(default_factory=set)  # the marks that its numbers are known to use
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    @property
    def is_typed(self) -> bool:
        """Whether the file itself says what each column is, as Parquet does."""
        return self.sheet is None and self.separator is None

    def place(self, position: int) -> str:
        """How a message names the row at this position."""
        number = self.rows[position]
        return f"line {number}" if self.separator else name_row(number, self.sheet)


def name_row(number: int, sheet: str | None) -> str:
    return f"row {number}" if sheet is None else f"row {number} of sheet {sheet!r}"


def option(name: str, value: object) -> str:
    """An option as it is given in Python and on the command line."""
    if isinstance(value, bool):
        return f"{name}={value} (--{'' if value else 'no-'}{name})"
    return f"{name}={value!r} (--{name} {value[0] if isinstance(value, list) else value!r})"


def quoted(cell: str, most: int = 60) -> str:
    """A cell or a line for a message."""
    return repr(cell if len(cell) <= most else f"{cell[:most]}...")


def check_size(n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise TableError(
            f"It holds more than {MAX_BYTES // 2**30} GiB, the limit for a table read into memory. "
            "Take a sample of its rows, or open it with Dask."
        )


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise TableError(
            f"It has {width:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Check that it is not transposed, or save fewer columns."
        )
