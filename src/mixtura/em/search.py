"""The search for the best sound maximum of one model with a given number of components.

Many varied starts climb briefly, and the leaders climb on. Then the best maxima are disturbed, one
component at a time and beside further starts, for as long as that finds a better one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from mixtura.em.climb import Limits, Run, climb
from mixtura.em.model import Pair
from mixtura.em.moves import moves
from mixtura.em.objective import in_stacks
from mixtura.em.search_rows import Sample
from mixtura.em.spikes import Judged, judge
from mixtura.em.starts import Geometry, starts

# For one pass of all the starts; see Objective.work. Many rows make for a smoother likelihood.
WORK, WORK_ON_A_DRAW = 3e7, 1.2e7
FEWEST_STARTS, MOST_STARTS = 12, 56
SCOUTING, BRIEF, SHORTEST_LONG, LONG = 5, 6, 30, 160  # updates
# A run is given up once so many more gains like its last would leave it this far behind. Where
# passes are cheap it gets more, which may carry it off a plateau.
LEAST_PATIENCE, MOST_PATIENCE, BEHIND = 10, 60, 3.0
# Maxima closer than this are taken for one. On a draw from the rows, chance blurs them.
SAME, SAME_ON_A_DRAW = 0.02, 0.5
KEPT_MAXIMA = 6  # the others are only counted
ROUNDS = 16  # of moves, at most
PROGRESS = 0.005  # for each parameter: a round that gains less has failed. A dear one needs more.
# One more round in a row may fail for each of these shares of the runs that the best maximum lacks,
# and for each rival that is not far behind.
AGREEMENT = 0.5, 0.25, 0.08
FAILURES = 3  # the most where starts are dear, and the least where they cost next to nothing
MOST_FAILURES = 5
TINY = 20 * MOST_STARTS  # affordable starts: in so few rows, a narrow maximum can escape them all
FAR_LIKELIER = 0.25  # in log-likelihood, for each row
MERGES = 8

_FORGOTTEN = Pair(None, None)


class Depth(IntEnum):
    """How much has been spent on a search."""

    SCOUTED = 0  # a few updates, from starts that its neighbours suggest
    EXPLORED = 1  # half of the starts, and moves until they first fail
    THOROUGH = 2


@dataclass
class Maximum(Judged):
    starts: int = 1  # that were followed to it; 0 for a run that was left on its way up


class Search:
    """Holds the distinct maxima met so far, best first."""

    def __init__(
        self,
        sample: Sample,
        geometry: Geometry,
        n_components: int,
        limits: Limits,
        rng: np.random.Generator,
    ) -> None:
        self.sample, self.geometry, self.n_components = sample, geometry, n_components
        self.limits, self.rng = limits, rng
        self.maxima: list[Maximum] = []
        self.n_starts, self.n_followed, self.depth = 0, 0, Depth.SCOUTED
        budget = WORK if sample.complete else WORK_ON_A_DRAW
        self.affordable = budget / sample.objective.work(sample.neutral(n_components))  # starts
        self.same = sample.unit * (SAME if sample.complete else SAME_ON_A_DRAW)
        self.n_parameters = sample.model.n_parameters(sample.neutral(n_components))
        dearness = max(FEWEST_STARTS / self.affordable, 1) ** 0.5
        self.progress = max(self.same, PROGRESS * self.n_parameters * dearness * sample.unit)

    def starts(self, count: int) -> list[np.ndarray]:
        return starts(self.geometry, self.n_components, count, self.rng)

    def moves(self, n_components: int, count: int, place: int = 0) -> list[np.ndarray]:
        """Starts for `n_components` that are near to the maximum in this `place`."""
        run = self.maxima[place].run
        if not run.value > -np.inf:
            return []
        return moves(self.sample, self.geometry, run.params, n_components, count, self.rng)

    def run_starts(self, count: int) -> None:
        """So many starts, each to its maximum."""
        self._note(self._climb(self._runs(self.starts(count)), self._long), followed=True)
        self.depth = Depth.THOROUGH

    def scout(
        self, labellings: list[np.ndarray], needed: float = -np.inf, updates: int = SCOUTING
    ) -> None:
        """Climb briefly, and not even that where the log-likelihood `needed` is out of reach."""
        if labellings:
            self._note(self._climb(self._runs(labellings), updates, needed, keep=2), followed=False)

    def deepen(self, depth: Depth, neighbours: Sequence["Search"] = ()) -> None:
        """The `neighbours` have a component more or fewer."""
        thorough = depth == Depth.THOROUGH
        count = int(np.clip(self.affordable, FEWEST_STARTS, MOST_STARTS))
        count = count if thorough else max(count // 2, 8)
        labellings = self.starts(count)
        for neighbour in neighbours:
            labellings += neighbour.moves(self.n_components, max(count // 4, 3))
        failures, was_explored, self.depth = 0, self.depth == Depth.EXPLORED, depth
        self._try(labellings)

        varied = thorough and self.sample.complete and count > FEWEST_STARTS
        fresh, others = (count // 2, count // 5) if varied else (0, count // 8)
        own = max(7, count // 2, min(2 * self.n_components, 21))
        for _ in range(ROUNDS):
            spiked, loss = self.maxima[0].rank
            worn = 2 if varied and failures > 1 else 1  # then starts do more than further moves
            anew, labellings, shares = self.starts(fresh * worn), [], (own // worn, others, others)
            for place, share in zip(self._places(failures), shares, strict=False):
                labellings += self.moves(self.n_components, share, place)
            if not anew + labellings:
                return
            self._try(anew, labellings, one_in=4 // worn)
            improved = self.maxima[0].rank < (spiked, loss - self.progress)
            failures = 0 if improved else failures + 1
            allowed = self._persistence() if thorough else 1
            if was_explored:  # that ended with a failure, and other candidates lend it starts
                allowed = min(allowed, FAILURES) - 1
            if failures >= max(allowed, 1):
                return

    def try_clumps(self) -> list[Maximum]:
        """Sound maxima that give a component to one clump after another."""
        found, last = self.maxima[:1], self.n_components - 1
        for units in self.geometry.clumps if last and found[0].run.value > -np.inf else ():
            params = found[-1].run.params
            labellings = moves(self.sample, self.geometry, params, last, MERGES, self.rng)
            for labels in labellings:
                labels[units] = last
            best = self._climb(self._runs(labellings), self._long)[0]
            found += [best] if best.verdict.sound else []
        self._note([replace(each) for each in found[1:]], followed=False)
        return found[1:]

    def _places(self, failures: int) -> list[int]:
        """Of the maxima to disturb: the best, and after each failure two others.

        A stray sound one yields to those that are far likelier: among many components, a good fit
        often has a spike to be rid of.
        """
        kept, best = self.maxima[:KEPT_MAXIMA], self.maxima[0]
        bar = best.rank[1] - FAR_LIKELIER * self.sample.objective.weight
        first, *others = sorted(
            range(len(kept)), key=lambda at: best.starts > 1 or kept[at].rank[1] > bar
        )
        return [first, *np.roll(others, -2 * failures).tolist()]

    def _persistence(self) -> int:
        """The rounds in a row that may fail: more where the likelihood has proved rugged."""
        (best, *others), near = self.maxima, BEHIND * self.sample.unit
        rounds = 1 + sum(best.starts < share * self.n_followed for share in AGREEMENT)
        rounds += sum(each.starts > 1 and best.is_near(each, near) for each in others)
        if self.affordable < FEWEST_STARTS or not self.sample.complete:
            return min(rounds, 1 + (best.starts < 4))
        least = min(1 + int(self.affordable / TINY), FAILURES)
        return min(max(rounds, least), FAILURES if self.affordable < MOST_STARTS else MOST_FAILURES)

    @property
    def _long(self) -> int:
        longest = SHORTEST_LONG if self.depth == Depth.EXPLORED else LONG
        return int(np.clip(36 * self.affordable, SHORTEST_LONG, longest))

    def _runs(self, labellings: list[np.ndarray]) -> list[Run]:
        self.n_starts += len(labellings)
        return self.sample.runs_from(labellings, self.n_components, self.rng)

    def _try(
        self, fresh: list[np.ndarray], moved: Sequence[np.ndarray] = (), one_in: int = 4
    ) -> None:
        """Follow one run in so many, of each kind apart, since moves begin so much higher."""
        runs = self._climbed(self._runs([*fresh, *moved]), BRIEF)
        kinds = filter(None, (runs[: len(fresh)], runs[len(fresh) :]))
        leaders = [each for own in kinds for each in self._best(own, max(4, len(own) // one_in))]
        self.n_followed += len(leaders)
        if self.maxima and not self.maxima[0].starts:
            leaders.append(self.maxima.pop(0))
        sound = [each.run.log_likelihood for each in leaders + self.maxima if each.verdict.sound]
        needed = max(sound, default=-np.inf) - BEHIND * self.sample.unit
        arrived = [each for each in leaders if self._has_arrived(each)]
        onward = [each.run for each in leaders if not self._has_arrived(each)]
        self._note(arrived + self._climb(onward, self._long, needed), followed=True)

    def _has_arrived(self, found: Maximum) -> bool:
        """Whether a run has all but stopped, at a maximum to which another was followed."""
        known = (each for each in self.maxima if each.starts)
        return found.run.pace < self.same and any(each.is_near(found, self.same) for each in known)

    def _climb(
        self, runs: list[Run], updates: int, needed: float = -np.inf, keep: int | None = None
    ) -> list[Maximum]:
        return self._best(self._climbed(runs, updates, needed), keep or len(runs))

    def _climbed(self, runs: list[Run], updates: int, needed: float = -np.inf) -> list[Run]:
        most = min(updates, self.limits.max_iter)
        accelerate = self.limits.accelerate and updates > SCOUTING  # the first gains need no help
        patience = min(max(self.affordable / 4, LEAST_PATIENCE), MOST_PATIENCE)
        limits = Limits(self.same / 6, most, accelerate, needed, patience)
        return climb(self.sample.objective, runs, limits)

    def _best(self, runs: list[Run], keep: int) -> list[Maximum]:
        """So many of the runs, best first. One that is still gaining has the benefit of that."""
        runs = sorted(runs, key=lambda run: -(run.value + run.pace))
        reached: list[Maximum] = []
        while runs and (lacking := keep - sum(each.verdict.sound for each in reached)) > 0:
            some = in_stacks(runs[: lacking + 2 * len(reached) + 2], runs[0].params)[0]
            reached += map(Maximum, some, judge(self.sample, some))
            runs = runs[len(some) :]
        return sorted(reached, key=lambda maximum: maximum.rank)[:keep]

    def _note(self, reached: list[Maximum], *, followed: bool) -> None:
        for found in reached:
            found.starts = int(followed and not found.run.abandoned)
            for known in self.maxima:
                if known.is_near(found, self.same):
                    known.starts += found.starts
                    if found.rank < known.rank:
                        known.run, known.verdict = found.run, found.verdict
                    break
            else:
                self.maxima.append(found)
        self.maxima.sort(key=lambda maximum: maximum.rank)
        # One that is only counted moves up when two above it merge, but cannot be climbed again.
        while lost := [
            at for at, each in enumerate(self.maxima[:KEPT_MAXIMA]) if each.run.params is _FORGOTTEN
        ]:
            del self.maxima[lost[0]]
        others = [maximum for maximum in self.maxima[KEPT_MAXIMA:] if maximum.starts]
        for maximum in others:
            maximum.run = replace(maximum.run, params=_FORGOTTEN)
        self.maxima[KEPT_MAXIMA:] = others
