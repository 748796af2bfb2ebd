"""Searching many candidates at once: every model with every number of components.

Most of them cannot win, and the best partition for one is a good start for its neighbours. So all
are scouted from each other's partitions, and effort then goes to whichever lead.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from mixtura.em.candidate import Candidate, criteria
from mixtura.em.plan import Plan
from mixtura.em.search import Depth, Search
from mixtura.em.search_rows import Sample
from mixtura.em.starts import Geometry

PIONEERS = 2  # the models that lead so far make the fresh starts for the next size
FRESH, SPLITS, FEW_SPLITS, BORROWED = 8, 7, 2, 2  # starts for scouting
# The log-likelihood that a deeper search may yet find, over the root of the number of parameters.
SLACK = {Depth.SCOUTED: 3.0, Depth.EXPLORED: 0.7}
FAR = 1.5  # times that
# How many candidates get so far, beside any that takes the lead.
PLACES = {Depth.EXPLORED: 5, Depth.THOROUGH: 2}


class Entrant(Search):
    """A search that knows how it stands by the criterion."""

    def __init__(
        self, sample: Sample, geometry: Geometry, size: int, plan: Plan, kind: int
    ) -> None:
        rng = np.random.default_rng([plan.seed, size, kind])
        super().__init__(sample, geometry, size, plan.limits, rng)
        self.criterion = plan.criterion
        # A draw flatters a fit by what its parameters make of chance.
        flattery = 0 if sample.complete else max(sample.unit - 1, 0) * self.n_parameters
        weight = sample.objective.weight
        self.penalty = criteria(0, self.n_parameters, weight, 0)[plan.criterion] + flattery
        self.merit = (True, np.inf)  # of its best; lower is better
        self.offered = np.empty(0)  # the last leader's labels that it has tried
        self.dropped = False

    @np.errstate(all="ignore")
    def appraise(self) -> None:
        (spiked, loss), params = self.maxima[0].rank, self.maxima[0].run.params
        doubt = self.sample.objective.assignment(params)[1] if self.criterion == "icl" else 0
        self.merit = spiked, np.fmin(self.penalty + 2 * (loss + doubt), np.inf)
        self.__dict__.pop("labels", None)

    @cached_property
    @np.errstate(all="ignore")
    def labels(self) -> np.ndarray:
        """The partition of its best, which it lends to others."""
        return self.sample.responsibilities(self.maxima[0].run.params)[0].argmax(axis=0)

    def candidate(self) -> Candidate:
        """Chance in a draw can outweigh a real clump, so all the rows get to judge those."""
        wildcards = [] if self.dropped else self.try_clumps()
        return Candidate(
            self.sample, self.maxima, self.n_starts, self.n_parameters, self.dropped, wildcards
        )

    def needed(self, leader: "Entrant") -> float:
        """The log-likelihood below which it has no hope against the leader."""
        spiked, score = leader.merit
        return -np.inf if spiked else (self.penalty - score) / 2 - self.slack

    @property
    def slack(self) -> float:
        return SLACK.get(self.depth, 0) * self.sample.unit * self.n_parameters**0.5

    def has_hope(self, leader: "Entrant", luck: float = 1) -> bool:
        return leader.merit[0] or self.merit[1] - 2 * luck * self.slack <= leader.merit[1]


def sweep(
    samples: Sequence[Sample], geometry: Geometry, plan: Plan, advance: Callable[[], None]
) -> list[list[Candidate]]:
    """A search for each of the `samples`, which are models on the same rows, and each size."""
    grid = [
        [Entrant(sample, geometry, size, plan, kind) for size in plan.sizes]
        for kind, sample in enumerate(samples)
    ]
    for column in zip(*grid, strict=True):
        _scout(column, grid, plan, advance)
    if plan.n_init is None:
        _promote(grid)
    return [[each.candidate() for each in row] for row in grid]


def _scout(
    column: Sequence[Entrant], grid: list[list[Entrant]], plan: Plan, advance: Callable[[], None]
) -> None:
    """The models with one number of components, those first that did best with fewer."""
    scouted: list[Entrant] = []
    at = grid[0].index(column[0])
    for row in sorted(grid, key=lambda row: row[at - 1].merit):
        entrant, smaller = row[at], _neighbours(row[at], grid)
        if entrant.n_components == 1 or plan.n_init is not None:
            entrant.run_starts(1 if entrant.n_components == 1 else plan.n_init or 1)
        elif len(grid) == 1:  # its sizes are all of interest, whichever wins
            entrant.deepen(Depth.EXPLORED if len(row) > 1 else Depth.THOROUGH, smaller)
        elif len(scouted) >= PIONEERS and _is_fading(row[:at], _leader(grid)):
            entrant.scout([min(scouted, key=_merit).labels], updates=0)
        else:
            pioneer = len(scouted) < PIONEERS
            labellings = [each.labels for each in sorted(scouted, key=_merit)[:BORROWED]]
            labellings += entrant.starts(FRESH * pioneer)
            for other in smaller:
                labellings += other.moves(entrant.n_components, SPLITS if pioneer else FEW_SPLITS)
            entrant.scout(labellings, -np.inf if pioneer else entrant.needed(_leader(grid)))
        if scouted:
            entrant.offered = min(scouted, key=_merit).labels
        entrant.try_clumps()
        entrant.appraise()
        scouted.append(entrant)
        advance()


def _is_fading(sizes: list[Entrant], leader: Entrant) -> bool:
    """Whether a model is far behind, and lost ground with its last component."""
    return (
        len(sizes) > 1 and sizes[-1].merit > sizes[-2].merit and not sizes[-1].has_hope(leader, FAR)
    )


def _promote(grid: list[list[Entrant]]) -> None:
    """Deepen the leader and its nearest rivals, until a thorough search has kept the lead."""
    everyone = [entrant for row in grid for entrant in row]
    places, shared = dict(PLACES), (True, np.inf)
    while True:
        leader = _leader(grid)
        if leader.merit < (shared[0], shared[1] - 2 * leader.sample.unit):
            shared = leader.merit
            _share(leader, grid)
            continue
        rivals = [
            each
            for each in everyone
            if each.depth < Depth.THOROUGH
            and (each is leader or (places[Depth(each.depth + 1)] > 0 and each.has_hope(leader)))
        ]
        if not rivals:
            break
        entrant = min(rivals, key=lambda each: (each.depth, each.merit))
        entrant.deepen(Depth(entrant.depth + 1), _neighbours(entrant, grid))
        entrant.appraise()
        places[entrant.depth] -= 1
    for entrant in everyone:
        entrant.dropped = entrant.depth == Depth.SCOUTED


def _share(leader: Entrant, grid: list[list[Entrant]]) -> None:
    """Offer the leader's partition to the other models, and to its own next sizes."""
    peers = [each for row in grid for each in row if each.n_components == leader.n_components]
    offers = [(each, [leader.labels]) for each in peers if each is not leader]
    offers += [
        (each, leader.moves(each.n_components, SPLITS)) for each in _neighbours(leader, grid)
    ]
    for entrant, labellings in offers:
        if entrant.n_components > 1 and not np.array_equal(entrant.offered, leader.labels):
            entrant.offered = leader.labels
            entrant.scout(labellings, entrant.needed(leader))
            entrant.appraise()


def _neighbours(entrant: Entrant, grid: list[list[Entrant]]) -> list[Entrant]:
    """Its own model with a component more or fewer, where those have been scouted."""
    [row] = [row for row in grid if row[0].sample is entrant.sample]
    near = [each for each in row if abs(each.n_components - entrant.n_components) == 1]
    return [each for each in near if each.maxima]


def _merit(entrant: Entrant) -> tuple[bool, float]:
    return entrant.merit


def _leader(grid: list[list[Entrant]]) -> Entrant:
    return min((each for row in grid for each in row if each.maxima), key=_merit)
