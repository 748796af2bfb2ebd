"""A formula's terms for one table, with their levels, knots and centres fixed."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from scipy.interpolate import BSpline

from mixtura._text import listing, sentence
from mixtura.data.block import Block
from mixtura.data.checks import check_number
from mixtura.data.dataset import Dataset, Moments
from mixtura.data.schema import Schema
from mixtura.families.design import MAX_TERMS, NUMERIC, Design
from mixtura.families.factors import (
    FUNCTIONS,
    Call,
    Compound,
    Factor,
    Level,
    Number,
    Polynomial,
    Spline,
)
from mixtura.families.formula.parts import CATEGORIES, COLUMN, Formula, Option, Part
from mixtura.families.gaps.inputs import some_rows

MOST_DEGREE, MOST_KNOTS = 10, 100
ROWS_FOR_KNOTS = 200_000  # beyond these, the quantiles are those of a sample

Named = list[tuple[str, Factor]]


def design_of(formula: Formula, data: Dataset) -> Design:
    """The terms, standardised. As in R, a category loses its first level wherever the term
    without it is there too."""
    present = {frozenset(), *map(frozenset, formula.terms)}
    encoded = {part: _encoded(part, data) for part in formula.parts}
    choices = [
        [
            encoded[part][_is_category(part, data.schema) and frozenset(term) - {part} in present :]
            for part in term
        ]
        for term in formula.terms
    ]
    if (size := sum(math.prod(map(len, each)) for each in choices)) > MAX_TERMS:
        raise ValueError(
            f"The formula has {size:,} terms (columns, levels and their products), and the limit "
            f"is {MAX_TERMS:,}. Leave out interactions, or merge rare levels."
        )
    terms = [_term(chosen[::-1]) for each in choices for chosen in product(*each[::-1])]
    column, level = np.array([each[:2] for each in terms], dtype=np.intp).reshape(-1, 2).T
    compounds = tuple(compound for *_, compound in terms)
    design = Design(data.schema, column, level, np.zeros(size), np.ones(size), compounds)
    if not size:
        return design
    moments, is_number = data.reduce(partial(_moments, design)), level == NUMERIC
    center, scale = np.where(is_number, moments.mean, 0), np.where(is_number, moments.scale, 1)
    return Design(data.schema, column, level, center, scale, compounds * any(compounds))


def outcome_of(part: Part) -> Factor:
    """The left side, as a function of one column."""
    return _factor(part, Schema(tuple(map(str, part.columns)), (None,), named=True))


def _term(chosen: tuple[tuple[str, Factor], ...]) -> tuple[int, int, Compound | None]:
    """Its column, its level, and what it is if it is not plainly those."""
    names, factors = zip(*chosen, strict=True)
    match factors:
        case [Number(column)]:
            return column, NUMERIC, None
        case [Level(column, level)]:
            return column, int(level), None
    compound = Compound(":".join(names), factors)
    return min(compound.columns), NUMERIC, compound


def _position(part: Any, schema: Schema) -> int | None:
    """Of the column that a part is, if it is no more than that."""
    if isinstance(part, Part) and part.function == CATEGORIES:
        part = part.arguments[0]
    if isinstance(part, Part) and part.function == COLUMN:
        return schema.positions(part.columns, "formula")[0]
    return None


def _is_category(part: Part, schema: Schema) -> bool:
    return (j := _position(part, schema)) is not None and schema.levels[j] is not None


def _encoded(part: Part, data: Dataset) -> Named:
    schema = data.schema
    if (j := _position(part, schema)) is not None:
        if (levels := schema.levels[j]) is None:
            return [(schema.names[j], Number(j))]
        return [(f"{schema.names[j]}={name}", Level(j, code)) for code, name in enumerate(levels)]
    names = (schema.names[j] for j in schema.positions(part.columns, "formula"))
    text = part.text or f"{part.function}({', '.join(names)})"
    if part.function not in _BASES:
        factor = _factor(part, schema)
        return [(text, Call("+", (factor, 0.0)) if isinstance(factor, Level) else factor)]
    argument = _factor(part.arguments[0], schema)
    source = Design.of_compound(schema, Compound(text, (argument,)))
    moments = data.reduce(partial(_moments, source))[0]
    if not moments.varies:  # so that it is left out, as any constant is
        return [(text, argument)]
    factors = list(_BASES[part.function](argument, source, data, moments, **dict(part.options)))
    if len(factors) == 1:
        return [(text, factors[0])]
    return [(f"{text}[{number}]", factor) for number, factor in enumerate(factors, 1)]


def _factor(part: Any, schema: Schema) -> Any:
    """A part that is one number in each row."""
    if isinstance(part, float):
        return part
    if isinstance(part, str):
        part = Part.column(part)
    if part.function == COLUMN:
        [j] = schema.positions(part.columns, "formula")
        if schema.levels[j] is not None:
            raise ValueError(
                f"The formula needs numbers, but {schema.label(j)} holds categories. Use it as a "
                "term, in a product such as a:b, or in a comparison such as I(a == 'level')."
            )
        return Number(j)
    if part.function not in FUNCTIONS:
        raise ValueError(f"The formula can use {part.function}() only as a term, on a column.")
    first, *others = part.arguments
    compared = _position(first, schema) if part.function in ("==", "!=") else None
    if compared is not None and (levels := schema.levels[compared]):
        level = others[0].columns[0] if isinstance(others[0], Part) else others[0]
        if level not in levels:
            label, known = sentence(schema.label(compared)), listing(map(repr, levels))
            raise ValueError(f"{label} has no level {level!r}, only {known}.")
        is_level = Level(compared, levels.index(level))
        return is_level if part.function == "==" else Call("-", (1.0, is_level))
    return Call(part.function, tuple(_factor(each, schema) for each in part.arguments))


def _moments(design: Design, block: Block) -> Moments:
    return Moments.of(design.raw(block), block.weights, design.label)


def _scaled(argument: Factor, source: Design, data: Dataset, moments: Moments) -> Iterator[Factor]:
    sd = math.sqrt(moments.scatter / max(moments.weight - 1, moments.weight / 2))
    yield Call("/", (Call("-", (argument, float(moments.mean))), sd))


def _polynomials(
    argument: Factor,
    source: Design,
    data: Dataset,
    moments: Moments,
    degree: Any = 1.0,
    raw: Option = 0.0,
) -> Iterator[Factor]:
    """R's: orthogonal over the rows of the fit, each with squares that add up to 1."""
    degree = _whole("The degree of poly()", degree, 1, MOST_DEGREE)
    if raw:
        yield from (Call("**", (argument, power + 1.0)) for power in range(degree))
        return
    centers, norms = [float(moments.mean)], [math.sqrt(moments.weight)]
    for _ in range(degree):
        unscaled = Polynomial(argument, tuple(centers), (*norms, float(moments.scale)))
        squares, pull = data.reduce(partial(_recurrence, unscaled, float(moments.mean)))
        if squares < 1e-16:
            raise ValueError(f"{source.name(0)} needs more than {degree} distinct values.")
        norms.append(float(moments.scale * math.sqrt(squares)))
        yield Polynomial(argument, tuple(centers), tuple(norms))
        centers.append(float(moments.mean + pull / squares))


def _recurrence(polynomial: Polynomial, mean: float, block: Block) -> np.ndarray:
    squares = block.weights * polynomial.values(block.x) ** 2
    return np.nansum([squares, squares * (polynomial.argument.values(block.x) - mean)], axis=1)


def _b_splines(
    argument: Factor,
    source: Design,
    data: Dataset,
    moments: Moments,
    df: Any = None,
    knots: Option | None = None,
    degree: Any = 3.0,
) -> Iterator[Factor]:
    degree = _whole("The degree of bs()", degree, 1, 5)
    count = 0 if df is None else _whole("The df of bs()", df, degree, MOST_KNOTS) - degree
    every = _knots(source, data, moments, knots, count, degree)
    for coefficients in np.eye(len(every) - degree - 1)[1:]:
        yield Spline(argument, every, tuple(coefficients.tolist()))


def _natural_splines(
    argument: Factor,
    source: Design,
    data: Dataset,
    moments: Moments,
    df: Any = 1.0,
    knots: Option | None = None,
) -> Iterator[Factor]:
    """The cubic ones that have no curvature at either end."""
    count = _whole("The df of ns()", df, 1, MOST_KNOTS) - 1
    every = _knots(source, data, moments, knots, count, 3)
    unit = (np.array(every) - every[0]) / (every[-1] - every[0])
    bends = BSpline(unit, np.eye(len(every) - 4), 3)([0, 1], nu=2)[:, 1:]
    for coefficients in np.linalg.qr(bends.T, mode="complete")[0].T[2:]:
        yield Spline(argument, every, (0.0, *coefficients.tolist()))


def _knots(
    source: Design, data: Dataset, moments: Moments, given: Option | None, count: int, degree: int
) -> tuple[float, ...]:
    """The ends of the range, and between them those given or else `count` even quantiles."""
    low, high = float(moments.low), float(moments.high)
    inner = np.unique(() if given is None else given)
    if len(inner) > MOST_KNOTS or not ((low < inner) & (inner < high)).all():
        raise ValueError(
            f"The knots of {source.name(0)} must lie between {low:g} and {high:g}, the ends of its "
            f"values, and be at most {MOST_KNOTS}."
        )
    if given is None and count:
        rows = Block.join(
            data.reduce(partial(_values, source, ROWS_FOR_KNOTS / data.totals.n_rows))
        )
        inner = _quantiles(rows.x[0], rows.weights, count)
    inner = inner[(low < inner) & (inner < high)]
    return (*[low] * (degree + 1), *inner.tolist(), *[high] * (degree + 1))


def _values(source: Design, share: float, block: Block) -> list[Block]:
    [block] = some_rows(share, block)
    return [Block(source.raw(block), block.position, block.weights)]


def _quantiles(values: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Those that NumPy and R give by default, for rows that are repeated by their weights.

    There are no more than the distinct values can tell apart.
    """
    seen = ~np.isnan(values)
    values, at = np.unique(values[seen], return_inverse=True)
    if (count := min(count, len(values) - 2)) < 1:
        return np.empty(0)
    ends = np.cumsum(np.bincount(at, weights[seen] / min(weights[seen].mean(), 1)))
    rank = (ends[-1] - 1) * np.arange(1, count + 1) / (count + 1)
    below, above = (
        values[np.searchsorted(ends[:-1], np.floor(rank) + step, "right")] for step in (0, 1)
    )
    return np.unique(below + (above - below) * (rank % 1))


def _whole(name: str, value: Option, least: int, most: int) -> int:
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    check_number(name, whole, least, most, whole=True)
    assert isinstance(whole, int)
    return whole


_BASES: dict[str, Callable[..., Iterator[Factor]]] = {
    "poly": _polynomials,
    "bs": _b_splines,
    "ns": _natural_splines,
    "scale": _scaled,
}
