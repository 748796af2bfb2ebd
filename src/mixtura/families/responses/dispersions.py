"""A response's parameters beside its mean. Each is fitted as a logarithm.

Each comes with two terms of the response's formula, and learns from their sums over the rows.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mixtura.families.base import Role
from mixtura.families.linalg import TINY
from mixtura.families.positive import newton_step

Choice = str | float  # a number fixes a dispersion
ROLES: dict[Choice, Role] = {"shared": Role.SHARED, "separate": Role.OWN}
LEVEL = 1e-3  # curvature that would leave a dispersion uncertain by a factor of e to the 30


class Support(NamedTuple):
    """What the rows can support."""

    spread: float = 0.0  # the least, on the kernels' scale
    crowding: float = 0.0  # coefficients for each row that is left over


@dataclass(frozen=True, eq=False)
class Dispersion:
    """Takes Newton's steps. Its terms are the log density's derivative in the logarithm, and minus
    the second."""

    name: str
    start: float
    low: float
    high: float
    wording: str  # in a component's sentence, around the value
    setting: str = "variance"  # which says whether the components share it

    def unit(self, of_predictor: float) -> float:
        return 1.0

    def log_bounds(self, support: Support) -> tuple[float, float]:
        return math.log(self.low), math.log(self.high)

    def slope(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return first

    def step(self, first: np.ndarray, second: np.ndarray, explained: np.ndarray) -> np.ndarray:
        return newton_step(first, second)

    def at_limit(self, log_value: np.ndarray, second: np.ndarray, support: Support) -> np.ndarray:
        """Whether it lies at a bound, or where the likelihood has levelled off on the way."""
        low, high = self.log_bounds(support)
        return (log_value < low + 1e-6) | (log_value > high - 1e-6) | (np.abs(second) < LEVEL)


@dataclass(frozen=True, eq=False)
class Width(Dispersion):
    """Sets the spread of a continuous outcome, on the link's scale, to ``value ** power``.

    Its terms are a squared residual in units of that spread, and what is expected of one. So it
    reaches its maximum in a step, less the squares that the coefficients' own step `explained`.
    """

    power: float = 1.0

    def unit(self, of_predictor: float) -> float:
        return of_predictor ** (1 / self.power)

    def log_bounds(self, support: Support) -> tuple[float, float]:
        low, high = super().log_bounds(support)
        bound = math.log(support.spread + TINY) / self.power
        return (max(low, bound), high) if self.power > 0 else (low, min(high, bound))

    def slope(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return self.power * (first - second)

    def step(self, first: np.ndarray, second: np.ndarray, explained: np.ndarray) -> np.ndarray:
        ratio = np.maximum((first - explained) / (second + TINY), TINY)
        return np.log(ratio) / (2 * self.power)

    def at_limit(self, log_value: np.ndarray, second: np.ndarray, support: Support) -> np.ndarray:
        return np.zeros(log_value.shape, dtype=bool)  # that is a collapse, which the search judges


class Scheme(NamedTuple):
    """A response's dispersions under a family's settings.

    `logs` (..., K, d) are their logarithms, and `sums` (..., K, 2 d) those of their terms.
    """

    dispersions: tuple[Dispersion, ...]
    roles: tuple[Role, ...]
    fixed: tuple[float | None, ...]
    free: tuple[tuple[int, Dispersion], ...]
    unit: float  # of a width

    @classmethod
    @lru_cache(64)
    def of(cls, dispersions: tuple[Dispersion, ...], unit: float, **settings: Choice) -> "Scheme":
        chosen = [settings[each.setting] for each in dispersions]
        roles = tuple(ROLES.get(each, Role.FIXED) for each in chosen)
        fixed = tuple(None if each in ROLES else float(each) for each in chosen)
        free = tuple((j, each) for j, each in enumerate(dispersions) if fixed[j] is None)
        return cls(dispersions, roles, fixed, free, unit)

    def _pooled(self, j: int, by_component: np.ndarray) -> np.ndarray:
        is_shared = self.roles[j] == Role.SHARED
        return by_component.sum(axis=-1, keepdims=True) if is_shared else by_component

    def start(self) -> np.ndarray:
        return np.log([self.fixed[j] or each.start for j, each in enumerate(self.dispersions)])

    def stepped(self, logs: np.ndarray, sums: np.ndarray, explained: np.ndarray) -> np.ndarray:
        logs = logs.copy()
        for j, each in self.free:
            own = sums[..., 2 * j], sums[..., 2 * j + 1], explained
            logs[..., j] += each.step(*(self._pooled(j, part) for part in own))
        return logs

    def clipped(self, logs: np.ndarray, support: Support) -> np.ndarray:
        logs = logs.copy()
        for j, each in self.free:
            low, high = each.log_bounds(support)
            logs[..., j] = np.minimum(np.maximum(logs[..., j], low), high)
        return logs

    def slopes(self, sums: np.ndarray) -> np.ndarray:
        slopes = np.empty((*sums.shape[:-1], len(self.dispersions)))
        for j, each in enumerate(self.dispersions):
            slopes[..., j] = each.slope(sums[..., 2 * j], sums[..., 2 * j + 1])
        return slopes

    def at_limit(self, logs: np.ndarray, sums: np.ndarray, support: Support) -> np.ndarray:
        found = np.zeros(logs.shape, dtype=bool)
        for j, each in self.free:
            found[:, j] = each.at_limit(logs[:, j], self._pooled(j, sums[:, 2 * j + 1]), support)
        return found

    def to_user(self, logs: np.ndarray) -> dict[str, np.ndarray]:
        """By name, each (K,)."""
        return {
            each.name: np.full(len(logs), fixed or np.exp(own) * each.unit(self.unit))
            for each, fixed, own in zip(self.dispersions, self.fixed, logs.T, strict=True)
        }

    def from_user(self, named: Mapping[str, np.ndarray], n_components: int) -> np.ndarray:
        logs = np.empty((n_components, len(self.dispersions)))
        for j, each in enumerate(self.dispersions):
            values = named[each.name]
            if (values <= 0).any() or (self.roles[j] != Role.OWN and np.ptp(values) > 0):
                raise ValueError(
                    f"The starting {each.name} must be positive, and one value where the "
                    f"{each.setting} is shared."
                )
            logs[:, j] = np.log(self.fixed[j] or values / each.unit(self.unit))
        return logs
