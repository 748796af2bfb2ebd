"""A name and a sentence for each group, from what sets it apart."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixtura._text import sentence
from mixtura.estimators.finder.figures import figures
from mixtura.estimators.finder.profile import CENTRES, SHARES, GroupProfile, Measure

MOST_TRAITS, MOST_DESCRIBED = 3, 3  # in a sentence
TELLING = 0.2  # against the other rows; of a weaker trait only the strongest is told
LONGEST_NAME = 60

YES, NO = {"yes", "true", "y", "1"}, {"no", "false", "n", "0"}
_EARNINGS = re.compile(r"profit|margin|earnings|net.?income|\bp.?n?l\b|ebit|gewinn", re.IGNORECASE)


class Trait(NamedTuple):
    measure: Measure
    strength: float


@dataclass(frozen=True)
class Portraits:
    profile: GroupProfile
    units: dict[str, str]
    described: list[str]  # told of for every group, and never in a name

    def names(self) -> list[str]:
        """Two traits each, and a third where that tells two groups apart."""
        if (n_groups := len(self.profile.shares)) == 1:
            return ["All rows"]
        words = [self._words(group) for group in range(n_groups)]
        short = [own[: 1 + (len(", ".join(own[:2])) <= LONGEST_NAME)] for own in words]
        chosen = [
            full if sum({*own} == {*other} for other in short) > 1 else own
            for own, full in zip(short, words, strict=True)
        ]
        return [", ".join(own) or "Like the whole table" for own in chosen]

    def sentence(self, group: int) -> str:
        columns = self.profile.by_column()
        if len(self.profile.shares) == 1:
            return ""
        told = [self._loss(group), *(trait.measure for trait in self.traits(group))]
        told += [
            _headline(columns[name])
            for name in self.described[:MOST_DESCRIBED]
            if columns.get(name)
        ]
        clauses = [
            self._clause(measure, group)
            for measure in told
            if measure is not None and not np.isnan(measure.values[group])
        ]
        opening = "It loses money: " if told[0] is not None else ""
        text = opening + "; ".join(dict.fromkeys(clauses))
        return f"{sentence(text)}." if text else ""

    def traits(self, group: int) -> list[Trait]:
        """The strongest of each column, less those that repeat another's figures."""
        best = [
            max((Trait(each, self._strength(each, group)) for each in own), key=_by_strength)
            for name, own in self.profile.by_column().items()
            if name not in self.described
        ]
        kept: list[Trait] = []
        for trait in sorted(best, key=_by_strength, reverse=True):
            is_telling = trait.strength >= (TELLING if kept else TELLING / 4)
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
        if measure.kind == "missing":
            return abs(delta) / 2
        return delta * 1.001 if delta > 0 else -0.6 * delta

    def _loss(self, group: int) -> Measure | None:
        """The figure of a column of earnings, if the group's add up to less than nothing."""
        for name, groups in self.profile.losing.items():
            if group in groups and _EARNINGS.search(name):
                own = self.profile.by_column()[name]
                return next((each for each in own if each.kind == "negative"), own[0])
        return None

    def _words(self, group: int) -> list[str]:
        loss = self._loss(group)
        traits = [trait.measure for trait in self.traits(group)]
        words = [_word(each, group) for each in traits if not loss or each.column != loss.column]
        return ["loss-making"] * bool(loss) + words

    def _clause(self, measure: Measure, group: int) -> str:
        cells, name = figures(measure, self.units.get(measure.column, "")), measure.column
        if measure.kind in SHARES:
            return f"{cells[group]} have {_having(measure)} ({cells[-1]} overall)"
        return f"{measure.label} {name} {cells[group]} ({cells[-1]} overall)"


def _by_strength(trait: Trait) -> float:
    return round(trait.strength, 9)


def _repeats(one: Measure, other: Measure) -> bool:
    """Such as "no internet" in six columns."""
    if not {one.kind, other.kind} <= {*SHARES}:
        return False
    return any(np.allclose(one.values, each, 0, 0.002) for each in (other.values, 1 - other.values))


def _headline(measures: list[Measure]) -> Measure:
    """What one would ask of a column: its centre, its "yes", or the level that differs most."""
    if not (levels := [each for each in measures if each.kind == "level"]):
        return measures[0]
    if len(levels) == 2:
        return min(levels, key=lambda each: (each.level.lower() not in YES, each.values[-1]))
    return max(levels, key=lambda each: np.abs(each.distances).max())


def _having(measure: Measure) -> str:
    """What follows "60% have"."""
    if measure.kind == "level":
        return f"{measure.column} = {measure.level}"
    return f"{measure.column} {'= 0' if measure.kind == 'zero' else measure.label}"


def _word(measure: Measure, group: int) -> str:
    """A trait in two or three words. Columns and levels stay as the user wrote them."""
    name, level, is_more = measure.column, measure.level, measure.distances[group] > 0
    if measure.kind in CENTRES:
        others = np.delete(measure.values[:-1], group) * (1 if is_more else -1)
        beyond = (others > measure.values[group] * (1 if is_more else -1)).sum()
        degree = "fairly " if 2 * beyond >= len(others) > 1 else ""
        return f"{degree}{'high' if is_more else 'low'} {name}"
    if measure.kind == "spread":
        return f"{'varied' if is_more else 'uniform'} {name}"
    is_most = measure.values[group] >= 0.5
    if measure.kind == "zero":
        return f"{'no' if is_most else 'often no'} {name}" if is_more else f"some {name}"
    if measure.kind != "level":
        return f"{name} {('' if is_most else 'often ') if is_more else 'seldom '}{measure.label}"
    if level.lower() in (YES | NO) - {"0", "1"}:
        phrase = f"{name}: {level}"
    elif name.lower() in re.sub(r"\W", "", level.lower()):
        phrase = level
    else:
        phrase = f"{level} {name}" if level[:1].isalpha() and len(level) > 2 else f"{name} {level}"
    if is_more:
        return phrase if is_most else f"often {phrase}"
    return f"{'not' if measure.values[group] < 0.1 else 'less often'} {phrase}"
