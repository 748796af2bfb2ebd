"""What the readers of each format share: the user's options, their result and their error."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from mixtura._text import counted, listing
from mixtura.findings import Finding, Setting, Text

MAX_BYTES = 4 * 2**30
MAX_COLUMNS = 100_000

Names = str | Iterable[str]


class TableError(ValueError):
    """A file that cannot be read as a table, or not in one way only."""

    def __init__(self, *sentences: str) -> None:
        super().__init__(joined(*sentences))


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
            remedy = advice("To pass over lines above the table, use", "skip", 2)
            raise TableError(f"header must be True or False, not {self.header!r}.", remedy)
        for name, count in (("skip", self.skip), ("footer", self.footer)):
            if count is not None and not (isinstance(count, int) and 0 <= count <= MAX_BYTES):
                raise TableError(f"{name} must be a number of lines, not {count!r}.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise TableError(f"There is no encoding named {self.encoding!r}.") from None
        for name in ("text", "numbers", "missing"):
            given = getattr(self, name)
            given = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
            object.__setattr__(self, name, [str(each).strip() for each in given])


@dataclass(frozen=True)
class Like:
    """What an earlier table settled, so that new rows are read in the same way."""

    levels: Mapping[str, Collection[object] | None] = field(default_factory=dict)  # None: numbers
    units: dict[str, str] = field(default_factory=dict)
    decimals: Mapping[str, str] = field(default_factory=dict)  # the mark, under its separator


@dataclass
class Grid:
    """A table cut out of its file. A column holds numbers already, or its cells' text."""

    names: list[str]  # blank where the file gives none
    cells: pd.DataFrame  # its columns are named by their positions
    rows: np.ndarray  # the number that the user sees beside each row
    place: Callable[[int], str]  # how a message names the row with such a number
    verbatim: Callable[[list[int]], list[pd.Series]]  # the text of the columns at these positions
    is_typed: bool = False  # whether the file itself says what each column is, as Parquet does
    separator: str = ""  # none where the file is not text
    decimals: set[str] = field(default_factory=set)  # the marks that its numbers are known to use
    units: dict[int, str] = field(default_factory=dict)  # from a row below the header
    notes: list[Finding] = field(default_factory=list)

    def without(self, positions: list[int], kind: str, what: str) -> "Grid":
        """The grid less some rows, with a note that says `what` they hold."""

        def kept(cells: Any) -> Any:
            return cells.drop(positions).reset_index(drop=True)

        remedy = advice("To keep every row, pass", "footer", 0)
        note = left_out(kind, what, [self.place(self.rows[i]) for i in sorted(positions)], remedy)
        return replace(
            self,
            cells=kept(self.cells),
            rows=np.delete(self.rows, positions),
            verbatim=lambda wanted: list(map(kept, self.verbatim(wanted))),
            notes=[*self.notes, note],
        )


def side_by_side(columns: Iterable[tuple[Hashable, pd.Series]]) -> pd.DataFrame:
    """From bare arrays, as aligning thousands of indexes takes longer than reading them."""
    arrays = {  # pandas lends its numbers read-only, and the user may want to edit them
        name: np.require(np.asarray(x.array), None, "W") if x.dtype.kind in "if" else x.array
        for name, x in columns
    }
    return pd.DataFrame(arrays, copy=False)


def with_columns(cells: pd.DataFrame, changed: Mapping[int, pd.Series]) -> pd.DataFrame:
    """One at a time, they would take a time that grows with the square of the width."""
    if not changed:
        return cells
    parts = [cells.drop(columns=list(changed)), side_by_side(changed.items())]
    return pd.concat(parts, axis=1)[cells.columns]


def fractional(cells: pd.DataFrame) -> set[int]:
    """Columns of floats whose first rows show a fraction. They need no look one by one."""
    floats = cells.head(16).select_dtypes(np.float64)
    values = floats.to_numpy(float)
    return set(floats.columns[(np.floor(values) < values).any(axis=0)].tolist())


def left_out(kind: str, what: str, places: list[str], remedy: str = "") -> Finding:
    rows = counted(len(places), "row")
    return Finding(kind, f"Left out {rows} of {what}: {listing(places, most=5)}.", remedy)


def advice(words: str, name: str, *values: object) -> Text:
    """A sentence that ends in an option with its value, or with a choice of values."""
    choices = [part for value in values for part in (" or ", Setting(name, value))]
    return Text(f"{words} ", *choices[1:], ".")


def joined(*sentences: str) -> Text:
    return Text(*[part for sentence in sentences if sentence for part in (" ", sentence)][1:])


def quoted(cell: str, most: int = 60) -> str:
    """A cell or a line for a message."""
    return repr(cell if len(cell) <= most else f"{cell[:most]}...")


def check_size(n_bytes: int = 0, width: int = 0) -> None:
    if width > MAX_COLUMNS:
        raise TableError(
            f"It has {width:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Check that it is not transposed, or save fewer columns."
        )
    if n_bytes > MAX_BYTES:
        raise TableError(
            f"It holds more than {MAX_BYTES // 2**30} GiB, the limit for a table read into memory. "
            "Take a sample of its rows, or read it in chunks."
        )
