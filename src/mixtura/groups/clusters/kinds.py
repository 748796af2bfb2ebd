"""The kinds of component among which the finder chooses, where there is no target."""

import numpy as np

from mixtura.em.model import Model
from mixtura.families import Categorical, Family, Gaussian, Product, Student
from mixtura.families.gates import Weights
from mixtura.families.wrappers import Noisy
from mixtura.groups.clusters.points import Points
from mixtura.groups.growth import place_of

# None of these shapes depends on units.
SHAPES = {
    "EEE": "one shape and size",
    "VVI": "their own spreads and no correlations",
    "VEI": "one shape in several sizes, and no correlations",
    "VEE": "one shape in several sizes",
    "VVV": "their own shapes",
}
ON_A_LINE = {"EEI": "one spread", "VVI": "their own spreads"}
WIDE = {shape: SHAPES[shape] for shape in ("VEI", "VVI")}
UNLIKE = ("EEE", "VVI", "VVV")
TAILS = ("normal", "heavy-tailed", "normal, among strays")
MOST_CORRELATED, ROWS_PER_CORRELATED = 50, 3  # columns
DF = 5.0
MOST_GAPS = 0.1
SMOOTHING = 0.5  # rows that are added to each level, so that none rules a component out


class Catalogue:
    """Tails by shapes, each beside independent levels if the points have any."""

    def __init__(self, points: Points, noise: bool) -> None:
        m, d = points.n_measured, len(points.x)
        is_wide = m > min(MOST_CORRELATED, len(points) / ROWS_PER_CORRELATED)
        self._shapes = {} if not m else ON_A_LINE if m == 1 else WIDE if is_wide else SHAPES
        clouds: list[list[Family]] = [
            [Gaussian(shape) for shape in self._shapes],
            [Student(shape, DF) for shape in self._shapes],
            [Noisy(Gaussian(shape)) for shape in self._shapes],
        ]
        levels = tuple(range(m, d)), Categorical(SMOOTHING)
        # Among levels or many gaps, a box of noise takes rows in which nothing is odd.
        noise &= m == d and bool(np.isnan(points.x).mean() < MOST_GAPS)
        self._families = [
            [Product([(tuple(range(m)), cloud), levels]) if d > m else cloud for cloud in row]
            for row in clouds[: 2 + noise]
            if row
        ] or [[levels[1]]]
        self.kinds = [
            [Model(Weights(), family).bind(points.data) for family in row] for row in self._families
        ]

    def jurors(self, row: int) -> list[Model]:
        """Shapes that are unlike each other, with heavy tails or those of a later `row`."""
        pairs = zip(self.kinds[max(row, 1)], self._shapes, strict=True)
        return [kind for kind, shape in pairs if shape in UNLIKE or self._shapes is not SHAPES]

    def unbound(self, kind: Model) -> Family:
        row, column = place_of(kind, self.kinds)
        return self._families[row][column]

    def named(self, kind: Model) -> str:
        row, column = place_of(kind, self.kinds)
        return f"{[*self._shapes][column]}, {TAILS[row]}" if self._shapes else "levels"

    def described(self, kind: Model) -> str:
        row, column = place_of(kind, self.kinds)
        if not self._shapes:
            return "latent classes"
        return f"{TAILS[row]}, with {[*self._shapes.values()][column]}"
