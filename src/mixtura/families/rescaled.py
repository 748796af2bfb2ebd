"""A family on some columns as the group finder sees them: without heaps, and on other scales."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mixtura import _rules as rules
from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.data.quirks import Quirks
from mixtura.data.scales import Scale
from mixtura.families.base import Ellipsoids, Family, Params, Scored, Term
from mixtura.families.wrappers import Wrapper


@dataclass(frozen=True)
class Reading:
    """How one column is read."""

    column: int
    quirks: Quirks
    scale: Scale


class Rescaled(Wrapper):
    """Its density is in the columns' own units. Heaps and wild values are gaps to it.

    Its attributes, such as ``means``, are those of `family`: on the working scales, and in the
    order of the `readings`.
    """

    records = (Reading, Quirks, Scale)
    core, pieces = Family.core, Family.pieces  # what is within knows only the working scales

    def __init__(self, family: Family, readings: Sequence[Reading]) -> None:
        self.family = family
        self.readings = readings

    def inspect(self, data: Dataset) -> None:
        schema, blocks = data.schema.select(self._columns), data.blocks.view(self._working)
        bound = self.family.bind(Dataset.scan(schema, blocks, {}, allow_nan=True))
        self.adopt([self._columns], [bound])

    def around(self, bound: Family, data: Dataset) -> Self:
        """Like `bind`, where `family` is already bound to the working columns of such rows."""
        self.schema_, self.moments_ = data.schema, data.totals.x
        self.adopt([self._columns], [bound])
        return self

    @property
    def _columns(self) -> tuple[int, ...]:
        return tuple(reading.column for reading in self.readings)

    def for_mixtures(self, data: Dataset) -> None:
        """Rounding means nothing on a working scale."""

    def _read(self, block: Block) -> tuple[Block, np.ndarray]:
        x, log_slope = np.empty((len(self.readings), len(block))), np.zeros(len(block))
        for line, reading in zip(x, self.readings, strict=True):
            line[:], own = reading.scale(reading.quirks.measured(block.x[reading.column]))
            log_slope += own
        return replace(block, x=x), log_slope

    def _working(self, block: Block) -> Block:
        return self._read(block)[0]

    def _split(self, block: Block) -> list[Block]:
        return [self._working(block)]

    def prepare(self, block: Block) -> tuple[Any, ...]:
        working, log_slope = self._read(block)
        return ((self.families_[0].prepare(working), log_slope),)

    def log_density(self, params: Params, rows: Any, out: np.ndarray) -> Scored | None:
        [(own, log_slope)] = rows
        out += log_slope
        return super().log_density(params, [own], out)

    def statistics(self, params: Params, rows: Any, resp: np.ndarray) -> Any:
        return super().statistics(params, rows if isinstance(rows, Scored) else [rows[0][0]], resp)

    def without_noise(self, rows: Any) -> Any:
        [(own, log_slope)] = rows
        own = self.families_[0].without_noise(own)
        return None if own is None else ((own, log_slope),)

    def wild_columns(self, block: Block) -> np.ndarray:
        """For each row (n,), a column in which its value is wild, or else -1."""
        found = np.full(len(block), -1)
        for reading in self.readings:
            found[reading.quirks.is_wild(block.x[reading.column])] = reading.column
        return found

    def tails(self, params: Params, block: Block) -> np.ndarray:
        tails = self.families_[0].tails(params[0], self._working(block))
        return np.where(self.wild_columns(block) < 0, tails, 0)

    def terms(self, params: Params) -> list[Term]:
        """On a stretched scale a mean is the column's median, and a spread has no units."""
        scales = {self.schema_.names[each.column]: each.scale for each in self.readings}

        def in_units(term: Term) -> Term:
            if term.column is None or not (scale := scales[term.column]):
                return term
            if term.quantity == "mean":
                return term._replace(
                    name=f"median({term.column})", values=scale.inverse(term.values)
                )
            return term._replace(name=f"{term.quantity}(log {term.column})")

        return [in_units(term) for term in super().terms(params)]

    def ellipsoids(self, params: Params, columns: np.ndarray) -> Ellipsoids | None:
        plain = [reading.column for reading in self.readings if not reading.scale]
        return super().ellipsoids(params, columns) if np.isin(columns, plain).all() else None

    def sample(
        self, params: Params, components: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        x = super().sample(params, components, rng)
        for reading in self.readings:
            x[reading.column] = reading.scale.inverse(x[reading.column])
        return x

    def fill(
        self, params: Params, block: Block, resp: np.ndarray, rng: np.random.Generator | None
    ) -> np.ndarray:
        """Means are taken on the working scales, where they exist."""
        x = super().fill(params, block, resp, rng)
        for reading in self.readings:
            j, heaps = reading.column, reading.quirks.heaps
            if heaps and np.isnan(block.x[j]).any():
                raise ValueError(
                    f"The search for groups took {heaps[0]:g} in {self.schema_.label(j)} for a "
                    "mark and not a measurement, so it cannot tell how often a gap hides that. "
                    "Impute with a Mixture of your own, such as of ZeroInflated components."
                )
            x[j] = reading.scale.inverse(x[j])
        return x

    def verify(self) -> None:
        super().verify()
        sound = all(type(reading) is Reading for reading in self.readings)
        sound = sound and self.positions_ == [self._columns]
        rules.require_of(self, "readings", sound, "are not those of its columns")
        for reading in self.readings:
            rules.instance(reading, "quirks", Quirks)
            rules.instance(reading, "scale", Scale)
            rules.numbers(reading.scale, "pivot width")
            reading.quirks.measured(np.zeros(1))  # it holds numbers, or this fails
