"""Stacks of runs, for families that know one run at a time."""

from typing import Any

import numpy as np

from mixtura import _nested
from mixtura.families.base import Chart, Family, Params, Stats


class InTurn:
    """Gives a family the methods that EM calls on a stack."""

    def __init__(self, family: Any) -> None:
        self.family = family

    def log_density(self, params: Params, rows: Any, out: np.ndarray) -> None:
        for run, scores in zip(_nested.unstack(params), out, strict=True):
            self.family.log_density(run, rows, scores)

    def statistics(self, params: Params, rows: Any, resp: np.ndarray) -> Stats:
        pairs = zip(_nested.unstack(params), resp, strict=True)
        return _nested.stack([self.family.statistics(run, rows, shares) for run, shares in pairs])

    def __getattr__(self, name: str) -> Any:
        method = getattr(self.family, name)
        return lambda *stacks: _nested.stack([method(*run) for run in _nested.unstack(stacks)])


def stacking(family: Family, chart: Chart | None = None) -> Any:
    """The family, or its `chart`, as one whose methods take a stack."""
    return (chart or family) if family.stacks else InTurn(chart or family)


def runs_and_components(stack: Any) -> tuple[int, int]:
    return next(_nested.arrays(stack)).shape[:2]


def term_values(family: Family, stack: Params) -> np.ndarray:
    """Those of its `terms` in each run, (S, terms, K).

    One call serves, with the runs as further components. But where neutral components ahead of
    them change the first run's values, a term compares components, and the runs take turns.
    """

    def values(params: Params) -> np.ndarray:
        found = [term.values for term in family.terms(params)]
        return np.reshape(found, (len(found), len(next(_nested.arrays(params)))))

    n_runs, size = runs_and_components(stack)
    merged = _nested.each(
        lambda one, runs: np.concatenate([one, *runs]), family.initial(size), stack
    )
    at_once = values(merged)[:, size:].reshape(-1, n_runs, size).swapaxes(0, 1)
    if np.allclose(at_once[0], values(_nested.take(stack, 0)), rtol=1e-12, atol=0, equal_nan=True):
        return at_once
    return np.array([values(run) for run in _nested.unstack(stack)])
