"""Each group's law as a person would say it, from what it predicts around the group's own rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from mixtura import _rules as rules
from mixtura.estimators.finder.figures import amounts, percent, unit_of

MOST_EFFECTS, MOST_LEVELS = 3, 12
SLIGHT = 0.1  # an effect, as a share of the largest or of the noise
STEADY = np.log(2)  # a larger change for one step is no use as a percentage
USUAL = np.linspace(-0.4, 0.4, 5)  # the quantiles at which a column is tried, about the median
LOOSE = 0.7  # a column that others leave so much of its spread is tried at all of those
ONE_SD = 0.68
FLAT = 0.2  # of the steepest group's slope
DIFFERENT = 0.5  # noises, by which laws part, or do over one standard deviation of a column
LINK_NOISE = 0.6  # stands for the noise where the target is a count or a class

Curves = dict[str, tuple[np.ndarray, np.ndarray]]  # by column: some values, and the law at those


class LawWords(NamedTuple):
    """Empty without a target."""

    names: list[str]  # what sets each group's law apart, if anything does
    sentences: list[str]
    fit: list[str]  # how much of the target they explain

    def verify(self) -> None:
        rules.texts(self, "names sentences fit")


@dataclass(frozen=True)
class Laws:
    """A finder's laws, with the rows that are to speak for them."""

    rows: pd.DataFrame  # with any trials or exposure at 1
    labels: np.ndarray
    y: np.ndarray  # for one trial or unit of exposure; of classes, their positions
    predict: Callable[[pd.DataFrame], np.ndarray]  # (n, groups), or (n, groups, classes)
    expected: np.ndarray  # without the row's group
    target: str
    columns: dict[str, bool]  # and whether each holds levels
    units: dict[str, str]
    linked: Callable[[np.ndarray], np.ndarray]  # to the scale on which laws are sums
    classes: list[str]
    per: str  # "trials", "exposure" or nothing
    is_measured: bool

    @property
    def is_chance(self) -> bool:
        return bool(self.classes) or self.per == "trials"

    @cached_property
    def own(self) -> np.ndarray:
        """What each row's own law expects."""
        return self.predict(self.rows)[np.arange(len(self.y)), self.labels]

    def words(self, n_groups: int) -> LawWords:
        laws = [_Law(self, group) for group in range(n_groups)]
        names = [""] * n_groups
        if n_groups > 1 and len(self.classes) <= 2:
            names = self._trends(laws) or self._levels(laws) or names
        return LawWords(names, [law.sentence() for law in laws], self._fit())

    def _fit(self) -> list[str]:
        if not self.columns or np.ptp(self.y) == 0:
            return []
        if self.classes:
            likeliest = (
                self.expected.argmax(axis=1) if self.expected.ndim > 1 else self.expected > 0.5
            )
            right, blind = (likeliest == self.y).mean(), np.bincount(self.y).max() / len(self.y)
            return [
                f"The law is right about {self.target} in {percent(right)} of these rows, against "
                f"{percent(blind)} for always naming the commonest class."
            ]
        blind, told = (
            max(1 - np.mean((self.y - each) ** 2) / self.y.var(), 0)
            for each in (self.expected, self.own)
        )
        known = f", and with each row's group {percent(told)}" * bool(told > blind + 0.02)
        explained = f"{percent(blind)} of the variance of {self.target}"
        return [f"In these rows the columns explain {explained}{known}."]

    def around(self, members: np.ndarray) -> tuple[np.ndarray, Curves]:
        """What each group's law expects of a row that is typical of these, and along each column
        that varies among them, while the others are typical."""
        rows = self.rows[members]
        room = _room(rows[[name for name, has_levels in self.columns.items() if not has_levels]])
        values = {name: _usual(rows[name], room.get(name)) for name in self.columns}
        tried = {name: own for name, (_, own) in values.items() if len(own) > 1}
        ends = np.cumsum([1, *map(len, tried.values())])
        places = dict(zip(tried, map(slice, ends, ends[1:]), strict=False))
        frame = rows.iloc[np.zeros(ends[-1], int)].reset_index(drop=True)
        for name, (typical, own) in values.items():
            cells = np.full(ends[-1], typical, object if self.columns[name] else float)
            if name in tried:
                cells[places[name]] = own
            frame[name] = cells
        expected = self.predict(frame)
        return expected[0], {name: (tried[name], expected[at]) for name, at in places.items()}

    def _trends(self, laws: list["_Law"]) -> list[str]:
        """By the column whose slope differs most between the groups, if any does in kind."""
        slopes = {}
        for name, (x, own) in self.around(np.ones(len(self.y), bool))[1].items():
            if not self.columns[name]:
                standard = (x - x[0]) / self.rows[name].astype(float).std()
                slopes[name] = np.polyfit(standard, self.linked(own), 1)[0]
        least = DIFFERENT * max(
            SLIGHT * self.linked(self.own).std(), *(law.linked_noise for law in laws)
        )
        slopes = {
            n: own for n, own in slopes.items() if np.ptp(own) > max(least, 0.4 * abs(own).max())
        }
        if not slopes:
            return []
        name = max(slopes, key=lambda name: np.ptp(slopes[name]))
        relative = slopes[name] / np.abs(slopes[name]).max()
        return [f"{self.target} {_trend(slope, relative)} with {name}" for slope in relative]

    def _levels(self, laws: list["_Law"]) -> list[str]:
        """By how far each law lies from what the columns alone make one expect."""
        above = self.linked(self.own) - self.linked(self.expected)
        offsets = np.array([np.median(above[law.members]) for law in laws])
        if np.ptp(offsets) <= DIFFERENT * min(law.linked_noise for law in laws):
            return []
        relative = offsets / np.abs(offsets).max()
        return [
            f"{_degree(own, relative, 'much ', 'a little ')}{'higher' if own > 0 else 'lower'} "
            f"{self.target} than expected"
            if abs(own) >= FLAT
            else f"{self.target} about as expected"
            for own in relative
        ]


@dataclass(frozen=True)
class _Law:
    """One group's, asked along one column at a time while the others are typical of the group."""

    laws: Laws
    group: int

    @cached_property
    def members(self) -> np.ndarray:
        """A group that is too small to be among the rows is asked about all of them."""
        is_in = self.laws.labels == self.group
        return is_in if is_in.any() else ~is_in

    @cached_property
    def _asked(self) -> tuple[np.ndarray, Curves]:
        usual, curves = self.laws.around(self.members)
        return usual[self.group], {n: (x, own[:, self.group]) for n, (x, own) in curves.items()}

    def _noise(self, scale: Callable[[np.ndarray], np.ndarray]) -> float:
        """Among the half of the rows of which the law expects most nearly the typical."""
        y, own = self.laws.y[self.members], self.laws.own[self.members]
        near = (far := np.abs(own - self._asked[0])) <= np.median(far)
        return float(np.quantile(np.abs(scale(y) - scale(own))[near], ONE_SD))

    @property
    def linked_noise(self) -> float:
        return self._noise(self.laws.linked) if self.laws.is_measured else LINK_NOISE

    def sentence(self) -> str:
        laws, usual = self.laws, self._asked[0]
        noise = (
            np.sqrt(usual * (1 - usual)).max() / 2 if laws.is_chance else self._noise(np.asarray)
        )
        sizes = {name: np.ptp(own, axis=0).max() for name, (_, own) in self._asked[1].items()}
        least = SLIGHT * max(2 * noise, *sizes.values(), 0.02 * laws.is_chance)
        telling = sorted((name for name in sizes if sizes[name] > least), key=lambda n: -sizes[n])
        if len(laws.classes) > 2:
            said = f"{laws.target} is likeliest to be {laws.classes[usual.argmax()]}"
            said += f" ({percent(usual.max())})"
        elif laws.is_chance:
            what = f" being {laws.classes[1]}" if laws.classes else " in a trial"
            said = f"the chance of {laws.target}{what} is {percent(float(usual))}"
        else:
            is_exact = noise <= 1e-6 * np.median(np.abs(laws.y - np.median(laws.y)))
            beside = float(usual) + noise * (not is_exact)  # so that it has the digits of its noise
            said = f"{laws.target} is about {self._amounts([float(usual), beside])[0]}"
            said += "" if is_exact or laws.per else f", give or take {self._rounded(noise)}"
            said += " for a unit of exposure" * bool(laws.per)
        if effects := "; ".join(map(self._effect, telling[:MOST_EFFECTS])):
            return f"For a typical row, {said}. Other things equal, {effects}."
        return f"For a typical row, {said}." + " No column moves it much." * bool(laws.columns)

    def _effect(self, name: str) -> str:
        (values, expected), it = self._asked[1][name], "it"
        if expected.ndim > 1:
            moved = np.ptp(expected, axis=0).argmax()
            expected, it = expected[:, moved], f"the chance of {self.laws.classes[moved]}"
        pair = np.sort([expected.argmin(), expected.argmax()])
        first, second = self._amounts(expected[pair])
        unit = unit_of(name, self.laws.units)
        ends = values[pair] if self.laws.columns[name] else amounts(values[pair], unit)
        if self.laws.rows[name].dtype.kind == "b":
            ends = values[pair].astype(bool)
        if self.laws.columns[name] or len(values) == 2:
            return f"{it} is {first} where {name} is {ends[0]}, against {second} for {ends[1]}"
        way = "rises" if np.diff(expected[pair])[0] > 0 else "falls"
        step = 10 ** np.floor(np.log10(np.ptp(values) / 2))
        step = max(step, 1) if (values % 1 == 0).all() else step
        each = f"with each {amounts([step], self.laws.units.get(name, ''))[0]} more of {name}"
        if not self.laws.is_chance:
            if change := _steady(values, expected) * step:
                return f"it {way} by {self._rounded(abs(change))} {each}"
            change = _steady(values, np.log(expected)) * step if expected.min() > 0 else 0
            if 0 < abs(change) < STEADY:
                return f"it {way} by {float(f'{abs(np.expm1(change)) * 100:.2g}'):g}% {each}"
        return f"{it} {way} from {first} to {second} as {name} goes from {ends[0]} to {ends[1]}"

    def _amounts(self, values: np.ndarray | list[float]) -> list[str]:
        if self.laws.is_chance:
            return list(map(percent, values))
        return amounts(values, unit_of(self.laws.target, self.laws.units))

    def _rounded(self, value: float) -> str:
        """A difference, which is no year even if the target is."""
        return amounts([float(f"{value:.2g}")], self.laws.units.get(self.laws.target, ""))[0]


def _room(numbers: pd.DataFrame) -> dict[str, float]:
    """The share of its range over which each column moves while the others stay as they are."""
    ranks = np.nan_to_num((numbers.astype(float).rank(pct=True) - 0.5).to_numpy())
    ranks = ranks - ranks.mean(axis=0)
    ranks /= np.linalg.norm(ranks, axis=0) + 1e-300
    free = np.diag(np.linalg.inv(ranks.T @ ranks + 1e-6 * np.eye(ranks.shape[1]))) ** -0.5
    return dict(zip(numbers, (free / LOOSE).clip(0.2, 1).tolist(), strict=True))


def _usual(column: pd.Series, room: float | None) -> tuple[object, np.ndarray]:
    """A column's typical value, and a few between which most rows lie. Levels have no `room`."""
    if not len(column := column.dropna()):
        return np.nan, np.empty(0)
    if room is None:
        shares = column.astype(object).value_counts(normalize=True)
        levels = sorted(shares.index, key=lambda level: (-shares[level], str(level)))[:MOST_LEVELS]
        return levels[0], np.array([each for each in levels if shares[each] >= 0.02], object)
    x = column.to_numpy(float)
    values = np.unique(np.quantile(x, 0.5 + room * USUAL, method="nearest"))
    if len(values) == 1:
        values = np.unique(np.quantile(x, [0.02, 0.5, 0.98], method="nearest"))
    if len(values) > 2:
        digits = 1 - np.floor(
            np.log10(np.minimum(np.ptp(values), np.abs(values) + 1e-3 * np.ptp(values)))
        )
        values = np.unique([round(v, int(n)) for v, n in zip(values, digits, strict=True)])
    return np.quantile(x, 0.5, method="lower"), values


def _steady(x: np.ndarray, y: np.ndarray) -> float:
    """The slope, or 0 unless it is about the same all along."""
    slopes = np.diff(y) / np.diff(x)
    return float((y[-1] - y[0]) / np.ptp(x)) * (np.ptp(slopes) < 0.1 * np.abs(slopes).max())


def _trend(slope: float, slopes: np.ndarray) -> str:
    if abs(slope) < FLAT:
        return "hardly moves"
    return ("rises" if slope > 0 else "falls") + _degree(slope, slopes, " steeply", " gently")


def _degree(own: float, every: np.ndarray, most: str, least: str) -> str:
    """Among those on its own side of 0."""
    alike = np.abs(every[every * np.sign(own) >= FLAT])
    return {alike.max(): most, alike.min(): least}.get(abs(own), "") * bool(np.ptp(alike) > FLAT)
