"""A family that is made of others. Its parameters, statistics and rows are tuples of theirs."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from mixtura import _nested
from mixtura import _rules as rules
from mixtura.data.block import Block
from mixtura.data.dataset import Dataset
from mixtura.families.base import (
    Chart,
    Ellipsoids,
    Family,
    Params,
    Piece,
    Review,
    Scored,
    Stats,
    Term,
    Total,
    or_scored,
)
from mixtura.families.measures import Measures, Spread
from mixtura.families.saved import verify_place
from mixtura.families.tails import combined


def _on_columns(
    columns: Sequence[int], function: Callable[..., Any], block: Block, resp: np.ndarray
) -> Any:
    return function(block.select(columns), resp)


def _fact(name: str, combine: Callable[[Iterable[bool]], bool]) -> Any:
    """One that follows from those of the parts, once any are known."""

    def read(whole: "Composite") -> bool:
        facts = [getattr(family, name) for family in whole.members()]
        return combine(facts) if facts else getattr(Family, name)

    return property(read)


class Composite(Family):
    """Its log density is the sum of those of its parts, each on some of the columns."""

    composite = True
    stored = "positions_ families_"
    families_: Sequence[Family] = ()

    allows_missing = _fact("allows_missing", all)
    stacks = _fact("stacks", all)
    monotone = _fact("monotone", all)
    discrete = _fact("discrete", all)
    closed_form = _fact("closed_form", all)
    newton = _fact("newton", any)
    correlated = _fact("correlated", any)

    def members(self) -> Sequence[Family]:
        return self.families_

    def bind_parts(self, parts: Sequence[tuple[tuple[int, ...], Family]], data: Dataset) -> None:
        bound = [family.bind(data.select(columns)) for columns, family in parts]
        self.adopt([columns for columns, _ in parts], bound)

    def adopt(self, positions: list[tuple[int, ...]], bound: list[Family]) -> None:
        self.positions_, self.families_ = positions, bound
        parts = zip(positions, bound, strict=True)
        used = [np.take(columns, family.columns_) for columns, family in parts]
        self.columns_ = np.unique(np.concatenate(used))
        self.notes_ = [note for family in bound for note in family.notes_]
        self.cancelling_ = sum(family.cancelling_ for family in bound)

    def pieces(self, params: Params) -> Iterator[Piece]:
        for family, own, positions in zip(self.families_, params, self.positions_, strict=True):
            for part in family.pieces(own):
                yield part._replace(columns=np.take(positions, part.columns))

    def tails(self, params: Params, block: Block) -> np.ndarray:
        return combined(list(self._each("tails", params, self._split(block))))

    def fill(
        self, params: Params, block: Block, resp: np.ndarray, rng: np.random.Generator | None
    ) -> np.ndarray:
        count = len(self.families_)
        return self._gathered(
            self._each("fill", params, self._split(block), [resp] * count, [rng] * count)
        )

    def joint_columns(self) -> list[np.ndarray]:
        parts = zip(self.positions_, self._each("joint_columns"), strict=True)
        return [np.take(columns, joint) for columns, sets in parts for joint in sets]

    def as_read(self, block: Block) -> np.ndarray:
        return self._gathered(self._each("as_read", self._split(block)))

    def _gathered(self, parts: Sequence[np.ndarray]) -> np.ndarray:
        """The parts' lines (columns, n) in their places. Where two have a column, the first's."""
        x = np.full((len(self.schema_), parts[0].shape[1]), np.nan)
        for columns, part in zip(self.positions_[::-1], parts[::-1], strict=True):
            x[list(columns)] = part
        return x

    def known_values(self) -> dict[int, np.ndarray]:
        parts = zip(self.positions_, self._each("known_values"), strict=True)
        return {columns[j]: values for columns, known in parts for j, values in known.items()}

    def noise_weight(self, params: Params) -> float:
        return max(self._each("noise_weight", params))

    def without_noise(self, rows: Any) -> Any:
        parts = self._each("without_noise", rows)
        if all(part is None for part in parts):
            return None
        return tuple(own if part is None else part for part, own in zip(parts, rows, strict=True))

    def from_pieces(self, params: Iterable[Params]) -> Params:
        remaining = iter(params)
        return tuple(family.from_pieces(remaining) for family in self.families_)

    def for_mixtures(self, data: Dataset) -> None:
        self._each("for_mixtures", [data.select(columns) for columns in self.positions_])
        self.notes_ = [note for family in self.families_ for note in family.notes_]

    def prepare(self, block: Block) -> tuple[Any, ...]:
        return self._each("prepare", self._split(block))

    def initial(self, n_components: int) -> Params:
        return tuple(family.initial(n_components) for family in self.families_)

    def log_density(self, params: Params, rows: Any, out: np.ndarray) -> Scored | None:
        returned = self._each("log_density", params, rows, [out] * len(params))
        return Scored(rows, tuple(map(or_scored, rows, returned)))

    def statistics(self, params: Params, rows: Any, resp: np.ndarray) -> Stats:
        rows = rows.found if isinstance(rows, Scored) else rows
        return self._each("statistics", params, rows, [resp] * len(params))

    def update(self, params: Params, stats: Stats) -> Params:
        return self._each("update", params, stats)

    def repair(self, params: Params) -> Params:
        return self._each("repair", params)

    def log_prior(self, params: Params) -> Any:
        return sum(self._each("log_prior", params))

    def chart(self, params: Params) -> Chart:
        origin, roles, maps, slopes = zip(*self._each("chart", params), strict=True)

        def at(free: Params) -> Params:
            return tuple(part(own) for part, own in zip(maps, free, strict=True))

        def gradient(free: Params, stats: Stats) -> Params | None:
            parts = tuple(part(*own) for part, *own in zip(slopes, free, stats, strict=True))
            return None if any(part is None for part in parts) else parts

        return Chart(origin, roles, at, gradient)

    def review(self, params: Params, total: Total) -> Review:
        def total_of(columns: Sequence[int]) -> Total:
            return lambda function: total(partial(_on_columns, columns, function))

        reviews = self._each("review", params, list(map(total_of, self.positions_)))
        findings = [finding for review in reviews for finding in review.findings]
        return Review(findings, tuple(review.held for review in reviews))

    def attributes(self, params: Params) -> dict[str, np.ndarray]:
        parts = zip(self._each("attributes", params), self._keys(params), strict=True)
        return {keys[name]: values for part, keys in parts for name, values in part.items()}

    def restore(self, params: Params, attributes: Mapping[str, np.ndarray]) -> Params:
        given = [
            {name: attributes[key] for name, key in keys.items() if key in attributes}
            for keys in self._keys(params)
        ]
        return self._each("restore", params, given)

    def terms(self, params: Params) -> list[Term]:
        return [term for terms in self._each("terms", params) for term in terms]

    def ellipsoids(self, params: Params, columns: np.ndarray) -> Ellipsoids | None:
        places, parts = [], []
        for family, own, positions in zip(self.families_, params, self.positions_, strict=True):
            _, here, there = np.intersect1d(positions, columns, return_indices=True)
            if len(here):
                if (part := family.ellipsoids(own, here)) is None:
                    return None
                places.append(there)
                parts.append(part)
        if sum(map(len, places)) < len(columns):
            return None
        if len(parts) > 1 and any(np.isfinite(part.df).any() for part in parts):
            return None  # of independent parts, only Gaussians make an ellipsoid together
        centers = np.zeros((len(parts[0].df), len(columns)))
        scatters = np.zeros((*centers.shape, len(columns)))
        for there, part in zip(places, parts, strict=True):
            centers[:, there], scatters[:, there[:, None], there] = part.centers, part.scatters
        return Ellipsoids(centers, scatters, parts[0].df)

    def sample(
        self, params: Params, components: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        count = len(self.families_)
        return self._gathered(self._each("sample", params, [components] * count, [rng] * count))

    def measures(self, block: Block) -> Measures | None:
        parts = [part for part in self._each("measures", self._split(block)) if part is not None]
        if not parts:
            return None
        steps, seen, labels, least, exact, _ = zip(*parts, strict=True)
        return Measures(
            np.concatenate(steps),
            np.vstack(seen),
            [label for part in labels for label in part],
            max(least),
            max(exact),
            np.concatenate([np.broadcast_to(part.rounded, len(part.labels)) for part in parts]),
        )

    def spread(self, params: Params) -> Spread:
        spreads = [spread for spread in self._each("spread", params) if spread is not None]
        return _nested.each(lambda *parts: np.concatenate(parts, axis=-1), *spreads)

    def capacity(self, block: Block) -> float:
        return float(np.prod(np.add(self._each("capacity", self._split(block)), 1.0))) - 1

    def verify(self) -> None:
        super().verify()
        rules.instance(self, "positions_ families_", list)
        width, every = len(self.schema_), [j for own in self.positions_ for j in own]
        sound = rules.positions(every, width) and 0 < len(self.positions_) == len(self.families_)
        rules.require_of(self, "positions_", sound, "does not give each column to one part")
        for columns, part in zip(self.positions_, self.families_, strict=True):
            verify_place(part, "density", self.schema_.select(columns))

    def verify_params(self, params: Params, n_components: int) -> None:
        sound = type(params) is tuple and len(params) == len(self.families_)
        rules.require(sound, f"a {type(self).__name__} has the parameters of another family")
        self._each("verify_params", params, [n_components] * len(params))

    def n_cells(self, n_components: int) -> int:
        return sum(family.n_cells(n_components) for family in self.families_)

    def _split(self, block: Block) -> list[Block]:
        return [block.select(columns) for columns in self.positions_]

    def _each(self, method: str, *arguments: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(
            getattr(family, method)(*own)
            for family, *own in zip(self.families_, *arguments, strict=True)
        )

    def _keys(self, params: Params) -> Iterator[dict[str, str]]:
        """What each part's attributes are called in the whole: means, then means_2, and so on."""
        seen: Counter[str] = Counter()
        for part in self._each("attributes", params):
            seen.update(part.keys())
            yield {name: name if seen[name] == 1 else f"{name}_{seen[name]}" for name in part}
