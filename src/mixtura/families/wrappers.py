"""Families around another: on some of the columns, or beside a component that is not fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from mixtura import _rules as rules
from mixtura._kernels.tails import add_blend, weigh_blended_rows
from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.data.packing import lines
from mixtura.data.schema import ColumnList
from mixtura.data.vectors import UNKNOWN
from mixtura.families.base import Ellipsoids, Family, Params, Scored, Stats, Term, or_scored
from mixtura.families.composite import Composite
from mixtura.families.linalg import TINY
from mixtura.families.positive import shared_roles
from mixtura.families.probabilities import EDGE, FLOOR, starting
from mixtura.findings import Setting, Text

NOISE = -1  # in place of a component


class Wrapper(Composite):
    """Its first part is its `family`."""

    family: Family

    def members(self) -> Sequence[Family]:
        if not isinstance(self.family, Family):
            name = type(self).__name__
            raise ValueError(f"{name} takes a family, such as Poisson(), not {self.family!r}.")
        return self.families_ or [self.family]

    @property
    def title(self) -> str:
        return self.members()[0].title

    def core(self, params: Params) -> tuple[Family, Params]:
        return self.families_[0].core(params[0])

    def verify(self) -> None:
        super().verify()
        same = type(self.families_[0]) is type(self.family)
        rules.require_of(self, "families_", same, "is not the family of its settings")


class Selected(Wrapper):
    """A family on some columns, so that a gate can have others. It draws NaN for those."""

    def __init__(self, family: Family, columns: ColumnList) -> None:
        self.family = family
        self.columns = columns

    def inspect(self, data: Dataset) -> None:
        self.bind_parts([(data.schema.positions(self.columns), self.family)], data)

    def simulate(
        self, params: Params, block: Block, components: np.ndarray, rng: np.random.Generator
    ) -> Block:
        [family], [columns], x = self.families_, self.positions_, block.x.copy()
        x[list(columns)] = family.simulate(params[0], block.select(columns), components, rng).x
        return replace(block, x=x)

    def verify(self) -> None:
        super().verify()
        rules.require_of(self, "families_", len(self.families_) == 1, "has several parts")


class NoiseParams(NamedTuple):
    noise_weight: np.ndarray  # (K,), all the same


class Uniform(Family):
    """The weight of noise, and its density: 1 over the volume of the box that holds the rows.

    It has that density outside the box too, so that a remote new row is noise.
    """

    allows_missing = True
    stacks = True
    records = (NoiseParams,)
    ranges = {"noise_weight": (rules.POSITIVE, 1 - FLOOR / 2)}

    def prepare(self, block: Block) -> np.ndarray:
        """The log density (n,). A row with a label is no noise."""
        box = self.moments_[self.columns_]
        density = -np.log(box.high - box.low) @ ~np.isnan(block.x[self.columns_])
        return (
            density if block.label is None else np.where(block.label == UNKNOWN, density, -np.inf)
        )

    def joint_columns(self) -> list[np.ndarray]:
        return []

    def initial(self, n_components: int) -> NoiseParams:
        return NoiseParams(np.full(n_components, 0.2))

    def update(self, params: NoiseParams, stats: tuple[np.ndarray, np.ndarray]) -> NoiseParams:
        kept, lost = (sums.sum(axis=-1, keepdims=True) for sums in stats)
        return self.repair(NoiseParams(lost / (kept + lost + TINY) + 0 * params.noise_weight))

    def repair(self, params: NoiseParams) -> NoiseParams:
        return NoiseParams(np.clip(np.abs(params.noise_weight), FLOOR, 1 - FLOOR))

    def roles(self, params: NoiseParams) -> NoiseParams:
        return NoiseParams(shared_roles(params.noise_weight > EDGE))

    def gradient(self, params: NoiseParams, stats: tuple[np.ndarray, np.ndarray]) -> NoiseParams:
        kept, lost = stats
        return NoiseParams(lost / params.noise_weight - kept / (1 - params.noise_weight))

    def attributes(self, params: NoiseParams) -> dict[str, np.ndarray]:
        return {"noise_weight": np.array(params.noise_weight[0])}

    def restore(self, params: NoiseParams, attributes: Mapping[str, np.ndarray]) -> NoiseParams:
        weight = starting(attributes, "noise_weight", params.noise_weight, 1)
        return self.repair(NoiseParams(weight + 0 * params.noise_weight))

    def terms(self, params: NoiseParams) -> list[Term]:
        return [Term("noise weight", params.noise_weight, "unit", "noise")]

    def verify(self) -> None:
        super().verify()
        box = self.moments_[self.columns_]
        sound = np.isfinite(box.high - box.low) & (box.high > box.low)
        rules.require_of(self, "moments_", sound, "gives no box")


class Noisy(Wrapper):
    """A family of measurements, and a uniform component for the rows that belong to none.

    Σ w[k] · ((1 - ε) · f[k] + ε · u) is that mixture with a weight of ε for the noise. So each
    component carries the same share of noise, and gates and the search see only K of them.
    """

    def __init__(self, family: Family) -> None:
        self.family = family

    def inspect(self, data: Dataset) -> None:
        every = tuple(range(len(data.schema)))
        self.bind_parts([(every, self.family), (every, Uniform())], data)
        self.columns_ = self.families_[1].columns_ = self.families_[0].columns_

    def prepare(self, block: Block) -> tuple[Any, ...]:
        if block.groups is not None:
            words = " is for single rows, so it cannot go with ", Setting("groups"), ". Drop one."
            raise ValueError(Text(Setting("noise", True), *words))
        return super().prepare(block)

    def log_density(self, params: Params, rows: Any, out: np.ndarray) -> Scored:
        scored = self._scored(params, rows, out.shape)
        add_blend(lines(scored.found), rows[1], lines(params[1].noise_weight, 0), lines(out))
        return scored

    def _scored(self, params: Params, rows: Any, shape: tuple[int, ...]) -> Scored:
        own = np.zeros(shape)
        returned = self.families_[0].log_density(params[0], rows[0], own)
        return Scored((or_scored(rows[0], returned), rows[1]), own)

    def statistics(self, params: Params, rows: Any, resp: np.ndarray) -> Stats:
        rows, own = rows if isinstance(rows, Scored) else self._scored(params, rows, resp.shape)
        share, sums = lines(params[1].noise_weight, 0), np.empty((2, *resp.shape[:-1]))
        weigh_blended_rows(lines(own), rows[1], share, lines(resp), sums.reshape(2, -1))
        return self.families_[0].statistics(params[0], rows[0], own), tuple(sums)

    def noise_weight(self, params: Params) -> float:
        return float(params[1].noise_weight[0])

    def without_noise(self, rows: Any) -> Any:
        return rows[0], np.full(len(rows[1]), -np.inf)

    def tails(self, params: Params, block: Block) -> np.ndarray:
        return self.families_[0].tails(params[0], block)

    def ellipsoids(self, params: Params, columns: np.ndarray) -> Ellipsoids | None:
        return self.families_[0].ellipsoids(params[0], columns)

    def sample(
        self, params: Params, components: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Noise where a component is `NOISE`, and nowhere else."""
        x = self.families_[0].sample(params[0], np.maximum(components, 0), rng)
        box, rows = self.moments_[self.columns_], np.flatnonzero(components == NOISE)
        x[self.columns_[:, None], rows] = rng.uniform(
            box.low, box.high, (len(rows), len(box.low))
        ).T
        return x

    def simulate(
        self, params: Params, block: Block, components: np.ndarray, rng: np.random.Generator
    ) -> Block:
        is_noise = rng.random(len(components)) < self.noise_weight(params)
        x = self.sample(params, np.where(is_noise, NOISE, components), rng)
        return replace(block, x=np.where(np.isnan(x), block.x, x))

    def fill(
        self, params: Params, block: Block, resp: np.ndarray, rng: np.random.Generator | None
    ) -> np.ndarray:
        rows, box = self.prepare(block), self.moments_[self.columns_]
        own = self._scored(params, rows, resp.shape).found
        kept = resp * expit(own - rows[1] - logit(self.noise_weight(params)))
        share = kept.sum(axis=0)
        if rng is None:
            resp, noise = (kept + TINY * resp) / (share + TINY), (box.low + box.high) / 2
        else:
            share = rng.random(len(block)) < share
            noise = rng.uniform(box.low, box.high, (len(block), len(box.low)))
        x = self.families_[0].fill(params[0], block, resp, rng)
        x[self.columns_] = share * x[self.columns_] + (1 - share) * np.atleast_2d(noise).T
        return x

    def verify(self) -> None:
        super().verify()
        sound = [type(family) for family in self.families_[1:]] == [Uniform]
        rules.require_of(self, "families_", sound, "has no noise")
