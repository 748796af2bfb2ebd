"""Several families side by side, each on its own columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mixtura import _rules as rules
from mixtura._text import listing, sentence
from mixtura.data.dataset import Dataset
from mixtura.data.schema import ColumnList
from mixtura.families.base import Family
from mixtura.families.categorical import Categorical
from mixtura.families.column_kinds import column_kinds
from mixtura.families.composite import Composite
from mixtura.families.counts import Bernoulli, Poisson
from mixtura.families.gaussian import Gaussian


class Product(Composite):
    """Sets of columns that are independent within a component: latent classes of mixed columns.

    Parameters
    ----------
    parts : mapping or sequence of pairs, optional
        Columns (a name, a position, or several) and the family for them. The columns that no
        part names get a family by their kind: `Categorical`, `Bernoulli`, `Poisson`, or one
        `Gaussian` for all the measurements.

    Examples
    --------
    >>> Product({("height", "weight"): Gaussian("diag"), "visits": Poisson()})  # doctest: +SKIP
    """

    title = "mixed"

    def __init__(
        self, parts: Mapping[Any, Family] | Sequence[tuple[ColumnList, Family]] | None = None
    ) -> None:
        self.parts = parts

    def family_for(self, kind: str) -> Family:
        """The family for the columns of one kind that no part names."""
        return {
            "measured": Gaussian,
            "count": Poisson,
            "binary": Bernoulli,
            "categorical": Categorical,
        }[kind]()

    @property
    def allows_missing(self) -> bool:  # type: ignore[override]
        return all(family.allows_missing for _, family in self._given())

    def inspect(self, data: Dataset) -> None:
        parts = [
            (data.schema.positions(columns, "Product"), family) for columns, family in self._given()
        ]
        uses = np.bincount([j for columns, _ in parts for j in columns], minlength=len(data.schema))
        if (uses > 1).any():
            twice = listing(map(data.schema.label, np.flatnonzero(uses > 1)))
            raise ValueError(f"{sentence(twice)} stands in several parts of the Product. Keep one.")
        if len(rest := np.flatnonzero(uses == 0)):
            kinds = np.array(column_kinds(data.select(rest.tolist())))
            parts += [
                (tuple(rest[kinds == kind].tolist()), self.family_for(kind))
                for kind in dict.fromkeys(kinds)
            ]
        self.bind_parts(parts, data)

    def verify(self) -> None:
        every = sorted(j for own in self.positions_ for j in own)
        sound = every == list(range(len(self.schema_)))
        rules.require_of(self, "positions_", sound, "does not give each column to one part")
        self._given()
        super().verify()

    def _given(self) -> list[tuple[Any, Family]]:
        pairs = list(self.parts.items() if isinstance(self.parts, Mapping) else self.parts or ())
        if not all(
            isinstance(pair, tuple | list) and len(pair) == 2 and isinstance(pair[1], Family)
            for pair in pairs
        ):
            raise ValueError(
                "Product takes columns and their families, as in Product({'visits': Poisson()})."
            )
        return pairs
