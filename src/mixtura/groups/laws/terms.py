"""Which columns a law needs, and where it must bend. Forward selection, by least squares."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import TypeVar

import numpy as np
from scipy.stats import rankdata

from mixtura.data.schema import Schema
from mixtura.families.formula import Formula, Part

SELECTING_ROWS = 8_000
MOST_CANDIDATES, MOST_TERMS, ROWS_PER_TERM = 600, 40, 6
FEW_COLUMNS = 2  # so few are all kept
MOST_OWN = 8  # terms with a coefficient for each component; the others are shared
MOST_IN_PRODUCT = 6  # terms
BENDS = 3, 5, 9  # degrees of freedom
ROBUST_DF, FEW_VALUES = 4, 12

Key = TypeVar("Key", bound=Hashable)
Extra = tuple[str, int, int]  # ("bend", column, df) or ("product", column, column)


@dataclass(frozen=True)
class Terms:
    """Columns come in order of how much they may differ between groups."""

    own: list[int]
    shared: list[int]
    extras: list[Extra]

    @property
    def columns(self) -> list[int]:
        return self.own + self.shared

    @property
    def curved(self) -> dict[int, int]:
        return {j: df for kind, j, df in sorted(self.extras) if kind == "bend"}

    @property
    def products(self) -> list[tuple[int, int]]:
        return [(a, b) for kind, a, b in self.extras if kind == "product"]

    def formula(self, *, bent: bool) -> Formula:
        if not bent:
            return Formula.additive(self.columns)
        products = tuple((Part.column(a), Part.column(b)) for a, b in self.products)
        return Formula(Formula.additive(self.columns, dict(self.curved.items())).terms + products)


class Regressors:
    """Rows (d, n) as lines to regress on. A gap is at its column's mean."""

    def __init__(self, schema: Schema, x: np.ndarray, columns: Iterable[int]) -> None:
        self.n = x.shape[1]
        self.lines = {j: own for j in columns if len(own := _encoded(x[j], schema.levels[j]))}
        self.numeric = [
            j for j, own in self.lines.items() if not schema.levels[j] and len(np.unique(own)) > 4
        ]

    def of(self, columns: Iterable[int]) -> np.ndarray:
        """With an intercept."""
        return np.vstack([np.ones(self.n), *(self.lines[j] for j in columns if j in self.lines)])

    def spreads(self) -> dict[int, np.ndarray]:
        """For each column, what the size of the residuals may follow."""
        found = dict(self.lines)
        for j in self.numeric:
            rank = rankdata(self.lines[j][0]) / self.n - 0.5
            found[j] = np.array([rank, rank**2, rank**3][: 2 + (self.n > 300)])
        return found

    def extras(self, columns: list[int], z: np.ndarray) -> dict[Extra, np.ndarray]:
        """The bends and products that BIC adds to these columns, with their lines."""
        columns = [j for j in columns if j in self.lines]
        offered: dict[Extra, np.ndarray] = {
            ("bend", j, df): _bends(self.lines[j][0], df)
            for j in [j for j in columns if j in self.numeric][:12]
            for df in BENDS
        }
        for a, b in combinations(columns[:8], 2):
            if len(self.lines[a]) * len(self.lines[b]) <= MOST_IN_PRODUCT:
                offered["product", a, b] = (self.lines[a][:, None] * self.lines[b]).reshape(
                    -1, self.n
                )
        given = self.of(columns)
        room = min(MOST_TERMS + 12, self.n / ROWS_PER_TERM + 4) - len(given)
        chosen = forward(given, offered, z, np.log(self.n), 0, room, robust_weights(given, z))
        return {key: offered[key] for key in chosen}


def choose_terms(
    schema: Schema, x: np.ndarray, z: np.ndarray, order: list[int], *, is_searched: bool
) -> Terms:
    """For a target z on the scale of the predictor. A column whose slopes cancel between groups
    does not move its mean, but shows in the size of the residuals. Where groups are not searched
    for, a column that is idle hides none, and so has less to prove."""
    x, z = x[:, :SELECTING_ROWS], z[:SELECTING_ROWS]
    table = Regressors(schema, x, order)
    if not table.lines:
        return Terms([], [], [])
    offered, ones = _likeliest(table.lines, z), table.of([])
    entry, room = 2 + 2 * np.log(len(table.lines)), min(MOST_TERMS, table.n / ROWS_PER_TERM)
    gains = forward(ones, offered, z, 2, entry if is_searched else 1, room, robust_weights(ones, z))
    given = table.of(gains)
    size = rankdata(np.abs(z - fitted(given, z, robust_weights(given, z)))) / table.n
    spreads = _likeliest(table.spreads(), size)
    widening = forward(ones, spreads, size, 2, entry + 2, max(min(MOST_OWN, room), 2))
    columns = [*widening, *(j for j in gains if j not in widening)]
    if len(table.lines) <= FEW_COLUMNS or not columns:
        columns += [j for j in offered if j not in columns and len(offered[j]) < 3][:FEW_COLUMNS]
    own: list[int] = []
    for j in columns:
        if len(table.of([*own, j])) - 1 <= min(MOST_OWN, max(table.n / 25, 2)):
            own.append(j)
    shared = [j for j in columns if j not in own]
    return Terms(own, shared, list(table.extras(own + shared, z)))


def forward(
    given: np.ndarray,
    offered: Mapping[Key, np.ndarray],
    z: np.ndarray,
    price: float,
    entry: float,
    room: float,
    weights: np.ndarray | float = 1.0,
) -> dict[Key, float]:
    """Those of the `offered` lines that gain more than `entry`, and `price` for each, in twice the
    log-likelihood, as long as there is `room`. Each comes with its gain."""
    lines = np.vstack([given, *offered.values(), z - z.mean()]) * np.sqrt(weights)
    lines /= np.linalg.norm(lines, axis=1, keepdims=True) + 1e-300
    ends = np.cumsum([len(given), *map(len, offered.values())])
    places = {key: slice(*ends[at : at + 2]) for at, key in enumerate(offered)}
    gram, chosen = lines @ lines.T, {}

    def explained(own: slice, of: slice) -> np.ndarray:
        values, vectors = np.linalg.eigh(gram[own, own])
        new = values > 1e-9
        return (vectors[:, new] / np.sqrt(values[new])).T @ gram[own, of]

    def worth(key: Key) -> float:
        along = explained(places[key], slice(-1, None))
        left = max(1 - (along**2).sum() / gram[-1, -1], 1e-12)
        gain = -spare * np.log(left) - price * len(along) - entry
        return gain if 0 < len(along) <= room else -np.inf

    taken, spare = explained(slice(len(given)), slice(None)), len(z) - len(given)
    while places:
        gram -= taken.T @ taken
        gains = {key: worth(key) for key in places} if gram[-1, -1] > 1e-10 else {}
        if not gains or gains[best := max(gains, key=gains.__getitem__)] <= 0:
            break
        chosen[best], taken = gains[best], explained(places.pop(best), slice(None))
        room, spare = room - len(taken), spare - len(taken)
    return chosen


def fitted(lines: np.ndarray, z: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
    weighted = lines * weights
    return np.linalg.lstsq(weighted @ lines.T, weighted @ z, rcond=1e-12)[0] @ lines


def robust_weights(lines: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Those of a Student regression, so that a few far rows choose no term."""
    weights = np.ones(len(z))
    for _ in range(3 if len(np.unique(z)) > FEW_VALUES else 0):  # a rare class is not far
        squares = (z - fitted(lines, z, weights)) ** 2
        typical = np.quantile(squares, 0.8) + 0.01 * squares.mean() + 1e-300
        weights = 1 / (ROBUST_DF + squares / typical)
    return weights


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


def _encoded(x: np.ndarray, levels: tuple | None) -> np.ndarray:
    seen = ~np.isnan(x)
    if len(values := np.unique(x[seen])) < 2:
        return np.empty((0, len(x)))
    lines = (x == values[1:, None]).astype(float) if levels else x[None]
    own = lines[:, seen]
    return np.where(seen, lines - own.mean(axis=1)[:, None], 0) / own.std(axis=1)[:, None]


def _bends(x: np.ndarray, df: int) -> np.ndarray:
    """What natural splines with knots at even quantiles add to a straight line."""
    knots = np.unique(np.quantile(x, np.linspace(0, 1, df + 1)))
    cubes = np.maximum(x - knots[:, None], 0) ** 3
    ramps = (cubes[:-1] - cubes[-1]) / (knots[-1] - knots[:-1, None])
    bends = ramps[:-1] - ramps[-1]
    bends = bends - np.outer(bends @ x / (x @ x), x) - bends.mean(axis=1, keepdims=True)
    return np.linalg.qr(bends.T)[0].T * np.sqrt(len(x))
