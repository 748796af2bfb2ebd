"""From a fitted finder to its summary."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from mixtura._text import counted, listing
from mixtura.estimators.finder.figures import amounts, exactly, figures, unit_of
from mixtura.estimators.finder.portraits import Portraits, the_yes
from mixtura.estimators.finder.profile import QUARTILES, Measure
from mixtura.estimators.finder.summary import Group, GroupSummary, ProfileLine
from mixtura.findings import Finding, Setting, Text, row
from mixtura.groups.grouping import STRAY, Grouping
from mixtura.groups.stability import STABLE

if TYPE_CHECKING:
    from mixtura.estimators.finder.estimator import GroupFinder

MOST_LEVELS = 4  # of one column, in the profile
MOST_STRAYS = 5  # that get a sentence
MOST_TERMS = 8
FEW_ROWS = 25
SEGMENTS = Setting("n_groups", 4)
_RESAMPLED = "when the rows are resampled"


def summarise(found: "GroupFinder") -> GroupSummary:
    profile, grouping, beneath = found.profile_, found.grouping_, found.mixture_.summary()
    target = found.parts_.roles.get("target")
    portraits = Portraits(profile, found.units_, found.parts_.asked, target, found.laws_.names)
    figures_of = (
        profile.sizes[:STRAY].tolist(),
        profile.shares.tolist(),
        grouping.stability.tolist(),
    )
    groups = [
        Group(g, name, portraits.sentence(g), law, size, share, stability, stability >= STABLE)
        for g, (name, law, size, share, stability) in enumerate(
            zip(portraits.names(), found.laws_.sentences, *figures_of, strict=True)
        )
    ]
    typical, strays = vars(found).get("_examples", (pd.DataFrame(), pd.DataFrame()))
    n_strays = int(profile.sizes[STRAY])
    return GroupSummary(
        "Groups",
        list(_choices(found)),
        [finding for finding in found.diagnostics_ if finding.kind != "unstable"],  # as `trust` is
        {"Components": _components(found), **beneath.tables, "Candidates": grouping.candidates},
        beneath.parameters,
        verdict=_verdict(grouping, found.n_rows_, target),
        trust=_trust(grouping, found.n_rows_, target if _has_one_class_each(found) else None),
        highlights=portraits.highlights() + found.laws_.fit,
        groups=groups,
        profile=list(_lines(found)),
        rules=found.rules_,
        n_strays=n_strays,
        typical=typical,
        strays=strays,
        stray_sentences=_of_strays(strays, found, n_strays),
    )


def _verdict(grouping: Grouping, n_rows: int, target: str | None) -> str:
    count, found, rows = len(grouping.stability), grouping.n_found, counted(n_rows, "row")
    by_law = "" if target is None else f", each with its own law for {target}"
    if found == 1:
        one = "are one population" if target is None else f"follow one law for {target}"
        if count == 1:
            return f"No groups: the {rows} {one}."
        return f"The {rows} {one}, cut into {count} segments as asked."
    doubt = " but unstable" * bool(count == found and (grouping.stability < STABLE).all())
    kind = f"{found} {grouping.verdict}{doubt} groups{by_law}"
    if count == found:
        return f"The {rows} fall into {kind}."
    change = f"cut further into {count} segments" if count > found else f"joined into {count}"
    return f"The {rows} fall into {kind}, {change} as asked."


def _has_one_class_each(found: "GroupFinder") -> bool:
    return is_classifier(found.mixture_) and "groups" not in found.parts_.roles


def _trust(grouping: Grouping, n_rows: int, classes: str | None) -> Text:
    """`classes` names a target that has too little in each row to show groups."""
    count, found = len(grouping.stability), grouping.n_found
    if count == 1 and classes is not None:
        return Text(
            "One class for each row cannot tell several laws from one, so no more were sought. To "
            f"find groups in the other columns and compare their {classes}, replace the target by ",
            Setting("describe", [classes]),
            ".",
        )
    if count == found == 1:
        if n_rows < FEW_ROWS:
            return Text(
                "So few rows can show only the plainest groups. Any others would go unseen."
            )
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
    steady = f"{'Both' if count == 2 else 'All'} are stable: they come back {_RESAMPLED}."
    return Text(borders, " ", "".join(instability(grouping.stability)) or steady)


def instability(stability: np.ndarray) -> list[Finding]:
    if not (shaky := np.flatnonzero(stability < STABLE).tolist()):
        return []
    if len(shaky) == len(stability):
        said = f"The groups are unstable: they change {_RESAMPLED}."
        return [Finding("unstable", said, "Take them as one view among several.")]
    if len(shaky) == 1:
        said = f"Group {shaky[0]} is unstable: it changes {_RESAMPLED}."
        return [Finding("unstable", said, "Do not rely on it.")]
    said = f"Groups {listing(shaky, 20)} are unstable: they change {_RESAMPLED}."
    return [Finding("unstable", said, "Do not rely on them.")]


def _lines(found: "GroupFinder") -> Iterator[ProfileLine]:
    for name, own in found.profile_.by_column.items():
        fitted = name in found.columns_ or name == found.parts_.roles.get("target")
        asked = name in found.parts_.asked
        unit = unit_of(name, found.units_)
        for each in _worth_a_line(own):
            yield ProfileLine(
                name, each.label, figures(each, unit), each.distances.tolist(), fitted, asked
            )
        if ends := [each.values[-1] for each in own if each.kind in QUARTILES]:
            yield ProfileLine(
                name, "middle half", [" to ".join(amounts(ends, unit))] * 2, [0], fitted, asked
            )


def _worth_a_line(measures: list[Measure]) -> list[Measure]:
    """Of two levels one says it all. Of many, those that differ most, or else the commonest."""
    levels = [each for each in measures if each.kind == "level"]
    levels = [the_yes(levels)] if len(levels) == 2 else levels
    levels.sort(key=lambda each: (-np.abs(each.distances).max().round(2), -each.values[-1]))
    kept = {each.level for each in levels[:MOST_LEVELS]}
    measures = [each for each in measures if each.kind not in QUARTILES]
    return [each for each in measures if each.kind != "level" or each.level in kept]


def _of_strays(strays: pd.DataFrame, found: "GroupFinder", n_strays: int) -> list[str]:
    sentences: list[str] = []
    for position, column, value, usual, nearest in strays.head(MOST_STRAYS).itertuples():
        unit = unit_of(column, found.units_)
        is_whole = isinstance(value, float) and value and value.is_integer()
        if is_whole and isinstance(usual, float) and abs(usual) >= 1:
            usual = float(round(usual))
        value = repr(value) if isinstance(value, str) else _cell(value, unit)
        usual = repr(usual) if isinstance(usual, str) else amounts([usual], unit)[0]
        where = f" in group {nearest}, the nearest" * (found.n_groups_ > 1)
        is_law = column == found.parts_.roles.get("target") and found._has_amounts()
        against = f", where {usual} is usual{' for such a row' * is_law}{where}" * bool(usual)
        sentences.append(Text("In ", row(position), f", {column} is {value}{against}."))
    rest = n_strays - len(sentences)
    return sentences + [f"And {rest:,} more."] * bool(sentences and rest)


def _cell(value: float, unit: str) -> str:
    return exactly(round(value) if abs(value) >= 1000 else float(f"{value:.4g}"), unit)


def _choices(found: "GroupFinder") -> Iterator[str]:
    by_reason: dict[str, list[str]] = {}
    for name, why in found.left_out_.items():
        by_reason.setdefault(why, []).append(repr(name))
    for why, names in by_reason.items():
        yield f"Left out {listing(names)},{' each' * (len(names) > 1)} because {why}."
    yield from found.schema_.notes
    yield from found.grouping_.choices
    if weights := found.parts_.roles.get("weights"):
        yield f"Shares and the profile are weighted by {weights!r}."
    if subject := found.parts_.roles.get("groups"):
        yield f"Rows with the same {subject!r} are in the same group, unless they are strays."
        if n_subjects := found.mixture_.n_subjects_:
            rows = counted(found.mixture_.fit_.n_rows, "row")
            yield f"The fit had {rows} from {counted(n_subjects, 'subject')}."
    if (n_sampled := found.profile_.n_sampled) < found.n_rows_:
        yield f"The profile and the rules rest on {counted(n_sampled, 'row')}, drawn at random."


def _components(found: "GroupFinder") -> pd.DataFrame:
    """Their groups, and the estimates that place them, in the order of the profile."""
    fit, order = found.mixture_.fit_, [*found.profile_.by_column]
    terms = [term for term in fit.model.family.terms(fit.params.components) if term.locates]
    terms.sort(key=lambda term: order.index(term.column) if term.column in order else -1)
    table = {
        "component": np.arange(len(fit.shares)),
        "group": found.group_of_,
        "weight": fit.shares,
    }
    return pd.DataFrame(table | {term.name: term.values for term in terms[:MOST_TERMS]})
