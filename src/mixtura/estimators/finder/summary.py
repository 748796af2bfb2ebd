"""Who the groups are, in words and tables that a manager can read."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from mixtura._text import counted, listing, printable
from mixtura.estimators.finder.figures import percent
from mixtura.estimators.finder.rules import Rule
from mixtura.estimators.summary import WIDTH, Summary, formatted, text_table, wrapped
from mixtura.findings import Setting, worded

MOST_COLUMNS = 10  # of the profile in a terminal, besides those that were asked for
FAR = 0.25  # a distance that is marked
ALIKE = 0.1  # a column with no greater distance is the same in every group


class Group(NamedTuple):
    number: int
    name: str
    sentence: str
    law: str  # empty without a target
    n_rows: int
    share: float
    stability: float
    stable: bool

    @property
    def size(self) -> str:
        steadiness = f"stability {np.floor(100 * self.stability + 1e-9) / 100:.2f}"
        steadiness = steadiness if self.stable else f"unstable: {steadiness}"
        return f"{counted(self.n_rows, 'row')}, {percent(self.share)}; {steadiness}"


class ProfileLine(NamedTuple):
    """Of the profile."""

    column: str
    label: str  # such as "median", or a level
    cells: list[str]  # each group's, and then the whole table's
    distances: list[float]  # each group's from the whole, from -1 to 1
    fitted: bool
    asked: bool  # as the target, or to be described


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class GroupSummary(Summary):
    """The fields of a plain `Summary` hold the detail, which comes last.

    Attributes
    ----------
    verdict, trust : str
        What was found, and how far to rely on it.
    highlights : list of str
        Where the target and the described columns are highest and lowest.
    groups : list of Group
    profile : list of ProfileLine
        The most telling columns first.
    rules : list of Rule
    rules_right : float
        The share of rows that the rules put in their own group; NaN without rules.
    n_strays : int
    typical, strays : DataFrame
        As from `GroupFinder.typical_rows` and `stray_rows`. Empty for a finder from a file.
    """

    verdict: str
    trust: str
    highlights: list[str]
    groups: list[Group]
    profile: list[ProfileLine]
    rules: list[Rule]
    n_strays: int
    typical: pd.DataFrame = field(default_factory=pd.DataFrame)
    strays: pd.DataFrame = field(default_factory=pd.DataFrame)
    stray_sentences: Sequence[str] = ()

    @property
    def rules_right(self) -> float:
        rows = [rule.n_rows for rule in self.rules]
        return (
            float(np.average([rule.right for rule in self.rules], weights=rows)) if rows else np.nan
        )

    @property
    def is_crowded(self) -> bool:
        """Whether the groups are first only listed, so that one screen has them all."""
        return len(self.groups) > (3 if self.groups[0].law else 5)

    def worded(self, word: Callable[[Setting], str]) -> Self:
        strays = [worded(each, word) for each in self.stray_sentences]
        return replace(super().worded(word), trust=worded(self.trust, word), stray_sentences=strays)

    def __repr__(self) -> str:
        parts = [_section(wrapped(self.verdict), [self.trust, *self.highlights])]
        if self.findings:
            parts.append(_section("Take care", [f"- {each}" for each in self.findings]))
        if self.is_crowded:
            parts.append("\n".join(wrapped(self._heading(group)) for group in self.groups))
        for group in self._told:
            lines = [wrapped(self._heading(group))]
            parts.append(
                "\n".join(lines + [wrapped(f"  {s}") for s in (group.sentence, group.law) if s])
            )
        parts.append(self._profile_as_text())
        if self.rules:
            parts.append(
                _section(self._rules_heading, [f"- {each}" for each in self._rule_sentences()])
            )
        if len(self.typical):
            parts.append(f"Typical rows\n{_narrowed(self._typical_table())}")
        if self.n_strays:
            parts.append(
                _section(self._strays_heading, [f"- {each}" for each in self.stray_sentences])
            )
        parts.append(_section("What was chosen, and why", [f"- {each}" for each in self.sentences]))
        parts.append(f"Estimates of the components\n{_narrowed(self.tables['Components'])}")
        if len(candidates := self.tables["Candidates"]) > 1:
            parts.append(f"Candidates\n{text_table(_near_chosen(candidates))}")
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        parts = [f"<h3>{escape(self.verdict)}</h3>"]
        parts += [f"<p>{escape(text)}</p>" for text in (self.trust, *self.highlights)]
        if self.findings:
            parts.append(_items("Take care", self.findings))
        for group in self._told:
            text = escape(f"{group.sentence} {group.law}")
            parts.append(f"<p><b>{escape(self._heading(group))}</b><br>{text}</p>")
        parts.append(self._profile_as_html())
        if self.rules:
            parts.append(_items(self._rules_heading, list(self._rule_sentences())))
        if len(self.typical):
            rows = formatted(self._typical_table()).to_html(index=False, border=0)
            parts.append(f"<h4>Typical rows</h4>{rows}")
        if self.n_strays:
            parts.append(_items(self._strays_heading, self.stray_sentences))
        detail = Summary(self.title, self.sentences, (), self.tables)._repr_html_()
        parts.append(f"<details><summary>What was chosen, and why</summary>{detail}</details>")
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    @property
    def _told(self) -> list[Group]:
        return [group for group in self.groups if len(self.groups) > 1 or group.law]

    def _heading(self, group: Group) -> str:
        if len(self.groups) == 1:
            return "The law"
        return f"Group {group.number}: {group.name} ({group.size})"

    @property
    def _rules_heading(self) -> str:
        return f"Rules of thumb, right for {percent(self.rules_right)} of the rows"

    def _rule_sentences(self) -> Iterator[str]:
        for rule in self.rules:
            score = f"{counted(rule.n_rows, 'row')}, {percent(rule.right)} right"
            yield f"Group {rule.group} if {' and '.join(rule.conditions)} ({score})."

    @property
    def _strays_heading(self) -> str:
        return f"{counted(self.n_strays, 'stray row')}, with the label -1"

    def _typical_table(self) -> pd.DataFrame:
        def cell(value: object) -> str:
            if pd.isna(value):
                return ""
            if isinstance(value, float):
                return f"{value:.6g}" if abs(value) < 1e6 else f"{value:.0f}"
            return str(value)

        table = self.typical.astype(object).map(cell)
        return table.reset_index("group", drop=len(self.groups) == 1, allow_duplicates=True)

    def _shown(self) -> tuple[list[ProfileLine], str]:
        """The lines that are printed, and a note on them."""
        several, farthest = len(self.groups) > 1, dict[str, float]()
        for line in (line for line in self.profile if not line.asked):
            farthest[line.column] = max(farthest.get(line.column, 0), *map(abs, line.distances))
        alike = [name for name, distance in farthest.items() if several and distance < ALIKE]
        alike = alike if len(alike) < len(farthest) else []
        rest = [name for name in farthest if name not in alike][MOST_COLUMNS * (2 - several) :]
        lines: list[ProfileLine] = []
        for line in (line for line in self.profile if line.column not in {*alike, *rest}):
            # A level such as "no internet" may stand in many columns, and is one fact.
            is_repeat = several and any(line[1:4] == earlier[1:4] for earlier in lines)
            has_others = sum(line.column == other.column for other in self.profile) > 1
            lines += [] if is_repeat and has_others else [line]
        notes = ["▲ and ▼ mark what is well above or below the whole."] * several
        notes += ["* Not used in the search."] * any(not line.fitted for line in lines)
        notes += [f"Not shown: {listing(rest)}."] * bool(rest)
        notes += [f"Much the same in every group: {listing(alike)}."] * bool(alike)
        return lines, " ".join(notes)

    def _rows_of_profile(self, lines: list[ProfileLine]) -> Iterator[tuple[list[str], list[float]]]:
        """Cells, and how far each is from the whole. The headings come first."""
        numbers = range(len(self.groups) if len(self.groups) > 1 else 0)
        yield ["", "", *(f"group {g}" for g in numbers), "all"], [0.0] * (len(numbers) + 3)
        for line, above in zip(lines, [None, *lines], strict=False):
            is_new = above is None or above.column != line.column
            name = (line.column + "*" * (not line.fitted)) * is_new
            cells = [name, line.label, *(line.cells[g] for g in numbers), line.cells[-1]]
            yield list(map(printable, cells)), [0, 0, *(line.distances[g] for g in numbers), 0]

    def _profile_as_text(self) -> str:
        """With too many groups for one line, in several panels."""
        lines, note = self._shown()
        rows = [
            [*map(_cut, cells[:2]), *map(str.__add__, cells[2:], map(_mark, far[2:]))]
            for cells, far in self._rows_of_profile(lines)
        ]
        names, labels, *groups, whole = (
            [(str.ljust if j < 2 else str.rjust)(cell, max(map(len, column))) for cell in column]
            for j, column in enumerate(zip(*rows, strict=True))
        )
        room = WIDTH - sum(len(column[0]) + 1 for column in (names, labels, whole)) - 2
        abreast = max(room // (max((len(column[0]) for column in groups), default=0) + 1), 1)
        panels = [
            zip(names, labels, *(groups[g] for g in part), whole, strict=True)
            for part in np.array_split(np.arange(len(groups)), -(-len(groups) // abreast) or 1)
        ]
        text = "\n\n".join("\n".join(f"  {' '.join(r)}".rstrip() for r in each) for each in panels)
        return "\n".join(["Profile", text, *([wrapped(f"  {note}")] if note else [])])

    def _profile_as_html(self) -> str:
        lines, note = self._shown()
        (headings, _), *rows = self._rows_of_profile(lines)

        def cell(text: str, distance: float, is_name: bool) -> str:
            colour = "230,130,20" if distance > 0 else "40,120,200"
            shade = f"background:rgba({colour},{min(abs(distance), 0.7):.2f})"
            style = "text-align:left" if is_name else shade
            return f'<td style="{style}">{escape(text)}{_mark(distance).strip()}</td>'

        head = "".join(f"<th>{escape(text)}</th>" for text in headings)
        is_name = [j < 2 for j in range(len(headings))]
        body = "".join(f"<tr>{''.join(map(cell, *row, is_name))}</tr>" for row in rows)
        return f"<h4>Profile</h4><table><tr>{head}</tr>{body}</table><p>{escape(note)}</p>"


def _mark(distance: float) -> str:
    return " " if abs(distance) < FAR else "▲" if distance > 0 else "▼"


def _cut(text: str, most: int = 28) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _section(heading: str, lines: Sequence[str]) -> str:
    return "\n".join([heading, *map(wrapped, lines)])


def _items(heading: str, texts: Sequence[str]) -> str:
    items = "".join(f"<li>{escape(text)}</li>" for text in texts)
    return f"<h4>{escape(heading)}</h4><ul>{items}</ul>"


def _narrowed(table: pd.DataFrame) -> str:
    """As many of its columns as a terminal holds."""
    texts = (text_table(table.iloc[:, :n]) for n in range(min(table.shape[1], MOST_COLUMNS), 1, -1))
    fits = (text for text in texts if max(map(len, text.splitlines())) <= WIDTH)
    return next(fits, text_table(table.iloc[:, :2]))


def _near_chosen(candidates: pd.DataFrame) -> pd.DataFrame:
    """One component, and the chosen number with its neighbours."""
    place, chosen = np.arange(len(candidates)), candidates["chosen"].to_numpy()
    table = candidates.assign(chosen=np.where(chosen, "chosen", "")).rename(
        columns={"chosen": "note"}
    )
    return table[(place == 0) | (np.abs(place - chosen.argmax()) <= 1)]
