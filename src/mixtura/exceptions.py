"""The warning and the error that are ours."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from inspect import currentframe
from itertools import takewhile
from traceback import walk_stack
from typing import Any
from warnings import warn

from mixtura import findings
from mixtura.findings import Text


class FitWarning(UserWarning):
    """A fit finished, but something about it is suspect. ``diagnostics_`` has the same text."""


class RowError(ValueError):
    """A value that cannot be used, in a known row.

    The message is ``"{problem} in row {row}. {remedy}"``, with ``row`` a position from 0.
    The parts stay apart so that a caller who numbers rows otherwise, as a file does, can say so.
    """

    def __init__(self, problem: str, row: int, remedy: str) -> None:
        self.problem, self.row, self.remedy = problem, int(row), remedy
        super().__init__(Text(problem, " in ", findings.row(row), ". ", remedy))

    def __reduce__(self) -> tuple[type["RowError"], tuple[str, int, str]]:
        return type(self), (self.problem, self.row, self.remedy)

    def at(self, row: int) -> "RowError":
        """The same error under another row number."""
        return RowError(self.problem, row, self.remedy)


@contextmanager
def rows_at(positions: Any) -> Iterator[None]:
    """For work on some rows of a table: an error names its row by these positions in the whole."""
    try:
        yield
    except RowError as error:
        raise error.at(positions[error.row]) from None


def warn_of(diagnostics: Iterable[str]) -> None:
    """Raise a FitWarning for each finding, from the line that called into this package."""
    for finding in diagnostics:
        modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
        depth = len(list(takewhile(lambda name: name.startswith("mixtura."), modules)))
        warn(finding, FitWarning, stacklevel=depth + 1)
