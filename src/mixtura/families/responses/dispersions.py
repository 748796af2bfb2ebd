"""A response's parameters beside its mean. Each is fitted as a logarithm.

Each comes with two terms of the response's formula, and learns from their sums over the rows.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixtura.families.base import Role
from mixtura.families.linalg import TINY
from mixtura.families.positive import newton_step

ROLES = {"shared": Role.SHARED, "separate": Role.OWN}  # and a number fixes a dispersion
LEVEL = 1e-3  # curvature that would leave a dispersion uncertain by a factor of e to the 30


class Support(NamedTuple):
    """What the rows can support."""

    spread: float = 0.0  # the least, on the kernels' scale
    crowding: float = 0.0  # coefficients for each row that is left over


@dataclass(frozen=True)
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


@dataclass(frozen=True)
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
    settings: Mapping[str, float | str]
    unit: float  # of a width

    def _each(self) -> Iterator[tuple[int, Dispersion, Role]]:
        for j, each in enumerate(self.dispersions):
            yield j, each, ROLES.get(str(self.settings[each.setting]), Role.FIXED)

    def _pooled(self, role: Role, by_component: np.ndarray) -> np.ndarray:
        return by_component.sum(axis=-1, keepdims=True) if role == Role.SHARED else by_component

    def roles(self) -> np.ndarray:
        return np.array([role for *_, role in self._each()], dtype=int)

    def start(self) -> np.ndarray:
        return np.log([self._fixed(each, role) or each.start for _, each, role in self._each()])

    def _fixed(self, each: Dispersion, role: Role) -> float | None:
        return float(self.settings[each.setting]) if role == Role.FIXED else None

    def stepped(self, logs: np.ndarray, sums: np.ndarray, explained: np.ndarray) -> np.ndarray:
        logs = logs.copy()
        for j, each, role in self._each():
            if role != Role.FIXED:
                own = sums[..., 2 * j], sums[..., 2 * j + 1], explained
                logs[..., j] += each.step(*(self._pooled(role, part) for part in own))
        return logs

    def clipped(self, logs: np.ndarray, support: Support) -> np.ndarray:
        logs = logs.copy()
        for j, each, role in self._each():
            if role != Role.FIXED:
                logs[..., j] = logs[..., j].clip(*each.log_bounds(support))
        return logs

    def slopes(self, sums: np.ndarray) -> np.ndarray:
        slopes = np.empty((*sums.shape[:-1], len(self.dispersions)))
        for j, each in enumerate(self.dispersions):
            slopes[..., j] = each.slope(sums[..., 2 * j], sums[..., 2 * j + 1])
        return slopes

    def at_limit(self, logs: np.ndarray, sums: np.ndarray, support: Support) -> np.ndarray:
        found = np.zeros(logs.shape, dtype=bool)
        for j, each, role in self._each():
            if role != Role.FIXED:
                found[:, j] = each.at_limit(
                    logs[:, j], self._pooled(role, sums[:, 2 * j + 1]), support
                )
        return found

    def to_user(self, logs: np.ndarray) -> dict[str, np.ndarray]:
        """By name, each (K,)."""
        return {
            each.name: np.full(
                len(logs), self._fixed(each, role) or np.exp(logs[:, j]) * each.unit(self.unit)
            )
            for j, each, role in self._each()
        }

    def from_user(self, named: Mapping[str, np.ndarray], n_components: int) -> np.ndarray:
        logs = np.empty((n_components, len(self.dispersions)))
        for j, each, role in self._each():
            values = named[each.name]
            if (values <= 0).any() or (role != Role.OWN and np.ptp(values) > 0):
                raise ValueError(
                    f"The starting {each.name} must be positive, and one value where the "
                    f"{each.setting} is shared."
                )
            logs[:, j] = np.log(self._fixed(each, role) or values / each.unit(self.unit))
        return logs
