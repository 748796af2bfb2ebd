"""What ``summary()`` returns: sentences, findings and tables that print well anywhere."""

import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from typing import Self

import numpy as np
import pandas as pd

from mixtura._text import printable
from mixtura.findings import Finding, Setting, Text, worded

WIDTH = 100
MOST_LINES = 150  # of a table that a summary prints; `parameters` has them all


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """An account of a fitted model, for a terminal, a notebook or a page.

    Attributes
    ----------
    title : str
    sentences : sequence of str
        What was found, in plain words.
    findings : sequence of str
        Anything suspect.
    tables : mapping of str to DataFrame
        By heading. Their indexes are not shown.
    parameters : DataFrame
        The model's estimates, one to a row.
    """

    title: str
    sentences: Sequence[str]
    findings: Sequence[str] = ()
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    parameters: pd.DataFrame = field(default_factory=pd.DataFrame)

    def worded(self, word: Callable[[Setting], str]) -> Self:
        """A copy in which settings and rows are put as `word` puts them."""

        def put(text: str) -> str:
            if isinstance(text, Finding):
                return text.but(statement=put(text.statement), remedy=put(text.remedy))
            return worded(text, word) if isinstance(text, Text) else text

        return replace(
            self,
            sentences=list(map(put, self.sentences)),
            findings=list(map(put, self.findings)),
        )

    def __repr__(self) -> str:
        parts = [printable(self.title), "\n".join(map(wrapped, self.sentences))]
        if self.findings:
            parts.append("\n".join(["Take care", *(wrapped(f"- {f}") for f in self.findings)]))
        parts += [f"{printable(name)}\n{text_table(table)}" for name, table in self.tables.items()]
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        parts = [f"<h3>{escape(self.title)}</h3>", *(f"<p>{escape(s)}</p>" for s in self.sentences)]
        if self.findings:
            items = "".join(f"<li>{escape(finding)}</li>" for finding in self.findings)
            parts.append(f"<h4>Take care</h4><ul>{items}</ul>")
        for name, table in self.tables.items():
            parts.append(
                f"<h4>{escape(name)}</h4>{formatted(table).to_html(index=False, border=0)}"
            )
        # These classes keep a notebook from typesetting a column named $x$.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def abridged(heading: str, table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """As one of a summary's `tables`."""
    if len(table) > MOST_LINES:
        heading += f" (the first {MOST_LINES} of {len(table):,})"
    return {heading: table.head(MOST_LINES)}


def number(value: float) -> str:
    """Four significant digits, or two decimals where that shows more. NaN is left blank."""
    if np.isnan(value):
        return ""
    return f"{value:.2f}" if 100 <= abs(value) < 1e13 else f"{value + 0.0:.4g}"


def formatted(table: pd.DataFrame) -> pd.DataFrame:
    """The table with every cell and heading as printable text."""

    def cell(value: object) -> str:
        if isinstance(value, float):
            return number(value)
        return "" if value is None else printable(value)

    return table.astype(object).map(cell).rename(columns=printable)


def text_table(table: pd.DataFrame) -> str:
    """Aligned columns: numbers to the right, words to the left."""
    columns = []
    for (heading, cells), dtype in zip(formatted(table).items(), table.dtypes, strict=True):
        texts = [str(heading), *cells]
        pad = str.rjust if dtype.kind in "iuf" else str.ljust
        width = max(map(len, texts))
        columns.append([pad(text, width) for text in texts])
    return "\n".join("  " + "  ".join(line).rstrip() for line in zip(*columns, strict=True))


def wrapped(text: str) -> str:
    """A flag stays on one line with its value, so that it can be copied."""
    glued = re.sub(r"(?<= )(--[a-z-]+|-k) ", "\\1\0", printable(text))
    lines = textwrap.fill(glued, WIDTH, subsequent_indent="  ", break_on_hyphens=False)
    return lines.replace("\0", " ")
