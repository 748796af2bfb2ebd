"""Who the groups are, in words and tables that a manager can read."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from mixtura._text import counted, listing, printable
from mixtura.estimators.finder.figures import exactly, figures, percent
from mixtura.estimators.finder.portraits import NO
from mixtura.estimators.finder.profile import GroupProfile, Measure
from mixtura.estimators.finder.rules import Rule
from mixtura.estimators.summary import WIDTH, Summary, formatted, text_table, wrapped
from mixtura.findings import Setting, Text, row, worded
from mixtura.groups.grouping import Grouping
from mixtura.groups.stability import STABLE

MOST_LEVELS = 4  # of one column, in the profile
MOST_COLUMNS = 12  # of the profile in a terminal, besides those that were asked for
MOST_STRAYS = 5  # that are printed
FAR = 0.25  # a distance that is marked
SEGMENTS = Setting("n_groups", 4)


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


class Line(NamedTuple):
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
    groups : list of Group
    profile : list of Line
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
    groups: list[Group]
    profile: list[Line]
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

    def worded(self, word: Callable[[Setting], str]) -> Self:
        strays = [worded(each, word) for each in self.stray_sentences]
        return replace(super().worded(word), trust=worded(self.trust, word), stray_sentences=strays)

    def __repr__(self) -> str:
        parts = [f"{wrapped(self.verdict)}\n{wrapped(self.trust)}"]
        if self.findings:
            parts.append(_section("Take care", [f"- {each}" for each in self.findings]))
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
        if (candidates := self.tables.get("Candidates")) is not None:
            parts.append(f"Candidates\n{text_table(_near_chosen(candidates))}")
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        parts = [f"<h3>{escape(self.verdict)}</h3><p>{escape(self.trust)}</p>"]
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
            if isinstance(value, float):
                return (
                    ""
                    if np.isnan(value)
                    else f"{value:.6g}"
                    if abs(value) < 1e6
                    else f"{value:.0f}"
                )
            return "" if value is None or value is pd.NA else str(value)

        return self.typical.astype(object).map(cell).reset_index("group", allow_duplicates=True)

    def _shown(self) -> tuple[list[Line], str]:
        """The lines that are printed, and a note on them."""
        columns = list(dict.fromkeys(line.column for line in self.profile if not line.asked))
        lines = [line for line in self.profile if line.column not in columns[MOST_COLUMNS:]]
        notes = ["▲ and ▼ mark what is well above or below the whole."] * (len(self.groups) > 1)
        notes += ["* Not used to find the groups."] * any(not line.fitted for line in lines)
        if rest := columns[MOST_COLUMNS:]:
            notes.append(f"Not shown: {listing(rest)}.")
        return lines, " ".join(notes)

    def _rows_of_profile(self, lines: list[Line]) -> Iterator[tuple[list[str], list[float]]]:
        """Cells, and how far each is from the whole. The headings come first."""
        numbers = range(len(self.groups) if len(self.groups) > 1 else 0)
        yield ["", "", *(f"group {g}" for g in numbers), "all"], [0.0] * (len(numbers) + 3)
        for line, above in zip(lines, [None, *lines], strict=False):
            is_new = above is None or above.column != line.column
            name = (line.column + "*" * (not line.fitted)) * is_new
            cells = [name, line.label, *(line.cells[g] for g in numbers), line.cells[-1]]
            yield list(map(printable, cells)), [0, 0, *(line.distances[g] for g in numbers), 0]

    def _profile_as_text(self) -> str:
        lines, note = self._shown()
        rows = [
            [
                *map(_cut, cells[:2]),
                *(c + _mark(d) for c, d in zip(cells[2:], far[2:], strict=True)),
            ]
            for cells, far in self._rows_of_profile(lines)
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        pads = [str.ljust] * 2 + [str.rjust] * (len(widths) - 2)
        table = [
            "  "
            + " ".join(pad(c, w + 1) for pad, c, w in zip(pads, row, widths, strict=True)).rstrip()
            for row in rows
        ]
        return "\n".join(["Profile", *table, *([wrapped(f"  {note}")] if note else [])])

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


def _cut(text: str, most: int = 32) -> str:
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


def verdict_of(grouping: Grouping, n_rows: int, target: str | None) -> str:
    count, found, rows = len(grouping.stability), grouping.n_found, counted(n_rows, "row")
    by_law = "" if target is None else f", each with its own law for {target}"
    if found == 1:
        one = "are one population" if target is None else f"follow one law for {target}"
        if count == 1:
            return f"No groups: the {rows} {one}."
        return f"The {rows} {one}, cut into {count} segments as asked."
    kind = f"{found} {grouping.verdict} groups{by_law}"
    if count == found:
        return f"The {rows} fall into {kind}."
    change = f"cut further into {count} segments" if count > found else f"joined into {count}"
    return f"The {rows} fall into {kind}, {change} as asked."


def trust_in(grouping: Grouping) -> Text:
    count, found = len(grouping.stability), grouping.n_found
    if count == found == 1:
        return Text(
            "No division explains them clearly better than one population does, though groups "
            "that are small or close could go unseen. To cut segments all the same, ask for ",
            SEGMENTS,
            ".",
        )
    if count == 1:
        return Text("Leave out ", Setting("n_groups"), " to see them.")
    if count > found:
        borders = "They are cuts, not natural groups: other borders would do about as well."
        borders = borders if found == 1 else "Some of the borders are cuts, not natural ones."
    elif grouping.verdict == "distinct":
        borders = "Few rows lie between the groups."
    else:
        borders = "The groups shade into one another, so a row near a border could be in either."
    return Text(borders, " ", steadiness(grouping.stability))


def steadiness(stability: np.ndarray) -> str:
    shaky = np.flatnonzero(stability < STABLE).tolist()
    when = "when the rows are resampled"
    if not shaky:
        return f"{'Both' if len(stability) == 2 else 'All'} are stable: they come back {when}."
    if len(shaky) == len(stability):
        return f"They are unstable: they change {when}, so take them as one view among several."
    if len(shaky) == 1:
        return f"Group {shaky[0]} is unstable: it changes {when}, so do not rely on it."
    return f"Groups {listing(shaky, 20)} are unstable: they change {when}, so do not rely on them."


def lines_of(
    profile: GroupProfile, units: dict[str, str], fitted: Sequence[str], asked: Sequence[str]
) -> list[Line]:
    return [
        Line(
            name,
            each.label,
            figures(each, units.get(name, "")),
            each.distances.tolist(),
            name in fitted,
            name in asked,
        )
        for name, own in profile.by_column().items()
        for each in _worth_a_line(own)
    ]


def _worth_a_line(measures: list[Measure]) -> list[Measure]:
    """Of two levels one says it all. Of many, those that differ most, or else the commonest."""
    levels = [each for each in measures if each.kind == "level"]
    if len(levels) == 2:
        levels = [min(levels, key=lambda each: (each.level.lower() in NO, each.values[-1]))]
    ranked = sorted(levels, key=lambda m: (-np.abs(m.distances).max().round(2), -m.values[-1]))
    kept = {each.level for each in ranked[:MOST_LEVELS]}
    return [each for each in measures if each.kind != "level" or each.level in kept]


def stray_sentences(strays: pd.DataFrame, units: dict[str, str], n_strays: int) -> list[str]:
    def shown(value: float | str, unit: str, digits: int) -> str:
        return (
            repr(value) if isinstance(value, str) else exactly(float(f"{value:.{digits}g}"), unit)
        )

    sentences: list[str] = []
    for position, column, value, usual in strays.head(MOST_STRAYS).itertuples():
        unit = units.get(column, "")
        against = f"{shown(value, unit, 6)}, against a usual {shown(usual, unit, 4)}"
        sentences.append(Text("In ", row(position), f", {column} is {against}."))
    return sentences + [f"And {n_strays - len(sentences):,} more."] * (
        0 < len(sentences) < n_strays
    )
