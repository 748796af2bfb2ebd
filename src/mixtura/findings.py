"""Sentences that are data too, so that nothing has to parse them."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Self


class Setting(NamedTuple):
    """Something for the user to set, which is a parameter in Python and a flag on the command line.

    ``Setting("max_iter")`` reads ``max_iter``, and ``Setting("covariance_type", "diag")`` reads
    ``covariance_type='diag'``. Where Python puts it otherwise, say how:
    ``Setting("model", "NaiveBayes", python="NaiveBayes")``.
    """

    name: str
    value: Any = None
    python: str = ""

    def __str__(self) -> str:
        return self.python or (self.name if self.value is None else f"{self.name}={self.value!r}")


class Text(str):
    """Words and settings, joined as they read in Python.

    It is also the message of an error that advises a setting:
    ``ValueError(Text("Raise ", Setting("max_iter"), "."))``. An f-string keeps only the words.
    """

    parts: tuple[str | Setting, ...]

    def __new__(cls, *parts: str | Setting) -> Self:
        text = super().__new__(cls, "".join(map(str, parts)))
        flat: list[str | Setting] = []
        for part in parts:
            for each in part.parts if isinstance(part, Text) else [part]:
                joins = flat and isinstance(flat[-1], str) and isinstance(each, str)
                flat.append(f"{flat.pop()}{each}" if joins else each)  # however the words were cut
        text.parts = tuple(flat)
        return text


class Finding(Text):
    """Something suspect about a fit. It prints and compares as its sentences.

    Attributes
    ----------
    kind : str
        A short name for programs to test, such as "collapsed" or "not_converged".
    statement, remedy : Text
        What is wrong, and what to do about it. The remedy may be empty.
    component : int or None
    column : str or None
    rows : tuple of int
        Positions from 0, where it concerns a few rows.
    """

    kind: str
    statement: Text
    remedy: Text
    component: int | None
    column: str | None
    rows: tuple[int, ...]

    def __new__(
        cls,
        kind: str,
        statement: str,
        remedy: str = "",
        component: int | None = None,
        column: str | None = None,
        rows: Iterable[int] = (),
    ) -> Self:
        finding = super().__new__(cls, statement, *([" ", remedy] if remedy else []))
        finding.kind, finding.statement, finding.remedy = kind, Text(statement), Text(remedy)
        finding.component = None if component is None else int(component)
        finding.column, finding.rows = column, tuple(map(int, rows))
        return finding

    def __getnewargs__(self) -> tuple[Any, ...]:
        return tuple(self.fields().values())

    def fields(self) -> dict[str, Any]:
        names = "kind", "statement", "remedy", "component", "column", "rows"
        return {name: getattr(self, name) for name in names}

    def but(self, **changes: Any) -> "Finding":
        """A copy with some fields changed."""
        return Finding(**self.fields() | changes)


def row(position: int) -> Setting:
    """A row, which is a position from 0 in Python and a line of the file on the command line."""
    return Setting("row", int(position), python=f"row {position}")


def message_of(error: BaseException) -> Text:
    """What an error says, with its settings and rows still apart from the words."""
    said = error.args[0] if len(error.args) == 1 else None
    return Text(said if isinstance(said, Text) else str(error))


def worded(text: str, word: Callable[[Setting], str]) -> str:
    """The text, with each of its settings put as `word` puts it."""
    parts = Text(text).parts
    return "".join(word(part) if isinstance(part, Setting) else part for part in parts)
