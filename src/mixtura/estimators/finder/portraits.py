"""A name and a sentence for each group, from what sets it apart."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixtura._text import sentence
from mixtura.data.pooling import NAME as POOLED
from mixtura.estimators.finder.figures import amounts, figures, is_money, unit_of
from mixtura.estimators.finder.profile import CENTRES, SHARES, GroupProfile, Measure

MOST_TRAITS, MOST_DESCRIBED = 3, 3  # in a sentence
TELLING = 0.2  # against the other rows; of a weaker trait only the strongest is told
CHANCE = 1.5  # over the root of a group's rows: a strength that chance alone seldom gives
LONGEST_NAME = 60

YES, NO = {"yes", "true", "y"}, {"no", "false", "n", "0"}
_OUR_WORD = re.compile(
    r"(negative|high(er)?|low(er)?|much|a little|fairly|varied|uniform|not?|often|less|more|some) "
)


class Trait(NamedTuple):
    measure: Measure
    strength: float


@dataclass(frozen=True)
class Portraits:
    profile: GroupProfile
    units: dict[str, str]
    described: list[str]  # told of for every group, and never in a name, unless it is the target
    target: str | None = None
    laws: Sequence[str] = ()  # what names each group's law, if anything does

    def names(self) -> list[str]:
        """Two traits each, and where two groups share those, what tells them apart."""
        if (n_groups := len(self.profile.shares)) == 1:
            return ["All rows"]
        words = [self._words(group) for group in range(n_groups)]
        names = []
        for group, own in enumerate(words):
            twins = [g for g, other in enumerate(words) if g != group and {*own} == {*other}]
            name = ", ".join([*own, *(self._contrast(group, twins, own) if twins else [])])
            names.append(sentence(name) if _OUR_WORD.match(name) else name or "About average")
        return names

    def sentence(self, group: int) -> str:
        if len(self.profile.shares) == 1:
            return ""
        columns, loss = self.profile.by_column, self._loss(group)
        told = [trait.measure for trait in self.traits(group) if trait.measure.column != loss]
        told += [_headline(columns[name], group) for name in self.described[:MOST_DESCRIBED]]
        known = (each for each in told if not np.isnan(each.values[group]))
        clauses = "; ".join(dict.fromkeys(self._clause(each, group) for each in known))
        sentences = [self._of_loss(loss, group)] if loss else []
        return " ".join(sentences + [f"{sentence(clauses)}."] * bool(clauses))

    def highlights(self) -> list[str]:
        """For each described column, the groups at its two ends."""
        columns, sentences = self.profile.by_column, []
        for name in self.described[: MOST_DESCRIBED * (len(self.profile.shares) > 1)]:
            own = columns[name]
            measure = _headline(own, 0)
            values, cells = measure.values[:-1], figures(measure, unit_of(name, self.units))
            if sum(each.kind == "level" for each in own) > 2 or np.isnan(values).all():
                continue
            high, low = np.nanargmax(values), np.nanargmin(values)
            least = TELLING / 4 if measure.kind in SHARES else TELLING * (1 + (name == self.target))
            if np.ptp(measure.distances) < least or cells[high] == cells[low]:
                sentences += [f"The groups differ little in {name}."] * (name != self.target)
                continue
            what = (
                f"share with {_having(measure)}"
                if measure.kind in SHARES
                else f"{measure.label} {name}"
            )
            sentences.append(
                f"The {what} is highest in group {high} ({cells[high]}) and lowest in group {low} "
                f"({cells[low]})."
            )
        return sentences

    def traits(self, group: int) -> list[Trait]:
        """The strongest of each column, less those that repeat another's figures."""
        best = [
            max((Trait(each, self._strength(each, group)) for each in own), key=_by_strength)
            for name, own in self.profile.by_column.items()
            if name not in self.described or name == self.target
        ]
        size, total = self.profile.sizes[group], self.profile.sizes.sum()
        chance = CHANCE * np.sqrt(total / max(size * (total - size), 1))
        kept: list[Trait] = []
        for trait in sorted(best, key=_by_strength, reverse=True):
            is_telling = trait.strength >= max(
                TELLING if kept or self.target else TELLING / 4, min(chance, 0.5)
            )
            if is_telling and not any(_repeats(trait.measure, each.measure) for each in kept):
                kept.append(trait)
            if len(kept) == MOST_TRAITS:
                break
        return kept

    def _strength(self, measure: Measure, group: int) -> float:
        """Cliff's delta against the other rows. What a group has says more than what it lacks."""
        delta = measure.distances[group] / max(1 - self.profile.shares[group], 1e-9)
        if measure.kind in CENTRES:  # ranks may differ where the figures do not, or the other way
            return abs(delta) * (
                1 if delta * (measure.values[group] - measure.values[-1]) > 0 else 0.1
            )
        if measure.kind == "spread" and measure.column == self.target:  # its law tells of that
            return 0.0
        if measure.kind in ("missing", "spread") or measure.level == POOLED:
            return abs(delta) / 2
        return delta * 1.001 if delta > 0 else -0.6 * delta

    def _loss(self, group: int) -> str | None:
        """A column that is mostly above zero, as a profit is, but not in this group's sum."""
        signed = {each.column for each in self.profile.measures if each.kind == "negative"}
        losses = (name for name, own in self.profile.totals.items() if own[group] < 0 < own.sum())
        return min(signed.intersection(losses), key=[*self.profile.by_column].index, default=None)

    def _of_loss(self, name: str, group: int) -> str:
        """Only money, and what the user asked about, is known to be worth adding up."""
        unit, measures = unit_of(name, self.units), self.profile.by_column[name]
        share = next(self._clause(each, group) for each in measures if each.kind == "negative")
        told = self._clause(measures[0], group)
        if is_money(unit) or (name in self.described and unit != "%"):
            told = f"it adds up to {amounts([self.profile.totals[name][group]], unit)[0]}"
        return f"On balance its {name} is negative: {told}, and {share}."

    def _words(self, group: int) -> list[str]:
        loss, laws = self._loss(group), [law for law in self.laws[group : group + 1] if law]
        words = [f"negative {loss}"] * bool(loss) + (laws if loss != self.target else [])
        words += [
            self._word(each, group)
            for each, _ in self.traits(group)
            if each.column != loss and not (laws and each.column == self.target)
            if not (words and each.kind == "spread")
        ]
        return words[: 1 + (len(", ".join(words[:2])) <= LONGEST_NAME)]

    def _word(self, measure: Measure, group: int) -> str:
        levels = {each.level for each in self.profile.by_column[measure.column]} - {""}
        if levels == {"0", "1"} and measure.level:
            measure = measure._replace(level=str(measure.level == "1"))
        elif measure.level and {level.lower() for level in levels} <= {"y", "n"}:
            # Beside other levels these are only letters, as N is beside S.
            measure = measure._replace(level="yes" if measure.level.lower() == "y" else "no")
        return _word(measure, group)

    def _contrast(self, group: int, twins: list[int], said: list[str]) -> list[str]:
        def lead(measure: Measure) -> float:
            gaps = measure.distances[group] - measure.distances[twins]
            return float(max(gaps.min(), -gaps.max()) if measure.kind in CENTRES else gaps.min())

        measures = [
            each
            for each in self.profile.measures
            if each.column not in self.described and self._word(each, group) not in said
        ]
        if not measures or lead(best := max(measures, key=lead)) < TELLING / 2:
            return []
        if best.kind in CENTRES:
            return [f"{best.column} about {figures(best, self.units.get(best.column, ''))[group]}"]
        return [self._word(best, group)]

    def _clause(self, measure: Measure, group: int) -> str:
        cells, name = figures(measure, unit_of(measure.column, self.units)), measure.column
        if measure.kind not in SHARES:
            return f"{measure.label} {name} {cells[group]} ({cells[-1]} overall)"
        last = self.profile.by_column[name][-1]
        among = " of those with a value" * (last.kind == "missing" != measure.kind)
        share = {"100%": "all", "0%": "none"}.get(cells[group], cells[group])
        return f"{share}{among} have {_having(measure)} ({cells[-1]} overall)"


def _by_strength(trait: Trait) -> float:
    return round(trait.strength, 9)


def _repeats(one: Measure, other: Measure) -> bool:
    """Such as "no internet" in six columns, or sales beside gross sales."""
    if one.kind in CENTRES and other.kind in CENTRES:  # of two groups, all strong traits look alike
        return len(one.distances) > 3 and np.allclose(one.distances, other.distances, 0, 0.04)
    if one.kind in SHARES and other.kind in SHARES:
        return any(np.allclose(one.values, v, 0, 0.002) for v in (other.values, 1 - other.values))
    return False


def _headline(measures: list[Measure], group: int) -> Measure:
    """What one would ask of a column: its centre, its "yes", or the level that marks the group."""
    if not (levels := [each for each in measures if each.kind == "level"]):
        return measures[0]
    if len(levels) == 2:
        return the_yes(levels)
    return max(levels, key=lambda each: each.distances[group])


def the_yes(levels: list[Measure]) -> Measure:
    """Of two levels, the one that says that something is so, or else the rarer."""
    return min(
        levels,
        key=lambda each: (each.level.lower() in NO, each.level.lower() not in YES, each.values[-1]),
    )


def _having(measure: Measure) -> str:
    """What follows "60% have"."""
    if measure.kind == "level":
        return f"{measure.column} = {measure.level}"
    return f"{measure.column} {'= 0' if measure.kind == 'zero' else measure.label}"


def _word(measure: Measure, group: int) -> str:
    """A trait in two or three words. Columns and levels stay as the user wrote them."""
    name, level, is_more = measure.column, measure.level, measure.distances[group] > 0
    if measure.kind in CENTRES:
        reach = measure.distances * (1 if is_more else -1)
        n_beyond = (reach > reach[group] + TELLING / 2).sum()
        degree = "fairly " if 2 * n_beyond >= len(reach) - 1 else ""
        return f"{degree}{'high' if is_more else 'low'} {name}"
    if measure.kind == "spread":
        return f"{'varied' if is_more else 'uniform'} {name}"
    is_most = measure.values[group] >= 0.5
    if measure.kind == "zero":
        return f"{'no' if is_most else 'often no'} {name}" if is_more else f"some {name}"
    if measure.kind != "level":
        return f"{name} {('' if is_most else 'often ') if is_more else 'seldom '}{measure.label}"
    if level.lower() in (
        "yes",
        "true",
    ):  # a flag is named like what it flags: "smoker", "not alone"
        phrase = name
    elif level.lower() in ("no", "false"):
        if not is_more:
            return f"more often {name}"
        phrase = f"{'not' if level.lower() == 'false' else 'no'} {name}"
    elif name.lower() in re.sub(r"\W", "", level.lower()):
        phrase = level
    else:
        phrase = f"{level} {name}" if level[:1].isalpha() and len(level) > 2 else f"{name} {level}"
    if is_more:
        return phrase if is_most else f"often {phrase}"
    return f"{'not' if measure.values[group] < 0.1 else 'less often'} {phrase}"
