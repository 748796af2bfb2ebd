"""Checks on the columns, families and parameters of a file, whose indices kernels take on trust."""

from numbers import Real
from typing import Any

import numpy as np

from mixtura.data.checks import check_choice, check_number
from mixtura.data.dataset import Moments
from mixtura.data.schema import MAX_COLUMNS, MAX_LEVELS, Schema
from mixtura.families import Binomial, Categorical, Family, Gaussian, Poisson, Product
from mixtura.families.categorical import CategoricalParams
from mixtura.families.counts import BinomialParams, CountFamily, PoissonParams
from mixtura.families.covariances import SHAPES, GaussianParams
from mixtura.families.design import MAX_TERMS, NUMERIC, Basis, Design
from mixtura.families.gates import GateParams, Softmax, WeightParams, Weights
from mixtura.families.histogram import cuts_of
from mixtura.families.linalg import diagonal
from mixtura.families.linear import Linear
from mixtura.families.regression import ExpertParams, PoissonRegression, Regression
from mixtura.io.model_file import rules
from mixtura.io.model_file.rules import (
    ANY,
    POSITIVE,
    floats,
    indices,
    instance,
    require,
    require_of,
)
from mixtura.trees.tree import level_counts

DENSITIES = (Gaussian, CountFamily, Categorical, Product)


def schema(value: Schema) -> None:
    instance(value, "names levels unused", tuple)
    instance(value, "named", bool)
    rules.texts(value, "names")
    width = len(value)
    sound = 0 < len(set(value.names)) == len(value.levels) == width <= MAX_COLUMNS
    require(sound, "the names of the columns repeat, or do not match their levels")
    for levels in value.levels:
        sound = type(levels) is tuple and all(isinstance(level, str | Real) for level in levels)
        sound = sound and 0 < len(set(levels or ())) == len(levels or ()) <= MAX_LEVELS
        require(levels is None or sound, "the levels of a column are not distinct labels")
    require_of(value, "unused", _are_positions(value.unused, width), "points at nothing")


def _are_positions(columns: Any, width: int) -> bool:
    return all(isinstance(j, int | np.integer) and 0 <= j < width for j in columns)


def moments(owner: Any, name: str, *shape: int) -> None:
    instance(owner, name, Moments)
    value = getattr(owner, name)
    floats(value, "mean scatter weight", *shape)
    rules.array(value, "low high", np.float64, *shape)  # infinite where a column had no values


def design(value: Design) -> None:
    instance(value, "schema", Schema)
    indices(value, "column", ANY, below=len(value.schema))
    rules.array(value, "level", np.int64, len(value))
    sizes = level_counts(value.schema)[value.column]
    known = np.where(sizes > 0, (value.level >= 0) & (value.level < sizes), value.level == NUMERIC)
    require_of(value, "level", known, "points at nothing")
    floats(value, "center", len(value))
    floats(value, "scale", len(value), low=POSITIVE)


def linear(value: Linear) -> None:
    instance(value, "design", Design)
    indices(value, "terms kept", ANY, below=len(value.design))
    sound = len(set(value.terms)) == len(value.terms) <= MAX_TERMS and np.array_equal(
        value.kept, value.terms[np.isin(value.terms, value.kept)]
    )
    require_of(value, "kept", sound, "is not among its terms")
    rules.texts(value, "notes")


def bound(family: Family) -> None:
    """What every family knows of its columns."""
    instance(family, "schema_", Schema)
    moments(family, "moments_", len(family.schema_))
    indices(family, "columns_", ANY, below=len(family.schema_))
    require_of(family, "columns_", np.diff(family.columns_) > 0, "is out of order")
    rules.texts(family, "notes_")
    rules.numbers(family, "cancelling_ floor", low=0)


def gaussian(family: Gaussian) -> None:
    bound(family)
    check_choice("covariance_type", family.covariance_type, SHAPES)
    check_number("reg_covar", family.reg_covar, 0)
    instance(family, "design_", Design)
    instance(family, "basis_", Basis)
    width, basis, own = len(family.schema_), family.basis_, family.design_
    indices(basis, "kept", len(own), below=width)
    agree = np.array_equal(own.column, family.columns_) and np.array_equal(own.column, basis.kept)
    is_numeric = own.schema == family.schema_ and not any(own.schema.levels)
    require(agree and is_numeric, "a Gaussian disagrees with itself on its columns")
    require(width <= MAX_TERMS or not family.shape.correlated, "a Gaussian has too many columns")
    floats(basis, "intercept", width)
    if basis.loadings is not None:
        floats(basis, "loadings", width, len(own))


def counts(family: CountFamily) -> None:
    bound(family)
    if isinstance(family, Binomial):
        check_number("n_trials", family.n_trials, 1, 2**53, whole=True)
        instance(family, "trials_label_", str)


def binarized(family: Any) -> None:
    bound(family)
    floats(family, "thresholds_", len(family.schema_))


def _check_by_column(family: Family, name: str, least: int) -> None:
    """A rising array for each column: its codes, or the edges of its bins."""
    arrays = getattr(family, name)
    sound = type(arrays) is list and len(arrays) == len(family.schema_)
    require_of(family, name, sound, "lacks a column")
    for own in arrays:
        sound = rules.is_array(own, np.float64, ANY) and 0 <= len(own) - least < MAX_LEVELS
        sound = sound and np.isfinite(own).all() and (np.diff(own) >= 0).all()
        require_of(family, name, sound, "does not rise")


def categorical(family: Categorical) -> None:
    bound(family)
    instance(family, "strict", bool)
    _check_by_column(family, "codes_", 1)
    for codes, size in zip(family.codes_, level_counts(family.schema_), strict=True):
        known = not size or np.isin(codes, np.arange(size)).all()
        require_of(family, "codes_", known, "points at nothing")
    family.sizes_ = np.array([len(codes) for codes in family.codes_])


def histogram(family: Any) -> None:
    bound(family)
    _check_by_column(family, "edges_", 2)
    family.sizes_ = np.array([len(edges) - 1 for edges in family.edges_])
    n_levels = level_counts(family.schema_)
    require_of(family, "edges_", (n_levels == 0) | (n_levels == family.sizes_), "lacks a level")
    family.cuts_ = cuts_of(family.edges_)
    family.codes_ = [np.arange(size) for size in family.sizes_]


def product(family: Product) -> None:
    bound(family)
    instance(family, "positions_ families_", list)
    width, every = len(family.schema_), [j for own in family.positions_ for j in own]
    sound = _are_positions(every, width) and sorted(every) == list(range(width))
    sound = sound and len(family.positions_) == len(family.families_)
    require_of(family, "positions_", sound, "does not give each column to one part")
    for columns, part in zip(family.positions_, family.families_, strict=True):
        check_family(part, DENSITIES, family.schema_.select(columns))
    family.gather()
    require(isinstance(family.allows_missing, bool), "a Product has no proper parts")


def linear_family(family: Softmax | Regression) -> None:
    bound(family)
    instance(family, "linear_", Linear)
    same = family.linear_.design.schema == family.schema_
    require_of(family, "linear_", same, "is for other columns")


def experts(family: Regression) -> None:
    linear_family(family)
    rules.array(family, "is_shared_", bool, family.linear_.size)
    rules.named_texts(family, "labels_")
    require_of(family, "labels_", {"y", "trials"} <= family.labels_.keys(), "lacks a label")
    rules.numbers(family, "y_center_")
    rules.numbers(family, "y_scale_", low=POSITIVE)
    if isinstance(family, PoissonRegression):
        rules.numbers(family, "log_rate_")


def check_family(family: Any, kinds: Any, columns: Schema) -> None:
    """A family of one of these kinds that was bound to these columns."""
    require(isinstance(family, kinds), f"a {type(family).__name__} is out of place")
    is_bound = getattr(family, "schema_", None) == columns
    require(is_bound, f"a {type(family).__name__} is for other columns than its model")


def check_params(family: Family, params: Any, k: int, *, tied_once: bool = False) -> None:
    """Parameters for `k` components. A classifier may hold a tied covariance just once."""
    width = len(family.schema_)
    match family, params:
        case Product(), tuple() if type(params) is tuple and len(params) == len(family.families_):
            for part, own in zip(family.families_, params, strict=True):
                check_params(part, own, k)
        case Gaussian(), GaussianParams():
            p, correlated = len(family.design_), family.shape.correlated
            once = tied_once and family.covariance_type == "tied" and len(params.whitener) == 1
            floats(params, "mean", k, p)
            floats(params, "whitener", 1 if once else k, *[p] * (1 + correlated))
            scales = diagonal(params.whitener) if correlated else params.whitener
            is_triangle = not correlated or not np.triu(params.whitener, 1).any()
            require(is_triangle and (scales > 0).all(), "a covariance is not positive definite")
        case Poisson(), PoissonParams():
            floats(params, "rates", k, width, low=POSITIVE)
        case Binomial(), BinomialParams():
            floats(params, "probabilities", k, width, low=0, high=1)
        case Categorical(), CategoricalParams():
            floats(params, "level_probabilities", k, family.sizes_.sum(), low=0, high=1)
            totals = family._by_column(params.level_probabilities)
            require(np.isclose(totals, 1), "the probabilities of some levels do not sum to 1")
        case Regression(), ExpertParams():
            floats(params, "coef", k, family.linear_.size)
            floats(params, "sigma", k, low=POSITIVE)
        case Softmax(), GateParams():
            floats(params, "coef", k, family.linear_.size)
        case Weights(), WeightParams():
            floats(params, "weights", k, low=POSITIVE, high=1)
        case _:
            require(False, f"a {type(family).__name__} has the parameters of another family")


def n_cells(family: Family, k: int) -> int:
    """About how many numbers the fitted attributes take, with the columns that were left out."""
    if isinstance(family, Product):
        return sum(n_cells(part, k) for part in family.families_)
    width = len(family.schema_)
    if isinstance(family, Gaussian) and family.shape.correlated:
        return k * width**2
    return k * (len(family.linear_.design) if hasattr(family, "linear_") else width)
