"""The settings of a search, checked and turned into its plan."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from mixtura._random import generator
from mixtura.data.checks import check_choice, check_number
from mixtura.em.candidate import CRITERIA
from mixtura.em.climb import Limits
from mixtura.em.selection import Plan

MAX_COMPONENTS = 1_024
MAX_STARTS = 100_000
MAX_ITER = 3_000
TOL_PER_ROW, LARGEST_TOL = 1e-10, 1e-3

Sizes = int | Iterable[int]


def alternatives(setting: Any, most: int) -> list[Any]:
    """A setting that is one value or several, as a list. An empty one is left to fail its check."""
    several = isinstance(setting, Iterable) and not isinstance(setting, str)
    return (list(islice(setting, most)) if several else []) or [setting]


def sizes_of(n_components: Sizes) -> list[int]:
    sizes = alternatives(n_components, MAX_COMPONENTS + 1)
    for size in sizes:
        check_number("n_components", size, 1, MAX_COMPONENTS, whole=True)
    return sorted(set(map(int, sizes)))


def plan_of(estimator: Any, sizes: Sequence[int], weight: float) -> Plan:
    """For rows of this total `weight`. A setting that the estimator lacks takes its default."""

    def setting(name: str, default: Any) -> Any:
        return getattr(estimator, name, default)

    criterion, n_init, init = (
        setting("criterion", "bic"),
        setting("n_init", "auto"),
        setting("init", None),
    )
    max_iter, tol = setting("max_iter", MAX_ITER), setting("tol", "auto")
    tol = min(TOL_PER_ROW * weight, LARGEST_TOL) if tol == "auto" else tol
    check_choice("criterion", criterion, CRITERIA)
    check_number("max_iter", max_iter, 0, whole=True)
    check_number("tol", tol, 0)
    if n_init != "auto":
        check_number("n_init", n_init, 1, MAX_STARTS, whole=True)
    if init is not None and (len(sizes) > 1 or not isinstance(init, Mapping)):
        raise ValueError(
            "init must be a dict of starting values, and n_components then a single number."
        )
    limits = Limits(float(tol), max_iter, bool(setting("accelerate", True)))
    # One component has one maximum, so its fit need not vary with the seed, even in a bit.
    seed = int(generator(setting("random_state", 0) if max(sizes) > 1 else 0).integers(2**62))
    count = None if n_init == "auto" else int(n_init)
    return Plan(sizes, criterion, count, init, limits, seed, bool(setting("verbose", False)))
