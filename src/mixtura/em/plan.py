"""The settings of a search, and the plan that they make for a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from mixtura._random import Seed, generator
from mixtura.data.checks import check_choice, check_number
from mixtura.em.candidate import CRITERIA
from mixtura.em.climb import Limits
from mixtura.em.model import Pair

MAX_COMPONENTS = 1_024
MAX_STARTS = 100_000
TOL_PER_ROW, LARGEST_TOL = 1e-10, 1e-3

Sizes = int | Iterable[int]


@dataclass(kw_only=True, repr=False, eq=False)
class SearchOptions:
    """As the user gave them. Every mixture estimator inherits these as keyword arguments."""

    criterion: str = "bic"
    n_init: int | str = "auto"
    init: Mapping[str, Any] | None = None
    max_iter: int = 3000
    tol: float | str = "auto"
    accelerate: bool = True
    standard_errors: bool | str = "auto"
    bootstrap_test: bool | int = False
    random_state: Seed = None
    n_jobs: int | None = None
    verbose: bool = False


@dataclass(frozen=True)
class Plan:
    sizes: Sequence[int]  # numbers of components, rising
    criterion: str
    n_init: int | None  # None for a thorough search
    init: Mapping[str, Any] | Pair | None  # fitted attributes, or the parameters themselves
    limits: Limits
    seed: int
    verbose: bool

    @classmethod
    def of(cls, options: SearchOptions, sizes: Sequence[int], weight: float) -> "Plan":
        """Check the options, and settle them for rows of this total `weight`."""
        tol = min(TOL_PER_ROW * weight, LARGEST_TOL) if options.tol == "auto" else options.tol
        check_choice("criterion", options.criterion, CRITERIA)
        check_number("max_iter", options.max_iter, 0, whole=True)
        check_number("tol", tol, 0)
        if options.n_init != "auto":
            check_number("n_init", options.n_init, 1, MAX_STARTS, whole=True)
        if options.init is not None and (len(sizes) > 1 or not isinstance(options.init, Mapping)):
            raise ValueError(
                "init must be a dict of starting values, and n_components then a single number."
            )
        n_init = None if options.n_init == "auto" else int(options.n_init)
        limits = Limits(float(tol), options.max_iter, bool(options.accelerate))
        # One component has one maximum, so its fit need not vary with the seed, even in a bit.
        seed = int(generator(options.random_state if max(sizes) > 1 else 0).integers(2**62))
        return cls(
            sizes, options.criterion, n_init, options.init, limits, seed, bool(options.verbose)
        )


def alternatives(setting: Any, most: int) -> list[Any]:
    """A setting that is one value or several, as a list. An empty one is left to fail its check."""
    several = isinstance(setting, Iterable) and not isinstance(setting, str)
    return (list(islice(setting, most)) if several else []) or [setting]


def sizes_of(n_components: Sizes) -> list[int]:
    sizes = alternatives(n_components, MAX_COMPONENTS + 1)
    for size in sizes:
        check_number("n_components", size, 1, MAX_COMPONENTS, whole=True)
    return sorted(set(map(int, sizes)))
