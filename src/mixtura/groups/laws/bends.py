"""Where a law departs from a sum of straight lines: logarithms, curves, products, steps and
kinks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations_with_replacement

import numpy as np

from mixtura.families.formula import Formula, Part
from mixtura.groups.laws.least_squares import fitted, forward, working
from mixtura.groups.laws.regressors import Logarithm, Regressors, encoded, logarithms, splines

MOST_TERMS, ROWS_PER_TERM = 52, 6
MOST_CURVED, MOST_CROSSED, MOST_STEPPED = 12, 8, 4  # columns
MOST_IN_PRODUCT = 6  # terms
CURVES = 3, 5, 9, 16  # degrees of freedom
LOG_FEE = 4.0  # for the choice of an origin, in twice the log-likelihood
FEWEST_BESIDE = 8  # rows on each side of a step


@dataclass(frozen=True)
class Curve:
    column: int
    df: int

    @property
    def columns(self) -> set[int]:
        return {self.column}

    def lines(self, table: Regressors) -> np.ndarray:
        return splines(table.lines[self.column][0], self.df)


@dataclass(frozen=True)
class Product:
    """Of two columns, or a square."""

    first: int
    second: int

    @property
    def columns(self) -> set[int]:
        return {self.first, self.second}

    def lines(self, table: Regressors) -> np.ndarray:
        return (table.lines[self.first][:, None] * table.lines[self.second]).reshape(-1, table.n)


@dataclass(frozen=True)
class Step:
    """A jump from the value `start` on, as in a tariff, whose height another column may set."""

    column: int
    start: float
    by: int | None = None

    @property
    def columns(self) -> set[int]:
        return {self.column, self.column if self.by is None else self.by}

    def lines(self, table: Regressors) -> np.ndarray:
        crossed = table.of([] if self.by is None else [self.by])
        return crossed * (table.x[self.column] >= self.start)

    def rounded(self, x: np.ndarray) -> float:
        """For a reader: the roundest start that parts these rows (d, n) alike."""
        own = x[self.column]
        return _between(own[own < self.start].max(), own[own >= self.start].min())


@dataclass(frozen=True)
class Kink:
    """A change of slope at the value `start`."""

    column: int
    start: float

    @property
    def columns(self) -> set[int]:
        return {self.column}

    def lines(self, table: Regressors) -> np.ndarray:
        return encoded(np.maximum(table.x[self.column] - self.start, 0))


Bend = Curve | Product | Step | Kink
FEES: dict[type, float] = {Step: 20.0, Kink: 8.0}  # for the choice of a place


@dataclass(frozen=True)
class Bends:
    logs: dict[int, Logarithm] = field(default_factory=dict)
    others: tuple[Bend, ...] = ()  # which read the columns on those scales

    def __bool__(self) -> bool:
        return bool(self.logs or self.others)

    @property
    def curves(self) -> dict[int, int]:
        curves = [each for each in self.others if isinstance(each, Curve)]
        return {each.column: each.df for each in sorted(curves, key=lambda each: each.df)}

    @property
    def products(self) -> list[Product]:
        return [each for each in self.others if isinstance(each, Product)]

    @property
    def steps(self) -> list[Step]:
        return [each for each in self.others if isinstance(each, Step)]

    @property
    def kinks(self) -> list[Kink]:
        return [each for each in self.others if isinstance(each, Kink)]

    def times(self, units: np.ndarray) -> "Bends":
        """The same bends, for columns that are multiplied by these. That would shift a logarithm,
        and so change its products: such a one names its unit."""
        logs, crossed = {}, {j for each in self.products for j in each.columns}
        for j, log in self.logs.items():
            unit = float(units[j])
            logs[j] = Logarithm(log.origin * unit, log.end * unit, unit if j in crossed else 1.0)
        others = (
            replace(each, start=float(each.start * units[each.column]))
            if isinstance(each, Step | Kink)
            else each
            for each in self.others
        )
        return Bends(logs, tuple(others))

    def lines(self, plain: Regressors) -> np.ndarray:
        """All that the bent law has, the straight ones too."""
        return np.vstack([plain.of([]), *(lines for _, lines in self.pieces(plain))])

    def pieces(self, plain: Regressors) -> list[tuple[set[int], np.ndarray]]:
        """Those lines but the intercept, each few with the columns that they read."""
        table = Regressors(plain.schema, plain.x, plain.lines, self.logs)
        bends = [each for each in self.others if each.columns <= table.lines.keys()]
        straight = [({j}, lines) for j, lines in table.lines.items()]
        return straight + [(each.columns, each.lines(table)) for each in bends]

    def formula(self, columns: list[int], names: Sequence[str]) -> Formula:
        parts = {
            j: self.logs[j].part(j, names[j]) if j in self.logs else Part.column(j) for j in columns
        }
        curved = {j: Part("ns", (parts[j],), (("df", float(df)),)) for j, df in self.curves.items()}
        terms: list[tuple[Part, ...]] = [(part,) for part in (parts | curved).values()]
        terms += [(parts[each.first], parts[each.second]) for each in self.products]
        for step in self.steps:
            text = f"I({names[step.column]} >= {step.start:.7g})"
            jump = Part(">=", (Part.column(step.column), step.start), text=text)
            terms += [(jump,), *([] if step.by is None else [(jump, parts[step.by])])]
        for kink in self.kinks:
            beyond = Part("-", (Part.column(kink.column), kink.start))
            text = f"pmax({names[kink.column]} {-kink.start:+.6g}, 0)"
            terms.append((Part("pmax", (beyond, 0.0), text=text),))
        return Formula(tuple(dict.fromkeys(terms)))


def choose_bends(
    plain: Regressors,
    z: np.ndarray,
    precision: np.ndarray | float = 1.0,
    steps: list[Step] | None = None,
) -> Bends:
    """Those that BIC adds to the table's lines. Steps are sought unless they are given."""
    bends = _around(_logs(plain, z, precision), plain, z, precision, steps)
    # A logarithm that needs a curve on top may only have been nearer than a line to the truth.
    if (logs := {j: log for j, log in bends.logs.items() if j not in bends.curves}) == bends.logs:
        return bends
    tried = [
        (each, each.lines(plain)) for each in (bends, _around(logs, plain, z, precision, steps))
    ]
    linked, weights = working(tried[0][1], z, precision)

    def cost(lines: np.ndarray) -> float:
        squares = weights @ (linked - fitted(lines, linked, weights)) ** 2 + 1e-300
        return float(plain.n * np.log(squares) + np.log(plain.n) * len(lines))

    return min(tried, key=lambda each: cost(each[1]))[0]


def _around(
    logs: dict[int, Logarithm],
    plain: Regressors,
    z: np.ndarray,
    precision: np.ndarray | float,
    steps: list[Step] | None,
) -> Bends:
    columns, price = list(plain.lines), np.log(plain.n)
    table = Regressors(plain.schema, plain.x, columns, logs)
    offers: list[Bend] = [
        Curve(j, df)
        for place, j in enumerate(table.numeric[:MOST_CURVED])
        for df in CURVES[: 2 if place >= MOST_STEPPED else None]
    ]
    offers += [
        Product(a, b)
        for a, b in combinations_with_replacement(columns[:MOST_CROSSED], 2)
        if len(table.lines[a]) * len(table.lines[b]) <= MOST_IN_PRODUCT
        if a != b or a in table.numeric
    ]
    offers += [each for each in steps or () if each.columns <= table.lines.keys()]
    offered, chosen = {each: each.lines(table) for each in offers}, list[Bend]()
    given = table.of(columns)
    room = min(MOST_TERMS, table.n / ROWS_PER_TERM + 4) - len(given)

    def fee(bend: Bend) -> float:
        return FEES.get(type(bend), 0.0)

    for _ in range(2):  # the first choice changes which rows are far
        linked, weights = working(
            np.vstack([given, *map(offered.__getitem__, chosen)]), z, precision
        )
        smooth = np.vstack([given, *(offered[each] for each in chosen if not fee(each))])
        breaks = _breaks(table, smooth, linked, weights, steps is None)
        offered |= {each: each.lines(table) for each in breaks}
        if not (chosen := forward(given, offered, linked, price, fee, room, weights)):
            break
    return Bends(logs, tuple(chosen))


def _logs(table: Regressors, z: np.ndarray, precision: np.ndarray | float) -> dict[int, Logarithm]:
    """Each column's scale, given the others'. A skewed one starts on a middling logarithm."""
    offers = {j: logarithms(table.x[j]) for j in table.numeric[:MOST_CURVED]}
    middling = {
        j: encoded(own[2](table.x[j])) for j, (own, is_skewed) in offers.items() if is_skewed
    }
    logs, lines, ones = {}, table.lines | middling, table.of([])
    linked, weights = working(np.vstack([table.of(table.lines), *middling.values()]), z, precision)
    for j, (own, is_skewed) in offers.items():
        others = np.vstack([ones, *(lines[other] for other in lines if other != j)])
        offered = {None: table.lines[j]} | {each: encoded(each(table.x[j])) for each in own}
        fees = dict.fromkeys(own, LOG_FEE * (1 if is_skewed else 3)) | {None: 0.0}
        best = forward(others, offered, linked, 0, fees.__getitem__, 1, weights)
        lines[j] = offered[log := next(iter(best), None)]
        if log:
            logs[j] = log
    return logs


def _breaks(
    table: Regressors, given: np.ndarray, z: np.ndarray, weights: np.ndarray, with_steps: bool
) -> Iterator[Step | Kink]:
    """The best places in each of a few columns. A step's is sought for all rows, and for each side
    of a yes or no. Running sums give what each place would gain."""
    root = np.sqrt(weights)
    values, vectors = np.linalg.eigh((given * weights) @ given.T)
    kept = values > 1e-10 * values[-1]
    basis = (vectors[:, kept] / np.sqrt(values[kept])).T @ (given * root)
    products = np.vstack([weights * (z - fitted(given, z, weights)), basis * root]).T
    sides: list[tuple[int | None, np.ndarray]] = [
        (by, table.x[by] == value)
        for by in list(table.lines)[: MOST_CROSSED * with_steps]
        if len(both := np.unique(table.x[by][~np.isnan(table.x[by])])) == 2
        for value in both
    ]

    def best(sums: np.ndarray, squares: np.ndarray) -> int:
        left = np.maximum(squares - (sums[:, 1:] ** 2).sum(axis=1), 1e-6 * squares + 1e-300)
        return int((sums[:, 0] ** 2 / left).argmax())

    for j in table.numeric[:MOST_STEPPED]:
        falling = np.argsort(-table.x[j], kind="stable")[: (~np.isnan(table.x[j])).sum()]
        for by, is_in in [(None, np.ones(table.n, bool)), *sides[: 2 * MOST_STEPPED]]:
            x = table.x[j, rows := falling[is_in[falling]]]
            at = np.flatnonzero(np.diff(x))
            if not len(at := at[(at >= FEWEST_BESIDE - 1) & (at < len(x) - FEWEST_BESIDE)]):
                continue
            sums, weight = np.cumsum(products[rows], axis=0)[at], np.cumsum(weights[rows])[at]
            if with_steps:
                high, low = x[at[best(sums, weight)] + np.arange(2)]
                # Off the very middle, where a further row could lie on either side by its units.
                yield Step(j, float(low + 0.501 * (high - low)), by)
            if by is None:
                u = (x - x.mean()) / x.std()
                first, second = (np.cumsum(weights[rows] * u**power)[at] for power in (1, 2))
                sums = np.cumsum(products[rows] * u[:, None], axis=0)[at] - u[at + 1, None] * sums
                squares = second - 2 * u[at + 1] * first + u[at + 1] ** 2 * weight
                yield Kink(j, float(x[at[best(sums, squares)] + 1]))


def _between(low: float, high: float) -> float:
    """The roundest number above `low` and up to `high`."""
    tried = (float(f"{each:.{n}g}") for n in range(1, 18) for each in ((low + high) / 2, high))
    return next(each for each in tried if low < each <= high)
