"""The free parameters of a model as one vector, and steps along each of them."""

from itertools import starmap

import numpy as np

from mixtura import _nested
from mixtura.em.model import Model, Pair
from mixtura.em.stacking import stacking
from mixtura.families.base import Params, Role


class Coordinates:
    """Around `params`. Those of the components (K,) that `held` marks are left out."""

    def __init__(self, model: Model, params: Pair, held: Pair | None = None) -> None:
        if held is None:
            held = Pair(*np.zeros((2, len(params.gate[0])), dtype=bool))
        self.gate, family = model.charts(params)
        self.family = stacking(model.family, family)
        self.origin = Pair(self.gate.origin, family.origin)
        self.center = _nested.flatten(self.origin, keep=0)
        self.directions = _directions(Pair(self.gate.roles, family.roles), held)
        self.sizes = np.maximum(np.abs(self.directions * self.center).max(axis=1, initial=0), 0.01)

    def stepped(self, size: np.ndarray) -> Pair:
        """A stack of coordinates: the origin, and then a step of `size` along each direction."""
        steps = np.vstack([np.zeros_like(self.center), size[:, None] * self.directions])
        return _nested.unflatten(self.center + steps, self.origin)

    def params(self, free: Pair) -> Pair:
        """Stack."""
        return Pair(self.gate.params(free.gate), self.family.params(free.components))

    def scores(self, free: Pair, stats: Pair) -> np.ndarray | None:
        """Stack: the objective's derivatives (S, directions), where the family has any."""
        if (family := self.family.gradient(free.components, stats.components)) is None:
            return None
        gradient = self.gate.gradient(free.gate, stats.gate), family
        return _nested.flatten(gradient) @ self.directions.T

    def touching(self, mask: Pair) -> np.ndarray:
        """The directions that move a marked coordinate. Any part of `mask` may be None."""
        return self.directions @ _nested.flatten(_filled(self.origin, mask), keep=0) > 0


def _filled(like: Params, mask: Params | None) -> Params:
    if isinstance(mask, tuple):
        return tuple(starmap(_filled, zip(like, mask, strict=True)))
    return _nested.each(np.zeros_like, like) if mask is None else mask


def _directions(roles: Pair, held: Pair) -> np.ndarray:
    """(free parameters, entries): 1 at the entries that each free parameter stands for."""
    owners, count = [], 0
    for part, fixed in zip(roles, held, strict=True):
        for role in _nested.arrays(part):
            first = count + np.arange(role.size).reshape(role.shape)
            owner = np.where(role == Role.SHARED, first[:1], first)
            free = (role == Role.OWN) & ~_nested.along(fixed, role)
            owners.append(
                np.where(free | ((role == Role.SHARED) & ~fixed.all()), owner, -1).ravel()
            )
            count += role.size
    owner = np.concatenate(owners)
    return (owner == np.unique(owner[owner >= 0])[:, None]).astype(float)
