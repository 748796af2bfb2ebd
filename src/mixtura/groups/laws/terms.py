"""Which columns a law needs: for its mean, for its gate and for its extra zeros."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.stats import rankdata

from mixtura.data.schema import Schema
from mixtura.families.formula import Formula
from mixtura.groups.laws.bends import ROWS_PER_TERM, Bends, choose_bends
from mixtura.groups.laws.least_squares import by_chance, fitted, forward, working
from mixtura.groups.laws.regressors import Regressors, splines

SELECTING_ROWS = 8_000
MOST_CANDIDATES, MOST_TERMS = 600, 40
MOST_WAVY = 30  # columns that may enter by a curve alone
FEW_COLUMNS = 2  # so few are all kept
MOST_OWN = 8  # terms with a coefficient for each component; the others are shared
FEWEST_SPARE = 4  # rows beyond the terms
MOST_GATED = 4  # terms


@dataclass(frozen=True)
class Terms:
    """Columns come in order of how much they may differ between groups."""

    own: list[int] = field(default_factory=list)
    shared: list[int] = field(default_factory=list)
    bends: Bends = field(default_factory=Bends)
    gate: list[int] = field(default_factory=list)  # that may tell the components apart
    zeros: list[int] = field(default_factory=list)  # on which the share of extra zeros depends
    slopes: Formula | None = None  # the terms with random slopes, if there are random effects

    @property
    def columns(self) -> list[int]:
        """Those of the mean."""
        return self.own + self.shared

    @property
    def used(self) -> list[int]:
        return list(dict.fromkeys(self.columns + self.gate + self.zeros))

    def is_like(self, other: "Terms") -> bool:
        """Whether it offers nothing that the other lacks."""
        same = (self.bends == other.bends or not self.bends) and {*self.own} == {*other.own}
        return same and {*self.columns} == {*other.columns} and {*self.gate} <= {*other.gate}


def choose_terms(
    schema: Schema, x: np.ndarray, z: np.ndarray, order: list[int], *, is_searched: bool
) -> Terms:
    """For a target z on the scale of the predictor. A column whose slopes cancel between groups
    does not move its mean, but shows in the size of the residuals. Where groups are not searched
    for, a column that is idle hides none, and so has less to prove."""
    rows = np.flatnonzero(~np.isnan(z))[:SELECTING_ROWS]
    x, z = x[:, rows], z[rows]
    table = Regressors(schema, x, order)
    if not table.lines or np.ptp(z) == 0:
        return Terms()
    moving, given = _moving(table, z, table.of([]), 1.0, _entry(table) if is_searched else 1)
    if not is_searched:  # now that the first columns have set the rows' odds
        further, given = _moving(table, z, given, 1.0, 0)
        moving += further
    size = rankdata(np.abs(z - fitted(given, *working(given, z)))) / table.n
    spreads, room = _likeliest(table.spreads(), size), np.clip(_room(table), 2, MOST_OWN)
    widening = forward(table.of([]), spreads, size, 2, _entry(table) + 2, room)
    columns = _needed(table, list(dict.fromkeys(widening + moving)))
    if len(table.lines) <= FEW_COLUMNS or not columns:
        few = (j for j, own in _likeliest(table.lines, z).items() if len(own) < 3)
        columns += [j for j in few if j not in columns][:FEW_COLUMNS]
    columns = _within(table, columns, table.n - FEWEST_SPARE)
    own = _within(table, columns, _most_own(table))
    shared = [j for j in columns if j not in own]
    bends = choose_bends(Regressors(schema, x, own + shared), z)
    return Terms(own, shared, bends, _within(table, own, MOST_GATED))


def united(each: list[Terms]) -> Terms:
    """The terms of the first class, with the columns and the logarithms of the others."""
    first = each[0]
    further = dict.fromkeys(j for own in each for j in own.columns if j not in first.columns)
    logs = {j: log for own in each[::-1] for j, log in own.bends.logs.items()}
    shared = first.shared + list(further)[: max(MOST_TERMS - len(first.columns), 0)]
    logs = {j: log for j, log in logs.items() if j in first.own + shared}
    return replace(first, shared=shared, bends=replace(first.bends, logs=logs))


def with_zeros(terms: Terms, table: Regressors, y: np.ndarray) -> Terms:
    """With the columns that tell where counts are 0 more often than their mean makes them."""
    lines, counted = table.of(terms.columns), y > 0
    expected = np.exp(fitted(lines, np.log(y + ~counted), counted).clip(-20, 20))
    given = np.vstack([table.of([]), np.exp(-expected)])
    return replace(terms, zeros=_telling(table, given, ~counted))


def reconsidered(terms: Terms, table: Regressors, z: np.ndarray, labels: np.ndarray) -> Terms:
    """In the light of the rows' components, which are -1 for those that show no law.

    The gaps between laws hide weak columns, and pass for bends. So each row is moved from its own
    law to the commonest, and the terms are chosen again.
    """
    parts = [np.flatnonzero(labels == k) for k in np.unique(labels)]
    gate = [j for own in parts for j in _telling(table, table.of([]), labels == labels[own[0]])]
    gate = _within(table, list(dict.fromkeys(gate)), MOST_GATED)
    lines = terms.bends.lines(Regressors(table.schema, table.x, terms.columns))
    parts = [own for own in parts if labels[own[0]] >= 0 and len(own) > 2 * len(lines)]
    if not parts:
        return terms
    moved, precision = np.zeros(table.n), np.zeros(table.n)
    for part in sorted(parts, key=len):
        weights = np.zeros(table.n)
        weights[part] = working(lines[:, part], z[part])[1]
        law = fitted(lines, z, weights)
        moved[part] = z[part] - law[part]
        precision[part] = 1 / (np.quantile(moved[part] ** 2, 0.7) + 1e-9 * z.var() + 1e-300)
    rows = np.concatenate(parts)
    moved, precision = (moved + law)[rows], precision[rows] / precision.max()
    table = Regressors(table.schema, table.x[:, rows], table.lines)
    further = _moving(table, moved, lines[:, rows], precision, _entry(table))[0]
    columns = list(dict.fromkeys(terms.columns + further))
    own = _within(
        table,
        terms.own + [j for j in further if j in table.numeric and j not in terms.columns],
        _most_own(table),
    )
    shared = [j for j in columns if j not in own]
    bends = choose_bends(Regressors(table.schema, table.x, columns), moved, precision)
    return replace(terms, own=own, shared=shared, bends=bends, gate=gate or terms.gate)


def with_shared_levels(terms: Terms, table: Regressors) -> Terms:
    """Laws that each have their own effect of a level could swap rows within it at no cost."""
    own = [j for j in terms.own if j in table.numeric]
    return replace(terms, own=own, shared=[j for j in terms.columns if j not in own])


def with_parallels(
    terms: Terms, table: Regressors, z: np.ndarray, labels: np.ndarray, kept: list[int]
) -> Terms:
    """With a coefficient for each component where BIC says that they differ, and for the `kept`."""
    pieces = terms.bends.pieces(Regressors(table.schema, table.x, terms.columns))
    members = 1.0 * (labels == np.unique(labels[labels >= 0])[:, None])
    if len(members) < 2 or not pieces:
        return terms
    given, weights = np.vstack([members, *(lines for _, lines in pieces)]), members.sum(axis=0)
    offered = {
        j: (members[1:, None] * np.vstack(own)).reshape(-1, table.n)
        for j in _within(table, terms.columns, 2 * MOST_OWN)
        if (own := [lines for columns, lines in pieces if j in columns])
    }
    squares = (z - fitted(np.vstack([given, *offered.values()]), z, weights)) ** 2
    weights = members.sum(axis=1) / (members @ squares + 1e-9 * z.var() + 1e-300) @ members
    differing = forward(given, offered, z, np.log(table.n), 0, np.inf, weights)
    freed = _within(table, list(dict.fromkeys(differing + kept)), max(_most_own(table), len(kept)))
    return replace(terms, own=freed, shared=[j for j in terms.columns if j not in freed])


def _needed(table: Regressors, columns: list[int]) -> list[int]:
    """Without those that others have made redundant, as a class's name does its number."""
    owner = np.repeat(columns, [len(table.lines[j]) for j in columns])
    stacked = table.of(columns)[1:]
    gram, kept = stacked @ stacked.T / table.n, list(columns)

    def rank(some: list[int]) -> int:
        is_in = np.isin(owner, some)
        return int((np.linalg.eigvalsh(gram[np.ix_(is_in, is_in)]) > 1e-9).sum())

    for j in columns[::-1] if (whole := rank(kept)) < len(gram) else ():
        if rank(others := [each for each in kept if each != j]) == whole:
            kept = others
    return kept


def _moving(
    table: Regressors, z: np.ndarray, given: np.ndarray, precision: np.ndarray | float, entry: float
) -> tuple[list[int], np.ndarray]:
    """The columns that move z beyond the `given` lines, straight or in a curve, and all those."""
    straight = _likeliest(table.lines, z - fitted(given, z, precision))
    offered = {(j, 1): own for j, own in straight.items()}
    for j in [j for j in straight if j in table.numeric][:MOST_WAVY]:
        ranks = table.ranks(j)
        for df in (2, 7)[: 1 + (table.n > 100)]:
            offered[j, df] = np.vstack([straight[j], ranks, splines(ranks, df)])

    def fee(key: tuple[int, int]) -> float:
        return entry if key[1] == 1 else _entry(table) + key[1] + 2

    linked, weights = working(given, z, precision)
    chosen = forward(given, offered, linked, 2, fee, _room(table), weights)
    lines = np.vstack([given, *(offered[key] for key in chosen)])
    return list(dict.fromkeys(j for j, _ in chosen)), lines


def _telling(table: Regressors, given: np.ndarray, is_in: np.ndarray) -> list[int]:
    """The few columns that best tell these rows from the others."""
    z = is_in.astype(float)
    return forward(given, _likeliest(table.lines, z), z, 2, _entry(table), MOST_GATED)


def _entry(table: Regressors) -> float:
    return by_chance(len(table.lines))


def _most_own(table: Regressors) -> float:
    return min(MOST_OWN, max(table.n / 25, 2))


def _room(table: Regressors) -> float:
    return min(MOST_TERMS, table.n / ROWS_PER_TERM)


def _within(table: Regressors, columns: list[int], most: float) -> list[int]:
    """The first of these columns that have so many terms between them."""
    kept: list[int] = []
    for j in columns:
        if len(table.of([*kept, j])) - 1 <= most:
            kept.append(j)
    return kept


def _likeliest(lines: dict[int, np.ndarray], z: np.ndarray) -> dict[int, np.ndarray]:
    """As many as can be weighed against each other, those most related to z first."""
    centred = (z - z.mean()) / (z.std() or 1)
    merit = {
        j: round(float((((own @ centred) ** 2 / (own**2).sum(axis=1)).sum()) - len(own)), 6)
        for j, own in lines.items()
    }
    ranked = sorted((j for j in lines if len(lines[j]) <= MOST_TERMS), key=lambda j: -merit[j])
    fits = np.cumsum([len(lines[j]) for j in ranked]) <= MOST_CANDIDATES
    return {j: lines[j] for j, is_in in zip(ranked, fits, strict=True) if is_in}
